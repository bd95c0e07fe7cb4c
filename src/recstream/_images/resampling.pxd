from recstream._images.planes cimport Planes


cdef int resample(Planes old, Planes new, int orientation) except -1 nogil
cdef Py_ssize_t resample_cost(Py_ssize_t old_sides, Py_ssize_t new_sides, int channels) noexcept
