"""The path of an input that needs its own place in the line, from the caller's call onwards."""

from cpython.pythread cimport PyThread_get_thread_ident

from recstream._core.encoder cimport Encoder
from recstream._core.fingerprint cimport Fingerprints, fingerprint
from recstream._core.heap cimport Heaps
from recstream._core.intake cimport Intake
from recstream._fields.steps cimport Steps
from recstream._pipeline.line cimport Line, Place
from recstream._pipeline.pool cimport Pool
from recstream._writer.jobs cimport PLACE_COST, PoolJob

from threading import RLock

from recstream._failures import BadValue
from recstream._pipeline.section import CriticalSection
from recstream._writer.items import keep_item, view_for_fingerprint
from recstream.errors import UsageError


cdef class Entrance(Intake):
    """Adds inputs to the line, under the lock `turn`. `Run` adds all that is not per input.

    Calling a method through its class, as in `Steps.check(steps, ...)`, skips the lookup for an
    override in the Python subclass.
    """

    cdef public Line line
    cdef public Heaps heaps
    cdef public Pool pool
    cdef public Fingerprints fingerprints
    cdef public object binding, replay
    cdef public bint skip  # whether bad inputs are skipped
    cdef public Py_ssize_t queued  # inputs that took a place of their own; guarded by `turn`
    cdef public bint _closing, _forked
    cdef readonly set _threads_inside
    cdef object section
    # These are copied from `binding` by the first record that reaches `add_slowly`.
    cdef Encoder bound_encoder  # becomes `encoder` if the fast path opens
    cdef Steps steps  # None unless the schema has pooled fields
    cdef bint may_be_cheap  # whether a record can be encoded without the thread pool

    def __init__(self):
        self.turn, self._threads_inside = RLock(), set()
        self.section = CriticalSection(
            self._stop_for, self._threads_inside, self.turn, self._check_state
        )

    @property
    def inputs(self):
        return self.packed + self.queued

    cpdef my_turn(self):
        """Returns the critical section for changing the line.

        Any exception inside the section, even KeyboardInterrupt, ends the run.
        """
        Entrance._check_caller(self)
        return self.section

    cpdef check_open(self):
        Entrance._check_caller(self)
        Entrance._check_state(self)

    cdef add_slowly(self, record):
        Entrance.check_open(self)
        try:
            if self.bound_encoder is None:
                self.bind(record)
            checked = None if self.steps is None else Steps.check(self.steps, record)
        except BadValue as problem:
            refused = problem
        else:
            if self.encoder is None and self.may_be_cheap:
                self._open_fast_path(self.bound_encoder)
                self.add(record)  # the first record takes the same path as later ones
            elif self.steps is None:
                self.add(record)
            else:
                self.submit(record, self.steps.weigh(checked), False, None, checked)
            return
        self.refuse(refused, record)

    cdef bind(self, record):
        encoder, schema = self.binding.bind(record), self.binding.schema
        self.steps = schema if schema is not None and schema.pooled else None
        self.may_be_cheap = self.steps is None or schema.inline
        self.bound_encoder = encoder

    def call(self, fn, item, weight, unknown):
        """Queues `fn(item)`. With `unknown`, the item may hold more than `weight` bytes."""
        # On resume, `fn` is not called for the input that decided the schema.
        self.binding.adopt_earlier()
        undecided = self.binding.encoder is None
        self.submit(item, weight, unknown, fn, None)
        if undecided:  # the first record in order decides the schema, not the first to be ready
            self.drain()

    def add_outcome(self, load, item, Py_ssize_t weight, print_):
        """Adds an item whose `fn` ran elsewhere. `load(item)` cheaply returns its record.

        Unless the record needs the thread pool, this thread encodes it, which costs less than
        waking another thread.
        """
        cdef PoolJob job = self.job_for(load)
        binding = self.binding
        if binding.encoder is None:
            binding.adopt_earlier()
        with Entrance.my_turn(self):
            job.given, job.place = item, self.enter(weight, print_, False)
            if binding.encoder is not None and getattr(binding.schema, "pooled", False):
                self.pool.submit(job)
            else:
                job()

    cdef submit(self, given, Py_ssize_t weight, bint unknown, fn, dict checked):
        """Queues a job. It copies the caller's buffers only once the budget has `weight`."""
        cdef PoolJob job = self.job_for(fn)
        with Entrance.my_turn(self):
            job.place = self.enter(weight, fingerprint(given, view_for_fingerprint), unknown)
            if job.place is not None:
                job.given = self.steps.keep(checked) if fn is None else keep_item(given)
                self.pool.submit(job)

    cdef PoolJob job_for(self, fn):
        cdef PoolJob job = PoolJob.__new__(PoolJob)
        job.line, job.heaps, job.binding = self.line, self.heaps, self.binding
        job.steps, job.encoder = self.steps, self.bound_encoder
        job.skip, job.fn, job.changes = self.skip, fn, ()
        return job

    def put_result(self, result, print_=None):
        with self.my_turn():
            place = self.enter(0, print_, False)
            if place is not None:
                self.line.fill(place, result)

    cdef Place enter(self, Py_ssize_t weight, print_, bint unknown):
        """Takes a place in the line. Returns None if an earlier run already handled this input."""
        cdef Place place = None
        Entrance.hand_over(self)
        if self.replay.active:
            self.replay.pass_input(print_)
            if not self.replay.active:
                self.binding.adopt_earlier()
        else:
            place = self.line.enter(PLACE_COST + weight, unknown)
            if print_ is not None:
                self.fingerprints.add(self.packed + self.queued, print_)
        self.queued += 1
        return place

    cpdef hand_over(self):
        """Sends the open block to the I/O thread. The caller must hold `turn`."""
        block, self.block = self.block, None
        if block is not None:
            self._send(block)

    cpdef _check_state(self):
        if self.line.failure is not None and not self.staging.published:
            self._raise_failure()
        if self._closing:
            raise UsageError(f"the writer of {self.target.path} is closed; open a new one")

    cpdef _check_caller(self):
        if self._forked:
            raise UsageError(
                f"the writer of {self.target.path} belongs to the process that opened it; "
                "open one in each process, or use write_many in this one"
            )
        thread = <unsigned long>PyThread_get_thread_ident()
        if thread in self.pool.serving:
            raise UsageError("fn cannot use the writer that calls it; return the record instead")
        if thread in self._threads_inside:
            raise UsageError(
                "the writer was called in the middle of its own call, as from a signal handler; "
                "set a flag there, and close the writer from the loop"
            )
