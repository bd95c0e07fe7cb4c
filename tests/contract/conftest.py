"""What every format must do. A format gets these tests by being registered.

A test takes `format` or `kind`. It checks a format's capabilities, never its name.
A format that holds only a field of tokens gets its records through `support.fitting`.
"""

from unittest import mock

import pytest

from contract.toy import Toy
from recstream._formats import FORMATS, register

TESTED = {**FORMATS, Toy.name: Toy()}


def codecs_of(can):
    """If a format compresses by default, its other codecs use the same path through our code."""
    return [None] if can.default_compression else [None, *can.compressions]


def pytest_generate_tests(metafunc):
    """`@pytest.mark.formats(that=...)` keeps the formats for which that function is true."""
    needs = [mark.kwargs["that"] for mark in metafunc.definition.iter_markers("formats")]
    able = [each for each in TESTED.values() if all(need(each) for need in needs)]
    if "compression" in metafunc.fixturenames:
        kinds = [(each.name, codec) for each in able for codec in codecs_of(each)]
        metafunc.parametrize(("format", "compression"), kinds)
    elif "format" in metafunc.fixturenames:
        metafunc.parametrize("format", [each.name for each in able])


@pytest.fixture(autouse=True)
def can(format):
    """The `Format`. A format that is not built in is registered for this test alone."""
    with mock.patch.dict(FORMATS):
        register(TESTED[format])
        yield TESTED[format]


@pytest.fixture
def kind(can, compression):
    """A writer's options, for each format with each compression."""
    return {
        "format": can.name,
        "compression": compression,
        "index": can.indexed and not compression,
    }
