"""The Ray `Datasink`. Each task writes one part, and returns the name of its receipt."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import ray
from ray.data import Datasink
from ray.data.datasource import WriteResult

from recstream._writer.cluster import Plan


class Sink(Datasink[tuple[int, str]]):  # type: ignore[misc]
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.receipts: list[str] = []
        self.rows = 0

    def get_name(self) -> str:
        return "Recstream"

    def write(self, blocks: Iterable[Any], ctx: Any) -> tuple[int, str]:
        # A block is an Arrow table or a pandas frame. The class of `ctx` is private to Ray, but
        # Ray's own sinks also number their files by `task_idx`.
        return ctx.task_idx, self.plan.write(ctx.task_idx, blocks)

    def on_write_complete(self, write_result: WriteResult[tuple[int, str]]) -> None:
        """Ray returns one result for each task, from whichever attempt it accepted."""
        self.receipts = [name for _, name in sorted(write_result.write_returns)]
        self.rows = write_result.num_rows


def spread(arguments: dict[str, Any], calls: list[Callable[[], object]]) -> None:
    """Runs each call in its own Ray task, with the same `arguments` as a write task."""
    task = ray.remote(lambda call: call()).options(**arguments)
    ray.get([task.remote(call) for call in calls])
