"""Builds small COCO datasets."""

import json

from support.folders import encoded, tree
from support.samples import photo


def image(id_, name=None):
    return {"id": id_, "file_name": name or f"{id_}.jpg", "height": 20, "width": 40}


def box(image_id, category_id=1, **members):
    return {"image_id": image_id, "category_id": category_id, "bbox": [10, 5, 20, 10], **members}


def instances(**sections):
    """Two images, a box on each, and a gap in the category ids."""
    return {
        "images": [image(1), image(2)],
        "annotations": [box(1, id=1, area=150.5, iscrowd=0), box(2, 7, id=2, iscrowd=1)],
        "categories": [{"id": 1, "name": "cat"}, {"id": 7, "name": "dog"}],
        **sections,
    }


def photos(folder, names):
    """Each is 40 wide and 20 high."""
    return tree(folder, {name: encoded(photo(seed, 20, 40)) for seed, name in enumerate(names)})


def save(path, content):
    """`content` is bytes, or else what JSON is to hold."""
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path
