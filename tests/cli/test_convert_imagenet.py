"""`recstream convert imagenet`."""

import functools
import glob

import pytest

from support import oracle
from support.voc import JPEG, files, xml


@pytest.fixture
def run(cli, tmp_path):
    files(tmp_path, dict.fromkeys(["train/n01/a.JPEG", "train/n02/b.JPEG", "val/c.JPEG"], JPEG))
    files(tmp_path, {"synsets.txt": "n01\nn02\n", "words.txt": "n01\ttench\nn02\tfox\n"})
    files(tmp_path, {"truth.txt": "n02\n", "boxes/n01/a.xml": xml(("n01", 1, 1, 40, 5))})
    return functools.partial(cli, "convert", "imagenet")


def test_train_and_validation_share_a_folder_and_their_labels(run):
    shared = "--labels", "synsets.txt", "--words", "words.txt"
    summary = run("train", "out/train", "--boxes", "boxes", *shared).out
    for expected in ("ids 1 to 2", "boxes clipped: 1", "n01/a.xml: n01 (1, 1, 40, 5)"):
        assert expected in summary
    run("val", "out/validation", "--ground-truth", "truth.txt", *shared)
    (example,) = oracle.examples(glob.glob("out/validation-*-of-*"))
    assert (example["image/class/label"], example["image/class/text"]) == ([2], [b"fox"])


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["val", "out/validation"], 2, "--ground-truth FILE"),
        (["train", "out/train", "--words", "truth.txt"], 1, "truth.txt, line 1"),
        (["train", "out/train", "--boxes", "val"], 1, "no XML files"),
    ],
)
def test_a_mistake_gets_advice(run, arguments, status, message):
    assert message in run(*arguments, status=status).err
