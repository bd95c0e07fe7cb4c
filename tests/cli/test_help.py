"""Every command's help and examples, and the errors for a mistaken command line."""

import re
import shlex
from pathlib import Path

import pytest
import typer

import recstream as rs
from recstream._cli.app import app

ROOT = typer.main.get_command(app)


def walk(command, words=()):
    yield " ".join(words)
    for name, child in getattr(command, "commands", {}).items():
        yield from walk(child, (*words, name))


def parse(words):
    """Parses the arguments without running the command. Creates any path that must exist."""
    command = ROOT
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    for word in words:
        if re.fullmatch(r"\w+\.\w+", word):
            Path(word).touch()
        elif re.fullmatch(r"\w[\w/]*", word):
            Path(word).mkdir(parents=True, exist_ok=True)
    command.make_context("recstream", words)


def said(done):
    """The error, without its line breaks."""
    return " ".join(done.err.split())


@pytest.mark.parametrize("command", list(walk(ROOT)))
def test_help_has_examples_that_parse(cli, command):
    text = cli(*command.split(), "--help").out
    assert "bool" not in text.lower() and "…" not in text
    assert f"$ recstream {command}" in text
    for line in filter(str.strip, text[text.index("$ recstream") :].splitlines()):
        prompt, program, *words = shlex.split(line.partition(" > ")[0])
        assert (prompt, program) == ("$", "recstream"), "an example is wrapped at 80 columns"
        parse(words)


def test_version(cli):
    assert cli("--version").out == f"recstream {rs.__version__}\n"


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        ("convert photos out", "must be followed by one of images, imagenet, voc"),
        ("verfy out", "did you mean 'verify'?"),
        ("imagenet photos out", "Use recstream convert imagenet"),
        ("convert images . out --resume", "Use --if-exists resume"),
        ("salvage a b --force", "Use --if-exists overwrite"),
        ("preview train", "needs PATH and OUT.png, as in: recstream preview data/train sheet.png"),
        ("convert dataset train", "needs SRC and OUT"),
        ("merge", "needs PATH, as in: recstream merge data/train"),
        ("convert coco a.json out", "--images"),
    ],
)
def test_a_newcomers_mistake_is_told_what_to_type(cli, args, advice):
    Path("a.json").touch()
    assert advice in said(cli(*args.split(), status=2))
