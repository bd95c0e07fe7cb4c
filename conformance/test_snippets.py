"""Runs the code that `recstream info --snippet` prints, and compares with the values written."""

import contextlib
import io
import pickle
import runpy
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import pytest
import tensorflow as tf

import recstream as rs
from recstream._cli import main
from support import instances
from support.folders import encoded
from support.samples import photo

RUNNER = Path(__file__).parent / "programs/torch_snippets.py"
COUNT = 70
ODD = "a 'b' \"c\" [d]\\\n猫"


def grid(n, dtype, rows=2):
    return (np.arange(rows * 3).reshape(rows, 3) + n).astype(dtype)


def pixels(n):
    return photo(n, 4 + n % 3, 6)


def sometimes(value):
    return lambda n: value(n) if n % 2 else None


# Each field, and its value in record n.
NUMBERS = {
    "id": ("int32", int),
    "label": (rs.Label(["cat", "dog"]), lambda n: n % 2),
    "double": ("float64", lambda n: n / 7),
    "grid": (rs.Array("int16", (2, 3)), lambda n: grid(n, "int16")),
    "raw": (rs.Image("raw", size=(4, 6), mode="RGB"), lambda n: photo(n, 4, 6)),
    "grey": (rs.Image("raw", size=(4, 6), mode="L"), lambda n: photo(n, 4, 6)[..., 0]),
}
VARIED = NUMBERS | {
    ODD: ("str", lambda n: "猫" * n),
    "flag": ("bool", lambda n: n > 3),
    "half": ("float16", lambda n: n / 4),
    "wide": ("uint64", lambda n: 2**62 + n),
    "blob": ("bytes", lambda n: b"\0" * n),
    "words": (rs.Array("str", (2,)), lambda n: ["a", str(n)]),
    "tags": (rs.Array("bytes", (None,)), lambda n: [b"a"] * (n % 3)),
    "ragged": (rs.Array("float32", (None,)), lambda n: np.arange(n % 3, dtype="float32")),
    "rows": (rs.Array("int64", (None, 3)), lambda n: grid(n, "int64", n % 3)),
    "packed": (rs.Array("uint32", (2, 3), as_bytes=True), lambda n: grid(2**31 + n, "uint32")),
    "doubles": (rs.Array("float64", (None, 3)), lambda n: grid(n / 7, "float64", n % 3)),
    "png/encoded": (rs.Image("png", describe=True), pixels),
    "sized": (rs.Image("png", size=(4, 6), mode="RGB"), lambda n: photo(n, 4, 6)),
    "deep": (rs.Image("png"), lambda n: pixels(n)[..., 0].astype("uint16") * 251),
}
EXAMPLE = VARIED | {
    "sized png": (rs.Image(size=(4, 6)), lambda n: photo(n, 4, 6)),
    "free/raw": (rs.Image("raw", describe=True), pixels),
    "maybe": (rs.Optional("int64"), sometimes(int)),
    "maybe text": (rs.Optional("str"), sometimes(str)),
    "maybe double": (rs.Optional("float64"), sometimes(lambda n: n / 7)),
    "maybe grid": (rs.Optional(rs.Array("float32", (2, 3))), sometimes(lambda n: grid(n, "f4"))),
    "maybe rows": (rs.Optional(rs.Array("int8", (None, 3))), sometimes(lambda n: grid(n, "i1"))),
    "maybe packed": (rs.Optional(rs.Array("float64", (2, 3))), sometimes(lambda n: grid(n, "f8"))),
    "maybe image": (rs.Optional(rs.Image()), sometimes(pixels)),
}


def steps(value):
    return lambda n: [value(n + step) for step in range(n % 3)]


STEPS = {
    f"{name} steps": (rs.Sequence(NUMBERS[name][0]), steps(NUMBERS[name][1]))
    for name in ("label", "double", "grid")
}
SEQUENCE = EXAMPLE | {
    f"{name} steps": (rs.Sequence(EXAMPLE[name][0]), steps(EXAMPLE[name][1]))
    for name in [
        "label",
        "double",
        "grid",
        "raw",
        "blob",
        "ragged",
        "rows",
        "packed",
        "doubles",
        "sized",
    ]
}
SEQUENCE["maybe steps"] = (rs.Optional(rs.Sequence("int64")), sometimes(lambda n: [n, n]))


def ours(fields, **options):
    def write(path):
        records = [{key: value(n) for key, (_, value) in fields.items()} for n in range(COUNT)]
        schema = {key: field for key, (field, _) in fields.items()}
        with rs.RecordWriter(path, schema, **options) as writer:
            writer.write_many(records)
        return records

    return write


def episodes(**options):
    """Returns a function that writes nested records. Snippets return them by their stored keys."""

    def write(path):
        step = {"at": {"pixels": rs.Image("png", size=(4, 6), mode="RGB")}, "word": "str"}
        schema = {"id": "int32", "info": {"when": "datetime64[s]"}, "steps": rs.Sequence(step)}
        records = [
            {
                "id": n,
                "info/when": n,
                "steps/at/pixels": steps(lambda n: photo(n, 4, 6))(n),
                "steps/word": steps(str)(n),
            }
            for n in range(COUNT)
        ]
        with rs.RecordWriter(path, schema, **options) as writer:
            writer.write_many(records)
        return records

    return write


def payloads(path):
    records = [b"payload %d" % n for n in range(COUNT)]
    with rs.RecordWriter(path) as writer:
        writer.write_many(records)
    return records


def tensorflows(path):
    """Writes SequenceExamples with "id" in both context and lists, to a misnamed gzip file."""
    records = []
    with tf.io.TFRecordWriter(str(path), "GZIP") as writer:
        for n in range(COUNT):
            example = tf.train.SequenceExample()
            context = example.context.feature
            context["id"].int64_list.value.append(n)
            context["image"].bytes_list.value.append(encoded(pixels(n), "PNG"))
            context["xs"].float_list.value.extend([0.5] * (n % 3))
            for step in (n, 7):
                example.feature_lists.feature_list["id"].feature.add().int64_list.value.append(step)
            writer.write(example.SerializeToString())
            record = {"id": n, "image": pixels(n), "xs": [0.5] * (n % 3)}
            records.append(record | {"feature_list/id": [[n], [7]]})
    return records


def h5pys(path):
    columns = {"id": np.arange(COUNT), "group/x": np.arange(COUNT * 2).reshape(COUNT, 2) / 7}
    with h5py.File(path, "w") as file:
        file.update(columns)
    return [{key: column[n] for key, column in columns.items()} for n in range(COUNT)]


WRITERS = {
    "example": ours(EXAMPLE, shard_records=30),
    "sequence": ours(SEQUENCE),
    "gzip": ours(NUMBERS, compression="gzip", shard_records=30),
    "zlib": ours(VARIED, compression="zlib"),
    "episodes": episodes(),
    "hdf5 episodes": episodes(format="hdf5"),
    "payloads": payloads,
    "tensorflow's": tensorflows,
    "idx": ours(NUMBERS, format="idx", shard_records=30),
    "idx-gzip": ours(NUMBERS, format="idx", compression="gzip"),
    "hdf5": ours(VARIED | STEPS, format="hdf5", shard_records=30),
    "hdf5-gzip": ours(NUMBERS, format="hdf5", compression="gzip"),
    "h5py's": h5pys,
    "webdataset": ours(SEQUENCE, format="webdataset", shard_records=30),
    "webdataset-gzip": ours(NUMBERS, format="webdataset", compression="gzip"),
    "parquet": ours(SEQUENCE, format="parquet", shard_records=30),
    "parquet episodes": episodes(format="parquet"),
    "arrayrecord": ours(SEQUENCE, format="arrayrecord", compression="zstd", shard_records=30),
    "megatron": ours(
        {"tokens": (rs.Array("uint16", (None,)), lambda n: [n] * n)}, format="megatron"
    ),
}


def snippet(path, framework):
    with contextlib.redirect_stdout(io.StringIO()) as code, pytest.raises(SystemExit) as end:
        main(["info", str(path), "--snippet", framework])
    assert end.value.code == 0
    return code.getvalue()


class Case(NamedTuple):
    records: list
    tf: Path
    torch: Path


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    cases = {}
    for name, write in WRITERS.items():
        folder = tmp_path_factory.mktemp("snippet")
        (folder / ODD).mkdir()
        cases[name] = Case(write(folder / ODD / "a"), folder / "in_tf.py", folder / "in_torch.py")
        for framework in ("tf", "torch"):
            code = snippet(folder / ODD / "a", framework)
            getattr(cases[name], framework).write_text(code, "utf-8")
    return cases


@pytest.fixture(scope="module")
def batches(cases):
    """Returns each torch snippet's batches, loaded in a process without TensorFlow's threads."""
    snippets = [case.torch for case in cases.values()]
    subprocess.run([sys.executable, RUNNER, *snippets], check=True, stdout=subprocess.DEVNULL)
    return {name: pickle.loads(Path(f"{cases[name].torch}.pickle").read_bytes()) for name in cases}


def plain(value):
    """Converts to nested lists of numbers and bytes. A grey image loses its channel axis."""
    if isinstance(value, tf.RaggedTensor):
        return value.to_list()
    value = value.numpy() if isinstance(value, tf.Tensor) else value
    if isinstance(value, (np.ndarray, np.generic)):
        return (value[..., 0] if value.shape[2:] == (1,) else value).tolist()
    if isinstance(value, list):
        return list(map(plain, value))
    return value.encode() if isinstance(value, str) else value


def is_a_stand_in(value):
    return all(item in (-1, b"") or item != item for item in np.ravel(value).tolist())


@pytest.mark.parametrize("name", WRITERS)
def test_tensorflow(cases, name):
    case = cases[name]
    if rs.open(case.tf.parent / ODD / "a").format == "tfrecord":
        assert "recstream" not in case.tf.read_text("utf-8").partition("files = ")[0]
    dataset = runpy.run_path(str(case.tf), run_name="__main__")["dataset"]
    for found, record in zip(dataset, case.records, strict=True):
        if not isinstance(record, dict):
            assert plain(found) == record
            continue
        for key, value in record.items():
            if value is None:
                assert is_a_stand_in(found[key]), key
            else:
                assert plain(found[key]) == plain(value), key
        if "png/encoded" in record:
            assert found["png/height"] == len(record["png/encoded"])


@pytest.mark.parametrize("name", WRITERS)
def test_torch(cases, batches, name):
    records, loaded = cases[name].records, batches[name]
    assert isinstance(loaded, list), loaded
    if name == "payloads":
        assert sorted(payload for batch in loaded for payload in batch) == sorted(records)
        return
    if name == "megatron":
        found = sorted(plain(tokens) for batch in loaded for tokens in batch["tokens"])
        assert found == [record["tokens"] for record in records]
        return
    assert sorted(n for batch in loaded for n in batch["id"]) == list(range(COUNT))
    for batch in loaded:
        for key in batch.keys() & {*NUMBERS, "sized"}:
            assert isinstance(batch[key], np.ndarray), f"{key} is not stacked"
        for row, n in enumerate(batch["id"]):
            for key, value in records[n].items():
                assert plain(batch[key][row]) == plain(value), key


def test_a_torch_snippet_runs_where_workers_are_spawned(cases, tmp_path):
    """macOS spawns its workers. This snippet has a class and a function that they must import."""
    start = "import multiprocessing\nmultiprocessing.set_start_method('spawn', force=True)\n"
    (tmp_path / "read.py").write_text(start + cases["zlib"].torch.read_text("utf-8"), "utf-8")
    output = subprocess.check_output([sys.executable, tmp_path / "read.py"], text=True)
    assert "id (32,) torch.int64" in output.splitlines()
    assert "png/encoded list of 32, first (4, 6, 3) uint8" in output.splitlines()


def in_tensorflow(path):
    script = path.with_name("in_tf.py")
    script.write_text(snippet(path, "tf"), "utf-8")
    return runpy.run_path(str(script), run_name="__main__")["dataset"]


@pytest.mark.parametrize("name", ["a", "a.h5", "a.tar", "a.parquet", "theirs"])
def test_grey_colour_and_alpha_batch_and_masks_stay(tmp_path, capsys, name):
    colour, classes = photo(0, 8, 6), np.arange(48, dtype="uint8").reshape(8, 6)
    images = [encoded(colour)] * 20 + [encoded(colour[..., 0]), encoded(colour[..., :2], "PNG")]
    images.append(encoded(np.dstack([colour, classes]), "PNG"))
    mask = "image/segmentation/class/encoded"
    schema = {"image/encoded": rs.Image(), mask: rs.Mask(image="image/encoded")}
    schema["grey"] = rs.Image("png", mode="L")
    records = [{"image/encoded": each, mask: classes, "grey": classes} for each in images]
    batch = next(
        iter(in_tensorflow(instances.write_to(tmp_path / name, records, schema)).batch(23))
    )
    assert batch["image/encoded"].shape == (23, 8, 6, 3)
    assert (batch["image/encoded"][22].numpy() == colour).all()
    assert batch[mask].shape == (23, 8, 6, 1) and (batch[mask].numpy()[..., 0] == classes).all()
    assert batch["grey"].shape[3] == (3 if name == "theirs" else 1)
    printed = capsys.readouterr().out.splitlines()
    assert len(printed) == len(batch) and "image/encoded (8, 6, 3) uint8" in printed


@pytest.mark.parametrize("name", ["a", "a.h5", "a.tar", "a.parquet", "theirs"])
def test_tensorflow_stacks_a_records_instance_masks(tmp_path, name):
    counts = [0] * 20 + [3, 1, 0]
    instances.write_to(tmp_path / name, map(instances.record, counts))
    for count, found in zip(counts, in_tensorflow(tmp_path / name), strict=True):
        masks = found["image/object/mask"].numpy()
        assert (
            masks.shape == (count, 64, 128) and len(found["image/object/keypoint/x"]) == 3 * count
        )
        assert all((mask == instances.mask(n)).all() for n, mask in enumerate(masks))


def test_tensorflow_still_reads_webp_with_alpha(tmp_path):
    image = encoded(np.full((8, 6, 4), 100, np.uint8), "WEBP")
    (found,) = in_tensorflow(instances.write_to(tmp_path / "a", [{"x": image}], {"x": "bytes"}))
    assert found["x"].shape == (8, 6, 4)


def test_torch_lists_a_records_instance_masks(tmp_path):
    scripts = [tmp_path / "in_a.py", tmp_path / "in_h5.py"]
    for name, script in zip(["a", "a.h5"], scripts, strict=True):
        instances.write_to(tmp_path / name, map(instances.record, [0] * 20 + [2]))
        script.write_text(snippet(tmp_path / name, "torch"), "utf-8")
    printed = subprocess.check_output([sys.executable, RUNNER, *scripts], text=True)
    assert len(printed.splitlines()) == 2 * len(instances.SCHEMA)
    for script in scripts:
        (batch,) = pickle.loads(Path(f"{script}.pickle").read_bytes())
        shapes = sorted([mask.shape for mask in masks] for masks in batch["image/object/mask"])
        assert shapes == [[]] * 20 + [[(64, 128)] * 2]
