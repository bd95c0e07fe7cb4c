"""Other tools' TFRecord and IDX files, intact and damaged."""

import contextlib
import gzip
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recstream as rs
from support import oracle
from support.damage import damaged
from support.errors import raises
from support.sweeps import examples

CODECS = {None: bytes, "gzip": gzip.compress, "zlib": zlib.compress}
PAYLOADS = [b"\xff" + bytes([n]) * (n * 7 % 40) for n in range(12)]
FRAMES = [oracle.frame(payload) for payload in PAYLOADS]


def example(**features):
    message = oracle.Example()
    for key, values in features.items():
        kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(values[0])]
        getattr(message.features.feature[key], kind).value.extend(values)
    return oracle.frame(message.SerializeToString())


def idx(array, count=None):
    code = {"uint8": 8, "int16": 11}[array.dtype.name]
    shape = (len(array) if count is None else count, *array.shape[1:])
    header = struct.pack(f">2xBB{array.ndim}I", code, array.ndim, *shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def saved(path, data):
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("name", ["t.tfrecord", "t.tfrecord.gz", "t.bin"])
@pytest.mark.parametrize("codec", CODECS)
def test_the_content_tells_format_and_codec(tmp_path, name, codec):
    dataset = rs.open(saved(tmp_path / name, CODECS[codec](b"".join(FRAMES))))
    assert (dataset.format, dataset.compression, dataset.schema) == ("tfrecord", codec, None)
    assert (list(dataset), len(dataset)) == (PAYLOADS, 12)
    misnamed = codec == "zlib" or name.endswith(".gz") != bool(codec)
    option = f'compression_type="{(codec or "").upper()}"'
    assert (option in str(rs.verify(tmp_path / name))) == misnamed


@pytest.mark.parametrize("length", [0x088B1F, 0x9C78, 0x01080000 >> 8])
def test_a_length_that_looks_like_a_magic_number(tmp_path, length):
    assert list(rs.open(saved(tmp_path / "t", oracle.frame(bytes(length))))) == [bytes(length)]


def test_records_that_differ_from_the_first_ones_lose_nothing(tmp_path):
    odd = example(id=[1, 2], name=[0.5], late=[b"x"])
    path = saved(tmp_path / "t.tfrecord", example(id=[7], name=[b"a"]) * 300 + odd)
    dataset = rs.open(path)
    assert (dataset.schema, dataset[0]) == (
        {"id": "int64", "name": "bytes"},
        {"id": 7, "name": b"a"},
    )
    last = dataset[-1]
    assert (last["id"].tolist(), last["name"], last["late"]) == ([1, 2], 0.5, [b"x"])


def test_a_payload_that_is_no_example_among_examples(tmp_path):
    path = saved(tmp_path / "t.tfrecord", example(id=[7]) * 3 + FRAMES[1])
    with raises(rs.CorruptDataError, record=3, offset=3 * len(example(id=[7])), cure="parse=False"):
        list(rs.open(path))
    assert rs.open(path, parse=False)[3] == PAYLOADS[1]
    assert rs.verify(path).ok and not rs.verify(path, deep=True).ok


def test_indexing_past_the_sparse_table(tmp_path):
    payloads = [b"\xff%d" % n * (1 + n % 3) for n in range(70_000)]
    payloads[41_234] = b"\xff" * 3_000_000
    dataset = rs.open(saved(tmp_path / "t.tfrecord", b"".join(map(oracle.frame, payloads))))
    for index in [*range(0, 70_000, 997), *range(41_228, 41_240), -1]:
        assert dataset[index] == payloads[index]
    assert list(dataset[41_000:41_300]) == payloads[41_000:41_300]


def test_any_flipped_bit_is_placed_and_costs_one_record(tmp_path):
    whole, offset = b"".join(FRAMES[:4]), 0
    for record, frame in enumerate(FRAMES[:4]):
        for at in range(offset, offset + len(frame)):
            data = whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]
            report = rs.verify(saved(tmp_path / "t.tfrecord", data))
            assert [(p.record, p.offset) for p in report.problems] == [(record, offset)], at
            assert report.records == 3
            with raises(rs.CorruptDataError, record=record, offset=offset):
                list(rs.open(tmp_path / "t.tfrecord"))
        offset += len(frame)


@pytest.mark.parametrize("codec", CODECS)
def test_any_cut_that_can_be_seen_is(tmp_path, codec):
    whole = CODECS[codec](b"".join(FRAMES[:3]))
    edges = np.cumsum([0, *map(len, FRAMES)]) if codec is None else [0]
    for size in range(len(whole)):
        report = rs.verify(saved(tmp_path / "t.tfrecord", whole[:size]))
        assert report.ok == (size in edges), size
        assert "has no manifest" in str(report)


def test_joined_gzip_members_are_read_and_reported(tmp_path):
    path = saved(tmp_path / "t.tfrecord.gz", b"".join(map(gzip.compress, FRAMES)))
    assert list(rs.open(path)) == PAYLOADS
    assert "12 gzip members" in str(rs.verify(path).problems[0])


@pytest.mark.parametrize("flags", range(2, 32, 2))
def test_a_gzip_header_with_long_optional_fields(tmp_path, flags):
    rows = np.tile(np.arange(256, dtype=np.uint8), (80, 1))
    for length in (1, 1400, 2100, 4085, 4090, 9000):
        fields = {
            4: struct.pack("<H", length) + b"e" * length,
            8: b"n" * length + b"\0",
            16: b"c" * length + b"\0",
        }
        header = b"\x1f\x8b\x08" + bytes([flags]) + bytes(6)
        header += b"".join(field for flag, field in fields.items() if flags & flag)
        header += struct.pack("<H", zlib.crc32(header) & 0xFFFF) if flags & 2 else b""
        data = gzip.compress(idx(rows, count=160)) + header + gzip.compress(rows.tobytes())[10:]
        assert gzip.decompress(data) == idx(np.tile(rows, (2, 1)))
        records = rs.open(saved(tmp_path / "t-images-idx2-ubyte.gz", data))
        assert np.array_equal([record["images"] for record in records], np.tile(rows, (2, 1)))


def test_frames_inside_a_damaged_payload_are_not_salvaged(tmp_path):
    data = bytearray(FRAMES[1] + oracle.frame(FRAMES[5] + FRAMES[6]) + FRAMES[2])
    for at in (len(FRAMES[1]) + 1, len(FRAMES[1]) + 9, len(data) - len(FRAMES[2]) - 1):
        data[at] ^= 4
        rs.salvage(saved(tmp_path / "t.tfrecord", data), tmp_path / f"out{at}")
        assert oracle.payloads(tmp_path / f"out{at}") == PAYLOADS[1:3]
        data[at] ^= 4


PIXELS = np.arange(60, dtype=np.uint8).reshape(5, 3, 4)


@pytest.mark.parametrize(
    "names",
    [
        ("train-images-idx3-ubyte", "train-labels-idx1-ubyte"),
        ("train-images.idx3-ubyte", "train-labels.idx1-ubyte"),
        ("train_images_idx3_ubyte", "train_labels_idx1_ubyte"),
        ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte"),
    ],
)
def test_an_idx_pair_under_the_names_that_people_give_it(tmp_path, names):
    saved(tmp_path / names[0], idx(PIXELS))
    saved(tmp_path / names[1], idx(np.arange(-2, 3, dtype=np.int16)))
    dataset = rs.open(tmp_path / "train")
    assert dataset.schema == {"images": rs.Array("uint8", (3, 4)), "labels": "int16"}
    assert [record["labels"] for record in dataset] == [-2, -1, 0, 1, 2]
    np.testing.assert_array_equal(dataset[4]["images"], PIXELS[4])


@pytest.mark.parametrize("codec", [None, "gzip"])
@pytest.mark.parametrize(
    ("images", "message", "kept"),
    [
        (idx(PIXELS[:4]), "it has 4 records, but .*labels.* has 5", 4),
        (idx(PIXELS)[:-13], "record 3, offset 52.*13 bytes short", 3),
        (idx(PIXELS) + b"x", "1 byte more", 5),
        (idx(PIXELS, count=0), "left at 0", 5),
        (idx(PIXELS, count=2**32 - 1), "short of that", 5),
        (struct.pack("<4I", 2051, 5, 3, 4) + PIXELS.tobytes(), "little-endian", 5),
    ],
    ids=["counts differ", "cut", "too long", "no count", "huge count", "little-endian"],
)
def test_idx_faults(tmp_path, codec, images, message, kept):
    saved(tmp_path / "t-images-idx3-ubyte", CODECS[codec](images))
    saved(tmp_path / "t-labels-idx1-ubyte", idx(PIXELS[:, 0, 0]))
    with pytest.raises(rs.CorruptDataError, match=message) as raised:
        list(rs.open(tmp_path / "t"))
    assert str(raised.value) in map(str, rs.verify(tmp_path / "t").problems)
    assert rs.salvage(tmp_path / "t", tmp_path / "out" / "t").records == kept
    np.testing.assert_array_equal([r["images"] for r in rs.open(tmp_path / "out")], PIXELS[:kept])


def read_every_way(path, out):
    """Returns the peak memory used."""
    attempts = [
        lambda: list(rs.open(path, decode=True)),
        lambda: len(rs.open(path)),
        lambda: rs.open(path)[1],
        lambda: list(rs.open(path).part(1, 2)),
        lambda: rs.salvage(path, out, memory="8MB", if_exists="overwrite"),
    ]
    tracemalloc.start()
    try:
        for attempt in attempts:
            with contextlib.suppress(rs.RecstreamError, IndexError):
                attempt()
        rs.verify(path, deep=True)
        rs.info(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def claim(length):
    return struct.pack("<QI", length, oracle.masked_crc(struct.pack("<Q", length)))


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("length", [2**30, 2**31 + 1, 2**63 - 1, 2**64 - 1])
def test_a_sound_header_that_lies_allocates_nothing(tmp_path, codec, length):
    path = saved(tmp_path / "t.tfrecord", CODECS[codec](FRAMES[1] + claim(length) + FRAMES[2]))
    assert read_every_way(path, tmp_path / "out") < 16_000_000
    assert rs.verify(path).problems[0].record == 1


ORIGINALS = {
    "t.tfrecord": example(id=[1, 2], name=[b"a"], size=[0.5]) * 3,
    "t-images-idx3-ubyte": idx(PIXELS),
}


@pytest.mark.parametrize("name", ORIGINALS)
@examples(60)
@given(data=st.data(), codec=st.sampled_from(list(CODECS.values())), inside=st.booleans())
def test_no_damage_crashes_a_reader(tmp_path_factory, name, data, codec, inside):
    content = data.draw(damaged(st.just(ORIGINALS[name] if inside else codec(ORIGINALS[name]))))
    folder = tmp_path_factory.mktemp("damaged")
    path = saved(folder / name, codec(content) if inside else content)
    assert read_every_way(path, folder / "out") < 16_000_000
