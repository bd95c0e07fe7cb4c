"""Clean virtual environments, and what pyproject.toml says may go into them."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from support.systems import require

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
OLDEST, NEWEST = PYTHONS[0], PYTHONS[-1]
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
# Optimising takes most of a build's time, and the tests of the wheels cover optimised builds.
QUICKLY = {"RECSTREAM_BUILD_FLAGS": "-O0"}
# No dependency may need a compiler. PySpark is published only as an sdist, of pure Python.
PREBUILT = ["--only-binary=:all:", "--no-binary=pyspark"]

_SEARCH_PATHS = ("MYPYPATH", "PYTHONPATH")  # These could make a test import from the checkout.
_VARIABLES = {
    **{name: value for name, value in os.environ.items() if name not in _SEARCH_PATHS},
    # These keep clients from looking for cloud hosts.
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def run(*command, cwd, **variables):
    """Runs a command and returns its output. Fails the test if the command fails."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env=_VARIABLES | variables,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if done.returncode:
        pytest.fail(f"{' '.join(map(str, command))}\n{done.stdout}", pytrace=False)
    return done.stdout


def lowest(requirements):
    """Pins each requirement to its declared minimum."""
    pins = []
    for requirement in map(Requirement, requirements):
        (minimum,) = (each.version for each in requirement.specifier if each.operator == ">=")
        requirement.specifier &= f"=={minimum}"
        pins.append(str(requirement))
    return pins


@functools.cache
def interpreter(version: str) -> Path | str:
    """Finds a Python such as "3.14", or "3.14t" for its free-threaded build.

    It looks in PATH and pyenv, and then installs one from conda-forge. If there is no micromamba
    to do that with, it skips the test.
    """
    name, is_free = f"python{version}", version.endswith("t")
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    prefix = ROOT / f".venv-{name}"
    places = [shutil.which(name), *pyenv.glob(f"versions/*/bin/{name}")]
    # A shim may exist without its Python, and Debian's Python without pip. A free-threaded build
    # may also be installed under the name that has no "t".
    probe = f"import ensurepip, sys; assert ('t' in sys.abiflags) == {is_free}"
    for found in filter(None, [*places, *prefix.glob("bin/python")]):
        if not subprocess.run([found, "-c", probe], capture_output=True).returncode:
            return found
    if not shutil.which("micromamba"):
        pytest.skip(f"found no {name} that can make environments, and no micromamba to install it")
    package = f"python-freethreading={version[:-1]}" if is_free else f"python={version}"
    options = ["--yes", "--prefix", prefix, "--channel", "conda-forge"]
    run("micromamba", "create", *options, package, cwd=ROOT)
    return prefix / "bin/python"


class Environment:
    """A new virtual environment with only pip in it. Its commands run outside the checkout."""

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

    def use_extra(self, extra: str) -> None:
        """Writes a small dataset with the libraries of that extra, and reads it back."""
        if extra == "s3":
            require("SeaweedFS", (ROOT / ".venv-seaweedfs/installed").exists())
        if extra == "spark":
            require("Java", shutil.which("java"))
        helpers = os.pathsep.join(str(ROOT / folder) for folder in ("conformance", "tests"))
        self.run_offline(PROGRAMS / "extras.py", extra, PYTHONPATH=helpers)
