"""ArrayRecord files that are damaged, or whose hashes pass but whose numbers are wrong."""

import random
import tracemalloc

import pyarrow as pa
import pytest

import recstream as rs
from support import riegeli
from support.damage import cut, flip
from support.errors import raises
from support.riegeli import BLOCK, Riegeli, varint
from support.running import write

RECORDS = [b"%03d" % n + random.Random(n).randbytes(n * 997 % 5000) for n in range(60)]
SINGLES = [[record] for record in RECORDS]
UNCLOSED = riegeli.riegeli(SINGLES)
FOOTER, LISTED = len(UNCLOSED), UNCLOSED.listed
STARTS = [*(entry[0] for entry in LISTED), FOOTER]
WHOLE = riegeli.array_record(SINGLES)


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "t.array_record").write_bytes(WHOLE)
    return path


def salvaged(path):
    out = path.parent / "out" / path.name
    out.unlink(missing_ok=True)
    report = rs.salvage(path, out, if_exists="overwrite")
    assert report.problems
    return list(rs.open(out)) if report.records else []


def only_problem(path):
    (problem,) = rs.verify(path).problems
    return problem


def but(*lost):
    return [record for number, record in enumerate(RECORDS) if number not in lost]


@pytest.mark.parametrize("place", [0, 8, 16, 24, 32, 40, 41, 50])
def test_a_flipped_bit_costs_one_record(path, place):
    flip(path, STARTS[7] + place)
    problem = only_problem(path)
    assert (problem.record, problem.offset) == (7, STARTS[7]) and "1 record" in problem.reason
    with raises(rs.CorruptDataError, "checksum", record=7):
        list(rs.open(path))
    with raises(rs.CorruptDataError, "checksum", record=7):
        rs.open(path)[7]
    assert salvaged(path) == but(7)


def test_every_byte_outside_the_records_is_checked_and_costs_none(path, sample):
    last = len(WHOLE) - BLOCK
    around = [(0, 64), (BLOCK, 24), (FOOTER, 120), (last - 9, 130), (len(WHOLE) - 3, 3)]
    places = [(start, start + step) for start, size in around for step in range(size)]
    for _, offset in sample(places, 12, kind=lambda place: place[0]):
        flip(path, offset)
        assert not rs.verify(path).ok and salvaged(path) == RECORDS, offset
        flip(path, offset)


def test_a_cut_file_keeps_its_whole_records(path, sample):
    sizes = [edge + step for edge in (*STARTS[:3], BLOCK, FOOTER) for step in (0, 1, 24, 40, 70)]
    for size in sample([*sizes, len(WHOLE) - BLOCK, len(WHOLE) - 1], 10):
        path.write_bytes(WHOLE[:size])
        with raises(rs.CorruptDataError):
            list(rs.open(path))
        assert not rs.verify(path).ok
        assert salvaged(path) == RECORDS[: sum(end <= size for end in STARTS[1:])], size


@pytest.mark.parametrize("name", ["t.array_record", "nameless"])
@pytest.mark.parametrize("start", [0, 20_480, BLOCK - 8192])
def test_lost_sectors_are_one_problem(tmp_path, name, start):
    stop = start + 16_384
    (path := tmp_path / name).write_bytes(WHOLE[:start] + bytes(stop - start) + WHOLE[stop:])
    lost = [n for n in range(len(RECORDS)) if STARTS[n] < stop and STARTS[n + 1] > start]
    # Allow one more, for the chunk whose header comes before the damaged bytes.
    assert len(rs.verify(path).problems) == 1 + bool(start) < len(lost)
    assert salvaged(path) == but(*lost)


@pytest.mark.parametrize("number", [0, 7, 59])
def test_a_damaged_header_in_a_file_with_no_footer(path, number):
    cut(path, FOOTER)
    flip(path, STARTS[number] + 9)
    assert salvaged(path) == but(number)


@pytest.mark.parametrize("has_a_footer", [True, False])
def test_the_chunks_inside_a_record_are_not_taken_for_records(path, has_a_footer):
    file = riegeli.riegeli([[b"first"], [bytes(riegeli.riegeli([[b"inner"]]))], [b"last"]])
    path.write_bytes(file.closed() if has_a_footer else file)
    flip(path, file.listed[1][0])
    kept = salvaged(path)
    assert kept == [b"first", b"last"] or (kept == [b"first"] and not has_a_footer)


def test_a_damaged_group_is_lost_whole(path):
    file = riegeli.riegeli([RECORDS[:4], RECORDS[4:8], RECORDS[8:10]], "zstd")
    path.write_bytes(file.closed("zstd"))
    flip(path, file.listed[1][0] + 100)
    assert "4 records" in only_problem(path).reason and rs.open(path)[9] == RECORDS[9]
    assert salvaged(path) == RECORDS[:4] + RECORDS[8:10]


def test_our_own_dataset_is_salvaged_with_its_schema(tmp_path):
    records = [{"id": n, "name": f"record {n}"} for n in range(9)]
    write(path := tmp_path / "t.array_record", records)
    flip(path, path.read_bytes().index(b"record 4"))
    assert salvaged(path) == records[:4] + records[5:]


@pytest.mark.parametrize(
    ("sizes", "record"),
    [
        ([2, 3], 2),
        ([3, 2, 3], 5),
        ([2, 1, 1, 1], 3),
        ([1, 1, 2], 2),
        ([3, 3, 1], None),
        ([5], None),
    ],
)
def test_only_the_last_group_may_be_short(path, sizes, record):
    rest = iter(RECORDS)
    path.write_bytes(riegeli.array_record([[next(rest) for _ in range(size)] for size in sizes]))
    found = [("uneven" in each.reason, each.record) for each in rs.verify(path).problems]
    assert found == ([] if record is None else [(True, record)])
    assert rs.open(path)[list(range(sum(sizes)))] == RECORDS[: sum(sizes)]


def changed(number, column, step):
    listed = [list(entry) for entry in LISTED]
    listed[number][column] += step
    return {"listed": listed}


WRONG_FOOTERS = {
    "an offset": changed(9, 0, 1),
    "a size": changed(9, 1, 1),
    "a count": changed(9, 2, 1),
    "a huge count": changed(9, 2, 2**60) | {"records": 60},
    "an offset past the end": changed(59, 0, 2**40),
    "a missing chunk": {"listed": LISTED[:9] + LISTED[10:]},
    "a missing last chunk": {"listed": LISTED[:-1]},
    "a surplus chunk": {"listed": [*LISTED, (FOOTER - 1, 1, 1)]},
    "the order": {"listed": LISTED[::-1]},
    "a small total": {"records": 59},
    "a large total": {"records": 61},
    "a huge total": {"records": 2**62},
}


@pytest.mark.parametrize("what", WRONG_FOOTERS)
def test_a_footer_that_does_not_match_its_data(path, what):
    path.write_bytes(riegeli.riegeli(SINGLES).closed(**WRONG_FOOTERS[what]))
    assert "footer" in only_problem(path).reason
    assert salvaged(path) == RECORDS


@pytest.mark.parametrize("what", ["a count", "a missing last chunk"])
def test_a_loop_that_does_not_end_on_the_footers_count_raises(path, what):
    path.write_bytes(riegeli.riegeli(SINGLES).closed(**WRONG_FOOTERS[what]))
    with raises(rs.CorruptDataError, "footer counts", record=60):
        list(rs.open(path))


def zstd_of(sizes, plain, records):
    sizes = varint(len(sizes)) + pa.compress(sizes, "zstd", True)
    records = varint(plain) + pa.compress(records, "zstd", True)
    return b"z" + varint(len(sizes)) + sizes + records


GIB = 2**30
# A chunk's data, its count, its plain size, and its stated length if that is not the real one.
LIES = {
    "the data's length": (b"\0\x01\x01a", 1, 1, 2**40),
    "a length that overflows": (b"\0\x01\x01a", 1, 1, 2**64 - 1),
    "the plain size": (b"\0\x01\x01a", 1, GIB),
    "too few records": (b"\0\x02\x01\x01ab", 1, 2),
    "too many records": (b"\0\x01\x01a", 900, 1),
    "no data": (b"", 1, 0),
    "the sizes' length": (b"\0" + varint(GIB) + b"\x01a", 1, 1),
    "a record's size": (b"\0\x05" + varint(GIB) + b"a", 1, 1),
    "an endless size": (b"\0\x0a" + b"\xff" * 10 + b"a", 1, 1),
    "bytes left over": (b"\0\x01\x01ab", 1, 2),
    "zstd that is shorter": (zstd_of(varint(GIB), GIB, b"a"), 1, GIB),
    "zstd that is longer": (zstd_of(b"\x01", 1, bytes(10**6)), 1, 1),
    "zstd above the limit": (zstd_of(varint(2**40), 2**40, b"a"), 1, 2**40),
    "snappy": (b"s\x04\x01\x01\x00\x01" + varint(GIB) * 2 + b"\0a", 1, GIB),
    "no brotli": (b"b\x03\x01\xff\xff\x01\xff\xff", 1, 1),
}


@pytest.mark.parametrize("what", LIES)
def test_a_lying_length_is_damage_and_allocates_nothing(path, what):
    file = Riegeli().group([b"before"]).chunk(b"r", *LIES[what]).group([b"after"])
    path.write_bytes(file.closed())
    tracemalloc.start()
    try:
        with raises(rs.CorruptDataError, record=1):
            list(rs.open(path))
        assert rs.verify(path).problems[0].record == 1
        assert tracemalloc.get_traced_memory()[1] < 8_000_000
    finally:
        tracemalloc.stop()
    assert salvaged(path) == [b"before", b"after"]
