"""A dataset, to another format, compression, sharding or order."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import nullcontext
from typing import TYPE_CHECKING

import recstream as rs
from recstream._formats.choice import names_in
from recstream._reader.dataset import flat, format_of
from recstream._reader.opening import open_surveyed
from recstream.convert._dataset.copies import Copy, ParsedCopy, PayloadCopy
from recstream.convert._engine import Request, run
from recstream.convert._engine.neighbours import refuse_to_replace
from recstream.convert._files.digests import doubting_a_resume
from recstream.convert._files.paths import PathLike, one_or_more
from recstream.convert._report import Reports

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from recstream.convert._keywords import Unseeded


def dataset(
    src: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    seed: int | None = None,
    drop: str | Iterable[str] = (),
    fields: str | Iterable[str] | None = None,
    group: str | None = None,
    **options: Unpack[Unseeded],
) -> Reports:
    """Copies what `rs.open` reads at `src` to `out`, with its schema, metadata and attachments.

    The format, compression and sharding are those of `out` and `options`, never the source's.
    The order stays unless there is a `seed`. A field that the new format cannot hold is refused
    by name. `drop` leaves fields out: it is a list of names, or text with commas between them.
    `fields`, in either form, names the only ones to read. It and `group` are as for `rs.open`.

    `options` are those that converters share; see `help(recstream.convert)`.
    """
    given = {"shuffle": seed is not None, "seed": seed, **options}
    request, paths = Request.parse("dataset", out, given, takes_images=False), one_or_more(src)
    chosen = None if fields is None else names_in(fields)
    opened = flat(open_surveyed(paths, chosen, group))
    for each in request.outs:
        refuse_to_replace(opened.files, each)
    stored = format_of(opened)
    dropped = names_in(drop)
    if stored is request.format and stored.takes_payloads and not (dropped or chosen):
        source: Copy = PayloadCopy(opened, rs.open(paths, parse=False), request)
    else:
        source = ParsedCopy(opened, stored, request, dropped, group)
        if stored.holds_extras:  # which are not copied
            described = rs.info(paths, fields=chosen, group=group)
            source.notes += dict.fromkeys(note for found in described for note in found.notes)
    with doubting_a_resume() if source.is_sampled else nullcontext():
        return run(source, request)
