"""Reads the same rows of several HDF5 datasets, and opens their file only once."""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_GetItem
from libc.stdint cimport INT64_MAX, int64_t

from recstream._core.chunks cimport Rows, Runs
from recstream._core.global_heap cimport Items
from recstream._core.opened cimport Opened

import numpy as np

cnp.import_array()

cdef object empty = np.empty


ctypedef struct Target:
    PyObject* rows
    char* out


@cython.final
cdef class Output:
    """Describes one column of the result.

    Its values are the array of dataset `number` or, if `items` is given, the heap items that the
    array refers to. If `finish` is given, it is applied to those values.
    """

    cdef str key
    cdef Py_ssize_t number
    cdef Items items
    cdef object finish

    def __init__(self, str key, Py_ssize_t number, Items items, finish):
        self.key, self.number, self.items, self.finish = key, number, items, finish


@cython.final
cdef class Selection:
    """Reads chosen columns. It is immutable, so threads can share it.

    Its methods raise `Declined` for any problem with the file. `path` is the file's path as bytes,
    or None for a URL. `source` must already know the file's identity.
    """

    cdef object source
    cdef bytes path
    cdef list datasets, outputs, keys
    cdef int64_t count
    cdef bint has_items

    def __init__(self, source, bytes path, datasets, outputs):
        self.source, self.path = source, path
        self.datasets, self.outputs = list(datasets), list(outputs)
        self.count = min([(<Rows?>rows).count for rows in self.datasets])
        self.keys = []
        cdef Output output
        for output in self.outputs:
            self.keys.append(output.key)
            if not 0 <= output.number < len(self.datasets):
                raise ValueError("a column needs a dataset")
            if output.items is not None:
                self.has_items = True
                if (<Rows>self.datasets[output.number]).dtype.itemsize != 16:
                    raise ValueError("items need references")

    def block(self, rows, int64_t most):
        """Returns a dict that has, for each key, an array or a list with a value for each row."""
        return dict(zip(self.keys, self.columns(rows, most)))

    def records(self, rows):
        return records_of(self.keys, self.columns(rows, INT64_MAX))

    cdef list columns(self, rows, int64_t most):
        cdef Opened file = Opened.of(self.source, self.path)
        cdef Output output
        cdef list columns = []
        cdef Py_ssize_t count, row_count = len(rows)
        try:
            arrays = self.arrays(file, rows)
            for output in self.outputs:
                values = arrays[output.number]
                if output.items is not None:
                    count = cnp.PyArray_SIZE(values)
                    values = output.items.read(
                        file, <char*>cnp.PyArray_DATA(values), count, count // max(row_count, 1),
                        most
                    )
                columns.append(values if output.finish is None else output.finish(values))
            file.confirm()
        finally:
            file.close()
        return columns

    cdef list arrays(self, Opened file, rows):
        """Returns an array for each dataset.

        Unfiltered datasets without heap items are read with a single release of the GIL, which
        covers opening and closing the file.
        """
        cdef bint in_order = type(rows) is range and rows.step == 1
        cdef Py_ssize_t i, count = len(rows), datasets = len(self.datasets)
        cdef Runs runs = Runs(NULL, min(count, 1) if in_order else count, count if in_order else 1)
        cdef Target* targets = <Target*>PyMem_Malloc(datasets * sizeof(Target) + 8 * runs.count)
        if targets == NULL:
            raise MemoryError
        cdef int64_t* starts = <int64_t*>(targets + datasets)
        cdef list arrays = []
        cdef Rows dataset
        runs.starts = starts
        try:
            for i in range(runs.count):
                starts[i] = rows[i]
                if not 0 <= starts[i] <= self.count - runs.length:
                    raise IndexError("the datasets do not have these rows")
            for i in range(datasets):
                dataset = self.datasets[i]
                array = empty((count,) + dataset.shape, dataset.dtype)
                targets[i] = Target(<PyObject*>dataset, <char*>cnp.PyArray_DATA(array))
                arrays.append(array)
            with nogil:
                for i in range(datasets):
                    (<Rows>targets[i].rows).fill(file, runs, targets[i].out)
                if not self.has_items:
                    file.finish()
        finally:
            PyMem_Free(targets)
        return arrays


cpdef list records_of(list keys, list columns):
    """Returns a dict for each row. The columns are arrays or lists of equal length."""
    if len(keys) != len(columns):
        raise ValueError("each column needs a key")
    cdef list records = [{} for _ in range(len(columns[0]) if columns else 0)]
    cdef Py_ssize_t i, row
    for i in range(len(columns)):
        key, values = keys[i], columns[i]
        if cnp.PyArray_Check(values) and cnp.PyArray_NDIM(values) == 1:
            values = cnp.PyArray_ToList(values)
        for row in range(len(records)):
            (<dict>records[row])[key] = PySequence_GetItem(values, row)
    return records
