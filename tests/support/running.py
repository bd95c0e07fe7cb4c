"""Small ways to run a writer and to look at what it left."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import recstream as rs
from recstream._formats import FORMATS
from support import oracle


def write(path, records, schema=None, **options):
    with rs.RecordWriter(path, schema, **options) as writer:
        for record in records:
            writer.write(record)
    return writer


def calls_in(function, *arguments):
    """Returns the number of Python function calls that `function` makes in this thread."""
    events = []
    sys.setprofile(lambda frame, event, argument: events.append(event))
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return events.count("call")


def numbered(count, start=0):
    return [{"id": number} for number in range(start, start + count)]


def ids_by_shard(writer):
    return [[example["id"][0] for example in oracle.examples(file)] for file in writer.files]


def contents(folder):
    """Every file below `folder`, by its relative name."""
    files = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def manifest(path):
    return json.loads(path.with_name(f"_{path.name}.manifest.json").read_text())


def rejects(path):
    lines = path.with_name(f"_{path.name}.rejects.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def command(script, *arguments):
    preamble = "import os, sys, time; import numpy as np; import recstream as rs\n"
    preamble += f"sys.path.append({str(Path(__file__).parents[1])!r})\n" + _registrations()
    return [sys.executable, "-c", preamble + textwrap.dedent(script), *map(str, arguments)]


def _registrations():
    """Returns code that registers, in a child process, the formats that a test has registered."""
    return "".join(
        f"import {kind.__module__} as module\n"
        f"from recstream._formats import register; register(module.{kind.__name__}())\n"
        for kind in map(type, FORMATS.values())
        if not kind.__module__.startswith("recstream.")
    )


def run(script, *arguments, check=True, **options):
    """Runs `script` in a new interpreter, with os, sys, time, np and rs imported."""
    result = subprocess.run(
        command(script, *arguments), capture_output=True, text=True, timeout=100, **options
    )
    assert not check or result.returncode == 0, result.stderr
    return result
