import numpy as np

from kofn.numerics.ragged import compute_exclusive_sums, expand_ranges, find_owner_starts


def test_expand_ranges_skips_empty_range():
    owner, items = expand_ranges(np.array([5, 0, 2]), np.array([2, 0, 3]))
    assert owner.tolist() == [0, 0, 2, 2, 2]
    assert items.tolist() == [5, 6, 2, 3, 4]


def test_exclusive_sums_keep_tiny_terms():
    owner, values = np.array([0, 0, 2, 2, 2]), np.array([1, 1e-30, 2, 3, 4])
    before, after = compute_exclusive_sums(values, owner, find_owner_starts(owner, 3))
    assert before.tolist() == [0, 1, 0, 2, 5]
    assert after.tolist() == [1e-30, 0, 7, 4, 0]
