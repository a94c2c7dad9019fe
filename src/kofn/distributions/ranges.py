"""The probability of a range of rates, compared with that of its complement.

Each part is integrated separately, so it keeps its relative accuracy however small it is.
"""

import math

import numpy as np

from kofn.engine.posterior.batch import Batch
from kofn.engine.posterior.measure import Measure
from kofn.engine.summary_options import Bounds


def compute_log_odds(measure: Measure, bounds: Bounds) -> float:
    """Return the log odds that the rate is within `bounds`: ±inf for a probability of 1 or 0."""
    below, inside, above = (
        float(Batch(part).compute_log_evidence()[0]) if part.has_mass() else -math.inf
        for part in _split_measure(measure, bounds)
    )
    return inside - float(np.logaddexp(below, above))


def is_deterministic(measure: Measure, bounds: Bounds) -> bool:
    """Return whether the probability of `bounds` is exactly 0 or 1, and not just rounded to it."""
    below, inside, above = (part.has_mass() for part in _split_measure(measure, bounds))
    return not (inside and (below or above))


def _split_measure(measure: Measure, bounds: Bounds) -> tuple[Measure, Measure, Measure]:
    """Return the unnormalised parts of `measure` below `bounds`, inside them and above them."""
    lower, upper = measure.snap_to_points(np.clip(bounds[:2], 0.0, 1.0)).tolist()
    start = int(measure.count_points_below(bounds.lower, inclusive=not bounds.includes_lower))
    stop = int(measure.count_points_below(bounds.upper, inclusive=bounds.includes_upper))
    stop = max(stop, start)

    def select_part(lower: float, upper: float, point_indices: slice) -> Measure:
        pieces = measure.restrict(lower, upper).pieces
        return Measure(pieces, measure.points[point_indices], measure.log_weights[point_indices])

    return (
        select_part(0, lower, slice(start)),
        select_part(lower, upper, slice(start, stop)),
        select_part(upper, 1, slice(stop, None)),
    )
