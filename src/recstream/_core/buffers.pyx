"""What memory views cannot do: tell their address, and copy without the GIL."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uintptr_t
from libc.string cimport memmove

from recstream._core.crc cimport WORTH_THE_GIL


def address_of(data):
    cdef Py_buffer view
    PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)
    cdef uintptr_t address = <uintptr_t>view.buf
    PyBuffer_Release(&view)
    return address


def copy_from(source, out, Py_ssize_t skip):
    """Fills `out` with the bytes of `source`, from `skip` bytes into it."""
    cdef Py_buffer given, room
    PyObject_GetBuffer(source, &given, PyBUF_SIMPLE)
    try:
        PyObject_GetBuffer(out, &room, PyBUF_WRITABLE)
        fits = 0 <= skip <= given.len - room.len
        if fits and room.len >= WORTH_THE_GIL:
            with nogil:
                memmove(room.buf, <char*>given.buf + skip, room.len)
        elif fits and room.len:
            memmove(room.buf, <char*>given.buf + skip, room.len)
        PyBuffer_Release(&room)
    finally:
        PyBuffer_Release(&given)
    if not fits:
        raise IndexError("that reaches past the source")
