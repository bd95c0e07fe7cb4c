"""One long token, or deep nesting, in any file that a converter reads.

If a test asserts no cost, its input is large enough to take hours in quadratic time.
"""

import contextlib
import io
import json
import os
import struct
import tracemalloc

import pytest

import recstream as rs
from recstream import convert
from recstream.convert._coco import json_stream
from recstream.convert._files import text
from support.coco import save
from support.folders import tree
from support.systems import POSIX_ONLY
from support.voc import CAT, files, voc_root, xml

pytestmark = pytest.mark.usefixtures("quick_syncs")

LONG = 1_000_000


@pytest.mark.parametrize("unit", [b"x", b"a", b"N", b"\\\\", b'\\"', b" , ", b"1"], ids=str)
def test_the_json_parser_gets_a_long_token_at_once_and_little_else(tmp_path, unit):
    token = b'"%s"' % (unit * 20_000)
    content = b'{"a": [%s, %s%s]}' % (token, token, b", 1" * 20_000)
    stream = json_stream._Text(tmp_path, io.BytesIO(content), bytes)
    pieces = list(iter(lambda: stream.read(101), b""))
    assert b"".join(pieces) == content
    long = [len(piece) for piece in pieces if len(piece) > 120]
    assert len(long) == 2 and all(abs(size - len(token)) < 240 for size in long)


def test_a_json_string_past_the_limit_is_refused(src, out, monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_TOKEN", 1 << 20)
    file = save(src / "a.json", {"info": "1" * (2 << 20)})
    with pytest.raises(rs.SourceError, match="string of over 1 MiB, at byte 1,"):
        convert.coco(file, out, images=src)


def test_the_json_parser_never_gets_an_integer_that_python_refuses(tmp_path):
    for spaces in range(0, 8192, 97):
        content = b'{"a": "\\"", "b":' + b" " * spaces + b"1" * 4301 + b"}"
        stream = json_stream._Text(tmp_path, io.BytesIO(content), bytes)
        with pytest.raises(rs.SourceError, match="number that is too long"):
            stream.read(8192), stream.read(8192)


@pytest.mark.parametrize("name", ["labels.txt", "labels.csv"])
def test_a_line_past_the_limit_is_refused(src, out, monkeypatch, name):
    monkeypatch.setattr(text, "MAX_LINE", 1 << 20)
    files(tree(src, ["cat/a.jpg"]), {name: "cat\n" + "x" * (2 << 20)})
    with pytest.raises(rs.SourceError, match="line 2: it is over 1 MiB"):
        convert.images(src, out, labels=src / name)


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("split", "b" + " " * LONG + "c", "no XML file for"),
        ("split", "b/" * LONG, "no XML file for"),
        ("labels", 'item { name: "' + '\\"' * 100_000, "no closing brace"),
        ("labels", "item {" + "{" * 100_000, "no closing brace"),
        ("labels", "a;" * LONG, "line 1: .* has several columns"),
    ],
    ids=["spaces", "folders", "quotes", "braces", "columns"],
)
def test_a_long_line_gets_a_short_refusal(src, out, option, content, message):
    files(voc_root(src, {"a": xml(CAT)}), {"list.txt": content})
    with pytest.raises(rs.SourceError, match=message) as refusal:
        convert.voc(src, out, **{option: src / "list.txt"})
    assert len(str(refusal.value)) < 5000


@pytest.mark.parametrize(
    "header", ["sep=;" + "\t" * 300_000 + "x\ty", "," * LONG + "a"], ids=["tabs", "commas"]
)
def test_a_long_csv_header_is_refused(src, out, header):
    with pytest.raises(rs.SourceError, match="over 16,384 columns"):
        convert.table(files(src, {"a.csv": header}) / "a.csv", out)


@pytest.mark.parametrize("header", [b"-" * 9000 + b"1", b"[" * 9000, b"1+" * 4000 + b"1"], ids=len)
def test_a_deep_npy_header_is_refused(src, out, header):
    files(src, {"a.npy": b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header})
    with pytest.raises(rs.SourceError, match="header is damaged"):
        convert.arrays(src, out)


def test_a_long_npy_header_is_not_read(src, out):
    files(src, {"a.npy": b"\x93NUMPY\2\0" + struct.pack("<I", 8 * LONG) + bytes(8 * LONG)})
    tracemalloc.start()
    try:
        with pytest.raises(rs.SourceError, match="header is damaged"):
            convert.arrays(src, out)
        assert tracemalloc.get_traced_memory()[1] < LONG
    finally:
        tracemalloc.stop()


def test_deep_xml_is_read(src, out):
    voc_root(src, {"a": xml((*CAT, "<a>" * 50_000 + "</a>" * 50_000))})
    assert convert.voc(src, out).classes[0].count == 1


def test_deep_json_beside_the_output_is_passed_over(src, out):
    deep = "[" * 100_000
    ours = json.dumps({"name": "recstream_dataset"})
    files(out.parent, {"_b.manifest.json": deep, "features.json": deep, "dataset_info.json": ours})
    assert convert.images(tree(src, ["cat/a.jpg"]), out, tfds=True).stats.records == 1


@POSIX_ONLY
def test_deep_folders_are_scanned(src, out):
    folder = str(tree(src, ["cat/a.jpg"]) / "cat")
    if os.pathconf(folder, "PC_PATH_MAX") < 4096:
        pytest.skip("no path can be that deep")
    with contextlib.ExitStack() as removal:  # `rmtree` recurses
        for _ in range(1100):
            os.mkdir(folder := f"{folder}/d")
            removal.callback(os.rmdir, folder)
        os.link(src / "cat/a.jpg", f"{folder}/b.jpg")
        removal.callback(os.remove, f"{folder}/b.jpg")
        assert convert.images(src, out).nested == 1
