"""Converts NumPy files to a dataset with a key for each array."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from recstream import Array, RecordWriter
from recstream._formats.base import Format
from recstream._io.access import takes_storage_options
from recstream._message import spelled
from recstream._wording import printable
from recstream.convert import _exact_types
from recstream.convert._arrays.choice import Keys, choose, find_arrays
from recstream.convert._arrays.npy import Npy
from recstream.convert._arrays.npy_rows import (
    BLOCK_SIZE,
    Rows,
    Seekable,
    Streamed,
    row_size,
    unzipped,
)
from recstream.convert._engine import Indexes, Origin, Output, Request, Source, run, use_a_format
from recstream.convert._engine.explaining import require_room
from recstream.convert._engine.reordering import (
    Batch,
    Placing,
    Reordered,
    reordered,
    size_of_a_copy,
)
from recstream.convert._files.digests import doubting_a_resume, fingerprint
from recstream.convert._files.paths import PathLike, absolute, one_or_more
from recstream.convert._report import Reports, some
from recstream.errors import SourceError, UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from recstream.convert._keywords import Shared

_MOST_SAMPLED = 16384


@takes_storage_options
def arrays(
    src: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    keys: Keys | None = None,
    as_bytes: bool = False,
    **options: Unpack[Shared],
) -> Reports:
    """Converts NumPy arrays of equal length to a dataset with one record for each row.

    A record contains the same row of every array. No array is loaded into memory completely. The
    rows are shuffled unless you pass `shuffle=False`.

        convert.arrays("mnist.npz", "data/train.h5", keys="images=x_train,labels=y_train")

    Args:
        src: An `.npy` file, an `.npz` file (compressed or not), a folder of `.npy` files, or a list
            of those.
        out: The path of the new dataset, as for `RecordWriter`.
        keys: The arrays to write. Pass a list of names, a `{key: name}` dict that also renames
            them, or a string such as `"x_train,labels=y_train"`. By default, every array is
            written, and its key is the name of its file or `.npz` member without the suffix.
        as_bytes: If True, TFRecord, ArrayRecord and Parquet store a row of several numbers as one
            little-endian bytes value, which `tf.io.decode_raw` reads. For pixels, this is smaller
            and faster. The default is False.
        **options: The options that converters share, which `recstream.convert` describes.

    Returns:
        A `Report`. With `splits`, a dict with a `Report` for each split.

    Raises:
        SourceError: A file is damaged, the arrays differ in length, or an array has an unsupported
            type or shape.
        UsageError: An argument is invalid, or `keys` names an array that does not exist.
    """
    request = Request.parse("arrays", out, options, takes_images=False)
    target = request.out
    if target.suffix.lower() in (".npy", ".npz"):
        raise UsageError(
            f"{printable(target.name)} looks like a source, not an output; end with a path for the "
            "new dataset, such as data/train"
        )
    paths = list(map(absolute, one_or_more(src)))
    if not paths:
        raise SourceError("the list of sources is empty; check its glob")
    if target.local and target.local.resolve() in (
        path.resolve() for path in paths if not path.is_dir()
    ):
        raise UsageError(f"{printable(target.path)} is the source; write to another path")
    with doubting_a_resume(), ExitStack() as stack:
        found, ignored = find_arrays(paths)
        chosen = choose(found, keys)
        require_room(request.format, list(chosen), "keys")
        for array in chosen.values():
            stack.enter_context(array.stamps.blamed())
        source = _Arrays(chosen, request, as_bytes, stack)
        source.ignored = ignored
        if left_out := found.keys() - {array.name for array in chosen.values()}:
            source.notes.append(f"not picked, so not written: {some(sorted(left_out))}")
        return run(source, request)


class _Arrays(Source):
    """Arrays as a source. The caller's `stack` closes the files that this object opens."""

    count: int
    notes: list[str]

    def __init__(
        self, arrays: Mapping[str, Npy], request: Request, as_bytes: bool, stack: ExitStack
    ) -> None:
        self._arrays = arrays
        self.notes = []
        self.count = next(iter(arrays.values())).shape[0]
        self._in_order = [key for key, a in arrays.items() if a.compressed or a.fortran]
        self.streamed = bool(self._in_order)
        listing = [(key, a.dtype.str, a.shape, a.digest()) for key, a in arrays.items()]
        self.fingerprint = fingerprint(json.dumps(listing))
        self.origins = [_origin(list(arrays.values()), self.count)]
        singles = (key for key, a in arrays.items() if row_size(a) == a.dtype.itemsize)
        self.columns = {key: partial(self._column, key) for key in singles}
        self._copy: Reordered | None = None
        self._step = max(1, BLOCK_SIZE // sum(map(row_size, arrays.values())))
        self.sample_size = min(self._step, _MOST_SAMPLED)
        self._out, self._stack = request.out, stack
        self._scratch: IO[bytes] | None = None
        self._rows: dict[str, Rows] = {}
        self.schema = {key: self._field(key, request.format, as_bytes) for key in arrays}

    def write(self, writer: RecordWriter, chunks: Iterable[Indexes]) -> None:
        for chunk in chunks:
            for start in range(0, len(chunk), self._step):
                indexes = chunk[start : start + self._step]
                with self._unchanged():
                    batch = self._next_copied(len(indexes))
                    batch |= {k: self._take(k, indexes) for k in self._arrays if k not in batch}
                writer.write_batch(batch)
                del batch  # frees it before the next batch is read

    def scratch_size(self, shuffled: bool, count: int) -> int:
        size = sum(a.size for a in self._arrays.values() if a.compressed and a.fortran)
        if shuffled and self._in_order:
            size += size_of_a_copy(count * self._copied_row.itemsize, count)
        return size

    @contextmanager
    def prepared(self, placing: Placing | None, out: Output) -> Iterator[None]:
        for array in self._arrays.values():
            if array.member and not array.compressed:  # reading in place does not check the CRC
                deque(array.pieces(BLOCK_SIZE), maxlen=0)
        with ExitStack() as stack:
            if placing is not None and self._in_order:
                self._copy = stack.enter_context(reordered(out, self._batches(placing)))
                stack.callback(setattr, self, "_copy", None)
            yield

    @property
    def _copied_row(self) -> np.dtype[Any]:
        """The dtype of a row of the temporary copy, with a field for each sequential-only array."""
        arrays = (self._arrays[key] for key in self._in_order)
        return np.dtype([("", a.dtype.newbyteorder("="), a.shape[1:]) for a in arrays])

    def _batches(self, placing: Placing) -> Iterator[Batch]:
        row = self._copied_row
        for chunk, positions in placing:
            for start in range(0, len(chunk), self._step):
                indexes = chunk[start : start + self._step]
                rows = np.empty(len(indexes), row)
                with self._unchanged():
                    for name, key in zip(row.names or (), self._in_order, strict=True):
                        rows[name] = self._take(key, indexes)
                edges = np.arange(len(rows) + 1, dtype=np.int64) * row.itemsize
                yield rows.view(np.uint8).data, edges, positions[start : start + self._step]
                del rows  # frees it before the next batch is read

    def _next_copied(self, count: int) -> dict[str, NDArray[Any]]:
        if self._copy is None:
            return {}
        row = self._copied_row
        rows = np.frombuffer(self._copy.rows(count, row.itemsize).view(0, count), row)
        names = zip(row.names or (), self._in_order, strict=True)
        return {key: np.ascontiguousarray(rows[name]) for name, key in names}

    def _column(self, key: str) -> Iterator[Any]:
        for start in range(0, self.count, self._step):
            with self._unchanged():
                rows = self._take(key, np.arange(start, min(start + self._step, self.count)))
            yield from rows.reshape(len(rows)).tolist()

    def _field(self, key: str, format: Format, as_bytes: bool) -> Array:
        array = self._arrays[key]
        is_text = array.dtype.kind in "SU"
        if is_text and not format.holds("str"):
            raise UsageError(
                f"{printable(array.place)} is text, which {format.title} cannot hold; "
                + use_a_format(lambda other: other.holds("str"))
                + spelled(", or pick the other arrays with {keys=NAMES}")
            )
        packed = as_bytes and format.conventions.as_bytes and len(array.shape) > 1 and not is_text
        field = Array(array.dtype, array.shape[1:], as_bytes=packed)
        fitted, notes = _exact_types.fitted(key, field, format, partial(_values, array))
        self.notes += notes
        return fitted

    @contextmanager
    def _unchanged(self) -> Iterator[None]:
        with ExitStack() as stack:
            for stamps in dict.fromkeys(array.stamps for array in self._arrays.values()):
                stack.enter_context(stamps.unchanged())
            yield

    def _take(self, key: str, indexes: Indexes) -> NDArray[Any]:
        rows = self._reader(key).take(indexes)
        return rows.astype(rows.dtype.newbyteorder("="), copy=False)

    def _reader(self, key: str) -> Rows:
        if key not in self._rows:
            array = self._arrays[key]
            if not array.compressed:
                self._rows[key] = Seekable(array, array.offset(), array.fortran)
            elif array.fortran:
                self._rows[key] = unzipped(array, self._scratch_file())
            else:
                self._rows[key] = self._stack.enter_context(closing(Streamed(array)))
        return self._rows[key]

    def _scratch_file(self) -> IO[bytes]:
        self._scratch = self._scratch or self._stack.enter_context(self._out.scratch_file())
        return self._scratch


def _origin(arrays: list[Npy], rows: int) -> Origin:
    """Returns one `Origin` for all the files, because every record has a row from each array."""
    names = (f"{a.path.name}:{a.name}" if a.member else a.path.name for a in arrays)
    digest = fingerprint(*sorted(array.digest() for array in arrays))
    return Origin(", ".join(sorted(names)), sum(array.size for array in arrays), digest, rows)


def _values(array: Npy) -> Iterator[NDArray[Any]]:
    return (np.frombuffer(piece, array.dtype) for piece in array.pieces(BLOCK_SIZE))
