"""The stand-in for `tf.io.TFRecordWriter`."""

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
    """Takes the place of `tf.io.TFRecordWriter`: one file, overwritten, with no manifest.

    `options` is "GZIP", "ZLIB" or a `tf.io.TFRecordOptions`, of which only the compression type
    is used. Unlike TensorFlow's, the file appears only when `close` has made it whole.
    `storage_options` are fsspec's, for a URL.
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
