"""Writes a Ray Data dataset in any of recstream's formats.

This module requires the `ray` extra, which installs Ray 2.43 or later.
"""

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
    """Writes a Ray Data dataset, and publishes it once every task has finished.

    Each row is written exactly once, however often Ray retries a task. Each write task produces
    its own shards, and the shards are numbered in task order. If the job fails, nothing is
    published.

        rows = ray.data.read_images("photos")
        recstream.ray.write(rows, "data/photos", {"image": rs.Image("jpeg")}, shard_size="256MB")

    Args:
        dataset: The `ray.data.Dataset` to write. It must have exactly one column for each field
            of `schema`.
        path: The prefix of the shards' names: a URL, or a path on a file system that all nodes
            share.
        schema: A mapping from each field's name to its type, as for `RecordWriter`. It is
            required, because the tasks could infer different schemas.
        concurrency: The maximum number of write tasks that run at once. By default, Ray decides.
        ray_remote_args: Ray's options for each write task, such as `{"num_cpus": 4}`. By
            default, Ray's own defaults apply.
        **options: `RecordWriter` options, which apply to each task separately. `workers`
            defaults to the task's `num_cpus`. `total`, `shards`, `part`, `progress`, `dry_run`,
            `checkpoint_seconds` and `if_exists="resume"` are not supported.

    Returns:
        An `Info` that describes the published dataset.

    Raises:
        UsageError: Ray is missing or too old, an option is invalid or unsupported, or the
            dataset's context sets `max_errored_blocks` or `checkpoint_config`.
        SchemaError: The schema is missing or invalid.
        ExistsError: The output exists, is being written, or cannot be appended to.
        IncompleteError: The driver cannot see the tasks' files, or the files do not account for
            every row.
    """
    try:
        from recstream._ray.sink import Sink, spread
    except ImportError as error:
        raise UsageError("this needs Ray Data 2.43 or later; install the extra `ray`") from error
    # Ray would also ignore a failed write task, and leave its rows out of the count.
    if dataset.context.max_errored_blocks:
        raise UsageError(
            "with max_errored_blocks, Ray could drop rows unnoticed; materialize() the dataset if "
            "its own steps may fail, set its context.max_errored_blocks to 0, and pass "
            'on_error="skip" for bad rows'
        )
    # A rerun would omit the rows of the tasks that had finished, although their parts are gone.
    if getattr(dataset.context, "checkpoint_config", None) is not None:  # absent in older Ray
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
