"""Builds the folders of images that converters read."""

import io
import os

from PIL import Image

from support.samples import photo


def encoded(pixels, format="JPEG", **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def tree(root, files):
    """Makes `files` under `root`: names, which each get their own JPEG, or {name: content}."""
    if not isinstance(files, dict):
        files = {name: encoded(photo(seed, 16, 24)) for seed, name in enumerate(files)}
    for name, content in files.items():
        path = root / os.fsdecode(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return root
