"""Runs one target under libFuzzer: `run.py TARGET [FLAG... | FILE]`. Start it with fuzz.sh.

A target is a module with `seeds()`, which yields first inputs, and `check(data)`, which raises
if recstream mishandles one.
"""

import importlib
import os
import sys
import warnings
from pathlib import Path

import atheris

LIMITS = [
    "-max_len=2048",
    "-len_control=20",
    "-timeout=20",
    "-malloc_limit_mb=64",
    "-detect_leaks=0",
]


def main(name, *arguments):
    output = Path(__file__).parents[1] / "build" / "fuzz" / name
    corpus = output / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    with atheris.instrument_imports(include=["recstream"]):
        target = importlib.import_module(f"targets.{name}")
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    if not any(map(os.path.isfile, arguments)):
        arguments = (*arguments, str(corpus))
    warnings.simplefilter("error")
    flags = [*LIMITS, f"-artifact_prefix={output}/", "-print_final_stats=1", *arguments]
    atheris.Setup([sys.argv[0], *flags], target.check)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
