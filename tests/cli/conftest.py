import json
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
    """Runs a command in this process, in an empty folder. A bug in it raises."""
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
