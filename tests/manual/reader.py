"""Does what a reader of the manual would: runs its blocks in order, in the current folder."""

import contextlib
import io
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from recstream._cli import main

# `sbatch` runs the tasks of an array in turn, and has finished them when it returns.
SHELL = f"""
export PYTHON={shlex.quote(sys.executable)}
recstream() {{ "$PYTHON" -m recstream "$@"; }}
sbatch() {{
    tasks=0
    for word; do case $word in --array=*) tasks=$(seq $(echo ${{word#*=}} | tr - ' ')); esac; done
    for SLURM_ARRAY_TASK_ID in $tasks; do eval "$word" >&2 || exit; done
    echo 1
}}
"""


def follow(blocks, python=None, preamble=""):
    """Fails if a block does, or does not print what its page says.

    To save time, blocks run in this process where they can, and Python's then share their names.
    Given `python` or a `preamble`, each Python block that needs a framework is a script of its own.
    A URL of S3 or GCS goes to the store of the `objects` fixture instead.
    """
    names = {"__name__": "manual"}
    for block in blocks:
        block = block._replace(code=re.sub(r"\b(s3a?|gc?s)://", "objects://", block.code))
        if block.language == "sh":
            output = _shell(block)
        elif (block.need and (python or preamble)) or "__main__" in block.code:
            script = preamble + block.code if block.need else block.code
            Path("script.py").write_text(script, encoding="utf-8")
            output = _child(block, [python or sys.executable, "script.py"])
        else:
            code = compile("\n" * block.line + block.code, block.page, "exec")
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(code, names)
            output = printed.getvalue()
        assert shows(output, block.shown), f"{block} should print {block.shown}, not:\n{output}"


def shows(output, lines):
    """Whether `output` has those lines, in that order. In them, `...` stands for anything."""
    rest = iter(output.replace(os.sep, "/").splitlines())
    patterns = (".*".join(map(re.escape, line.split("..."))) for line in lines)
    return all(any(re.fullmatch(pattern, line) for line in rest) for pattern in patterns)


def recstream(*arguments):
    """The exit code and the output."""
    with contextlib.redirect_stdout(io.StringIO()) as printed, pytest.raises(SystemExit) as ending:
        main(arguments)
    return ending.value.code, printed.getvalue()


def _shell(block):
    lines = block.code.replace("\\\n", "").splitlines()
    if not all(re.fullmatch(r"recstream ([\w ./:=,-]|'[^']*')*(#.*)?", line) for line in lines):
        if os.name != "posix":
            pytest.skip(f"{block} needs a POSIX shell")
        return _child(block, ["sh", "-ec", SHELL + block.code])
    output = ""
    for line in lines:
        status, printed = recstream(*shlex.split(line, comments=True)[1:])
        assert status == 0, f"{block}: `{line}` exited with {status}\n{printed}"
        output += printed
    return output


def _child(block, command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, f"{block} exited with {done.returncode}\n{done.stderr[-5000:]}"
    return done.stdout
