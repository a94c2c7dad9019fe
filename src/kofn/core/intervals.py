"""Intervals, and the probability levels of their ends."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

POINT_TOLERANCE = 1e-12
"""A rate within this relative distance of a point mass counts as that point."""


class Interval(NamedTuple):
    """A closed interval."""

    lower: float
    upper: float


@dataclass(frozen=True)
class Region:
    """Disjoint intervals whose total probability is `mass`.

    It is not iterable, so that two intervals never unpack as two ends.

    >>> 0.8 in Region((Interval(0.46, 0.59), Interval(0.76, 1.0)), 0.95)
    True
    """

    intervals: tuple[Interval, ...]
    mass: float

    def __contains__(self, p: float) -> bool:
        tolerance = POINT_TOLERANCE * abs(p)
        return any(lower - tolerance <= p <= upper + tolerance for lower, upper in self.intervals)


def get_equal_tailed_levels(level: float) -> NDArray[np.float64]:
    """Return the cumulative probabilities at the two ends of an equal-tailed interval.

    >>> get_equal_tailed_levels(0.5).tolist()
    [0.25, 0.75]
    """
    return np.array([0.5 - 0.5 * level, 0.5 + 0.5 * level])
