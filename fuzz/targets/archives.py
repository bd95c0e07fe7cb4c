"""The tars and zips that converters read in place, against `tarfile` and `zipfile`.

An input is four bytes of settings, followed by an archive or by a recipe for its members. Runs of
zeros are abbreviated and a tar's checksums are computed, as in the `webdataset` target.
"""

import contextlib
import io
import os
import posixpath
import struct
import tarfile
import tempfile
import warnings
import zipfile

import recstream as rs
from recstream._failures import BadValue
from recstream.convert._files.archive import Archive
from recstream.convert._files.member import Member
from targets import files
from targets.recipes import Recipe, random_inputs

_SETTINGS = struct.Struct("<BHB")
_ZIP, _GZIP, _RECIPE, _AS_A_FOLDER = 1, 2, 4, 8
_STEPS = ["a", "b", "t", "", ".", "..", "é", "c.jpg", "d" * 101, "C:", " "]
_FORMS = [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT]
_MOST_BYTES = 1 << 20


def seeds():
    for flags, recipe in enumerate(random_inputs(16, 60)):
        yield _SETTINGS.pack(flags | _RECIPE, 0, 0) + recipe
    plain = [("a/b.jpg", b"one"), ("../c", b""), ("é" * 60, b"two" * 9), ("a/b.jpg", b"2")]
    links = [("a/s", (tarfile.SYMTYPE, "b.jpg")), ("h", (tarfile.LNKTYPE, "a/b.jpg"))]
    nested = [("t/in.tar", _tar(plain[:1], _FORMS[0])[:2048])]
    for members in (plain, plain[:1] + links, nested):
        for flags in (0, _GZIP | _AS_A_FOLDER):
            yield _SETTINGS.pack(flags, 0, 0) + files.shortened(_tar(members, _FORMS[flags > 0]))
    (huge := tarfile.TarInfo("a")).size = 2**40  # which takes GNU's binary form
    yield _SETTINGS.pack(0, 0, 0) + files.shortened(huge.tobuf(_FORMS[0]) + bytes(1024))
    for members in (plain, nested):
        for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            yield _SETTINGS.pack(_ZIP, 0, 0) + files.shortened(_zip(members, method))
    yield _SETTINGS.pack(_ZIP, 0, 0) + files.shortened(_zip64(plain[::2]))


def check(data):
    flags, place, change = _SETTINGS.unpack_from(data.ljust(_SETTINGS.size))
    rest, members = data[_SETTINGS.size :], None
    if flags & _RECIPE:
        members, content = _built(Recipe(rest), flags & _ZIP)
    else:
        content = files.lengthened(rest) if flags & _ZIP else files.sealed(files.lengthened(rest))
    codec = "gzip" if flags & _GZIP and not flags & _ZIP else None
    with files.scratch(on_disk=True) as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*names that are not UTF-8")
        (path := folder / "t").write_bytes(
            files.harmed(files.wrapped(content, codec), place, change)
        )
        try:
            found = _read(Archive(path, tempfile.TemporaryFile, bool(flags & _AS_A_FOLDER)))
        except (rs.SourceError, rs.UsageError):
            assert members is None or change, "a valid archive was refused"
            return
        assert os.listdir(folder) == ["t"]
    if change or flags & _AS_A_FOLDER:
        return
    if members is not None:
        expected = _unpacked(members)
        assert {name: found.get(name) for name in expected} == expected
        if any(isinstance(value, tuple) for _, value in members):  # a link repeats some content
            assert {*found.values()} <= {value for _, value in members}
        else:
            assert found == expected
    elif (theirs := _contents(content, flags & _ZIP)) is not None:
        assert {*found.values()} - {None} <= theirs


def _read(archive):
    """Returns each file's bytes, or None for a damaged file. All ways to read one must agree."""
    found = {}
    for folder, numbers in archive.files.items():
        for number in numbers:
            name = archive.names[number]
            assert {b"", b".", b".."}.isdisjoint(name.split(b"/")), "a name leaves the archive"
            assert name[: name.rfind(b"/") + 1] == folder and archive.find(name) == number
            found[name] = None
            if archive.sizes[number] > _MOST_BYTES:
                continue
            with contextlib.suppress(BadValue):
                found[name] = archive.read(number)
            try:
                with Member(archive, name, "t").open() as file:
                    in_pieces = b"".join(iter(lambda: file.read(7000), b""))
            except rs.SourceError:
                assert found[name] is None
            else:
                assert found[name] == in_pieces or not archive.sizes[number]
                assert len(in_pieces) == archive.sizes[number]
    archive.set_aside(range(0, len(archive.names), 2))
    for name, content in found.items():
        assert content is None or archive.read(archive.find(name)) == content
    return found


def _built(recipe, is_zip):
    def name():
        return "/".join([*(recipe.one_of(_STEPS) for _ in range(recipe.below(4))), "f"])

    kind, members = recipe.below(2), []
    for number in range(1 + recipe.below(6)):
        if not is_zip and recipe.one_in(2):
            members.append((name(), (recipe.one_of([tarfile.SYMTYPE, tarfile.LNKTYPE]), name())))
        else:
            members.append((name(), bytes([number]) * recipe.one_of([0, 1, 511, 512, 513])))
    if is_zip:
        return members, _zip(members, [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED][kind])
    return members, _tar(members, _FORMS[kind])


def _unpacked(members):
    """Returns the files that unpacking would leave. A later member replaces an earlier one."""

    def tidy(name):
        return None if ".." in name.split("/") else posixpath.normpath(name).lstrip("/")

    tree = {}  # bytes for a file, a path for a symbolic link, and None where there is no rule
    for name, value in members:
        if (name := tidy(name)) is None:
            continue
        if isinstance(value, bytes):
            tree[name] = value
        elif value[0] == tarfile.SYMTYPE:
            tree[name] = posixpath.normpath(posixpath.join(posixpath.dirname(name), value[1]))
        else:
            tree[name] = file if isinstance(file := tree.get(tidy(value[1])), bytes) else None
    for _ in members:
        tree = {name: tree.get(to) if isinstance(to, str) else to for name, to in tree.items()}
    return {name.encode(): value for name, value in tree.items() if isinstance(value, bytes)}


def _tar(members, form):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", format=form) as tar:
        for name, value in members:
            info = tarfile.TarInfo(name)
            if isinstance(value, tuple):
                (info.type, info.linkname), value = value, b""
            info.size = len(value)
            tar.addfile(info, io.BytesIO(value))
    return file.getvalue()


def _zip(members, method):
    with warnings.catch_warnings(), zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        warnings.filterwarnings("ignore", "Duplicate name")
        for name, value in members:
            archive.writestr(zipfile.ZipInfo(name), value, method)
    return file.getvalue()


def _zip64(members):
    limit, zipfile.ZIP64_LIMIT = zipfile.ZIP64_LIMIT, 1
    try:
        return _zip(members, zipfile.ZIP_DEFLATED)
    finally:
        zipfile.ZIP64_LIMIT = limit


def _contents(content, is_zip):
    """Returns the bytes of every file by the standard library, or None if that cannot say."""
    if b".tar" in content.lower():  # only recstream looks inside a nested tar
        return None
    try:
        if is_zip:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                opened = map(archive.open, archive.infolist())
                return {file.read(_MOST_BYTES) for file in opened}
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as tar:
            found = {tar.extractfile(each).read(_MOST_BYTES) for each in tar if each.isreg()}
            # tarfile stops silently at a header that it cannot parse.
            return None if any(content[tar.offset :][:512]) or tar.pax_headers else found
    except Exception:  # they raise nearly every kind of error for a damaged archive
        return None
