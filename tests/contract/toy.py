"""A complete format in one file. It passes the contract without `src/` knowing about it.

After the magic, each line is a CRC-32 and some JSON: first the header, and then each record.
"""

import base64
import json
import zlib

import numpy as np

from recstream._formats.plain import PlainFormat


class Toy(PlainFormat):
    name = "toy"
    title = "Toy"
    suffixes = (".toy",)
    magic = b"#toy lines\n"

    def pack_header(self, header):
        return _line(header)

    def pack_record(self, record, columns):
        return _line({key: _tagged(value) for key, value in record.items()})

    def read_header(self, file):
        return tuple(_parse(file.readline()))

    def read_record(self, file, columns):
        return {key: _untagged(value) for key, value in _parse(file.readline()).items()}

    def dataset_files(self, name, manifest):
        counts = [shard[0].records for shard in manifest.shards()]
        return {f"{name}.counts.json": json.dumps(counts).encode()}


def _line(value):
    text = json.dumps(value).encode()
    return b"%08x %s\n" % (zlib.crc32(text), text)


def _parse(line):
    text = line[9:-1]
    if line != b"%08x %s\n" % (zlib.crc32(text), text):
        raise ValueError("a line fails its checksum")
    return json.loads(text)


def _tagged(value):
    if isinstance(value, list):
        return list(map(_tagged, value))
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.str, "shape": value.shape, **_tagged(value.tobytes())}
    return {"bytes": base64.b64encode(value).decode()} if isinstance(value, bytes) else value


def _untagged(value):
    if not isinstance(value, dict):
        return list(map(_untagged, value)) if isinstance(value, list) else value
    data = base64.b64decode(value["bytes"])
    if "dtype" not in value:
        return data
    return np.frombuffer(bytearray(data), value["dtype"]).reshape(value["shape"])
