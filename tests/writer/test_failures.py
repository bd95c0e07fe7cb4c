"""Every failure reaches the caller, nobody hangs, and nothing is published."""

import contextlib
import errno
import gc
import signal
import subprocess
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import recstream as rs
from support import oracle
from support.errors import RESUME, raises
from support.running import command, ids_by_shard, names, numbered, rejects, run, write
from support.systems import POSIX_ONLY


@pytest.mark.parametrize("call", ["open", "pwritev", "fsync"])
def test_a_failure_on_the_last_shard_only(tmp_path, faults, call):
    faults.fail(call, "00002.data")
    with raises(OSError, "2 finished shards", errno=errno.ENOSPC, cure=RESUME):
        write(tmp_path / "t", numbered(5), shard_records=2)
    assert names(tmp_path) == ["_t.partial"]


def test_a_failure_wakes_blocked_producers(tmp_path, faults):
    def stall_then_fail(call, name):
        if call == "pwritev":
            time.sleep(0.3)
            raise OSError(errno.EIO, "Input/output error")

    def produce():
        while True:
            writer.write(bytes(10_000))

    faults.before = stall_then_fail
    writer = rs.RecordWriter(tmp_path / "t", memory="8MB")
    with ThreadPoolExecutor(4) as executor:
        producers = [executor.submit(produce) for _ in range(4)]
        assert [producer.exception(30).errno for producer in producers] == [errno.EIO] * 4
    with pytest.raises(OSError):
        writer.close()
    assert names(tmp_path) == []


def test_a_background_failure_is_raised_by_the_very_next_write(tmp_path, faults):
    faults.fail("open", "00000.data")
    writer = rs.RecordWriter(tmp_path / "t")
    writer.write(b"a")
    while names(tmp_path):
        time.sleep(0.01)
    with pytest.raises(OSError):
        writer.write(b"b")


def test_a_thread_that_cannot_start_is_no_silent_loss(tmp_path, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr("recstream._writer.run.GRACE_SECONDS", 0.1)
    writer = rs.RecordWriter(tmp_path / "t")
    monkeypatch.setattr(threading.Thread, "start", refuse)
    for call in (
        lambda: writer.write_many([1], str),
        writer.close,
        lambda: write(tmp_path / "u", []),
    ):
        with pytest.raises(RuntimeError, match="can't start"):
            call()
    assert names(tmp_path) == []


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt, SystemExit])
def test_an_exception_in_the_body_publishes_nothing(tmp_path, error):
    with pytest.raises(error), rs.RecordWriter(tmp_path / "t") as writer:
        writer.write(b"a")
        raise error
    with pytest.raises(rs.IncompleteError, match=error.__name__):
        writer.close()
    assert names(tmp_path) == []


@pytest.mark.parametrize(
    "body",
    [
        "while True: writer.write(b'x' * 100)",
        pytest.param(
            "writer.write_many(range(99), lambda item: time.sleep(3600))", marks=pytest.mark.slow
        ),
    ],
)
@POSIX_ONLY
def test_ctrl_c_ends_the_process(tmp_path, body):
    script = f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with rs.RecordWriter(sys.argv[1]) as writer:
            print(flush=True)
            {body}
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command(script, tmp_path / "t"), **pipes) as process:
        process.stdout.readline()
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=8)[1]
    assert set(names(tmp_path)) <= {"_t.partial"}


def test_close_inside_with_then_again_then_write(tmp_path):
    with rs.RecordWriter(tmp_path / "t") as writer:
        writer.write({"id": 1})
        writer.close()
    writer.close()
    writer.abort()
    for call in (writer.write, writer.write_many, writer.write_batch):
        with pytest.raises(rs.UsageError, match="is closed"):
            call({"id": [2]})
    assert ids_by_shard(writer) == [[1]]


def test_abort_discards_finished_shards(tmp_path):
    with rs.RecordWriter(tmp_path / "t", shard_records=1) as writer:
        writer.write_many(numbered(3))
        writer.flush()
        writer.abort()
        writer.abort()
    with pytest.raises(rs.UsageError, match="aborted"):
        writer.write({"id": 1})
    assert names(tmp_path) == []


def test_a_refused_record_is_no_input(tmp_path):
    with rs.RecordWriter(tmp_path / "t", {"id": "uint8"}, total=2) as writer:
        writer.write({"id": 0})
        for _ in range(2):
            with raises(rs.RecordError, position=1, field="id"):
                writer.write({"id": 256})
        writer.write({"id": 1})
        assert writer.stats.records == 2
    assert ids_by_shard(writer) == [[0, 1]]


def test_a_file_that_cannot_be_read_fails_later_by_name(tmp_path):
    writer = rs.RecordWriter(tmp_path / "t", {"image": rs.Image()}, workers=1)
    writer.write({"image": tmp_path / "gone.jpg"})
    with raises(
        rs.RecordError, ": cannot", position=0, field="image", source=str(tmp_path / "gone.jpg")
    ):
        writer.close()


@POSIX_ONLY
def test_running_out_of_descriptors_is_not_blamed_on_the_images(tmp_path):
    script = """
        import resource, PIL.Image
        PIL.Image.new("RGB", (8, 8)).save(image := sys.argv[1] + ".png")
        with rs.RecordWriter(sys.argv[1], {"image": rs.Image()}, on_error="skip") as writer:
            writer.write({"image": image})
            writer.flush()
            resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
            writer.write({"image": image})
            try:
                writer.flush()
            except OSError as error:
                print(error.errno, writer.stats.rejected)
                writer.abort()
    """
    assert run(script, tmp_path / "t").stdout.split() == [str(errno.EMFILE), "0"]


def test_max_errors(tmp_path):
    records = [{}, {"id": 1}, {}]
    write(tmp_path / "t", records, {"id": int}, on_error="skip", max_errors=2)
    assert [line["position"] for line in rejects(tmp_path / "t")] == [0, 2]
    with raises(rs.RecordError, position=2, cure="max_errors=1"):
        write(tmp_path / "u", records, {"id": int}, on_error="skip", max_errors=1)


def test_close_fails_if_every_input_was_rejected(tmp_path):
    with pytest.raises(rs.IncompleteError, match=r"2 were rejected.*record 0, field 'id'"):
        write(tmp_path / "t", [{}, {}], {"id": int}, on_error="skip")
    assert names(tmp_path) == []


def test_a_dropped_writer_warns_and_publishes_nothing(tmp_path):
    writer = rs.RecordWriter(tmp_path / "t")
    writer.write(b"a")
    with pytest.warns(RuntimeWarning, match="never closed"):
        del writer
        gc.collect()
    assert not (tmp_path / "t").exists()


def test_a_writer_open_at_exit_warns_and_does_not_hang(tmp_path):
    script = """
        writer = rs.RecordWriter(sys.argv[1], {"image": rs.Image()}, progress=True)
        for _ in range(20):
            writer.write({"image": np.zeros((500, 500), np.uint8)})
    """
    assert "never closed" in run(script, tmp_path / "t").stderr
    assert not (tmp_path / "t").exists()


@POSIX_ONLY
def test_a_forked_child_can_neither_use_nor_harm_the_writer(tmp_path):
    script = """
        with rs.RecordWriter(sys.argv[1]) as writer:
            writer.write(b"before")
            if os.fork() == 0:
                for call in (lambda: writer.write(b"child"), writer.close, writer.abort):
                    try:
                        call()
                    except rs.RecstreamError as error:
                        print(error)
                sys.exit()
            assert os.wait()[1] == 0
            writer.write(b"after")
    """
    result = run(script, tmp_path / "t")
    assert result.stdout.count("belongs to the process that opened it") == 3
    assert "never closed" not in result.stderr
    assert oracle.payloads(tmp_path / "t") == [b"before", b"after"]


@pytest.mark.parametrize("ending", ["close fails", "the body raises"])
def test_a_writer_that_has_failed_is_freed(tmp_path, ending):
    runs = []

    def job():
        with rs.RecordWriter(tmp_path / "t", total=2) as writer:
            runs.append(weakref.ref(writer._intake))
            writer.write(b"")
            if ending == "the body raises":
                raise rs.IncompleteError

    with contextlib.suppress(rs.IncompleteError):
        job()
    gc.collect()
    assert runs[0]() is None
