"""System calls that go on behind their caller's back.

A Python thread would need the GIL between one write and the next. A busy producer keeps that
for milliseconds at a time, and the disk would stand idle for as long.
"""

cimport cython
from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from cpython.pythread cimport (
    NOWAIT_LOCK,
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from libc.stdint cimport int64_t

from recstream._core.platform cimport (
    MOST_VIEWS, View, process_id, raise_system_error, sync_file, write_views
)


cdef extern from "pythread.h":
    const unsigned long PYTHREAD_INVALID_THREAD_ID
    unsigned long PyThread_start_new_thread(void (*run)(void*) noexcept nogil, void* argument)


cdef struct Request:
    int descriptor
    View views[MOST_VIEWS]
    int count  # of views; none asks for a sync
    int64_t offset
    int64_t outcome
    PyThread_type_lock running  # released by the thread, as the last that it does here


@cython.no_gc
cdef class Call:
    """Runs in a thread of its own. The descriptor must stay open until `result` has returned."""

    cdef Request request  # the thread's, until it has finished
    cdef int64_t process  # that has the thread; 0 once there is none
    cdef list views  # keeps the request's memory alive

    def __cinit__(self):
        self.request.running = PyThread_allocate_lock()
        if self.request.running == NULL:
            raise MemoryError()

    def __dealloc__(self):
        if self.request.running != NULL:
            self.has_finished(WAIT_LOCK)
            PyThread_free_lock(self.request.running)

    cdef void start(self, int descriptor) noexcept:
        self.request.descriptor = descriptor
        self.process = process_id()
        PyThread_acquire_lock(self.request.running, WAIT_LOCK)
        if PyThread_start_new_thread(perform, &self.request) == PYTHREAD_INVALID_THREAD_ID:
            with nogil:
                perform(&self.request)

    cdef bint has_finished(self, int wait) noexcept:
        if self.process == process_id():  # a forked child has no such thread
            if not PyThread_acquire_lock(self.request.running, NOWAIT_LOCK):
                if wait == NOWAIT_LOCK:
                    return False
                with nogil:
                    PyThread_acquire_lock(self.request.running, WAIT_LOCK)
            PyThread_release_lock(self.request.running)
        self.process = 0
        return True

    def done(self):
        return self.has_finished(NOWAIT_LOCK)

    def result(self):
        """Waits, and returns what the call did or raises its `OSError`."""
        self.has_finished(WAIT_LOCK)
        self.views = None
        if self.request.outcome < 0:
            raise_system_error(<int>-self.request.outcome)
        return self.request.outcome


@cython.final
@cython.no_gc
cdef class Write(Call):
    """`os.pwritev`."""

    def __cinit__(self, int descriptor, views, int64_t offset):
        cdef Py_buffer* buffer
        self.views = [memoryview(view).cast("B") for view in views]
        if not 0 < len(self.views) <= MOST_VIEWS:
            raise ValueError("a write takes one view or two")
        for view in self.views:
            buffer = PyMemoryView_GET_BUFFER(view)
            self.request.views[self.request.count] = View(buffer.buf, buffer.len)
            self.request.count += 1
        self.request.offset = offset
        self.start(descriptor)


@cython.final
@cython.no_gc
cdef class Sync(Call):
    """`os.fsync`."""

    def __cinit__(self, int descriptor):
        self.start(descriptor)


cdef void perform(void* argument) noexcept nogil:
    cdef Request* call = <Request*>argument
    if call.count:
        call.outcome = write_views(call.descriptor, call.views, call.count, call.offset)
    else:
        call.outcome = sync_file(call.descriptor)
    PyThread_release_lock(call.running)
