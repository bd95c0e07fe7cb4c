"""The shuffle that converters share."""

import numpy as np
import pytest

from recstream.convert._engine.order import Order


@pytest.mark.parametrize("count", [1, 2, 3, 255, 256, 257, 1025, 20_000])
@pytest.mark.parametrize("seed", [None, 0, -1, 2**70])
def test_it_is_a_permutation(count, seed):
    order = Order(count, seed)
    inputs = np.concatenate(list(order.chunks()))
    assert np.array_equal(np.sort(inputs), np.arange(count))
    assert seed is not None or np.array_equal(inputs, np.arange(count))


def test_any_stretch_can_be_had_alone():
    order = Order(20_000, 3)
    stretch = np.concatenate(list(order.chunks(7, 99_999)))
    assert np.array_equal(stretch, order.at(np.arange(20_000))[7:])
    huge, positions = Order(2**50 + 1, 3), np.array([0, 1, 2**50])
    inputs = huge.at(positions)
    assert len(set(inputs)) == 3 and 2**32 < inputs.min() <= inputs.max() <= 2**50


def test_indexes_are_wide_enough_to_multiply_into_offsets():
    assert Order(3, None).at(np.arange(3, dtype=np.int32)).dtype == np.int64


def test_the_order_of_a_seed_never_changes():
    """A resume after an upgrade relies on it."""
    assert Order(10, 0).at(np.arange(10)).tolist() == [6, 7, 5, 9, 1, 2, 0, 8, 4, 3]


def is_uniform(counts):
    """Returns whether chi-squared is within five standard deviations of its mean."""
    expected, freedom = counts.mean(), counts.size - 1
    return ((counts - expected) ** 2 / expected).sum() < freedom + 5 * (2 * freedom) ** 0.5


@pytest.mark.parametrize("seed", range(3))
def test_sorted_classes_spread_over_shards_and_neighbours_part(seed):
    count = 50_000
    positions = np.arange(count)
    inputs = Order(count, seed).at(positions)
    assert is_uniform(np.histogram2d(positions, inputs, 20)[0])
    assert is_uniform(np.histogram2d(inputs[:-1], inputs[1:], 20)[0])
    assert is_uniform(np.histogram2d(positions % 16, inputs % 16, 16)[0])


def test_over_seeds_a_short_list_puts_each_input_everywhere():
    counts = np.zeros((20, 20))
    for seed in range(200):
        counts[np.arange(20), Order(20, seed).at(np.arange(20))] += 1
    assert is_uniform(counts)
