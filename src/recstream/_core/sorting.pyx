"""The per-record work of an external sort: building sorted runs, and merging them.

In a run, each record is preceded by its `Head`.
"""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from recstream._core.block cimport Block
from recstream._core.crc cimport extend
from recstream._core.platform cimport (
    MOST_AT_ONCE,
    drop_cached,
    map_pages,
    raise_system_error,
    read_ahead,
    read_at,
    unmap_pages,
)

import numpy as np


cdef struct Head:
    uint64_t key
    uint32_t size
    uint32_t crc  # covers the key, the size and the record


cdef struct Item:
    uint64_t key
    Py_ssize_t offset  # where its head starts in the arena


# The total number of bytes to prefetch, over all runs. They are held in the page cache.
cdef int64_t ALL_AHEAD = 256 * 1024 * 1024
cdef int64_t MOST_AHEAD = 4 * 1024 * 1024
cdef int64_t LEAST_AHEAD = 16 * 1024
cdef Py_ssize_t LARGEST_BUFFER = 32 * 1024
cdef int64_t DAMAGED = 1  # an outcome; the others are 0 for success and a negated error code

HEAD_SIZE = sizeof(Head)
LARGEST_RECORD = UINT32_MAX
# The bytes that an arena needs for each record besides its data. The second `Item` pays for the
# memory that sorting uses.
cdef Py_ssize_t OVERHEAD = sizeof(Head) + 2 * sizeof(Item)


cdef inline uint32_t checksum(const Head* head, const uint8_t* data) noexcept nogil:
    return extend(extend(0, <const uint8_t*>head, sizeof(Head) - 4), data, head.size)


@cython.final
cdef class Arena:
    """One run in memory. At least one record of `room` bytes fits."""

    # Records grow upwards from `memory`, and their items grow downwards from `items`.
    cdef uint8_t* memory
    cdef Item* items
    cdef Py_ssize_t capacity, count
    cdef readonly Py_ssize_t size  # the size of the run in bytes
    cdef const Py_ssize_t[::1] order  # the indexes of the records by key, set by `sort`
    cdef Py_ssize_t drained, inside  # records drained completely, and bytes drained of the next

    def __cinit__(self, Py_ssize_t room):
        if room < 0:
            raise ValueError("an arena's room cannot be negative")
        cdef Py_ssize_t slots = (room + OVERHEAD) // sizeof(Item) + 1
        self.capacity = slots * sizeof(Item)
        self.memory = <uint8_t*>map_pages(self.capacity)
        if self.memory == NULL:
            raise MemoryError(f"no memory for a run of {room} bytes")
        self.items = <Item*>self.memory + slots
        self.clear()

    def __dealloc__(self):
        if self.memory != NULL:
            unmap_pages(self.memory, self.capacity)

    def add(self, const uint8_t[::1] data, const int64_t[::1] edges, const uint64_t[::1] keys):
        """Adds the records between `edges` in `data` while they fit. Returns how many it added."""
        cdef Py_ssize_t i, taken = 0, count = keys.shape[0]
        if edges.shape[0] != count + 1 or edges[0] < 0 or edges[count] > data.shape[0]:
            raise IndexError("the edges do not fit the keys and the data")
        for i in range(count):
            if not 0 <= edges[i + 1] - edges[i] <= <int64_t>UINT32_MAX:
                raise IndexError("a record's size is out of range")
        with nogil:
            while taken < count and self.put(
                keys[taken], &data[edges[taken]], edges[taken + 1] - edges[taken]
            ):
                taken += 1
        return taken

    cdef bint put(self, uint64_t key, const uint8_t* data, Py_ssize_t size) noexcept nogil:
        cdef Head head = Head(key, <uint32_t>size, 0)
        cdef uint8_t* out = self.memory + self.size
        if self.size + size + OVERHEAD + self.count * 2 * <Py_ssize_t>sizeof(Item) > self.capacity:
            return False
        memcpy(out + sizeof(Head), data, size)
        head.crc = checksum(&head, out + sizeof(Head))
        memcpy(out, &head, sizeof(Head))
        self.count += 1
        self.items[-self.count] = Item(key, self.size)
        self.size += sizeof(Head) + size
        return True

    def sort(self):
        cdef uint64_t[::1] keys = np.empty(self.count, np.uint64)
        cdef Py_ssize_t i
        for i in range(self.count):
            keys[i] = self.items[-1 - i].key
        self.order = np.argsort(keys)

    def drain(self, uint8_t[::1] out, Py_ssize_t skip):
        """Fills `out` with the next bytes of the sorted run. Calls must come in order.

        `skip` is the offset that a `Sink` passes. It is unused, since the arena keeps its position.
        """
        cdef Py_ssize_t done = 0, whole, taken
        cdef const uint8_t* start
        cdef Head head
        cdef Py_ssize_t count = self.order.shape[0]
        with nogil:
            while done < out.shape[0] and self.drained < count:
                start = self.memory + self.items[-1 - self.order[self.drained]].offset
                memcpy(&head, start, sizeof(Head))
                whole = sizeof(Head) + head.size
                taken = min(out.shape[0] - done, whole - self.inside)
                memcpy(&out[done], start + self.inside, taken)
                done += taken
                self.inside = (self.inside + taken) % whole
                self.drained += self.inside == 0

    def clear(self):
        self.size = self.count = self.drained = self.inside = 0
        self.order = np.empty(0, np.intp)


cdef struct Run:
    Head head  # the head of the run's next record
    int64_t position, end  # the range of the file that has not yet been read into the buffer
    int64_t asked, dropped  # how far the page cache was told to prefetch, and to drop pages
    uint8_t* buffer
    Py_ssize_t at, filled


@cython.final
cdef class Merge:
    """Merges the sorted runs at the `(start, end)` spans of a file, in order of key.

    The runs' buffers share `memory` bytes. A damaged run raises `ValueError`.
    """

    cdef int descriptor
    cdef Run* runs
    cdef Run** heap  # the runs that have records left, with the smallest key first
    cdef Py_ssize_t count, room  # the number of runs in the heap, and the size of each buffer
    cdef uint8_t* buffers
    cdef Py_ssize_t mapped
    cdef int64_t ahead

    def __cinit__(self, int descriptor, const int64_t[:, ::1] spans, Py_ssize_t memory):
        cdef Py_ssize_t i, count = spans.shape[0]
        cdef Run* run
        self.descriptor = descriptor
        self.room = min(max(0, memory // max(1, count) - <Py_ssize_t>sizeof(Run)), LARGEST_BUFFER)
        self.ahead = min(ALL_AHEAD // max(1, count) // 2, MOST_AHEAD)
        self.mapped = self.room * count + 1
        self.buffers = <uint8_t*>map_pages(self.mapped)
        self.runs = <Run*>PyMem_Calloc(count + 1, sizeof(Run))
        self.heap = <Run**>PyMem_Calloc(count + 1, sizeof(Run*))
        if self.buffers == NULL or self.runs == NULL or self.heap == NULL:
            raise MemoryError(f"no memory to merge {count} runs")
        for i in range(count):
            self.heap[i] = run = &self.runs[i]
            run.position = run.asked = run.dropped = spans[i, 0]
            run.end, run.buffer = spans[i, 1], self.buffers + i * self.room
            check(self.read_head(run))
        self.count = count
        for i in reversed(range(count // 2)):
            self.sift(i)

    def __dealloc__(self):
        PyMem_Free(self.runs)
        PyMem_Free(self.heap)
        if self.buffers != NULL:
            unmap_pages(self.buffers, self.mapped)

    @property
    def next_size(self):
        """The size of the next record, or None after the last one."""
        return self.heap[0].head.size if self.count else None

    def fill(self, Block block not None):
        """Appends the next records, while they fit."""
        cdef int64_t outcome = 0
        cdef Run* run
        with nogil:
            while self.count and not outcome and block.has_room(self.heap[0].head.size):
                run = self.heap[0]
                outcome = self.read(run, block.tail(), run.head.size)
                if not outcome and checksum(&run.head, block.tail()) != run.head.crc:
                    outcome = DAMAGED
                if not outcome:
                    block.commit(run.head.size)
                    outcome = self.advance()
        check(outcome)

    def skip(self, int64_t count):
        """Skips `count` records. It reads little more than their heads."""
        cdef int64_t outcome = 0, buffered, ahead = self.ahead
        cdef Run* run
        self.ahead = 0
        with nogil:
            while self.count and count and not outcome:
                run = self.heap[0]
                buffered = min(<int64_t>run.head.size, <int64_t>(run.filled - run.at))
                run.at += buffered
                run.position += run.head.size - buffered
                outcome = self.advance()
                count -= 1
        self.ahead = ahead
        check(outcome)

    cdef int64_t advance(self) noexcept nogil:
        """Moves past the record of the first run in the heap, once that record has been read."""
        cdef Run* run = self.heap[0]
        cdef int64_t outcome = 0
        if left_in(run):
            outcome = self.read_head(run)
        else:
            self.count -= 1
            self.heap[0] = self.heap[self.count]
        self.sift(0)
        return outcome

    cdef void sift(self, Py_ssize_t at) noexcept nogil:
        cdef Py_ssize_t child = 2 * at + 1
        while child < self.count:
            if child + 1 < self.count:
                child += self.heap[child + 1].head.key < self.heap[child].head.key
            if self.heap[at].head.key <= self.heap[child].head.key:
                break
            self.heap[at], self.heap[child] = self.heap[child], self.heap[at]
            at, child = child, 2 * child + 1

    cdef int64_t read_head(self, Run* run) noexcept nogil:
        cdef int64_t outcome = self.read(run, <uint8_t*>&run.head, sizeof(Head))
        return outcome or (DAMAGED if run.head.size > left_in(run) else 0)

    cdef int64_t read(self, Run* run, uint8_t* out, int64_t size) noexcept nogil:
        cdef int64_t taken, outcome = DAMAGED if size > left_in(run) else 0
        while size and not outcome:
            if run.at < run.filled:
                taken = min(size, <int64_t>(run.filled - run.at))
                memcpy(out, run.buffer + run.at, taken)
                run.at += taken
            elif size >= self.room:
                taken = min(size, <int64_t>MOST_AT_ONCE)
                outcome = self.fetch(run, out, taken)
            else:
                taken, run.at, run.filled = 0, 0, min(<int64_t>self.room, run.end - run.position)
                outcome = self.fetch(run, run.buffer, run.filled)
            out, size = out + taken, size - taken
        return outcome

    cdef int64_t fetch(self, Run* run, uint8_t* out, int64_t size) noexcept nogil:
        """Reads from the file. It also prefetches, since serial reads would leave the disk idle."""
        cdef int64_t start = max(run.asked, run.position)
        if self.ahead >= LEAST_AHEAD and start < min(run.position + size + self.ahead, run.end):
            run.asked = min(run.position + size + 2 * self.ahead, run.end)
            read_ahead(self.descriptor, start, run.asked - start)
            if run.dropped < run.position:
                drop_cached(self.descriptor, run.dropped, run.position - run.dropped)
                # Only whole pages are dropped.
                run.dropped = max(run.dropped, run.position - self.ahead)
        cdef int64_t count = read_at(self.descriptor, <char*>out, size, run.position)
        run.position += size
        return count if count < 0 else DAMAGED if count < size else 0


cdef inline int64_t left_in(const Run* run) noexcept nogil:
    return run.end - run.position + run.filled - run.at


cdef int check(int64_t outcome) except -1:
    if outcome < 0:
        raise_system_error(<int>-outcome)
    if outcome:
        raise ValueError("a run is damaged")
    return 0
