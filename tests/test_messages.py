"""A message is plain text in Python, and structured data for a front end."""

import copy
import json
import pickle
import traceback
from functools import partial

import numpy as np
import pytest

import recstream as rs
from recstream import convert
from recstream._cli.spelling import respell
from recstream._message import RESUME, Advice, Difference, Option, message_of, parts_of, spelled
from recstream._wording import printable, shortened

CURE = spelled('pass {if_exists="resume"}, {index=True}, {parse=False} or {labels=FILE}')


def test_each_front_end_spells_an_option_in_its_own_way():
    assert CURE == 'pass if_exists="resume", index=True, parse=False or labels=FILE'
    assert respell(CURE) == "pass --if-exists resume, --index, --no-parse or --labels FILE"
    assert json.loads(json.dumps(CURE)) == CURE


def test_a_users_text_is_never_taken_for_an_option():
    name = 'a {shard_size} if_exists="resume" max_errors is .png'
    assert respell(f"{name}; " + RESUME) == f"{name}; --if-exists resume"


@pytest.mark.parametrize(
    "change", [printable, shortened, copy.deepcopy, lambda text: pickle.loads(pickle.dumps(text))]
)
def test_the_parts_outlast_a_change(change):
    changed = change("\x1b" * 10_000 + Difference(("total",), "total", "1", "2") + CURE)
    assert [option.name for option in parts_of(changed, Option)] == [
        *("if_exists", "index", "parse", "labels")
    ]
    assert [(each.key, each.now) for each in parts_of(changed, Difference)] == [(("total",), "2")]


def test_a_stored_reason_gets_its_advice_back(tmp_path):
    with rs.RecordWriter(tmp_path / "a", {"x": rs.Image()}, on_error="skip") as writer:
        writer.write({"x": np.zeros((2, 2), "uint8")})
        writer.write({"x": np.zeros((2, 2))})
    (error,) = writer.rejects()
    assert len(list(parts_of(error, Advice))) == 1
    assert "rs.Array" in str(error) and "rs.Array" not in respell(message_of(error))


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (lambda path: rs.RecordWriter(path / "b", workers=0), "UsageError"),
        (lambda path: rs.RecordWriter(path / "a.gz"), "ExistsError"),
        (lambda path: rs.open(path / "b"), "NotFoundError"),
        (lambda path: rs.open(path / "a.gz")[0], "NotIndexableError"),
    ],
)
def test_a_traceback_shows_a_public_name(tmp_path, call, kind):
    with rs.RecordWriter(tmp_path / "a.gz") as writer:
        writer.write(b"x")
    with pytest.raises(getattr(rs, kind)) as caught:
        call(tmp_path)
    assert traceback.format_exception_only(caught.value)[0].startswith(f"recstream.errors.{kind}:")
    again = pickle.loads(pickle.dumps(caught.value))
    assert (type(again), str(again)) == (caught.type, str(caught.value))


def test_users_get_only_exact_text(tmp_path):
    """h5py, YAML and marshal reject subclasses of `str`."""
    (tmp_path / "t.csv").write_text("a,b\n1,1\n2,\n3,3\n")
    report = convert.table(tmp_path / "t.csv", tmp_path / "t.h5", on_error="skip")
    assert report.rejects
    start = partial(rs.RecordWriter, tmp_path / "cut", {"x": rs.Image()}, shard_records=1)
    with pytest.raises(KeyError) as stop, start() as writer:
        writer.write({"x": np.zeros((2, 2), "uint8")})
        with pytest.raises(rs.RecordError) as refusal:
            writer.write({"x": np.eye(2)})
        raise KeyError
    with pytest.raises(rs.ExistsError) as clash:
        start()
    refused, foreign, taken = refusal.value, stop.value, clash.value
    (problem,) = rs.verify(tmp_path / "cut").problems
    texts = [*report.rejects, *report.notes, problem.reason, str(problem), *foreign.__notes__]
    texts += [refused.reason, *refused.args, taken.strerror, taken.args[1]]
    assert set(map(type, texts)) == {str}
    assert b"recstream._" not in pickle.dumps(foreign)


@pytest.mark.parametrize("args", [(), (KeyError("k"),), ("one", 2)])
@pytest.mark.parametrize("kind", [rs.CorruptDataError, rs.SchemaError, rs.IncompleteError])
def test_users_may_raise_ours_as_any_exception(kind, args):
    assert kind(*args).args == args and str(kind(*args)) == str(Exception(*args))
