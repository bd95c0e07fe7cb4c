"""Usage: on_a_mount.py RCLONE CACHE_MODE

Writes, stops, resumes and merges datasets, both on a mount and on a disk. Prints the formats whose
files were identical, and the jobs that needed a `spool_dir`.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import recstream as rs
from recstream import convert

SCHEMA = {"x": rs.Array("uint8", 100_000)}


def write(path, if_exists, count, stop=False, **options):
    options |= {"shard_records": 100, "on_error": "skip", "if_exists": if_exists}
    with contextlib.suppress(KeyError), rs.RecordWriter(path, SCHEMA, **options) as writer:
        for number in range(count):
            writer.write({"x": "bad" if number % 90 == 7 else np.full(100_000, number % 251)})
        if stop:
            raise KeyError
    return writer


def job(folder, **options):
    write(folder / "t", "error", 10, **options)
    write(folder / "t", "overwrite", 150, stop=True, **options)
    assert write(folder / "t", "resume", 220, **options).stats.resumed == 102
    for number in range(2):
        write(folder / "parts", "error", 20, part=(number, 2), **options)
    rs.merge(folder / "parts")
    assert rs.verify(folder).ok
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def main():
    refused = []

    def with_a_spool_if_asked(name, call):
        try:
            return call()
        except ValueError as error:
            assert "pass spool_dir" in str(error) and not list(Path("mount", name).glob("*"))
            refused.append(name)
            return call(spool_dir="spool")

    same = [
        name
        for name in ("tfrecord", "idx", "hdf5")
        if job(Path("disk", name), format=name)
        == with_a_spool_if_asked(name, lambda n=name, **o: job(Path("mount", n), format=n, **o))
    ]
    write("disk/zipped.gz", "error", 20)  # shuffling a gzip file needs a temporary copy
    with_a_spool_if_asked(
        "copy", lambda **o: convert.dataset("disk/zipped.gz", "mount/copy/t", shuffle=True, **o)
    )
    assert len(rs.open("mount/copy/t")) == 19
    print(json.dumps({"same": same, "refused": refused}))


if __name__ == "__main__":
    rclone, cache = sys.argv[1:]
    for name in ("bucket", "mount", "spool"):
        os.mkdir(name)
    flags = ["--config", os.devnull, "--cache-dir", "cache", "--vfs-cache-mode", cache]
    with subprocess.Popen([rclone, "mount", *flags, "bucket", "mount"]) as mount:
        try:
            while not os.path.ismount("mount"):
                assert mount.poll() is None, "rclone could not mount"
                time.sleep(0.05)
            main()
        finally:
            mount.terminate()
