"""The lowest versions that pyproject.toml allows, and the newest TensorFlow."""

import shutil

import pytest

from environments import (
    EXTRAS,
    NEWEST,
    OLDEST,
    PREBUILT,
    PROGRAMS,
    PYPROJECT,
    ROOT,
    Environment,
    lowest,
)

LOWEST = [*PREBUILT, *lowest(PYPROJECT["project"]["dependencies"])]


@pytest.fixture(scope="module")
def lowest_wheel(sdist, tmp_path_factory):
    """Built with the lowest setuptools, Cython and NumPy."""
    folder = tmp_path_factory.mktemp("lowest")
    environment = Environment(folder, OLDEST)
    environment.install(*lowest(PYPROJECT["build-system"]["requires"]))
    environment.pip("wheel", "--no-deps", "--no-build-isolation", sdist)
    shutil.rmtree(folder / "venv")
    return next(folder.glob("*.whl"))


def test_lowest_dependencies(clean, photos, lowest_wheel):
    environment = clean(OLDEST)
    environment.install(lowest_wheel, *LOWEST)
    environment.convert(photos)


def test_lowest_dependencies_with_a_wheel_from_the_newest_numpy(clean, photos, wheel_for):
    environment = clean(OLDEST)
    environment.install(wheel_for(OLDEST), *LOWEST)
    environment.convert(photos)


@pytest.mark.parametrize("extra", EXTRAS)
def test_lowest_extra(extra, clean, lowest_wheel):
    environment = clean(OLDEST)
    environment.install(f"{lowest_wheel}[{extra}]", *LOWEST, *lowest(EXTRAS[extra]))
    if extra == "gcs":
        environment.install("gcp-storage-emulator")
    environment.use_extra("gcs_emulator" if extra == "gcs" else extra)


@pytest.mark.parametrize("which", ["lowest", "newest"])
def test_the_whole_suite(which, clean, wheel_for, request, tmp_path):
    if which == "lowest":
        python, wanted = OLDEST, [request.getfixturevalue("lowest_wheel"), *LOWEST]
    else:
        python, wanted = NEWEST, [wheel_for(NEWEST)]
    environment = clean(python)
    environment.install(*wanted, *PYPROJECT["dependency-groups"]["test"])
    options = ["-q", "--tb=short", "-n", "auto", "--maxprocesses", "8", "--dist", "worksteal"]
    options += ["--full", "-p", "no:cacheprovider", "--basetemp", tmp_path / "tests"]
    # Hundreds of the tests start a Python, and only the first should compile what it imports.
    environment.run_offline("-m", "pytest", ROOT / "tests", *options, PYTHONDONTWRITEBYTECODE="")


@pytest.mark.parametrize("first", ["recstream", "tensorflow"])
def test_beside_tensorflow(first, clean, photos, wheel_for, tmp_path):
    environment = clean(NEWEST)
    order = [wheel_for(NEWEST), "tensorflow"]
    if first == "tensorflow":
        order.reverse()
    for each in order:
        # TensorFlow 2.22 allows NumPy 2.6, but fails to import with it.
        environment.install(each, *(["numpy<2.6"] if each == "tensorflow" else []))
    # pip would rather take an old TensorFlow than fail.
    assert "Would install" not in environment.pip(
        "install", "--dry-run", "--upgrade", "--no-deps", "tensorflow"
    )
    environment.convert(photos)
    environment.run_offline(PROGRAMS / "with_tensorflow.py", photos)
