"""Parses the options `splits`, `stratify`, `group_by` and `group_pattern`."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from recstream._message import Option, spelled
from recstream._wording import preview, printable
from recstream.errors import SourceError, UsageError

PLACEHOLDER = "{split}"
OPTIONS = ("splits", "stratify", "group_by", "group_pattern")

_MOST_SPLITS = 100
_NAME = re.compile(r"\w[\w.-]{0,63}")
_EXAMPLE = "as in train=0.8,val=0.1,test=0.1"


@dataclass(frozen=True)
class Splitting:
    shares: dict[str, float]  # by name, in the user's order
    seed: int
    stratify: bool
    group_by: str | None
    group_pattern: str | None

    @classmethod
    def parse(cls, options: Mapping[str, Any], out: str, seed: int) -> Splitting | None:
        ways = [name for name in OPTIONS[1:] if options.get(name)]
        if options.get("splits") is None:
            if ways:
                raise UsageError(Option(ways[0]) + " needs " + Option("splits") + f", {_EXAMPLE}")
            return None
        if len(ways) > 1:
            reason = (
                "a group cannot be divided to fit a share"
                if "stratify" in ways
                else "each defines the groups"
            )
            raise UsageError(
                Option(ways[0]) + " cannot go with " + Option(ways[1]) + f", since {reason}"
            )
        shares = _shares(options["splits"])
        if PLACEHOLDER not in out:
            raise UsageError(
                "with " + Option("splits") + f", the output needs {PLACEHOLDER} for each split's "
                f"name, as in data/{PLACEHOLDER}; it is {printable(out)}"
            )
        for name in ("group_by", "group_pattern"):
            if name in ways and not isinstance(options[name], str):
                raise UsageError(Option(name) + f" must be text, not {preview(options[name])}")
        try:
            re.compile(options.get("group_pattern") or "")
        except (re.error, RecursionError, OverflowError) as error:
            raise UsageError(
                Option("group_pattern") + f" is not a valid regular expression: {error}"
            ) from None
        groups = options.get("group_by") or None, options.get("group_pattern") or None
        return cls(shares, seed, bool(options.get("stratify")), *groups)

    def stored(self) -> dict[str, Any]:
        """Returns everything that determines an input's split, for storing with the dataset."""
        return {**vars(self), "shares": dict(sorted(self.shares.items()))}

    def group_in(self, path: str) -> str:
        """Returns a path's group: the text of the pattern's capture groups, or else the match."""
        assert self.group_pattern is not None
        text = path if "/" in self.group_pattern else path.rpartition("/")[2]
        if (match := re.search(self.group_pattern, text)) is None:
            hint = (
                spelled("; to match folders too, put a slash in the pattern")
                if text != path
                else ""
            )
            raise SourceError(
                Option("group_pattern") + f" {self.group_pattern} does not match {text}; "
                "every file needs a group" + hint
            )
        return "\0".join(match.groups("")) if match.re.groups else match[0]


def _shares(given: object) -> dict[str, float]:
    pairs: list[tuple[Any, Any]]
    if isinstance(given, str):
        entries = [entry.partition("=") for entry in re.split("[,;]", given) if entry.strip()]
        pairs = [(name.strip(), share.strip()) for name, _, share in entries]
    elif isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        raise UsageError(Option("splits") + f" must be a dict of shares, not {preview(given)}")
    if not 0 < len(pairs) <= _MOST_SPLITS:
        raise UsageError(Option("splits") + f" must name 1 to {_MOST_SPLITS} splits, {_EXAMPLE}")
    shares: dict[str, float] = {}
    for name, share in pairs:
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            problem = f"has {preview(name)} for a name; use letters and digits, {_EXAMPLE}"
        elif name.casefold() in map(str.casefold, shares):
            problem = f"names {name!r} twice"
        elif not 0 < (number := _number(share)) < math.inf:
            problem = f"gives {name!r} the share {preview(share)}; use one above 0, {_EXAMPLE}"
        else:
            shares[name] = number
            continue
        raise UsageError(Option("splits") + printable(f" {problem}"))
    if not math.isclose(total := math.fsum(shares.values()), 1, abs_tol=1e-6):
        raise UsageError(
            Option("splits") + f" has shares that sum to {total:.7g}, not 1; give them {_EXAMPLE}"
        )
    return shares


def _number(share: Any) -> float:
    try:
        return float(share) if isinstance(share, (str, numbers.Real)) else math.nan
    except (ValueError, OverflowError):
        return math.nan
