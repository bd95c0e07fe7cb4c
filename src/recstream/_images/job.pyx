"""The interface through which work on an image is charged to the memory budget."""


cdef class Job:
    """The encoding of one record. This base class has no budget, for work outside the thread pool.
    """

    cpdef void hold(self, Py_ssize_t nbytes) except *:
        """Waits until the memory budget has `nbytes` to spare. Call it before allocating."""

    cpdef void release(self, Py_ssize_t nbytes) except *:
        """Gives back the bytes of a step that succeeded. The rest is held until the record ends."""

    cpdef void converted(self, str change) except *:
        """Reports that the stored value differs from the given one, as in "CMYK to RGB"."""
