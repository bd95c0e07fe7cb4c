"""Converts with `--for`, then runs the code that the summary prints for each loader."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import recstream as rs
from test_manual import environment, require

pytestmark = pytest.mark.timeout(500)

PROGRAM = Path(__file__).parent / "programs/loaders.py"
SAMPLES = [(number % 3, 10 * number) for number in range(20)]  # a label, and a red value


def picture(red):
    return Image.new("RGB", (8, 8), (red, 0, 0))


def convert(*arguments):
    command = [sys.executable, "-m", "recstream", "convert", *arguments, "--shard-records", "6"]
    return json.loads(subprocess.check_output([*command, "--json"]))["loading"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("loaders")


@pytest.fixture(scope="module")
def lines(folder):
    """Returns each loader's code, for a split that has been appended to.

    The folder also holds another split, and the rejects files of both.
    """

    def add(samples, split):
        for label, red in samples:
            (folder / split / str(label)).mkdir(parents=True, exist_ok=True)
            picture(red).save(folder / f"{split}/{label}/{red}.png")
        (folder / split / "0/empty.jpg").touch()
        options = "--for", "wids,timm,energon,dali", "--on-error", "skip", "--if-exists", "append"
        return convert("images", folder / split, folder / f"my {{data}}/{split}.tar", *options)

    add(SAMPLES[:4], "val")
    add(SAMPLES[:13], "train")
    with rs.RecordWriter(folder / "captions", {"png": rs.Image("png"), "txt": "str"}) as writer:
        writer.write_many({"png": picture(red), "txt": str(label)} for label, red in SAMPLES)
    captioned = convert("dataset", folder / "captions", folder / "clip/a.tar", "--for", "open_clip")
    return captioned | add(SAMPLES[13:], "train")


def check(python, lines, *names):
    chosen = json.dumps({name: lines[name] for name in names})
    printed = subprocess.check_output([python, PROGRAM, chosen], timeout=400)
    for name, (count, samples) in json.loads(printed.splitlines()[-1]).items():
        labels, reds = zip(*sorted(samples, key=lambda sample: sample[1]), strict=True)
        assert list(labels) == [label for label, _ in SAMPLES], name
        assert reds == pytest.approx([red for _, red in SAMPLES], abs=3), name  # JPEG is lossy
        assert count == (None if name == "webdataset" else len(SAMPLES)), name


def test_those_of_pytorch(lines):
    check(sys.executable, lines, "webdataset", "wids", "Energon", "timm", "open_clip")


def test_energon_with_samples_of_no_type_of_its_own(tmp_path):
    (tmp_path / "a.csv").write_text("x,name\n1,a\n")
    code = convert("table", tmp_path / "a.csv", tmp_path / "out/train.tar", "--for", "energon")
    program = code["Energon"] + "\nfrom megatron.energon import get_loader\n"
    program += 'print(next(iter(get_loader(dataset)))["json"])'
    printed = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=400)
    assert printed.splitlines()[-1] == "{'x': 1, 'name': 'a'}"


def test_dali(folder, lines):
    require("DALI", environment("dali").exists())
    check(environment("dali") / "bin/python", lines, "DALI")
    options = "--for", "dali", "--on-error", "skip"
    frames = convert("images", folder / "train", folder / "frames/train", *options)
    check(environment("dali") / "bin/python", frames, "DALI")
