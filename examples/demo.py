"""Converts a folder of images with the `recstream` command, and shows what that wrote.

Usage: python examples/demo.py WORK_FOLDER [IMAGE_FOLDER]
"""

import argparse
import random
import shlex
import subprocess
import sys
from pathlib import Path

from PIL import Image, ImageDraw

SIDES = {"circle": 60, "square": 4, "triangle": 3}


def draw_images(folder: Path) -> None:
    """A folder per class, with the oddities that real ones have."""
    rng = random.Random(0)
    for name, sides in SIDES.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(200):
            image = Image.new("RGB", (320, 240), tuple(rng.choices(range(160, 256), k=3)))
            ImageDraw.Draw(image).regular_polygon(
                (rng.randint(80, 240), rng.randint(80, 160), rng.randint(30, 80)),
                sides,
                rotation=rng.randrange(360),
                fill=tuple(rng.choices(range(140), k=3)),
            )
            image.save(folder / name / f"{number:03}.jpg")
    image.convert("CMYK").save(folder / "triangle" / "from-the-print-shop.jpg")
    image.save(folder / "triangle" / "really-a-gif.jpg", "GIF")
    whole = (folder / "circle" / "000.jpg").read_bytes()
    (folder / "circle" / "half-downloaded.jpg").write_bytes(whole[: len(whole) // 2])
    (folder / "square" / ".DS_Store").touch()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path, help="where to write")
    parser.add_argument("images", type=Path, nargs="?", help="default: generated shapes")
    args = parser.parse_args()

    options = ["--on-error", "skip", "--if-exists", "overwrite"]
    if args.images is None:
        args.images = args.work / "images"
        options += ["--shards", "4"]
        draw_images(args.images)
    out = args.work / "dataset" / "train"
    command = ["recstream", "convert", "images", str(args.images.expanduser()), str(out), *options]
    print(f"$ {shlex.join(command)}", flush=True)
    if status := subprocess.call([sys.executable, "-m", *command]):
        return status

    print(f"\nIn {out.parent}:")
    for file in sorted(out.parent.iterdir()):
        print(f"{file.stat().st_size:>15,}  {file.name}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
