"""Parquet and Arrow files, whose columns have types, and Hugging Face's datasets among them."""

import datetime
import decimal
import io
import json
import math

import numpy as np
import pandas as pd
import PIL.Image
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recstream as rs
from recstream import convert
from support import oracle
from support.coco import save
from support.conversions import plain
from support.errors import raises

pytestmark = pytest.mark.usefixtures("quick_syncs")

FILE = pa.struct({"bytes": pa.binary(), "path": pa.string()})
IMAGE = {"_type": "Image"}
PETS = {"names": ["cat", "dog", "unused"], "_type": "ClassLabel"}


@pytest.fixture
def run(src, out):
    def run(columns, features=None, name="a.parquet", **options):
        metadata = features and {"huggingface": json.dumps({"info": {"features": features}})}
        pq.write_table(pa.table(columns, metadata=metadata), src / name, row_group_size=2)
        return convert.table(
            src / name, out, **{"shuffle": False, "if_exists": "overwrite"} | options
        )

    return run


@pytest.mark.parametrize(
    ("cells", "field", "values"),
    [
        (pa.array(["007", "1"]), "str", None),
        (pa.array([1, -2], pa.int16()), "int16", None),
        (pa.array([53, None, 1]), rs.Optional("int64"), None),
        (pa.array([0.5, 2]), "float32", None),
        (pa.array([0.5, 1700000000.25]), "float64", None),
        (pa.array([b"\0a", b""]), "bytes", None),
        (pa.array(["b", "a", "c"]).dictionary_encode(), "str", None),
        (pa.array([[1, 2], [3, 4], [5, 6]]), rs.Array("int64", (2,)), None),
        (pa.array([[1, 2], [3, 4], []]), rs.Array("int64", (None,)), None),
        (pa.array([[[1, 2]], []]), rs.Array("int64", (None, 2)), None),
        (pa.array([["a"], None, []]), rs.Optional(rs.Array("str", (None,))), None),
        (pa.array([{"a": 1, "b": {"c": "x"}}]), {"a": "int64", "b": {"c": "str"}}, None),
        (pa.array([[{"a": 1}, {"a": 2}], []]), rs.Sequence({"a": "int64"}), None),
        (pa.array([[1, None], [2]]), "str", ["[1, null]", "[2]"]),
        (pa.array([decimal.Decimal("1.25")]), "float64", [1.25]),
        (
            pa.array([datetime.datetime(2024, 5, 1)]),
            "datetime64[us]",
            [1714521600 * 10**6],
        ),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_a_column_keeps_its_type_and_its_values(run, out, cells, field, values):
    run({"n": range(len(cells)), "v": cells}, shuffle=True)
    found = [record.get("v") for record in sorted(plain(out), key=lambda record: record["n"])]
    assert repr(rs.open(out).schema["v"]) == repr(field)
    assert found == (values or cells.to_pylist())


def test_what_pandas_and_polars_save_is_read(src, out):
    frame = pd.DataFrame({"c": pd.Categorical(list("bab")), "n": pd.array([1, None, 3], "Int64")})
    frame.iloc[[2, 0, 1]].to_parquet(src / "pandas.parquet")
    lists = {"l": [["x"], [], ["y", "z"]], "s": [{"t": "u"}] * 3}
    pl.DataFrame({"c": pl.Series(list("bab"), dtype=pl.Categorical), **lists}).write_ipc(src / "a")
    report = convert.table(src / "pandas.parquet", out, shuffle=False)
    assert [(each["c"], each.get("n")) for each in plain(out)] == [("b", 3), ("b", 1), ("a", None)]
    assert list(rs.open(out).schema) == ["c", "n"] and "pandas index" in report.notes[0]
    convert.table(src / "a", out, if_exists="overwrite")
    assert {"c": "b", "l": ["y", "z"], "s": {"t": "u"}} in plain(out)


@pytest.mark.filterwarnings("ignore:.*MNISTIter")
def test_formats_with_no_gaps_have_nan_or_a_bad_input(run, out):
    columns = {"x": [0.5, None, 1], "n": [1, 2, None], "none": [None] * 3}
    report = run(columns, format="idx", on_error="skip")
    np.testing.assert_equal(plain(out), [{"x": 0.5, "n": 1}, {"x": math.nan, "n": 2}])
    assert rs.open(out).schema["n"] == "uint8" and "row 3: column 'n' is empty" in report.rejects[0]
    assert "'none' has no values" in report.notes[0]
    with raises(rs.UsageError, "text of column 's'"):
        run({"s": ["a"]}, format="idx")


def test_rows_may_be_grouped_by_a_date(run, src, tmp_path):
    run({"day": [datetime.date(2024, 5, 1 + n % 9) for n in range(40)]})
    options = {"splits": {"a": 0.5, "b": 0.5}, "group_by": "day"}
    convert.table(src / "a.parquet", tmp_path / "{split}", **options)
    one, two = ({each["day"] for each in plain(tmp_path / name)} for name in "ab")
    assert len(one) + len(two) == len(one | two) == 9


def test_an_addition_takes_the_datasets_types(run, out):
    run({"v": [[0.5], [1, 2], None]}, if_exists="append")
    run({"v": [[3, 4]]}, name="b.parquet", if_exists="append")
    assert [each.get("v") for each in plain(out)] == [[0.5], [1, 2], None, [3, 4]]


def test_files_must_agree_on_types_and_classes(run, src, out):
    run({"label": [0]}, {"label": PETS})
    run({"label": [0]}, {"label": {**PETS, "names": ["dog"]}}, "b.parquet")
    run({"label": ["x"]}, name="c.parquet")
    for other, message in [
        ("b", "differ in the classes"),
        ("c", "int64 in a.parquet, string in c.parquet"),
    ]:
        with pytest.raises(rs.SourceError, match=message):
            convert.table([src / "a.parquet", src / f"{other}.parquet"], out, dry_run=True)


def encoded(format, seed=0, orientation=1):
    pixels = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    exif, file = PIL.Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    PIL.Image.fromarray(pixels).save(file, format, exif=exif)
    return file.getvalue()


def files(*contents, path="a.jpg"):
    return pa.array([{"bytes": data, "path": path} for data in contents], FILE)


IMAGES = [encoded("JPEG"), encoded("PNG"), encoded("JPEG", orientation=6)]


def stored(report, key):
    return [example[key][0] for example in oracle.examples(report.files)]


def test_an_image_dataset_keeps_its_bytes_and_class_names(run, out):
    report = run({"image": files(*IMAGES), "label": [1, 0, 1]}, {"image": IMAGE, "label": PETS})
    assert (stored(report, "image"), stored(report, "label")) == (IMAGES, [1, 0, 1])
    schema = rs.open(out).schema
    assert isinstance(schema["image"], rs.Image) and list(schema["label"].names) == PETS["names"]
    assert [(each.name, each.count) for each in report.classes][:2] == [("cat", 1), ("dog", 2)]


def test_other_codecs_stay_as_they_are_unless_an_option_is_given(run):
    columns = {"image": files(IMAGES[0], webp := encoded("WEBP"))}
    report = run(columns, {"image": IMAGE})
    assert stored(report, "image") == [IMAGES[0], webp] and "image_format" in report.notes[0]
    assert stored(run(columns, {"image": IMAGE}, image_format="auto"), "image")[1][1:4] == b"PNG"


@pytest.mark.filterwarnings("ignore:.*MNISTIter")
@pytest.mark.parametrize(("format", "shape"), [("hdf5", (4, 4, 3)), ("idx", (4, 4))])
def test_its_images_take_the_options_for_images(run, out, format, shape):
    columns = {"image": files(*IMAGES[:2], b"text"), "label": [1, 0, 1]}
    options = {"format": format, "size": (4, 4), "on_error": "skip"}
    report = run(columns, {"image": IMAGE, "label": PETS}, **options)
    assert [each["image"].shape for each in rs.open(out)] == [shape] * 2
    assert [each.count for each in report.classes] == [1, 1, 0]


def test_a_label_of_minus_one_is_none_and_a_name_may_repeat(run, out):
    features = {"label": {**PETS, "names": ["crane", "crane"]}}
    run({"n": [0, 1], "label": [-1, 1]}, features)
    assert [each.get("label") for each in plain(out)] == [None, 1]
    assert list(rs.open(out).schema["label"].field.names) == ["crane (0)", "crane (1)"]
    run({"n": [0], "label": [-1]}, features, format="hdf5")
    assert plain(out) == [{"n": 0}]


def test_splits_are_stratified_by_its_labels(run, src, tmp_path):
    run({"kind": [0] * 4 + [1] * 8}, {"kind": PETS})
    options = {"splits": {"a": 0.75, "b": 0.25}, "stratify": True}
    reports = convert.table(src / "a.parquet", tmp_path / "{split}", **options)
    assert [[each.count for each in reports[name].classes] for name in "ab"] == [
        [3, 6, 0],
        [1, 2, 0],
    ]


@pytest.mark.parametrize(
    "objects",
    [
        {"category": {"feature": PETS, "_type": "List"}},
        {"feature": {"category": PETS}, "_type": "Sequence"},
    ],
)
def test_features_are_found_at_any_depth(run, out, objects):
    pages = pa.ListArray.from_arrays([0, 2], files(*IMAGES[:2]))
    columns = {"objects": [{"category": [1, 0]}], "pages": pages, "talk": files(b"x", path="a.WAV")}
    run(columns, {"objects": objects, "pages": [IMAGE], "talk": {"_type": "Audio"}})
    schema, (record,) = rs.open(out).schema, plain(out)
    assert list(schema["objects"]["category"].field.names) == PETS["names"]
    assert isinstance(schema["pages"].field, rs.Image) and schema["talk"].suffix == "wav"
    assert record["pages"] == IMAGES[:2] and record["talk"] == b"x"


def test_a_path_is_followed_only_into_the_folder_that_is_given(run, src):
    (src / "photos").mkdir()
    image = save(src / "photos" / "a.jpg", IMAGES[0])
    columns = {"image": files(IMAGES[1], None, path=str(image))}
    with raises(rs.RecordError, "row 2: column 'image' has only the path", cure="images=DIR"):
        run(columns, {"image": IMAGE})
    assert stored(run(columns, {"image": IMAGE}, images=image.parent), "image") == IMAGES[1::-1]
    with pytest.raises(rs.SourceError, match="only paths"):
        run({"v": pa.ListArray.from_arrays([0, 2], columns["image"])}, {"v": [IMAGE]})


@pytest.mark.parametrize(
    "features", [[1], {"v": IMAGE}, {"v": {"_type": "ClassLabel", "names": 1}}]
)
def test_features_that_do_not_fit_are_passed_over(run, out, features):
    run({"v": [5]}, features)
    assert plain(out) == [{"v": 5}]
