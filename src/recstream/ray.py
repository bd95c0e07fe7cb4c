"""Writes a Ray Data dataset in any of the formats. It needs the extra `ray`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from recstream import Info, info
from recstream._io.access import takes_storage_options
from recstream._writer.cluster import Driver
from recstream.errors import UsageError

if TYPE_CHECKING:
    from ray.data import Dataset
    from typing_extensions import Unpack

    from recstream._writer.keywords import OfTasks

__all__ = ["write"]


@takes_storage_options
def write(
    dataset: Dataset,
    path: str | os.PathLike[str],
    schema: Mapping[str, Any],
    *,
    concurrency: int | None = None,
    ray_remote_args: dict[str, Any] | None = None,
    **options: Unpack[OfTasks],
) -> Info:
    """Writes each row exactly once, however often Ray retries a task, and publishes them all.

    Each of Ray's write tasks makes shards of its own, and they are numbered in task order.

    Args:
        dataset: Has a column for each field of `schema`, and no other.
        path: On a file system that all nodes share, or a URL.
        schema: As for `RecordWriter`. It must be declared.
        concurrency: The most write tasks at once.
        ray_remote_args: For each write task, as in `{"num_cpus": 4}`.
        options: `RecordWriter`'s, for each task; `workers` defaults to its CPUs. There is no
            `total`, `shards`, `part`, `progress`, `dry_run`, checkpoints or resuming.
    """
    try:
        from recstream._ray.sink import Sink, spread
    except ImportError as error:
        raise UsageError("this needs Ray Data 2.43 or later; install the extra `ray`") from error
    # Ray would pass over a failed write task too, and leave its rows out of the count.
    if dataset.context.max_errored_blocks:
        raise UsageError(
            "with max_errored_blocks, Ray could drop rows unnoticed; materialize() the dataset if "
            "its own steps may fail, set its context.max_errored_blocks to 0, and pass "
            'on_error="skip" for bad rows'
        )
    # A rerun would leave out the rows of each task that had finished, though their parts are gone.
    if getattr(dataset.context, "checkpoint_config", None) is not None:  # older versions lack it
        raise UsageError(
            "with checkpoint_config, Ray would leave rows out when a failed job is run again; "
            "set the DataContext's checkpoint_config to None before you make the dataset"
        )
    workers = max(1, int((ray_remote_args or {}).get("num_cpus") or 1))
    with Driver(path, schema, {"workers": workers, **options}) as driver:
        if not driver.is_done:
            sink = Sink(driver.plan)
            dataset.write_datasink(sink, ray_remote_args=ray_remote_args, concurrency=concurrency)
            driver.publish(sink.receipts, sink.rows, partial(spread, ray_remote_args or {}))
    return info(driver.plan.path)[0]
