"""Determines the format from a name, the options or a manifest."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from recstream._commit.catalog import stored_format
from recstream._commit.manifest import Settings
from recstream._failures import choice
from recstream._fields.base import Column
from recstream._fields.specs import stored_columns
from recstream._formats import DEFAULT, FORMATS
from recstream._formats.base import SHARD_TAG, Format, Layout
from recstream._io.folder import Folder
from recstream._io.names import OwnNames
from recstream._message import Option, joined, listed, quoted, spelled
from recstream._wording import preview, printable
from recstream.errors import UsageError, VersionError

_DALI = "dali"  # the loader whose sidecar file is written by the `index` option
_OTHER_FORMATS = re.compile(
    r"\.(np[yz]|mat|nc4?|zarr|n5|safetensors|pth?|pkl|pickle|joblib"
    r"|jsonl?|ndjson|[ct]sv|txt|xml|ya?ml|xlsx?|msgpack|bson"
    r"|parquet|pq|arrows?|feather|orc|avro|lance|db|sqlite3?|duckdb|l?mdb"
    r"|array_?record|riegeli|rec|recordio|mds|beton|tar|tgz|tbz2?|txz|zip|7z|rar"
    r"|jpe?g|png|tiff?|wav|mp[34])",
    re.IGNORECASE,
)
_OTHER_COMPRESSIONS = re.compile(
    r"\.(zstd?|bz2|bzip2|xz|lzma|lz[4o]?|snappy|sz|br|gzip|zlib|zz?|deflate)", re.IGNORECASE
)


def resolve(
    name: str,
    format: object = None,
    compression: object = None,
    index: bool = False,
    readers: Iterable[str] | None = None,
) -> tuple[Format, Layout]:
    """Returns the format and layout for a writer with these options and a path ending in `name`."""
    given = FORMATS[choice("format", format, FORMATS)] if format else None
    implied, stem, suffix = split_name(name, given)
    for each in FORMATS.values():
        if prefix := each.prefix_of(name):
            raise UsageError(
                f"{printable(name)} names one {each.title} file, and there is one for each field; "
                f"give the prefix, {printable(prefix)}, and " + quoted("format", each.name)
            )
        is_near = each.near_suffixes and re.fullmatch(f".*{each.near_suffixes}", stem, re.I)
        if is_near and not (format or implied):
            raise UsageError(
                f"{printable(name)} would be written as {DEFAULT.title}, which its name does not "
                "suggest; pass "
                + joined(", or ", (quoted("format", f.name) for f in (each, DEFAULT)))
            )
    chosen = given or implied or DEFAULT
    is_gz = suffix.lower().endswith(".gz")
    codec = "gzip" if is_gz else chosen.default_compression or "none"
    if compression is not None:
        codec = choice("compression", compression or "none", [*chosen.compressions, "none"])
    if (end := name.rpartition("."))[1] and end[2] in chosen.members:
        files = " and ".join(f"PREFIX.{member}" for member in chosen.members)
        raise UsageError(
            f"{chosen.title} writes {files}; give the prefix, {printable(end[0])}, as the path"
        )
    if implied not in (None, chosen):
        raise UsageError(
            quoted("format", chosen.name) + f" contradicts the suffix {suffix}; drop one"
        )
    if is_gz and codec != "gzip":
        raise UsageError(
            quoted("compression", codec) + f" contradicts the suffix {suffix}; drop one"
        )
    if is_gz and not chosen.gz_suffix:
        cure = spelled('drop that, and pass {compression="gzip"}')
        raise UsageError(f"only a {titles(lambda f: f.gz_suffix)} path ends in .gz; " + cure)
    wanted = frozenset(chosen.default_readers if readers is None else readers)
    if (index or _DALI in wanted) and (codec != "none" or not chosen.indexed):
        problem = f"DALI indexes only plain files of {titles(lambda f: f.indexed)}; drop "
        raise UsageError(problem + (Option("index", True) if index else _for(_DALI)))
    for reader in sorted(wanted - {_DALI, *chosen.catalogs}):
        serving = titles(lambda f, reader=reader: reader in f.catalogs)  # type: ignore[misc]
        raise UsageError(_for(reader) + f" needs {serving}, and this output is {chosen.title}")
    compressed = None if codec == "none" else codec
    return chosen, Layout(stem, suffix, compressed, index or _DALI in wanted, wanted)


def _for(reader: str) -> str:
    return listed("for_readers", [reader])


def earlier_format(folder: Folder, own: OwnNames) -> str | None:
    """Returns the format already stored at this path, if it predates the one the name implies."""
    if not (implied := split_name(own.dataset)[0]) or implied.version == DEFAULT.version:
        return None
    stored = FORMATS.get(stored_format(folder, own) or "")
    return stored.name if stored and stored.version < implied.version else None


def stored_layout(settings: Settings, path: str) -> tuple[Format, Layout, list[Column]]:
    """Returns the format, layout and columns of the dataset at `path`.

    The settings have passed a checksum, so an unknown value means a newer version, not damage.
    """
    unknown = f"the format {preview(settings.format)}"
    if format := FORMATS.get(settings.format):
        unknown = f"the compression {preview(settings.compression)}"
        if settings.compression in (None, *format.compressions):
            unknown = "a type of field, or an option of one,"
            with suppress(LookupError, TypeError, ValueError, AttributeError):
                columns = stored_columns(settings.schema, format.traits) if settings.schema else []
                _, stem, suffix = split_name(os.path.basename(path), format)
                index, readers = bool(settings.options.get("index")), frozenset(settings.readers)
                return format, Layout(stem, suffix, settings.compression, index, readers), columns
    raise VersionError(
        f"{printable(path)} has {unknown} that this recstream does not know, so a newer one wrote "
        "it; upgrade recstream"
    )


def titles(can: Callable[[Format], object] = bool) -> str:
    """Lists the titles of the formats that satisfy `can`, as in "TFRecord, IDX or HDF5"."""
    *others, last = [format.title for format in FORMATS.values() if can(format)] or [
        "another format"
    ]
    return f"{', '.join(others)} or {last}" if others else last


def split_name(name: str, chosen: Format | None = None) -> tuple[Format | None, str, str]:
    """Returns the format that the suffix implies, the stem and the suffix.

    A `chosen` format ignores the suffixes of formats that were added in later versions, so that its
    files keep their names.
    """
    base, last = os.path.splitext(name)
    plain = base if last.lower() == ".gz" else name
    stem, suffix = os.path.splitext(plain)
    for format in FORMATS.values():
        if suffix.lower() in format.suffixes and format.version <= (chosen or format).version:
            return format, stem, name[len(stem) :]
    return None, plain, name[len(plain) :]


def doubt(
    name: str, format: Format, layout: Layout, chose_format: bool, chose_compression: bool
) -> str | None:
    """Returns a warning if `name` hides the format, or suggests a different one by mistake."""
    if format.needs_suffix and not split_name(name, format)[0]:
        return (
            f"Hugging Face and other loaders recognise {format.title} by its suffix, and "
            f"these files have none; end the path with {format.suffixes[0]}"
        )
    of_format, of_compression = _foreign_suffixes(name, format)
    claims = {}
    if of_format and not chose_format:
        claims[of_format] = quoted("format", format.name)
    if of_compression and not chose_compression:
        claims[of_compression] = quoted("compression", layout.compression or "none")
    if not claims:
        return None
    named = (each for each in FORMATS.values() if each.name == re.sub("[._]", "", of_format))
    meant = None if chose_format else next(named, None)
    return (
        (
            f"its name says {''.join(claims)}, but it is written as {format.name} with "
            f"{layout.compression or 'no'} compression; choose another name, or pass "
        )
        + joined(" and ", claims.values())
        + " if that is intended"
        + (f"; for {meant.title}, pass " + quoted("format", meant.name) if meant else "")
    )


def _foreign_suffixes(name: str, format: Format) -> tuple[str, str]:
    """Finds suffixes in `name` that suggest a format or a compression, but do not select it.

    Returns the format's suffix and the compression's suffix. Either may be empty.
    """
    implied, stem, _ = split_name(name, format)
    if implied:
        return "", ""
    stem, suffix = os.path.splitext(re.sub(f"{SHARD_TAG}$", "", stem))
    if not _OTHER_COMPRESSIONS.fullmatch(suffix):
        return suffix if _OTHER_FORMATS.fullmatch(suffix) else "", ""
    inner = os.path.splitext(stem)[1]
    is_foreign = _OTHER_FORMATS.fullmatch(inner) or split_name(stem)[0] not in (None, DEFAULT)
    return inner if is_foreign else "", suffix
