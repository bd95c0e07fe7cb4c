"""Names that differ only in case: two files on most of Linux, and one on Windows and macOS."""

import os

import pytest

import recstream as rs
from recstream._io.local import LocalFolder
from support.running import contents, numbered, write


@pytest.fixture
def blind(tmp_path, monkeypatch):
    """A folder that finds a name in any case, if the file has it in lower case."""
    real = LocalFolder.identity
    monkeypatch.setattr(
        LocalFolder, "identity", lambda self, name: real(self, name) or real(self, name.lower())
    )
    return tmp_path


@pytest.mark.parametrize("if_exists", ["error", "overwrite"])
@pytest.mark.parametrize("options", [{}, {"shard_records": 1}], ids=str)
@pytest.mark.parametrize("manifest", [True, False])
def test_a_dataset_is_not_replaced_under_another_spelling(blind, manifest, options, if_exists):
    write(blind / "train", numbered(2), **options)
    if not manifest:
        os.remove(blind / "_train.manifest.json")
    before = contents(blind)
    with pytest.raises(FileExistsError, match="which this file system treats as"):
        write(blind / "Train", numbered(2, 5), if_exists=if_exists, **options)
    assert before.items() <= contents(blind).items()


def test_where_case_tells_files_apart_both_are_written(tmp_path):
    write(tmp_path / "train", numbered(1))
    if os.path.exists(tmp_path / "Train"):
        assert list(rs.open(tmp_path / "Train")) == numbered(1)
    else:
        write(tmp_path / "Train", numbered(2))
        assert [len(rs.open(tmp_path / name)) for name in ("train", "Train")] == [1, 2]
