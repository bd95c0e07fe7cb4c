"""A signal may arrive between any two lines. Tracing makes it arrive at each in turn."""

import contextlib
import itertools
import sys

import pytest

import recstream as rs
from support import oracle

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


def interrupt(writer):
    raise KeyboardInterrupt


@contextlib.contextmanager
def at_step(number, handler):
    """Calls `handler` before that step of the writer's Python. Yields whether it was called."""
    steps, fired = itertools.count(), []
    last_line = {}

    def trace(frame, event, argument):
        if "recstream" not in frame.f_code.co_filename:
            return None
        # A repeated line is the end of a `with`, where no signal is handled.
        again = event == "line" and frame.f_lineno <= last_line.get(frame, 0)
        last_line[frame] = max(frame.f_lineno, last_line.get(frame, 0))
        if event in ("call", "line") and not again and next(steps) == number:
            fired.append(True)
            handler()
        return trace

    sys.settrace(trace)
    try:
        yield fired
    finally:
        sys.settrace(None)


@pytest.mark.parametrize("handler", [interrupt, rs.RecordWriter.close])
def test_what_is_published_holds_every_write_that_returned(tmp_path, monkeypatch, handler):
    monkeypatch.setattr("recstream._writer.run._HURRY_SECONDS", 0.01)
    monkeypatch.setattr("recstream._writer.run.GRACE_SECONDS", 0.01)
    payload, outcomes = bytes(200_000), set()
    for number in itertools.count():
        writer = rs.RecordWriter(tmp_path / str(number), memory="8MB")
        writer.write(payload)
        written = 1
        with (
            contextlib.suppress(KeyboardInterrupt, rs.RecstreamError),
            at_step(number, lambda writer=writer: handler(writer)) as fired,
        ):
            writer.write(payload)  # which needs a new block
            written += 1
        try:
            writer.close()
            assert len(oracle.payloads(tmp_path / str(number))) == written
            outcomes.add(written)
        except rs.RecstreamError as error:
            assert "bug" not in str(error) and not (tmp_path / str(number)).exists()
            outcomes.add("stopped")
        if not fired:
            break
    assert outcomes == {1, 2, "stopped"}
