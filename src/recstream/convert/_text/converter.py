"""Text, to a dataset of tokens."""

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
    """Tokenizes the documents of `src` into the field "tokens" of the dataset `out`.

    `src` is plain text, JSON Lines or Parquet, and may be compressed with gzip, zstd or bz2. It is
    a file, a folder, a glob, a URL, "-" for standard input, or a list of those. In JSON and Parquet
    each row is a document, with its text in `field`, which is "text" by default. In plain text,
    `document` says what one is: a "line", which is the default, a "paragraph" or a "file".

    `tokenizer` is a name on the Hugging Face Hub, a tokenizer.json, or a folder that has one. It
    needs the extra `text`. It adds its own special tokens, and never cuts or pads. `end_token`
    follows each document: a token such as "<|endoftext|>", or its id.

    Each document is a record, unless `pack` cuts the joined tokens into records of that many, and
    a last one of the rest. The records keep their order unless there is a `seed`.

    `options` are those that converters share; see `help(recstream.convert)`. The source is read
    once, so `shards` needs a `seed`, a `part` takes whole files, and `stratify` and `group_by` are
    refused.
    """
    # These import pyarrow.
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
        raise UsageError(Option("field") + f" must be the name of one, not {preview(field)}")
    loaded = Tokenizer(tokenizer)
    recipe = Recipe(loaded, None if end_token is None else loaded.id_of(end_token), pack, request)
    with Files(request.out) as keeper, doubting_a_resume():
        listing = Listing(src, keeper, request, field, unit)
        return run(Corpus(listing, recipe, request), request)
