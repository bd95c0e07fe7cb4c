"""How converters list names in a message."""

from __future__ import annotations

from collections.abc import Collection

from recstream._wording import first_few

EXAMPLES = 3


def some(names: Collection[str | bytes]) -> str:
    """The first few of `names`, for a message."""
    return first_few(names, EXAMPLES)
