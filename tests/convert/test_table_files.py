"""The kinds of file that a table may be, and the places that it may come from."""

import bz2
import gzip
import io
import json
import lzma
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recstream as rs
from recstream import convert
from support.coco import photos, save
from support.conversions import plain

pytestmark = pytest.mark.usefixtures("quick_syncs")

ROWS = [{"n": n, "x": n / 2, "s": f"猫{n}"} for n in range(6)]


def as_csv(rows, names="nxs"):
    lines = [names, *([str(row[name]) for name in names] for row in rows)]
    return "".join(",".join(line) + "\n" for line in lines).encode()


def by_pyarrow(opener):
    def saved(rows):
        table, sink = pa.Table.from_pylist(rows), io.BytesIO()
        with opener(sink, table.schema) as writer:
            for batch in table.to_batches(4):
                writer.write_batch(batch)
        return sink.getvalue()

    return saved


KINDS = {
    "csv": as_csv,
    "jsonl": lambda rows: "\n".join(map(json.dumps, rows)).encode(),
    "json": lambda rows: json.dumps(rows, indent=2).encode(),
    "parquet": by_pyarrow(pq.ParquetWriter),
    "arrow": by_pyarrow(pa.ipc.new_file),
    "arrows": by_pyarrow(pa.ipc.new_stream),
}
CODECS = {
    "": bytes,
    ".gz": lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]),
    ".bz2": lambda data: bz2.compress(data[:9]) + bz2.compress(data[9:]),
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.fixture
def run(out):
    def run(src, **options):
        convert.table(src, out, **{"shuffle": False, "if_exists": "overwrite", **options})
        return plain(out)

    return run


@pytest.mark.sweep
@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_the_same_records_by_any_name(run, src, kind, codec):
    data = CODECS[codec](KINDS[kind](ROWS))
    assert run(save(src / f"a.{kind}{codec}", data)) == run(save(src / "a", data)) == ROWS


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.bz2", "a.csv.zst", "a.parquet", "a.arrow"])
def test_a_file_that_is_cut_short_is_called_so(run, src, out, name):
    _, kind, *codec = name.split(".")
    data = CODECS["".join(f".{each}" for each in codec)](KINDS[kind](ROWS))
    with pytest.raises(rs.SourceError, match="damaged or cut short"):
        run(save(src / name, data[:-12]))
    assert not out.parent.exists()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (lzma.compress(b"a\n1"), "with xz, which is not supported"),
        (b"PK\3\4" + bytes(26) + b"[Content_Types].xml", "an Office file.* as CSV"),
        (b"SQLite format 3\0", "SQLite, which is not supported"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d\n", "git lfs pull"),
        (b'[{"a": 1},\n{"a": 2}', "line 2: the array is never closed"),
        (b'[{"a": 1},\n{"a": 2,\n5}]', "line 3: it is not JSON"),
        (b'[{"a": 1}\n{"a": 2}]', "line 2: it is not JSON"),
        (b'[{"a": 1}]\n[{"a": 2}]', "line 2: it is not JSON .expected the end"),
        (b'[{"a": 1},\n 5]', "line 2: it is not an object"),
        (b'[{"a": 1},\n {"a": "\\ud800"}]', "line 2: .* half a character"),
        (b'[{"a": ' + b"[" * 10**6, "nested more than 32"),
        (b'[{"a": "' + b"x" * 2**24, "line 1: the row is over 16 MiB"),
        (b'[{"a": "caf\xe9"}]', "not UTF-8"),
        (b"[ ]", "has no rows"),
        (b'[{"a": 1},]', "line 1: it is not JSON .*near .*]"),
        (b'[{"a": 1 "b": 2}' + b" " * 2**24 + b"]", "line 1: it is not JSON .Expecting ','"),
    ],
    ids=range(16),
)
def test_what_cannot_be_read_is_named(run, src, data, message):
    with pytest.raises((rs.SourceError, rs.RecordError), match=message):
        run(save(src / "a", data))


def test_create_ml_annotations_are_one_array(src, out):
    photos(src, ["a.jpg"])
    box = {"label": "cat", "coordinates": {"x": 20, "y": 10, "width": 8, "height": 6}}
    file = save(src / "a.json", [{"image": "a.jpg", "annotations": [box, box]}])
    assert convert.table(file, out, images=src).classes[0].count == 2


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
def test_several_files_are_one_table(run, src, kind):
    one, two = ([dict(row, x=int(row["x"])) for row in ROWS[:1]], ROWS[1:])
    files = [save(src / f"{n}.{kind}", KINDS[kind](rows)) for n, rows in enumerate([one, two])]
    assert run(files) == run(str(src / f"*.{kind}")) == run([*files, files[0]]) == ROWS
    assert run(files[::-1]) == ROWS[1:] + ROWS[:1]
    whole = save(src / "whole", KINDS[kind](ROWS))
    assert run(files, shuffle=True) == run(whole, shuffle=True) != ROWS


def test_each_file_has_its_own_header_and_lines(run, src):
    first = save(src / "a[1].csv", as_csv(ROWS[:3]))
    second = save(src / "b.csv", b"Title\n\n" + as_csv(ROWS[3:], "snx").replace(b",", b";"))
    assert run([first, second]) == ROWS
    with pytest.raises(rs.RecordError, match=r"b\.csv: line 3: '7' has 1 cell"):
        run([first, save(second, b"n,x,s\n1,2,3\n7\n")])
    with pytest.raises(rs.SourceError, match=r"b\.csv, line 2: .* on line 2 of a\[1\]\.csv"):
        run([first, save(second, b'n,x,s\n1,"2,5",3\n')])
    with pytest.raises(rs.SourceError, match=r"only one of .* has 's', 't'"):
        run([first, save(second, b"n,x,t\n1,2,3\n")])
    with pytest.raises(rs.SourceError, match=r"is CSV, but .* is JSON"):
        run([first, save(src / "c.json", ROWS)])
    with pytest.raises(FileNotFoundError, match="No file matches"):
        run(src / "*.tsv")
    with pytest.raises(rs.SourceError, match="is a folder"):
        run(src)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_an_addition_takes_the_files_that_are_new(run, src, kind):
    save(src / f"b.{kind}", KINDS[kind](ROWS[:2]))
    assert run(src / "*", if_exists="append") == ROWS[:2]
    save(src / f"a.{kind}", KINDS[kind](ROWS[2:4]))
    save(src / f"c.{kind}", KINDS[kind](ROWS[4:]))
    assert run(src / "*", if_exists="append") == run(src / "*", if_exists="append") == ROWS


def test_standard_input_is_known_by_its_content(run, monkeypatch):
    for rows in (ROWS[:3], ROWS[3:], ROWS[:3]):
        stdin = io.TextIOWrapper(io.BytesIO(gzip.compress(KINDS["parquet"](rows), mtime=0)))
        monkeypatch.setattr(sys, "stdin", stdin)
        found = run("-", if_exists="append")
    assert found == ROWS


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs paths for pipes")
def test_a_pipe_is_read_once(run):
    reading, writing = os.pipe()
    with open(writing, "wb") as pipe:
        pipe.write(as_csv(ROWS))
    with open(reading, "rb"):
        assert run(f"/dev/fd/{reading}") == ROWS


def test_tables_may_lie_in_a_store(run, tmp_path):
    folder = f"memory://{tmp_path.name}"
    for number, rows in enumerate([ROWS[:2], ROWS[2:]]):
        fsspec.filesystem("memory").pipe(f"{folder}/{number}.parquet", KINDS["parquet"](rows))
    assert run(f"{folder}/*.parquet") == ROWS and run(f"{folder}/0.parquet") == ROWS[:2]
    with pytest.raises(FileNotFoundError):
        run(f"{folder}/2.parquet")


@contextmanager
def serving(data):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404 if "gone" in self.path else 200)
            self.send_header("Content-Length", str(len(data) + ("cut" in self.path)))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        (thread := threading.Thread(target=server.serve_forever, args=[0.01])).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join(10)


def test_a_table_may_be_fetched_and_its_query_is_never_shown(run, out, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with serving(as_csv(ROWS)) as site:
        assert run(f"{site}/猫 a.csv?key=secret") == ROWS
        assert not any(b"secret" in file.read_bytes() for file in out.parent.iterdir())
        for name, message in [("gone", "answered 404"), ("cut", "cut short")]:
            with pytest.raises(OSError, match=message) as failure:
                run(f"{site}/{name}.csv?key=secret")
            assert "secret" not in str(failure.value)
        with pytest.raises(rs.UsageError, match="has a password"):
            run(site.replace("//", "//me:secret@"))


def test_pyarrow_is_imported_only_for_a_table():
    code = (
        "import sys, recstream.convert, recstream._cli.convert; sys.exit('pyarrow' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_the_first_missing_values_do_not_block_an_append(src, out, kind):
    save(src / f"a.{kind}", KINDS[kind]([{"n": 1, "x": 0.5}]))
    convert.table(src / "*", out)
    later = [{"n": 2, "x": None}, {"n": None, "x": 1.5}, {"n": 4, "x": 2.5}]
    save(src / f"b.{kind}", KINDS[kind](later))
    with pytest.raises(rs.RecordError, match=r"b\..* 2.*column 'n' is empty.*fill it in"):
        convert.table(src / "*", out, if_exists="append")
    report = convert.table(src / "*", out, if_exists="append", on_error="skip", shuffle=False)
    assert report.stats.rejected == 1
    assert [(r["n"], str(r["x"])) for r in rs.open(out)] == [(1, "0.5"), (2, "nan"), (4, "2.5")]


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_a_named_class_column_is_a_label_and_keeps_its_ids(src, out, kind):
    def rows(*names):
        return KINDS[kind]([{"n": n, "x": 0.5, "s": name} for n, name in enumerate(names)])

    options = {"column": "class=s", "shuffle": False, "if_exists": "append"}
    save(src / f"a.{kind}", rows("dog", "cat", "dog"))
    report = convert.table(src / "*", out, **options)
    assert [(each.name, each.count) for each in report.classes] == [("cat", 1), ("dog", 2)]
    save(src / f"b.{kind}", rows("dog"))
    convert.table(src / "*", out, **options)
    assert [record["s"] for record in rs.open(out)] == [1, 0, 1, 1]
    assert rs.open(out).schema["s"] == rs.Label(["cat", "dog"])
    convert.table(src / "*", other := src.parent / "other/u", labels=["dog", "cat"], **options)
    assert [record["s"] for record in rs.open(other)] == [0, 1, 0, 0]
    with pytest.raises(rs.UsageError, match="need a class column"):
        convert.table(src / "*", out.with_name("v"), labels=["dog", "cat"])


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_a_dropped_column_is_not_stored_and_can_still_group(src, out, kind):
    save(
        src / f"a.{kind}", KINDS[kind]([{"n": n, "x": 0.5, "s": f"u{n // 5}"} for n in range(100)])
    )
    options = {"splits": {"one": 0.5, "two": 0.5}, "group_by": "s"}
    reports = convert.table(src / "*", out.parent / "{split}", drop="s,x", **options)
    one, two = (list(rs.open(report.files)) for report in reports.values())
    assert {key for record in one + two for key in record} == {"n"} and len(one + two) == 100
    assert not {record["n"] // 5 for record in one} & {record["n"] // 5 for record in two}
    with pytest.raises(rs.UsageError, match="no column 'email' to drop"):
        convert.table(src / "*", out, drop=["email"])
    with pytest.raises(rs.UsageError, match="'s' cannot be dropped"):
        convert.table(src / "*", out, drop=["s"], column="class=s")
    with pytest.raises(rs.UsageError, match="every column"):
        convert.table(src / "*", out, drop="n,x,s")


def test_a_dropped_column_has_no_role(src, out):
    save(src / "a.csv", b"file,label\na.jpg,cat\n")
    convert.table(src / "a.csv", out, drop="file")
    assert plain(out) == [{"label": "cat"}]
    save(src / "b.csv", b"label,p0,p1,p2,p3\ncat,1,2,3,4\n")
    convert.table(src / "b.csv", out, drop="label", pixels=(2, 2), if_exists="overwrite")
    assert not [key for key in rs.open(out)[0] if "label" in key]
