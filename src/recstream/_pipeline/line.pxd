cimport cython

from recstream._pipeline.waiters cimport Waiters


@cython.final
cdef class Place:
    cdef readonly Py_ssize_t cost
    cdef object result  # None until it is filled
    cdef Py_ssize_t number  # how many places came before it, including departed ones
    cdef Py_ssize_t wanted  # the extra bytes that it is waiting for in `growth`
    cdef Waiters growth


@cython.final
cdef class Line:
    cdef readonly Py_ssize_t entry_limit
    cdef readonly object failure
    cdef public double waited_seconds  # the total time that producers have waited
    cdef Py_ssize_t limit, workers, most_unfilled, most_places, most_gathered, worth_waking
    cdef Py_ssize_t used, unfilled, departed
    cdef Py_ssize_t gathered  # the bytes of the filled places
    cdef Py_ssize_t hurry_until  # results do not gather until this many places have departed
    cdef bint short_of_bytes  # whether a producer is waiting for memory
    cdef list places
    cdef list growing  # the places that are waiting to grow, in line order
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
