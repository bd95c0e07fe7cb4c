"""Measures the memory and time that `convert coco` takes to list a large instances file.

The generated file resembles COCO's training set. Each image has 7 annotations of 500 bytes of JSON,
mostly polygons, and the categories come last. The images are empty files, since listing does not
open them. Each run uses a fresh process. Exits with 1 if a run adds 200 MB or more. Needs Linux.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

import ijson

from disk import output_root
from memory import in_fresh_process, reset_peak, resident
from recstream import convert
from recstream.convert._coco import converter as _coco

LIMIT = 200_000_000
BYTES_PER_IMAGE = 3_800


def segmentation(rng):
    if rng.random() < 0.012:
        return {"counts": [rng.randrange(400) for _ in range(600)], "size": [480, 640]}
    polygons = rng.choices([1, 2, 3], [90, 7, 3])[0]
    return [
        [round(rng.uniform(0, 480), 2) for _ in range(2 * rng.randint(4, 37))]
        for _ in range(polygons)
    ]


def generate(folder, size):
    """Writes a file of about `size` bytes. Returns its path and its number of annotations."""
    rng, path = random.Random(0), folder / "instances.json"
    ids = rng.sample(range(1, 10**7), size // BYTES_PER_IMAGE)
    shapes = [json.dumps(segmentation(rng), separators=(",", ":")) for _ in range(5000)]
    (folder / "images").mkdir()
    with path.open("w") as file:
        file.write('{"info": {"description": "generated"}, "images": [')
        for number, id_ in enumerate(ids):
            name = f"{id_:012}.jpg"
            (folder / "images" / name).touch()
            urls = dict.fromkeys(("coco_url", "flickr_url"), f"http://images.invalid/train/{name}")
            image = {"license": 1, "file_name": name, "height": 480, "width": 640, "id": id_}
            file.write("," * (number > 0) + json.dumps(image | urls))
        file.write('], "annotations": [')
        count = 0
        while file.tell() < size:
            for _ in range(100):
                box = [round(rng.uniform(1, 240), 2) for _ in range(4)]
                file.write(
                    f'{"," * (count > 0)}{{"segmentation": {rng.choice(shapes)},'
                    f'"area": {box[2] * box[3]},"iscrowd": 0,"image_id": {rng.choice(ids)},'
                    f'"bbox": {box},"category_id": {rng.randint(1, 80)},"id": {count}}}'
                )
                count += 1
        categories = [{"id": id_, "name": f"class {id_}"} for id_ in range(1, 81)]
        file.write(f'], "categories": {json.dumps(categories)}}}')
    return path, count


def measure(path):
    """Returns the growth of peak resident memory in bytes and the seconds, for the listing."""
    # Skip the writing, which has its own memory budget. The first lookup sorts the boxes.
    _coco.run = lambda source, out, **options: source._annotations.boxes(0)
    before, start = reset_peak(), time.perf_counter()
    convert.coco(path, path.parent / "out", images=path.parent / "images")
    return resident("VmHWM") - before, time.perf_counter() - start


def bare_pass(path):
    """Returns the seconds that ijson alone takes to parse the annotations."""
    start = time.perf_counter()
    with path.open("rb") as file:
        deque(ijson.items(file, "annotations.item", use_float=True), 0)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[45, 450], metavar="MB")
    args = parser.parse_args()

    print(f"ijson's backend is {ijson.backend}\n")
    print("| File MB | Annotations | Growth MB | Seconds | MB/s | ijson alone, s | Bounded |")
    print("|--------:|------------:|----------:|--------:|-----:|---------------:|--------:|")
    exceeded = False
    for size in args.sizes:
        with tempfile.TemporaryDirectory(dir=output_root()) as folder:
            path, count = generate(Path(folder), size * 10**6)
            growth, seconds = in_fresh_process(measure, path)
            bare = bare_pass(path)
        exceeded |= growth >= LIMIT
        print(
            f"| {size:7,} | {count:11,} | {growth / 1e6:9.1f} | {seconds:7.1f} "
            f"| {size / seconds:4.0f} | {bare:14.1f} | {'NO' if growth >= LIMIT else 'yes':>7} |",
            flush=True,
        )
    return int(exceeded)


if __name__ == "__main__":
    sys.exit(main())
