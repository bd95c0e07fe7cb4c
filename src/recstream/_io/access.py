"""Carries `storage_options` to the object stores of one call, without storing or showing them.

A public function puts the options in force while it runs. An object that outlives the call and may
open a URL later, such as a `Store` or a `PinnedFile`, keeps the `Access` that was in force when the
object was created.
"""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeAlias, TypeVar

from recstream._message import Option
from recstream.errors import UsageError

P = ParamSpec("P")
R = TypeVar("R")
StorageOptions: TypeAlias = Mapping[str, Any]

_SHORTEST_HIDDEN = 4  # a shorter value is not a secret, and would match parts of words


class Access:
    """A caller's `storage_options`, wrapped so that their values are never printed."""

    def __init__(self, options: StorageOptions) -> None:
        self._options = {key.rstrip("/"): value for key, value in options.items()}

    def __repr__(self) -> str:
        return "<storage options>"

    @staticmethod
    def of(given: object) -> Access:
        """Validates and wraps a caller's options. None means the options that are in force."""
        if given is None:
            return _in_force.get() or Access({})
        if isinstance(given, Access):
            return given
        if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
            raise UsageError(
                Option("storage_options") + ' must be a dict of options for fsspec, such as {"anon"'
                f": True}}, and this {type(given).__name__} is not"
            )
        for key, value in given.items():
            if "://" in key and not (_ROOT.fullmatch(key) and isinstance(value, Mapping)):
                raise UsageError(
                    "a URL in " + Option("storage_options") + " must end with its bucket, and have "
                    'a dict of options, as in {"s3://bucket": {"anon": True}}'
                )
        return Access(given)

    def options_for(self, root: str, schemes: Collection[str], known: Collection[str]) -> Any:
        """Returns the options for one store.

        The top-level options come first. Options under one of the `schemes` override them, and
        options under the store's `root` override both. `known` lists the schemes of all drivers.
        """
        given = self._options
        found = {
            key: value
            for key, value in given.items()
            if not isinstance(value, Mapping) or not ("://" in key or key in known)
        }
        for key in (*schemes, *(f"{each}://{root.partition('://')[2]}" for each in schemes)):
            found |= given[key] if isinstance(given.get(key), Mapping) else {}
        return found

    def has(self, name: str) -> bool:
        scoped = (each for each in self._options.values() if isinstance(each, Mapping))
        return any(name in options for options in (self._options, *scoped))

    def hidden_in(self, text: str) -> str:
        """Returns `text` with each option's value replaced by the option's name."""
        names = dict(_values(self._options))
        longest_first = sorted(names, key=len, reverse=True)
        pattern = "|".join(map(re.escape, longest_first))
        return re.sub(pattern, lambda match: f"<{names[match[0]]}>", text) if names else text

    @contextlib.contextmanager
    def in_force(self) -> Iterator[None]:
        token = _in_force.set(self)
        try:
            yield
        finally:
            _in_force.reset(token)

    def bound(self, function: Callable[P, R]) -> Callable[P, R]:
        """Wraps `function` so that these options are in force whenever it runs."""

        def run(*args: P.args, **kwargs: P.kwargs) -> R:
            with self.in_force():
                return function(*args, **kwargs)

        return run


_ROOT = re.compile(r"[a-z0-9+]+://[^/]+/?")
_in_force: ContextVar[Access | None] = ContextVar("storage_options", default=None)


def current() -> Access:
    return Access.of(None)


def takes_storage_options(function: Callable[P, R]) -> Callable[P, R]:
    """Decorates a public function so that its `storage_options` are in force while it runs."""

    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        with Access.of(kwargs.get("storage_options")).in_force():
            return function(*args, **kwargs)

    return run


def _values(options: Mapping[Any, Any]) -> Iterator[tuple[str, str]]:
    """Yields each string to hide, with its option's name.

    This includes parts of values, because a driver may quote only an endpoint's host or one item of
    a connection string.
    """
    for key, value in options.items():
        if isinstance(value, Mapping):
            yield from _values(value)
        elif isinstance(value, str):
            parts = [each.partition("=")[2] for each in value.split(";")]
            hosts = re.findall(r"://(?:[^/@]*@)?([^/:;]+)", value)
            texts = (text for text in (value, *parts, *hosts) if len(text) >= _SHORTEST_HIDDEN)
            yield from ((text, str(key)) for text in texts)
