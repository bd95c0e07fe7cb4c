"""Converts a folder to a dataset with one record for each group of files that share a stem."""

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
    """Converts files that share a stem, such as `1.jpg` and `1.txt`, to one record per stem.

    Files belong together if they have the same folder and the same stem. A record has the field
    `stem` and one field per suffix: an `rs.Image` for an image, text for "txt" and "json", an
    integer for "cls", and an `rs.File` for any other suffix, such as "wav". If the images have
    mixed suffixes and most stems have only one image, the images share the field "image".

        convert.pairs("captioned", "data/train.tar", fields=["jpg", "txt"])

    Args:
        src: A folder or an archive. A tar directly inside the folder is read as a subfolder.
        out: The output path, as for `RecordWriter`.
        fields: The suffixes to write, as a list or a comma-separated string. A stem that is
            missing any of them is reported as a finding and is not written. By default, every
            suffix that shares a stem with another file is a field, and a field that some stems
            are missing is optional.
        **options: The shared converter options, including those for images. See
            `help(recstream.convert)`.

    Returns:
        A `Report`. With `splits`, a dict that has a `Report` for each split name.

    Raises:
        SourceError: No files share a stem, no stem has all of `fields`, or there are more than 32
            fields.
        RecordError: A file is unusable or a stem has two files for one field, and `on_error` is
            not `"skip"`.
        UsageError: An option is invalid, or `fields` names a suffix that no file has.
    """
    request = Request.parse("pairs", out, options)
    wanted = {name.lower().lstrip(".") for name in names_in(fields or ())} or None
    tree = request.tree(src)
    open_tars(tree, request, lambda name: True, ANY)
    scan = Scan(tree, ANY)
    stems = Stems(scan, wanted, one_image=IMAGE in (request.stored_schema or ()))
    return run(Paired(scan, stems, request), request)
