"""An append: its base dataset, whether it has finished, and the combined manifest."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from recstream._commit.checkpoint import Checkpoint
from recstream._commit.commit import Commit
from recstream._commit.leftovers import Leftovers
from recstream._commit.manifest import (
    ATTACHMENT,
    DATA,
    INDEX,
    REJECTS,
    SHARD_SIZES,
    Addition,
    Counts,
    Intent,
    Manifest,
    Settings,
)
from recstream._core.crc import crc32c
from recstream._io.folder import Folder
from recstream._io.names import OwnNames
from recstream._message import APPEND, RESUME, Option
from recstream._wording import printable

_TAG = re.compile(r"\.added-([0-9]{1,18})\.")


@dataclass(frozen=True)
class Adding:
    """The state of a run with `if_exists="append"`."""

    intent: Intent
    base: Manifest | None  # None if this run creates the dataset
    done: Addition | None = None  # set if this append has already finished
    marks: list[Checkpoint] = field(default_factory=list)  # from its journal, if that still existed

    @classmethod
    def look(
        cls, folder: Folder, own: OwnNames, id_: str | None, ended: Leftovers | None = None
    ) -> Adding:
        """Reads the manifest, and finds out whether this append has already finished.

        `ended` is a run whose interrupted publishing this caller has just finished. Its user saw
        that run fail and may be repeating it, so it counts as done even if it has no name.
        """
        if (data := folder.read(own.manifest)) is None:
            return cls(Intent(id_), None)
        base = Manifest.decode(data, own, folder.path(own.manifest))
        first = Addition(Intent(), 0, base.counts, base.encoded_crc32c, base.parts)
        done = (
            each
            for each in (first, *(base.additions or ()))
            if each.intent.id == id_
            and (id_ is not None or each.intent == (ended and ended.intent))
        )
        marks = ended.resume_point().of_inputs if ended else []
        return cls(Intent(id_, crc32c(data)), base, next(done, None), marks)

    @property
    def first_shard(self) -> int:
        """The number of this append's first shard."""
        return len(self.base.shards()) if self.base and self.base.is_sharded else 0

    @property
    def start(self) -> int:
        """The position of this append's first input, among all of the dataset's inputs."""
        return self.done.start if self.done else self.base.counts.inputs if self.base else 0

    @property
    def copied(self) -> Manifest | None:
        """The base dataset, if it is not sharded. Its records must then be copied first."""
        return self.base if self.base and not self.base.is_sharded else None

    @property
    def tag(self) -> str | None:
        """The tag that gives this append's sidecar files new names."""
        if self.base is None:
            return None
        taken = (_TAG.findall(file.name) for file in self.base.files if file.shard < 0)
        return f"added-{1 + max((int(n) for numbers in taken for n in numbers), default=0)}"

    @property
    def rejects_tag(self) -> str | None:
        """The tag for the rejects file, or None while the usual name is free."""
        return self.tag if self.base and self.base.with_role(REJECTS) else None

    def without_what_is_there(self, own: Manifest) -> Manifest:
        """Drops the attachments that the base already has. They are known to be identical."""
        there = {file.name for file in self.base.with_role(ATTACHMENT)} if self.base else ()
        return replace(own, files=[file for file in own.files if file.name not in there])

    def onto_its_base(self, commit: Commit, whole: Manifest, own: OwnNames) -> Commit:
        """Adapts `commit` to the base. If a data file is replaced, it publishes as an overwrite."""
        assert self.base is not None
        kept = {file.name for file in whole.files} - commit.new.keys()
        old = [file for file in self.base.files if file.name not in kept]
        if any(file.role == DATA for file in old):
            return replace(commit, old=sorted([own.manifest, *(file.name for file in old)]))
        return replace(commit, old=[file.name for file in old], base=self.intent.base)

    def changes_nothing(self, own: Manifest) -> bool:
        return bool(self.base) and self.intent.id is None and not (own.counts.inputs or own.files)

    def joined(self, own: Manifest) -> Manifest:
        """Returns the base's manifest combined with `own`, which is this append's manifest.

        If `own` has a rejects file, that file already includes the base's rejects.
        """
        entry = Addition(self.intent, self.start, own.counts, own.encoded_crc32c, own.parts)
        if (base := self.base) is None:
            named = [] if self.intent.id is None else [entry]
            return replace(own, additions=[*(own.additions or ()), *named])
        superseded = {REJECTS} if own.with_role(REJECTS) else set()
        if self.copied and own.with_role(DATA):
            superseded |= {DATA, INDEX}
        files = [file for file in base.files if file.role not in superseded] + own.files
        whole = Manifest(
            own.settings,
            Counts.sum([base.counts, own.counts]),
            None,
            files,
            base.parts,
            [*(base.additions or ()), entry],
        )
        return replace(whole, settings=_settings(base.settings, own.settings, len(whole.shards())))


def way_to_finish(intent: Intent | None) -> str:
    """Returns the options that continue the run with this intent, for a message."""
    if intent is None or intent == Intent():
        return RESUME
    if intent.id is None:
        return APPEND + " and no " + Option("append_id")
    return APPEND + " and " + Option("append_id", printable(repr(intent.id)))


def _settings(old: Settings, new: Settings, shards: int) -> Settings:
    """Returns the append's settings, with `total` and `shards` covering the entire dataset."""
    options = dict(old.options)
    if new.options["shard_size"] or new.options["shard_records"]:
        options |= {key: new.options[key] for key in SHARD_SIZES}
    totals = old.options.get("total"), new.options["total"]
    options["total"] = None if None in totals else sum(totals)
    options["shards"] = options.get("shards") and max(1, shards)
    return replace(new, schema=new.schema or old.schema, options=options)
