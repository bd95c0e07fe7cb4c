"""The manual's pages, and the fenced blocks in them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(p.relative_to(ROOT).as_posix() for p in ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^(?P<indent> *)```(?P<language>.*)\n(?P<code>(?:.*\n)*?)(?P=indent)```$", re.M)

# A section whose code matches one of these is run by conformance/test_manual.py.
NEEDS = {
    "tensorflow": r"^(import|from) tensorflow",
    "torch": r"^(import|from) torch",
    "jax": r"^(import|from) jax",
    "mxnet": r"^(import|from) mxnet",
    "dali": r"^(import|from) nvidia",
    "datasets": r"^(import|from) datasets\b",
    "spark": r"^(import|from) pyspark\b",
    "ray": r"^(import|from) ray\b",
}

# The only blocks that no test runs, by their page and their start.
NOT_RUN = {
    ("README.md", "pip install"): "needs a package index; `make installs` tries each way",
    ("README.md", "make demo"): "would run this suite; tests/cli/test_demo.py runs the demo",
}


class Block(NamedTuple):
    page: str
    line: int
    language: str
    code: str
    shown: list[str]  # the lines that the page says it prints
    need: str | None  # a key of NEEDS

    def __str__(self):
        return f"{self.page}:{self.line}"


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose(text):
    """`text` with its fenced blocks blanked, and all else in the same place."""
    return FENCE.sub(lambda fence: re.sub(".", " ", fence[0]), text)


def parse(page, text):
    """Every python and sh block.

    Its output is stated by a comment after a `print`, or by a text block directly after it.
    """
    starts = [0, *(heading.start() for heading in re.finditer("^## ", prose(text), re.M))]
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        fences = [f for f in FENCE.finditer(text, start, end) if f["language"] in ("python", "sh")]
        codes = [re.sub(f"(?m)^{fence['indent']}", "", fence["code"]) for fence in fences]
        need = next((n for n, sign in NEEDS.items() if re.search(sign, "".join(codes), re.M)), None)
        for fence, code in zip(fences, codes, strict=True):
            shown = re.findall(r"^ *print\(.*\)  # (.*)", code, re.M)
            after = FENCE.match(text, fence.end() + 2)
            if after and after["language"] == "text":
                shown += after["code"].splitlines()
            line = text.count("\n", 0, fence.start()) + 1
            yield Block(page, line, fence["language"], code, shown, need)


def excuse(block):
    """Its key in NOT_RUN, if it has one."""
    return next((k for k in NOT_RUN if k[0] == block.page and block.code.startswith(k[1])), None)


def runs(need):
    """For each page, its blocks with that need, after the earlier blocks that need nothing."""
    found = {}
    for page in PAGES:
        blocks = [b for b in parse(page, read(page)) if b.need in (need, None) and not excuse(b)]
        while blocks and blocks[-1].need != need:
            blocks.pop()
        if blocks:
            found[page] = blocks
    return found
