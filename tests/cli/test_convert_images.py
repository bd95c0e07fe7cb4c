"""`recstream convert images`."""

import functools
import glob
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import oracle
from support.folders import encoded, tree
from support.running import contents
from support.samples import photo
from support.systems import POSIX_ONLY

COMMAND = [sys.executable, "-m", "recstream", "convert", "images"]


@pytest.fixture(autouse=True)
def src(tmp_path, cli):
    return tree(tmp_path / "src", ["cat/a.jpg", "cat/b.jpg", "dog/c.jpg"])


@pytest.fixture
def run(cli):
    return functools.partial(cli, "convert", "images")


def test_the_summary_accounts_for_every_file(run, src, tmp_path):
    tree(src, {"cat/bad.jpg": b"", "dog/g.jpg": encoded(photo(), "GIF"), "dog/notes.txt": b""})
    summary = run("src", "out/train", "--on-error", "skip").out
    for expected in (
        "4 records in 1 file",
        "0  cat: 2 records",
        "1  dog: 2 records",
        "1 not named as images: dog/notes.txt",
        "g.jpg",
        f"1, listed in {tmp_path / 'out/_train.rejects.jsonl'}",
        "bad.jpg: the image has 0 bytes",
        "encoders",
    ):
        assert expected in summary
    folder, pattern = (line.split(maxsplit=1)[1] for line in summary.splitlines()[-2:])
    assert folder == str(tmp_path / "out")
    assert len(oracle.examples(glob.glob(pattern))) == 4


def test_many_classes_are_summed_up(run, tmp_path):
    Path("labels.txt").write_text("\n".join(["cat", "dog", *map(str, range(98))]))
    summary = run("src", "out/train", "--labels", "labels.txt").out
    assert "100, with ids 0 to 99" in summary
    assert "98 with none" in summary


def test_options_reach_the_library_and_json_is_alone_on_stdout(run):
    options = "--json --shards 2 --compression gzip --size 8x12 --mode L --label-start 1"
    options += ' --no-shuffle --memory 16000000 --workers 1 --metadata {"v":2}'
    done = run("src", "out/train", *options.split())
    report = json.loads(done.out)
    assert report["ok"] and report["stats"]["records"] == 3 and len(report["files"]) == 2
    assert report["classes"][1] == {"name": "dog", "id": 2, "count": 1}
    keys = ("filename", "height", "width", "channels", "class/label")
    assert [
        [example[f"image/{key}"][0] for key in keys]
        for example in oracle.examples(report["files"], "gzip")
    ] == [[b"a.jpg", 8, 12, 1, 1], [b"b.jpg", 8, 12, 1, 1], [b"c.jpg", 8, 12, 1, 2]]


def test_no_progress_leaves_stderr_empty(run):
    assert run("src", "out/train", "--no-progress").err == ""


@pytest.mark.parametrize(
    ("args", "named"),
    [
        ("scr out/train", "scr"),
        ("src out/train --size 28", "HEIGHTxWIDTH"),
        ("src out/train --labels none.txt", "none.txt"),
        ("src out/train --shards 2 --shard-size 1MB", "--shards fixes"),
        ("src out/train --memory lots", "--memory"),
        ("src out/train --image-format gif", "--image-format"),
        ("src out/train --label-start 99999999999999999999", "--label-start"),
        ("src out/train --mode sepia", "--mode"),
        ("src out/train --on-error ignore", "--on-error"),
        ("src out/train --metadata []", "JSON object"),
        ("src/cat out/train --label-start 1", "--ground-truth FILE"),
    ],
)
def test_bad_usage_exits_2_and_writes_nothing(run, args, named):
    assert named in run(*args.split(), status=2).err
    assert not Path("out").exists()


def test_existing_output_is_kept_and_the_option_is_named(run):
    run("src", "out/train")
    assert "--if-exists overwrite" in run("src", "out/train", status=1).err
    assert "3 records" in run("src", "out/train", "--if-exists", "overwrite").out


def test_a_bad_image_exits_1_with_its_name_and_the_way_on(run, src):
    tree(src, {"cat/max_side": b"", "cat/on_error=x.jpg": b"text"})
    done = run("src", "out/train", "--json", status=1)
    assert f"cat{os.sep}on_error=x.jpg" in done.err and "--on-error skip" in done.err
    assert json.loads(done.out)["ok"] is False
    assert not glob.glob("out/train*")


def test_a_ground_truth_of_the_wrong_length_exits_1(run):
    Path("truth.txt").write_text("cat\n")
    error = run("src/cat", "out/val", "--ground-truth", "truth.txt", status=1).err
    assert "2 images" in error and "1 line" in error


def test_output_that_cannot_be_made_is_a_plain_failure(run):
    assert "a.jpg" in run("src", "src/cat/a.jpg/deeper/train", status=1).err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_are_shown_and_never_obeyed(run, src):
    tree(src, [b"[red]x\x1b[2J\xff:cat:/a.jpg"])
    tree(src, {b"cat/[bold]\x1b[31m\xfe.jpg": b"text"})
    failed = run("src", "out/train", status=1)
    skipped = run("src", "out/train", "--on-error", "skip")
    assert r"[bold]\x1b[31m\udcfe.jpg" in failed.err
    assert r"[red]x\x1b[2J\udcff:cat:" in skipped.out
    assert "\x1b" not in failed.err + skipped.out + skipped.err


def test_a_terminal_without_unicode_still_gets_the_summary(src, monkeypatch):
    tree(src, ["猫/d.jpg"])
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert r"\u732b: 1 record" in subprocess.check_output([*COMMAND, "src", "out/train"], text=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sent", "word", "output"),
    [
        pytest.param(signal.SIGINT, "interrupted", ["train"], marks=pytest.mark.slow),
        (signal.SIGTERM, "terminated", ["train.h5"]),
        pytest.param(
            signal.SIGTERM, "terminated", ["train", "--format", "idx"], marks=pytest.mark.slow
        ),
    ],
)
@POSIX_ONLY
def test_a_signal_stops_it_and_it_resumes(run, src, sent, word, output):
    tree(src, {f"dog/bad{number}.jpg": b"" for number in range(20)})
    for number in range(300):
        os.link(src / "cat/a.jpg", src / f"dog/{number}.jpg")
    name, *options = output
    options += ["--size", "300x300", "--shard-records", "10", "--on-error", "skip"]
    run("src", f"clean/{name}", *options)
    slowed = "import os, time; os.fsync = lambda _: time.sleep(0.05)\n"
    slowed += "from recstream._cli import main; main()"
    with subprocess.Popen(
        [sys.executable, "-c", slowed, "convert", "images", "src", f"out/{name}", *options],
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not glob.glob("out/*.partial/00002.*"):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.05)
        process.send_signal(sent)
        error = process.communicate()[1]
    assert process.returncode == 128 + sent
    assert word in error and "--if-exists resume" in error and "Traceback" not in error
    assert os.listdir("out") == [f"_{name}.partial"]
    options += ["--if-exists", "resume"]
    assert "seed" in run("src", f"out/{name}", *options, "--seed", "1", status=1).err
    assert "an earlier run had done" in run("src", f"out/{name}", *options).out
    assert contents("out") == contents("clean")
    assert "had done 323 of the 323 inputs" in run("src", f"out/{name}", *options).out


def test_a_bad_file_is_not_to_be_removed_before_a_resume(run, src):
    tree(src, {"dog/z.jpg": b""})
    command = "src", "out/train", "--shard-records", 1, "--no-shuffle", "--if-exists", "resume"
    assert "repair or skip this one, but keep it" in run(*command, status=1).err
    assert "shuffle's seed was None" in run(*command, "--shuffle", status=1).err
    (src / "dog/z.jpg").unlink()
    refusal = run(*command, status=1).err
    assert "annotations have changed; the number of inputs was 4, and is now 3. Use" in refusal
    assert "sha256" not in refusal


def test_a_reject_for_its_size_names_the_flag(run, src):
    tree(src, {"dog/z.jpg": encoded(photo(0, 8, 8))})
    summary = run("src", "out/t", "--format", "idx", "--no-shuffle", "--on-error", "skip").out
    assert "--size HxW" in summary and "declare" not in summary
