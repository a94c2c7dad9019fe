"""Confidence intervals for a binomial rate.

Each function takes validated counts, `k` successes in `n` > 0 trials, which may be fractional, and
`tail`, the probability that the interval misses on each side. z is the normal score of that tail.
"""

import math
from collections.abc import Callable
from typing import Literal
lazy from statistics import NormalDist

import numpy as np

from kofn.core.intervals import Interval
from kofn.engine.posterior import tails
from kofn.engine.posterior.beta import make_beta_densities
from kofn.numerics.arrays import Floats, Ints, ignore_float_errors
from kofn.numerics.rates import Rate
from kofn.numerics.roots import find_roots
from kofn.numerics.special import log_relative_likelihood

type IntervalMethod = Literal["likelihood", "wald", "wilson", "clopper-pearson"]

_MAX_LOG_ODDS_DISTANCE = 600.0  # keeps the root search among normal floats


def _compute_wald_interval(k: float, n: float, tail: float) -> Interval:
    """Return k/n plus or minus z standard errors, clipped to [0, 1]."""
    margin = _compute_z_score(tail) * math.sqrt(k * (n - k) / n) / n
    return Interval(max(k / n - margin, 0.0), min(k / n + margin, 1.0))


def _compute_wilson_interval(k: float, n: float, tail: float) -> Interval:
    """Return the interval of the rates p with |k/n − p| ≤ z·√(p(1 − p)/n)."""
    z = _compute_z_score(tail)
    upper_numerator = k + 0.5 * z * z + z * math.sqrt(k * (n - k) / n + 0.25 * z * z)
    # The lower root comes from the product of the two, since a difference would cancel.
    lower = k / n * k / upper_numerator if k else 0.0
    upper = upper_numerator / (n + z * z) if k < n else 1.0
    return Interval(lower, upper)


def _compute_clopper_pearson_interval(k: float, n: float, tail: float) -> Interval:
    """Return the interval from the rate with P(K ≥ k) = `tail` to that with P(K ≤ k) = `tail`.

    The lower end is 0 if `k` is 0, and the upper end is 1 if `k` is `n`.
    """
    level = Rate.from_probability([tail])
    return Interval(
        _compute_beta_quantile(k, n - k + 1, level) if k else 0.0,
        _compute_beta_quantile(k + 1, n - k, Rate(level.q, level.p)) if k < n else 1.0,
    )


@ignore_float_errors
def _compute_likelihood_ratio_interval(k: float, n: float, tail: float) -> Interval:
    """Return the rates at which the log likelihood is within z²/2 of its maximum."""
    z = _compute_z_score(tail)
    max_drop = 0.5 * z * z
    if k == 0:
        return Interval(0.0, -math.expm1(-max_drop / n))
    if k == n:
        return Interval(math.exp(-max_drop / n), 1.0)
    successes, failures = np.array([[k], [n - k]], dtype=np.float64)
    mle, directions = Rate(successes / n, failures / n), np.array([-1.0, 1.0])

    def compute_excess_drop(distance: Floats, active: Ints) -> tuple[Floats, Floats]:
        """Return the drop beyond `max_drop` at `distance` in log odds from `mle`, and its slope."""
        rate = mle.shift_logit(directions[active] * distance)
        excess = -max_drop - log_relative_likelihood(successes, failures, rate)
        return excess, directions[active] * (failures * rate.p - successes * rate.q)

    start = (z * np.sqrt(1 / successes + 1 / failures)).repeat(2)
    bracket = np.zeros(2), start + _MAX_LOG_ODDS_DISTANCE
    distance = find_roots(compute_excess_drop, start, *bracket, tolerance=1e-7 * start)
    return Interval(*mle.shift_logit(directions * distance).p.tolist())


def _compute_beta_quantile(a: float, b: float, level: Rate) -> float:
    """Return the quantile of Beta(a, b) at the one probability in `level`."""
    density = make_beta_densities(*np.array([[a], [b]], dtype=np.float64))
    return float(tails.compute_quantile(density, np.zeros(1, dtype=np.int64), level.logit()).p[0])


def _compute_z_score(tail: float) -> float:
    """Return the value that a standard normal exceeds with the probability `tail`."""
    return -NormalDist().inv_cdf(tail)


INTERVAL_METHODS: frozendict[IntervalMethod, Callable[[float, float, float], Interval]] = (
    frozendict(
        {
            "wald": _compute_wald_interval,
            "wilson": _compute_wilson_interval,
            "clopper-pearson": _compute_clopper_pearson_interval,
            "likelihood": _compute_likelihood_ratio_interval,
        }
    )
)
"""The function of (k, n, tail) for each method, in the order in which reports list them."""
