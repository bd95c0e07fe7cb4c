"""With a manifest, salvage keeps exactly the intact records after any combination of damage.

`RECSTREAM_SALVAGES=5000` sets the number of cases for each kind.
"""

import os
import random
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

import recstream as rs
from support.datasets import KINDS

pytestmark = [pytest.mark.usefixtures("quick_syncs"), pytest.mark.filterwarnings("ignore:.*MNIST")]

TRIES = int(os.environ.get("RECSTREAM_SALVAGES", "12"))
COUNT = 120
PIXELS = np.random.default_rng(0).integers(0, 4, (COUNT, 3, 5), np.uint8)
IDS = np.arange(1000, 1000 + COUNT, dtype=np.int32)
SCHEMA = {"id": "int32", "pixels": rs.Array("uint8", (3, 5))}


def harm(files, dice):
    """Damages `files` once. `files` maps each path to its bytes."""
    path, other = dice.choice(list(files)), dice.choice(list(files))
    data = bytearray(files[path])
    at = dice.choice([dice.randrange(24), dice.randint(0, len(data)), dice.randint(0, len(data))])
    at = min(at, len(data)) if dice.random() < 0.85 else max(0, len(data) - dice.randrange(40))
    size = dice.choice([1, 2, 4, 15, dice.randint(1, 100), 512])
    kinds = "flip flip flip zero zero noise count cut grow insert remove swap lose"
    match dice.choice(kinds.split()):
        case "flip" if at < len(data):
            data[at] ^= 1 << dice.randrange(8)
        case "zero":
            data[at : at + size] = bytes(len(data[at : at + size]))
        case "noise":
            data[at : at + size] = dice.randbytes(size)
        case "count":  # the count's offset in plain and in gzipped IDX
            at = 19 if path.suffix == ".gz" else 4
            data[at : at + 4] = struct.pack(">I", dice.choice([0, dice.randrange(2 * COUNT)]))
        case "cut":
            del data[at:]
        case "grow":
            data += dice.choice([bytes(size), dice.randbytes(size)])
        case "insert":
            data[at:at] = dice.choice([bytes(size), dice.randbytes(size)])
        case "remove":
            del data[at : at + size]
        case "swap":
            data, files[other] = files[other], files[path]
        case "lose" if len(files) > 1:
            del files[path]
            return
    files[path] = bytes(data)


def unchanged_start(old, new):
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(old), len(new)))


def inflated(data):
    return zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(data)


def sound_frames(old, new, compressed):
    """The numbers of the records of a TFRecord file that can still be read."""
    if compressed:
        old, new = inflated(old), inflated(old[: unchanged_start(old, new)])
    frames = []
    while old:
        size = 16 + struct.unpack_from("<Q", old)[0]
        frames, old = [*frames, old[:size]], old[size:]
    return {number for number, frame in enumerate(frames) if frame in new}


def sound_rows(old, new, compressed):
    """The numbers of the IDX rows in unchanged strides. A file has at most 64 strides."""
    stride = next(2**power for power in range(32) if 64 * 2**power >= len(old))
    new, content = new[: len(old)], inflated(old) if compressed else old
    if compressed:
        stop = len(old) if new == old else unchanged_start(old, new) // stride * stride
        sound = np.arange(len(content)) < len(inflated(old[:stop]))
    else:
        same = [old[at : at + stride] == new[at : at + stride] for at in range(0, len(old), stride)]
        sound = np.repeat(same, stride)[: len(old)]
    rows = sound[4 + 4 * content[3] :].reshape(struct.unpack_from(">I", content, 4)[0], -1)
    return set(np.flatnonzero(rows.all(axis=1)).tolist())


def provable(shards, old, new, kind):
    """The numbers of the records that must be kept."""
    find = sound_rows if kind.startswith("idx") else sound_frames
    numbers = set()
    for number, paths in enumerate(shards):
        lost = (p not in new or (new[p] != old[p] and new[p] in old.values()) for p in paths)
        if not any(lost):
            sound = set.intersection(*(find(old[p], new[p], "-" in kind) for p in paths))
            numbers |= {number * COUNT // len(shards) + each for each in sound}
    return numbers


@pytest.mark.sweep
@pytest.mark.parametrize("keys", [["id"], ["id", "pixels"]], ids=len)
@pytest.mark.parametrize("count", [1, 3], ids=["whole", "sharded"])
@pytest.mark.parametrize("kind", [kind for kind in KINDS if not kind.startswith("hdf5")])
def test_it_keeps_what_is_sound_and_nothing_else(tmp_path, kind, count, keys):
    options = KINDS[kind] | ({"shard_records": COUNT // count} if count > 1 else {})
    with rs.RecordWriter(tmp_path / "t", {key: SCHEMA[key] for key in keys}, **options) as writer:
        writer.write_batch({key: {"id": IDS, "pixels": PIXELS}[key] for key in keys})
    old = {path: path.read_bytes() for path in map(Path, writer.files)}
    shards = np.array(list(old)).reshape(count, -1).tolist()
    ever = 0
    for seed in range(TRIES):
        dice, new = random.Random(f"{kind} {count} {len(keys)} {seed}"), dict(old)
        for _ in range(dice.randint(2, 4)):
            harm(new, dice)
        for path in old:
            path.unlink(missing_ok=True)
        for path, data in new.items():
            path.write_bytes(data)

        report = rs.salvage(tmp_path / "t", tmp_path / "out/t", if_exists="overwrite")
        records = list(rs.open(tmp_path / "out/t")) if report.records else []
        kept = [record["id"] - IDS[0] for record in records]
        assert len(set(kept)) == len(kept) and set(kept) <= set(range(COUNT)), seed
        for number, record in zip(kept, records, strict=True):
            assert len(keys) == 1 or np.array_equal(record["pixels"], PIXELS[number]), seed
        required = provable(shards, old, new, kind)
        if kind.startswith("idx"):
            assert kept == sorted(required), seed
        assert required <= set(kept), seed
        assert report.ok == (new == old), seed
        ever += len(required)
    assert ever


@pytest.mark.parametrize("values", [10, 200])
@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_records_that_repeat_are_neither_thinned_nor_multiplied(tmp_path, compression, values):
    choose = random.Random(values).randrange
    written = [b"label%d" % choose(values) for _ in range(600)]
    with rs.RecordWriter(tmp_path / "t", compression=compression) as writer:
        writer.write_many(written)
    old, bare = (tmp_path / "t").read_bytes(), tmp_path / "bare"  # which has no manifest
    distinct = next(at for at, record in enumerate(written) if record in written[:at])
    for seed in range(TRIES):
        dice, new = random.Random(f"{compression} {values} {seed}"), bytearray(old)
        new[dice.randrange(20, len(new))] ^= 1 << dice.randrange(8)
        for path in (tmp_path / "t", bare):
            path.write_bytes(new)

        report = rs.salvage(tmp_path / "t", tmp_path / "out/t", if_exists="overwrite")
        kept = list(rs.open(tmp_path / "out/t")) if report.records else []
        assert not report.ok and set(kept) <= set(written) and len(kept) <= len(written), seed
        sound = len(inflated(old[: unchanged_start(old, new)])) // (16 + len(b"label199"))
        assert kept[:sound] == written[:sound], seed
        if kept != written:
            assert any("how often each" in note for note in report.notes), seed
        if sound > distinct:
            assert len(kept) == min(rs.verify(bare).records, len(written)), seed
