"""Checks the rules of docs/internals.md that no other linter covers. Run it on src/recstream.

- Outside `_formats`, no code compares with a format's name or suffix, or uses one as a key.
- No package imports another package's private name, or uses one of its private attributes.
- Cython modules respect the layers. import-linter checks this only for Python modules.
- `spelled` is given only a literal, so that a user's text is never mistaken for an option.
"""

from __future__ import annotations

import ast
import importlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, product
from pathlib import Path
from typing import Any

_FORMATS = "_formats"
_OF_NAMED_TUPLES = ("_asdict", "_fields", "_make", "_replace")
_TESTING_METHODS = ("get", "startswith", "endswith", "__eq__", "__contains__")
# Matches the private members that a Cython class declares or assigns.
_CYTHON_MEMBER = re.compile(r"(?:self\.|cdef .*|def )(_[a-z]\w*)")
_CYTHON_IMPORT = re.compile(r"^\s*from recstream(?:\.| c?import )(\w+)", re.MULTILINE)


def findings(root: Path) -> list[str]:
    trees = {path: ast.parse(path.read_text("utf-8")) for path in sorted(root.rglob("*.py"))}
    names = {name for path, tree in trees.items() for name in _format_names(root, path, tree)}
    owners = defaultdict(set)
    for path, tree in trees.items():
        for member in _members(tree):
            owners[member].add(_package(root, path))
    for path in root.rglob("*.pyx"):
        for member in _CYTHON_MEMBER.findall(path.read_text("utf-8")):
            owners[member].add(_package(root, path))
    return [
        f"{path}:{node.lineno}: {problem}"
        for path, tree in trees.items()
        for node in ast.walk(tree)
        for problem in _problems(node, root, _package(root, path), names, owners)
    ]


def cython_findings(root: Path, contracts: list[dict[str, Any]]) -> list[str]:
    """Checks Cython imports against import-linter's "layers" and "forbidden" `contracts`."""
    forbidden: set[tuple[str, str]] = set()
    for contract in contracts:
        if contract["type"] == "layers":
            rows = [row.split(" | ") for row in contract["layers"]]
            for number, row in enumerate(rows):
                forbidden.update(product(row, chain(*rows[: number + 1])))
        elif contract["type"] == "forbidden":
            sides = contract["source_modules"], contract["forbidden_modules"]
            forbidden.update(product(*([name.split(".")[1] for name in side] for side in sides)))
    return [
        f"{path}: imports {other}, against the layers"
        for path in sorted(root.rglob("*.p[xy][dx]"))
        for other in _CYTHON_IMPORT.findall(path.read_text("utf-8"))
        if other != (package := _package(root, path)) and (package, other) in forbidden
    ]


def _problems(
    node: ast.AST, root: Path, package: str, names: set[str], owners: dict[str, set[str]]
) -> Iterator[str]:
    if package != _FORMATS:
        for name in sorted(names.intersection(_tested_literals(node))):
            yield f"tests for the format {name!r}; ask the Format what it can do"
        sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
        if any("DEFAULT" in ast.unparse(side).split(".") for side in sides):
            yield "tests for the default format; ask the Format what it can do"
    if isinstance(node, ast.ImportFrom) and (node.module or "").startswith(f"{root.name}."):
        steps = node.module.split(".")[1:]
        for name in (alias.name for alias in node.names if steps[0] != package):
            if _is_private(name):
                yield f"imports the private {name} of {steps[0]}"
    if (member := _reached(node)) and owners.get(member) and package not in owners[member]:
        yield f"reaches for the private {member} of {', '.join(sorted(owners[member]))}"
    is_spelled = isinstance(node, ast.Call) and getattr(node.func, "id", None) == "spelled"
    if is_spelled and not isinstance(node.args[0], ast.Constant):
        yield "gives spelled() more than a literal; join the rest to it with +"


def _package(root: Path, path: Path) -> str:
    return Path(path.relative_to(root).parts[0]).stem


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__") and name not in _OF_NAMED_TUPLES


def _format_names(root: Path, path: Path, tree: ast.Module) -> Iterator[str]:
    """Yields format names and suffixes: any `name` or `suffixes` of a class under `_formats`."""
    classes = (node for node in tree.body if isinstance(node, ast.ClassDef))
    for kind in classes if _package(root, path) == _FORMATS else ():
        for node in kind.body:
            target = ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else None
            if target in ("name", "suffixes"):
                yield from _texts([node.value, *getattr(node.value, "elts", ())])


def _members(tree: ast.Module) -> Iterator[str]:
    """Yields the names that a module, its classes and their instances define."""
    for node in ast.walk(tree):
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and _is_own(node):
            yield node.attr


def _is_own(node: ast.Attribute) -> bool:
    return ast.unparse(node.value) in ("self", "cls", "super()")


def _reached(node: ast.AST) -> str | None:
    """Returns the private attribute of another object that `node` uses, or None."""
    name = None
    if isinstance(node, ast.Attribute) and not _is_own(node):
        name = node.attr
    elif isinstance(node, ast.Call) and getattr(node.func, "id", None) in ("getattr", "hasattr"):
        name = getattr(node.args[1], "value", None)
    return name if isinstance(name, str) and _is_private(name) else None


def _tested_literals(node: ast.AST) -> Iterator[str]:
    """Yields the strings that `node` compares with or looks up, lowercased, with no leading dot."""
    tested: list[ast.expr | None] = []
    if isinstance(node, ast.Compare):
        tested = [node.left, *node.comparators]
    elif isinstance(node, ast.MatchValue):
        tested = [node.value]
    elif isinstance(node, ast.Subscript):
        tested = [node.slice]
    elif isinstance(node, ast.Dict):
        tested = list(node.keys)
    elif isinstance(node, (ast.Tuple, ast.List, ast.Set)):
        tested = list(node.elts)
    elif isinstance(node, ast.Call) and getattr(node.func, "attr", None) in _TESTING_METHODS:
        tested = list(node.args[:1])
    yield from _texts(tested)


def _texts(nodes: list[ast.expr | None]) -> Iterator[str]:
    for each in nodes:
        if isinstance(each, ast.Constant) and isinstance(each.value, str):
            yield each.value.lower().removeprefix(".")


if __name__ == "__main__":
    tomllib = importlib.import_module("tomllib" if sys.version_info >= (3, 11) else "tomli")
    settings = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["tool"]["importlinter"]
    found = findings(Path(sys.argv[1])) + cython_findings(Path(sys.argv[1]), settings["contracts"])
    print("\n".join(found or ["The seams are kept."]))
    sys.exit(bool(found))
