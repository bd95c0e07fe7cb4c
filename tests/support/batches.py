"""Compares a dataset's batches with its records."""

import numpy as np

from support.hdf5 import assert_same


def assert_batches(dataset, size, stacked):
    """The keys in `stacked` must hold arrays, and all other keys must hold lists."""
    batches, records = list(dataset.batches(size)), list(dataset)
    assert len(batches) == -(-len(records) // size)
    for number, batch in enumerate(batches):
        expected = records[number * size : (number + 1) * size]
        assert batch.keys() >= {key for record in expected for key in record}
        for key, column in batch.items():
            assert type(column) is (np.ndarray if key in stacked else list), key
            assert key not in stacked or (column.flags.writeable and column.dtype.isnative)
            values = column.tolist() if key in stacked and column.ndim == 1 else list(column)
            assert_same([{key: v} for v in values], [{key: r.get(key)} for r in expected])
