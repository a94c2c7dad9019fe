"""The marginal likelihood of many counts under many point masses, by divide and conquer."""

import numpy as np

from kofn.engine.batches.summaries import compute_log_evidence
from kofn.engine.posterior.measure import Measure
from kofn.numerics.arrays import Floats
from kofn.numerics.rates import Rate
from kofn.numerics.special import log_relative_likelihood

# Up to either size, summing every term is faster than pruning.
_MAX_UNPRUNED_POINTS = 64
_MAX_UNPRUNED_TERMS = 1 << 17  # counts times points
# A term whose log is this far below the largest is dropped; a million such terms sum to 4e-12 of
# the largest.
_NEGLIGIBLE_LOG_RATIO = 40.0


def compute_point_log_marginal(measure: Measure, k: Floats, n: float) -> Floats:
    """Return the log probability of each count `k` in `n` trials. `measure` has only points."""
    order = k.argsort()
    log_marginal = np.empty(len(k))
    log_marginal[order] = _compute_sorted_log_marginal(measure, k[order], n)
    return log_marginal


def _compute_sorted_log_marginal(measure: Measure, k: Floats, n: float) -> Floats:
    """Return the log probability of each of the ascending counts `k`, pruning negligible points.

    The likelihood ratio is monotone: more successes favour higher rates. So a point that is
    negligible at the middle count, and lies above those that aren't, is negligible at all lower
    counts too. The same holds for lower points and higher counts.
    """
    point_count = len(measure.points)
    is_small = point_count <= _MAX_UNPRUNED_POINTS or len(k) * point_count <= _MAX_UNPRUNED_TERMS
    if len(k) < 2 or is_small:
        return compute_log_evidence(measure, k, n)
    middle = len(k) // 2
    rates = Rate.from_probability(measure.points)
    log_terms = measure.log_weights + log_relative_likelihood(k[middle], n - k[middle], rates)
    first, last = np.flatnonzero(log_terms >= log_terms.max() - _NEGLIGIBLE_LOG_RATIO)[[0, -1]]
    lower_points, upper_points = (
        Measure(None, measure.points[indices], measure.log_weights[indices])
        for indices in (slice(last + 1), slice(first, None))
    )
    return np.append(
        _compute_sorted_log_marginal(lower_points, k[:middle], n),
        _compute_sorted_log_marginal(upper_points, k[middle:], n),
    )
