"""NumPy's files, to a dataset with a key for each array."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from recstream import Array, RecordWriter
from recstream._formats.base import Format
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
    transposed,
    unzipped,
)
from recstream.convert._engine import Indexes, Request, Source, run, use_a_format
from recstream.convert._files.digests import doubting_a_resume, fingerprint
from recstream.convert._files.paths import PathLike, absolute, one_or_more
from recstream.convert._report import Report, some
from recstream.errors import SourceError, UsageError

_MOST_SAMPLED = 16384


def arrays(
    src: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    keys: Keys | None = None,
    as_bytes: bool = False,
    **options: Any,
) -> Report:
    """Writes equally long arrays as the dataset `out`: a record per row. None is loaded whole.

    `src` is an .npy file, an .npz, a folder of .npy files, or a list of those. Each array's name
    is its key, unless `keys` picks some: as a list of names, a `{key: name}` dict, or text such
    as "images=x_train,labels=y_train". With `as_bytes`, TFRecord stores a row of several numbers
    as one bytes value.

    `options` are those that converters share; see `help(recstream.convert)`.
    """
    request = Request.parse("arrays", out, options, takes_images=False)
    target = request.out
    if target.suffix.lower() in (".npy", ".npz"):
        raise UsageError(
            f"{printable(target.name)} is named as a source is; end with a path for the new "
            "dataset, such as data/train"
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
        for array in chosen.values():
            stack.enter_context(array.stamps.blamed())
        source = _Arrays(chosen, request, as_bytes, stack)
        source.ignored = ignored
        if left_out := found.keys() - {array.name for array in chosen.values()}:
            source.notes.append(f"not picked, so not written: {some(sorted(left_out))}")
        return run(source, request)


class _Arrays(Source):
    """`stack` closes what it opens."""

    notes: list[str]

    def __init__(
        self, arrays: Mapping[str, Npy], request: Request, as_bytes: bool, stack: ExitStack
    ) -> None:
        self._arrays = arrays
        self.notes = []
        self.count = next(iter(arrays.values())).shape[0]
        self.streamed = any(array.compressed or array.fortran for array in arrays.values())
        listing = [(key, a.dtype.str, a.shape, a.digest()) for key, a in arrays.items()]
        self.fingerprint = fingerprint(json.dumps(listing))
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
                    batch = {key: self._take(key, indexes) for key in self._arrays}
                writer.write_batch(batch)
                del batch  # before the next is read

    def scratch_size(self, shuffled: bool) -> int:
        return sum(
            array.size
            * (array.compressed + array.fortran if shuffled else array.compressed and array.fortran)
            for array in self._arrays.values()
        )

    @contextmanager
    def prepared(self, shuffled: bool) -> Iterator[None]:
        for key, array in self._arrays.items():
            if array.member and not array.compressed:  # reading it in place passes by its CRC
                deque(array.pieces(BLOCK_SIZE), maxlen=0)
            if shuffled:
                rows = self._reader(key)
                if not isinstance(rows, Seekable):
                    self._rows[key] = unzipped(array, self._scratch_file())
                elif rows.fortran:
                    self._rows[key] = transposed(rows, self._scratch_file())
        yield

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


def _values(array: Npy) -> Iterator[NDArray[Any]]:
    return (np.frombuffer(piece, array.dtype) for piece in array.pieces(BLOCK_SIZE))
