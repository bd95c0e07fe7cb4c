"""Worker threads that start only when there is work for them."""

cimport cython
from cpython.time cimport perf_counter

from recstream._pipeline.waiters cimport FOR_EVER, Waiters

from threading import Thread, get_ident


@cython.final
cdef class Pool:
    """Runs calls in the order of submission. A call must not raise an exception.

    It differs from an executor in two ways. Its threads are daemons, so a stuck call cannot hang
    the interpreter's exit, and urgent calls go to the front of the queue. The GIL guards every
    field: see `waiters`.
    """

    def __init__(self, Py_ssize_t size):
        self.size = size
        self.threads, self.serving, self.calls, self.idle = [], set(), [], Waiters()

    cpdef submit(self, call, bint urgent=False):
        if self.stopped:
            return
        self.calls.insert(0 if urgent else len(self.calls), call)
        self.idle.wake_one()
        if self.started < min(self.size, self.running + len(self.calls)):
            self.started += 1
            thread = Thread(target=self._serve, name="recstream-worker", daemon=True)
            thread.start()
            self.threads.append(thread)

    def stop(self):
        """Drops the calls that have not started. Each thread ends after its current call."""
        self.stopped = True
        self.calls.clear()
        self.idle.wake_all()

    def _serve(self):
        self.serving.add(get_ident())
        while not self.stopped:
            if self.calls:
                self.run_next()
            else:
                self.idle.wait(self.idle.wakings, FOR_EVER)
        self.serving.discard(get_ident())

    cdef run_next(self):
        call = self.calls.pop(0)
        self.running += 1
        cdef double start = perf_counter()
        call()
        del call
        cdef double seconds = perf_counter() - start
        self.running -= 1
        self.busy_seconds += seconds
