"""A corpus as the engine's source."""

from __future__ import annotations

import json
from contextlib import closing
from typing import Any

from recstream import Array, RecordWriter
from recstream._commit.existing import Existing
from recstream._formats import FORMATS
from recstream._io import paths
from recstream._io.names import OwnNames
from recstream._message import Option, quoted, spelled
from recstream._wording import counted, printable
from recstream._writer.record_writer import resumed_from
from recstream.convert._engine import Keep, Request, Stream, use_a_format
from recstream.convert._files.digests import fingerprint
from recstream.convert._text.encoding import Encoder, Place
from recstream.convert._text.listing import Listing
from recstream.convert._text.records import FIELD, Packs, Records
from recstream.convert._text.tokenizer import Tokenizer
from recstream.errors import UsageError

_KEY = "text"  # the key in the manifest's metadata


class Recipe:
    """The settings that turn text into records. Raises if the output cannot take such records."""

    def __init__(
        self, tokenizer: Tokenizer, end: int | None, pack: int | None, request: Request
    ) -> None:
        self.tokenizer, self.end, self.pack = tokenizer, end, pack
        self.stored: dict[str, Any] = {
            "tokenizer": tokenizer.name,
            "tokenizer_sha256": tokenizer.digest,
            "vocabulary_size": tokenizer.size,
            "end_token": end,
            "pack": pack,
        }
        if not request.format.holds(tokenizer.dtype, (None,)):
            which = "the last record is shorter" if pack else "documents differ in length"
            raise UsageError(
                f"{request.format.title} holds only records of one shape, and {which}; "
                + use_a_format(lambda format: format.holds(tokenizer.dtype, (None,)))
            )
        _refuse_a_members_name(request)
        if _KEY in (request.writer.metadata or {}):
            raise UsageError(
                spelled("{metadata} cannot have the key 'text', which the converter fills in")
            )
        for out, adding in zip(request.outs, request.bases, strict=False):
            then = adding.base and (adding.base.settings.metadata or {}).get(_KEY)
            if isinstance(then, dict) and (difference := self._difference(then)):
                existing = Existing(paths.folder_at(out.real_folder()), OwnNames(out.name), None)
                cure = ". Use the dataset's settings, or write to another path"
                raise existing.refusal(printable("cannot be appended to: " + difference + cure))

    def _difference(self, then: dict[str, Any]) -> str | None:
        if then.get("tokenizer_sha256") != self.tokenizer.digest:
            return f"it was tokenized with {then.get('tokenizer')}, and this is another tokenizer"
        for name in ("end_token", "pack"):
            if then.get(name) != self.stored[name]:
                return Option(name) + f" was {then.get(name)}, and is now {self.stored[name]}"
        return None


def _refuse_a_members_name(request: Request) -> None:
    """Raises for a name such as train.bin, which a trainer would silently read as bare tokens."""
    prefix, dot, suffix = request.out.name.rpartition(".")
    for each in FORMATS.values():
        if dot and suffix in each.members and not request.writer.format:
            raise UsageError(
                f"{printable(request.out.name)} would be written as {request.format.title}, which "
                f"its name does not suggest; give the prefix, {printable(prefix)}, and "
                + quoted("format", each.name)
            )


class Corpus(Stream):
    def __init__(self, listing: Listing, recipe: Recipe, request: Request) -> None:
        self._listing, self._recipe = listing, recipe
        self._encoder = Encoder(listing, recipe.tokenizer, recipe.end, request.writer)
        self.schema = {FIELD: Array(recipe.tokenizer.dtype, (None,))}
        self.origins, self.ignored = listing.origins, listing.ignored
        self.fingerprint = fingerprint(*map(json.dumps, listing.origins))
        reading = {"field": listing.field, "document": listing.document}
        self.metadata = {_KEY: recipe.stored | reading}

    def pour(self, writer: RecordWriter, files: list[int], keep: Keep | None) -> None:
        self.notes = []
        earlier, recipe = resumed_from(writer), self._recipe
        if not files or (earlier.last and not earlier.bookmark):  # the dataset is already published
            return
        records = Packs(writer, recipe.pack) if recipe.pack else Records(writer)
        with closing(self._encoder.encoded(files, Place(*records.start[:2]), keep)) as chunks:
            for chunk in chunks:
                records.add(chunk)
        records.finish(len(self.origins))
        writer.flush()  # brings `writer.stats` up to date
        totals = f"{counted(records.documents, 'document')}, {counted(records.tokens, 'token')}"
        self.notes = [f"{totals} as {recipe.tokenizer.dtype}", *self._listing.notes()]
        if empty := writer.stats.filtered:
            self.notes.append(f"{counted(empty, 'document')} with no tokens left out")
        if recipe.pack and recipe.end is None:
            self.notes.append(spelled("no token was put between the documents; see {end_token}"))
