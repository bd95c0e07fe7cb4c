"""The budget that work on an image is charged to."""


cdef class Job:
    """The encoding of one record. This base has no budget: it is for work outside the pool."""

    cpdef void hold(self, Py_ssize_t nbytes) except *:
        """Waits until the budget has `nbytes`. Call it before allocating."""

    cpdef void release(self, Py_ssize_t nbytes) except *:
        """For a step that has succeeded. All else is held to the end of the record."""

    cpdef void converted(self, str change) except *:
        """Reports that the stored value differs from the given one, as in "CMYK to RGB"."""
