"""Converts images and their Turi Create annotations to an object detection dataset.

This replaces a common pattern, in which worker threads load images and annotations, one thread
appends them to lists, and an SFrame is built at the end. This program needs no queue and no list.
Its memory stays fixed, the records keep the order of the input, and an error in any thread reaches
the caller. If the program is killed, running it again resumes from the last finished shard.

Usage: python turi_annotations.py FOLDER OUT

FOLDER holds classes.txt, the .jpg images, and a .json file with the same stem as each image.
"""

import json
import sys
from pathlib import Path
from typing import Any

import recstream as rs


def load(image: Path) -> dict[str, Any]:
    """Runs in the writer's worker threads, which also read and check the image."""
    annotations = json.loads(image.with_suffix(".json").read_bytes())
    return {"image/encoded": image, "image/filename": image.name, "image/object": annotations}


def convert(folder: Path, out: str) -> rs.Stats:
    classes = (folder / "classes.txt").read_text(encoding="utf-8").split()
    schema = {
        "image/encoded": rs.Image(max_side=1024, describe=True),
        "image/filename": "str",
        "image/object": rs.Boxes(classes, image="image/encoded"),
    }
    with rs.RecordWriter(
        out, schema, shard_size="256MB", on_error="skip", if_exists="resume"
    ) as writer:
        writer.write_many(sorted(folder.glob("*.jpg")), load)
    for error in writer.rejects():
        print("skipped", error)
    return writer.stats


if __name__ == "__main__":
    print(convert(Path(sys.argv[1]), sys.argv[2]))
