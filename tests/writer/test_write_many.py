import errno
import threading
import time

import numpy as np
import pytest

import recstream as rs
from support import oracle
from support.errors import raises
from support.running import ids_by_shard, names, rejects
from support.samples import photo


def test_results_keep_their_order_among_other_writes(tmp_path):
    def load(number):
        time.sleep(0.002 * (number % 3 == 0))
        return {"id": number} if number % 5 else None

    with rs.RecordWriter(tmp_path / "t", workers=4) as writer:
        writer.write_many(range(50), load)
        writer.write({"id": -1})
        writer.write_many(range(50, 60), load)
    assert ids_by_shard(writer) == [[n for n in [*range(50), -1, *range(50, 60)] if n % 5]]
    assert writer.stats.filtered == 12


def test_fn_runs_on_every_worker_at_once(tmp_path):
    together = threading.Barrier(4, timeout=20)
    with rs.RecordWriter(tmp_path / "t", {"id": int}, workers=4) as writer:
        writer.write_many(range(4), lambda _: {"id": together.wait()})
    assert sorted(*ids_by_shard(writer)) == [0, 1, 2, 3]


def test_the_first_record_in_order_decides_the_schema(tmp_path):
    def load(value):
        time.sleep(0.1 if value == 0.5 else 0)
        return {"x": value}

    with rs.RecordWriter(tmp_path / "t", workers=2) as writer:
        writer.write_many([0.5, 1], load)
    assert oracle.examples(writer.files) == [{"x": [0.5]}, {"x": [1.0]}]


def test_it_does_not_read_far_past_a_slow_item(tmp_path):
    taken = []

    def load(number):
        if number == 0:
            time.sleep(0.5)
            return {"id": len(taken)}
        return None

    with rs.RecordWriter(tmp_path / "t", {"id": int}, workers=2) as writer:
        writer.write_many((taken.append(n) or n for n in range(2000)), load)
    assert ids_by_shard(writer)[0][0] < 200


@pytest.mark.parametrize(
    "wrap",
    [lambda a: a, lambda a: (a, 0), lambda a: {0: a}, lambda a: np.broadcast_to(a, 2), memoryview],
)
def test_a_generator_may_refill_its_buffer(tmp_path, wrap):
    def items(buffer):
        for number in range(40):
            buffer[:] = number
            yield wrap(buffer)

    def load(item):
        time.sleep(0.001)
        return {"id": np.ravel(item[0])[0]}

    with rs.RecordWriter(tmp_path / "t") as writer:
        writer.write_many(items(np.zeros(1, int)), load)
    assert ids_by_shard(writer) == [list(range(40))]


@pytest.mark.parametrize("workers", [1, 4])
def test_the_first_failure_in_order_is_kept(tmp_path, workers):
    def load(number):
        time.sleep(0.1 if number == 3 else 0)
        return {"id": 1 // (number < 3)}

    writer = rs.RecordWriter(tmp_path / "t", workers=workers)
    with raises(rs.RecordError, "on 3 with ZeroDiv", position=3) as caught:
        writer.write_many(range(1000), load)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    for later in (lambda: writer.write({"id": 1}), writer.flush, writer.close):
        with raises(rs.RecordError, position=3):
            later()
    assert names(tmp_path) == []


@pytest.mark.parametrize("fn", [None, dict])
def test_a_failing_source_ends_the_run(tmp_path, fn):
    def source():
        yield {"id": 0}
        raise LookupError("the database went away")

    writer = rs.RecordWriter(tmp_path / "t", on_error="skip")
    with pytest.raises(LookupError):
        writer.write_many(source(), fn)
    with pytest.raises(LookupError):
        writer.close()
    assert names(tmp_path) == []


def test_skipped_inputs_are_logged_in_order(tmp_path):
    (tmp_path / "text.jpg").write_text("not an image")
    images = [photo(), tmp_path / "missing.jpg", 5, tmp_path / "text.jpg"]
    with rs.RecordWriter(tmp_path / "t", {"image": rs.Image()}, on_error="skip") as writer:
        writer.write_many({"image": image} for image in images)
        writer.write_many([tmp_path / "gone"], open)
    assert [
        (line["position"], line["field"], line["source"]) for line in rejects(tmp_path / "t")
    ] == [
        (1, "image", str(images[1])),
        (2, "image", None),
        (3, "image", str(images[3])),
        (4, None, str(tmp_path / "gone")),
    ]
    assert (writer.stats.records, writer.stats.rejected) == (1, 4)


MACHINE = ["ENOSPC", "EDQUOT", "EMFILE", "ENFILE", "ENOMEM", "EIO", "ESTALE", "ETIMEDOUT"]


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize(
    "failure", [MemoryError(), TimeoutError(), *(OSError(getattr(errno, n), n) for n in MACHINE)]
)
def test_skip_does_not_cover_a_failing_machine(tmp_path, failure, wrapped):
    def load(number):
        if number and wrapped:
            raise RuntimeError("could not load") from failure
        if number:
            raise failure
        return {"id": number}

    with (
        pytest.raises(type(failure)) as caught,
        rs.RecordWriter(tmp_path / "t", on_error="skip") as writer,
    ):
        writer.write_many(range(3), load)
    assert caught.value is failure and writer.stats.rejected == 0 and names(tmp_path) == []


def test_fn_cannot_write_to_its_own_writer(tmp_path):
    def write_late(record):
        time.sleep(0.05)  # until the producer has the turn, and waits for room
        writer.write(record)

    writer = rs.RecordWriter(tmp_path / "t", {"id": int})
    writer.write({"id": 0})
    with pytest.raises(rs.RecordError, match="return the record"):
        writer.write_many([{"id": 1}] * 1000, write_late)


def test_a_failure_waits_for_the_calls_that_are_running(tmp_path):
    both, finished = threading.Barrier(2, timeout=20), []

    def load(number):
        both.wait()
        time.sleep(0.7 * number)
        finished.append(number)
        raise KeyError

    with pytest.raises(rs.RecordError):
        rs.RecordWriter(tmp_path / "t", {"id": int}, workers=2).write_many(range(2), load)
    assert finished == [0, 1]
