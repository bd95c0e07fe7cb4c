import functools
import shutil

import pytest

from environments import ROOT, Environment
from support.samples import real


@pytest.fixture(scope="session")
def sdist():
    """As make built it."""
    (found,) = ROOT.glob("build/wheel/*.tar.gz")
    return found


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for file in sorted(real("bccd/JPEGImages").glob("*.jpg"))[:40]:
        shutil.copy(file, folder)
    return folder


@pytest.fixture(scope="session")
def wheel_for(sdist, tmp_path_factory):
    """Gives the wheel for a version of Python, which is built from the sdist at most once."""

    @functools.cache
    def wheel_for(version):
        tag = f"cp{version.replace('.', '')}"
        if found := next(sdist.parent.glob(f"*-{tag}-{tag}-*.whl"), None):
            return found
        folder = tmp_path_factory.mktemp(tag)
        Environment(folder, version).pip("wheel", "--no-deps", sdist)
        shutil.rmtree(folder / "venv")
        return next(folder.glob("*.whl"))

    return wheel_for


@pytest.fixture
def clean(tmp_path):
    """Makes the test's environment. It may take gigabytes, so it is not kept."""
    yield functools.partial(Environment, tmp_path)
    shutil.rmtree(tmp_path / "venv", ignore_errors=True)
