"""The file formats. Each has its own package, and implements `base.Format`."""

from recstream._formats.arrayrecord.format import ArrayRecord
from recstream._formats.base import Format
from recstream._formats.hdf5.format import HDF5
from recstream._formats.idx.format import IDX
from recstream._formats.megatron.format import Megatron
from recstream._formats.parquet.format import Parquet
from recstream._formats.tfrecord.format import TFRecord
from recstream._formats.webdataset.format import WebDataset

DEFAULT: Format = TFRecord()  # for a name that implies no format, and for an empty file
FORMATS: dict[str, Format] = {}


def register(format: Format) -> None:
    FORMATS[format.name] = format


for _format in (DEFAULT, IDX(), HDF5(), WebDataset(), Parquet(), ArrayRecord(), Megatron()):
    register(_format)
