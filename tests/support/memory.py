"""Checks that a new process's peak resident memory is within `memory` + 32 MiB + one record."""

import sys
import textwrap

import pytest

from support.running import run

LINUX_ONLY = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

MEASURED = """
import re, PIL.Image, isal.isal_zlib, pyarrow.parquet, simplejpeg
from recstream._io.local import LocalFile

os.fsync = lambda descriptor: None

def status(key):
    return int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024

def slow_disk(seconds, append=LocalFile.append):
    LocalFile.append = lambda *arguments: (time.sleep(seconds), append(*arguments))

noise = np.random.default_rng(0).integers(0, 256, (2000, 2000), np.uint8)
texts = [chr(0x4E00 + n) * 8000 for n in range(3000)]
before = status("VmRSS")
with rs.RecordWriter(sys.argv[1], {arguments}, memory="16MB") as writer:
{body}
print(status("VmHWM") - before, writer.stats.records)
os.remove(writer.files[0])
"""


def check_bounded(path, arguments, body, records, largest=0):
    """`body` feeds a `writer` that was opened with `arguments`. Both are Python source code."""
    body = textwrap.indent(textwrap.dedent(body), "    ")
    result = run(MEASURED.format(arguments=arguments, body=body), path)
    growth, written = map(int, result.stdout.split())
    assert written == records
    assert growth <= 16e6 + 32 * 2**20 + largest
