"""Packs files with Python's own tarfile and zipfile."""

import io
import random
import tarfile
import zipfile

SUFFIXES = [".tar", ".zip", ".tar.gz"]


def tar_of(members, mode="w", format=tarfile.PAX_FORMAT):
    """Returns a tar file of {name: content} or of pairs. A link's content is its `TarInfo`."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode, format=format) as tar:
        for name, content in members.items() if isinstance(members, dict) else members:
            if isinstance(content, tarfile.TarInfo):
                content.name = name
                tar.addfile(content)
            else:
                info = tarfile.TarInfo(name)
                info.size = len(content)
                tar.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def zip_of(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def link(target, kind=tarfile.SYMTYPE):
    info = tarfile.TarInfo()
    info.type, info.linkname = kind, target
    return info


def packed(folder, suffix, top=""):
    """Packs the folder into an archive beside it, with its files shuffled and under `top`."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    random.Random(0).shuffle(paths)
    members = {top + path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    archive = folder.with_name(folder.name + suffix)
    mode = "w:" + suffix.removeprefix(".tar").lstrip(".")
    archive.write_bytes(zip_of(members) if suffix == ".zip" else tar_of(members, mode))
    return archive
