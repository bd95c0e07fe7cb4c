"""Converts text to a dataset of tokens."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from recstream._failures import choice
from recstream._io.access import takes_storage_options
from recstream._message import Option
from recstream._wording import preview
from recstream._writer.options import count
from recstream.convert._engine import Request, run
from recstream.convert._engine.streaming import refuse_what_needs_a_count
from recstream.convert._files.digests import doubting_a_resume
from recstream.convert._files.paths import PathLike
from recstream.convert._report import Reports
from recstream.errors import UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from recstream.convert._keywords import Unseeded


@takes_storage_options
def text(
    src: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    tokenizer: PathLike,
    field: str | None = None,
    document: Literal["line", "paragraph", "file"] | None = None,
    end_token: str | int | None = None,
    pack: int | None = None,
    seed: int | None = None,
    **options: Unpack[Unseeded],
) -> Reports:
    """Tokenizes a text corpus into a dataset with one field, `tokens`.

    It needs recstream's `text` extra. The tokenizer adds its own special tokens, and never
    truncates or pads.

        convert.text("corpus", "data/train", tokenizer="openai-community/gpt2", pack=2048)

    Args:
        src: A file, a folder, a glob, a URL, `"-"` for standard input, or a list of those. Files
            can be plain text, JSON Lines, a JSON array, Parquet, Arrow or CSV, and can be
            compressed with gzip, zstd or bz2.
        out: The path of the new dataset, as for `RecordWriter`. Its format cannot be IDX.
        tokenizer: A name on the Hugging Face Hub, the path of a `tokenizer.json`, or the path of a
            folder that contains one.
        field: The field that contains each row's text, in sources that have rows. Each row is one
            document. The letter case of the name may differ. The default is `"text"`.
        document: What counts as one document in plain text: `"line"` (the default), `"paragraph"`
            or `"file"`.
        end_token: A token to add after each document, such as `"<|endoftext|>"`, or its id. A
            string of digits is treated as an id. By default, no token is added.
        pack: The number of tokens in each record. The documents are joined and then split into
            records of this length. The last record holds the remainder and may be shorter. By
            default, each document is one record.
        seed: An integer with which to shuffle the records. By default, their order is kept.
        **options: The options that converters share, which `recstream.convert` describes. The
            documents are not counted in advance, so `shards` needs a `seed`, each `part` gets
            whole files, and `stratify` and `group_by` are not supported.

    Returns:
        A `Report`, whose notes count the documents and tokens. With `splits`, a dict with a
        `Report` for each split.

    Raises:
        UsageError: An argument is invalid, the extra is not installed, or the tokenizer cannot be
            loaded.
        FileNotFoundError: `tokenizer` is a path that does not exist.
        SourceError: A file is not text, or the source has no documents.
        RecordError: A document is bad, and `on_error` is not `"skip"`.
    """
    # These modules import pyarrow, so they are loaded only when needed.
    from recstream.convert._table.reading.files import Files
    from recstream.convert._text.corpus import Corpus, Recipe
    from recstream.convert._text.listing import Listing
    from recstream.convert._text.reading import PLAIN
    from recstream.convert._text.tokenizer import Tokenizer

    given = {"shuffle": seed is not None, "seed": seed, **options}
    request = Request.parse("text", out, given, takes_images=False)
    refuse_what_needs_a_count(request)
    pack = count("pack", pack, least=1)
    unit = None if document is None else choice("document", document, tuple(PLAIN))
    if field is not None and not (isinstance(field, str) and field):
        raise UsageError(Option("field") + f" must be the name of a field, not {preview(field)}")
    loaded = Tokenizer(tokenizer)
    recipe = Recipe(loaded, None if end_token is None else loaded.id_of(end_token), pack, request)
    with Files(request.out) as keeper, doubting_a_resume():
        listing = Listing(src, keeper, request, field, unit)
        return run(Corpus(listing, recipe, request), request)
