import json
import os
import re
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout, suppress
from typing import NamedTuple

import pytest

from recstream._cli import main


class Done(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, in an empty folder. Unexpected exceptions propagate."""
    monkeypatch.chdir(tmp_path)
    for name in ("FORCE_COLOR", "GITHUB_ACTIONS", "PY_COLORS"):
        monkeypatch.delenv(name, raising=False)

    def run(*args, status=0):
        with pytest.raises(SystemExit) as ending:
            main(list(map(str, args)))
        done = Done(*capsys.readouterr())
        assert ending.value.code == status, done
        return done

    return run


@pytest.fixture
def terminal():
    """Calls a function with stdout and stderr on a real terminal, and returns the output."""
    termios = pytest.importorskip("termios")
    fcntl = pytest.importorskip("fcntl")

    def read(screen):
        shown = b""
        # Linux signals EOF with EIO.
        with open(screen, "rb", buffering=0) as file, suppress(OSError):
            while data := file.read(4096):
                shown += data
        return re.sub(r"\x1b\[[\d;?]*[a-zA-Z]|\r", "", shown.decode())

    def run(columns, function):
        screen, device = os.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        with ThreadPoolExecutor(1) as reader:
            shown = reader.submit(read, screen)
            with (
                open(device, "w", encoding="utf-8") as file,
                redirect_stdout(file),
                redirect_stderr(file),
            ):
                function()
            return shown.result()

    return run


@pytest.fixture
def on_a_terminal(cli, terminal, monkeypatch):
    """Like `cli`, but on a terminal with the given number of columns."""

    def run(columns, *args, status=0):
        monkeypatch.setattr(sys, "argv", ["recstream", *args])
        return terminal(columns, lambda: cli(*args, status=status))

    return run
