"""Writes a Spark DataFrame in any of recstream's formats.

This module requires the `spark` extra, which installs pyspark 4 or later.
"""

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
    """Writes a Spark DataFrame, and publishes it once every task has finished.

    Each row is written exactly once, however often Spark retries a task. Each non-empty partition
    produces its own shards, and the shards are numbered in partition order. If the job fails,
    nothing is published. An error in a task, such as a value that does not fit the schema,
    arrives as Spark's `PythonException`, which contains recstream's message.

        recstream.spark.write(spark.range(1000), "data/ids", shard_size="256MB")

    Args:
        dataframe: The DataFrame to write, which must not be a streaming one. It must have
            exactly one column for each field of `schema`.
        path: The prefix of the shards' names: a URL, or a path on a file system that all nodes
            share.
        schema: A mapping from each field's name to its type, as for `RecordWriter`. By default,
            the schema is derived from the DataFrame's column types. An append uses the existing
            dataset's schema instead.
        **options: `RecordWriter` options, which apply to each task separately. `workers`
            defaults to `spark.task.cpus`. `total`, `shards`, `part`, `progress`, `dry_run`,
            `checkpoint_seconds` and `if_exists="resume"` are not supported.

    Returns:
        An `Info` that describes the published dataset.

    Raises:
        UsageError: pyspark is missing or too old, `dataframe` is not a batch DataFrame, or an
            option is invalid or unsupported.
        SchemaError: The column names do not match the schema, or no field type can store a
            column.
        ExistsError: The output exists, is being written, or cannot be appended to.
        IncompleteError: The driver cannot see the tasks' files.
    """
    columns, session = _columns_of(dataframe, schema is not None), dataframe.sparkSession
    workers = max(1, int(float(session.conf.get("spark.task.cpus", "1"))))
    with Driver(path, schema, {"workers": workers, **options}, "spark.write", columns) as driver:
        if not driver.is_done:
            # mapInArrow parses column names, and would read a dot as access to a struct's field.
            numbered = dataframe.toDF(*(f"c{number}" for number in range(len(columns))))
            task = partial(_write, driver.plan, columns.names)
            # Spark returns one result for each partition, from whichever attempt it accepted.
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
            "a streaming DataFrame has no end; call this in foreachBatch, with "
            'if_exists="append" and the batch\'s number as append_id'
        )
    return pa.schema(_column_of(field, is_declared) for field in dataframe.schema)


def _column_of(field: Any, is_declared: bool) -> pa.Field:
    from pyspark.errors import PySparkTypeError
    from pyspark.sql.pandas.types import to_arrow_type

    problem = f"column {field.name!r}: no field type can store {field.dataType.simpleString()}; "
    if not is_declared and _is_opaque(field.dataType):
        raise SchemaError(problem + "convert it first, as with vector_to_array or to_json")
    zone = {"timezone": "UTC"} if "timezone" in signature(to_arrow_type).parameters else {}
    try:
        return pa.field(field.name, to_arrow_type(field.dataType, **zone), field.nullable)
    except PySparkTypeError:
        raise SchemaError(problem + "cast it to another type") from None


def _is_opaque(kind: Any) -> bool:
    """Whether Arrow would hold Spark's private encoding of this type, or of a type nested in it."""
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
    """Runs each call in its own task. A task unpickles only its own call."""
    pickled = list(map(pickle.dumps, calls))

    def run(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for number in batch["id"].to_pylist():
                pickle.loads(pickled[number])()
            yield batch

    session.range(len(calls), numPartitions=len(calls)).mapInArrow(run, "id long").collect()
