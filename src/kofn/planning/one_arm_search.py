"""The search for the smallest one-arm study that meets a `PowerTarget`.

A batch of ranges is an array of shape (2, ranges), whose rows are the first and last sizes.
"""

from functools import partial

import numpy as np

from kofn.core.errors import InputError
from kofn.core.limits import get_work_limit
from kofn.core.messages import Option
from kofn.numerics.arrays import Bools, Floats, Ints
from kofn.planning.limits import MAX_ARM_SIZE, estimate_batch_cost
from kofn.planning.rule import StoppingRule
from kofn.planning.search import PowerTarget, describe_failed_search, search_growing_ranges

# Seconds per size tried and per unit of `estimate_batch_cost`. A search up to n tries about √n
# sizes.
_SIZE_COST = 1e-5
# Sizes in a range's initial grid. Each needs two posteriors, and a batch of 64 posteriors costs
# little more than a batch of 1.
_GRID_SIZE_COUNT = 32
# In trials. Above it, the false-success envelope also excludes ranges.
_MAX_EXACTLY_BOUNDED_SIZE = 4096


def find_smallest_arm(rule: StoppingRule, target: PowerTarget) -> int:
    """Return the smallest n that meets `target`, or raise `InputError` if the search finds none."""
    max_sizes_tried = get_work_limit(_SIZE_COST * estimate_batch_cost(rule.prior))
    max_size = min(MAX_ARM_SIZE, max_sizes_tried**2)
    n, last_searched_size = search_growing_ranges(
        target, partial(_search_range, rule, target), max_size
    )
    if n is not None:
        return n
    if last_searched_size == max_size < MAX_ARM_SIZE:
        raise InputError(
            "work-limit",
            t"No study of up to {max_size:,} trials meets the target, and that is the search's "
            t"limit under a {Option('prior')} with this many parts. Use a coarser prior, or a "
            t"Beta.",
            values=[max_size],
        )
    message = describe_failed_search(rule, target, last_searched_size)
    raise InputError("size-not-found", message, values=[last_searched_size])


def _search_range(rule: StoppingRule, target: PowerTarget, start: int, end: int) -> int | None:
    """Return the first n from `start` to `end` that meets `target`, or None.

    It evaluates a geometric grid, then bisects all ranges between grid sizes that remain feasible.
    """
    grid: Floats = np.geomspace(start, end, _GRID_SIZE_COUNT)
    n: Ints = np.unique(grid.round().astype(np.int64))
    crossings = rule.find_crossings(n)
    counts: Ints = np.ceil(crossings).astype(np.int64)
    best_size = int(n[target.is_met_by_critical_counts(counts, n)].min(initial=end + 1))
    range_sizes, range_counts = _pair_adjacent(n), _pair_adjacent(counts)
    if end > _MAX_EXACTLY_BOUNDED_SIZE:
        # A critical count is below its crossing plus 1, which bounds the false-success rate.
        envelope = target.compute_favourable_tail(crossings + 1, n, target.null_rate)
        meets_false_success_limit: Bools = envelope <= target.false_success
        is_feasible: Bools = meets_false_success_limit[:-1] | meets_false_success_limit[1:]
        range_sizes, range_counts = range_sizes[:, is_feasible], range_counts[:, is_feasible]
    while True:
        needs_split: Bools = (range_sizes[1] - range_sizes[0] > 1) & (range_sizes[0] < best_size)
        needs_split[needs_split] = _is_range_feasible(
            target, range_sizes[:, needs_split], range_counts[:, needs_split]
        )
        if not needs_split.any():
            return best_size if best_size <= end else None
        first, last = range_sizes[:, needs_split]
        first_counts, last_counts = range_counts[:, needs_split]
        n = (first + last) // 2
        # One more trial raises the critical count by 0 or 1.
        lower: Ints = np.maximum(first_counts, last_counts - (last - n))
        upper: Ints = np.minimum(last_counts, first_counts + (n - first))
        counts = rule.find_critical_counts(n, bracket=(lower, upper))
        best_size = int(n[target.is_met_by_critical_counts(counts, n)].min(initial=best_size))
        range_sizes = _split_ranges(first, n, last)
        range_counts = _split_ranges(first_counts, counts, last_counts)


def _pair_adjacent(values: Ints) -> Ints:
    """Return the ranges from each of `values` to the next."""
    starts: Ints = values[:-1]
    ends: Ints = values[1:]
    return np.array([starts, ends])


def _split_ranges(first: Ints, middle: Ints, last: Ints) -> Ints:
    """Return the ranges from `first` to `middle`, followed by those from `middle` to `last`."""
    starts: Ints = np.append(first, middle)
    ends: Ints = np.append(middle, last)
    return np.array([starts, ends])


def _is_range_feasible(target: PowerTarget, sizes: Ints, critical_counts: Ints) -> Bools:
    """Return False for each range whose end sizes and critical counts prove that it fails `target`.

    Neither the critical count s nor the allowed unfavourable count n − s decreases as n grows.
    Each fact gives an upper bound on the power and a lower bound on the false-success rate.
    """
    first, last = sizes
    first_critical, last_critical = critical_counts
    first_allowed, last_allowed = sizes - critical_counts
    by_critical = target.is_met_by_probabilities(
        target.compute_favourable_tail(first_critical, last, target.rate),
        target.compute_favourable_tail(last_critical, first, target.null_rate),
    )
    by_allowed = target.is_met_by_probabilities(
        target.compute_favourable_tail(first - last_allowed, first, target.rate),
        target.compute_favourable_tail(last - first_allowed, last, target.null_rate),
    )
    return by_critical & by_allowed
