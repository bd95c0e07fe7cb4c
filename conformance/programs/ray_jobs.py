"""Usage: ray_jobs.py FOLDER. Runs jobs on one local cluster, and prints how each ended as JSON."""

import io
import json
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import ray
from local_ray import start_local_ray
from PIL import Image
from ray.data.checkpoint import CheckpointConfig

import recstream as rs
import recstream.ray

FOLDER = Path(sys.argv[1])
ROWS = 6000
FORMATS = "tfrecord", "idx", "hdf5", "webdataset", "parquet", "arrayrecord"


def pixels(ids):
    return np.broadcast_to(np.asarray(ids, np.uint8)[:, None, None, None], (len(ids), 4, 6, 3))


def killed():
    def dying(batch):
        """Ray fuses this with the write, so the worker dies with part of its task written."""
        for start in range(0, len(batch["id"]), 250):
            ids = batch["id"][start : start + 250]
            if 3750 in ids and not (FOLDER / "mark").exists():
                time.sleep(1)  # lets the writer's thread catch up
                staged = FOLDER.glob("_killed.partial/parts/00003/*/00001.data")
                (FOLDER / "mark").write_text(json.dumps(any(staged)))
                os.kill(os.getpid(), signal.SIGKILL)
            yield {"id": ids, "padding": np.zeros((len(ids), 1000), np.uint8)}

    context = ray.data.DataContext.get_current()
    usual, context.target_max_block_size = context.target_max_block_size, 100_000
    try:
        rows = ray.data.range(ROWS, override_num_blocks=6).map_batches(dying, batch_size=None)
        schema = {"id": "int64", "padding": rs.Array("uint8", 1000, as_bytes=True)}
        return recstream.ray.write(rows, FOLDER / "killed", schema, shard_records=100)
    finally:
        context.target_max_block_size = usual


def tensors(format):
    rows = ray.data.range(200, override_num_blocks=3).map_batches(
        lambda batch: {"id": batch["id"], "image": pixels(batch["id"]).copy()}
    )
    schema = {"id": "uint8", "image": rs.Image("raw" if format in ("idx", "hdf5") else "png")}
    readers = ["timm"] if format == "webdataset" else None
    path = FOLDER / format / ("train.parquet" if format == "parquet" else "train")
    return recstream.ray.write(rows, path, schema, format=format, for_readers=readers)


def tokens():
    rows = ray.data.range(200, override_num_blocks=3).map(lambda row: {"ids": [row["id"]] * 3})
    schema = {"ids": rs.Array("uint16", (None,))}
    return recstream.ray.write(rows, FOLDER / "tokens", schema, format="megatron")


def columns():
    png = io.BytesIO()
    Image.new("L", (3, 2)).save(png, "png")
    table = pa.table(
        {
            "text": ["é", "", "c"],
            "maybe": pa.array([2**60 + 1, None, 3]),
            "ragged": pa.array([[1, 2], [], None], pa.list_(pa.int16())),
            "pair": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32(), 2)),
            "fixed": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(12).reshape(3, 2, 2)),
            "encoded": [png.getvalue()] * 3,
            "hub": [{"bytes": png.getvalue(), "path": "a.png"}] * 3,
        }
    )
    schema = {
        "text": "str",
        "maybe": rs.Optional("int64"),
        "ragged": rs.Optional(rs.Array("int16", (None,))),
        "pair": rs.Array("float32", 2),
        "fixed": rs.Array("int64", (2, 2)),
        **dict.fromkeys(["encoded", "hub"], rs.Image()),
    }
    return recstream.ray.write(ray.data.from_arrow(table.slice(1)), FOLDER / "columns", schema)


def frame():
    rows = ray.data.from_pandas(pd.DataFrame({"x": [1.0, np.nan]}))
    return recstream.ray.write(rows, FOLDER / "frame", {"x": rs.Optional("float32")})


def photos():
    (FOLDER / "photos").mkdir()
    for side in (5, 7, 9):
        Image.new("RGB", (side, 4), "red").save(FOLDER / f"photos/{side}.png")
    rows = ray.data.read_images(str(FOLDER / "photos"), override_num_blocks=1)
    return recstream.ray.write(rows, FOLDER / "varied.h5", {"image": rs.Image("png")})


def numbers(name, count=300, **options):
    rows = ray.data.range(count, override_num_blocks=3)
    return recstream.ray.write(rows, FOLDER / name, {"id": "uint8"}, **options)


def tolerant():
    rows = ray.data.range(300, override_num_blocks=3)
    rows.context.max_errored_blocks = -1
    return recstream.ray.write(rows, FOLDER / "tolerant", {"id": "uint8"})


def checkpointed(fails):
    """Ray's checkpoints record the rows of each finished task, and skip them in the next run."""

    def failing(batch):
        if fails and 299 in batch["id"]:
            raise KeyError
        return batch

    context = ray.data.DataContext.get_current()
    context.checkpoint_config = CheckpointConfig("id", str(FOLDER / "checkpoints"))
    try:
        rows = ray.data.range(300, override_num_blocks=3).map_batches(failing, batch_size=None)
        return recstream.ray.write(rows, FOLDER / "rerun", {"id": "int64"}, concurrency=1)
    finally:
        context.checkpoint_config = None


def outcome(job, *arguments, **options):
    try:
        return job(*arguments, **options).records
    except Exception as error:
        return f"{type(error).__name__}: {error}"


if __name__ == "__main__":
    start_local_ray(log_to_driver=False)
    ray.data.DataContext.get_current().enable_progress_bars = False
    try:
        outcomes = {job.__name__: outcome(job) for job in (killed, tokens, columns, frame, photos)}
        outcomes |= {format: outcome(tensors, format) for format in FORMATS}
        outcomes["bad"] = outcome(numbers, "bad/t")
        outcomes["tolerant"] = outcome(tolerant)
        outcomes["checkpointed"] = [outcome(checkpointed, fails) for fails in (True, False)]
        outcomes["skipped"] = outcome(numbers, "skipped", on_error="skip")
        outcomes["taken"] = outcome(numbers, "skipped")
        outcomes["empty"] = outcome(numbers, "empty", count=0)
        numbers("replaced", count=200)
        outcomes["replaced"] = outcome(numbers, "replaced", count=2, if_exists="overwrite")
        numbers("added", count=20)
        named = {"count": 9, "if_exists": "append", "append_id": "a", "shuffle": True}
        outcomes["added"] = [outcome(numbers, "added", **named) for _ in range(2)]
    finally:
        ray.shutdown()
    print(json.dumps(outcomes))
