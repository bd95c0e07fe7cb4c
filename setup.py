"""Compiles the core. A failed compilation fails the install: there is no pure-Python fallback."""

import os
import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

PACKAGE = Path("src/recstream")
HEADERS = sorted(PACKAGE.glob("*/*.h"))
# Fusing a multiplication with an addition would make pixels depend on the CPU.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", *(["-fno-plt"] if sys.platform == "linux" else [])]
# For instrumented builds. Unlike CFLAGS, these come last, so they can undo any other flag.
LAST_FLAGS = os.environ.get("RECSTREAM_BUILD_FLAGS", "").split()


def extension(source: Path) -> Extension:
    """`NAME.pyx` is linked with the files `NAME_*.c` beside it."""
    headers = sorted({*HEADERS, *source.parent.glob("*.h")})
    return Extension(
        ".".join(source.relative_to(PACKAGE.parent).with_suffix("").parts),
        [file.as_posix() for file in (source, *sorted(source.parent.glob(f"{source.stem}_*.c")))],
        include_dirs=[
            *sorted({header.parent.as_posix() for header in headers}),
            numpy.get_include(),
        ],
        depends=[header.as_posix() for header in headers],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        extra_compile_args=[] if sys.platform == "win32" else [*FLAGS, *LAST_FLAGS],
        extra_link_args=LAST_FLAGS,
    )


setup(
    ext_modules=cythonize(
        [extension(source) for source in sorted(PACKAGE.rglob("*.pyx"))],
        build_dir="build/cython",
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "auto_pickle": False,
            "binding": False,
            "boundscheck": False,
            "cdivision": True,
            # The core relies on the GIL, so importing it makes a free-threaded Python enable it.
            "freethreading_compatible": False,
            "wraparound": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
