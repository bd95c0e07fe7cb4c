"""A condition whose lock is the GIL.

Compiled code keeps the GIL until it waits, or until it allocates or frees an object, which may
run a finaliser. Its users therefore make each change of state whole before they do any of these.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals

from threading import Lock


@cython.final
cdef class Waiters:
    def __cinit__(self):
        self.locks = []

    cdef int wait(self, size_t wakings, double timeout) except -1:
        """Read `wakings` straight after the test that failed, and test again afterwards."""
        lock = Lock()
        lock.acquire()
        self.locks.append(lock)
        try:
            PyErr_CheckSignals()  # no Python has run since the last wait to do that
            if wakings == self.wakings:  # else another thread has run since the test
                lock.acquire(True, timeout)  # which a signal can interrupt
        finally:
            if lock in self.locks:
                self.locks.remove(lock)
        return 0

    cdef int wake_one(self) except -1:
        """The latest to come, whose memory is the likeliest to be in the cache."""
        self.wakings += 1
        if self.locks:
            self.locks.pop().release()
        return 0

    cdef int wake_all(self) except -1:
        self.wake_one()
        while self.locks:
            self.wake_one()
        return 0
