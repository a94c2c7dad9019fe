"""Deduplication of (successes, trials) pairs, several times faster than `np.unique`.

`k` and `n` are flat arrays of int64 or float64.
"""

import numpy as np
from numpy.typing import NDArray

from kofn.numerics.arrays import Bools, Floats, Ints

_COUNT_BITS = 10  # pairs of integers below 2¹⁰ index a lookup table directly
_TABLE_SIZE = 1 << 2 * _COUNT_BITS
_MIN_ROWS_FOR_TABLE = 16384  # with fewer rows, sorting is faster than scanning the table
_MAX_SAMPLE_SIZE = 16384  # the most rows that `should_deduplicate` examines
# The fraction of duplicates in the sample above which deduplicating all rows saves time.
_MIN_DUPLICATE_FRACTION = 0.02


def should_deduplicate(k: Floats | Ints, n: Floats | Ints) -> bool:
    """Return whether an evenly spaced sample has enough duplicates to justify deduplication."""
    stride = len(k) // _MAX_SAMPLE_SIZE + 1
    sample_k, sample_n = k[::stride], n[::stride]
    distinct_count = len(_deduplicate_by_sorting(sample_k, sample_n)[0])
    return distinct_count < (1 - _MIN_DUPLICATE_FRACTION) * len(sample_k)


def find_distinct_counts(k: Floats | Ints, n: Floats | Ints) -> tuple[Floats, Floats, Ints]:
    """Deduplicate the pairs of successes `k` and trials `n`.

    Small integer pairs are marked in a direct-address table, and the others are sorted by hash.

    Returns:
        The successes and the failures (not the trials) of the distinct pairs, in no particular
        order, and the index of each row's pair. After a hash collision a pair may be listed twice.
    """
    if not k.dtype == n.dtype == np.int64 or len(k) < _MIN_ROWS_FOR_TABLE:
        return _deduplicate_by_sorting(k, n)
    large_rows: Ints = (n >= 1 << _COUNT_BITS).nonzero()[0]
    slots: Ints = n.view(np.int64) << _COUNT_BITS
    slots += k.view(np.int64)
    slots[large_rows] = 0
    is_occupied: Bools = np.zeros(_TABLE_SIZE, dtype=np.bool_)
    is_occupied[slots] = True
    is_occupied[0] = not n.all()  # slot 0 means n = 0, but the large rows were also sent there
    occupied: Ints = is_occupied.nonzero()[0]
    index_by_slot: Ints = np.empty(_TABLE_SIZE, dtype=np.int64)
    index_by_slot[occupied] = np.arange(len(occupied))
    inverse: Ints = index_by_slot.take(slots, out=slots, mode="clip")

    large_k, large_m, large_inverse = _deduplicate_by_sorting(k[large_rows], n[large_rows])
    inverse[large_rows] = large_inverse + len(occupied)
    small_n, small_k = np.divmod(occupied, 1 << _COUNT_BITS)
    successes: Floats = np.append(small_k, large_k)
    failures: Floats = np.append(small_n - small_k, large_m)
    return successes, failures, inverse


def _deduplicate_by_sorting(k: Floats | Ints, n: Floats | Ints) -> tuple[Floats, Floats, Ints]:
    """Return the result of `find_distinct_counts`, by sorting hashes of the pairs.

    The low bits of each hash are replaced by the row's index, so a plain sort yields the order,
    faster than an argsort would. The hash's two multipliers are from SplitMix64.
    """
    keys: NDArray[np.uint64] = k.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    keys ^= keys >> np.uint64(29)
    keys += n.view(np.uint64)
    keys ^= keys >> np.uint64(32)
    keys *= np.uint64(0xBF58476D1CE4E5B9)
    index_mask = np.uint64((1 << len(k).bit_length()) - 1)
    keys &= ~index_mask
    keys |= np.arange(len(k), dtype=np.uint64)
    keys.sort()
    order: Ints = (keys & index_mask).view(np.int64)

    k, n = k[order], n[order]
    is_new_pair: Bools = np.ones(len(k), dtype=np.bool_)
    k_differs: Bools = k[1:] != k[:-1]
    n_differs: Bools = n[1:] != n[:-1]
    is_new_pair[1:] = k_differs | n_differs
    inverse: Ints = np.empty(len(k), dtype=np.int64)
    inverse[order] = is_new_pair.cumsum() - 1
    successes: Floats = k[is_new_pair].astype(np.float64)
    return successes, n[is_new_pair] - successes, inverse
