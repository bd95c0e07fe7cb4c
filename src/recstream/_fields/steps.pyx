"""The compiled steps for a record with pooled fields. `Schema` adds all that is not per record."""

cimport cython
from cpython.ref cimport Py_XDECREF

from recstream._core.values cimport Slot, Value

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
    cdef bint watched  # the initial state; the schema knows whether it is still watched
    cdef object follows  # the name of the image field whose geometry this field follows
    cdef bint followed
    cdef Slot slot  # set if a flat value that the slot accepts needs no further check

    def __init__(self, name, field, columns, bint in_a_pooled_record, bint watched):
        self.name, self.keys = name, [column.key for column in columns]
        self.check, self.weigh, self.keep = field._check, field._weigh, field._keep
        self.encode, self.source = field._encode, field._source
        self.pooled, self.follows = field._pooled, field._follows
        self.optional, self.watched = columns[0].optional, watched
        if in_a_pooled_record and not (watched or self.pooled or columns[0].shape):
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

    cdef checked(self, value, schema):
        if value is None and not self.optional:
            schema._refuse(self.name, value, None)
        try:
            checked = self.check(value)
        except Exception as error:
            schema._refuse(self.name, value, error)
        if self.watched and self.name in schema.watched:
            schema._watch(self.name, value, checked)
        return checked


cdef class Steps:
    """A record goes through `check`, then `keep` if it must wait, then `encode`."""

    def _set_entries(self, entries, Nest nest not None):
        cdef Entry entry
        self.nest = nest
        self.entries = {(<Entry?>entry).name: entry for entry in entries}
        self.in_order = list(entries)
        self.images_first = [entry for entry in entries if entry.follows is None]
        self.images_first += [entry for entry in entries if entry.follows is not None]
        for entry in entries:
            if entry.follows is not None:
                (<Entry>self.entries[entry.follows]).followed = True

    def conform(self, record):
        """Returns the value of each field in order, with None for an absent optional field."""
        cdef Entry entry
        cdef dict given
        if (values := self.nest.values_of(record)) is not None:
            return values
        given = self.nest.flatten(record)
        if not self.has_its_keys(given):
            self.check_keys(given)
        return [given.get(entry.name) for entry in self.in_order]

    cpdef dict check(self, record):
        cdef dict checked = {}, given = self.nest.flatten(record)
        cdef Entry entry
        try:
            if not self.has_its_keys(given):
                self.check_keys(given)
            for entry in self.in_order:
                value = given.get(entry.name)
                checked[entry.name] = value if entry.takes(value) else entry.checked(value, self)
        except BadValue as problem:
            problem.source = problem.source or self.source(given, problem.field)
            raise
        return checked

    cdef bint has_its_keys(self, dict given) except -1:
        cdef Entry entry
        cdef Py_ssize_t found = 0
        for entry in self.in_order:
            if entry.name in given:
                found += 1
            elif not entry.optional:
                return False
        return found == len(given)

    cpdef check_value(self, name, value):
        return (<Entry>self.entries[name]).checked(value, self)

    cdef Py_ssize_t weigh(self, dict checked) except -1:
        cdef Entry entry
        cdef Py_ssize_t weight = 0
        for entry in self.in_order:
            value = checked[entry.name]
            weight += weigh(value) if is_flat(value) else <Py_ssize_t>entry.weigh(value)
        return weight

    cdef dict keep(self, dict checked):
        """Replaces the values in `checked` with copies that the caller cannot change. Returns it.
        """
        cdef Entry entry
        for entry in self.in_order:
            if not is_flat(value := checked[entry.name]):
                checked[entry.name] = entry.keep(value)
        return checked

    cdef dict encode(self, dict checked, Job job):
        """Returns a dict with a plain value for each column."""
        cdef Entry entry
        cdef Py_ssize_t i
        cdef dict plain = {}, geometries = None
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
            if entry.followed:
                geometries = geometries or {}
                geometries[entry.name] = job.geometry
            job.hold(weigh(values))
            if len(values) != len(entry.keys):
                raise SystemError(f"the field {entry.name!r} gave the wrong number of values")
            for i in range(len(entry.keys)):
                plain[entry.keys[i]] = values[i]
        return plain

    cpdef source(self, dict record, preferred=None):
        """Returns the record's source file: that of the field `preferred`, or else the first."""
        cdef Entry entry
        first = None
        for entry in self.in_order:
            if entry.pooled and (source := entry.source(record.get(entry.name))):
                if entry.name == preferred:
                    return source
                first = first or source
        return first


cdef inline bint is_flat(value) noexcept:
    """Whether `value` is exactly bytes, str, int or float, and therefore immutable."""
    return type(value) is bytes or type(value) is str or type(value) is int or type(value) is float


cpdef Py_ssize_t weigh(value) except -1:
    """Returns the number of bytes that a plain value occupies."""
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
    """Returns a plain value that shares no mutable data with `value`."""
    if isinstance(value, np.ndarray):
        return np.array(value, order="C")
    if isinstance(value, (memoryview, bytearray)):
        return bytes(value)
    if isinstance(value, list):
        return [keep(part) for part in value]
    return value
