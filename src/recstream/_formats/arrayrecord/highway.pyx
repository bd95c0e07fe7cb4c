"""Riegeli's HighwayHash, using the fastest instructions that the CPU has."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memcpy

from recstream._core.buffers cimport LARGE_FOR_THE_DISK


cdef extern from "highway.h" nogil:
    enum:
        HIGHWAY_PACKET

    ctypedef struct HighwayState:
        pass

    ctypedef struct Highway:
        void (*absorb)(HighwayState* state, const uint8_t* data, size_t packets) noexcept nogil
        uint64_t (*finish)(
            const HighwayState* state, const uint8_t* data, size_t size
        ) noexcept nogil

    const Highway* avx2_highway()
    const Highway* neon_highway()
    const Highway* portable_highway()
    void highway_start(HighwayState* state)


# A hash in progress. `held` buffers the bytes that do not yet fill a packet.
cdef struct Partial:
    HighwayState state
    uint8_t held[HIGHWAY_PACKET]
    size_t filled

PATHS = ("avx2",) * (avx2_highway() != NULL) + ("neon",) * (neon_highway() != NULL) + ("portable",)


cdef const Highway* path_named(str name) except NULL:
    if name not in PATHS:
        raise ValueError(f"this CPU has no {name!r} path")
    if name == "avx2":
        return avx2_highway()
    return neon_highway() if name == "neon" else portable_highway()


cdef const Highway* fastest = path_named(PATHS[0])
cdef HighwayState start
highway_start(&start)


cdef uint64_t hash_of(const uint8_t* data, size_t size) noexcept nogil:
    return fastest.finish(&start, data, size)


cdef uint64_t hash_of_both(
    const uint8_t* first, size_t first_size, const uint8_t* data, size_t size
) noexcept nogil:
    cdef Partial partial
    partial.state, partial.filled = start, 0
    take_in(fastest, &partial, first, first_size)
    take_in(fastest, &partial, data, size)
    return fastest.finish(&partial.state, partial.held, partial.filled)


def highway_hash(pieces, str path=None):
    """Hashes the concatenated buffers. `path` names one of `PATHS`; the default is the first."""
    cdef const Highway* highway = fastest if path is None else path_named(path)
    cdef Py_buffer view
    cdef Partial partial
    partial.state, partial.filled = start, 0
    for piece in pieces:
        PyObject_GetBuffer(piece, &view, PyBUF_SIMPLE)
        if view.len < LARGE_FOR_THE_DISK:
            take_in(highway, &partial, <const uint8_t*>view.buf, view.len)
        else:
            with nogil:
                take_in(highway, &partial, <const uint8_t*>view.buf, view.len)
        PyBuffer_Release(&view)
    return highway.finish(&partial.state, partial.held, partial.filled)


cdef inline void take_in(
    const Highway* highway, Partial* partial, const uint8_t* data, size_t size
) noexcept nogil:
    cdef size_t count
    if partial.filled:
        count = min(size, HIGHWAY_PACKET - partial.filled)
        memcpy(partial.held + partial.filled, data, count)
        partial.filled += count
        if partial.filled < HIGHWAY_PACKET:
            return
        highway.absorb(&partial.state, partial.held, 1)
        data, size = data + count, size - count
    if size >= HIGHWAY_PACKET:
        highway.absorb(&partial.state, data, size // HIGHWAY_PACKET)
    partial.filled = size % HIGHWAY_PACKET
    memcpy(partial.held, data + size - partial.filled, partial.filled)
