"""A condition variable whose lock is the GIL.

Compiled code keeps the GIL until it waits, or until it allocates or frees an object, which may run
a finaliser. Code that uses this class must therefore complete each change of state before it does
any of those things.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals

from threading import Lock


@cython.final
cdef class Waiters:
    def __cinit__(self):
        self.locks = []

    cdef int wait(self, size_t wakings, double timeout) except -1:
        """Waits for a wake-up. Read `wakings` right after the failed test, and test again after."""
        lock = Lock()
        lock.acquire()
        self.locks.append(lock)
        try:
            PyErr_CheckSignals()  # no Python code has run since the last wait to handle signals
            if wakings == self.wakings:  # otherwise there has been a wake-up since the test
                lock.acquire(True, timeout)  # a signal can interrupt this
        finally:
            if lock in self.locks:
                self.locks.remove(lock)
        return 0

    cdef int wake_one(self) except -1:
        """Wakes the most recent waiter, whose memory is the most likely to be in the cache."""
        self.wakings += 1
        if self.locks:
            self.locks.pop().release()
        return 0

    cdef int wake_all(self) except -1:
        self.wake_one()
        while self.locks:
            self.wake_one()
        return 0
