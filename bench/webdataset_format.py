"""Compares recstream's WebDataset with `TarWriter`, `tarfile` and plain writes. Measures memory.

python bench/webdataset_format.py [small] [indexed] [mixed] [large] [reading] [memory]
"""

import io
import json
import os
import tarfile
import tempfile
from functools import partial

import numpy as np

import recstream as rs
from disk import output_root, plain_writers, sync
from memory import ALLOWANCE, MIB, in_fresh_process, reset_peak, resident
from script import main, medians

ROUNDS = 3
NAME = "data.tar"
BUDGET = 32_000_000
LEAST, OF_THE_DISK = 25, 0.85
PEERS_SHARE = 25  # the peers are much slower, so they write only one sample in this many


def ours(samples, path, **options):
    with rs.RecordWriter(path, **options) as writer:
        for sample in samples:
            writer.write(sample)
    return writer


def tar_writer(samples, path):
    from webdataset import TarWriter

    with TarWriter(path) as writer:
        for number, sample in enumerate(samples):
            writer.write({"__key__": f"{number:09}", **sample})
    sync(path)


def by_hand(samples, path):
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as tar:
        for number, sample in enumerate(samples):
            for suffix, value in sample.items():
                data = value if isinstance(value, bytes) else json.dumps(value).encode()
                info = tarfile.TarInfo(f"{number:09}.{suffix}")
                info.size = len(data)
                tar.addfile(info, io.BytesIO(data))
    sync(path)


def race(title, make, count, share=PEERS_SHARE, **options):
    """Returns True if recstream misses the target."""
    rng = np.random.default_rng(0)
    samples = [make(rng, number) for number in range(1000)] * (count // 1000)
    few = samples[: count // share]
    with tempfile.TemporaryDirectory(dir=output_root()) as folder:
        size = ours(samples[:1000], os.path.join(folder, "a.tar")).stats.bytes_written
    peers = {"TarWriter": partial(tar_writer, few), "tarfile": partial(by_hand, few)}
    plain = plain_writers(size := size * (count // 1000))
    times = medians({"ours": partial(ours, samples, **options), **peers, **plain}, ROUNDS, NAME)
    ratios = {name: times[name] * share / times["ours"] for name in peers}
    of_disk = min(times[name] for name in plain) / times["ours"]
    print(
        f"{title}: {count / times['ours']:,.0f} a second, {size / times['ours'] / 1e6:,.0f} MB/s, "
        + "".join(f"{ratio:.1f}x {name}, " for name, ratio in ratios.items())
        + f"{of_disk:.2f} of plain writes",
        flush=True,
    )
    return ratios["TarWriter"] < LEAST and of_disk < OF_THE_DISK


def digit(rng, number):
    return {"bin": rng.bytes(784), "cls": number}


def small():
    return race("784 bytes and a class", digit, 200_000)


def indexed():
    return race("the same, with both indexes", digit, 200_000, for_readers=["dali", "energon"])


def mixed():
    def make(rng, number):
        facts = {"id": number, "score": rng.random(), "caption": "a cat on a mat"}
        return {"bin": rng.bytes(784), "cls": number, "json": facts}

    return race("784 bytes, a class and JSON", make, 150_000)


def large():
    """This case has no target."""
    race("110 kB and a class", lambda rng, n: {"jpg": rng.bytes(110_000), "cls": n}, 8000, 4)


def reading():
    from webdataset import WebDataset

    samples = [{"bin": bytes(784), "cls": 1}] * 10_000
    with tempfile.TemporaryDirectory(dir=output_root()) as folder:
        ours(samples, path := os.path.join(folder, "a.tar"))
        theirs = WebDataset(path, shardshuffle=False).decode()
        ways = {"ours": lambda _: list(rs.open(path)), "theirs": lambda _: list(theirs)}
        times = medians(ways, ROUNDS)
    rate, ratio = len(samples) / times["ours"], times["theirs"] / times["ours"]
    print(f"reading 784 bytes and a class: {rate:,.0f} a second, {ratio:.1f}x webdataset")


def growth(count):
    with tempfile.TemporaryDirectory(dir=output_root()) as folder:
        before = reset_peak()
        samples = ({"cls": number} for number in range(count))
        ours(samples, os.path.join(folder, "a.tar"), memory=BUDGET, for_readers=["dali", "energon"])
        return resident("VmHWM") - before


def memory(counts=(1_000_000, 10_000_000)):
    found = [in_fresh_process(growth, count) for count in counts]
    for count, size in zip(counts, found, strict=True):
        print(f'{count:,} samples in one file, both indexes, memory="32MB": {size / MIB:.1f} MiB')
    return max(found) > BUDGET + ALLOWANCE


if __name__ == "__main__":
    main(__doc__, small, indexed, mixed, large, reading, memory)
