"""Measures `convert text` with GPT-2's tokenizer, on the installed documentation and licences.

python bench/text.py [speed] [lines] [memory] [--megabytes N]
"""

import argparse
import gzip
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import tokenizers

from disk import output_root
from recstream import convert

NAME = "openai-community/gpt2"
ROUNDS = 3
IS_COMPILED = hasattr(tokenizers.Tokenizer, "compile")  # if so, it is about forty times as fast
LENGTH = 4000  # characters per document, which is typical of a web crawl
FOLDERS = ["/usr/share/common-licenses", "/usr/share/doc"]


def prose():
    yield from topics.values()
    for path in (path for folder in FOLDERS for path in sorted(Path(folder).rglob("*"))):
        if re.match("(?i)readme|news|changelog|copyright|[al]?gpl|.*\\.(txt|md|rst)", path.name):
            try:
                data = path.read_bytes()
                yield (gzip.decompress(data) if path.suffix == ".gz" else data).decode()
            except (OSError, UnicodeDecodeError):
                continue


def documents(megabytes):
    cut = (text[at : at + LENGTH] for text in cycle(prose()) for at in range(0, len(text), LENGTH))
    whole = (text for text in cut if len(text) == LENGTH)
    return list(islice(whole, int(megabytes * 1e6) // LENGTH))


def saved(texts, path):
    with path.open("w") as file:
        file.writelines(json.dumps({"id": n, "text": text}) + "\n" for n, text in enumerate(texts))
    return path


def batches(items, size):
    items = iter(items)
    while batch := list(islice(items, size)):
        yield batch


def alone(encode, texts, size):
    """Only tokenizes. The texts are already in memory, and the ids are discarded."""
    for batch in batches(texts, size):
        encode(batch)


def by_hand(encode, path, size, out):
    """The best short script. It has no index, no sync and no resume."""
    with path.open() as lines, out.open("wb") as file:
        for batch in batches(lines, size):
            texts = [json.loads(x)["text"] for x in batch] if path.suffix == ".jsonl" else batch
            each = encode(texts)
            ids = [np.from_dlpack(x.ids_dlpack) if IS_COMPILED else x.ids for x in each]
            file.write(np.concatenate(ids).astype(np.uint16))


def race(title, texts, path, size, variants):
    """The peers get a loaded tokenizer, so recstream is timed from when its writer opens."""
    loaded = tokenizers.Tokenizer.from_pretrained(NAME)
    fast = loaded.compile().encode_batch if IS_COMPILED else loaded.encode_batch_fast
    peers = {
        "encode_batch": partial(alone, fast if IS_COMPILED else loaded.encode_batch, texts, size)
    }
    peers |= {} if IS_COMPILED else {"encode_batch_fast": partial(alone, fast, texts, size)}
    peers["a script"] = partial(by_hand, fast, path, size, path.with_name("by_hand"))
    times, starts = {name: [] for name in (*peers, *variants)}, []
    for _ in range(ROUNDS):
        for name, peer in peers.items():
            start = time.perf_counter()
            peer()
            times[name].append(time.perf_counter() - start)
        for name, options in variants.items():
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                start = time.perf_counter()
                report = convert.text(path, Path(folder, "train"), tokenizer=NAME, **options)
                times[name].append(report.stats.seconds)
                starts.append(time.perf_counter() - start - report.stats.seconds)
    median = {name: statistics.median(each) for name, each in times.items()}
    megabytes = sum(map(len, texts)) / 1e6
    print(f"{title}, {megabytes:.0f} MB, after {statistics.median(starts):.1f} s to start:")
    for name in variants:
        ratios = ", ".join(f"{median[peer] / median[name]:.2f}x {peer}" for peer in peers)
        print(f"  {name}: {megabytes / median[name]:.1f} MB/s, {ratios}", flush=True)


def speed(folder, megabytes):
    texts = documents(megabytes)
    variants = {
        "Megatron": {"format": "megatron", "end_token": "<|endoftext|>"},
        "TFRecord, packed": {"pack": 2048},
    }
    race("JSON Lines", texts, saved(texts, folder / "a.jsonl"), 1000, variants)


def lines(folder, megabytes):
    texts = [
        line for text in documents(megabytes / 4) for line in text.splitlines() if line.strip()
    ]
    (folder / "a.txt").write_text("\n".join(texts), "utf-8")
    race("Short lines", texts, folder / "a.txt", 20_000, {"Megatron": {"format": "megatron"}})


PEAK = """
import re, sys
from recstream import convert
_, src, name = sys.argv
convert.text(src, src + "-tokens", tokenizer=name, format="megatron", if_exists="overwrite")
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def memory(folder, megabytes):
    texts = documents(megabytes / 4)
    million = "".join(json.dumps({"text": f"Document {n}."}) + "\n" for n in range(10**6))
    whole = saved(texts, path := folder / "a.jsonl").read_text()
    cases = {
        "one short document": (json.dumps({"text": texts[0]}), 1),
        f"{megabytes / 4:g} MB": (whole, 1),
        f"{megabytes / 4 * 10:g} MB": (whole, 10),
        "1 million short documents": (million, 1),
        "10 million short documents": (million, 10),
        f"one document of {megabytes / 4:g} MB": (json.dumps({"text": "".join(texts)}), 1),
    }
    for name, (content, times) in cases.items():
        with path.open("w") as file:
            file.writelines([content] * times)
        command = [sys.executable, "-c", PEAK, path, NAME]
        peak = int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        print(f"Peak memory, {name}: {peak * 1024 / 1e6:.0f} MB", flush=True)


if __name__ == "__main__":
    RACES = {each.__name__: each for each in (speed, lines, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="*", metavar="RACE", help=", ".join(RACES))
    parser.add_argument("--megabytes", type=float, default=200 if IS_COMPILED else 8)
    arguments = parser.parse_args()
    print(f"tokenizers {tokenizers.__version__}")
    for name in arguments.races or RACES:
        with tempfile.TemporaryDirectory(dir=output_root()) as scratch:
            RACES[name](Path(scratch), arguments.megabytes)
