"""Parts that are repeated, resumed or overwritten, and other writers that find them."""

import errno
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import recstream as rs
from recstream._commit import attempt
from recstream._commit.parts import Parts
from recstream._writer.merge import Merger
from support.errors import OVERWRITE, raises
from support.jobs import convert, inputs
from support.parts import (
    expected,
    interrupt_part,
    labels,
    write_and_merge,
    write_part,
    write_parts,
    writer_of,
)
from support.running import contents, names

EVERY_WAY = pytest.mark.parametrize("if_exists", ["error", "overwrite", "resume"])


def clean(tmp_path):
    write_and_merge(tmp_path / "clean")
    return contents(tmp_path / "clean")


@pytest.mark.parametrize("state", [interrupt_part, write_part, lambda p, _: write_and_merge(p)])
def test_resume_refuses_other_inputs_or_settings(tmp_path, state):
    state(tmp_path, 0)
    with pytest.raises(rs.ExistsError, match="another source"):
        write_part(tmp_path, 0, shift=50, if_exists="resume")
    with raises(rs.ExistsError, differs=("metadata",)):
        write_part(tmp_path, 0, metadata={"v": 2}, if_exists="resume")
    assert write_part(tmp_path, 0, if_exists="resume").stats.resumed


@EVERY_WAY
def test_twins_at_once_are_harmless(tmp_path, sample, if_exists):
    wanted = clean(tmp_path)
    for round_ in sample(range(10), 2):
        out = tmp_path / str(round_)
        interrupt_part(out, 0)
        with ThreadPoolExecutor(6) as pool:
            runs = [
                pool.submit(write_part, out, n, if_exists=if_exists) for n in (0, 0, 0, 1, 2, 2)
            ]
            assert all(run.result(30) for run in runs)
        rs.merge(out / "t")
        assert contents(out) == wanted and "_t.partial" not in names(out)


@EVERY_WAY
def test_a_twin_that_ends_after_the_merge_leaves_nothing(tmp_path, if_exists):
    with writer_of(tmp_path / "out", 0, if_exists=if_exists) as late:
        late.write_many(inputs(8))
        write_and_merge(tmp_path / "out", if_exists=if_exists)
    assert contents(tmp_path / "out") == clean(tmp_path)
    assert "_t.partial" not in names(tmp_path / "out")
    assert [error.position for error in late.rejects()] == [1, 5]


def test_overwriting_waits_for_the_merge_and_a_resume_does_not_take_the_old_dataset(tmp_path):
    write_and_merge(tmp_path, shift=100)
    with raises(rs.ExistsError, cure=OVERWRITE):
        write_part(tmp_path, 0)
    interrupt_part(tmp_path, 0, if_exists="overwrite")
    write_parts(tmp_path, if_exists="resume")
    assert labels(tmp_path) == expected(100)
    rs.merge(tmp_path / "t")
    assert labels(tmp_path) == expected() and rs.verify(tmp_path / "t").ok


def test_an_overwrite_that_fails_withdraws_the_stale_part(tmp_path):
    write_parts(tmp_path, shift=100)
    interrupt_part(tmp_path, 0, if_exists="overwrite")
    with pytest.raises(rs.IncompleteError, match="part 0 is missing"):
        rs.merge(tmp_path / "t")


def test_abort_discards_only_its_own_attempt(tmp_path):
    writer_of(tmp_path, 0).abort()
    assert not names(tmp_path)
    write_parts(tmp_path)
    before, writer = contents(tmp_path), writer_of(tmp_path, 0)
    writer.write_many(inputs(7))
    writer.flush()
    writer.abort()
    assert contents(tmp_path) == before


def test_a_single_writer_among_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(attempt, "_MERGE_SECONDS", 0.1)
    with writer_of(tmp_path, 0), raises(rs.ExistsError, errno=errno.EBUSY):
        convert(tmp_path, "tfrecord", "overwrite")
    for if_exists in ("error", "resume"):
        with pytest.raises(rs.ExistsError, match=r"with parts in .*merge"):
            convert(tmp_path, "tfrecord", if_exists)
    convert(tmp_path, "tfrecord", "overwrite")
    assert "_t.partial" not in names(tmp_path)
    with pytest.raises(rs.ExistsError, match="by one writer"):
        write_part(tmp_path, 0, if_exists="resume")
    with rs.RecordWriter(tmp_path / "u/t", total=0), raises(rs.ExistsError, errno=errno.EBUSY):
        write_part(tmp_path / "u", 0, if_exists="overwrite")


def test_a_dry_run_of_a_part_stores_nothing(tmp_path):
    write_part(tmp_path, 0)
    before = contents(tmp_path)
    assert write_part(tmp_path, 2, dry_run=True).stats.records == 3
    assert contents(tmp_path) == before


def test_a_late_twin_with_other_records_is_dropped(tmp_path):
    with writer_of(tmp_path / "out", 0) as late:
        late.write_many(inputs(8, start=50))
        write_and_merge(tmp_path / "out")
    with pytest.warns(RuntimeWarning, match="second attempt at part 0"):
        rs.merge(tmp_path / "out/t")
    assert contents(tmp_path / "out") == clean(tmp_path)


def test_the_old_dataset_does_not_pass_for_an_overwrite_that_has_failed(tmp_path):
    write_and_merge(tmp_path)
    with pytest.raises(KeyError), writer_of(tmp_path, 0, if_exists="overwrite"):
        raise KeyError
    with pytest.raises(rs.IncompleteError, match="no finished part"):
        rs.merge(tmp_path / "t")
    with pytest.raises(KeyError), rs.RecordWriter(tmp_path / "t", if_exists="overwrite"):
        raise KeyError
    with pytest.raises(rs.IncompleteError, match="not in parts"):
        rs.merge(tmp_path / "t")


def test_an_overwriting_part_waits_for_a_merge_that_has_accepted_its_receipt(tmp_path, monkeypatch):
    write_parts(tmp_path, shift=100)
    withdraw, publish = Parts.withdraw, Merger.publish
    with ThreadPoolExecutor() as pool, monkeypatch.context() as patch:
        accepted, merges = [], []

        def slowly(*arguments):
            accepted.append(True)
            time.sleep(0.3)
            return publish(*arguments)

        def overtaken(*arguments):
            merges.append(pool.submit(rs.merge, tmp_path / "t"))
            while not accepted and not merges[0].done():
                time.sleep(0.01)
            withdraw(*arguments)

        patch.setattr(Merger, "publish", slowly)
        patch.setattr(Parts, "withdraw", overtaken)
        write_part(tmp_path, 0, if_exists="overwrite")
        merges[0].result(30)
    assert labels(tmp_path) == expected(100) and rs.verify(tmp_path / "t").ok
    with pytest.raises(rs.IncompleteError, match="parts 1, 2 are missing"):
        rs.merge(tmp_path / "t")


def test_files_that_vanish_under_a_merge_leave_no_mixture(tmp_path, monkeypatch):
    write_and_merge(tmp_path, shift=100)
    write_parts(tmp_path, if_exists="overwrite")
    publish = Merger.publish

    def robbed(*arguments):
        next(tmp_path.glob("_t.partial/parts/00000*/*/00000.data")).unlink()
        return publish(*arguments)

    with monkeypatch.context() as patch, pytest.raises(rs.DisturbedError, match="data is missing"):
        patch.setattr(Merger, "publish", robbed)
        rs.merge(tmp_path / "t")
    assert labels(tmp_path) == expected(100)
    with pytest.raises(rs.IncompleteError, match="damaged part 0"):
        rs.merge(tmp_path / "t")
    write_and_merge(tmp_path, if_exists="resume")
    assert labels(tmp_path) == expected()


def test_a_file_browsers_droppings_are_in_nobodys_way(tmp_path):
    write_parts(tmp_path)
    for folder in [tmp_path / "_t.partial/parts", *tmp_path.glob("_t.partial/parts/*")]:
        (folder / ".DS_Store").touch()
    assert rs.merge(tmp_path / "t") == rs.merge(tmp_path / "t")
    write_and_merge(tmp_path, shift=100, if_exists="overwrite")
    assert labels(tmp_path) == expected(100)
