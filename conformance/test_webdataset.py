"""WebDataset loaders read our tars, and we read the tars and indexes that their tools write.

DALI's test needs the environment that test_manual.py describes.
"""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import webdataset as wds

import recstream as rs
from manual.pages import ROOT
from recstream import convert
from support import voc
from support.folders import encoded, tree
from support.running import write
from support.samples import photo

DALI = Path(os.environ.get("RECSTREAM_DALI_ENV", ROOT / ".venv-dali"), "bin/python")
PIXELS = [photo(seed, 6, 8) for seed in range(8)]
SCHEMA = {
    "jpg": rs.Image(),
    "cls": "int64",
    "txt": "str",
    "grid": rs.Array("float32", (None, 2)),
    "steps": rs.Sequence("int16"),
    "hash": "uint64",
    "hashes": rs.Array("uint64", 1),
    "raw": "bytes",
    "id": "int64",
    "score": "float32",
    "early": rs.Optional("str"),
    "late": rs.Optional(rs.Array("int8", 2)),
    "words": rs.Array("str", (None,)),
}
SCORES = [1.0, 0.5, float("inf"), float("-inf"), float("nan"), float(np.float32(0.1)), 0.0, 2.0]


def record(n):
    return {
        "jpg": encoded(PIXELS[n], "PNG"),
        "cls": n,
        "txt": "é" * n,
        "grid": np.full((n, 2), n, np.float32),
        "steps": list(range(n)),
        "hash": 2**64 - 1 - n,
        "hashes": np.uint64([2**64 - 1]),
        "raw": b"\xff" * n,
        "id": -(2**63) + n,
        "score": SCORES[n],
        **({"early": "x"} if n == 2 else {}),
        **({"late": [1, 2]} if n == 7 else {}),
        "words": ["a"] * n,
    }


def gathered(n):
    keys = "id", "score", "early", "late", "words"
    return {key: value for key, value in record(n).items() if key in keys} | {
        "hash": str(2**64 - 1 - n)
    }


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    """Writes two shards, and returns their paths."""
    path = tmp_path_factory.mktemp("ours") / "train.tar"
    return write(path, map(record, range(8)), SCHEMA, shard_records=6, index=True).files


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("theirs")
    with wds.ShardWriter(str(folder / "shard-%06d.tar"), maxcount=3, verbose=0) as writer:
        for n, pixels in enumerate(PIXELS):
            sample = {"png": pixels, "cls": n, "json": {"n": n}, "f.npy": np.float32([n])}
            writer.write({"__key__": f"a/{'b' * 20 * n}{n}", **sample})
    return folder


def test_webdataset_decodes_every_field(ours):
    samples = list(wds.WebDataset(ours, shardshuffle=False).decode("rgb8"))
    assert [sample["__key__"] for sample in samples] == [f"{n:09}" for n in range(8)]
    for n, sample in enumerate(samples):
        given = record(n)
        expected = {
            "jpg": PIXELS[n],
            "cls": n,
            "txt": given["txt"],
            "grid.npy": given["grid"],
            "steps.npy": np.int16(given["steps"]),
            "hashes.npy": given["hashes"],
            "raw.bin": given["raw"],
            "json": gathered(n),
        }
        np.testing.assert_equal(
            {key: value for key, value in sample.items() if key[0] != "_"}, expected
        )


@pytest.mark.parametrize("name", ["train.tar", "train.tar.gz"])
def test_a_folder_of_images_needs_no_mapping(tmp_path, name):
    files = {"cat/a.jpg": encoded(PIXELS[0]), "dog/b.png": encoded(PIXELS[1], "PNG")}
    convert.images(tree(tmp_path / "photos", files), out := tmp_path / name, shuffle=False)
    dataset = wds.WebDataset(str(out), shardshuffle=False).decode("pil")
    found = [(i.size, n, j["class"]) for i, n, j in dataset.to_tuple("jpg", "cls", "json")]
    assert found == [((8, 6), 0, "cat"), ((8, 6), 1, "dog")]


def test_hugging_face_loads_every_field(ours, tmp_path):
    import datasets

    table = datasets.load_dataset("webdataset", data_files=ours, cache_dir=tmp_path)["train"]
    assert len(table) == 8
    for n, row in enumerate(table):
        given = record(n)
        assert np.array_equal(row["jpg"], PIXELS[n]) and row["grid.npy"] == given["grid"].tolist()
        assert (row["cls"], row["txt"], row["raw.bin"]) == (n, given["txt"], given["raw"])
        assert (row["hashes.npy"], row["steps.npy"]) == ([2**64 - 1], given["steps"])
        # `datasets` knows only the keys of the first five samples.
        expected = {"early": None} | {k: v for k, v in gathered(n).items() if k != "late"}
        np.testing.assert_equal(row["json"], expected)


@pytest.mark.parametrize(
    ("suffix", "others"), [(".tar", ["wids", "energon", "dali"]), (".tar.gz", [])]
)
def test_with_a_card_hugging_face_takes_none_of_our_side_files(tmp_path, suffix, others):
    import datasets

    root = voc.voc_root(tmp_path / "voc", {f"{n}": voc.xml(voc.CAT) for n in range(5)})
    tree(root, {"JPEGImages/4.jpg": b"no image", "JPEGImages/unused.jpg": voc.JPEG})
    options = {"on_error": "skip", "for_readers": ["huggingface", *others]}
    convert.voc(root, out := tmp_path / f"out/train{suffix}", **options)
    convert.voc(root, out.with_name(f"test{suffix}"), shards=2, **options)
    beside = " ".join(os.listdir(out.parent))
    assert all(kind in beside for kind in ("manifest", "inputs", "rejects", "findings"))
    splits = datasets.load_dataset(str(out.parent), cache_dir=tmp_path / "cache")
    assert splits.num_rows == {"train": 4, "test": 4}
    assert splits["test"][0]["image.encoded.jpg"].size == (voc.WIDTH, voc.HEIGHT)


@pytest.mark.parametrize("name", ["._a.txt", "./._a.txt", "v1.0/.a", "in/._a.txt", "./in/.a"])
def test_a_hidden_file_is_a_problem_just_where_webdataset_takes_it(tmp_path, name):
    with tarfile.open(path := tmp_path / "t.tar", "w") as tar:
        for each in (name, "in/a.txt"):
            tar.addfile(tarfile.TarInfo(each))
    assert rs.verify(path).ok == (len(list(wds.WebDataset(str(path), shardshuffle=False))) == 1)


def test_tar_unpacks_it_with_no_complaint(ours, tmp_path):
    result = subprocess.run(["tar", "-xf", ours[1], "-C", tmp_path], capture_output=True)
    assert (result.returncode, result.stdout) == (0, b"") and b"tar:" not in result.stderr
    assert (tmp_path / "000000007.raw.bin").read_bytes() == b"\xff" * 7
    assert len(os.listdir(tmp_path)) == 2 * 8


def test_we_read_and_salvage_shardwriters_files(theirs, tmp_path):
    dataset = rs.open(theirs, decode=True)
    assert len(dataset) == 8 and rs.verify(theirs, deep=True).ok
    expected = {"png": PIXELS[7], "cls": 7, "json": '{"n": 7}', "f.npy": np.float32([7])}
    np.testing.assert_equal(dataset[7], {"__key__": f"a/{'b' * 140}7", **expected})
    rs.salvage(theirs, out := tmp_path / "t.tar")
    nowhere = {"__url__": "", "__local_path__": ""}
    copies, originals = (
        [each | nowhere for each in wds.WebDataset(files, shardshuffle=False)]
        for files in (str(out), dataset.files)
    )
    assert copies == originals and len(copies) == 8


def test_energon_makes_the_same_index_and_we_accept_its_own(theirs, tmp_path):
    path = tmp_path / "t.tar"
    write(path, map(record, range(8)), SCHEMA, for_readers=["energon"])
    (tmp_path / "long.tar").write_bytes((theirs / "shard-000002.tar").read_bytes())
    index = (tmp_path / "t.tar.idx").read_bytes()
    (tmp_path / "t.tar.idx").unlink()
    script = """if True:
        import sys
        from megatron.energon.epathlib import EPath
        from megatron.energon.flavors.webdataset.prepare import WebdatasetPreparator
        for name in ("t.tar", "long.tar"):
            list(WebdatasetPreparator._preprocess_tar(name, {name: 0}, EPath(sys.argv[1]), 9))
    """
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, timeout=200)
    assert (tmp_path / "t.tar.idx").read_bytes() == index
    assert (tmp_path / "long.tar.idx").exists() and rs.verify(tmp_path / "long.tar").ok


@pytest.mark.skipif(not DALI.exists(), reason="DALI is not installed")
def test_dali_reads_by_our_index_and_makes_the_same(ours, theirs, tmp_path):
    folder = os.path.dirname(ours[0])
    indexes = [f"{folder}/_train.tar.index/{os.path.basename(file)}.idx" for file in ours]
    (tmp_path / "x.tar").write_bytes((theirs / "shard-000000.tar").read_bytes())
    jobs = [(ours[0], f"{tmp_path}/ours.idx"), (f"{tmp_path}/x.tar", f"{tmp_path}/x.idx")]
    command = [DALI, Path(__file__).parent / "programs/dali.py", json.dumps([ours, indexes, jobs])]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=200).stdout
    images, classes = json.loads(output.splitlines()[-1])
    assert np.array_equal(images, PIXELS) and [int(bytes(each)) for each in classes] == [*range(8)]
    with open(indexes[0]) as index:
        assert index.read() == (tmp_path / "ours.idx").read_text()
    assert rs.verify(tmp_path / "x.tar").ok
