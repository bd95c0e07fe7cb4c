"""Dicts of fields, and sequences of them. The oracle is the flat schema of the same keys."""

import collections
import dataclasses
import pickle
from types import MappingProxyType

import numpy as np
import pytest

import recstream as rs
from recstream import convert
from support import oracle
from support.errors import raises
from support.running import calls_in, contents, manifest, write
from support.samples import photo


@dataclasses.dataclass(slots=True)
class Observation:
    state: list
    word: str


Step = collections.namedtuple("Step", "obs reward")
OBS = {"state": rs.Array("float32", 2), "word": "str"}
EPISODE = {"id": "int64", "steps": rs.Sequence({"obs": OBS, "reward": "float32"})}
STEPS = [{"obs": {"state": [n, 0.5], "word": "é" * n}, "reward": n / 2} for n in range(3)]
COLUMNS = {
    "obs": {"state": np.array([[0, 0.5], [1, 0.5], [2, 0.5]]), "word": ["", "é", "éé"]},
    "reward": (0, 0.5, 1),
}
FORMATS = pytest.mark.parametrize("format", ["tfrecord", "hdf5"])


def plain(value):
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    return value.tolist() if isinstance(value, np.ndarray) else value


def test_a_dict_is_stored_as_its_joined_keys(tmp_path):
    record = {"a": {"b": {"c": 1}, "d/e": "x"}, "f/g": 2}
    write(tmp_path / "n/t", [record], {"a": {"b": {"c": int}, "d/e": str}, "f/g": int})
    flat = write(tmp_path / "f/t", [{"a/b/c": 1, "a/d/e": "x", "f/g": 2}])
    assert oracle.examples(flat.files) == [{"a/b/c": [1], "a/d/e": [b"x"], "f/g": [2]}]
    assert contents(tmp_path / "n")["t"] == contents(tmp_path / "f")["t"]
    assert list(rs.open(tmp_path / "n/t")) == [record]
    assert list(rs.open(tmp_path / "f/t")) == [{"a/b/c": 1, "a/d/e": "x", "f/g": 2}]
    assert [manifest(tmp_path / each / "t")["format_version"] for each in "nf"] == [2, 1]


@FORMATS
@pytest.mark.parametrize(
    "steps",
    [
        tuple(STEPS),
        collections.deque(map(MappingProxyType, STEPS)),
        [Step(Observation(**step["obs"]), step["reward"]) for step in STEPS],
        [dict(reversed(step.items())) for step in STEPS],
        np.array(STEPS, object),
        COLUMNS,
        Step(Observation(**COLUMNS["obs"]), COLUMNS["reward"]),
    ],
)
def test_every_way_to_give_steps(tmp_path, format, steps):
    episode = dataclasses.make_dataclass("Episode", ["id", "steps"])(7, steps)
    write(tmp_path / "a/t", [{"id": 7, "steps": STEPS}], EPISODE, format=format)
    write(tmp_path / "b/t", [episode], EPISODE, format=format)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@FORMATS
def test_reading_back(tmp_path, format):
    episodes = [{"id": count, "steps": STEPS[:count]} for count in (3, 0, 1)]
    write(path := tmp_path / "t", episodes, EPISODE, format=format)
    dataset = pickle.loads(pickle.dumps(rs.open(path)))
    assert plain(list(dataset)) == plain(dataset[[0, 1, 2]]) == episodes
    assert dataset.schema == rs.info(path)[0].schema == EPISODE
    words = [{"obs": {"word": step["obs"]["word"]}} for step in STEPS]
    assert rs.open(path, fields=["steps/obs/word"])[0] == {"steps": words}
    (batch,) = dataset.batches(5)
    assert batch["steps"]["reward"] == [[0, 0.5, 1], [], [0]]
    with rs.RecordWriter(tmp_path / "again", dataset.schema, format=format) as writer:
        writer.write_batch(batch)
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("names", [("a.h5", "b.tfrecord"), ("a.tfrecord", "b.h5")])
def test_copies_and_additions_keep_the_nesting(tmp_path, names):
    source, copy = (tmp_path / name for name in names)
    schema = EPISODE | {"at": {"image": rs.Image("raw", size=(2, 2), mode="L"), "x": "int8"}}
    record = {"id": 1, "steps": STEPS, "at": {"image": np.eye(2, dtype="u1"), "x": 1}}
    write(source, [record], schema)
    write(source, [record], if_exists="append")
    convert.dataset(source, copy)
    rs.salvage(source, tmp_path / ("saved" + source.suffix))
    for path in (source, copy, tmp_path / ("saved" + source.suffix)):
        assert plain(list(rs.open(path, decode=True))) == [plain(record)] * 2
    convert.dataset(source, tmp_path / "less", drop="steps,at/image")
    assert rs.open(tmp_path / "less")[0] == {"id": 1, "at": {"x": 1}}


def test_an_addition_cannot_nest_flat_keys(tmp_path):
    write(tmp_path / "t", [{"a/b": 1}])
    with raises(rs.ExistsError, "'int64'.*{'a': {'b': 'int64'}}"):
        rs.RecordWriter(tmp_path / "t", {"a": {"b": int}}, if_exists="append")


def test_pooled_fields_in_dicts(tmp_path):
    schema = {
        "left": {
            "image": rs.Image("png", describe=True),
            "boxes": rs.Boxes(["cat"], image="image"),
        },
        "steps": rs.Sequence({"frame": rs.Image("png"), "done": bool}),
    }
    pixels = photo(0)
    steps = [{"frame": pixels, "done": np.True_}]
    record = {"left": {"image": pixels, "boxes": [("cat", 0, 0, 4, 4)]}, "steps": steps}
    write(tmp_path / "t", [record], schema)
    (found,) = rs.open(tmp_path / "t", decode=True)
    assert plain(found["steps"]) == plain(steps)
    assert found["left"]["height"] == len(pixels)
    assert found["left"]["boxes/class/text"] == ["cat"]


def test_optional_dicts(tmp_path):
    schema = {"a": rs.Optional({"b": int}), "s": rs.Optional(rs.Sequence({"x": int, "y": int}))}
    records = [{"a": {"b": 1}}, {"s": []}, {"s": [{"x": 1, "y": 2}]}]
    write(tmp_path / "t", [*records, {"a": None, "s": None}], schema)
    assert list(rs.open(tmp_path / "t")) == [*records, {}]


def test_inference(tmp_path):
    point = collections.namedtuple("Point", "x y")(1, 2)
    record = {"obs": Observation([1.5], "a"), "point": point, "steps": [{"a": {"b": True}}]}
    write(tmp_path / "t", [record])
    assert rs.open(tmp_path / "t").schema == {
        "obs": {"state": rs.Array("float32", (None,)), "word": "str"},
        "point": rs.Array("int64", (None,)),
        "steps": rs.Sequence({"a": {"b": "bool"}}),
    }
    with raises(rs.RecordError, r"schema={'a': {'b': rs.Optional\(\"int64\"\)}}", field="a/b"):
        write(tmp_path / "u", [{"a": {"b": 1}}, {"a": {"b": None}}])
    with pytest.warns(RuntimeWarning, match=r"'s/t' is float32.*Sequence\({'t': \"float64\"}\)"):
        write(tmp_path / "v", [{"s": [{"t": 1700000001.5}]}])


@pytest.mark.parametrize("pooled", [{}, {"image": rs.Optional(rs.Image())}])
@pytest.mark.parametrize(
    ("steps", "field", "words"),
    [
        (5, "steps", "expected a dict for each step, got 5"),
        ([STEPS[0], 5], "steps", "step 1: expected a dict"),
        ([STEPS[0], {"obs": 1, "reward": 0}], "steps/obs", "step 1: expected a dict, got 1"),
        ([STEPS[0], {"obs": STEPS[0]["obs"]}], "steps/reward", "step 1: it is missing"),
        ([{"obs": STEPS[0]["obs"], "rewad": 0}], "steps/rewad", "did you mean 'steps/reward'"),
        ([STEPS[0], STEPS[0] | {"reward": "x"}], "steps/reward", "step 1: expected float32"),
        ([STEPS[0], STEPS[0] | {"reward": None}], "steps/reward", "step 1: .*None"),
        (COLUMNS | {"reward": [1]}, "steps/reward", "1 steps and 'steps/obs/state' has 3"),
        (COLUMNS | {"obs/word": ["a"] * 3}, "steps/obs/word", "given both"),
        (None, "steps/obs/state", "missing"),
    ],
)
def test_a_bad_episode_is_refused_in_the_call(tmp_path, pooled, steps, field, words):
    with rs.RecordWriter(tmp_path / "t", EPISODE | pooled) as writer:
        with raises(rs.RecordError, words, field=field, position=0):
            writer.write({"id": 1, "steps": steps} | dict.fromkeys(pooled))
        writer.write({"id": 1, "steps": STEPS})


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"a": {"b": int}, "a/b": int}, "two fields .* 'a/b'"),
        ({"a": {"b": int}, "a/b": {"c": int}}, "'a/b' would name two different"),
        ({"a": {"b": {"x": int}}, "a/b": {"c": int}}, "'a/b' would name two different"),
        ({"a": {}}, "field 'a': a dict needs one field"),
        ({"a": {1: int}}, "field 'a': a field's name"),
        ({"a": {"b": "flaot32"}}, "field 'a': field 'b': .*did you mean"),
        ({"a": rs.Sequence({"b": rs.Optional(int)})}, "field 'b': the steps .* cannot be"),
        ({"a": rs.Sequence({"b": rs.Sequence({"c": int})})}, "the steps .* cannot be"),
    ],
)
def test_a_bad_declaration(tmp_path, schema, words):
    with raises(rs.SchemaError, words):
        rs.RecordWriter(tmp_path / "t", schema)


def test_a_dict_that_holds_itself(tmp_path):
    loop = {}
    loop |= {"a": loop, "b": loop}
    for schema in (loop, None):
        with raises(rs.SchemaError, "nested over 32 deep"):
            write(tmp_path / "t", [loop], schema)


@pytest.mark.parametrize(
    ("steps", "most"),
    [
        (STEPS * 100, 0),
        ([Step(Observation(np.ones(2, "f4"), "a"), np.float32(1))] * 300, 0),
        ([Step(Observation(np.ones(2), "a"), 1)] * 300, 100),
        ({"obs": {"state": np.ones((300, 2)), "word": ["a"] * 300}, "reward": np.arange(300)}, 100),
    ],
)
def test_no_python_runs_for_each_step(tmp_path, steps, most):
    with rs.RecordWriter(tmp_path / "t", EPISODE) as writer:
        writer.write({"id": 1, "steps": steps})
        assert calls_in(writer.write, {"id": 1, "steps": steps}) <= most
