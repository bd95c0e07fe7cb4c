"""Builds small COCO datasets."""

import json

from support.folders import encoded, tree
from support.samples import photo


def image(id_, name=None):
    return {"id": id_, "file_name": name or f"{id_}.jpg", "height": 20, "width": 40}


def box(image_id, category_id=1, **members):
    return {"image_id": image_id, "category_id": category_id, "bbox": [10, 5, 20, 10], **members}


def instances(**sections):
    """Returns two images with one box each, and categories whose ids have a gap."""
    return {
        "images": [image(1), image(2)],
        "annotations": [box(1, id=1, area=150.5, iscrowd=0), box(2, 7, id=2, iscrowd=1)],
        "categories": [{"id": 1, "name": "cat"}, {"id": 7, "name": "dog"}],
        **sections,
    }


def photos(folder, names):
    """Writes a photo for each name, 40 pixels wide and 20 high."""
    return tree(folder, {name: encoded(photo(seed, 20, 40)) for seed, name in enumerate(names)})


def save(path, content):
    """Writes `content` as it is if it is bytes, and otherwise as JSON."""
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path
