"""Usage: spark_jobs.py FOLDER URL STORAGE_OPTIONS

Prints each job's count of records, or its error.
"""

import io
import json
import os
import signal
import sys
import time
import warnings
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from unittest.mock import patch

import numpy as np
from local_spark import start_local_spark
from PIL import Image
from pyspark import TaskContext
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F

import recstream as rs
import recstream.spark
from recstream._commit import shares
from recstream._formats import FORMATS

folder, url, options = Path(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3])
spark = start_local_spark(**{"spark.sql.execution.arrow.maxRecordsPerBatch": "100"})
outcomes = {}
warnings.filterwarnings("error", ".*the driver copied them instead")


def job(name, frame, schema=None, path=None, **given):
    try:
        path = path or folder / name / "t"
        outcomes[name] = recstream.spark.write(frame, path, schema, **given).records
    except Exception as error:
        outcomes[name] = f"{type(error).__name__}: {error}"


def ids(start, stop, partitions=3):
    return spark.range(start, stop, numPartitions=partitions)


def killed(when):
    """The first attempt at partition 1 dies, in the "middle" of its rows or at their "end"."""

    def write(plan, names, batches):
        from recstream.spark import _write

        context = TaskContext.get()
        is_doomed = (context.partitionId(), context.attemptNumber()) == (1, 0)

        def die():
            (folder / f"died-{when}").touch()
            os.kill(os.getpid(), signal.SIGKILL)

        def rows():
            for number, batch in enumerate(batches):
                if is_doomed and when == "middle" and number == 15:
                    time.sleep(1)  # lets the writer finish some shards
                    die()
                yield batch

        results = list(_write(plan, names, rows()))
        if is_doomed:
            die()
        yield from results

    return patch("recstream.spark._write", write)


for when in ("middle", "end"):
    with killed(when):
        job(f"killed-{when}", ids(0, 6000), shard_records=500)
with killed("middle"), patch.object(shares, "FEWEST_FILES", 4):
    job("url", ids(0, 6000), path=f"{url}/t", shard_records=500, storage_options=options)


def encoded(number):
    Image.fromarray(np.full((8, 12, 3), number, np.uint8)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


photos = spark.createDataFrame([(n, encoded(n)) for n in range(40)], "id int, image binary")
for format in set(FORMATS) - {"megatron"}:
    image = rs.Image("raw" if format == "idx" else "png", size=(4, 6), mode="RGB")
    job(format, photos, {"id": "int32", "image": image}, format=format)
    job(f"plain-{format}", ids(0, 9).select(F.col("id").cast("int")), format=format)
tokens = ids(0, 40).select(F.array_repeat(F.col("id").cast("int"), 3).alias("tokens"))
job("megatron", tokens, format="megatron")

row = (
    "é",
    b"\0",
    [1.5],
    {"a": 1},
    (2, ["x"]),
    date(2020, 1, 2),
    datetime(2020, 1, 2),
    Decimal("1.5"),
    True,
)
kinds = (
    "text string, data binary, list array<float>, map map<string,int>, "
    "struct struct<n:int,words:array<string>>, day date, time timestamp_ntz, money decimal(4,2), "
    "flag boolean"
)
job("types", spark.createDataFrame([row, (None,) * len(row)], kinds))

spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
job(
    "odd",
    ids(5, 6).selectExpr("id AS `a.b`", "id AS `c``d`", "id AS x", "timestamp_seconds(id) AS X"),
)
job("vector", ids(0, 1).select(F.array(array_to_vector(F.array(F.lit(1.0)))).alias("v")))
job("interval", ids(0, 1).selectExpr("INTERVAL 1 YEAR AS i"))

job("sparse", ids(0, 100, 10).where("id in (15, 16, 95)"))
job("empty", ids(0, 0))
job("sorted", ids(0, 50).orderBy(F.desc("id")))

job("old", ids(0, 10))
failing = ids(0, 3000).withColumn("id", F.when(F.col("id") == 2500, 2**40).otherwise(F.col("id")))
job("failed", failing, {"id": "int32"}, folder / "old/t", if_exists="overwrite", shard_records=100)
job("skipped", failing, {"id": "int32"}, on_error="skip")
job("taken", ids(0, 1), path=folder / "old/t")
job("misnamed", ids(0, 1), {"idd": "int64"})
job("twice", ids(0, 1).select("id", "id"))
job("stream", spark.readStream.format("rate").load())

job("added", ids(0, 20), {"id": "int32"})
for repeat in range(2):
    job(f"added-{repeat}", ids(20, 29), path=folder / "added/t", if_exists="append", append_id=1)

spark.stop()
print(json.dumps(outcomes))
