"""HighwayHash, on every code path that this CPU supports. `conformance/test_arm.py` runs NEON."""

import random
from itertools import pairwise

import pytest

from recstream._formats.arrayrecord.highway import PATHS, highway_hash

ZIP = [3, 12, 2, 5, 14, 1, 15, 0, 11, 4, 10, 13, 9, 6, 8, 7]
ALL, HALF = 2**64 - 1, 2**32 - 1
# Riegeli's hashes of the bytes 0 to n - 1.
KNOWN = {
    0: 0x72C3B1E9C0139FE1,
    3: 0x3BBB8DA470C80319,
    17: 0xA7084C614077EACA,
    33: 0xEC2F920014EAA741,
    64: 0xE34B1E100F1322AF,
}
DATA = random.Random(0).randbytes(300_000)


def lanes(packet):
    return [int.from_bytes(packet[at : at + 8], "little") for at in range(0, 32, 8)]


def swapped(lane):
    return (lane << 32 | lane >> 32) & ALL


def plus_zipped(these, those):
    data = b"".join(lane.to_bytes(8, "little") for lane in those)
    zipped = lanes(bytes(data[half + at] for half in (0, 16) for at in ZIP))
    return [(a + b) & ALL for a, b in zip(these, zipped, strict=True)]


def reference(data):
    key = lanes(b"Riegeli/records\n" * 2)
    m0 = [0xDBE6D5D5FE4CCE2F, 0xA4093822299F31D0, 0x13198A2E03707344, 0x243F6A8885A308D3]
    m1 = [0x3BD39E10CB0EF593, 0xC0ACF169B5F18A8C, 0xBE5466CF34E90C6C, 0x452821E638D01377]
    v0, v1 = [m0[i] ^ key[i] for i in range(4)], [m1[i] ^ swapped(key[i]) for i in range(4)]

    def mix(packet):
        for i in range(4):
            v1[i] = (v1[i] + m0[i] + packet[i]) & ALL
            m0[i] ^= (v1[i] & HALF) * (v0[i] >> 32)
            v0[i] = (v0[i] + m1[i]) & ALL
            m1[i] ^= (v0[i] & HALF) * (v1[i] >> 32)
        v0[:] = plus_zipped(v0, v1)
        v1[:] = plus_zipped(v1, v0)

    whole, size = len(data) // 32 * 32, len(data) % 32
    for at in range(0, whole, 32):
        mix(lanes(data[at : at + 32]))
    if size:
        for i in range(4):
            v0[i] = (v0[i] + (size << 32) + size) & ALL
            low, high = ((h << size | h >> 32 - size) & HALF for h in (v1[i] & HALF, v1[i] >> 32))
            v1[i] = high << 32 | low
        tail, odd = data[whole:], size % 4
        packet = bytearray(tail[: size - odd].ljust(32, b"\0"))
        if size >= 16:
            packet[28:] = tail[-4:]
        elif odd:
            packet[16:19] = tail[-odd], tail[odd // 2 - odd], tail[-1]
        mix(lanes(packet))
    for _ in range(4):
        mix([swapped(v0[i ^ 2]) for i in range(4)])
    return (v0[0] + v1[0] + m0[0] + m1[0]) & ALL


@pytest.mark.parametrize("path", PATHS)
def test_known_hashes(path):
    for size, expected in KNOWN.items():
        assert highway_hash([bytes(range(size))], path) == reference(bytes(range(size))) == expected


@pytest.mark.parametrize("path", PATHS)
def test_every_tail_at_any_address(path):
    for size in range(100):
        piece = memoryview(DATA)[size % 33 :][:size]
        assert highway_hash([piece], path) == reference(bytes(piece)), size


@pytest.mark.parametrize("path", PATHS)
def test_it_does_not_depend_on_where_the_pieces_are_cut(path):
    rng, expected = random.Random(0), highway_hash([DATA], "portable")
    for reach in [40, 100, len(DATA)] * 10:
        edges = [0, *sorted(rng.choices(range(reach), k=5)), len(DATA)]
        assert highway_hash([DATA[a:b] for a, b in pairwise(edges)], path) == expected


def test_a_path_that_the_cpu_lacks_is_refused():
    with pytest.raises(ValueError, match="has no"):
        highway_hash([], "avx2" if "neon" in PATHS else "neon")
