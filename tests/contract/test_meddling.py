"""Before each step of a run, another program damages one staged file, or the whole folder.

Each step gets one case of each kind of damage, in rotation. With RECSTREAM_THOROUGH=1, each step
gets every kind of damage on every file, and read-only calls count as steps too.
"""

import itertools
import os
import shutil

import pytest

import recstream as rs
from contract.dealing import THOROUGH, share
from recstream._commit.staging import Staging
from recstream._formats import FORMATS
from support import meddling
from support.faults import LOOKS
from support.jobs import interrupt, published
from support.meddling import OF_A_FILE, OF_THE_FOLDER, RUNS, Job
from support.systems import POSIX_ONLY

pytestmark = [POSIX_ONLY]
pytestmark += [pytest.mark.timeout(0)] * THOROUGH


def staged_files(out):
    return sorted(path for path in (out / "_t.partial").rglob("*") if path.is_file())


def trials(steps, harms, turn):
    """Each case is a step's number, a kind of damage, and the number of the file to damage."""
    for number, (call, files) in enumerate(steps):
        if THOROUGH:
            yield from itertools.product([number], harms, range(files))
            yield from itertools.product([number], OF_THE_FOLDER, [None])
        elif call not in LOOKS:
            turn += 1
            yield number, OF_THE_FOLDER[turn % 3], None
            if files:
                yield number, harms[turn % len(harms)], turn // len(harms) % files


@pytest.mark.sweep(most=3)
@pytest.mark.parametrize("run", RUNS)
def test_at_every_step(tmp_path, faults, sample, run, format):
    meddle(tmp_path, faults, sample, run, format)


@pytest.mark.sweep(most=2)
@pytest.mark.parametrize("run", ["overwrite", "merge"])
def test_with_every_file_proven_as_a_large_one_is(
    tmp_path, faults, monkeypatch, sample, run, format
):
    for module in ("proof", "commit", "staging"):
        monkeypatch.setattr(f"recstream._commit.{module}.ALWAYS_READ", 0)
    # This excludes a rewrite in place, which cannot be detected while the file is open.
    meddle(tmp_path, faults, sample, run, format, [os.remove, meddling.cut, meddling.replace])


def test_a_file_that_is_replaced_just_after_it_is_closed(tmp_path, monkeypatch, format):
    monkeypatch.setattr("recstream._commit.staging.ALWAYS_READ", 0)
    monkeypatch.setattr("recstream._commit.proof.ALWAYS_READ", 0)
    add_shard = Staging.add_shard

    def after_a_swap(staging, settings, end):
        meddling.replace(tmp_path / "_t.partial" / next(iter(end.files.values())).name)
        add_shard(staging, settings, end)

    monkeypatch.setattr(Staging, "add_shard", after_a_swap)
    assert "no longer has the bytes" in str(outcome(Job("new", format), tmp_path))


def meddle(tmp_path, faults, sample, run, format, harms=OF_A_FILE):
    job, start, out = Job(run, format), tmp_path / "start", tmp_path / "out"
    interrupt(foreign := tmp_path / "foreign", format, "error", after=4, start=50)
    start.mkdir()
    job.prepare(start)
    steps = []
    shutil.copytree(start, out)
    faults.before = lambda call, name: steps.append((call, len(staged_files(out))))
    job.go(out)
    old, new, refusals = published(start), published(out), 0

    own = share(range(len(steps)), format)
    cases = [case for case in trials(steps, harms, list(FORMATS).index(format)) if case[0] in own]
    for number, harm, victim in sample(cases, kind=lambda case: case[1]):
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(start, out)
        seen = {}

        def before(call, name, number=number, harm=harm, victim=victim, seen=seen):
            if len(faults.log) == number + 1:
                seen.update(step=(number, call, name, harm.__name__), names=published(out))
                seen.update(begun=any(out.glob("_t.partial/owner-*")))
                if victim is None:
                    harm(out, foreign)
                else:
                    harm(seen.setdefault("file", staged_files(out)[victim]))

        faults.log.clear()
        faults.before = before
        error = outcome(job, out)
        faults.heal()
        left, trial = published(out), f"{seen['step']} {seen.get('file')}: {error}"
        removed = harm is meddling.remove_output
        if error is None:
            # With its journal gone before it starts, a resume has only the old dataset to go by.
            unaware = run in ("resume", "merge") and not seen["begun"] and left == old
            assert left == new or (removed and seen["names"] == new) or unaware, trial
            continue
        refusals += 1
        assert left == ({} if removed else old) or left == new, trial
        assert left != new or "Nothing was published" not in str(error), trial
        assert "could not be undone" not in str(error) or removed, trial
        if harm is meddling.replace_staging:
            # A call that is already under way lands in the other's folder. Later calls do not.
            _, call, name, _ = seen["step"]
            restarting = name == "journal.next" or (call, name) == ("replace", "journal")
            seen["begun"] &= not restarting
            if seen["begun"]:
                assert len(staged_files(out)) >= len(staged_files(foreign)) - 1, trial
            shutil.rmtree(out / "_t.partial", ignore_errors=True)
        pending = "is complete in" in str(error) or "merge again to finish" in str(error)
        assert not left or pending or rs.is_complete(out / "t"), trial
        job.follow_the_advice(out, error, sure=seen["begun"])
        assert published(out) == new, trial
    assert refusals > (2 if sample.full else 0)


def outcome(job, out):
    try:
        job.go(out)
    except (rs.RecstreamError, OSError) as error:
        assert isinstance(error, rs.RecstreamError), "a bare error says nothing of the cause"
        return error
    return None
