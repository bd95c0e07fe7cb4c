"""Real SIGKILLs at random moments. RECSTREAM_KILLS sets the number per format in `make sweeps`."""

import json
import os
import random
import shutil
import subprocess
import time

import pytest

import recstream as rs
from contract.asking import holds
from recstream._formats import FORMATS
from support.jobs import convert, options_for, published
from support.lasting import follows
from support.running import command, contents
from support.systems import KILLED

KILLS = int(os.environ.get("RECSTREAM_KILLS", 5))

CONVERTER = """
    import json, warnings, PIL.Image, isal.isal_zlib
    from support.fitting import fit, fit_schema
    warnings.simplefilter("ignore")
    path, if_exists, options = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
    pixels = np.random.default_rng(0).integers(0, 256, (300, 16, 16), np.uint8)

    def load(number):
        if number % 11 == 5:
            raise ValueError("unreadable")
        image = b"no image" if number % 13 == 7 else pixels[number]
        record = fit(options["format"], {"image": image, "label": number - 2})
        return None if number % 17 == 3 else record

    schema = fit_schema(options["format"], {"image": rs.Image(sys.argv[4]), "label": "int16"})
    if if_exists in ("resume", "append"):
        print(flush=True)
    options = {"shard_records": 9, **options}
    with rs.RecordWriter(path, schema, if_exists=if_exists, on_error="skip", **options) as writer:
        if if_exists not in ("resume", "append"):  # once it has said that it overwrites
            print(flush=True)
        writer.write_many(range(300), load)
    os._exit(0)
"""


def attempt(folder, format, if_exists, patience, **options):
    """Returns whether it was killed, and for how long it ran."""
    image = "png" if holds(FORMATS[format], rs.Image("png")) else "raw"
    options = json.dumps(options_for(format) | options)
    arguments = command(CONVERTER, folder / "t", if_exists, options, image)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        start = time.perf_counter()
        if patience is not None:
            time.sleep(patience)
            process.kill()
        assert process.wait(100) in (0, KILLED)
        return bool(process.returncode), time.perf_counter() - start


@pytest.mark.sweep(most=1)
@pytest.mark.timeout(120 + 5 * KILLS)
def test_killed_and_resumed(tmp_path, sample, format):
    wanted = KILLS if sample.full else 1
    _, duration = attempt(tmp_path / "clean", format, "error", None)
    new = contents(tmp_path / "clean")
    assert "_t.rejects.jsonl" in new
    rng, kills, series = random.Random(format), 0, 0
    while kills < wanted:
        series += 1
        folder, if_exists = tmp_path / str(series), "overwrite" if series % 2 else "resume"
        if if_exists == "overwrite":
            convert(folder, format, "error")
        old, killed = published(folder), True
        while killed:
            # Short waits are likelier, since a resumed run has less to do.
            patience = duration * rng.random() ** (1 if if_exists == "overwrite" else 2)
            killed, _ = attempt(folder, format, if_exists, patience if kills < wanted else None)
            kills, if_exists, left = kills + killed, "resume", published(folder)
            assert left.items() <= old.items() or left.items() <= new.items()
            assert left in (old, new) or not rs.is_complete(folder / "t")
        assert contents(folder) == new


@pytest.mark.sweep(most=1)
@pytest.mark.timeout(120 + 5 * KILLS)
@pytest.mark.parametrize(
    "options",
    [
        {"checkpoint_seconds": 0, "shard_records": None},
        {"checkpoint_seconds": 0.002, "shuffle": True},
        {"append_id": "a"},
    ],
    ids=["checkpoints", "shuffle", "append"],
)
def test_checkpoints_shuffles_and_additions(tmp_path, sample, can, format, options):
    (start := tmp_path / "start").mkdir()
    if appends := "append_id" in options:
        if not follows(can):
            pytest.skip("its files on the whole dataset cannot follow")
        attempt(start, format, "error", None)
    if_exists, wanted = "append" if appends else "resume", (KILLS + 1) // 2 if sample.full else 1
    clean = shutil.copytree(start, tmp_path / "clean")
    _, duration = attempt(clean, format, if_exists, None, **options)
    rng, kills, count = random.Random(format), 0, len(rs.open(clean / "t"))
    while kills < wanted:
        folder, killed = shutil.copytree(start, tmp_path / "out"), True
        while killed:
            patience = duration * rng.random() if kills < wanted else None
            killed, _ = attempt(folder, format, if_exists, patience, **options)
            kills += killed
            if appends:
                assert rs.verify(folder / "t").records in (count // 2, count)
        assert published(folder) == contents(clean)
        shutil.rmtree(folder)
