"""The manual has every flag, option and public name, and none that the product lacks."""

import dataclasses
import inspect
import re

import typer

import recstream as rs
import recstream.convert
from manual.pages import PAGES, read
from recstream._cli.app import app

FOR_CONTRIBUTORS = ("docs/internals.md", "docs/fuzzing.md")
MANUAL = "\n".join(read(page) for page in PAGES if page not in FOR_CONTRIBUTORS)
# Of sbatch, build_imagenet_data.py, Megatron, perf, rclone, the benchmarks and Click.
OTHERS_FLAGS = {
    *("--array", "--cpus-per-task", "--dependency", "--parsable", "--requeue", "--wrap"),
    *("--bounding_box_file", "--imagenet_metadata_file", "--labels_file", "--data-path"),
    *("--sort", "--vfs-cache-mode", "--docs", "--help"),
}


def flags(command):
    """For each option, its spellings."""
    for parameter in command.params:
        if parameter.param_type_name == "option" and not parameter.hidden:
            yield {*parameter.opts, *parameter.secondary_opts}
    for child in getattr(command, "commands", {}).values():
        yield from flags(child)


def test_flags():
    known = list(flags(typer.main.get_command(app)))
    shown = set(re.findall(r"(?<=[`\s=])--?[a-z][\w-]*", MANUAL))
    assert not [spellings for spellings in known if not spellings & shown]
    assert not {flag for flag in shown if flag.startswith("--")}.difference(OTHERS_FLAGS, *known)


def test_public_names():
    assert set(re.findall(r"\brs\.(\w+)", MANUAL)) == set(rs.__all__)


def listed(page, heading):
    """The names in the first column of that section's table."""
    section = read(page).split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return set(re.findall(r"`(\w+)", " ".join(re.findall(r"^\| ([^|]*)", section, re.M))))


def test_the_writers_options_and_members():
    options = set(inspect.signature(rs.RecordWriter).parameters) - {"path", "schema"}
    members = {name for name in dir(rs.RecordWriter) if name[0] != "_"}
    assert listed("docs/reference/writing.md", "Options") == options
    assert listed("docs/reference/writing.md", "Members") == members


def test_a_converters_report():
    attributes = {field.name for field in dataclasses.fields(rs.convert.Report)}
    assert listed("docs/reference/converters/README.md", "From Python") == attributes
