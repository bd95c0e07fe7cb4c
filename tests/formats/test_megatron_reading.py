"""Other tools' pairs: how they are found and read, and what is wrong with them."""

import gzip
import os
import struct
import tracemalloc
from itertools import chain

import numpy as np
import pytest

import recstream as rs
from recstream import convert
from recstream._formats.megatron import pair as pair_module
from support.batches import assert_batches
from support.damage import blamed, cut, flip
from support.errors import raises
from support.megatron import pair_at, pair_of, save
from support.running import write

PLAIN = [[[1, 2, 3]], [[4]], [[]], [[5, 6]]]
SENTENCES = [[[1], [2, 3]], [], [[], [4], [5, 6]], [[7]]]


def lists(records):
    return [[np.asarray(x).tolist() for x in record["tokens"]] for record in records]


def joined(documents):
    return [list(chain(*document)) for document in documents]


@pytest.fixture(params=[False, True], ids=["at once", "in small steps"])
def steps(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(pair_module, "_AT_ONCE", 2)
        monkeypatch.setattr(pair_module, "_PIECE", 5)


@pytest.mark.parametrize(
    ("documents", "expected"),
    [
        (PLAIN, joined(PLAIN)),
        ([[], [[1]], [], [[2]], []], [[], [1], [], [2], []]),  # as empty texts are preprocessed
        ([[[1], [2]], []], [[1, 2], []]),
        (SENTENCES, SENTENCES),
        ([], []),
    ],
    ids=["plain", "empty ones", "as many sequences", "sentences", "none"],
)
def test_a_record_is_a_document(tmp_path, steps, documents, expected):
    dataset = rs.open(save(tmp_path / "t", pair_of(documents)))
    assert lists(dataset) == lists(dataset[n] for n in range(len(dataset))) == expected
    assert lists(dataset[1:3]) == expected[1:3]
    assert_batches(dataset, 3, [])
    report = rs.verify(tmp_path, deep=True)
    assert (report.problems, report.records) == ([], len(documents))


def test_a_copy_keeps_sentences_and_says_that_modes_are_left_out(tmp_path):
    save(tmp_path / "t", pair_of(SENTENCES, modes=bytes(range(6))))
    report = convert.dataset(tmp_path / "t", tmp_path / "out/t", format="megatron")
    assert pair_at(tmp_path / "out/t") == pair_of(SENTENCES)
    assert [note for note in report.notes if "modes" in note]


def test_shards_agree_on_one_schema(tmp_path):
    save(tmp_path / "t-00000-of-00002", pair_of(PLAIN))
    save(tmp_path / "t-00001-of-00002", pair_of(SENTENCES))
    assert lists(rs.open(tmp_path)) == PLAIN + SENTENCES
    save(tmp_path / "t-00001-of-00002", pair_of(PLAIN, "int32"))
    with raises(rs.CorruptDataError, "do not belong together"):
        list(rs.open(tmp_path))


@pytest.mark.parametrize("is_ours", [False, True])
def test_every_way_to_name_it(tmp_path, is_ours):
    records = [{"tokens": [n]} for n in range(3)]
    write(tmp_path / "one/t", records, format="megatron")
    write(tmp_path / "many/t", records, format="megatron", shard_records=2)
    for folder in () if is_ours else ("one", "many"):
        os.remove(tmp_path / folder / "_t.manifest.json")
    for name in ("one", "one/t", "one/t.bin", "one/t.idx", "many/t", "many/*.bin", "many/*.idx"):
        assert lists(rs.open(tmp_path / name)) == [[0], [1], [2]], name
        assert rs.verify(tmp_path / name).records == rs.info(tmp_path / name)[0].records == 3
    first, last = (tmp_path / f"many/t-0000{n}-of-00002" for n in (0, 1))
    assert lists(rs.open([last, first])) == [[2], [0], [1]]
    os.remove(f"{first}.idx")
    assert lists(rs.open(f"{last}.bin")) == [[2]]
    for path in (f"{first}.bin", first, tmp_path / "many/t"):
        with raises(rs.IncompleteError, "t-00000-of-00002.idx"):
            rs.open(path)
    assert rs.salvage(tmp_path / "many/t", tmp_path / "saved/t").records == 1


@pytest.mark.parametrize(
    "start",
    [
        gzip.compress(b"\0\0\x08\x01\0\0\0\0"),
        b"\0\0\x08\x01\0\0\0\x02ab",
        b"\x89HDF\r\n\x1a\n",
        bytes.fromhex("0000000000000000 29039807 d8ea82a2"),
        b"PK\x03\x04",
        b"plain text",
    ],
    ids=["gzip", "IDX", "HDF5", "TFRecord", "zip", "text"],
)
def test_tokens_may_look_like_anything(tmp_path, start):
    write(tmp_path / "t", [{"tokens": np.frombuffer(start, np.uint8)}], format="megatron")
    for _ in ("with its manifest", "without"):
        for path in (tmp_path, tmp_path / "t.bin"):
            assert lists(rs.open(path)) == [list(start)] and rs.verify(path, deep=True).ok
        (tmp_path / "_t.manifest.json").unlink(missing_ok=True)


def test_other_files_with_those_suffixes_are_what_they_were(tmp_path):
    (record,) = write(tmp_path / "made/r", [b"payload"], index=True).files
    (rows,) = write(tmp_path / "made/i", [{"x": 7}], format="idx").files
    os.rename(record, tmp_path / "t1.bin")
    os.rename(next(tmp_path.glob("made/_r.index/*")), tmp_path / "t1.idx")
    os.rename(rows, tmp_path / "u.idx")
    assert list(rs.open(tmp_path / "t1.bin", parse=False)) == [b"payload"]
    assert rs.open(tmp_path / "u.idx").format == "idx"
    for name in ("t1", "u"):
        with raises(FileNotFoundError):
            rs.open(tmp_path / name)
    os.remove(tmp_path / "t1.idx")
    save(tmp_path / "t2", pair_of(PLAIN))
    assert [each.format for each in rs.info(tmp_path)] == ["tfrecord", "megatron", "idx"]
    assert rs.open(write(tmp_path / "new/t.bin", [b""]).files).format == "tfrecord"


def test_a_file_with_the_prefix_for_its_name(tmp_path):
    os.rename(write(tmp_path / "made/t", [b"payload"]).files[0], tmp_path / "t")
    save(tmp_path / "t", pair_of(PLAIN))
    assert rs.open(tmp_path / "t").format == "tfrecord"
    assert [rs.open(each.path).format for each in rs.info(tmp_path)] == ["tfrecord", "megatron"]


def test_an_index_alone(tmp_path):
    os.remove(f"{save(tmp_path / 't', pair_of(PLAIN))}.bin")
    with raises(rs.IncompleteError, "t.bin: it is missing"):
        rs.open(tmp_path / "t")
    os.rename(tmp_path / "t.idx", tmp_path / "renamed")
    with raises(rs.IncompleteError, "renamed.bin and renamed.idx"):
        rs.open(tmp_path / "renamed")


@pytest.mark.parametrize(
    "wrong",
    [
        {"offsets": [0, 3, 4, 4]},  # in tokens
        {"offsets": [0, 6, 6, 8]},
        {"offsets": [2, 6, 8, 8]},
        {"offsets": [0, -(2**63), 2**63 - 1, 8]},
        {"lengths": [2, 2, 0, 2]},
        {"lengths": [3, 2**31 - 1, 0, 2]},
        {"lengths": [3, 2, -1, 2], "offsets": [0, 6, 10, 8]},
        {"firsts": [0]},  # a builder whose documents were never ended
        {"firsts": [0, 1, 2, 3]},
        {"firsts": [1, 2, 3, 4]},
        {"firsts": [0, 2, 1, 3, 4]},
        {"firsts": [0, -1, 2**62, 3, 4]},
        {"firsts": []},
    ],
    ids=str,
)
def test_an_index_that_does_not_match(tmp_path, steps, wrong):
    save(tmp_path / "t", pair_of(PLAIN, **wrong))
    assert str(tmp_path / "t.idx") in blamed(tmp_path)
    with raises(rs.CorruptDataError):
        list(rs.open(tmp_path))
    with raises(rs.CorruptDataError):
        rs.open(tmp_path)[list(range(len(rs.open(tmp_path))))]


@pytest.mark.parametrize(("size", "kept"), [(0, 0), (7, 1), (11, 3), (14, 4)])
def test_tokens_of_another_size(tmp_path, size, kept):
    tokens, index = pair_of(PLAIN)
    save(tmp_path / "t", (tokens.ljust(size)[:size], index))
    assert blamed(tmp_path) == {str(tmp_path / "t.bin")}
    with raises(rs.CorruptDataError, f"{size} bytes, and its index says 12"):
        rs.open(tmp_path)[0]
    report = rs.salvage(tmp_path / "t", tmp_path / "out/t")
    assert report.records == kept and not report.ok
    assert not kept or lists(rs.open(tmp_path / "out")) == joined(PLAIN)[:kept]


def test_any_change_to_the_index_shows_with_no_manifest(tmp_path, sample):
    """The exceptions are the type's sign, and the end of a document with several sequences."""
    tokens, index = pair_of(PLAIN)
    for offset in sample(range(9, len(index)), 30):
        flip(f"{save(tmp_path / 't', (tokens, index))}.idx", offset, 4)
        assert not rs.verify(tmp_path).ok, offset
        save(tmp_path / "t", (tokens, index[:offset]))
        assert not rs.verify(tmp_path).ok, offset


def test_changed_tokens_are_placed_and_the_others_salvaged(tmp_path):
    records = [{"tokens": np.full(10_000, n, np.int32)} for n in range(100)]
    tokens, index = write(tmp_path / "t", records, format="megatron").files
    flip(tokens, 50 * 40_000 + 5)
    (problem,) = rs.verify(tmp_path / "t").problems
    assert 45 < problem.record <= 50
    rs.salvage(tmp_path / "t", tmp_path / "out/t")
    lost = set(range(100)) - {record["tokens"][0] for record in rs.open(tmp_path / "out")}
    assert 50 in lost and len(lost) < 5
    cut(index, -1)
    assert rs.salvage(tmp_path / "t", tmp_path / "none/t").records == 0


def test_what_is_not_supported_is_not_called_damaged(tmp_path):
    tokens, index = pair_of(PLAIN)
    others = {
        "fairseq": index[:26] + index[34:82],
        "version 2": index[:9] + b"\2" + index[10:],
        "token type 9": index[:17] + b"\x09" + index[18:],
    }
    for words, other in others.items():
        with raises(rs.UsageError, words):
            rs.open(save(tmp_path / "t", (tokens, other)))
        assert rs.info(tmp_path)[0].state == "unproven"


def test_memory_follows_neither_claims_nor_the_size_of_the_index(tmp_path):
    count = 2_000_000
    with rs.RecordWriter(tmp_path / "t", format="megatron") as writer:
        writer.write_batch({"tokens": np.ones((count, 1), np.uint8)})
    os.remove(tmp_path / "_t.manifest.json")
    tokens, index = pair_of(PLAIN)
    save(tmp_path / "claims", (tokens, index[:18] + struct.pack("<QQ", 2**40, 2**40) + index[34:]))
    save(tmp_path / "huge", pair_of([[[1], [2]]], lengths=[2**30] * 2, offsets=[0, 2**31]))
    os.truncate(tmp_path / "huge.bin", 2**32)
    tracemalloc.start()
    try:
        assert rs.verify(tmp_path / "t").records == count
        assert lists(rs.open(tmp_path / "t")[-2:]) == [[1], [1]]
        with raises(rs.CorruptDataError):
            rs.open(tmp_path / "claims")
        with raises(rs.UsageError, "over 2 GiB"):
            rs.open(tmp_path / "huge")[0]
        assert "over 2 GiB" in str(rs.verify(tmp_path / "huge", deep=True))
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()
        os.remove(tmp_path / "huge.bin")
