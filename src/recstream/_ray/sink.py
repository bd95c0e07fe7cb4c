"""The `Datasink`: a task writes one part, and returns the name of its receipt."""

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
        # A block is an Arrow table or a pandas frame.
        # Ray keeps the context's class in a private module, but its own sinks number files so.
        return ctx.task_idx, self.plan.write(ctx.task_idx, blocks)

    def on_write_complete(self, write_result: WriteResult[tuple[int, str]]) -> None:
        """Ray gives one result for each task, whichever of its attempts that is from."""
        self.receipts = [name for _, name in sorted(write_result.write_returns)]
        self.rows = write_result.num_rows


def spread(arguments: dict[str, Any], calls: list[Callable[[], object]]) -> None:
    """Makes each call in a task of its own, with the `arguments` of a write task."""
    task = ray.remote(lambda call: call()).options(**arguments)
    ray.get([task.remote(call) for call in calls])
