"""How many items `write_many` takes ahead of a `fn` that is stuck."""

import dataclasses
import threading
import time
from collections import OrderedDict, deque, namedtuple
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest

import recstream as rs
from recstream._writer.weights import Scales

MB = 2_000_000
WORKERS = 8


def pixels():
    return np.zeros(MB, np.uint8)


class Tensor:
    nbytes = MB

    def __dlpack__(self):
        raise NotImplementedError


@dataclasses.dataclass
class Frame:
    rgb: object


@dataclasses.dataclass(slots=True)
class Slotted:
    rgb: object


HEAVY = {
    "array": pixels,
    "nested": lambda: {"obs": [{"rgb": pixels()}], "step": 1},
    "dataclass": lambda: Frame(Slotted(bytes(MB))),
    "named tuple": lambda: namedtuple("Pair", "x y")(pixels(), None),
    "other containers": lambda: OrderedDict(frames=deque([{"x" * MB}])),
    "PIL": lambda: [PIL.Image.new("RGB", (1000, 500))],
    "tensor": lambda: (Tensor(), Path("a")),
    "a small view of a large array": lambda: {"obs": {"crop": pixels()[:10]}},
    "many arrays": lambda: [np.zeros(MB // 1000, np.uint8) for _ in range(1000)],
}


def cyclic():
    item = []
    item.append(item)
    return item


UNKNOWN = {
    "object": lambda: SimpleNamespace(rgb=pixels()),
    "array of objects": lambda: np.array([None, bytes(MB)], object),
    "too many values": lambda: {"rows": [[n] for n in range(1000)]},
    "cyclic": cyclic,
}


@pytest.mark.parametrize("item", HEAVY.values(), ids=HEAVY)
def test_what_an_item_holds_is_weighed(item):
    weight, unknown = Scales().weigh(item())
    assert MB <= weight < 1.01 * MB and not unknown


@pytest.mark.parametrize("item", UNKNOWN.values(), ids=UNKNOWN)
def test_what_cannot_be_weighed_is_known_for_that(item):
    assert Scales().weigh(item())[1]


def test_a_shared_array_is_charged_once_unless_it_is_copied():
    scales, shared = Scales(), pixels()
    assert [scales.weigh(Frame(shared[n:]))[0] // MB for n in range(3)] == [1, 0, 0]
    assert [scales.weigh((shared, n))[0] // MB for n in range(3)] == [1, 1, 1]


@pytest.mark.parametrize(
    ("item", "least", "most"),
    [
        (HEAVY["nested"], 1, 16e6 / 2 / MB),
        (UNKNOWN["object"], WORKERS + 4, WORKERS + 4),
        (lambda: (Path("a"), 1), 64, 64),
    ],
    ids=["heavy", "unknown", "light"],
)
def test_how_many_are_taken(tmp_path, item, least, most):
    given, go_on, taken = [], threading.Event(), []

    def items():
        for _ in range(80):
            given.append(None)
            yield item()

    def watch():
        while len(given) <= least and not go_on.wait(0.01):
            pass
        time.sleep(0.2)  # it must take no more items meanwhile
        taken.append(len(given) - 1)  # the last is in the caller's hands
        go_on.set()

    with rs.RecordWriter(tmp_path / "t", {"x": "int64"}, memory="16MB", workers=WORKERS) as writer:
        (watcher := threading.Thread(target=watch)).start()
        try:
            writer.write_many(items(), lambda _: {"x": int(go_on.wait(20))})
        finally:
            go_on.set()
            watcher.join()
    assert least <= taken[0] <= most and writer.stats.records == 80
