"""The simulated power loss of tests/contract notices a missing sync."""

import sys

import pytest

import recstream as rs
from support import power
from support.power import survive

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("run", "name", "which"),
    [
        ("new", "disk", 0),  # the output's folder, newly made
        ("new", "00000.data", 0),
        ("new", "rejects", -1),
        ("new", "manifest", 0),
        ("new", "journal", -1),  # the commit
        ("new", "_t.index", 0),
        ("new", "out", -2),  # the renamed files
        ("new", "out", -1),  # the renamed manifest
        ("overwrite", "out", 2),  # the old manifest's removal
        ("overwrite", "out", 3),  # the old files' removal
    ],
)
def test_without_any_one_of_these_syncs_it_fails(tmp_path, monkeypatch, run, name, which):
    format = "tfrecord" if run == "new" else "hdf5"  # making an index folder syncs once more
    with monkeypatch.context() as patch:
        patch.setattr(power, "check_recovery", lambda *arguments: None)
        syncs = survive(tmp_path / "listed", monkeypatch, format, run)
    ignored = [number for number, synced in enumerate(syncs) if synced == name][which]
    with pytest.raises((AssertionError, rs.CorruptDataError, pytest.fail.Exception)):
        survive(tmp_path / "broken", monkeypatch, format, run, ignored)
