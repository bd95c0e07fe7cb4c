"""The checks of `make lint` that are our own can fail."""

import runpy
from pathlib import Path

import pytest

SEAMS = runpy.run_path(str(Path(__file__).parents[1] / "lint" / "seams.py"))
findings = SEAMS["findings"]

FORMAT = """
_TABLE = {"toy": 1}

class Toy:
    name = "toy"
    suffixes = (".plaything",)

    def __init__(self):
        self._secret = self.name == "toy"
"""


def lint(root, line):
    for name, text in {"_formats/toy.py": FORMAT, "convert/user.py": line}.items():
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text(text)
    return findings(root)


@pytest.mark.parametrize(
    "line",
    [
        'format == "toy"',
        '"TOY" != format.name.upper()',
        'format in ("toy", "other")',
        'NAMES = {"toy"}',
        'keys = {"toy": "image"}[format]',
        'FORMATS["toy"]',
        'path.endswith(".plaything")',
        "format is DEFAULT",
        "format.name == DEFAULT.name",
        'match format:\n    case "toy":\n        pass',
        "toy._secret",
        "writer.toy._secret = 1",
        'getattr(toy, "_secret", None)',
        "toy._TABLE",
        "from project._formats.toy import _TABLE",
        'spelled(f"{path} needs {{size}}")',
    ],
)
def test_a_breach_is_found(tmp_path, line):
    (found,) = lint(tmp_path / "project", line)
    assert found.startswith(f"{tmp_path / 'project/convert/user.py'}:")


@pytest.mark.parametrize(
    "line",
    [
        'write(format="toy")',
        "from project._formats.toy import Toy",
        "class Own:\n    def f(self, other):\n        self._mine = other._mine",
        "row._asdict()",
        'spelled("needs {size}")',
    ],
)
def test_what_is_allowed(tmp_path, line):
    assert lint(tmp_path / "project", line) == []


@pytest.mark.parametrize(
    ("line", "allowed"),
    [
        ("from recstream._low.a cimport b", True),
        ("from recstream._middle cimport b", True),
        ("from recstream._high.a cimport b", False),
        ("    from recstream import _beside", False),
        ("from recstream._banned.a import b", False),
    ],
)
def test_cython_keeps_the_layers(tmp_path, line, allowed):
    (tmp_path / "_middle").mkdir()
    (tmp_path / "_middle" / "a.pyx").write_text(line)
    layers = {"type": "layers", "layers": ["_high", "_middle | _beside", "_banned", "_low"]}
    ban = {"source_modules": ["r._middle"], "forbidden_modules": ["r._banned"]}
    found = SEAMS["cython_findings"](tmp_path, [layers, {"type": "forbidden", **ban}])
    assert len(found) == (0 if allowed else 1)
