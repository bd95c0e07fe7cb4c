cimport numpy as cnp

from recstream._images.picture cimport Header
from recstream._images.target cimport Target


cdef transform(cnp.ndarray pixels, Header header, int shrink, Target target)
cdef Py_ssize_t transform_cost(Header header, int shrink, Target target) noexcept
cpdef squeezed(pixels)
