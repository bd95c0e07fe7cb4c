"""Writes to a real `rclone mount` of a local folder, in a temporary mount namespace."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.systems import require

HERE = Path(__file__).parent
RCLONE = shutil.which("rclone", path=str(HERE.parent / ".venv-seaweedfs/bin"))


@pytest.mark.parametrize("cache", ["off", "writes"])
def test_rclone(tmp_path, cache):
    apart = ["unshare", "--mount", "--map-root-user"]
    require("SeaweedFS", RCLONE)  # `make conformance` installs the two together
    if not (shutil.which("fusermount3") and shutil.which("unshare")):
        pytest.skip("needs fusermount3 and unshare")
    if subprocess.run([*apart, "sh", "-c", ": <>/dev/fuse"]).returncode:
        pytest.skip("FUSE is not allowed here")
    program = [sys.executable, HERE / "programs/on_a_mount.py", RCLONE, cache]
    done = subprocess.run(
        [*apart, *program], cwd=tmp_path, capture_output=True, text=True, timeout=110
    )
    assert done.returncode == 0, done.stderr
    refused = ["idx", "hdf5", "copy"] if cache == "off" else []
    assert json.loads(done.stdout) == {"same": ["tfrecord", "idx", "hdf5"], "refused": refused}
