import functools
import shutil

import pytest
from PIL import Image

from environments import ROOT, Environment
from support.samples import has_real, photo, real


@pytest.fixture(scope="session")
def sdist():
    """The sdist that make built."""
    (found,) = ROOT.glob("build/wheel/*.tar.gz")
    return found


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A flat folder of real photos, or of generated ones if there are no real files."""
    folder = tmp_path_factory.mktemp("photos")
    if not has_real("bccd/JPEGImages"):
        for seed in range(12):
            Image.fromarray(photo(seed, 240, 320)).save(folder / f"{seed:02}.jpg")
        return folder
    for file in sorted(real("bccd/JPEGImages").glob("*.jpg"))[:40]:
        shutil.copy(file, folder)
    return folder


@pytest.fixture(scope="session")
def wheel_for(sdist, tmp_path_factory):
    """Returns the wheel for a version of Python, building it from the sdist at most once."""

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
