"""A folder in which files that share a stem belong together, to a dataset."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from recstream._formats.choice import names_in
from recstream._io.access import takes_storage_options
from recstream.convert._engine import Request, run
from recstream.convert._files.paths import PathLike
from recstream.convert._files.scan import Scan
from recstream.convert._images.tars import open_tars
from recstream.convert._pairs.source import Paired
from recstream.convert._pairs.stems import ANY, IMAGE, Stems
from recstream.convert._report import Reports

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from recstream.convert._keywords import WithImages


@takes_storage_options
def pairs(
    src: PathLike,
    out: PathLike,
    *,
    fields: str | Iterable[str] | None = None,
    **options: Unpack[WithImages],
) -> Reports:
    """Writes the files under `src` that share a folder and a stem as one record of `out`.

    A record has its `stem`, and a field for each suffix: an `rs.Image` for an image, text for
    "txt" and "json", an integer for "cls", and an `rs.File` for any other, such as "wav". Images
    of mixed suffixes share the field "image". A tar directly in `src` is read as a folder.

    A field that some stems lack is optional. `fields` names the only suffixes to write, as a list
    or with commas between them, and then a stem that lacks one is a finding.

    `options` are those that converters share; see `help(recstream.convert)`.
    """
    request = Request.parse("pairs", out, options)
    wanted = {name.lower().lstrip(".") for name in names_in(fields or ())} or None
    tree = request.tree(src)
    open_tars(tree, request, lambda name: True, ANY)
    scan = Scan(tree, ANY)
    stems = Stems(scan, wanted, one_image=IMAGE in (request.stored_schema or ()))
    return run(Paired(scan, stems, request), request)
