cimport cython

from recstream._pipeline.waiters cimport Waiters


@cython.final
cdef class Place:
    cdef readonly Py_ssize_t cost
    cdef object result  # None until it is filled
    cdef Py_ssize_t number  # of the places before it, gone or not
    cdef Py_ssize_t wanted  # the bytes for which it waits in `growth`
    cdef Waiters growth


@cython.final
cdef class Line:
    cdef readonly Py_ssize_t entry_limit
    cdef readonly object failure
    cdef public double waited_seconds  # by producers
    cdef Py_ssize_t limit, workers, most_unfilled, most_places, most_gathered, worth_waking
    cdef Py_ssize_t used, unfilled, departed
    cdef Py_ssize_t gathered  # the bytes of the filled places
    cdef Py_ssize_t hurry_until  # no results gather until so many places have departed
    cdef bint short_of_bytes  # whether a producer waits for that reason
    cdef list places
    cdef list growing  # the places that wait to grow, in their order
    cdef Waiters entry, front_filled, departure

    cpdef wait_for_room(self, Py_ssize_t cost, bint unknown=*)
    cpdef Place enter(self, Py_ssize_t cost, bint unknown=*)
    cpdef grow(self, Place place, Py_ssize_t extra)
    cpdef fill(self, Place place, result, cost=*)
    cdef int queue_to_grow(self, Place place) except -1
    cdef bint may_grow(self, Place place) noexcept
    cdef int offer_growth(self) except -1
    cdef int shrink(self, Place place, Py_ssize_t freed) except -1
    cdef bint may_gather(self) noexcept
    cdef int offer_front(self) except -1
    cdef bint is_filled(self, Py_ssize_t at) noexcept
    cdef bint alive(self) except -1
    cdef bint admits(self, Py_ssize_t cost, bint unknown) noexcept
    cdef double wait(self, Waiters waiters, double timeout, bint for_departure) except -1
