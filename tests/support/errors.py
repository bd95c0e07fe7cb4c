"""Checks an error by its class and its attributes, so that its wording is free to change."""

import contextlib

import pytest

from recstream._message import OVERWRITE, RESUME, Difference, Option, parts_of

__all__ = ["OVERWRITE", "RESUME", "differences", "options", "raises"]


@contextlib.contextmanager
def raises(kind, match=None, *, cure=(), differs=None, **facts):
    """As `pytest.raises`, and checks what the error holds.

    Args:
        cure: An option that it must name, or several: `RESUME`, "total" or 'on_error="skip"'.
        differs: The key of the setting that it says has changed, such as ("schema", "id").
        facts: Its attributes, or those of its `problem`: `position=3`, `errno=errno.EIO`.
    """
    with pytest.raises(kind, match=match) as caught:
        yield caught
    error = caught.value
    assert {*([cure] if isinstance(cure, str) else cure)} <= options(error), error
    assert differs is None or differs in differences(error), error
    for name, wanted in facts.items():
        assert getattr(error if hasattr(error, name) else error.problem, name) == wanted, error


def options(error):
    """Returns the options that an error or message names, each with and without its value."""
    return {text for option in parts_of(error, Option) for text in (option, option.name)}


def differences(error):
    """Maps the key of each changed setting to its old and new values, as they are displayed."""
    return {each.key: (each.was, each.now) for each in parts_of(error, Difference)}
