"""Finds the datasets that could form a table. Links to other files are never followed."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import h5py
import numpy as np

from recstream._formats.choice import unknown_field
from recstream._formats.hdf5.library import limits
from recstream._formats.hdf5.protocol import Refusal, key_of
from recstream._message import Option, listed, spelled
from recstream._wording import first_few, preview, suggestion

MOST_DATASETS = 4096
_MOST_LINKS = 2**16
_MOST_SOFT_LINKS = 16  # on one path, as in the library


@dataclass
class Member:
    name: bytes  # its path in the file
    dataset: Any  # None if its data is in another file
    elsewhere: str | None = None  # describes how its data is in another file, if it is
    named: bool = False  # whether the user named this dataset itself


@dataclass
class Members:
    """The datasets by key. `whole` is false if there were too many to examine."""

    by_key: dict[str, Member] = field(default_factory=dict)
    # Skipped, since their targets have their own names.
    soft_links: list[str] = field(default_factory=list)
    whole: bool = True


def members_of(file: Any, group: str | None, fields: tuple[str, ...] | None) -> Members:
    root, found = _group(file, group), Members()
    if fields is None:
        _add_all(found, file, root, "")
    for wanted in fields or ():
        name, key, member = _field(file, root, wanted)
        if member is None:
            _add_all(found, file, name, key + "/")
        else:
            found.by_key[key], member.named = member, True
    return found


def links_in(file: Any, name: bytes, most: int) -> list[tuple[bytes, int]]:
    """Returns the relative path and type of each link below a group. Stops after `most` + 1."""
    links: list[tuple[bytes, int]] = []

    def visit(path: bytes, link: Any) -> bool | None:
        limits.allow_time()
        links.append((path, link.type))
        return len(links) > most or None

    file.id.links.visit(visit, info=True, obj_name=name or b"/")
    return links


def member_at(file: Any, name: bytes, kind: int = h5py.h5l.TYPE_HARD) -> Member | None:
    """Returns None for a group or a named datatype."""
    if kind != h5py.h5l.TYPE_HARD:
        return Member(name, None, "is an external link")
    if not isinstance(found := h5py.h5o.open(file.id, name or b"/"), h5py.h5d.DatasetID):
        return None
    # Check this before asking for the shape, which can open a virtual dataset's sources.
    creation = found.get_create_plist()
    if creation.get_layout() == h5py.h5d.VIRTUAL:
        return Member(name, None, "is a virtual dataset")
    if creation.get_external_count():
        return Member(name, None, "has external storage")
    # `readonly` is undocumented. It is what `file[name]` passes, and caches the shape.
    return Member(name, h5py.Dataset(found, readonly=True))


def is_bookkeeping(file: Any, member: Member) -> bool:
    """Whether the file marks the member as a dimension scale, or part of a PyTables index."""
    if member.dataset is not None and _class_of(member.dataset) == "DIMENSION_SCALE":
        return True
    groups = accumulate(member.name.split(b"/")[:-1], lambda path, name: path + b"/" + name)
    return any(_class_of(file[group]) in ("TINDEX", "INDEX") for group in groups)


def scales_rows(dataset: Any) -> bool:
    """Whether the dataset is a scale with values, used only as other datasets' first axis."""
    uses = dataset.attrs.get("REFERENCE_LIST")
    if not isinstance(uses, np.ndarray) or not uses.dtype.names:
        return False
    return not uses[uses.dtype.names[-1]].any() and dataset.id.get_storage_size() > 0


def text_attribute(holder: Any, name: str) -> str | None:
    value = holder.attrs.get(name)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return None if value is None else str(value)


def _class_of(holder: Any) -> str | None:
    return text_attribute(holder, "CLASS")


def _add_all(found: Members, file: Any, group: bytes, prefix: str) -> None:
    links = links_in(file, group, _MOST_LINKS)
    for path, kind in links:
        limits.allow_time()
        key = prefix + key_of(path)
        if kind == h5py.h5l.TYPE_SOFT:
            found.soft_links.append(key)
        elif member := member_at(file, _joined(group, path), kind):
            found.by_key.setdefault(key, member)
        if len(found.by_key) > MOST_DATASETS:
            break
    found.whole &= len(found.by_key) <= MOST_DATASETS and len(links) <= _MOST_LINKS


def _group(file: Any, group: str | None) -> bytes:
    """Returns the group's path in the file, which is empty for the root."""
    name, rest, kind = _follow(file, b"", group or "")
    member = member_at(file, name, kind)
    if member is None and not rest and isinstance(file[name or b"/"], h5py.Group):
        return name
    if member and member.elsewhere:
        raise Refusal(f"{key_of(name)!r} {member.elsewhere}, which is not supported")
    if member and not rest:
        cure = spelled("; drop {group}, and pass ") + listed("fields", [(group or "").strip("/")])
        raise Refusal(f"{preview(group)} is a dataset, not a group" + cure)
    paths = (key_of(path) for path, _ in links_in(file, b"", _MOST_LINKS))
    groups = dict.fromkeys(path.rpartition("/")[0] for path in paths if "/" in path)
    known = f"; it has {first_few([*map(repr, groups)]) or 'none'}"
    near = suggestion(group or "", groups) or known
    raise Refusal(Option("group") + f": the file has no group {preview(group)}{near}")


def _field(file: Any, root: bytes, wanted: str) -> tuple[bytes, str, Member | None]:
    """Resolves a name in `fields` to its path, key and member.

    The name may continue into a compound type.
    """
    parts = wanted.split("/")
    if all(parts) and "." not in parts:
        name, rest, kind = _follow(file, root, wanted)
        member = member_at(file, name, kind)
        if member or (not rest and isinstance(file[name or b"/"], h5py.Group)):
            return name, "/".join(parts[: len(parts) - len(rest)]), member
    links = {key_of(path): (path, kind) for path, kind in links_in(file, root, _MOST_LINKS)}
    if wanted in links and links[wanted][1] == h5py.h5l.TYPE_HARD and "\\" in wanted:
        name = _joined(root, links[wanted][0])  # this name is not UTF-8
        return name, wanted, member_at(file, name)
    raise Refusal(unknown_field(wanted, [key for key in links if key != wanted]))


def _follow(file: Any, name: bytes, path: str) -> tuple[bytes, list[bytes], int]:
    """Follows `path` from the group `name` as far as possible.

    Returns the path reached, the remaining names, and the type of the last link.
    """
    rest, soft = _names(path.encode(errors="surrogateescape")), 0
    while rest and isinstance(h5py.h5o.open(file.id, name or b"/"), h5py.h5g.GroupID):
        step = _joined(name, rest[0])
        if b"\0" in step or soft > _MOST_SOFT_LINKS or not file.id.links.exists(step):
            break
        kind = file.id.links.get_info(step).type
        if kind == h5py.h5l.TYPE_HARD:
            name, rest = step, rest[1:]
        elif kind == h5py.h5l.TYPE_SOFT:
            target, soft = file.id.links.get_val(step), soft + 1
            name, rest = b"" if target.startswith(b"/") else name, _names(target) + rest[1:]
        else:
            return step, rest[1:], kind
    return name, rest, h5py.h5l.TYPE_HARD


def _names(path: bytes) -> list[bytes]:
    return [name for name in path.split(b"/") if name not in (b"", b".")]


def _joined(group: bytes, path: bytes) -> bytes:
    return group + b"/" + path if group else path
