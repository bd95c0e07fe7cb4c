"""Compares archives with folders and COCO masks with a script, and measures how listings grow.

Exits with 1 if an uncompressed archive converts at under 0.8 of its folder's speed, or if a listing
ten times as large takes over 15 times the memory or the time. Needs Linux.
"""

import hashlib
import io
import json
import os
import random
import tarfile
import tempfile
import time
import zipfile
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

import recstream as rs
from disk import output_root
from listing import link_all
from memory import in_fresh_process, reset_peak, resident
from recstream import convert
from samples import photo_files
from script import main, medians

LEAST_RATIO = 0.8
MOST_GROWTH = 15


def tar_up(path, members, mode="w", **options):
    with tarfile.open(path, mode, format=tarfile.GNU_FORMAT, **options) as tar:
        for name, file in members:
            tar.add(file, name)
    return path


def packed(root, files):
    named = [(f"{file.parent.name}/{file.name}", file) for file in sorted(files)]
    inner = [
        (name := f"{folder.name}.tar", tar_up(root / name, ((f.name, f) for f in folder.iterdir())))
        for folder in sorted({file.parent for file in files})
    ]
    sources = {"tar": tar_up(root / "a.tar", named), "tar of tars": tar_up(root / "b.tar", inner)}
    for title, method in (("zip", zipfile.ZIP_STORED), ("zip, deflated", zipfile.ZIP_DEFLATED)):
        with zipfile.ZipFile(
            path := root / f"{method}.zip", "w", method, compresslevel=1
        ) as zipped:
            for name, file in named:
                zipped.write(file, name)
        sources[title] = path
    return sources | {"tar.gz": tar_up(root / "a.tar.gz", named, "w:gz", compresslevel=1)}


def archives():
    """Times `convert images` with its defaults, including listing, from the page cache."""
    missed = False
    for width, height, count in ((64, 64, 40_000), (500, 375, 7000), (2000, 1500, 500)):
        with tempfile.TemporaryDirectory(dir=output_root()) as root:
            files = photo_files(folder := Path(root, "folder"), width, height, count)
            sources = {"folder": folder} | packed(Path(root), files)
            os.sync()
            times = medians({k: partial(convert.images, v) for k, v in sources.items()}, rounds=5)
        ratios = {title: times["folder"] / seconds for title, seconds in times.items()}
        shown = ", ".join(f"{title} {ratio:.2f}" for title, ratio in list(ratios.items())[1:])
        print(f"{width}x{height}: folder {count / times['folder']:,.0f}/s; {shown}", flush=True)
        missed |= min(ratios[title] for title in ("tar", "tar of tars", "zip")) < LEAST_RATIO
    return missed


def write_coco(path, names, points, size=(375, 500)):
    """Writes a COCO file in which each image has seven objects, each a ragged circle."""
    rng, turns = np.random.default_rng(0), np.exp(2j * np.pi * np.arange(points) / points)
    shapes = []
    for _ in range(100):
        ring = turns * rng.uniform(0.8, 1, points) * rng.uniform(10, 150) + (250 + 187j)
        x, y = ring.real, ring.imag
        polygon = np.stack([x, y], axis=1).round(2).ravel().tolist()
        box = [x.min(), y.min(), np.ptp(x), np.ptp(y)]
        shapes.append(json.dumps({"segmentation": [polygon], "bbox": box, "category_id": 1})[1:-1])
    images = [
        {"id": n, "file_name": name, "height": size[0], "width": size[1]}
        for n, name in enumerate(names)
    ]
    with path.open("w") as file:
        file.write(f'{{"images": {json.dumps(images)}, "annotations": [')
        for n in range(7 * len(names)):
            file.write(f'{"," * (n > 0)}{{"id": {n}, "image_id": {n // 7}, {shapes[n % 100]}}}')
        file.write('], "categories": [{"id": 1, "name": "thing"}]}')


def by_script(file, folder, out):
    """Does what the Object Detection API's tool does, but with our writer and its threads."""
    from pycocotools.coco import COCO

    with mock.patch("builtins.print"):
        coco = COCO(file)

    def record(id_):
        data, masks = (folder / coco.imgs[id_]["file_name"]).read_bytes(), []
        for annotation in coco.imgToAnns[id_]:
            Image.fromarray(coco.annToMask(annotation)).save(
                png := io.BytesIO(), "PNG", compress_level=1
            )
            masks.append(png.getvalue())
        return {"image": data, "sha256": hashlib.sha256(data).digest(), "masks": masks}

    schema = {"image": "bytes", "sha256": "bytes", "masks": rs.Array("bytes", (None,))}
    with rs.RecordWriter(out, schema) as writer:
        writer.write_many(coco.imgs, record)


def masks():
    with tempfile.TemporaryDirectory(dir=output_root()) as root:
        files = photo_files(folder := Path(root, "images"), 500, 375, count := 1000)
        write_coco(file := Path(root, "a.json"), [str(f.relative_to(folder)) for f in files], 24)
        ours = partial(convert.coco, file, images=folder, masks=True)
        times = medians({"ours": ours, "script": partial(by_script, file, folder)}, rounds=5)
    print(f"masks: {count / times['ours']:,.0f} images/s, {times['script'] / times['ours']:.1f}x")


def lay_out(root, kind, count):
    stems = [f"{n // 10_000:05}/{n:09}" for n in range(count)]
    if kind in ("tar", "zip"):
        with (
            tarfile.open(root / "a", "w")
            if kind == "tar"
            else zipfile.ZipFile(root / "a", "w") as out
        ):
            for name in (f"{stem}.jpg" for stem in stems):
                out.addfile(tarfile.TarInfo(name)) if kind == "tar" else out.writestr(name, b"")
    elif kind != "custom":
        link_all(root, (f"images/{stem}.jpg" for stem in stems))
    if kind == "yolo":
        (root / "data.yaml").write_text("train: images\nnames: [thing]")
        line = "0 " + " ".join(f"{random.random():.6f}" for _ in range(48)) + "\n"
        for stem in stems:
            (path := root / f"labels/{stem}.txt").parent.mkdir(parents=True, exist_ok=True)
            path.write_text(line * 7)
    elif kind in ("segmentation", "pairs"):
        pattern = "masks/{}.png" if kind == "segmentation" else "images/{}.txt"
        link_all(root, map(pattern.format, stems))
    elif kind.startswith("coco"):
        write_coco(root / "a.json", [f"{stem}.jpg" for stem in stems], int(kind.split()[1]))


def measure(root, kind, count):
    """Returns the growth of peak resident memory in MB and the seconds, for the listing alone."""
    name, out, images = kind.split(",")[0], root / "out", root / "images"
    module, run = {
        "tar": ("images", partial(convert.images, root / "a", out)),
        "zip": ("images", partial(convert.images, root / "a", out)),
        "yolo": (name, partial(convert.yolo, root, out, masks=True)),
        "segmentation": (name, partial(convert.segmentation, images, out, mask_dir=root / "masks")),
        "pairs": (name, partial(convert.pairs, images, out)),
        "custom": (name, partial(convert.custom, range(count), dict, {"n": "int64"}, out)),
        "coco": (name, partial(convert.coco, root / "a.json", out, images=images, masks=True)),
    }[name]
    with mock.patch(f"recstream.convert._{module}.converter.run") as engine:
        before, start = reset_peak(), time.perf_counter()
        run()
        found = (resident("VmHWM") - before) / 1e6, time.perf_counter() - start
    assert engine.call_args.args[0].count == count
    return found


def listings():
    missed, counts = False, dict.fromkeys(["tar", "zip", "segmentation", "pairs", "custom"], 50_000)
    counts |= {"yolo": 10_000, "coco, 24 points": 5000, "coco, 240 points": 5000}
    for kind, least in counts.items():
        found = []
        for count in (least, 10 * least):
            with tempfile.TemporaryDirectory(dir=output_root()) as root:
                lay_out(Path(root), kind, count)
                found.append(in_fresh_process(measure, Path(root), kind, count))
        shown = "; ".join(f"{growth:.1f} MB, {seconds:.2f} s" for growth, seconds in found)
        print(f"{kind}, {least:,} inputs and ten times that: {shown}", flush=True)
        # Below 2 MB or 0.2 s, the ratio would be mostly noise.
        missed |= bool((np.divide(found[1], np.maximum(found[0], (2, 0.2))) > MOST_GROWTH).any())
    return missed


if __name__ == "__main__":
    main(__doc__, archives, masks, listings)
