"""Measures the memory and time that `convert imagenet` takes to list an ImageNet-like source.

The files are hard links to empty files, so each run stops as soon as its listing is complete. Each
run uses a fresh process. Exits with 1 if a run adds more than 150 MB. Needs Linux.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from disk import output_root
from memory import in_fresh_process, reset_peak, resident
from recstream import convert

LIMIT = 150_000_000
CLASSES = 1000
WITH_BOXES = 550 / 1300
LINKS_PER_FILE = 50_000  # ext4 allows 65,000


def link_all(root, paths):
    for number, path in enumerate(paths):
        if number % LINKS_PER_FILE == 0:
            descriptor, empty = tempfile.mkstemp(dir=root)
            os.close(descriptor)
        try:
            os.link(empty, f"{root}/{path}")
        except FileNotFoundError:
            (root / path).parent.mkdir(parents=True)
            os.link(empty, f"{root}/{path}")


def synset(number):
    return f"n{number % CLASSES:08}"


def make_source(root, count, flat):
    def stems(count):
        for number in range(count):
            name = synset(number)
            yield f"ILSVRC2012_val_{number:08}" if flat else f"{name}/{name}_{number // CLASSES}"

    link_all(root, (f"images/{stem}.JPEG" for stem in stems(count)))
    link_all(root, (f"boxes/{stem}.xml" for stem in stems(round(count * WITH_BOXES))))
    with open(root / "truth.txt", "w") as file:
        file.writelines(f"{synset(number)}\n" for number in range(count))


def measure(root, count, flat, boxes):
    """Returns the growth of peak resident memory in bytes, and the seconds taken."""
    options = {"ground_truth": root / "truth.txt"} if flat else {}
    options |= {"boxes": root / "boxes"} if boxes else {}
    with mock.patch("recstream.convert._imagenet.converter.run") as run:
        before, start = reset_peak(), time.perf_counter()
        convert.imagenet(root / "images", root / "train", **options)
        growth, seconds = resident("VmHWM") - before, time.perf_counter() - start
    assert run.call_args.args[0].count == count
    return growth, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[130_000, 1_300_000])
    parser.add_argument(
        "--flat", action="store_true", help="use one folder and a ground truth file"
    )
    args = parser.parse_args()

    layout = "one flat folder" if args.flat else f"{CLASSES:,} folders"
    print(f"Images in {layout}, under {output_root()}\n")
    print("|    Images | XML files | Growth MB | Seconds | µs an image | Under 150 MB |")
    print("|----------:|----------:|----------:|--------:|------------:|-------------:|")
    exceeded = False
    for count in args.counts:
        with tempfile.TemporaryDirectory(dir=output_root()) as folder:
            make_source(Path(folder), count, args.flat)
            for boxes in (0, round(count * WITH_BOXES)):
                growth, seconds = in_fresh_process(measure, Path(folder), count, args.flat, boxes)
                exceeded |= growth > LIMIT
                print(
                    f"| {count:9,} | {boxes:9,} | {growth / 1e6:9.1f} | {seconds:7.1f} "
                    f"| {1e6 * seconds / count:11.1f} | {'NO' if growth > LIMIT else 'yes':>12} |",
                    flush=True,
                )
    return int(exceeded)


if __name__ == "__main__":
    sys.exit(main())
