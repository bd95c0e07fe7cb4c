"""Each way to install, on each Python, with the newest dependencies."""

import pytest

from environments import PYTHONS, ROOT

pytestmark = pytest.mark.parametrize("python", PYTHONS)

# Optimizing takes most of a build's time, and the wheels have that covered.
QUICKLY = {"RECSTREAM_BUILD_FLAGS": "-O0"}


def test_wheel(python, clean, photos, wheel_for):
    environment = clean(python)
    environment.install("--only-binary", ":all:", wheel_for(python))
    environment.convert(photos)


def test_sdist(python, clean, photos, sdist):
    environment = clean(python)
    environment.install(sdist, **QUICKLY)
    environment.convert(photos)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git checkout")
def test_git(python, clean, photos):
    """Of the last commit, without any change since."""
    environment = clean(python)
    environment.install(f"git+{ROOT.as_uri()}", **QUICKLY)
    environment.convert(photos)
