import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import recstream as rs
from support.errors import raises
from support.running import contents

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "cache.py"


def test_it_builds_resumes_or_does_nothing(tmp_path):
    cached, loaded = runpy.run_path(EXAMPLE)["cached"], []

    def load(number):
        loaded.append(number)
        return {"id": number}

    def crash(number):
        return {"id": number} if number < 250 else sys.exit()

    with pytest.raises(SystemExit):
        cached(tmp_path / "t", range(300), crash, "1")
    with pytest.raises(rs.IncompleteError):
        rs.open(tmp_path / "t")
    for _ in range(2):
        dataset = cached(tmp_path / "t", range(300), load, "1")
        assert [record["id"] for record in dataset] == list(range(300))
        assert sorted(loaded) == list(range(250, 300))
    with raises(rs.ExistsError, differs=("metadata", "version")):
        cached(tmp_path / "t", range(300), load, "2")


@pytest.mark.slow
def test_several_processes_at_once(tmp_path):
    expected = f"1000 records, the last with id 999{os.linesep}".encode()

    def start(folder):
        return subprocess.Popen([sys.executable, EXAMPLE, folder], stdout=subprocess.PIPE)

    for process in [start(tmp_path / "alone"), *(start(tmp_path / "shared") for _ in range(4))]:
        assert process.communicate(timeout=100)[0] == expected
    assert contents(tmp_path / "shared") == contents(tmp_path / "alone")


def test_the_manual_shows_the_same_function():
    source = EXAMPLE.read_text()
    function = source[source.index("    options = ") : source.index("\n\n\ndef features")]
    assert function in (ROOT / "docs" / "guides" / "hdf5-cache.md").read_text()
