"""Calls a function in spawned processes, and yields the results in order, in bounded memory.

Inputs are sent in chunks that take a worker about 50 ms, and a worker receives its next chunk
before it finishes the current one. Each worker answers in the order of its own inputs. The parent
starts no thread: the caller that iterates over `map` does all the sending and receiving.
"""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import pickle
import queue
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import wait
from time import perf_counter
from typing import Any, Generic, TypeVar

from recstream import _platform

Tag = TypeVar("Tag")
Work = Callable[[bytes], tuple[Any, bytes]]  # must not raise; only the answer's bytes may be large

_CHUNK_SECONDS = 0.05
_MOST_IN_A_CHUNK = 512
_LARGEST_CHUNK = 2**20  # bytes; the input that exceeds this is the last of its chunk
_MESSAGE_SIZE = 128 * 1024  # the answer that exceeds this is the last of its message
_CHUNKS_AHEAD = 8  # per worker, while the oldest chunk is slow
_PATIENCE = 0.1  # seconds to wait for a chunk to fill, for answers, and between `look_around` calls
_SECONDS_TO_LEAVE = 2.0
_OVERHEAD = 200  # bytes charged for each waiting input or answer


class WorkerLost(Exception):
    """A worker process died.

    `how` describes its exit. It had `count` unanswered inputs, and `place` results were due before
    the first of them.
    """

    def __init__(self, how: str, place: int, count: int) -> None:
        self.how, self.place, self.count = how, place, count


class CannotLoad(Exception):
    """A worker could not unpickle the function."""


class _Worker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs,), name="recstream-worker")
        self.process.daemon = True
        self.unanswered: deque[int] = deque()  # the sizes of its inputs
        self.answers: deque[tuple[Any, bytes]] = deque()
        with theirs:
            self.process.start()

    def end(self, seconds: float) -> str:
        """Waits up to `seconds` for the process, then kills it. Returns how it exited."""
        self.process.join(seconds)
        self.process.kill()
        self.process.join()
        self.connection.close()
        code = self.process.exitcode or 0
        with contextlib.suppress(ValueError):
            return f"was killed by {signal.Signals(-code).name}"
        return f"ended with exit code {code}"


class Processes(Generic[Tag]):
    """A context manager that owns the worker processes. `look_around` may raise to end a wait."""

    def __init__(
        self, work: bytes, count: int, memory: int, look_around: Callable[[], None]
    ) -> None:
        """`work` is a pickled `Work`."""
        self._work, self._count, self._memory, self._look_around = work, count, memory, look_around
        self._workers: list[_Worker] = []
        self._order: deque[tuple[Tag, _Worker]] = deque()
        self._held = 0  # bytes of unanswered inputs, and of answers that are not yet yielded
        self._chunk_length = 1

    def __enter__(self) -> Processes[Tag]:
        """Starts the workers, and returns once each has loaded the function."""
        try:
            for _ in range(self._count):
                self._workers.append(_Worker())
            for worker in self._workers:
                self._send(worker, self._work)
            for worker in self._workers:
                while not self._await([worker], _PATIENCE):
                    pass
                if (failure := self._receive(worker)) is not None:
                    raise CannotLoad(failure)
        except BaseException as error:
            self.__exit__(type(error))
            raise
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        """After a success, lets the workers exit by themselves so that they flush their output."""
        deadline = perf_counter() + _SECONDS_TO_LEAVE
        try:
            for worker in () if kind else self._workers:
                with contextlib.suppress(OSError):
                    worker.connection.send(None)
            for worker in () if kind else self._workers:
                worker.process.join(max(0.0, deadline - perf_counter()))
        finally:
            for worker in self._workers:
                worker.process.kill()
            for worker in self._workers:
                worker.end(0)

    def map(self, inputs: Iterable[tuple[Tag, bytes]]) -> Iterator[tuple[Tag, tuple[Any, bytes]]]:
        chunk: list[tuple[Tag, bytes]] = []
        most = min(_LARGEST_CHUNK, self._memory // (4 * self._count))
        size, started = 0, perf_counter()
        for given in inputs:
            chunk.append(given)
            size += len(given[1]) + _OVERHEAD
            is_full = len(chunk) >= self._chunk_length or size >= most
            if is_full or perf_counter() - started > _PATIENCE:
                yield from self._hand_out(chunk, size)
                chunk, size, started = [], 0, perf_counter()
        if chunk:
            yield from self._hand_out(chunk, size)
        while self._order:
            yield from self._collect(_PATIENCE)

    def _hand_out(
        self, chunk: list[tuple[Tag, bytes]], size: int
    ) -> Iterator[tuple[Tag, tuple[Any, bytes]]]:
        while (worker := self._with_room(size)) is None:
            yield from self._collect(_PATIENCE)
        self._held += size
        for tag, data in chunk:
            self._order.append((tag, worker))
            worker.unanswered.append(len(data) + _OVERHEAD)
        self._send(worker, [data for _, data in chunk])
        yield from self._collect(0)

    def _with_room(self, size: int) -> _Worker | None:
        """Returns a worker with room for `size` bytes, or None. An oversized chunk goes alone."""
        worker = min(self._workers, key=lambda each: len(each.unanswered))
        has_room = (
            len(worker.unanswered) <= self._chunk_length
            and len(self._order) < _CHUNKS_AHEAD * self._count * max(8, self._chunk_length)
            and self._held + size <= self._memory
        )
        return worker if has_room or not self._order else None

    def _collect(self, timeout: float) -> Iterator[tuple[Tag, tuple[Any, bytes]]]:
        """Receives answers, and yields those that are next in order.

        When the memory is full, only the worker with the oldest input is read. The other workers
        keep their answers, and therefore wait.
        """
        front = self._order[0][1]
        for worker in self._await(self._workers if self._held < self._memory else [front], timeout):
            if worker is front or self._held < self._memory:
                self._take_answers(worker)
        while self._order and self._order[0][1].answers:
            tag, worker = self._order.popleft()
            answer = worker.answers.popleft()
            self._held -= len(answer[1]) + _OVERHEAD
            yield tag, answer

    def _take_answers(self, worker: _Worker) -> None:
        answers, seconds = self._receive(worker)
        for answer in answers:
            self._held += len(answer[1]) + _OVERHEAD - worker.unanswered.popleft()
        worker.answers += answers
        fitting = int(_CHUNK_SECONDS * len(answers) / max(seconds, 1e-9))
        self._chunk_length = max(1, min(fitting, 2 * self._chunk_length, _MOST_IN_A_CHUNK))

    def _await(self, workers: list[_Worker], timeout: float) -> list[_Worker]:
        """Returns the workers that have a message ready, and raises if one has died.

        Liveness is checked directly, because a dead worker's child may keep its pipe open.
        """
        self._look_around()
        ready = wait([worker.connection for worker in workers], timeout)
        for worker in workers:
            if not (worker.process.is_alive() or worker.connection in ready):
                raise self._lost(worker)
        return [worker for worker in workers if worker.connection in ready]

    def _send(self, worker: _Worker, message: object) -> None:
        try:
            worker.connection.send(message)
        except ConnectionError:
            raise self._lost(worker) from None

    def _receive(self, worker: _Worker) -> Any:
        try:
            return worker.connection.recv()
        except (EOFError, OSError):
            raise self._lost(worker) from None

    def _lost(self, worker: _Worker) -> WorkerLost:
        places = [place for place, (_, each) in enumerate(self._order) if each is worker]
        places = places[len(worker.answers) :]
        return WorkerLost(worker.end(_SECONDS_TO_LEAVE), min(places, default=0), len(places))


def _serve(connection: Any) -> None:
    """The main function of a worker process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    _platform.end_with_parent()
    chunks: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(connection, chunks), daemon=True).start()
    try:
        work = pickle.loads(chunks.get())
    except Exception as error:
        connection.send(f"{type(error).__name__}: {error}")
        return
    connection.send(None)
    for chunk in iter(chunks.get, None):
        answers, size, started = [], 0, perf_counter()
        for number, data in enumerate(chunk, 1):
            answers.append(work(data))
            size, seconds = size + len(answers[-1][1]), perf_counter() - started
            if number == len(chunk) or size >= _MESSAGE_SIZE or seconds > _PATIENCE:
                connection.send((answers, seconds))
                answers, size, started = [], 0, perf_counter()


def _listen(connection: Any, chunks: queue.SimpleQueue[Any]) -> None:
    """Receives in a thread, so that the parent and the worker never both block on sending."""
    try:
        while (message := connection.recv()) is not None:
            chunks.put(message)
        chunks.put(None)
    except BaseException:  # the parent is gone
        os._exit(1)
