"""The hand-written C, compiled as clang-cl compiles it for Windows.

clang-cl defines _MSC_VER and __clang__ but not __GNUC__, so it takes a mixture of branches that no
other compiler takes. Microsoft's headers are not available here, so the tests declare the few names
that the sources need from them. Nothing is linked or run.
"""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.systems import require

PACKAGE = Path(__file__).parents[1] / "src/recstream"
# Cython's output may be in the tree too, but it is named after a module, with no such suffix.
SOURCES = sorted(
    file for kind in ("avx2", "neon", "portable") for file in PACKAGE.rglob(f"*_{kind}.c")
)
MICROSOFT_HEADERS = {
    "isa_availability.h": "enum { __ISA_AVAILABLE_AVX2 = 5 };",
    "string.h": """
        #include <stddef.h>
        void *memcpy(void *, const void *, size_t);
        void *memset(void *, int, size_t);
    """,
}
# A compiler generates code, and finds some errors, only for the static functions that are used.
USES_CRC = """
    #include "_core/crc32c.h"
    uint32_t crc(const uint8_t *data, size_t size) {
        crc_build_tables();
        if (crc_has_folding()) return crc_folding(0, data, size);
        return crc_has_hardware() ? crc_hardware(0, data, size) : crc_portable(0, data, size);
    }
"""
USES_BITS = """
    #include "_images/bits.h"
    int first(uint8_t *data) {
        store_big_endian(data, load_big_endian(data + 8));
        return lowest_bit(load_big_endian(data));
    }
"""

each_processor = pytest.mark.parametrize("processor", ["x86_64", "aarch64"])


def assembly(source: Path | str, processor: str, folder: Path, *flags: str) -> str:
    """Compiles a file or a piece of C in `folder`, with warnings as errors."""
    require("clang", shutil.which("clang"))
    for name, text in MICROSOFT_HEADERS.items():
        (folder / name).write_text(text)
    if isinstance(source, str):
        (folder / "uses.c").write_text(source)
        source = folder / "uses.c"
    command = ["clang", "--driver-mode=cl", f"--target={processor}-pc-windows-msvc", *flags]
    # setuptools compiles with /O2 and /W3. Freestanding, clang's own headers need no others.
    command += ["/O2", "/W3", "/WX", "/clang:-ffreestanding", "/I.", f"/I{PACKAGE}"]
    command += ["/clang:-S", "/clang:-oout.asm"]
    subprocess.run([*command, "--", source], cwd=folder, check=True)
    text = (folder / "out.asm").read_text()
    # __builtin_cpu_supports compiles, but needs this symbol, which Microsoft's runtime lacks.
    assert "__cpu_model" not in text
    return text


@each_processor
@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
def test_the_vector_code(source: Path, processor: str, tmp_path: Path) -> None:
    text = assembly(source, processor, tmp_path)
    if processor == "x86_64":
        assert ("ymm" in text) == source.stem.endswith("avx2")
    # A fused multiply-add rounds differently, so pixels would depend on the processor.
    assert not re.search(r"\b(v?fn?m(add|sub)|fml[as])", text)


@pytest.mark.parametrize(
    ("processor", "flags", "instruction"),
    [
        ("x86_64", [], "crc32q?"),
        ("x86_64", ["/clang:-mno-crc32"], "crc32q?"),
        ("aarch64", [], None),
        ("aarch64", ["/clang:-march=armv8-a+crc"], "crc32cx"),
    ],
    ids=["x86_64", "x86_64 without CRC by default", "aarch64", "aarch64 with CRC"],
)
def test_the_crc(processor: str, flags: list[str], instruction: str | None, tmp_path: Path) -> None:
    text = assembly(USES_CRC, processor, tmp_path, *flags)
    assert instruction is None or re.search(rf"^\s+{instruction}\s", text, re.MULTILINE)


@each_processor
def test_the_bit_operations(processor: str, tmp_path: Path) -> None:
    assert "first:" in assembly(USES_BITS, processor, tmp_path)
