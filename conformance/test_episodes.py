"""Tests nested records and tensors with the frameworks that produce and read them."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.io import FixedLenFeature, FixedLenSequenceFeature

import recstream as rs
from support.running import run, write
from support.samples import photo


@dataclasses.dataclass
class Step:
    observation: dict
    action: np.ndarray
    reward: float
    is_last: bool
    language_instruction: str


def test_an_episode_as_rlds_has_it(tmp_path):
    step = {
        "observation": {"image": rs.Image("png"), "state": rs.Array("float32", 3)},
        "action": rs.Array("float32", 2),
        "reward": "float32",
        "is_last": "bool",
        "language_instruction": "str",
    }
    schema = {"episode_metadata": {"file_path": "str"}, "steps": rs.Sequence(step)}
    steps = [
        Step({"image": photo(n), "state": np.full(3, n)}, np.ones(2), n / 2, n == 3, "pick it up")
        for n in range(4)
    ]
    episode = {"episode_metadata": {"file_path": "a.bag"}, "steps": steps}
    (payload,) = tf.data.TFRecordDataset(write(tmp_path / "t", [episode], schema).files)
    context, lists = tf.io.parse_single_sequence_example(
        payload,
        {"episode_metadata/file_path": FixedLenFeature([], tf.string)},
        {
            "steps/observation/image": FixedLenSequenceFeature([], tf.string),
            "steps/observation/state": FixedLenSequenceFeature([3], tf.float32),
            "steps/action": FixedLenSequenceFeature([2], tf.float32),
            "steps/reward": FixedLenSequenceFeature([], tf.float32),
            "steps/is_last": FixedLenSequenceFeature([], tf.int64),
            "steps/language_instruction": FixedLenSequenceFeature([], tf.string),
        },
    )
    assert context["episode_metadata/file_path"] == b"a.bag"
    images = lists.pop("steps/observation/image")
    assert np.array_equal(list(map(tf.io.decode_png, images)), list(map(photo, range(4))))
    assert {key: value.numpy().tolist() for key, value in lists.items()} == {
        "steps/observation/state": [[n] * 3 for n in range(4)],
        "steps/action": [[1, 1]] * 4,
        "steps/reward": [0, 0.5, 1, 1.5],
        "steps/is_last": [0, 0, 0, 1],
        "steps/language_instruction": [b"pick it up"] * 4,
    }


@pytest.mark.parametrize("schema", [None, {"x": rs.Array("float32", 2)}])
def test_a_bfloat16_tensor_of_tensorflow(tmp_path, schema):
    with pytest.raises(rs.RecordError, match=r"field 'x'.*bfloat16.*convert it"):
        write(tmp_path / "t", [{"x": tf.ones(2, tf.bfloat16)}], schema)


def test_tensors_of_pytorch_that_numpy_cannot_read(tmp_path):
    script = """
        import torch
        for schema in None, {"x": rs.Array("float32", 2)}, {"x": rs.Sequence("float32")}:
            for value in torch.ones(2, dtype=torch.bfloat16), torch.ones(2, requires_grad=True):
                for call, given in ("write", value), ("write_batch", value[None]):
                    try:
                        with rs.RecordWriter(sys.argv[1], schema) as writer:
                            getattr(writer, call)({"x": given})
                    except rs.RecordError as error:
                        print(error.field, ".detach().float()" in error.reason)
    """
    assert run(script, tmp_path / "t").stdout.splitlines() == ["x True"] * 12
