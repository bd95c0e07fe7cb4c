"""Publishes finished parts as one dataset. No shard is read, and on one disk none is copied."""

from __future__ import annotations

import contextlib
import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from recstream._commit.attachments import ROLE, Attachments
from recstream._commit.attempt import is_same_part
from recstream._commit.existing import Existing
from recstream._commit.merging import Merging
from recstream._commit.parts import Receipt
from recstream._commit.staging import Staging
from recstream._fields.specs import stored_columns
from recstream._formats.base import DATA, INDEX, shard_tag
from recstream._io.names import REJECTS, OwnNames
from recstream._wording import printable
from recstream._writer.earlier import SETTINGS
from recstream._writer.receipts import OWN_OPTIONS, Receipts
from recstream._writer.target import Target, locate
from recstream.errors import IncompleteError

# A file's entry in the manifest, and its name in the staging.
_Listed = tuple[dict[str, Any], str]


def merge_parts(path: object) -> list[str]:
    """Does nothing if no parts are there. Returns what its caller should warn of."""
    folder, name = locate(path)
    own = OwnNames(name)
    if not folder.is_folder(own.staging):
        return []
    existing = Existing(folder, own, lambda name: False)
    with _held(Merging(existing, "error", {}, lambda found: None)) as staging:
        receipts = Receipts(existing)
        count, found = receipts.handed_in()
        if not count:
            staging.refuse_if_unfinished()
            staging.tidy()
            return []
        if existing.checksum() in {each.get("replaces") for each in found.values()} - {None}:
            staging.parts.mark_replacing()  # in case someone has removed the mark
        published = [] if staging.parts.replacing else (existing.manifest() or {}).get("parts", [])
        if len(published) == count:
            # No part starts beside a dataset unless to replace it. So these began before the merge.
            staging.tidy()
            staging.parts.remove()
            return [
                f"a twin of part {number} ended after the merge, with other records; it is dropped"
                for number, receipt in found.items()
                if not is_same_part(published[number], receipt)
            ]
        merger = Merger(folder.path(name), receipts.in_order(count, found))
        existing.is_data = merger.is_data
        staging.prepare()
        return merger.publish(staging, existing)


@contextlib.contextmanager
def _held(staging: Merging) -> Iterator[Merging]:
    try:
        yield staging
    except BaseException as error:
        staging.give_up(error, "The parts are safe; merge again to finish publishing them")
        raise
    with contextlib.suppress(Exception):  # the outcome stands, and the next merge clears up
        staging.release()


class Merger:
    """The receipts are in order, and agree."""

    def __init__(self, path: str, receipts: list[Receipt]) -> None:
        self._receipts = receipts
        first = next((each for each in receipts if each["counts"]["records"]), receipts[0])
        self._settings = settings = {key: first[key] for key in SETTINGS}
        self._target = Target.parse(
            path, settings["format"], settings["compression"] or "", settings["options"]["index"]
        )
        spec, traits = settings["schema"], self._target.format.traits
        self._columns = stored_columns(spec, traits) if spec else []

    def is_data(self, name: str) -> bool:
        return self._target.format.is_data(self._target.layout, self._columns, name)

    def publish(self, staging: Staging, existing: Existing) -> list[str]:
        """Returns what to warn of."""
        for receipt in self._receipts:
            staging.vouch(receipt["versions"])
        parts = list(map(_entry_of, self._receipts))
        counts, shards = _added_up(parts), sum(part["shard_count"] for part in parts)
        options = dict(self._settings["options"])
        totals = [part["options"]["total"] for part in parts]
        options["total"] = None if None in totals else sum(totals)
        options["shards"] = options["shards"] and max(1, shards)
        intended = options["total"] == 0
        if not counts["records"] and (counts["rejected"] or (staging.old_files() and not intended)):
            cure = f"{counts['rejected']:,} inputs were rejected, so check the source"
            if not counts["rejected"]:
                cure = "check the source, or give each total=0 to replace the old dataset"
            raise IncompleteError(
                f"no part of {self._target.path} has a record, and nothing was published; {cure}"
            )
        listed = [
            *self._shards(shards),
            *self._rejects(staging),
            *self._attachments(staging, Attachments(existing)),
        ]
        settings = self._settings | {"options": options}
        files = [entry for entry, _ in listed]
        contents = {**settings, "counts": counts, "encoded_crc32c": None, "files": files}
        names = {entry["name"]: staged for entry, staged in listed}
        staging.publish(settings, names, contents | {"parts": parts})
        if not counts["records"]:
            return [] if intended else ["it has no records"]
        most = max(file.get("records", 0) for file in files)
        return self._target.format.caveats(self._target.layout, self._columns, most)

    def _shards(self, count: int) -> Iterator[_Listed]:
        first = 0
        for receipt in self._receipts:
            for file, staged in _files_of(receipt, DATA, INDEX):
                number, part = first + file["shard"], staged.rpartition("/")[2].partition(".")[2]
                name = self._target.file_name(shard_tag(number, count), part)
                yield file | {"name": name, "shard": number}, staged
            first += _shard_count(receipt)

    def _rejects(self, staging: Staging) -> Iterator[_Listed]:
        """In one file, with positions that count from the first part's first input."""
        if not any(receipt["counts"]["rejected"] for receipt in self._receipts):
            return
        sink, start = staging.create(f"{REJECTS}.whole"), 0
        for receipt in self._receipts:
            for file, staged in _files_of(receipt, REJECTS):
                with staging.reading(staged, file) as name:
                    for line in staging.folder.lines(name):
                        reject = json.loads(line)
                        reject["position"] += start
                        sink.write(json.dumps(reject).encode() + b"\n")
            start += receipt["counts"]["inputs"]
        done = sink.finish()
        entry = {"name": staging.own.rejects, "role": REJECTS, "size": done.size}
        yield entry | {"crc32c": done.crc32c}, done.name

    def _attachments(self, staging: Staging, attachments: Attachments) -> Iterator[_Listed]:
        """Those of every part. Several may give the same."""
        firsts: dict[str, tuple[int, dict[str, Any], str]] = {}
        for number, receipt in enumerate(self._receipts):
            for file, staged in _files_of(receipt, ROLE):
                owner, first, _ = firsts.setdefault(file["name"], (number, file, staged))
                if (first["size"], first["crc32c"]) != (file["size"], file["crc32c"]):
                    raise IncompleteError(
                        f"parts {owner} and {number} of {self._target.path} attach different "
                        f"files as {printable(file['name'])}, so nothing was published; make "
                        "them the same, or name them apart"
                    )
        present = set(staging.folder.names()) if firsts else set()
        for name, (_, file, staged) in sorted(firsts.items()):
            details = {"name": name, "role": ROLE}
            if name in present or OwnNames(name).manifest in present:
                with staging.reading(staged, file) as source:
                    content = staging.folder.read(source) or b""
                details = attachments.details(name, content, staging.replacing)
            yield details | {"size": file["size"], "crc32c": file["crc32c"]}, staged


def _files_of(receipt: Receipt, *roles: str) -> Iterator[_Listed]:
    return ((f, receipt["staged"][f["name"]]) for f in receipt["files"] if f["role"] in roles)


def _shard_count(receipt: Receipt) -> int:
    return len({file["shard"] for file, _ in _files_of(receipt, DATA)})


def _entry_of(receipt: Receipt) -> dict[str, Any]:
    """What the manifest keeps of a part, so that a resumed run of it finds itself done."""
    return {
        "options": {key: receipt["options"][key] for key in OWN_OPTIONS},
        "counts": receipt["counts"],
        "encoded_crc32c": receipt["encoded_crc32c"],
        "shard_count": _shard_count(receipt),
    }


def _added_up(parts: list[dict[str, Any]]) -> dict[str, Any]:
    conversions: Counter[str] = Counter()
    for part in parts:
        conversions.update(part["counts"]["conversions"])
    keys = [key for key in parts[0]["counts"] if key != "conversions"]
    counts = {key: sum(part["counts"][key] for part in parts) for key in keys}
    return counts | {"conversions": dict(sorted(conversions.items()))}
