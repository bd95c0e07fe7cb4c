"""Generates the code that loads a dataset of tars with the webdataset package or DALI."""

from __future__ import annotations

import re

from recstream._fields.specs import columns_of
from recstream._formats.catalog import Split, dali_files
from recstream._formats.snippet import list_of, literal
from recstream._formats.webdataset.members import gathering_member, members_of
from recstream._io.folder import Folder


def members_in(split: Split) -> list[str]:
    """Returns the names of a sample's members, without the key."""
    members = members_of(columns := columns_of(split.schema))
    names = [member.name for member in members if member.form != "entry"]
    return [*names, *filter(None, [gathering_member(columns, members)])]


def braced(folder: Folder, split: Split) -> str:
    """Returns the shards in webdataset's brace notation, with one range for each append."""
    runs = []
    for start, (first, *others), end in split.numbered_runs():
        numbers = f"{{{first}..{others[-1]}}}" if others else first
        runs.append(re.sub(r"[\\{}]", r"\\\g<0>", folder.path(start)) + numbers + end)
    return "::".join(runs)


def loading(folder: Folder, split: Split) -> dict[str, str]:
    shards = literal(braced(folder, split))
    lines = {
        "webdataset": "import webdataset as wds\n"
        f'dataset = wds.WebDataset({shards}, shardshuffle=100).decode("pil")'
    }
    if files := dali_files(folder, split):
        members = list_of(members_in(split))
        lines["DALI"] = (
            f"{files}\nreader = fn.readers.webdataset(paths=files, index_paths=indexes, "
            f"ext={members})"
        )
    return lines
