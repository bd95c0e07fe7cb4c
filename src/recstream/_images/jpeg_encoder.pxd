from recstream._images.job cimport Job
from recstream._images.planes cimport Planes


cpdef bytes encode(pixels, int quality, Job job)
cdef bytes encode_planes(Planes planes, int quality, Job job)
cdef Py_ssize_t encode_cost(Py_ssize_t height, Py_ssize_t width, bint from_rgb) noexcept
