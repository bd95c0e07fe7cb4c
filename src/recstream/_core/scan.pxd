cdef Py_ssize_t payload_length(bytes data, Py_ssize_t start) except -1
