"""The manual's examples, run. conformance/test_manual.py has those that need a framework."""

import os
import re
import shutil

import pytest
from PIL import Image

import recstream as rs
from manual import pages
from manual.inputs import prepare
from manual.reader import follow
from support.running import contents

RUNS = pages.runs(need=None)


def after_detection():
    with Image.open("sheet.png") as sheet:
        sheet.verify()
    assert {"label_map.pbtxt", "train-00000-of-00001"} < set(os.listdir("voc"))


def after_writing():
    for path in ("mnist/train", "mnist/train.h5"):
        assert [each["images"][0, 0] for each in rs.open(path)] == [n % 256 for n in range(1000)]
    assert {"train-images-idx3-ubyte", "train-labels-idx1-ubyte"} < set(os.listdir("mnist"))
    ours = {name for name in os.listdir("data") if "train" in name}
    assert ours == {"train-00000-of-00001", "_train.manifest.json"}
    with pytest.raises(FileExistsError):
        follow(RUNS["docs/guides/writing.md"][:1])


def after_photos():
    (job,) = [block for block in RUNS["docs/guides/photos.md"] if "imagenet" in block.code]
    before = contents("imagenet")
    follow([job])
    assert contents("imagenet") == before
    shutil.rmtree("imagenet")
    limited = "ulimit -n 16\n" + job.code.replace("--memory", "--workers 2 --memory")
    follow([job._replace(code=limited)])
    assert contents("imagenet") == before


def after_clusters():
    assert [record["n"] for record in rs.open("data/squares")] == list(range(10_000))
    follow(RUNS["docs/guides/stores.md"][:1])
    merged, alone = rs.open("data/train"), rs.open("objects://bucket/train")
    assert len(merged) == 100 and list(merged) == list(alone)


def leaves_an_idx_pair():
    assert {"train-images-idx3-ubyte", "train-labels-idx1-ubyte"} < set(os.listdir("data"))


# What a page's prose says of its examples' results.
CLAIMS = {
    "docs/guides/writing.md": after_writing,
    "docs/guides/photos.md": after_photos,
    "docs/guides/detection.md": after_detection,
    "docs/guides/clusters.md": after_clusters,
    "docs/reference/formats/idx.md": leaves_an_idx_pair,
    "docs/reference/converters/arrays.md": leaves_an_idx_pair,
    "docs/reference/converters/images.md": leaves_an_idx_pair,
}


@pytest.mark.parametrize("page", sorted({*RUNS, *CLAIMS}))
def test_page(page, tmp_path, monkeypatch, quick_syncs, objects):
    monkeypatch.chdir(tmp_path)
    prepare(tmp_path, RUNS[page])
    follow(RUNS[page])
    if page in CLAIMS:
        CLAIMS[page]()


@pytest.mark.parametrize("page", pages.PAGES)
def test_no_block_is_in_a_form_that_is_not_run(page):
    text = pages.read(page)
    assert not re.search(r"```|~~~|<pre|\n\n(    |\t) *\S", pages.prose(text))
    for fence in pages.FENCE.finditer(text):
        is_the_map = page == "docs/internals.md" and not fence["language"] and "->" in fence["code"]
        assert is_the_map or fence["language"] in ("python", "sh", "text", "json"), fence[0]
        if fence["language"] == "text":
            assert not re.search(r"^(\$ |>>> |import |recstream )", fence["code"], re.M), fence[0]


def test_each_excuse_is_for_one_block():
    blocks = [block for page in pages.PAGES for block in pages.parse(page, pages.read(page))]
    assert sorted(filter(None, map(pages.excuse, blocks))) == sorted(pages.NOT_RUN)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```python\nassert 1 == 2, 'untrue'\n```", "untrue"),
        ("- a list\n\n  ```python\n  assert 1 == 2, 'untrue'\n  ```", "untrue"),
        ("```python\nprint(12)  # 1\n```", "page:1 should print"),
        ("```python\nprint(2)\nprint(1)\n```\n\n```text\n1\n2\n```", "page:1 should print"),
        ("```python\nif __name__ == '__main__':\n    exit(3)\n```", "page:1 exited with 3"),
        ("\n```sh\nrecstream verify nothing\n```", "page:2: .* exited with 1"),
        ("```sh\nrecstream verify --no-such-option\n```", "exited with 2"),
        ("```sh\nfalse\ntrue\n```", "exited with 1"),
        ("```sh\njob=$(sbatch --array=0-1 --wrap '[ $SLURM_ARRAY_TASK_ID = 1 ]')\n```", "with 1"),
    ],
)
def test_a_wrong_block_fails(text, complaint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AssertionError, match=complaint):
        follow(pages.parse("page", text))
