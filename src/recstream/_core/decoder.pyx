"""Turns Examples and SequenceExamples into dicts."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t
from libc.string cimport memcmp

from recstream._core.feature cimport Item, enter_blob, next_item
from recstream._core.frame cimport FRAME_HEAD, FRAME_OVERHEAD
from recstream._core.scan cimport payload_length
from recstream._core.wire cimport FIRST, SECOND

from recstream._failures import BadValue

# The prefix for a feature list's key if the context has the same key.
LIST_PREFIX = "feature_list/"

cdef enum:
    MOST_KEYS_KEPT = 4096
    LONGEST_KEY_KEPT = 256


@cython.final
cdef class Key:
    """The key of a map entry, and how the decoder treats that key."""


@cython.final
cdef class ExampleDecoder:
    """Decodes payloads, for one thread at a time. An invalid payload raises `BadValue`.

    If `strict` is true, a record must have exactly the given columns. Otherwise the columns are
    only guesses, which set the order of the keys and determine which values are scalars. If
    `wanted` is given, a key that matches no column is omitted unless `wanted(key)` is true.
    """

    def __cinit__(self, columns, bint strict, wanted=None):
        self.shapers = {column.key: Shaper(column, n) for n, column in enumerate(columns)}
        self.strict, self.wanted = strict, wanted
        # Whether a feature list gets the prefix depends on the context's keys. So if a column has
        # the prefix, no key can be skipped.
        prefixed = not strict and any([key.startswith(LIST_PREFIX) for key in self.shapers])
        self.skips = wanted is not None and not prefixed
        self.feature = Feature()
        self.keys = []

    def survey(self, bytes payload not None):
        """Returns two dicts by key: the context's values, and the steps of each feature list."""
        cdef const uint8_t* data = <const uint8_t*>PyBytes_AS_STRING(payload)
        cdef dict context = {}, lists = {}
        self.parse(Cursor(data, data + len(payload)), context, lists)
        return context, lists

    def decode_frames(self, bytes data not None, Py_ssize_t start, Py_ssize_t stop, list records):
        """Appends a record to `records` for each valid frame in `data[start:stop]`.

        It stops at the first invalid payload, and raises `BadValue`.
        """
        cdef const uint8_t* payload
        cdef Py_ssize_t length
        while start < stop:
            length = payload_length(data, start)
            payload = <const uint8_t*>PyBytes_AS_STRING(data) + start + FRAME_HEAD
            records.append(self.decode(Cursor(payload, payload + length)))
            start += FRAME_OVERHEAD + length

    cdef dict decode(self, Cursor message):
        cdef dict found = {}, lists = {}, record = {}
        cdef Shaper shaper
        self.parse(message, found, lists)
        for key, steps in lists.items():
            while key in found:
                key = LIST_PREFIX + key
            found[key] = steps
        for shaper in self.shapers.values():
            value = found.get(shaper.key)
            if value is not None:
                record[shaper.key] = value
            elif self.strict and not shaper.optional:
                raise BadValue("it is missing", shaper.key)
        if len(record) < len(found):
            for key, value in found.items():
                if self.wanted is None or self.wanted(key):
                    record[key] = value
        return record

    cdef int parse(self, Cursor message, dict context, dict lists) except -1:
        cdef Item part, entry
        cdef Key key
        cdef Py_ssize_t place = 0
        while next_item(&message, &part):
            while (part.tag == FIRST or part.tag == SECOND) and next_item(&part.body, &entry):
                if entry.tag != FIRST:
                    continue
                key = self.key_of(entry.body, place)
                place += 1
                if key.skipped:
                    continue
                if part.tag == FIRST:
                    context[key.text] = self.value_of(entry.body, self.shaper(key, False))
                else:
                    lists[key.text] = self.steps_of(entry.body, self.shaper(key, True))
        return 0

    cdef Key key_of(self, Cursor entry, Py_ssize_t place):
        """Returns the key of `entry`, which is entry number `place` of its record."""
        cdef Item item
        cdef Key key = None
        while next_item(&entry, &item):
            if item.tag == FIRST:
                key = self.key_at(<const char*>item.body.at, item.body.end - item.body.at, place)
        return self.key_at("", 0, place) if key is None else key

    cdef Key key_at(self, const char* data, Py_ssize_t size, Py_ssize_t place):
        cdef Key key
        if place < len(self.keys):
            key = <Key>self.keys[place]
            if len(key.stored) == size and memcmp(PyBytes_AS_STRING(key.stored), data, size) == 0:
                return key
        key = Key.__new__(Key)
        key.stored = PyBytes_FromStringAndSize(data, size)
        try:
            key.text = key.stored.decode("utf-8")
        except UnicodeDecodeError:
            raise BadValue("a key in it is not UTF-8 text") from None
        key.shaper = self.shapers.get(key.text)
        key.skipped = key.shaper is None and self.skips and not self.wanted(key.text)
        if size <= LONGEST_KEY_KEPT and place < MOST_KEYS_KEPT:
            self.keys[place:place + 1] = [key]
        return key

    cdef Shaper shaper(self, Key key, bint sequence):
        if key.shaper is not None and key.shaper.sequence == sequence:
            return key.shaper
        if self.strict:
            raise BadValue(f"no such {'sequence' if sequence else 'field'} is declared", key.text)
        return None

    cdef int load(self, Cursor entry) except -1:
        """Parses the value of a context entry into `self.feature`."""
        cdef Item item
        self.feature.clear()
        while next_item(&entry, &item):
            if item.tag == SECOND:
                self.feature.merge(item.body)
        return 0

    cdef object value_of(self, Cursor entry, Shaper shaper):
        cdef Cursor blob = entry
        if shaper is not None and shaper.one_blob and enter_blob(&blob):
            return shaper.blob_at(blob)
        self.load(entry)
        return self.shaped(shaper)

    cdef list steps_of(self, Cursor entry, Shaper shaper):
        cdef Item item, step
        cdef list steps = []
        while next_item(&entry, &item):
            while item.tag == SECOND and next_item(&item.body, &step):
                if step.tag == FIRST:
                    self.feature.clear()
                    self.feature.merge(step.body)
                    steps.append(self.shaped(shaper))
        return steps

    cdef object shaped(self, Shaper shaper):
        if shaper is None:
            return self.feature.values()
        return shaper.declared(self.feature) if self.strict else shaper.guessed(self.feature)
