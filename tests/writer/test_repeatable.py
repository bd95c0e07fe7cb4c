"""The same inputs give the same bytes, and concurrency loses nothing."""

import io
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import pytest

import recstream as rs
from support import oracle
from support.running import contents, run
from support.samples import photo
from support.systems import give_way

SETTINGS = [(workers, memory) for workers in (1, 2, 8) for memory in ("8MB", "256MB")]


@pytest.mark.sweep
@pytest.mark.parametrize("compression", [None, "gzip", "zlib"])
@pytest.mark.parametrize("kind", ["bytes", "jpeg", "png"])
def test_workers_memory_flushes_and_batching_change_no_byte(tmp_path, compression, kind):
    images = [photo(seed, 150 + seed, 200) for seed in range(6)]
    records = [{"image": images[n % 6], "id": -1 if n % 17 == 3 else n} for n in range(90)]
    schema = {"image": "bytes" if kind == "bytes" else rs.Image(kind), "id": "uint16"}
    options = {"compression": compression, "shard_size": "3MB", "on_error": "skip"}
    outputs = []
    for number, (workers, memory) in enumerate(SETTINGS):
        path, cut = tmp_path / str(number) / "t", 10 * number
        with rs.RecordWriter(path, schema, workers=workers, memory=memory, **options) as writer:
            writer.write_many(records[:cut])
            writer.flush()
            writer.write_batch({key: [r[key] for r in records[cut:60]] for key in schema})
            writer.write_many(records[60:], dict if number % 2 else None)
        outputs.append(contents(path.parent))
    assert all(output == outputs[0] for output in outputs)
    stored = [example["id"] for example in oracle.examples(writer.files, compression)]
    assert stored == [[record["id"]] for record in records if record["id"] >= 0]


def test_the_hash_seed_changes_no_byte(tmp_path):
    script = """
        keys = {"alpha", "beta", "gamma", "delta", "epsilon"}
        options = {"metadata": dict.fromkeys(keys), "workers": int(sys.argv[2])}
        with rs.RecordWriter(sys.argv[1], on_error="skip", **options) as writer:
            writer.write_many(range(9), lambda n: {key: n for key in keys})
            writer.write({key + "?": 0 for key in keys})
    """
    for seed in "123":
        run(script, tmp_path / seed / "t", seed, env={**os.environ, "PYTHONHASHSEED": seed})
    assert contents(tmp_path / "1") == contents(tmp_path / "2") == contents(tmp_path / "3")


@pytest.fixture
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


class Switching:
    """An array-like whose conversion lets other threads run."""

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        give_way()
        return self.array


@pytest.mark.parametrize("pooled", [False, True])
def test_eight_threads_lose_and_damage_nothing(tmp_path, frequent_switches, pooled):
    count = 200 if pooled else 1500
    schema = {"id": rs.Array("int64", 2), "data": "bytes"}
    schema["image"] = rs.Optional(rs.Image() if pooled else "bytes")

    def data(thread, number):
        return bytes([thread]) * (300_000 if number % 190 == 7 else number)

    def produce(thread):
        for number in range(count):
            record = {"id": Switching(np.array([thread, number])), "data": data(thread, number)}
            if number % 50 == 1:
                writer.write_batch({key: [value] for key, value in record.items()})
            elif number % 50 == 2:
                writer.write_many([record], dict)
            else:
                writer.write(record)

    writer = rs.RecordWriter(tmp_path / "t", schema, memory="8MB", shard_size="5MB")
    with writer, ThreadPoolExecutor(8) as executor:
        list(executor.map(produce, range(8)))
    seen = [[] for _ in range(8)]
    for example in oracle.examples(writer.files):
        thread, number = example["id"]
        assert example["data"] == [data(thread, number)]
        seen[thread].append(number)
    assert seen == [list(range(count))] * 8
    assert writer.stats.records == 8 * count


def test_every_write_that_returned_before_a_racing_close_is_stored(tmp_path, frequent_switches):
    def produce():
        count = 0
        with pytest.raises(rs.UsageError, match="closed"):
            while True:
                writer.write(bytes(70_000 if count % 100 == 0 else 10))
                count += 1
        return count

    writer = rs.RecordWriter(tmp_path / "t", memory="8MB")
    with ThreadPoolExecutor(4) as executor:
        producers = [executor.submit(produce) for _ in range(4)]
        while writer.stats.records < 5000:
            give_way()
        writer.close()
    assert len(oracle.payloads(tmp_path / "t")) == sum(p.result() for p in producers)


@pytest.mark.parametrize("field", [rs.Array("uint8", (40, 30), as_bytes=True), rs.Image("png")])
@pytest.mark.parametrize("beside_an_image", [False, True])
def test_every_record_holds_the_values_it_had_at_the_call(tmp_path, field, beside_an_image):
    mapped = np.memmap(tmp_path / "mapped", np.uint8, "w+", shape=(40, 30))
    under_read_only = np.zeros((40, 30), np.uint8)
    buffers = [np.zeros((40, 30), np.uint8, order=order) for order in "CF"]
    buffers += [np.zeros((80, 60), np.uint8)[::2, ::-2], mapped, under_read_only]
    blob, wide = bytearray(1), np.zeros(2, ">i4")
    schema = {"x": field, "blob": "bytes", "wide": rs.Array("int32", 2)}
    schema["image"] = rs.Optional(rs.Image() if beside_an_image else "bytes")
    frames = [photo(number, 40, 30)[..., 0] for number in range(50)]
    with rs.RecordWriter(tmp_path / "t", schema) as writer:
        for number, frame in enumerate(frames):
            buffer = buffers[number % len(buffers)]
            buffer[:], blob[0], wide[:] = frame, number, -number
            view = buffer.view()
            view.flags.writeable = buffer is not under_read_only
            writer.write({"x": view, "blob": blob, "wide": wide})
            buffer[:] = 0
    for number, example in enumerate(oracle.examples(writer.files)):
        (stored,) = example["x"]
        if isinstance(field, rs.Image):
            stored = PIL.Image.open(io.BytesIO(stored)).tobytes()
        assert stored == frames[number].tobytes()
        assert (example["blob"], example["wide"]) == ([bytes([number])], [-number] * 2)
    assert number == 49
