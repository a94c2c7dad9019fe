"""Ragged arrays: many lists of different lengths, concatenated into one flat array.

A parallel array `owner` holds the index of each item's list, in ascending order. `starts` is the
same information as in a compressed sparse row matrix: list i is `values[starts[i]:starts[i + 1]]`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kofn.numerics.arrays import Bools, Floats, Ints, SortKeys


def find_owner_starts(owner: Ints, owner_count: int) -> Ints:
    """Return the index of each owner's first item, followed by the number of items.

    >>> find_owner_starts(np.array([0, 0, 2]), 3).tolist()
    [0, 2, 2, 3]
    """
    owners: Ints = np.arange(owner_count + 1)
    return owner.searchsorted(owners)


def expand_ranges(start: Ints, count: Ints) -> tuple[Ints, Ints]:
    """Concatenate the ranges [start, start + count), and return the owners and the items.

    >>> expand_ranges(np.array([5, 2]), np.array([2, 3]))
    (array([0, 0, 1, 1, 1]), array([5, 6, 2, 3, 4]))
    """
    owner: Ints = np.arange(len(count)).repeat(count)
    shift: Ints = start + count - count.cumsum()
    return owner, np.arange(len(owner)) + shift[owner]


def make_sort_keys(owner: Ints, values: Floats) -> SortKeys:
    """Return keys that sort and search by `owner` and then by value.

    The keys are owner + i·value, since NumPy orders complex numbers lexicographically.
    """
    keys: SortKeys = np.empty(len(owner), dtype=np.complex128)
    keys.real, keys.imag = owner, values
    return keys


def sort_unique_pairs(owner: Ints, values: Floats) -> tuple[Ints, Floats]:
    """Sort (owner, value) pairs that come in any order, and drop the duplicates."""
    keys: SortKeys = np.sort(make_sort_keys(owner, values), kind="stable")
    keys = keys[find_run_starts(keys)]
    return keys.real.astype(np.int64), keys.imag.copy()


def find_run_starts(values: NDArray[Any]) -> Ints:
    """Return the index at which each run of equal `values` starts."""
    is_start: Bools = np.empty(len(values), dtype=np.bool_)
    is_start[:1] = True
    current, previous, differs = values[1:], values[:-1], is_start[1:]
    np.not_equal(current, previous, out=differs)
    return is_start.nonzero()[0]


def sum_by_owner(owner: Ints, values: Floats, owner_count: int) -> Floats:
    """Return each owner's sum of `values`. Here `owner` need not be sorted."""
    return np.bincount(owner, values, owner_count).astype(np.float64, copy=False)


def compute_exclusive_sums(values: Floats, owner: Ints, starts: Ints) -> tuple[Floats, Floats]:
    """Return, for each item, the sums of its owner's earlier items and of its later items.

    Nothing is subtracted, so a tiny sum keeps its relative accuracy. If there are as many items
    as owners, each owner must have one.
    """
    owner_count = len(starts) - 1
    if len(owner) == owner_count:
        return np.zeros(owner_count), np.zeros(owner_count)
    # Each owner gets a zero-padded column of a table, which is summed downwards and upwards.
    table_row: Ints = np.arange(1, len(owner) + 1) - starts[owner]
    cell: Ints = table_row * owner_count + owner
    table: Floats = np.zeros((cell.max() // owner_count + 2, owner_count))
    table.put(cell, values)
    prefix_sums: Floats = table.cumsum(0)
    suffix_sums: Floats = table[::-1].cumsum(0)[::-1]
    return prefix_sums.take(cell - owner_count), suffix_sums.take(cell + owner_count)


def find_argmax_by_owner(values: Floats, owner: Ints, starts: Ints) -> Ints:
    """Return the index in `values` of each owner's first maximum. Every owner must have an item."""
    if len(owner) == len(starts) - 1:
        return owner
    maxima: Floats = np.maximum.reduceat(values, starts[:-1])
    is_maximum: Bools = values == maxima[owner]
    indices: Ints = is_maximum.nonzero()[0]
    return indices[find_run_starts(owner[indices])]
