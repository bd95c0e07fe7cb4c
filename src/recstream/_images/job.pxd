from recstream._images.geometry cimport Geometry


cdef class Job:
    cdef public Geometry geometry  # set by an image field, and read by the fields that follow it

    cpdef void hold(self, Py_ssize_t nbytes) except *
    cpdef void release(self, Py_ssize_t nbytes) except *
    cpdef void converted(self, str change) except *
