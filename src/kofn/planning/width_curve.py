"""The expected interval width as a function of the number of trials."""

import numpy as np

from kofn.core import validation
from kofn.distributions.base import Distribution
from kofn.numerics.arrays import TINY, Floats, Ints
from kofn.planning.precision import compute_expected_width, estimate_width_cost

_POINT_COUNT = 25  # sizes on the curve; enough for it to be drawn smoothly
_MIN_EXACT_POINTS = 2  # the first and the last size are never interpolated
_MAX_COST = 600_000  # in the units of `estimate_width_cost`; one to two seconds


def compute_width_curve(
    prior: Distribution, level: float, n: int, width_at_n: float
) -> tuple[Ints, Floats]:
    """Return sizes from about n/4 to 1.5·n + 10, and the expected width at each.

    `width_at_n` is used at `n`. If computing every width would exceed `_MAX_COST`, fewer are
    computed, and the rest are interpolated linearly in log width against log(1 + size).
    """
    affordable_count = int(_MAX_COST / estimate_width_cost(prior._measure, n + 1))
    exact_sizes = _choose_sizes(n, min(max(affordable_count, _MIN_EXACT_POINTS), _POINT_COUNT))
    exact_widths = [
        width_at_n if size == n else compute_expected_width(prior, size, level)
        for size in exact_sizes.tolist()
    ]
    sizes: Ints = np.union1d(_choose_sizes(n, _POINT_COUNT), exact_sizes)
    positive_widths: Floats = np.maximum(exact_widths, TINY)
    exact_log_widths: Floats = np.log(positive_widths)
    log_sizes: Floats = np.log1p(sizes)
    exact_log_sizes: Floats = np.log1p(exact_sizes)
    log_widths: Floats = np.interp(log_sizes, exact_log_sizes, exact_log_widths)
    return sizes, np.exp(log_widths)


def _choose_sizes(n: int, count: int) -> Ints:
    """Return up to `count` geometrically spaced sizes around `n`, and `n` itself."""
    sizes: Floats = np.geomspace(max(n / 4, 1), min(1.5 * n + 10, validation.MAX_TRIALS), count)
    return np.union1d(sizes.astype(np.int64), [n])
