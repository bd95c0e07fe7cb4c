"""The manual's examples that need a framework. tests/manual runs all the others.

DALI is too large for CI. To run its example, install `nvidia-dali-cuda120` and `numpy` in a virtual
environment, `.venv-dali` or the one that RECSTREAM_DALI_ENV names. It needs no GPU.
"""

import os
import shutil
import sys
from pathlib import Path

import pytest

from manual import pages
from manual.inputs import prepare
from manual.reader import follow
from support.systems import require

pytestmark = pytest.mark.timeout(500)

LOCAL_RAY = (Path(__file__).parent / "programs/local_ray.py").read_text() + "start_local_ray()\n"
LOCAL_SPARK = (
    Path(__file__).parent / "programs/local_spark.py"
).read_text() + "start_local_spark()\n"


def environment(name):
    return Path(os.environ.get(f"RECSTREAM_{name.upper()}_ENV", pages.ROOT / f".venv-{name}"))


# A fixture for each of `pages.NEEDS`, which gives the options for `follow`.


@pytest.fixture
def tensorflow(monkeypatch):
    monkeypatch.setattr("tensorflow_datasets.core.utils.gcs_utils._is_gcs_disabled", True)
    return {}


@pytest.fixture
def torch():
    return {}


@pytest.fixture
def jax():
    return {"python": sys.executable}  # its threads would make later forks unsafe


@pytest.fixture
def datasets():
    return {}


@pytest.fixture
def mxnet():
    require("MXNet", (environment("mxnet") / "installed").exists())
    return {"python": environment("mxnet").absolute() / "bin/python"}


@pytest.fixture
def dali():
    require("DALI", environment("dali").exists())
    return {"python": environment("dali").absolute() / "bin/python"}


@pytest.fixture
def ray():
    return {"preamble": LOCAL_RAY}


@pytest.fixture
def spark():
    require("Java", shutil.which("java"))
    return {"preamble": LOCAL_SPARK}


@pytest.mark.parametrize(
    ("need", "page"), [(need, page) for need in pages.NEEDS for page in pages.runs(need)]
)
def test_page(need, page, request, tmp_path, monkeypatch):
    options, blocks = request.getfixturevalue(need), pages.runs(need)[page]
    monkeypatch.chdir(tmp_path)
    prepare(tmp_path, blocks)
    follow(blocks, **options)
