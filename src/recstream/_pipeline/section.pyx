"""A `with` block that no signal can leave half entered or half left."""

cimport cython
from cpython.pythread cimport PyThread_get_thread_ident


@cython.final
cdef class CriticalSection:
    """Calls `on_error(error)` for whatever escapes it, once it has let go of all else.

    Meanwhile the thread is in the set `inside`, and holds the lock `turn`, having then called
    `check()`. Any of the three may be None. Any number of threads may share one.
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
