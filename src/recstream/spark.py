"""Writes a Spark DataFrame in any of the formats. It needs the extra `spark`."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from inspect import signature
from itertools import chain
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from recstream import Info, info
from recstream._io.access import takes_storage_options
from recstream._wording import preview
from recstream._writer.cluster import Driver, Plan
from recstream.errors import SchemaError, UsageError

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
    columns, session = _columns_of(dataframe, schema is not None), dataframe.sparkSession
    workers = max(1, int(float(session.conf.get("spark.task.cpus", "1"))))
    with Driver(path, schema, {"workers": workers, **options}, "spark.write", columns) as driver:
        if not driver.is_done:
            # mapInArrow would parse the columns' names, and take a dot for a step into a struct.
            numbered = dataframe.toDF(*(f"c{number}" for number in range(len(columns))))
            task = partial(_write, driver.plan, columns.names)
            # Spark gives one result for each partition, whichever of its attempts that is from.
            tasks = numbered.mapInArrow(task, "task long, receipt string")
            receipts = [receipt for _, receipt in sorted(tasks.collect())]
            driver.publish(receipts, spread=partial(_spread, session))
    return info(driver.plan.path)[0]


def _columns_of(dataframe: DataFrame, is_declared: bool) -> pa.Schema:
    try:
        from pyspark import __version__
        from pyspark.sql import DataFrame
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
    return pa.schema(_column_of(field, is_declared) for field in dataframe.schema)


def _column_of(field: Any, is_declared: bool) -> pa.Field:
    from pyspark.errors import PySparkTypeError
    from pyspark.sql.pandas.types import to_arrow_type

    problem = f"column {field.name!r}: no field holds Spark's {field.dataType.simpleString()}; "
    if not is_declared and _is_opaque(field.dataType):
        raise SchemaError(problem + "convert it first, as with vector_to_array or to_json")
    zone = {"timezone": "UTC"} if "timezone" in signature(to_arrow_type).parameters else {}
    try:
        return pa.field(field.name, to_arrow_type(field.dataType, **zone), field.nullable)
    except PySparkTypeError:
        raise SchemaError(problem + "cast it to another type") from None


def _is_opaque(kind: Any) -> bool:
    """Whether Arrow would have Spark's own encoding of it, or of something in it."""
    from pyspark.sql.types import UserDefinedType, VariantType

    inner = [field.dataType for field in getattr(kind, "fields", ())]
    inner += [getattr(kind, name) for name in ("elementType", "valueType") if hasattr(kind, name)]
    return isinstance(kind, (UserDefinedType, VariantType)) or any(map(_is_opaque, inner))


def _write(
    plan: Plan, names: list[str], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    from pyspark import TaskContext

    task, filled = TaskContext.get().partitionId(), filter(len, batches)
    if (first := next(filled, None)) is not None:
        receipt = plan.write(task, (each.rename_columns(names) for each in chain([first], filled)))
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
