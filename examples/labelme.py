"""Converts LabelMe's polygons to boxes and masks, split into train and val.

python examples/labelme.py FOLDER 'data/{split}' cat dog
"""

import json
import sys
from pathlib import Path

import numpy as np

import recstream as rs
from recstream import convert

folder, out, *classes = sys.argv[1:]


def load(name: str) -> dict:
    file = Path(folder, name)
    annotation, boxes = json.loads(file.read_bytes()), []
    for shape in annotation["shapes"]:
        if shape["shape_type"] == "polygon":
            points = np.array(shape["points"])
            boxes.append((shape["label"], [*points.min(axis=0), *points.max(axis=0)], [points]))
        else:
            convert.finding("shapes that are no polygon, left out", shape["shape_type"])
    return {"image/encoded": file.parent / annotation["imagePath"], "image/object": boxes}


schema = {
    "image/encoded": rs.Image(max_side=1024, describe=True),
    "image/object": rs.Boxes(classes, image="image/encoded", masks=True),
}
names = sorted(file.name for file in Path(folder).glob("*.json"))
shares = {"train": 0.8, "val": 0.2}
print(convert.custom(names, load, schema, out, splits=shares, if_exists="resume", on_error="skip"))
