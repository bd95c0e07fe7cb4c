"""System calls that run in a native thread while the caller continues.

A Python thread would need the GIL between one write and the next. A busy producer holds the GIL for
milliseconds at a time, and the disk would be idle for that long.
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
    int count  # the number of views; 0 requests a sync instead of a write
    int64_t offset
    int64_t outcome
    PyThread_type_lock running  # the thread releases this lock as its last access to the request


@cython.no_gc
cdef class Call:
    """A system call in its own thread. The descriptor must stay open until `result` returns."""

    cdef Request request  # owned by the thread until the thread finishes
    cdef int64_t process  # ID of the process that runs the thread; 0 once it has finished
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
        """Waits for the call, and returns its result or raises its `OSError`."""
        self.has_finished(WAIT_LOCK)
        self.views = None
        if self.request.outcome < 0:
            raise_system_error(<int>-self.request.outcome)
        return self.request.outcome


@cython.final
@cython.no_gc
cdef class Write(Call):
    """Does the work of `os.pwritev` in the background."""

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
    """Does the work of `os.fsync` in the background."""

    def __cinit__(self, int descriptor):
        self.start(descriptor)


cdef void perform(void* argument) noexcept nogil:
    cdef Request* call = <Request*>argument
    if call.count:
        call.outcome = write_views(call.descriptor, call.views, call.count, call.offset)
    else:
        call.outcome = sync_file(call.descriptor)
    PyThread_release_lock(call.running)
