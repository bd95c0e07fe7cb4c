"""The core relies on the GIL, so a free-threaded Python must enable it or refuse the import."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from environments import NEWEST, PROGRAMS, PYPROJECT, QUICKLY, Environment

TRY_TWICE = """
for _ in range(2):
    try:
        import recstream.convert
    except ImportError as error:
        print(error)
"""


@pytest.fixture(scope="module")
def environment(sdist: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Environment]:
    """Has no simplejpeg, whose only release for this Python downloads sources as it builds."""
    folder = tmp_path_factory.mktemp("free-threaded")
    environment = Environment(folder, f"{NEWEST}t")
    needed = [each for each in PYPROJECT["project"]["dependencies"] if "simplejpeg" not in each]
    environment.pip("install", "--no-compile", "--only-binary=:all:", *needed)
    environment.pip("install", "--no-compile", "--no-deps", sdist, **QUICKLY)
    yield environment
    shutil.rmtree(folder / "venv")


def test_importing_enables_the_gil_with_a_warning(environment: Environment) -> None:
    shown = environment.run(environment.python, PROGRAMS / "threads.py")
    assert "RuntimeWarning" in shown and "to load module 'recstream." in shown
    assert shown.startswith("GIL before: False\n") and shown.endswith("GIL after: True\n")


def test_there_is_no_warning_if_the_gil_is_forced_on(environment: Environment) -> None:
    shown = environment.run(environment.python, PROGRAMS / "threads.py", PYTHON_GIL="1")
    assert shown == "GIL before: True\nGIL after: True\n"


@pytest.mark.parametrize(
    ("options", "variables"), [(["-X", "gil=0"], {}), ([], {"PYTHON_GIL": "0"})], ids=["-X", "env"]
)
def test_importing_fails_if_the_gil_is_forced_off(
    environment: Environment, options: list[str], variables: dict[str, str]
) -> None:
    shown = environment.run(environment.python, *options, "-c", TRY_TWICE, **variables)
    assert shown.count("recstream needs the GIL, but PYTHON_GIL=0 or -X gil=0") == 2
