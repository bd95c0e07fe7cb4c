"""Turns expected errors and warnings into messages. Any other exception keeps its traceback."""

from __future__ import annotations

import errno
import os
import re
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from recstream._cli.spelling import respell, respell_all
from recstream._cli.terminal import say, say_json
from recstream._failures import annotate
from recstream._message import Option, by_its_file, message_of, parts_of, worded
from recstream.errors import RecordError, RecstreamError, SchemaError, UsageError

FAILED, BAD_USAGE, INTERRUPTED, TERMINATED = 1, 2, 130, 143
_MOST_WARNINGS = 100
_AT_A_LIMIT = re.compile("can't start new thread|failed to map segment")


class _Terminated(KeyboardInterrupt):
    """Raised on SIGTERM, so that it stops a command as Ctrl-C does."""


def _terminate(*_: object) -> None:
    raise _Terminated


@contextmanager
def reporting_failures(as_json: bool) -> Iterator[None]:
    """Ends the command with a message and an exit code, for any error that is not a bug."""
    usual = signal.signal(signal.SIGTERM, _terminate)
    try:
        with _as_limits():
            yield
    except (RecstreamError, OSError, MemoryError, KeyboardInterrupt) as error:
        lines = [_describe(error), *respell_all(error, getattr(error, "__notes__", ()))]
        lines += _advice(error)
        say("Error: ", lines[0], style="bold red", stderr=True)
        for line in lines[1:]:
            say("", line, stderr=True)
        if as_json:
            say_json(False, error="\n".join(lines))
        raise typer.Exit(_exit_code(error)) from error
    finally:
        signal.signal(signal.SIGTERM, usual)


@contextmanager
def reporting_warnings() -> Iterator[list[str]]:
    """Collects distinct warnings from all threads, and prints them after any progress bar ends."""
    messages: list[str] = []

    def gather(message: Warning | str, *_: object) -> None:
        text = respell(message if isinstance(message, str) else message_of(message))
        if text not in messages and len(messages) < _MOST_WARNINGS:
            messages.append(text)

    with warnings.catch_warnings():
        warnings.simplefilter("always", RuntimeWarning)
        warnings.showwarning = gather  # type: ignore[assignment]
        yield messages
    for text in messages:
        say("Warning: ", text, style="bold yellow", stderr=True)


@contextmanager
def _as_limits() -> Iterator[None]:
    """Turns failures caused by a memory or thread limit into `OSError`.

    Python raises `RuntimeError` or `ImportError` for them, which would otherwise look like a bug.
    """
    try:
        yield
    except (RuntimeError, ImportError) as error:
        if not _AT_A_LIMIT.search(str(error)):
            raise
        reason = f"{error}; most likely a limit on memory or threads was reached"
        limit = OSError(errno.ENOMEM, reason)
        for note in getattr(error, "__notes__", ()):
            annotate(limit, worded(error, note))
        raise limit from error


def _describe(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "terminated" if isinstance(error, _Terminated) else "interrupted"
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and isinstance(error.filename, (str, bytes, os.PathLike)):
        return f"{os.fsdecode(error.filename)}: {respell(message_of(error))}"
    return respell(by_its_file(message_of(error)))


def _advice(error: BaseException) -> list[str]:
    """Returns advice for errors whose own message does not say what to do."""
    code = error.errno if isinstance(error, OSError) else None
    if isinstance(error, MemoryError) or code == errno.ENOMEM:
        return [
            "Raise the limit or, where the command has them, lower --memory or --workers.",
            "`ulimit -v` also counts what glibc reserves for each thread; MALLOC_ARENA_MAX=1 in "
            "the environment stops that.",
        ]
    if code == errno.EMFILE:
        return ["Raise `ulimit -n` or, where the command has it, lower --workers."]
    named = {option.name for option in parts_of(error, Option)}
    if isinstance(error, RecordError) and named.isdisjoint(("max_errors", "size", "keep_classes")):
        return ["--on-error skip lists bad inputs in a rejects file and continues."]
    return []


def _exit_code(error: BaseException) -> int:
    if isinstance(error, KeyboardInterrupt):
        return TERMINATED if isinstance(error, _Terminated) else INTERRUPTED
    return BAD_USAGE if isinstance(error, (UsageError, SchemaError)) else FAILED
