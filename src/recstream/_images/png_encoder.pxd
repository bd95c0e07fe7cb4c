cimport numpy as cnp


cpdef bytes encode(cnp.ndarray pixels)
cpdef Py_ssize_t encode_cost(Py_ssize_t height, Py_ssize_t row_size) noexcept
