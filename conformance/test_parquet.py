"""Hugging Face's `datasets` and DuckDB read our Parquet, and we read theirs."""

import datetime
import io
import os
import wave
from contextlib import suppress

import datasets
import duckdb
import numpy as np
import pytest
from huggingface_hub import DatasetCard

import recstream as rs
from recstream import convert
from recstream._cli import main
from support.folders import encoded, tree
from support.running import names, write
from support.samples import photo
from support.voc import CAT, voc_root, xml

PIXELS = [photo(seed, 6, 8) for seed in range(8)]
PNGS = [encoded(pixels, "PNG") for pixels in PIXELS]
CLASSES = ["cat", "dog"]
SCHEMA = {
    "image": rs.Image(),
    "label": rs.Label(CLASSES),
    "text": rs.Optional("str"),
    "raw": "bytes",
    "hash": "uint64",
    "half": "float16",
    "day": "datetime64[D]",
    "at": "datetime64[us]",
    "grid": rs.Array("float32", (2, 2)),
    "tokens": rs.Array("int32", (None,)),
    "pose": {"x": "float64", "seen": rs.Optional("bool")},
    "steps": rs.Sequence({"action": rs.Label(CLASSES), "note": "str"}),
    "frames": rs.Sequence(rs.Image()),
}


def plain(n):
    """Returns the fields of record `n` that are read back unchanged."""
    return {
        "label": n % 2,
        "text": "é" * n or None,
        "raw": b"\xff" * n,
        "hash": 2**64 - 1 - n,
        "half": n / 2,
        "day": datetime.date(1969, 12, 1 + n),
        "at": datetime.datetime(2020, 1, 2, 3, 4, 5, n),
        "grid": [[n, 0.5], [1, 2]],
        "tokens": list(range(n)),
        "pose": {"x": n / 3, "seen": True if n % 2 else None},
        "steps": [{"action": 1, "note": "go"}] * (n % 3),
    }


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ours")
    records = [{"image": PNGS[n], "frames": PNGS[:n], **plain(n)} for n in range(8)]
    write(folder / "train.parquet", records, SCHEMA, shard_records=6)
    return folder


@pytest.fixture
def load(tmp_path_factory):
    cache = str(tmp_path_factory.mktemp("cache"))
    return lambda folder, *config, **options: datasets.load_dataset(
        str(folder), *config, cache_dir=cache, **options
    )


def photos(folder, numbers):
    files = {f"{CLASSES[n % 2]}/{n}.png": PNGS[n] for n in numbers}
    return tree(folder, files | {"cat/bad.png": b"no image"})


def pictured(split):
    """Returns the sorted numbers of the photos in `split`, after checking each one's class."""
    assert split.features == {
        "image": datasets.Image(),
        "label": datasets.ClassLabel(names=CLASSES),
    }
    numbers = []
    for row in split:
        (n,) = (n for n in range(8) if np.array_equal(row["image"], PIXELS[n]))
        assert row["label"] == n % 2
        numbers.append(n)
    return sorted(numbers)


@pytest.mark.parametrize("streaming", [False, True])
def test_datasets_restores_every_field(ours, load, streaming):
    split = load(ours, split="train", streaming=streaming)
    assert (
        split.features["label"].names == split.features["steps"].feature["action"].names == CLASSES
    )
    rows = list(split)
    assert [{key: row[key] for key in plain(0)} for row in rows] == list(map(plain, range(8)))
    for n, row in enumerate(rows):
        assert np.array_equal(row["image"], PIXELS[n])
        assert np.array_equal(row["frames"], PIXELS[:n])


def test_a_sound_is_audio(tmp_path, load):
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16))
    write(tmp_path / "train.parquet", [{"audio": file.getvalue()}], {"audio": rs.File("wav")})
    split = load(tmp_path, split="train")
    assert split.features["audio"] == datasets.Audio()
    assert split.data["audio"].to_pylist() == [{"bytes": file.getvalue(), "path": None}]


def test_splits_of_images_with_rejects_and_after_an_addition(tmp_path, load):
    out = tmp_path / "out"
    convert.images(
        photos(tmp_path / "a", range(4)), out / "train.parquet", on_error="skip", shards=2
    )
    convert.images(photos(tmp_path / "b", [4, 5]), out / "test.parquet", on_error="skip")
    assert {"_train.parquet.rejects.jsonl", "_test.parquet.rejects.jsonl"} <= {*names(out)}
    assert {name: pictured(split) for name, split in load(out).items()} == {
        "train": [0, 1, 2, 3],
        "test": [4, 5],
    }
    for name, folder, number in [("train", "a", 6), ("test", "b", 7)]:
        source = photos(tmp_path / folder, [number])
        convert.images(source, out / f"{name}.parquet", on_error="skip", if_exists="append")
    assert {name: pictured(split) for name, split in load(out).items()} == {
        "train": [0, 1, 2, 3, 6],
        "test": [4, 5, 7],
    }
    (config,) = DatasetCard.load(out / "README.md").data["configs"]
    assert [each["split"] for each in config["data_files"]] == ["train", "test"]


def with_side_files(source, path, **options):
    """Converts a bad annotation and a clipped box, which creates both kinds of sidecar file."""
    annotations = {"a": xml(CAT), "b": xml(("cat", 8, 2, 99, 12)), "c": "no XML"}
    convert.voc(voc_root(source, annotations), path, on_error="skip", **options)
    side_files = {f"_{path.name}.{kind}.jsonl" for kind in ("rejects", "findings")}
    assert side_files <= {*names(path.parent)}


def test_only_the_card_keeps_rejects_and_findings_from_being_loaded(tmp_path, load):
    with_side_files(tmp_path / "voc", tmp_path / "a/train.parquet")
    with_side_files(tmp_path / "voc", tmp_path / "b/train.parquet", for_readers=[])
    split = load(tmp_path / "a", split="train")
    assert [row["image/encoded"].size for row in split] == [(32, 16)] * 2
    with suppress(datasets.exceptions.DatasetsError):
        assert "image/encoded" not in load(tmp_path / "b", split="train").features


@pytest.mark.filterwarnings("ignore:.*not listed for Hugging Face")
@pytest.mark.parametrize("card", [None, "# Mine"])
@pytest.mark.parametrize("name", ["my data [1]", "all", "é.v2", "a:b"])
def test_the_printed_lines_load_it_whatever_else_is_there(
    tmp_path, capsys, monkeypatch, name, card
):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    write((out := tmp_path / "out") / "train.parquet", [{"other": "columns"}])
    if card:
        (out / "README.md").write_text(card)
    (table := tmp_path / "t.csv").write_text("n\n1\n2\n")
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["convert", "table", str(table), str(out / f"{name}.parquet"), "--shards", "2"])
    exec(capsys.readouterr().out.partition("# Load it with Hugging Face")[2], scope := {})
    assert sorted(scope["dataset"]["n"]) == [1, 2]
    assert not card or (out / "README.md").read_text() == card


def test_a_card_that_the_user_has_added_to_still_loads(tmp_path, load):
    write(tmp_path / "train.parquet", [{"n": 1}])
    card = tmp_path / "README.md"
    card.write_text(card.read_text().replace("---\n", "---\nlicense: mit\n", 1) + "# Mine\n")
    write(tmp_path / "validation.parquet", [{"n": 2}])
    found = {name: split.to_dict() for name, split in load(tmp_path).items()}
    assert found == {"train": {"n": [1]}, "validation": {"n": [2]}}
    assert DatasetCard.load(card).data.license == "mit" and "# Mine" in card.read_text()


def test_duckdb_reads_every_field_by_the_glob(ours):
    table = duckdb.read_parquet(rs.info(ours)[0].pattern).to_arrow_table()
    assert table.select(list(plain(0))).to_pylist() == list(map(plain, range(8)))
    query = "select image.bytes, len(frames) from read_parquet(?) where hash = ?"
    found = duckdb.execute(query, [f"{ours}/train-*.parquet", 2**64 - 8]).fetchall()
    assert found == [(PNGS[7], 7)]


def test_we_read_and_convert_what_datasets_writes(ours, tmp_path, load):
    split, theirs = load(ours, split="train"), tmp_path / "data"
    theirs.mkdir()
    for n in range(2):
        split.shard(2, n).to_parquet(theirs / f"train-0000{n}-of-00002.parquet")
    dataset = rs.open(theirs)
    assert rs.verify(theirs, deep=True).ok and dataset.schema["label"] == rs.Label(CLASSES)
    np.testing.assert_equal([*dataset, dataset[5]], [*rs.open(ours), rs.open(ours)[5]])
    convert.dataset(theirs, tmp_path / "out/train.parquet", shuffle=False)
    again = load(tmp_path / "out", split="train")
    assert again.features == split.features and again.data.table.equals(split.data.table)


def test_we_read_duckdbs_folder_of_parts(tmp_path):
    query = "select range as n, 'row ' || range as text from range(10000)"
    options = "format parquet, row_group_size 2048, row_groups_per_file 2"
    duckdb.connect(config={"threads": 1}).execute(f"copy ({query}) to '{tmp_path}/t' ({options})")
    assert len(os.listdir(tmp_path / "t")) > 1 and rs.verify(tmp_path / "t", deep=True).ok
    assert list(rs.open(tmp_path / "t")) == [{"n": n, "text": f"row {n}"} for n in range(10_000)]


@pytest.mark.parametrize("suffix", ["parquet", "tar"])
def test_one_cache_never_gives_old_data(tmp_path, suffix):
    for folder, labels, if_exists, expected in [
        ("a/out", [1, 2], "error", [1, 2]),
        ("a/out", [3, 4], "overwrite", [3, 4]),
        ("a/out", [5], "append", [3, 4, 5]),
        ("b/out", [6, 7], "error", [6, 7]),
    ]:
        path, records = tmp_path / folder / f"train.{suffix}", [{"cls": n} for n in labels]
        write(path, records, if_exists=if_exists, for_readers=["huggingface"])
        loaded = datasets.load_dataset(str(path.parent), split="train", cache_dir=tmp_path / "c")
        assert list(loaded["cls"]) == expected
