"""One queue, the *line*, that provides both ordering and back-pressure.

Work takes a *place* in the line before it is done, and the place's cost in bytes is charged to the
memory budget. Places are filled in any order, and leave from the front. The GIL guards every field:
see `waiters`.
"""

cimport cython
from cpython.time cimport perf_counter

from recstream._pipeline.waiters cimport FOR_EVER, Waiters

# An input that costs less than this holds no pixels worth keeping in the CPU's cache.
cdef Py_ssize_t LIGHT = 64 * 1024
# The number of places of unknown cost that may wait for a worker.
cdef Py_ssize_t MOST_UNKNOWN = 4


class Halted(BaseException):
    """The line has a `failure`.

    This is not an `Exception`, so nothing mistakes it for a bad record.
    """


@cython.final
cdef class Place:
    """The slot of one piece of work in the line."""


@cython.final
cdef class Line:
    """The ordered queue. It holds at most `limit` bytes, plus whatever its front place needs.

    New places may use only half of the limit. The other half is for work in progress to grow into.
    Otherwise queued input would fill the budget, and leave room for only one encoder at a time.

    Waking a thread costs as much as handling several records. Under load, results therefore gather
    until there are `worth_waking` of them, or until they hold nearly `batch` bytes.
    """

    def __init__(self, limit, Py_ssize_t workers, Py_ssize_t batch):
        self.limit = min(limit, 2**62)
        self.entry_limit = self.limit // 2
        self.workers = workers
        self.most_gathered = batch - batch // 4
        self.most_unfilled = 6 * workers
        self.most_places = 64 * workers
        self.worth_waking = min(64, self.most_places // 2)
        self.places, self.growing = [], []
        self.entry, self.front_filled, self.departure = Waiters(), Waiters(), Waiters()

    def __len__(self):
        return len(self.places)

    def lend(self):
        """Sets aside half of the limit for work that waits elsewhere, and returns that amount."""
        lent = self.limit // 2
        self.take_back(-lent)
        return lent

    def take_back(self, Py_ssize_t lent):
        self.limit += lent
        self.entry_limit = self.limit // 2

    cpdef wait_for_room(self, Py_ssize_t cost, bint unknown=False):
        while self.alive() and self.places and not self.admits(cost, unknown):
            self.short_of_bytes = self.used + cost > self.entry_limit
            waited = self.wait(self.entry, FOR_EVER, self.short_of_bytes)
            self.waited_seconds += waited
        self.short_of_bytes = False

    cpdef Place enter(self, Py_ssize_t cost, bint unknown=False):
        """Waits for room, and adds a place at the back. Only one thread at a time may call it.

        With `unknown`, the work may hold more than `cost`, so it also waits until the queue is
        short.
        """
        cdef Place place = Place.__new__(Place)
        place.cost = cost
        # Allow enough places to keep every worker busy, even while the front is slow. More queued
        # pixels would only fall out of the cache, but more queued paths let the producer sleep
        # longer.
        self.most_unfilled = max(6 * self.workers, self.worth_waking if cost < LIGHT else 0)
        self.wait_for_room(cost, unknown)
        place.number = self.departed + len(self.places)
        self.places.append(place)
        self.used += cost
        self.unfilled += 1
        return place

    cpdef grow(self, Place place, Py_ssize_t extra):
        """Waits until `place` may hold `extra` more bytes. The front place never waits.

        Earlier places go first. Otherwise many workers would fill the budget with the files that
        they have read, and leave room to decode only one.
        """
        self.alive()
        place.wanted = extra
        if not self.may_grow(place):
            self.queue_to_grow(place)
            try:
                while self.alive() and not self.may_grow(place):
                    self.wait(place.growth, FOR_EVER, True)
            finally:
                self.growing.remove(place)
        place.cost += extra
        self.used += extra
        self.offer_growth()

    cpdef fill(self, Place place, result, cost=None):
        """Completes `place` with `result`.

        With `cost`, the place holds that many bytes from now on, and its result may wait for others
        to gather. Without `cost`, the result is delivered as soon as possible.
        """
        cdef Py_ssize_t freed = 0 if cost is None else place.cost - cost
        if self.failure is not None:
            return
        place.result = result
        self.unfilled -= 1
        self.gathered += place.cost - freed
        self.shrink(place, freed)
        if cost is None:
            self.hurry_until = max(self.hurry_until, place.number + 1)
        if not self.may_gather():
            self.offer_front()

    def front(self, double timeout):
        """Returns the front place's result, or None after `timeout`. The place stays in the line.

        Results may gather for the whole of `timeout`. Later calls return the gathered results
        without waiting.
        """
        if self.alive() and (self.may_gather() or not self.is_filled(0)):
            self.front_filled.wait(self.front_filled.wakings, timeout)
        if not (self.alive() and self.is_filled(0)):
            return None
        self.hurry_until = max(self.hurry_until, self.departed)
        while self.is_filled(self.hurry_until - self.departed):
            self.hurry_until += 1
        return (<Place>self.places[0]).result

    def pop(self, Py_ssize_t count=1):
        """Removes `count` places from the front, and frees their bytes."""
        cdef Place place
        for _ in range(count):
            self.alive()
            place = self.places.pop(0)
            result, place.result = place.result, None  # freed last, as that may run a finaliser
            self.departed += 1
            self.gathered -= place.cost
            self.shrink(place, place.cost)
            self.departure.wake_all()
            del result

    def drain(self, timeout=None):
        """Waits at most `timeout` seconds until every place now in the line has left."""
        cdef Py_ssize_t goal = self.departed + len(self.places)
        cdef double left = FOR_EVER if timeout is None else timeout
        while self.alive() and self.departed < goal and left != 0:
            waited = self.wait(self.departure, left, True)
            self.waited_seconds += waited
            if left != FOR_EVER:
                left = max(0.0, left - waited)

    def fail(self, error not None):
        """Records the first error. Every call that is waiting or would wait then raises `Halted`.
        """
        cdef Waiters waiters
        if self.failure is None:
            self.failure = error
            self.places.clear()
            growths = [(<Place>place).growth for place in self.growing]
            for waiters in (self.entry, self.front_filled, self.departure, *growths):
                waiters.wake_all()

    cdef int queue_to_grow(self, Place place) except -1:
        place.growth = Waiters()
        cdef Py_ssize_t at = len(self.growing)
        while at and (<Place>self.growing[at - 1]).number > place.number:
            at -= 1
        self.growing.insert(at, place)
        return 0

    cdef bint may_grow(self, Place place) noexcept:
        if self.growing and (<Place>self.growing[0]).number < place.number:
            return False
        return place.number == self.departed or self.used + place.wanted <= self.limit

    cdef int offer_growth(self) except -1:
        cdef Place first = self.growing[0] if self.growing else None
        return first.growth.wake_all() if first is not None and self.may_grow(first) else 0

    cdef int shrink(self, Place place, Py_ssize_t freed) except -1:
        place.cost -= freed
        self.used -= freed
        self.offer_growth()
        if self.admits(0, False) and 2 * self.unfilled <= self.most_unfilled:  # room for several
            self.entry.wake_all()
        return 0

    cdef bint may_gather(self) noexcept:
        """Whether more results are coming, and leaving the current ones in the line delays nobody.
        """
        return (
            0 < self.unfilled
            and self.hurry_until <= self.departed
            and len(self.places) - self.unfilled < self.worth_waking
            and self.gathered < self.most_gathered
            and self.used < self.entry_limit // 2
            and not (self.short_of_bytes or self.growing or self.departure.locks)
        )

    cdef int offer_front(self) except -1:
        return self.front_filled.wake_all() if self.is_filled(0) else 0

    cdef bint is_filled(self, Py_ssize_t at) noexcept:
        return at < len(self.places) and (<Place>self.places[at]).result is not None

    cdef bint alive(self) except -1:
        if self.failure is not None:
            raise Halted
        return True

    cdef bint admits(self, Py_ssize_t cost, bint unknown) noexcept:
        return (
            self.used + cost <= self.entry_limit
            and self.unfilled < (self.workers + MOST_UNKNOWN if unknown else self.most_unfilled)
            and len(self.places) < self.most_places
        )

    cdef double wait(self, Waiters waiters, double timeout, bint for_departure) except -1:
        """Waits on `waiters`, and returns the number of seconds that passed."""
        cdef size_t wakings = waiters.wakings
        cdef double start = perf_counter()
        if for_departure:
            self.offer_front()
        waiters.wait(wakings, timeout)
        return perf_counter() - start
