"""The reference has every public name and argument, and no page names what the product lacks."""

import dataclasses
import inspect
import operator
import re

import pytest
import typer
import yaml

import recstream as rs
import recstream.convert
import recstream.ray
import recstream.spark
from manual.pages import PAGES, read
from recstream._cli.app import app
from recstream.convert import _keywords

FOR_CONTRIBUTORS = ("docs/internals.md", "docs/fuzzing.md")
MANUAL = "\n".join(read(page) for page in PAGES if page not in FOR_CONTRIBUTORS)
PUBLIC = [
    *rs.__all__,
    *(f"convert.{name}" for name in rs.convert.__all__),
    "ray.write",
    "spark.write",
]
# Of sbatch, build_imagenet_data.py, Megatron, perf, rclone, the benchmarks and Click.
OTHERS_FLAGS = {
    *("--array", "--cpus-per-task", "--dependency", "--parsable", "--requeue", "--wrap"),
    *("--bounding_box_file", "--imagenet_metadata_file", "--labels_file", "--data-path"),
    *("--sort", "--vfs-cache-mode", "--docs", "--help"),
}


def parameters(command):
    yield from (parameter for parameter in command.params if not parameter.hidden)
    for child in getattr(command, "commands", {}).values():
        yield from parameters(child)


def test_flags():
    known = list(parameters(typer.main.get_command(app)))
    assert not [parameter.opts for parameter in known if not parameter.help]
    shown = set(re.findall(r"(?<=[`\s=])--[a-z][\w-]*", MANUAL))
    assert not shown.difference(OTHERS_FLAGS, *([*p.opts, *p.secondary_opts] for p in known))


def test_public_names():
    assert sorted(re.findall(r"^::: recstream\.(?!convert$)(.*)", MANUAL, re.M)) == sorted(PUBLIC)
    assert set(re.findall(r"\brs\.(\w+)", MANUAL)) <= set(rs.__all__)


def described(documented):
    """The names that start an entry of a section such as `Args:`."""
    entries = re.findall(r"^ {4}([*\w, ]+):", inspect.getdoc(documented) or "", re.M)
    return set(re.findall(r"\w+", " ".join(entries)))


def arguments(function):
    names = inspect.signature(function).parameters if inspect.isfunction(function) else ()
    return {name for name in names if name not in ("self", "cls") and name[0] != "_"}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_describes_each_argument_and_attribute(name):
    public = operator.attrgetter(name)(rs)
    assert public.__doc__
    if not inspect.isclass(public):
        assert arguments(public) <= described(public)
        return
    if dataclasses.is_dataclass(public):
        fields = {field.name for field in dataclasses.fields(public) if field.name[0] != "_"}
        assert fields <= described(public)
    for key, member in vars(public).items():
        if key[0] != "_" and inspect.isfunction(member):
            assert inspect.getdoc(member) and arguments(member) <= described(member), key


@pytest.mark.parametrize("name", ["RecordWriter", "TFRecordWriter", "Array", "Boxes", "Image"])
def test_a_docstring_describes_each_argument_of_the_constructor(name):
    public = getattr(rs, name)
    assert set(inspect.signature(public).parameters) <= described(public)


def test_the_converters_shared_options_are_described():
    shared = _keywords.WithImagesAndClasses.__optional_keys__
    own = shared - set(inspect.signature(rs.RecordWriter).parameters)
    assert own and own <= set(re.findall(r"\w+", rs.convert.__doc__))


def test_the_navigation_lists_every_page():
    listed = re.findall(r"[\w/-]+\.md", str(yaml.safe_load(read("mkdocs.yml"))["nav"]))
    assert sorted(["README.md", *(f"docs/{page}" for page in listed)]) == sorted(PAGES)
