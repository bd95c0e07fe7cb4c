from recstream._fields.nesting cimport Nest
from recstream._images.job cimport Job


cdef class Steps:
    cdef readonly Nest nest
    cdef dict entries  # by name
    cdef list in_order, images_first  # the same entries, in two orders

    cpdef dict check(self, record)
    cpdef check_value(self, name, value)
    cpdef source(self, dict record, preferred=*)
    cdef bint has_its_keys(self, dict given) except -1
    cdef Py_ssize_t weigh(self, dict checked) except -1
    cdef dict keep(self, dict checked)
    cdef dict encode(self, dict checked, Job job)
