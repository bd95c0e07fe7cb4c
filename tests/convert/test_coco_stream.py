"""The streaming of a COCO file's JSON."""

import io
import json
import tracemalloc

import ijson
import pytest

import recstream as rs
from recstream import convert
from recstream.convert._coco import json_stream as _json_stream
from recstream.convert._coco.listing import CocoFile
from recstream.convert._coco.shapes import CocoShapes
from recstream.convert._files.explorer import Tree
from recstream.convert._files.finder import Finder
from recstream.convert._files.scan import Scan
from support.coco import box, instances, photos, save


@pytest.fixture(params=["default", "python"])
def entries(tmp_path, monkeypatch, request):
    """ijson falls back on its Python parser where it has no wheel."""
    if request.param == "python":
        monkeypatch.setattr(ijson, "basic_parse", ijson.get_backend("python").basic_parse)
    return lambda content: [
        entry for _, entry in _json_stream.entries(save(tmp_path / "a.json", content), "a", bytes)
    ]


@pytest.mark.parametrize("piece", [1, 2, 3, 5, 7, 64])
def test_nan_is_replaced_only_outside_strings_wherever_pieces_end(entries, monkeypatch, piece):
    monkeypatch.setattr(_json_stream, "_PIECE", piece)
    texts = ["a, NaN, b", "\\", '"NaN', '\\"', "-Infinity", "猫"]
    numbers = [float("nan"), float("inf"), -float("inf")] * 2
    pairs = [[text, number, -1] for text, number in zip(texts, numbers, strict=True)]
    assert entries({"a": pairs}) == [[text, None, -1] for text in texts]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty, or was cut short"),
        (b'{"a": [{"b": 1}, {"b"', "cut short"),
        (b'{"a": [1,, 2]}', r"not valid JSON.*(\[1,, 2\]|at 9\)$)"),
        (b'{"a": []} {"a": []}', "not valid JSON"),
        (b'{"a": [1e99999999999999999999999]}', "number|1e999"),
        (b'{"a": ["caf\xe9"]}', "not UTF-8"),
        ('{"a": []}'.encode("utf-16"), "not UTF-8"),
        (b'{"a": ' + b"[" * 10**6, "more than 32 deep"),
        (b'{"b": ' + b"[" * 10**6, "more than 32 deep"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unsound_text_gets_its_cause(entries, content, message):
    with pytest.raises(rs.SourceError, match=message):
        entries(content)


def test_masks_are_cut_short_wherever_pieces_end(src, tmp_path, monkeypatch):
    boxes = [box(1, segmentation=[[1, 2.5], [3, 4], [5]]), {"segmentation": [[6]], **box(2)}]
    file = save(tmp_path / "a.json", instances(annotations=boxes))
    finder = Finder(Scan(Tree(photos(src, ["1.jpg", "2.jpg"]))))
    for piece in range(1, file.stat().st_size):
        monkeypatch.setattr(_json_stream, "_PIECE", piece)
        (note,) = CocoFile(file, finder, CocoShapes(io.BytesIO, False, False)).notes
        assert note.startswith("the masks of 2 annotations are not written")
        listed = CocoFile(file, finder, CocoShapes(io.BytesIO, True, False)).annotations
        shelved = (listed.shapes.shelf.get(listed.boxes(n)[0].shape) for n in (0, 1))
        assert [json.loads(each.split(b"\n")[0]) for each in shelved] == [
            box["segmentation"] for box in boxes
        ]


@pytest.mark.slow
def test_the_file_is_never_held(src, tmp_path):
    boxes = [box(1, segmentation=[[1.25] * 4000], note="x" * 20_000)] * 200
    file = save(tmp_path / "a.json", json.dumps(instances(annotations=boxes)).encode())
    photos(src, ["1.jpg"])
    tracemalloc.start()
    try:
        with pytest.raises(rs.RecordError, match=r"2\.jpg"):  # at the end of the listing
            convert.coco(file, tmp_path / "out", images=src)
        assert tracemalloc.get_traced_memory()[1] < file.stat().st_size / 4
    finally:
        tracemalloc.stop()
