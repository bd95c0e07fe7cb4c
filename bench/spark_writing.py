"""Compares `recstream.spark.write` with Spark's Parquet writer and with TensorFlow in each task."""

import os
import sys
from functools import partial
from pathlib import Path

from pyspark.sql import functions as F

import recstream as rs
import recstream.spark
from script import main, medians

sys.path.insert(0, str(Path(__file__).parents[1] / "conformance/programs"))
from local_spark import start_local_spark

CPUS = len(os.sched_getaffinity(0))
os.environ |= {"NO_GCE_CHECK": "true", "TF_CPP_MIN_LOG_LEVEL": "3"}


def with_tensorflow(path, number, rows):
    import tensorflow as tf

    with tf.io.TFRecordWriter(f"{path}-{number:05}") as writer:
        for row in rows:
            features = {
                name: tf.train.Feature(int64_list=tf.train.Int64List(value=[value]))
                if name[0] == "i"
                else tf.train.Feature(float_list=tf.train.FloatList(value=[value]))
                for name, value in row.asDict().items()
            }
            example = tf.train.Example(features=tf.train.Features(feature=features))
            writer.write(example.SerializeToString())
    return []


def bare(path, batches):
    """The simplest possible task, with no receipt, no merge and no handling of retries."""
    from pyspark import TaskContext

    with rs.RecordWriter(f"{path}-{TaskContext.get().partitionId()}") as writer:
        for batch in batches:
            writer.write_batch(batch)
    return iter(())


def race(spark, count, rounds):
    columns = [(F.rand(n) * 10**6).cast("long").alias(f"i{n}") for n in range(4)]
    columns += [F.rand(4 + n).cast("float").alias(f"f{n}") for n in range(4)]
    frame = spark.range(count, numPartitions=CPUS).select(*columns).cache()
    assert frame.count() == count

    def ours(path):
        assert recstream.spark.write(frame, path).records == count

    ways = {
        "ours": ours,
        "Parquet": frame.write.parquet,
        "bare": lambda path: frame.mapInArrow(partial(bare, path), "n int").collect(),
    }
    medians(ways, 5)  # warms up the JVM's JIT compiler
    if count <= 10**6:
        ways["Example"] = lambda path: frame.rdd.mapPartitionsWithIndex(
            partial(with_tensorflow, path)
        ).collect()
    seconds = medians(ways, rounds)
    frame.unpersist()
    slower, faster = (
        seconds["ours"] / seconds["Parquet"],
        seconds.get("Example", 0) / seconds["ours"],
    )
    times = ", ".join(f"{title} {each:.2f} s" for title, each in seconds.items())
    print(f"{count:>10,} rows: {times}; {slower:.2f}x Parquet's time", end="")
    print(f", {faster:.1f}x as fast as Example" if faster else "", flush=True)
    return slower > 1.5 or faster < 15


def numbers():
    """For a million rows, the targets are at most 1.5x Parquet's time and 15x Example's speed."""
    with start_local_spark(f"local[{CPUS}]", **{"spark.driver.memory": "4g"}) as spark:
        missed = {count: race(spark, count, 7) for count in (10**6, 10**5, 10**7)}
    return missed[10**6]


if __name__ == "__main__":
    main(__doc__, numbers)
