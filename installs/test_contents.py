"""What the sdist and the wheel hold. Quick, since make has built both and installed the wheel."""

import importlib.metadata
import shutil
import sys
import tarfile
import zipfile

import pytest

import recstream as rs
from environments import PROGRAMS, ROOT, run


def sources(*suffixes):
    files = (ROOT / "src/recstream").rglob("*")
    return {file.relative_to(ROOT / "src").as_posix() for file in files if file.suffix in suffixes}


def without_suffix(names, suffix):
    return {name.partition(".")[0] for name in names if name.endswith(suffix)}


@pytest.fixture(scope="module")
def in_wheel(sdist):
    (wheel,) = sdist.parent.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if ".dist-info/" not in name}


@pytest.fixture(scope="module")
def in_sdist(sdist):
    with tarfile.open(sdist) as archive:
        return {member.name.partition("/")[2] for member in archive if member.isfile()}


def test_the_wheel_has_the_modules_and_their_types_and_nothing_else(in_wheel):
    expected = sources(".py", ".pyi") | {"recstream/py.typed"}
    assert {name for name in in_wheel if not name.endswith(".so")} == expected
    assert without_suffix(in_wheel, ".so") == without_suffix(sources(".pyx"), ".pyx")


def test_each_compiled_module_has_a_stub(in_wheel):
    assert without_suffix(in_wheel, ".so") <= without_suffix(in_wheel, ".pyi")


def test_the_sdist_has_the_sources_and_nothing_that_was_generated(in_sdist):
    assert not [name for name in in_sdist if name.startswith("build/") or name.endswith(".pyc")]
    package = {name.removeprefix("src/") for name in in_sdist if name.startswith("src/recstream/")}
    assert package == sources(".py", ".pyi", ".pyx", ".pxd", ".c", ".h", ".typed")


def test_the_sdist_has_what_the_tests_need(sdist, in_sdist):
    # A new test does not make `make` build again.
    needed = {
        file.relative_to(ROOT).as_posix()
        for folder in ("tests", "examples", "docs")
        for file in (ROOT / folder).rglob("*")
        if file.is_file()
        and file.stat().st_ctime < sdist.stat().st_mtime
        and file.parent.name != "__pycache__"
    }
    assert "tests/conftest.py" in in_sdist and "Makefile" in in_sdist
    assert needed <= in_sdist


def test_the_version_is_that_of_the_package():
    assert importlib.metadata.version("recstream") == rs.__version__


def test_strict_mypy_sees_the_installed_types(tmp_path):
    shutil.copy(PROGRAMS / "typed.py", tmp_path)
    run(sys.executable, "-m", "mypy", "--strict", "typed.py", cwd=tmp_path)
