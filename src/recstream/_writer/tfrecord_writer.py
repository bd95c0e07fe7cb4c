"""The drop-in replacement for `tf.io.TFRecordWriter`."""

from __future__ import annotations

import os

from recstream._failures import choice
from recstream._formats.base import Layout
from recstream._formats.tfrecord.format import TFRecord
from recstream._io.access import StorageOptions, takes_storage_options
from recstream._writer.binding import Binding
from recstream._writer.options import Options
from recstream._writer.record_writer import BaseWriter
from recstream._writer.run import Run
from recstream._writer.target import Target, locate
from recstream._writer.terms import Terms

# The members of TensorFlow's TFRecordCompressionType.
_NUMBERED = {0: "none", 1: "zlib", 2: "gzip"}


class TFRecordWriter(BaseWriter):
    """A drop-in replacement for `tf.io.TFRecordWriter` that does not need TensorFlow.

    It writes serialised records to a single file, with no manifest, and overwrites an existing
    file. Unlike with TensorFlow's writer, the file appears only when `close` has completed it.

        with rs.TFRecordWriter("train.tfrecord") as writer:
            writer.write(example.SerializeToString())

    Args:
        path: The output file's path or URL.
        options: `"GZIP"`, `"ZLIB"`, or a `tf.io.TFRecordOptions`, from which only the compression
            type is used. By default, the file is not compressed.
        storage_options: fsspec options for a URL, such as credentials or an endpoint. The
            default is None.

    Raises:
        UsageError: The path is a folder, or the compression type is unknown.
        ExistsError: Another writer is writing the file, or an unfinished dataset has its name.
        OSError: The output could not be created.
    """

    @takes_storage_options
    def __init__(
        self,
        path: str | bytes | os.PathLike[str],
        options: object = None,
        *,
        storage_options: StorageOptions | None = None,
    ) -> None:
        given = getattr(options, "compression_type", options) or 0
        named = _NUMBERED.get(given, given) if isinstance(given, int) else given
        codec = choice("the compression type", named, _NUMBERED.values())
        folder, own = locate(path)
        format = TFRecord()
        layout = Layout(own.dataset, "", None if codec == "none" else codec, index=False)
        binding = Binding(format, None)
        binding.adopt(None, format.payload_encoder(text=True))
        target = Target(folder, own, format, layout)
        super().__init__(Run(target, Options(if_exists="overwrite"), binding, Terms(lone=True)))
