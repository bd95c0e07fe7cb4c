"""A simple, slow writer of ArrayRecord files, which can also write invalid ones.

`conformance/test_arrayrecord.py` compares its bytes with those of array_record.
"""

import struct

import pyarrow as pa

from recstream._formats.arrayrecord.highway import highway_hash

BLOCK = 65536
OPTIONS = b"group_size:1,transpose:false,pad_to_block_boundary:false,uncompressed,max_parallelism:1"
# With one record of such a size, its chunk or the footer ends about 0 or 40 bytes before a block.
EDGE_SIZES = [edge + step for edge in (65_238, 65_278, 65_387, 65_427) for step in range(-2, 3)]


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def message(*fields):
    """Returns a protobuf message of integer and string fields, numbered from 1."""
    return b"".join(
        bytes([8 * number]) + varint(value)
        if isinstance(value, int)
        else bytes([8 * number + 2]) + varint(len(value)) + value
        for number, value in enumerate(fields, 1)
    )


def hashed(data):
    return struct.pack("<Q", highway_hash([data])) + data


def data_of(records, codec=None):
    sections = [b"".join(varint(len(record)) for record in records), b"".join(records)]
    if codec:
        sections = [varint(len(each)) + pa.compress(each, codec, True) for each in sections]
    return (codec or "\0")[:1].encode() + varint(len(sections[0])) + b"".join(sections)


class Riegeli(bytearray):
    def __init__(self):
        self.listed = []  # the offset, plain size and count of each chunk of records
        self.chunk(b"s", b"")

    def chunk(self, kind, data, count=0, plain=0, length=None):
        numbers = len(data) if length is None else length, highway_hash([data])
        rest = hashed(struct.pack("<QQQQ", *numbers, count << 8 | kind[0], plain)) + data
        start, blocks = len(self), []
        while rest or len(self) < start + min(count, 10**6):
            if len(self) % BLOCK == 0:
                blocks.append(len(self))
                self += bytes(24)
            room = -len(self) % BLOCK
            self += rest[:room] or b"\0"
            rest = rest[room:]
        for at in blocks:
            self[at : at + 24] = hashed(struct.pack("<QQ", at - start, len(self) - at))
        if count:
            self.listed.append((start, plain, count))
        return self

    def group(self, records, codec=None):
        return self.chunk(b"r", data_of(records, codec), len(records), sum(map(len, records)))

    def pad(self):
        if room := -len(self) % BLOCK:
            self.chunk(b"p", bytes(room - 40 if room >= 40 else room - 40 + BLOCK - 24))

    def closed(self, codec=None, listed=None, records=None, version=1):
        """Returns the file with a footer. The arguments override what the footer states."""
        listed = self.listed[:] if listed is None else listed
        records = sum(entry[2] for entry in listed) if records is None else records
        options = OPTIONS.replace(b"uncompressed", codec.encode()) if codec else OPTIONS
        first = message(message(version, len(listed), records, options))
        return self.ended([first, *(message(*entry) for entry in listed)], codec)

    def ended(self, messages, codec=None):
        """Returns the file with a footer made of the given messages."""
        footer = len(self)
        self.group(messages, codec).pad()
        self.group([message(footer, 0x71930E704FDAE05E)] * 3).pad()
        return bytes(self)


def riegeli(groups, codec=None):
    file = Riegeli()
    for records in groups:
        file.group(records, codec)
    return file


def array_record(groups, codec=None):
    return riegeli(groups, codec).closed(codec)
