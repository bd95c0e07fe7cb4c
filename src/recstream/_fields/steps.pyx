"""The steps of a record with pooled fields, compiled. `Schema` adds all that is not per record."""

cimport cython
from cpython.ref cimport Py_XDECREF

from recstream._core.values cimport Slot, Value
from recstream._images.job cimport Job

import numpy as np

from recstream._failures import BadValue

cdef Py_ssize_t OBJECT_SIZE = 48


@cython.final
cdef class Entry:
    """A field of a schema, with the columns that store it."""

    cdef str name
    cdef object check, weigh, keep, encode, source  # the field's methods
    cdef list keys
    cdef bint pooled, optional
    cdef object follows  # the name of its image
    cdef Slot slot  # if a flat value that this takes needs no other check

    def __init__(self, name, field, columns, bint quick):
        self.name, self.keys = name, [column.key for column in columns]
        self.check, self.weigh, self.keep = field._check, field._weigh, field._keep
        self.encode, self.source = field._encode, field._source
        self.pooled, self.follows = field._pooled, field._follows
        self.optional = columns[0].optional
        if quick and not self.pooled and not columns[0].shape:
            self.slot = Slot(columns[0], None)

    cdef bint takes(self, value) except -1:
        if self.slot is None or not is_flat(value):
            return False
        cdef Value taken
        taken.owner = NULL
        try:
            return self.slot.take(&taken, value)
        finally:
            Py_XDECREF(taken.owner)


cdef class Steps:
    """A record goes through `check`, then `keep` if it must wait, then `encode`."""

    cdef dict entries  # by name
    cdef list images_first
    cdef set followed

    def _set_entries(self, entries):
        cdef Entry entry
        self.entries = {(<Entry?>entry).name: entry for entry in entries}
        self.images_first = [entry for entry in entries if entry.follows is None]
        self.images_first += [entry for entry in entries if entry.follows is not None]
        self.followed = {entry.follows for entry in entries}

    def check(self, record):
        cdef dict checked = {}, given = record if type(record) is dict else self._as_dict(record)
        cdef Entry entry
        try:
            if not self.has_its_keys(given):
                self._check_keys(given)
            for name, entry in self.entries.items():
                value = given.get(name)
                checked[name] = value if entry.takes(value) else self.check_value(name, value)
        except BadValue as problem:
            problem.source = problem.source or self.source(given, problem.field)
            raise
        return checked

    cdef bint has_its_keys(self, dict given) except -1:
        for name in self.entries:
            if name not in given:
                return False
        return len(given) == len(self.entries)

    cpdef check_value(self, name, value):
        cdef Entry entry = self.entries[name]
        if value is None and not entry.optional:
            self._refuse(name, value, None)
        try:
            checked = entry.check(value)
        except Exception as error:
            self._refuse(name, value, error)
        if name in self.watched:
            self._watch(name, value, checked)
        return checked

    def weigh(self, dict checked not None):
        cdef Entry entry
        cdef Py_ssize_t weight = 0
        for name, entry in self.entries.items():
            value = checked[name]
            weight += weigh(value) if is_flat(value) else entry.weigh(value)
        return weight

    def keep(self, dict checked not None):
        cdef Entry entry
        cdef dict kept = {}
        for name, entry in self.entries.items():
            value = checked[name]
            kept[name] = value if is_flat(value) else entry.keep(value)
        return kept

    def encode(self, dict checked not None, Job job not None):
        """A plain value for each column."""
        cdef Entry entry
        cdef Py_ssize_t i
        cdef dict plain = {}, geometries = {}
        for entry in self.images_first:
            if not entry.pooled:
                plain[entry.name] = checked[entry.name]
                continue
            if entry.follows is not None:
                job.geometry = geometries[entry.follows]
            try:
                values = entry.encode(checked[entry.name], job)
            except Exception as error:
                problem = self._located(error, entry.name, checked)
                raise problem from problem.__cause__
            if entry.name in self.followed:
                geometries[entry.name] = job.geometry
            job.hold(weigh(values))
            if len(values) != len(entry.keys):
                raise SystemError(f"the field {entry.name!r} gave the wrong number of values")
            for i in range(len(entry.keys)):
                plain[entry.keys[i]] = values[i]
        return plain

    cpdef source(self, dict record, preferred=None):
        """The file that the record came from: the `preferred` field's, else the first."""
        cdef Entry entry
        first = None
        for name, entry in self.entries.items():
            if entry.pooled and (source := entry.source(record.get(name))):
                if name == preferred:
                    return source
                first = first or source
        return first


cdef inline bint is_flat(value) noexcept:
    """And so immutable."""
    return type(value) is bytes or type(value) is str or type(value) is int or type(value) is float


cpdef Py_ssize_t weigh(value) except -1:
    """The bytes that a plain value occupies."""
    if type(value) is bytes:
        return OBJECT_SIZE + len(<bytes>value)
    if type(value) is int or type(value) is float:
        return OBJECT_SIZE
    cdef Py_ssize_t weight = OBJECT_SIZE
    if isinstance(value, (list, tuple)):
        for part in value:
            weight += 8 + weigh(part)
        return weight
    if isinstance(value, np.ndarray) and value.dtype == object:
        return weigh(list(value.flat))
    if isinstance(value, (np.ndarray, memoryview)):
        return value.nbytes + 128
    return value.__sizeof__()


def keep(value):
    """A plain value that shares nothing changeable with `value`."""
    if isinstance(value, np.ndarray):
        return np.array(value, order="C")
    if isinstance(value, (memoryview, bytearray)):
        return bytes(value)
    if isinstance(value, list):
        return [keep(part) for part in value]
    return value
