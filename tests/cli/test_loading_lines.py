"""The lines at the end of a conversion's summary. conformance/test_loaders.py runs them."""

import pytest

from support.folders import encoded
from support.samples import photo


@pytest.fixture
def run(cli, tmp_path):
    for name in ("cat/a.jpg", "cat/b.jpg", "dog/c.jpg", "dog/d.jpg"):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "photos" / name).write_bytes(encoded(photo(0, 8, 8), "JPEG"))
    return lambda *arguments: cli("convert", "images", "photos", *arguments)


def test_each_reader_gets_lines_that_can_be_pasted(run):
    printed = run("it's/train.tar", "--for", "wids,timm,energon,dali").out
    _, *sections = printed.split("# Load it with ")
    names = [section.partition("\n")[0] for section in sections]
    assert names == ["webdataset", "DALI", "wids", "timm", "Energon"]
    for section in sections:
        compile(section.partition("\n")[2], "pasted", "exec")
        assert "it's" in section


@pytest.mark.parametrize(
    ("arguments", "consumers"),
    [
        (["a"], []),
        (["a", "--for", "dali"], ["DALI"]),
        (["a.tar", "--dry-run"], []),
        (["a.tar", "--part", "0/2"], []),
        (["a.tar", "--for", "open_clip"], ["webdataset"]),  # open_clip would find no captions
    ],
)
def test_only_lines_that_work_are_given(run, arguments, consumers):
    assert list(run(*arguments, "--json").json["loading"]) == consumers


def test_splits(run):
    arguments = "{split}.tar", "--splits", "a=0.5,b=0.5", "--stratify", "--if-exists", "overwrite"
    assert run(*arguments).out.count("# Load it with") == 1
    for name, report in run(*arguments, "--json").json["splits"].items():
        assert f"/{name}.tar" in report["loading"]["webdataset"]
