import subprocess
import sys
from pathlib import Path

import pytest

from support import oracle

DEMO = Path(__file__).parents[2] / "examples" / "demo.py"


@pytest.mark.slow
def test_the_demo_may_be_run_twice(tmp_path):
    for _ in range(2):
        shown = subprocess.check_output([sys.executable, DEMO, tmp_path], text=True)
        assert "602 records in 4 files" in shown
    assert len(oracle.examples(sorted(tmp_path.glob("dataset/train*")))) == 602
