"""Writes a Spark DataFrame in any of the formats. It needs the extra `spark`."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from recstream import Info, info
from recstream._io.access import takes_storage_options
from recstream._wording import preview
from recstream._writer.cluster import Driver, Plan
from recstream.errors import UsageError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from typing_extensions import Unpack

    from recstream._writer.keywords import OfTasks

__all__ = ["write"]


@takes_storage_options
def write(
    dataframe: DataFrame,
    path: str | os.PathLike[str],
    schema: Mapping[str, Any] | None = None,
    **options: Unpack[OfTasks],
) -> Info:
    """Writes each row exactly once, however often Spark retries a task, and publishes them all.

    Each partition that has rows makes shards of its own, and they are numbered in partition order.

    Args:
        dataframe: Has a column for each field of `schema`, and no other.
        path: On a file system that all nodes share, or a URL.
        schema: As for `RecordWriter`. By default that of the dataset which is added to, or else
            the one that fits the DataFrame's types.
        options: `RecordWriter`'s, for each task; `workers` defaults to `spark.task.cpus`. There is
            no `total`, `shards`, `part`, `progress`, `dry_run`, checkpoints or resuming.
    """
    columns, session = _columns_of(dataframe), dataframe.sparkSession
    workers = max(1, int(float(session.conf.get("spark.task.cpus", "1"))))
    with Driver(path, schema, {"workers": workers, **options}, "spark.write", columns) as driver:
        if not driver.is_done:
            # Spark gives one result for each partition, whichever of its attempts that is from.
            tasks = dataframe.mapInArrow(partial(_write, driver.plan), "task long, receipt string")
            receipts = [receipt for _, receipt in sorted(tasks.collect())]
            driver.publish(receipts, spread=partial(_spread, session))
    return info(driver.plan.path)[0]


def _columns_of(dataframe: DataFrame) -> pa.Schema:
    try:
        from pyspark import __version__
        from pyspark.sql import DataFrame
        from pyspark.sql.pandas.types import to_arrow_schema
    except ImportError:
        __version__ = "0"
    if int(__version__.partition(".")[0]) < 4:
        raise UsageError("this needs pyspark 4 or later; install the extra `spark`")
    if not isinstance(dataframe, DataFrame):
        raise UsageError(f"dataframe must be a Spark DataFrame, not {preview(dataframe)}")
    if dataframe.isStreaming:
        raise UsageError(
            'a stream has no end; call this in foreachBatch, with if_exists="append" and the '
            "batch's number as append_id"
        )
    return to_arrow_schema(dataframe.schema)


def _write(plan: Plan, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    from pyspark import TaskContext

    task, filled = TaskContext.get().partitionId(), filter(len, batches)
    if (first := next(filled, None)) is not None:
        receipt = plan.write(task, chain([first], filled))
        yield pa.record_batch({"task": [task], "receipt": [receipt]})


def _spread(session: Any, calls: list[Callable[[], object]]) -> None:
    """Makes each call in a task of its own, which unpickles no other."""
    pickled = list(map(pickle.dumps, calls))

    def run(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for number in batch["id"].to_pylist():
                pickle.loads(pickled[number])()
            yield batch

    session.range(len(calls), numPartitions=len(calls)).mapInArrow(run, "id long").collect()
