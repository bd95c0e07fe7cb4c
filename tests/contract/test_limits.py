"""A file system that is really full, and a process that is really short of descriptors."""

import errno
import json
import os
import re
import shutil
import subprocess

import pytest

from support.jobs import options_for
from support.running import command, run

CONVERT = """
    import json, resource, warnings
    warnings.filterwarnings("ignore", ".*MNISTIter")
    folder, options = sys.argv[1], json.loads(sys.argv[2])
    options["schema"] = {"x": rs.Array("uint8", 1000, as_bytes=True)}
    noise = np.random.default_rng(0).integers(0, 256, (4000, 1000), np.uint8)

    def convert(name, shard_size="1MB", **more):
        path = os.path.join(folder, name, "t")
        more |= {"if_exists": "resume", "shard_size": shard_size}
        with rs.RecordWriter(path, **more, **options) as writer:
            writer.write_many({"x": row} for row in noise)
        return writer

    def final_names(name):
        return [name for name in os.listdir(os.path.join(folder, name)) if name != "_t.partial"]

    def manifest(name):
        assert rs.verify(os.path.join(folder, name)).ok
        return open(os.path.join(folder, name, "_t.manifest.json")).read()
"""

UNTIL_FULL = """
    convert("clean")
    clean = manifest("clean")
    shard, disk = json.loads(clean)["files"][0]["size"], os.statvfs(folder)
    with open(os.path.join(folder, "ballast"), "wb") as ballast:
        ballast.write(bytes(disk.f_bavail * disk.f_frsize - int(2.6 * shard)))
    for _ in range(2):
        try:
            convert("out")
        except OSError as error:
            print(json.dumps([error.errno, str(error), final_names("out"), shard]))
    os.remove(ballast.name)
    counts = {file.get("shard"): file.get("records") for file in json.loads(clean)["files"]}
    assert convert("out").stats.resumed == counts[0] + counts[1] and manifest("out") == clean
"""

INSIDE_A_FILE = """
    one_file = {"shard_size": None, "checkpoint_seconds": 0, "memory": "8MB"}
    size = convert("clean", **one_file).stats.bytes_written
    disk = os.statvfs(folder)
    with open(os.path.join(folder, "ballast"), "wb") as ballast:
        ballast.write(bytes(disk.f_bavail * disk.f_frsize - int(0.8 * size)))
    try:
        convert("out", **one_file)
    except OSError as error:
        print(error)
    os.remove(ballast.name)
    assert convert("out", **one_file).stats.resumed > 1000 and manifest("out") == manifest("clean")
"""

UNCLOSED = """
    writer = rs.RecordWriter(os.path.join(folder, "out", "t"), **options)
    for _ in range(10):  # more than a format gathers before it writes
        writer.write_batch({"x": noise})
"""


def on_a_small_disk(folder, size, arguments):
    """Runs `arguments` with a tmpfs on `folder`, and afterwards lists what is in "out"."""
    mount = f'mount -t tmpfs -o size={size} small "$0"'
    if not shutil.which("unshare") or subprocess.call(
        ["unshare", "-rm", "sh", "-c", mount, folder]
    ):
        pytest.skip("mounting a tmpfs is not allowed here")
    script = f'{mount} && {{ "$@"; status=$?; ls -A "$0/out" > "$0.left"; exit $status; }}'
    result = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, folder, *arguments],
        capture_output=True,
        text=True,
        timeout=100,
    )
    return result, folder.with_suffix(".left").read_text().split()


@pytest.mark.sweep(most=1)
def test_a_full_disk_says_what_to_do_and_resume_finishes(tmp_path, format):
    arguments = command(CONVERT + UNTIL_FULL, tmp_path, json.dumps(options_for(format)))
    result, _ = on_a_small_disk(tmp_path, 20_000_000, arguments)
    assert result.returncode == 0, result.stderr
    failures = list(map(json.loads, result.stdout.splitlines()))
    assert len(failures) == 2
    for code, message, final_names, shard in failures:
        assert (code, final_names) == (errno.ENOSPC, [])
        said = re.search(
            rf"written (\S+) MB in {re.escape(str(tmp_path))}/out, with 0\.0 MB", message
        )
        assert 2 <= round(float(said[1]) * 1e6 / shard, 1) < 3
        assert re.search(r'2 finished shard.*Free some space.*if_exists="resume"', message)


@pytest.mark.sweep(most=1)
def test_a_full_disk_keeps_the_last_checkpoint(tmp_path, format):
    arguments = command(CONVERT + INSIDE_A_FILE, tmp_path, json.dumps(options_for(format)))
    result, _ = on_a_small_disk(tmp_path, 20_000_000, arguments)
    assert result.returncode == 0, result.stderr
    assert re.search(r"No space left.*a checkpoint at [\d,]+ records is kept", result.stdout)


@pytest.mark.slow
def test_a_full_disk_at_exit(tmp_path, format):
    arguments = command(CONVERT + UNCLOSED, tmp_path, json.dumps(options_for(format)))
    result, left = on_a_small_disk(tmp_path, 1_000_000, arguments)
    assert (result.returncode in (0, 1), left) == (True, [])
    assert "No space left" in result.stderr


@pytest.mark.sweep(most=2)
@pytest.mark.parametrize("ending", ["convert('out', '3MB')", UNCLOSED], ids=["close", "exit"])
def test_a_limit_on_file_size(tmp_path, format, ending):
    limit = "\n    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))\n    "
    script = CONVERT + limit + ending
    result = run(script, tmp_path, json.dumps(options_for(format)), check=False)
    assert result.returncode in (0, 1) and os.listdir(tmp_path / "out") == []
    assert re.search(r"File too large.*written 2\.[01] MB.*Raise the limit", result.stderr)


@pytest.mark.slow
def test_1024_shards_with_32_descriptors(tmp_path, format):
    script = """
        import json, resource
        from support.fitting import fit_all
        os.fsync = lambda descriptor: None
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        options = {"shard_records": 1, "if_exists": "resume", **json.loads(sys.argv[2])}
        for count in (600, 1024):
            try:
                with rs.RecordWriter(sys.argv[1], **options) as writer:
                    records = ({"a": n % 256, "b": 0} for n in range(count))
                    writer.write_many(fit_all(options["format"], records))
                    assert count == 1024
            except AssertionError:
                pass
        print(writer.stats.resumed, writer.stats.shards, rs.verify(sys.argv[1]).records)
        print(sum(1 for _ in rs.open(sys.argv[1])))
    """
    result = run(script, tmp_path / "t", json.dumps(options_for(format)))
    assert result.stdout.split() == ["600", "1024", "1024", "1024"]
