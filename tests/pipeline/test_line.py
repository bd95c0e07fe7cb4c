import _thread
import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from operator import methodcaller

import pytest

from recstream._pipeline.line import Halted, Line
from recstream._pipeline.pool import Pool
from recstream._pipeline.task import Task


def blocks(future):
    return not wait([future], timeout=0.1).done


@pytest.fixture
def elsewhere():
    with ThreadPoolExecutor() as executor:
        yield executor.submit


def test_results_leave_in_the_order_of_entry():
    line = Line(100, workers=2, batch=100)
    first, second = line.enter(1), line.enter(1)
    line.fill(second, "second")
    assert line.front(0) is None
    line.fill(first, "first")
    assert line.front(0) == "first"
    line.pop()
    assert line.front(0) == "second"


def test_a_result_waiting_its_turn_holds_its_bytes(elsewhere):
    line = Line(100, workers=2, batch=100)
    first, second = line.enter(1), line.enter(1)
    line.fill(second, "large", cost=49)
    third = elsewhere(line.enter, 10)
    line.fill(first, "small")
    line.pop()
    assert blocks(third)
    line.pop()
    assert third.result(10).cost == 10


def test_only_the_front_may_exceed_the_limit(elsewhere):
    line = Line(100, workers=2, batch=100)
    first, second = line.enter(1), line.enter(1)
    growth = elsewhere(line.grow, second, 1000)
    line.grow(first, 1000)
    line.fill(first, "done")
    assert blocks(growth)
    line.pop()
    growth.result(10)


def test_places_grow_in_their_order(elsewhere):
    line = Line(100, workers=4, batch=100)
    first, second, third, fourth = (line.enter(1) for _ in range(4))
    line.grow(first, 60)
    late = elsewhere(line.grow, fourth, 50)
    assert blocks(late)
    early = elsewhere(line.grow, second, 50)
    assert blocks(early)
    small = elsewhere(line.grow, third, 1)  # which would fit
    assert blocks(small)
    line.fill(first, "done", cost=1)
    early.result(10), small.result(10)
    assert blocks(late)
    line.fill(second, "done", cost=1)
    late.result(10)


def test_the_first_failure_is_kept_and_wakes_everyone(elsewhere):
    line = Line(100, workers=2, batch=100)
    line.enter(1)
    second = line.enter(49)
    waiting = [elsewhere(line.enter, 9), elsewhere(line.grow, second, 99), elsewhere(line.drain)]
    assert all(map(blocks, waiting))
    line.fail(first := OSError())
    line.fail(ValueError())
    assert all(isinstance(future.exception(10), Halted) for future in waiting)
    assert line.failure is first


@pytest.mark.sweep(most=6)
@pytest.mark.parametrize(
    "need",
    [
        lambda line, last: line.drain(),
        lambda line, last: line.enter(999),
        lambda line, last: line.grow(last, 1999),
        lambda line, last: line.fill(last, "last", cost=1),
        lambda line, last: line.fill(line.enter(1), "in a hurry"),
        lambda line, last: line.fill(line.enter(1), "a batch", cost=80),
    ],
)
@pytest.mark.parametrize("asks", ["first", "second", "last"])
def test_results_gather_only_until_somebody_needs_them_gone(elsewhere, need, asks):
    line = Line(2000, workers=2, batch=100)
    first, last = line.enter(1), line.enter(1)
    if asks == "first":
        assert blocks(front := elsewhere(line.front, 30))
    line.fill(first, "first", cost=1)
    if asks == "second":
        front = elsewhere(line.front, 30)
    assert asks == "last" or blocks(front)
    needed = elsewhere(need, line, last)
    if asks == "last":
        wait([needed], timeout=0.1)
        front = elsewhere(line.front, 30)
    assert front.result(10) == "first"
    line.fail(OSError())


def test_all_that_has_gathered_leaves_after_one_wait(elsewhere):
    line = Line(2000, workers=2, batch=100)
    places = [line.enter(1) for _ in range(6)]
    for number in range(4):
        line.fill(places[number], number, cost=1)
    for number in range(4):
        assert elsewhere(line.front, 30 if number else 0).result(10) == number
        line.pop()
    line.fill(places[4], "gathers again", cost=1)
    assert blocks(elsewhere(line.front, 30))
    line.fail(OSError())


def test_no_waking_is_lost_while_finalisers_switch_threads(elsewhere):
    class Slow:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            time.sleep(0)

    line, pool, count = Line(64, workers=1, batch=100), Pool(3), 5000

    def work(place, number):
        Slow()
        line.grow(place, number % 40)
        line.fill(place, number, cost=1)

    def produce():
        for number in range(count):
            Slow()
            pool.submit(partial(work, line.enter(number % 7), number))
        line.drain()

    thresholds = gc.get_threshold()
    gc.set_threshold(1)
    try:
        producer = elsewhere(produce)
        for number in range(count):
            start = time.monotonic()
            while (result := line.front(20)) is None:
                assert time.monotonic() - start < 20
            assert result == number and time.monotonic() - start < 20
            line.pop()
        producer.result(10)
    finally:
        gc.set_threshold(*thresholds)
        line.fail(OSError())
        pool.stop()


def test_a_signal_that_came_between_two_waits_is_handled():
    line = Line(100, workers=2, batch=100)
    line.enter(1)
    with pytest.raises(KeyboardInterrupt):
        start = time.monotonic()
        # No bytecode runs between the two calls, so only the wait itself can see the signal.
        list(map(methodcaller("__call__"), [_thread.interrupt_main, partial(line.drain, 20)]))
    assert time.monotonic() - start < 20


def test_a_task_needs_no_free_worker():
    pool, release = Pool(1), threading.Event()
    started = threading.Event()
    pool.submit(lambda: (started.set(), release.wait(10)))
    assert started.wait(10)
    assert Task(pool, threading.current_thread).result() is threading.current_thread()
    with pytest.raises(ZeroDivisionError):
        Task(pool, lambda: 1 / 0).result()
    release.set()
    pool.stop()
