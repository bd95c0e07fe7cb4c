"""Clean virtual environments, and what pyproject.toml says may go into them."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / "installs/programs"
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PYTHONS = [
    classifier.split()[-1]
    for classifier in PYPROJECT["project"]["classifiers"]
    if classifier.startswith("Programming Language :: Python :: 3.")
]
_SEARCH_PATHS = ("MYPYPATH", "PYTHONPATH")  # which could lead to the checkout
_VARIABLES = {
    **{name: value for name, value in os.environ.items() if name not in _SEARCH_PATHS},
    # These keep clients from looking for cloud hosts.
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def run(*command, cwd, **variables):
    """Returns what it printed."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env=_VARIABLES | variables,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if done.returncode:
        pytest.fail(f"{' '.join(map(str, command))}\n{done.stdout[-10_000:]}", pytrace=False)
    return done.stdout


def lowest(requirements):
    """Pins each to its declared minimum."""
    pins = []
    for requirement in map(Requirement, requirements):
        (minimum,) = (each.version for each in requirement.specifier if each.operator == ">=")
        requirement.specifier &= f"=={minimum}"
        pins.append(str(requirement))
    return pins


@functools.cache
def interpreter(version):
    """From PATH or pyenv. Skips the test when there is none."""
    name = f"python{version}"
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for found in filter(None, [shutil.which(name), *pyenv.glob(f"versions/*/bin/{name}")]):
        # A shim may be there without its Python, and Debian's Python without its pip.
        if not subprocess.run([found, "-c", "import ensurepip"], capture_output=True).returncode:
            return found
    pytest.skip(f"neither PATH nor pyenv has a {name} that can make environments")


class Environment:
    """Has at first only the pip that its Python comes with. Commands run outside the checkout."""

    def __init__(self, folder, version):
        self._folder = folder
        self.python = folder / "venv/bin/python"
        self.run(interpreter(version), "-m", "venv", "venv")

    def run(self, *command, **variables):
        return run(*command, cwd=self._folder, **variables)

    def pip(self, *arguments, **variables):
        # pip would cache the wheel that it builds from an sdist, and reuse it for a changed one.
        return self.run(self.python, "-m", "pip", "--no-cache-dir", *arguments, **variables)

    def install(self, *arguments, **variables):
        self.pip("install", "--no-compile", *arguments, **variables)
        self.pip("check")

    def run_offline(self, *arguments, **variables):
        """Runs Python with loopback alone."""
        loopback = ROOT / "conformance/loopback.py"
        return self.run(self.python, loopback, self.python, *arguments, **variables)

    def convert(self, photos):
        self.run(self.python, PROGRAMS / "smoke.py", photos)
