"""`--dry-run`, which every converter has."""

import functools
from pathlib import Path

import numpy as np
import pytest

from support.conversions import set_free_space
from support.folders import tree
from support.running import contents


@pytest.fixture
def run(cli, tmp_path):
    tree(tmp_path / "src", ["cat/a.jpg", "cat/b.jpg", "dog/c.jpg"])
    return functools.partial(cli, "convert", "images", "src", "out/train")


def test_it_tells_what_the_run_then_does(run):
    text = run("--dry-run", "--tfds").out
    for expected in ("3 records in 1 shard", "ids 0 to 1", "cat: 2 records", "free for"):
        assert expected in text
    forecast = run("--dry-run", "--json").json
    assert not Path("out").exists() and not forecast["files"]
    done = run("--json").json
    assert forecast["classes"] == done["classes"]
    assert forecast["stats"]["bytes_written"] == Path(done["files"][0]).stat().st_size
    before = contents("out")
    run("--dry-run", "--if-exists", "overwrite")
    assert contents("out") == before


def test_it_finds_every_bad_input_and_fails_if_the_run_would(run):
    tree(Path("src"), {"cat/empty.jpg": b"", "dog/text.jpg": b"text"})
    text = run("--dry-run", status=1).out
    assert "empty.jpg" in text and "text.jpg" in text and "add --on-error skip" in text
    assert "dog: 1 record" in run("--dry-run", "--on-error", "skip").out
    done = run("--dry-run", "--on-error=skip", "--max-errors=1", "--json", status=1).json
    assert not done["ok"] and "--max-errors" in done["obstacles"][0]


def test_it_fails_if_the_output_or_a_temporary_copy_would_not_fit(run, cli, monkeypatch):
    set_free_space(monkeypatch, 1000)
    assert "would not fit" in run("--dry-run", status=1).out
    np.savez_compressed("a", x=np.zeros((10, 1000), np.uint8))
    arrays = functools.partial(cli, "convert", "arrays", "a.npz", "t.tfrecord.gz", "--dry-run")
    assert "10.2 kB for a temporary copy" in arrays(status=1).out
    arrays("--no-shuffle")


def test_no_sound_record_is_a_failure(cli):
    tree(Path("src"), {"cat/empty.jpg": b""})
    for extra in (["--dry-run"], []):
        cli("convert", "images", "src", "out/train", "--on-error=skip", *extra, status=1)
    assert not contents("out")


@pytest.mark.parametrize("how", [[], ["--dry-run"], ["--part=0/2"]], ids=str)
@pytest.mark.parametrize(
    ("out", "format"), [("t.jsonl", "tfrecord"), ("t.H5", "hdf5"), ("t --format IDX", "idx")]
)
def test_every_summary_names_the_format(cli, how, out, format):
    Path("a.csv").write_text("a\n1\n2\n")
    run = functools.partial(cli, "convert", "table", "a.csv", *out.split(), *how)
    assert f"\nFormat     {format}\n" in run().out
    assert run("--json", "--if-exists=resume").json["format"] == format
