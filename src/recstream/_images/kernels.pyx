"""Chooses the fastest kernels that the CPU can run. `kernels.h` says what they do."""


cdef extern from "kernels.h" nogil:
    const Kernels* avx2_kernels()
    const Kernels* neon_kernels()
    const Kernels* portable_kernels()

PATHS = ("avx2",) * (avx2_kernels() != NULL) + ("neon",) * (neon_kernels() != NULL) + ("portable",)

cdef const Kernels* chosen


def use(str path):
    """Switches to one of `PATHS`. Tests use this to compare the implementations."""
    global chosen
    if path not in PATHS:
        raise ValueError(f"this CPU has no {path!r} path")
    if path == "avx2":
        chosen = avx2_kernels()
    else:
        chosen = neon_kernels() if path == "neon" else portable_kernels()


use(PATHS[0])


cdef const Kernels* kernels() noexcept nogil:
    return chosen
