import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from support import oracle
from support.folders import encoded, tree
from support.samples import photo

DEMO = Path(__file__).parents[2] / "examples" / "demo.py"


def python(*arguments: str | Path) -> str:
    return subprocess.check_output([sys.executable, *arguments], text=True)


def follow(shown: str, work: Path) -> str:
    """Checks the files that the demo names, and returns what its last lines print when run."""
    for name, words in {"load_torch.py": "DataLoader(", "load_tf.py": "TFRecordDataset("}.items():
        program = (work / name).read_text()
        assert name in shown and words in program
        compile(program, name, "exec")
    ending = shown.partition("$ recstream preview")[2].partition("\n")[2]
    assert str(work / "preview.png") in ending
    with Image.open(work / "preview.png") as preview:
        assert preview.format == "PNG"
    return python("-c", ending[ending.index("import recstream") :])


@pytest.mark.slow
def test_the_demo_may_be_run_twice(tmp_path: Path) -> None:
    for _ in range(2):
        shown = python(DEMO, tmp_path)
        assert "602 records in 4 files" in shown
    assert len(oracle.examples(sorted(tmp_path.glob("dataset/train*")))) == 602
    assert follow(shown, tmp_path) == "602 (240, 320, 3)\n"


def test_the_demo_on_a_folder_without_classes(tmp_path: Path) -> None:
    images = tree(tmp_path / "images", {f"{seed}.jpg": encoded(photo(seed)) for seed in range(3)})
    work = tmp_path / "Zoë's demo"
    assert follow(python(DEMO, work, images), work) == "3 (48, 64, 3)\n"


def test_the_demo_stops_at_a_command_that_fails(tmp_path: Path) -> None:
    command = [sys.executable, DEMO, tmp_path, tmp_path / "missing"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode and "missing" in done.stderr and "Traceback" not in done.stderr
    assert "preview" not in done.stdout
