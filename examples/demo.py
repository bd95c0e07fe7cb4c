"""Converts a folder of images with the `recstream` command, and shows how to use the result.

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
LOADING = """\
import recstream as rs

dataset = rs.open({path!r}, decode=True)
print(len(dataset), dataset[0]["image/encoded"].shape)"""


def draw_images(folder: Path) -> None:
    """Draws one folder for each class, and adds the odd files that real folders have."""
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


def recstream(*arguments: str | Path, save_as: Path | None = None) -> None:
    """Shows a command and runs it. If the command fails, the demo exits with its status."""
    command = ["recstream", *map(str, arguments)]
    redirection = f" > {shlex.quote(str(save_as))}" if save_as else ""
    print(f"$ {shlex.join(command)}{redirection}", flush=True)
    output = subprocess.PIPE if save_as else None
    done = subprocess.run([sys.executable, "-m", *command], stdout=output)
    if done.returncode:
        sys.exit(done.returncode)
    if save_as:
        save_as.write_bytes(done.stdout)


def main() -> None:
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
    recstream("convert", "images", args.images.expanduser(), out, *options)

    print(f"\nIn {out.parent}:")
    for file in sorted(out.parent.iterdir()):
        print(f"{file.stat().st_size:>15,}  {file.name}")

    print("\nThese commands write programs that load it with PyTorch and with TensorFlow:")
    for framework in ("torch", "tf"):
        recstream("info", out, "--snippet", framework, save_as=args.work / f"load_{framework}.py")

    print("\nThis command draws the first records with their labels:")
    recstream("preview", out, args.work / "preview.png")

    print(f"\nTo load the dataset, run these lines in {sys.executable}:\n")
    print(LOADING.format(path=str(out.absolute())))


if __name__ == "__main__":
    main()
