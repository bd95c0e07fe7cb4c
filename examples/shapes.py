"""Generates images with boxes and masks, and writes them as they are made.

Usage: python shapes.py OUT
To look at the result: recstream preview OUT sheet.png
"""

import random
import sys
from typing import Any

from PIL import Image, ImageDraw

import recstream as rs

SIDES = {"circle": 60, "square": 4, "triangle": 3}
SIZE = (320, 300)


def scene(seed: int) -> dict[str, Any]:
    rng = random.Random(seed)
    image = Image.new("RGB", SIZE, tuple(rng.choices(range(190, 240), k=3)))
    mask, boxes = Image.new("L", SIZE), []
    for x, y in rng.sample([(80, 75), (240, 75), (80, 225), (240, 225)], rng.randint(1, 3)):
        id_, name = rng.choice(list(enumerate(SIDES, 1)))
        outline = Image.new("1", SIZE)
        circle = (x + rng.randint(-10, 10), y + rng.randint(-10, 10), rng.randint(35, 62))
        ImageDraw.Draw(outline).regular_polygon(circle, SIDES[name], rng.randrange(360), fill=1)
        image.paste(tuple(rng.choices(range(40, 120), k=3)), mask=outline)
        mask.paste(id_, mask=outline)
        boxes.append((name, outline.getbbox()))
    return {"image": image, "mask": mask, "objects": boxes, "count": len(boxes) - 1}


if __name__ == "__main__":
    schema = {
        "image": rs.Image("jpeg", max_side=256),
        "mask": rs.Mask(image="image"),
        "objects": rs.Boxes(list(SIDES), image="image"),
        "count": rs.Label(["one shape", "two shapes", "three shapes"]),
    }
    with rs.RecordWriter(sys.argv[1], schema, if_exists="overwrite") as writer:
        writer.write_many(range(100), scene)
    print(writer.stats)
