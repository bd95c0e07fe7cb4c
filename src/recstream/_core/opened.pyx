"""A pinned file that is open for the duration of one call, and is read without the GIL."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from recstream._core.platform cimport FileStatus, close_file, file_status, quickly_open, read_at


class Declined(Exception):
    """The fast reader cannot read this, and gives no reason. The caller must use the HDF5 library.
    """


@cython.final
@cython.no_gc
cdef class Opened:
    """Opens the file on first use. Data read from it is valid only after `confirm` succeeds."""

    def __dealloc__(self):
        if self.source is not None and self.descriptor >= 0:
            close_file(self.descriptor)

    @staticmethod
    cdef Opened of(object source, bytes path):
        cdef Opened opened = Opened.__new__(Opened)
        opened.source, opened.descriptor = source, -1
        opened.size, opened.changed = source.identity[0], 0
        if path is not None:
            opened.path, opened.changed = path, source.identity[1]
        return opened

    cdef bint start(self) noexcept nogil:
        """Returns whether there is a descriptor. The first call tries to open the file."""
        if self.path != NULL:
            self.descriptor, self.path = quickly_open(self.path), NULL
        return self.descriptor >= 0

    cdef int read_into(self, char* out, int64_t size, int64_t offset) except -1 nogil:
        if size < 0 or offset < 0 or size > self.size - offset:
            raise Declined
        if not self.start():
            with gil:
                return self.copy_into(out, size, offset)
        cdef int64_t piece
        while size:
            piece = min(size, 1 << 30)
            if read_at(self.descriptor, out, piece, offset) != piece:
                raise Declined
            out, size, offset = out + piece, size - piece, offset + piece
        return 0

    cdef int copy_into(self, char* out, int64_t size, int64_t offset) except -1:
        """Reads through the `OpenFile`, which confirms each read and reports why one fails."""
        if self.file is None:
            self.file = self.source.open()
        cdef bytes data = self.file.read_at(offset, size)
        if len(data) != size:
            raise Declined
        memcpy(out, PyBytes_AS_STRING(data), size)
        self.confirmed = True
        return 0

    cdef bytes read(self, int64_t size, int64_t offset):
        if not 0 <= size <= self.size:
            raise Declined
        cdef bytes data = PyBytes_FromStringAndSize(NULL, size)
        cdef char* out = PyBytes_AS_STRING(data)
        with nogil:
            self.read_into(out, size, offset)
            self.confirm()
        return data

    cdef int confirm(self) except -1 nogil:
        """Raises `Declined` unless this is still the file that was pinned."""
        cdef FileStatus status = FileStatus(0, 0, 0, False, False)
        if not self.start():  # opens the file even if all the data came from a cache
            if not self.confirmed:
                with gil:
                    self.source.open().close()
            return 0
        if file_status(self.descriptor, &status) or status.size != self.size:
            raise Declined
        if <uint64_t>status.seconds * 1000000000 + status.nanoseconds != <uint64_t>self.changed:
            raise Declined
        self.confirmed = True
        return 0

    cdef int finish(self) except -1 nogil:
        """Confirms the file's identity, and closes the descriptor."""
        self.confirm()
        if self.descriptor >= 0:
            close_file(self.descriptor)
            self.descriptor = -1
        return 0

    cdef int close(self) except -1:
        if self.descriptor >= 0:
            close_file(self.descriptor)
            self.descriptor = -1
        if self.file is not None:
            self.file.close()
        return 0
