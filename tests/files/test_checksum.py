import random

import crc32c
import pytest

from recstream._io.checksum import Checksum, changed_ranges, stride_for


@pytest.mark.parametrize("seed", range(30))
def test_the_crcs_of_prefixes_however_the_bytes_came(seed):
    rng = random.Random(seed)
    checksum, data = Checksum(with_prefixes=True), bytearray()
    for _ in range(rng.randrange(1, 12)):
        more = rng.randbytes(rng.choice([1, 64, 128, rng.randrange(1, 5000)]))
        checksum.update(memoryview(more))
        data += more
        offset = rng.randrange(len(data))
        old = bytes(data[offset : offset + rng.choice([1, 8, 300])])
        data[offset : offset + len(old)] = new = rng.randbytes(len(old))
        checksum.patch(offset, old, new)
    stride = stride_for(len(data))
    ends = range(stride, len(data) + 1, stride)
    assert len(ends) <= 64
    assert checksum.crc == crc32c.crc32c(data)
    assert checksum.prefix_crcs == "".join(f"{crc32c.crc32c(data[:end]):08x}" for end in ends)

    def stretches():
        blocks = [memoryview(data)[start : start + 99] for start in range(0, len(data), 99)]
        return list(changed_ranges(blocks, checksum.size, checksum.crc, checksum.prefix_crcs))

    assert stretches() == []
    flipped = {rng.randrange(len(data)) for _ in range(3)}
    for offset in flipped:
        data[offset] ^= 1
    assert [found.start for found in stretches()] == sorted({n - n % stride for n in flipped})
