"""Replaces a loop that resizes h5py datasets and appends to them.

Usage: python append_loop.py OUT.h5
"""

import sys

import numpy as np

import recstream as rs

schema = {"frame": rs.Array("uint8", (64, 64)), "time": "float64"}
frame = np.empty((64, 64), np.uint8)  # one buffer, refilled for each record

# If the program is killed, running it again resumes from the last checkpoint.
options = {"compression": "gzip", "checkpoint_seconds": 30, "if_exists": "resume"}
with rs.RecordWriter(sys.argv[1], schema, **options) as writer:
    for number in range(writer.fast_forward(), 1000):
        frame[:] = number % 256
        writer.write({"frame": frame, "time": number / 25})
print(writer.stats)
