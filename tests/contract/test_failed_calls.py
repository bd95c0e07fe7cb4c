"""Each system call fails in turn, and a resume still ends with the bytes of a clean run."""

import errno
import threading

import psutil
import pytest

import recstream as rs
from contract.dealing import share
from recstream._commit.staging import Staging
from support.jobs import convert, prepare, published
from support.running import contents


@pytest.mark.sweep(most=3)
@pytest.mark.parametrize("run", ["new", "overwrite", "resume"])
@pytest.mark.parametrize("once", [True, False], ids=["once", "from then on"])
def test_every_call(tmp_path, faults, monkeypatch, sample, format, run, once):
    opened = []
    enter = rs.RecordWriter.__enter__
    monkeypatch.setattr(rs.RecordWriter, "__enter__", lambda self: opened.append(1) or enter(self))

    # The files that describe the folder are rebuilt from the manifests, as the last step.
    described, describe = [], Staging._describe_folder
    monkeypatch.setattr(
        Staging,
        "_describe_folder",
        lambda *args: describe(*args) or described.append(len(faults.log)),
    )

    convert(tmp_path / "clean", format, "error")
    new = contents(tmp_path / "clean")
    if_exists = prepare(tmp_path / "counted", format, run)
    old = published(tmp_path / "counted")
    faults.log.clear()
    convert(tmp_path / "counted", format, if_exists)
    calls = list(faults.log)
    last_needed = described[-1] - 1
    assert ("fsync", "counted") not in calls[last_needed + 1 :]
    descriptors, threads = psutil.Process().num_fds(), threading.active_count()

    for number, call in sample(share(enumerate(calls), format), kind=lambda case: case[1][0]):
        folder = tmp_path / str(number)
        prepare(folder, format, run)
        opened.clear()
        faults.fail_at(number, once)
        if number <= last_needed:
            with pytest.raises(OSError) as caught:
                convert(folder, format, if_exists)
            assert caught.value.errno == errno.EIO, call
        else:  # everything is on stable storage, and only the staging folder remains
            convert(folder, format, if_exists)
        faults.heal()
        assert psutil.Process().num_fds() == descriptors, call
        assert threading.active_count() == threads, call
        left = published(folder)
        assert left.items() <= old.items() or left.items() <= new.items(), call
        assert left in (old, new) or "_t.manifest.json" not in left, call
        try:
            convert(folder, format, "resume")
        except rs.ExistsError:
            # A writer that failed to open may have left no sign that it was to overwrite.
            assert run == "overwrite" and not opened and published(folder) == old, call
            convert(folder, format, "overwrite")
        assert contents(folder) == new, call
