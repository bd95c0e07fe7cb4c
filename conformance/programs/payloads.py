"""Usage: payloads.py PATH COUNT SIZE OPTIONS [PAUSE_AT]

Writes payloads that each start with their number, and prints the resources used as JSON. With
PAUSE_AT, it waits until all the inputs before that one are stored, prints "paused", and waits for a
line on stdin.
"""

import json
import sys

import numpy as np
import psutil

import recstream as rs


def resident(name):
    with open("/proc/self/status") as status:
        return 1024 * next(int(line.split()[1]) for line in status if line.startswith(name))


path, count, size, options, *pause = sys.argv[1:]
options, noise = json.loads(options), np.random.default_rng(0).bytes(int(size))
first = options.pop("first", 0)
# This imports the store's client, which does not count towards the memory budget.
rs.is_complete(path, storage_options=options.get("storage_options"))
memory, disk = resident("VmRSS"), psutil.Process().io_counters().write_bytes
with rs.RecordWriter(path, **options) as writer:
    for number in range(int(count)):
        if [str(number)] == pause:
            writer.flush()
            print("paused", flush=True)
            input()
        writer.write(b"%08d" % (first + number) + noise)
growth, disk = resident("VmHWM") - memory, psutil.Process().io_counters().write_bytes - disk
print(json.dumps({"growth": growth, "disk": disk, "resumed": writer.stats.resumed}))
