"""Converts between nested records and flat ones, whose keys are joined by slashes."""

cimport cython

from collections.abc import Sequence

from recstream._failures import BadValue
from recstream._fields import records
from recstream._fields.records import as_dict, blame, has_members, is_null
from recstream._wording import preview, suggestion

cdef enum:
    MOST_TYPES = 64  # the maximum number of types in a cache of attribute names


@cython.final
cdef class Nest:
    """A record, or a group of fields `depth` levels down in it.

    `places` maps each of its keys to a `Place`, or to None if the key is in no group.

    Attributes:
        members: Maps each name to a leaf's key or to an inner `Nest`.
        leaves: The keys of all its fields, at any depth.
        has_steps: Whether it is a sequence, so that each leaf's value is a list.
        sequences: The nests inside it that are sequences.
    """

    def __init__(self, places, Py_ssize_t depth=0, dict numbers=None):
        cdef dict inner = {}
        cdef Nest nest
        self.places = places
        self.members, self.leaves, self.attributes = {}, list(places), {}
        numbers = numbers or {key: number for number, key in enumerate(places)}
        first = next(iter(places.values()), None)
        self.key = "/".join(first.groups[:depth]) if depth else ""
        self.has_steps = depth and first.steps == depth
        self.sequences = []
        for key, place in places.items():
            if place is not None and len(place.groups) > depth:
                self.members[place.groups[depth]] = None  # reserves its position in the order
                inner.setdefault(place.groups[depth], {})[key] = place
            else:
                self.members[key[len(self.key) + 1:] if depth else key] = key
        for name, own in inner.items():
            self.members[name] = nest = Nest(own, depth + 1, numbers)
            self.sequences += [nest] if nest.has_steps else nest.sequences
        self.is_flat = not inner
        self.numbers = [numbers[key] for key in places]
        self.names = tuple(self.members)
        self.targets = tuple([numbers.get(each, each) for each in self.members.values()])

    def __reduce__(self):
        """Only the `Nest` of a whole record can be pickled."""
        return Nest, (self.places,)

    cdef list values_of(self, record):
        """Returns a value for each leaf, or None unless the record has exactly these members."""
        cdef list values = [None] * len(self.leaves)
        return values if self.collect(record, values, False) else None

    cdef bint collect(self, given, list values, bint is_step) except -1:
        """The fast path. If it returns False, `spread` handles the record or reports the error."""
        cdef Py_ssize_t i
        cdef bint is_dict = type(given) is dict
        if len(<dict>given) != len(self.names) if is_dict else not self.is_own_type(type(given)):
            return False
        for i in range(len(self.names)):
            name, target = self.names[i], self.targets[i]
            try:
                value = (<dict>given)[name] if is_dict else getattr(given, name)
            except Exception:
                return False
            if type(target) is not Nest:
                if is_step:
                    (<list>values[target]).append(value)
                else:
                    values[target] = value
            elif (<Nest>target).has_steps:
                if not (<Nest>target).collect_steps(value, values):
                    return False
            elif not (<Nest>target).collect(value, values, is_step):
                return False
        return True

    cdef bint collect_steps(self, steps, list values) except -1:
        if type(steps) is not list:
            return False
        for number in self.numbers:
            values[number] = []
        for step in <list>steps:
            if not self.collect(step, values, True):
                return False
        return True

    cdef bint is_own_type(self, kind) except -1:
        """Whether the attributes of the type `kind` are exactly the members."""
        if kind is not self.own_type:
            if self.members.keys() != set(self.attributes_of(kind) or ()):
                return False
            self.own_type = kind
        return True

    cpdef dict flatten(self, record):
        """Returns the record with joined keys. Keys that are already joined pass through.

        The schema reports unknown and missing keys.
        """
        cdef dict flat
        cdef Nest sequence
        if self.is_flat:
            return self.opened(record)
        if (values := self.values_of(record)) is not None:
            return dict(zip(self.leaves, values))
        self.spread(self.opened(record), flat := {})
        for sequence in self.sequences:
            sequence.check_lengths(flat)
        return flat

    def nested(self, dict flat not None, bint steps=True):
        """Nests a flat record, and omits empty groups.

        Without `steps`, a sequence stays a dict of lists.
        """
        cdef dict record = {}
        for name, member in self.members.items():
            if type(member) is not Nest:
                if member in flat:
                    record[name] = flat[member]
            elif (<Nest>member).has_steps and steps:
                if keys := [key for key in (<Nest>member).leaves if key in flat]:
                    each = zip(*[flat[key] for key in keys])
                    record[name] = [member.nested(dict(zip(keys, step))) for step in each]
            elif inner := member.nested(flat, steps):
                record[name] = inner
        return record

    def key_of(self, name):
        """Returns the joined key for a name that is not one of the members."""
        if not self.key:
            return name
        return f"{self.key}/{name if isinstance(name, str) else preview(name)}"

    cdef attributes_of(self, kind):
        if (names := self.attributes.get(kind, False)) is False:
            names = records.attributes_of(kind)
            if len(self.attributes) < MOST_TYPES:
                self.attributes[kind] = names
        return names

    cdef dict opened(self, value):
        if type(value) is dict:
            return value
        if (names := self.attributes_of(type(value))) is None:
            if self.key and not has_members(value):
                what = "a dict for each step" if self.has_steps else "a dict"
                raise BadValue(f"expected {what}, got {preview(value)}; name its values", self.key)
            return as_dict(value)
        try:
            return {name: getattr(value, name) for name in <tuple>names}
        except Exception as error:
            problem = blame(error, self.key or None)
            raise problem from problem.__cause__

    cdef int spread(self, dict given, dict flat) except -1:
        cdef Py_ssize_t before
        for name, value in given.items():
            member = self.members.get(name)
            if type(member) is Nest:
                (<Nest>member).take(value, flat)
                continue
            if member is None:
                member = self.key_of(name)
            before = len(flat)
            flat[member] = value
            if len(flat) == before:
                raise BadValue("it is given both in a dict and by its whole key; drop one", member)
        return 0

    cdef int take(self, value, dict flat) except -1:
        if value is None or (type(value) is not dict and is_null(value)):
            return 0
        if self.has_steps and is_a_list(value):
            return self.take_steps(value, flat)
        return self.spread(self.opened(value), flat)

    cdef int take_steps(self, steps, dict flat) except -1:
        cdef dict step, columns = {key: [] for key in self.leaves}
        cdef Py_ssize_t number = 0
        try:
            for given in steps:
                self.spread(self.opened(given), step := {})
                if step.keys() != columns.keys():
                    raise wrong_keys(step, self.leaves)
                for key, value in step.items():
                    (<list>columns[key]).append(value)
                number += 1
        except BadValue as problem:
            problem.reason = f"step {number}: " + problem.reason
            raise
        if not flat.keys().isdisjoint(columns):
            raise BadValue("it is given twice, as steps and by whole keys; drop one", self.key)
        flat.update(columns)
        return 0

    cdef int check_lengths(self, dict flat) except -1:
        """Checks that a sequence's fields have equal lengths.

        A value that has no length is skipped, because its field reports a better message.
        """
        first = None
        for key in self.leaves:
            try:
                length = "no" if (value := flat.get(key)) is None else len(value)
            except Exception:
                continue
            if isinstance(value, (str, bytes)):
                continue
            if first is None:
                first, expected = key, length
            elif length != expected:
                raise BadValue(
                    f"it has {length} steps and {first!r} has {expected}; "
                    "give every field of a sequence a value for each step",
                    key,
                )
        return 0


cdef bint is_a_list(value) except -1:
    if type(value) is list or type(value) is tuple:
        return True
    if type(value) is dict or isinstance(value, (str, bytes, bytearray)) or has_members(value):
        return False
    return isinstance(value, Sequence) or getattr(value, "ndim", None) == 1


cdef wrong_keys(dict step, list keys):
    absent = [key for key in keys if key not in step]
    if extra := step.keys() - set(keys):
        key = min(extra)
        return BadValue(f"the schema has no such field{suggestion(key, absent)}; remove it", key)
    return BadValue("it is missing; give every step a value for each field", absent[0])
