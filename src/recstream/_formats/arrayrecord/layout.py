"""The constants of the format. `riegeli.pxd` describes chunks and block headers.

A file is a signature, chunks of records, a footer that lists those, padding, a postscript that
says where the footer is, and padding again. The postscript starts the last block.
"""

from __future__ import annotations

BLOCK = 65536
BLOCK_HEADER = 24
HEADER = 40
RECORDS, TRANSPOSED, PADDING = b"rtp"  # types of chunk

# The first block header, and an empty chunk of the type "s".
SIGNATURE = bytes.fromhex(
    "83af70d10d884a3f 0000000000000000 4000000000000000"
    "91bac23c9287e1a9 0000000000000000 e19f13c0e9b1c372 7300000000000000 0000000000000000"
)
VERSION = 1
MAGIC = 0x71930E704FDAE05E  # in the postscript

# Protobuf's tags, in the footer's first record and in the postscript.
METADATA, VERSION_TAG, CHUNKS_TAG, RECORDS_TAG, OPTIONS_TAG = 0x0A, 0x08, 0x10, 0x18, 0x22
FOOTER_TAG, MAGIC_TAG = 0x08, 0x10

# The number of zero bytes before each record in a `Block`. It approximates the overhead of the
# record's chunk and footer entry, so that `shard_size` counts them. Checkpoints and spool files
# depend on this number.
MARGIN = 60
