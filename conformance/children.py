"""Runs the scripts in `programs/` as child processes."""

import json
import os
import subprocess
import sys
from pathlib import Path


def start(program, *arguments, **environment):
    script = Path(__file__).parent / "programs" / program
    return subprocess.Popen(
        [sys.executable, script, *map(str, arguments)],
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1", **environment},
        text=True,
        **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
    )


def finish(process):
    """Lets a paused child continue and waits for it. Returns its last line, parsed as JSON."""
    try:
        out, err = process.communicate("\n", timeout=400)
    finally:
        process.kill()
    assert process.returncode == 0, err[-5000:]
    return json.loads(out.splitlines()[-1])


def start_payloads(path, count, size, pause_at=None, environment=None, **options):
    """Starts payloads.py. With `pause_at`, returns only when the child has paused."""
    pause = [] if pause_at is None else [pause_at]
    arguments = (path, count, size, json.dumps(options), *pause)
    process = start("payloads.py", *arguments, **environment or {})
    assert not pause or process.stdout.readline() == "paused\n", process.stderr.read()
    return process
