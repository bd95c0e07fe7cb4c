"""The formats. A new one is a module that defines a `Format`, and an entry in `FORMATS`."""

from recstream._formats.base import Format
from recstream._formats.hdf5.format import HDF5
from recstream._formats.idx.format import IDX
from recstream._formats.tfrecord.format import TFRecord

FORMATS: dict[str, Format] = {format.name: format for format in [TFRecord(), IDX(), HDF5()]}
