"""A source of images that grows, in the layout of every converter."""

import pytest

import recstream as rs
from recstream import convert
from support import coco, oracle
from support.voc import CAT, JPEG, files, voc_root, xml


def grow(src, names):
    """Adds the images to every converter's source. A name's first 3 letters are its class."""
    files(src, {f"classes/{name[:3]}/{name}.jpg": JPEG for name in names})
    voc_root(src / "voc", {name: xml((name[:3], *CAT[1:])) for name in names})
    names = sorted(path.stem for path in (src / "voc/JPEGImages").iterdir())
    kinds = sorted({name[:3] for name in names})
    rows = [f"{name}.jpg,{name[:3]}" for name in names]
    files(src, {"labels.csv": "\n".join(["file,label", *rows]), "truth.txt": "\n".join(rows)})
    boxes = (f"{row},1,1,5,5" for row in rows)
    files(src, {"boxes.csv": "\n".join(["file,label,xmin,ymin,xmax,ymax", *boxes])})
    sections = {
        "images": [coco.image(n, f"{name}.jpg") for n, name in enumerate(names, 1)],
        "annotations": [coco.box(n, kinds.index(name[:3]) + 1) for n, name in enumerate(names, 1)],
        "categories": [{"id": n, "name": kind} for n, kind in enumerate(kinds, 1)],
    }
    coco.save(src / "coco.json", sections)


def of_images(kind, src, out, **options):
    flat = src / "voc/JPEGImages"
    converter, source, own = {
        "images": (convert.images, "classes", {}),
        "imagenet": (convert.imagenet, flat, {"ground_truth": src / "truth.txt"}),
        "voc": (convert.voc, "voc", {}),
        "coco": (convert.coco, "coco.json", {"images": flat}),
        "labels": (convert.table, "labels.csv", {"images": flat}),
        "boxes": (convert.table, "boxes.csv", {"images": flat}),
    }[kind]
    return converter(src / source, out, **own, **options)


KINDS = pytest.mark.parametrize("kind", ["images", "imagenet", "voc", "coco", "labels", "boxes"])


def stored(out, key="image/filename"):
    return [example[key][0] for example in oracle.examples(rs.open(out).files)]


def stems(out):
    return sorted(name.decode().removesuffix(".jpg") for name in stored(out))
