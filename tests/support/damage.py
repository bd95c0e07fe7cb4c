"""Ways in which files get damaged."""

from pathlib import Path

from hypothesis import strategies as st

import recstream as rs

_TELLING_BYTES = st.sampled_from([b"\xff" * 8, bytes(8), b"\x7f\xff\xff\xff", b"\xff\xff\xff\x7f"])


@st.composite
def damaged(draw, originals):
    """Draws bytes with a few bit flips, truncations, insertions and overwritten ranges."""
    data = bytearray(draw(originals))
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        patch = draw(_TELLING_BYTES | st.binary(min_size=1, max_size=8))
        kind = draw(st.sampled_from(["flip", "flip", "overwrite", "overwrite", "insert", "cut"]))
        if kind == "flip" and at < len(data):
            data[at] ^= 1 << patch[0] % 8
        elif kind == "cut":
            del data[at:]
        else:
            data[at : at + len(patch) * (kind == "overwrite")] = patch
    return bytes(data)


def flip(path, offset, bit=0):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1 << bit]))


def cut(path, size):
    """Truncates the file to `size` bytes. A negative `size` counts from the end."""
    Path(path).write_bytes(Path(path).read_bytes()[:size])


def swap(one, other):
    first, second = Path(one).read_bytes(), Path(other).read_bytes()
    Path(one).write_bytes(second)
    Path(other).write_bytes(first)


def blamed(path):
    """Returns the files in which `verify` reports a problem."""
    report = rs.verify(path)
    assert not report.ok
    return {problem.file for problem in report.problems}
