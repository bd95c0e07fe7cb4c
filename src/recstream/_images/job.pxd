from recstream._images.geometry cimport Geometry


cdef class Job:
    cdef public Geometry geometry  # an image sets it, and those that follow that image find it

    cpdef void hold(self, Py_ssize_t nbytes) except *
    cpdef void release(self, Py_ssize_t nbytes) except *
    cpdef void converted(self, str change) except *
