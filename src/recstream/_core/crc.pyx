"""CRC-32C, using the fastest instructions that the CPU has."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer

from recstream._core.buffers cimport LARGE_FOR_THE_DISK

ctypedef uint32_t (*Path)(uint32_t, const uint8_t*, size_t) noexcept nogil


cdef extern from "crc32c.h" nogil:
    void crc_build_tables()
    bint crc_has_folding()
    bint crc_has_hardware()
    uint32_t crc_folding(uint32_t crc, const uint8_t* data, size_t size)
    uint32_t crc_hardware(uint32_t crc, const uint8_t* data, size_t size)
    uint32_t crc_portable(uint32_t crc, const uint8_t* data, size_t size)
    uint32_t crc_shift(uint32_t crc, uint64_t bits)

PATHS = ("folding",) * crc_has_folding() + ("hardware",) * crc_has_hardware() + ("portable",)


cdef Path path_named(str name) except NULL:
    if name not in PATHS:
        raise ValueError(f"this CPU has no {name!r} path")
    if name == "folding":
        return crc_folding
    return crc_hardware if name == "hardware" else crc_portable


crc_build_tables()
cdef Path fastest = path_named(PATHS[0])


cdef uint32_t extend(uint32_t crc, const uint8_t* data, size_t size) noexcept nogil:
    """Continues the checksum `crc` over `size` more bytes."""
    return ~fastest(~crc, data, size)


cpdef uint32_t combine(uint32_t first, uint32_t second, uint64_t size) noexcept nogil:
    """Returns the CRC of two joined byte strings, from their CRCs and the second one's `size`."""
    return crc_shift(first, 8 * size) ^ second


def crc32c(data, uint32_t crc=0, str path=None):
    """Continues the checksum `crc` over `data`.

    `path` names one of `PATHS`; the default is the first.
    """
    cdef Path compute = fastest if path is None else path_named(path)
    cdef Py_buffer view
    PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)
    if view.len < LARGE_FOR_THE_DISK:
        crc = compute(~crc, <const uint8_t*>view.buf, view.len)
    else:
        with nogil:
            crc = compute(~crc, <const uint8_t*>view.buf, view.len)
    PyBuffer_Release(&view)
    return <uint32_t>~crc
