"""System calls that go on behind their caller's back.

A Python thread would need the GIL between one write and the next. A busy producer keeps that
for milliseconds at a time, and the disk would stand idle for as long.
"""

cimport cython
from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from libc.errno cimport EINTR, errno
from posix.types cimport off_t, pid_t
from posix.uio cimport iovec, pwritev
from posix.unistd cimport fsync, getpid

import os


cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    int pthread_create(pthread_t* thread, void* options, void* (*run)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t thread, void** result)


cdef extern from "<stdatomic.h>" nogil:
    ctypedef int atomic_int


cdef enum:
    MOST_VIEWS = 2


cdef struct Request:
    int descriptor
    iovec views[MOST_VIEWS]
    int count  # of views; none asks for a sync
    off_t offset
    Py_ssize_t outcome
    int error
    atomic_int done


@cython.no_gc
cdef class Call:
    """Runs in a thread of its own. The descriptor must stay open until `result` has returned."""

    cdef Request request  # the thread's, until it is joined
    cdef pthread_t thread
    cdef pid_t process  # that has the thread; 0 once there is none
    cdef list views  # keeps the request's memory alive

    def __dealloc__(self):
        self.join()

    cdef void start(self, int descriptor) noexcept:
        self.request.descriptor = descriptor
        if pthread_create(&self.thread, NULL, perform, &self.request) == 0:
            self.process = getpid()
        else:
            with nogil:
                perform(&self.request)

    cdef void join(self) noexcept:
        cdef bint running = self.process == getpid()  # a forked child has no such thread
        self.process = 0
        if running:
            with nogil:
                pthread_join(self.thread, NULL)

    def done(self):
        return self.request.done != 0

    def result(self):
        """Waits, and returns what the call did or raises its `OSError`."""
        self.join()
        self.views = None
        if self.request.outcome < 0:
            raise OSError(self.request.error, os.strerror(self.request.error))
        return self.request.outcome


@cython.final
@cython.no_gc
cdef class Write(Call):
    """`os.pwritev`."""

    def __cinit__(self, int descriptor, views, off_t offset):
        cdef Py_buffer* buffer
        self.views = [memoryview(view).cast("B") for view in views]
        if not 0 < len(self.views) <= MOST_VIEWS:
            raise ValueError("a write takes one view or two")
        for view in self.views:
            buffer = PyMemoryView_GET_BUFFER(view)
            self.request.views[self.request.count] = iovec(buffer.buf, buffer.len)
            self.request.count += 1
        self.request.offset = offset
        self.start(descriptor)


@cython.final
@cython.no_gc
cdef class Sync(Call):
    """`os.fsync`."""

    def __cinit__(self, int descriptor):
        self.start(descriptor)


cdef void* perform(void* argument) noexcept nogil:
    cdef Request* call = <Request*>argument
    while True:
        if call.count:
            call.outcome = pwritev(call.descriptor, call.views, call.count, call.offset)
        else:
            call.outcome = fsync(call.descriptor)
        call.error = errno
        if call.outcome >= 0 or call.error != EINTR:
            call.done = 1
            return NULL
