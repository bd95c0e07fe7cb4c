"""ARMv8's CRC instruction and the NEON code, cross-compiled and run under qemu-user."""

import random
import shutil
import subprocess
from pathlib import Path

import crc32c
import pytest

from recstream._formats.arrayrecord.highway import highway_hash
from support import systems

HERE = Path(__file__).parent
GCC, CLANG = ["aarch64-linux-gnu-gcc"], ["clang", "--target=aarch64-linux-gnu"]


def require(compiler):
    systems.require("ARM", shutil.which(GCC[0]) and shutil.which("qemu-aarch64"))
    if compiler is CLANG:
        systems.require("clang", shutil.which("clang"))


@pytest.mark.parametrize("compiler", [GCC, CLANG], ids=["gcc", "clang"])
def test_the_kernels_give_this_machines_bytes(tmp_path, compiler):
    require(compiler)
    images = HERE.parent / "src/recstream/_images"
    sources = [HERE / "programs/kernel_paths.c", *images.glob("kernels_*.c")]
    for name, command in {"arm": compiler, "here": ["cc"]}.items():
        flags = ["-O3", "-ffp-contract=off", "-static", f"-I{images}"]
        subprocess.run([*command, *flags, *sources, "-o", tmp_path / name], check=True)
    expected = subprocess.check_output([tmp_path / "here", "portable"])
    assert len(set(expected)) == 256
    for choice in [], ["portable"]:
        assert subprocess.check_output(["qemu-aarch64", tmp_path / "arm", *choice]) == expected


@pytest.mark.parametrize("compiler", [GCC, CLANG], ids=["gcc", "clang"])
@pytest.mark.parametrize(
    "flags", [[], ["-march=armv8-a+crc"]], ids=["asked at run time", "assumed"]
)
def test_against_the_crc32c_package(tmp_path, compiler, flags):
    require(compiler)
    program, core = tmp_path / "crc", HERE.parent / "src/recstream/_core"
    source = HERE / "programs/crc_paths.c"
    subprocess.run(
        [*compiler, *flags, "-O3", "-static", f"-I{core}", source, "-o", program], check=True
    )

    data = random.Random(0).randbytes(1 << 16)
    # Lengths exceed one round of the longest lanes, to cover every mix of lanes, words and bytes.
    spans = [(length % 16, length) for length in (*range(3 * 4096 + 2 * 3 * 256), 65_000)]
    asked = data + "".join(f"{start} {length}\n" for start, length in spans).encode()
    has_it, *lines = subprocess.check_output(["qemu-aarch64", program], input=asked).splitlines()
    assert has_it == b"1"
    for (start, length), line in zip(spans, lines, strict=True):
        assert set(map(int, line.split())) == {crc32c.crc32c(data[start : start + length])}


@pytest.mark.parametrize("compiler", [GCC, CLANG], ids=["gcc", "clang"])
def test_highway_hash_is_this_machines(tmp_path, compiler):
    require(compiler)
    program, folder = tmp_path / "hash", HERE.parent / "src/recstream/_formats/arrayrecord"
    sources = [HERE / "programs/highway_paths.c", *folder.glob("highway_*.c")]
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O3", f"-I{folder}"]
    subprocess.run([*compiler, *flags, "-static", *sources, "-o", program], check=True)

    data = random.Random(0).randbytes(1 << 16)
    spans = [(length % 17, length) for length in (*range(300), 65_000)]
    asked = data + "".join(f"{start} {length}\n" for start, length in spans).encode()
    lines = subprocess.check_output(["qemu-aarch64", program], input=asked).splitlines()
    for (start, length), line in zip(spans, lines, strict=True):
        assert list(map(int, line.split())) == [highway_hash([data[start : start + length]])] * 4
