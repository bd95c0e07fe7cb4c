"""`convert text`: the files that it accepts, their documents, and bad documents."""

import gzip
import io
import json
import sys
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recstream as rs
from recstream.convert._text import reading
from support.errors import raises
from support.running import rejects
from support.texts import json_lines, texts_in
from support.voc import files

TEXTS = ["One.", " two\u2028words ", "三 🙂", '"4", {5}']
PROSE = "One,\n two.\n\n \t\nThree.\n\nFour\n"


def parquet(cells, name="text", **options):
    buffer = io.BytesIO()
    pq.write_table(pa.table({"id": range(len(cells)), name: cells}), buffer, **options)
    return buffer.getvalue()


@pytest.fixture(params=[7, 1 << 19], ids=["short blocks", "one block"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(reading, "_BLOCK", request.param)


@pytest.mark.parametrize("codec", [None, "gzip", "zstd", "bz2"])
def test_every_kind_of_file_gives_the_same(src, out, tokenized, codec):
    kinds = {
        "a.txt": "\n".join(TEXTS).encode(),
        "b.jsonl": json_lines(TEXTS).encode(),
        "c.json": json.dumps([{"text": text} for text in TEXTS], indent=1).encode(),
        "d.parquet": parquet(TEXTS, row_group_size=3),
        "e.parquet": parquet(pa.array(TEXTS).dictionary_encode()),
        "f.parquet": parquet(pa.array(TEXTS, pa.large_binary())),
    }
    for name, data in kinds.items():
        suffix = {None: "", "gzip": ".gz", "zstd": ".zst", "bz2": ".bz2"}[codec]
        with pa.output_stream(src / (name + suffix), compression=codec) as file:
            file.write(data)
    report = tokenized()
    assert texts_in(out) == TEXTS * len(kinds)
    assert report.notes[0] == f"24 documents, {6 * len(''.join(TEXTS).encode())} tokens as uint16"


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
@pytest.mark.parametrize(
    ("document", "wanted"),
    [
        (None, ["One,", " two.", "Three.", "Four"]),
        ("paragraph", ["One,\n two.", "Three.", "Four"]),
        ("file", [PROSE]),
    ],
)
def test_documents_of_plain_text(src, out, tokenized, blocks, document, wanted, start, end):
    files(src, {"a.txt": (start + PROSE.replace("\n", end)).encode(), "b.txt": " \n", "c.txt": ""})
    tokenized(document=document)
    assert texts_in(out) == wanted


def test_json_lines_as_people_have_them(src, out, tokenized, blocks):
    lines = [
        b'\xef\xbb\xbf{"body": "a", "meta": {"x": [1, {}]}}\r\n',
        b'{"meta": 3, "body": "b\\r\\n\\ud83d\\ude42"}\n\n  \n',
        b'\xef\xbb\xbf {"body": "c", "title": "caf\xe9 \\ud800"} \n',
        b'{"body": ""}\n{"body": "d"}',
    ]
    files(src, {"a.jsonl": b"".join(lines)})
    assert tokenized(field="body").stats.filtered == 1
    assert texts_in(out) == ["a", "b\r\n🙂", "c", "d"]


def test_the_field_in_another_letter_case(src, out, tokenized):
    rows = b'{"Text": "c"}\n{"TEXT": "no", "text": "d"}'
    files(src, {"b.json": b'[{"Text": "b"}]', "c.jsonl": rows})
    files(src, {"a.csv": b"id,TEXT\n1,007\n2,NA\n", "d.parquet": parquet(["e"], "TEXT")})
    tokenized(src=src / "*")
    assert texts_in(out) == ["007", "NA", "b", "c", "d", "e"]


BAD_LINES = {
    b'{"Text": "x", "TEXT": "y"}': "no field 'text'",
    b'{"txt": "x"}': "no field 'text' .did you mean 'txt'.*name the one",
    b'{"text": null}': "'text' is null.*put text there",
    b'{"text": 5}': "'text' is 5, which is not text",
    b'{"text": ["x"]}': "is a list of length 1",
    b'{"text": "x': "it is not JSON.*one whole object on each line",
    b'{"text": "x"}{"text": "y"}': "it is not JSON",
    b'"x"': "it is not an object",
    b'{"text": "caf\xe9"}': "the byte 0xe9, which is not UTF-8; save",
    b'{"text": "\\ud800 x"}': "half a character; remove it",
    b'{"text": "\\udc80"}': "half a character; remove it",
    b'{"text": ' + b"[" * 100_000 + b"]" * 100_000 + b"}": "nested more than",
}


@pytest.mark.parametrize("line", BAD_LINES, ids=range(len(BAD_LINES)))
def test_a_bad_line_is_named_or_skipped(src, out, tokenized, blocks, line):
    files(src, {"a.jsonl": b'{"text": "a"}\n{"text": "b"}\n%s\n{"text": "c"}\n' % line})
    with raises(rs.RecordError, "line 3: .*" + BAD_LINES[line], source=str(src / "a.jsonl")):
        tokenized()
    assert tokenized(on_error="skip").stats.rejected == 1
    assert texts_in(out) == ["a", "b", "c"]


def test_an_object_over_two_lines_is_two_bad_ones(src, out, tokenized):
    files(src, {"a.jsonl": '{"text":\n"a"}\n{"text": "b"}{"text": "c"}\n{"text": "d"}'})
    assert tokenized(on_error="skip").stats.rejected == 3
    assert texts_in(out) == ["d"]


@pytest.mark.parametrize(
    ("document", "wanted"),
    [("line", ["a", "b", "c", "z"]), ("paragraph", ["a", "c", "z"]), ("file", ["z"])],
)
def test_bytes_that_are_no_utf8_cost_their_document(src, out, tokenized, blocks, document, wanted):
    files(src, {"a.txt": b"a\n\nb\ncaf\xe9\n\nc\n", "b.txt": "z"})
    tokenized(document=document, on_error="skip")
    assert texts_in(out) == wanted
    assert [each["reason"][:28] for each in rejects(out)] == ["line 4: it has the byte 0xe9"]


def test_bad_rows_of_parquet(src, out, tokenized):
    cells = pa.array([b"a", None, b"caf\xe9", b"b"]).view(pa.string())
    files(src, {"a.parquet": parquet(cells, row_group_size=2), "b.parquet": parquet([7])})
    tokenized(on_error="skip")
    assert texts_in(out) == ["a", "b"]
    assert [each["reason"].split(",")[0] for each in rejects(out)] == [
        "row 2: its 'text' is null",
        "row 3: it has the byte 0xe9",
        "row 1: its 'text' is 7",
    ]


@pytest.mark.parametrize("document", ["line", "paragraph", "file", None])
def test_a_document_past_the_limit_is_a_bad_one(src, out, tokenized, monkeypatch, document):
    monkeypatch.setattr(reading, "_BLOCK", 16)
    monkeypatch.setattr(reading, "LONGEST", 40)
    texts = ["a", "x" * 100, "b"]
    if document:
        files(src, {"a.txt": "\n\n".join(texts), "b.txt": "c" * 40})
    else:
        files(src, {"a.jsonl": json_lines(texts).replace("\n", "\n\n") + json_lines(["c" * 28])})
    tokenized(document=document, on_error="skip")
    assert [text[0] for text in texts_in(out)] == list("c" if document == "file" else "abc")
    (reject,) = rejects(out)
    assert reject["reason"].startswith(f"line {1 if document == 'file' else 3}: it is over")


def test_folders_globs_and_files(src, out, tokenized):
    names = ["b/a.txt", "a.TXT", "README.md", ".hidden.txt", "_x.inputs.jsonl", "c/d/e.txt"]
    files(src, {name: name for name in names})
    report = tokenized(src=[src, src / "*.md", src / "a.TXT"])
    assert texts_in(out) == ["a.TXT", "b/a.txt", "c/d/e.txt", "README.md"]
    assert {reason: tally.count for reason, tally in report.ignored.items()} == {
        "hidden or system": 1,
        "not named as text": 2,
    }


def test_standard_input_and_a_url(out, tokenized, monkeypatch, objects):
    import fsspec

    data = gzip.compress(json_lines(["a"]).encode())
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(data)))
    with fsspec.open("objects://bucket/b.txt", "wb") as file:
        file.write(b"b")
    tokenized(src=["-", "objects://bucket/*.txt"], field="text")
    assert texts_in(out) == ["a", "b"]


def test_json_under_another_name_is_not_guessed(src, out, tokenized):
    files(src, {"a.txt": '{"text": "a"}'})
    with raises(rs.UsageError, "looks like JSON", cure=("field", "document")):
        tokenized()
    tokenized(field="text")
    assert texts_in(out) == ["a"]
    tokenized(document="line", if_exists="overwrite")
    assert texts_in(out) == ['{"text": "a"}']


@pytest.mark.parametrize(
    ("name", "data", "options", "kind", "message"),
    [
        ("a.md", "a", {}, rs.SourceError, "no text .* in .*not named as text .a.md.*glob"),
        ("a.txt", "\n", {}, rs.SourceError, "no records"),
        ("a.jsonl", '{"text": ""}', {"pack": 4}, rs.SourceError, "no records"),
        ("a.txt", "a".encode("utf-16"), {}, rs.SourceError, "UTF-16.*save it as UTF-8"),
        ("a.txt", "a\0", {}, rs.SourceError, "a NUL byte.*remove the NUL"),
        ("a.txt", b"\xfd7zXZ\0\0", {}, rs.SourceError, "compressed with xz"),
        ("a.txt.gz", gzip.compress(bytes(range(1, 99)))[:-9], {}, rs.SourceError, "cut short"),
        ("a.txt", "version https://git-lfs.github.com/spec/v1", {}, rs.SourceError, "git lfs pull"),
        ("a.parquet", parquet(["a"], "body"), {}, rs.SourceError, "no field 'text' .it has 'id'"),
        ("a.parquet", parquet(["a"])[:-9], {}, rs.SourceError, "cut short"),
        ("a.jsonl", '{"a": 1}', {"on_error": "skip"}, rs.IncompleteError, "no field 'text'"),
        ("a.txt", "a", {"field": "body"}, rs.UsageError, "this is plain text"),
        ("a.jsonl", "{}", {"document": "file"}, rs.UsageError, "is for plain text"),
        ("a.txt", "a", {"document": "page"}, rs.UsageError, "paragraph"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_source_that_is_refused(src, out, tokenized, name, data, options, kind, message):
    files(src, {name: data})
    with raises(kind, message):
        tokenized(**options)
    assert not list(out.parent.glob("*"))


def test_the_source_is_never_replaced(src, tokenized):
    files(src, {"a.txt": "a", "b.txt": "b"})
    with raises(rs.UsageError):
        tokenized(src=src / "a.txt", out=src / "b.txt", if_exists="overwrite")
    assert (src / "b.txt").read_text() == "b"


def test_a_file_that_changes_stops_the_run(src, tokenized, monkeypatch):
    def meddling(file):
        yield ["a"]
        (src / "a.txt").write_text("longer")
        yield ["b"]

    files(src, {"a.txt": "a"})
    monkeypatch.setitem(reading.PLAIN, "line", meddling)
    with raises(rs.SourceError, "a.txt changed while"):
        tokenized(on_error="skip")
