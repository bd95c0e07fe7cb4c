"""Which of a conversion's inputs are one part's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from recstream._writer.options import count, part_of


def share_of(inputs: int, options: Mapping[str, Any]) -> tuple[range, dict[str, Any]]:
    """Its positions in the shuffled listing, and the options that it has of its own.

    `shards` is for the whole dataset, so then a part takes whole shards.
    """
    part = part_of(options.get("part"))
    if part is None or part.count is None:
        return range(inputs), {}
    shards = count("shards", options.get("shards"), least=1)
    units = min(shards or inputs, inputs)
    first, end = (units * number // part.count for number in (part.index, part.index + 1))
    own = {"shards": max(1, end - first)} if shards else {}
    return range(inputs * first // units, inputs * end // units), own
