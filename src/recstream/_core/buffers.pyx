"""Two operations that memory views do not offer: getting an address, and copying without the GIL.
"""

from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uintptr_t


def address_of(data):
    cdef Py_buffer view
    PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)
    cdef uintptr_t address = <uintptr_t>view.buf
    PyBuffer_Release(&view)
    return address


def copy_from(source, out, Py_ssize_t skip):
    """Fills `out` with the bytes of `source`, starting at offset `skip`."""
    cdef Py_buffer given, room
    PyObject_GetBuffer(source, &given, PyBUF_SIMPLE)
    try:
        PyObject_GetBuffer(out, &room, PyBUF_WRITABLE)
        fits = 0 <= skip <= given.len - room.len
        if fits:
            copy_bytes(room.buf, <char*>given.buf + skip, room.len, LARGE_FOR_THE_DISK)
        PyBuffer_Release(&room)
    finally:
        PyBuffer_Release(&given)
    if not fits:
        raise IndexError("the range extends past the end of the source")
