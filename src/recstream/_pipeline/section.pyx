"""A `with` block that a signal cannot leave half entered or half exited."""

cimport cython
from cpython.pythread cimport PyThread_get_thread_ident


@cython.final
cdef class CriticalSection:
    """A context manager that calls `on_error(error)` for any exception that escapes it.

    On entry, the thread is added to the set `inside`, acquires the lock `turn`, and calls
    `check()`. Any of those three may be None. `on_error` is called after the lock is released and
    the thread has left the set. Any number of threads may share one section.
    """

    cdef object on_error, turn, check
    cdef set inside

    def __cinit__(self, on_error, set inside=None, turn=None, check=None):
        self.on_error, self.inside, self.turn, self.check = on_error, inside, turn, check

    def __enter__(self):
        cdef bint holding = False
        try:
            if self.inside is not None:
                self.inside.add(<unsigned long>PyThread_get_thread_ident())
            if self.turn is not None:
                holding = self.turn.acquire()
            if self.check is not None:
                self.check()
        except BaseException as error:
            self.leave(holding, error)
            raise

    def __exit__(self, kind, error, traceback):
        self.leave(self.turn is not None, error)

    cdef leave(self, bint holding, error):
        if holding:
            self.turn.release()
        if self.inside is not None:
            self.inside.discard(<unsigned long>PyThread_get_thread_ident())
        if error is not None:
            self.on_error(error)
