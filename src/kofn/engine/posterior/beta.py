"""Closed forms for Beta distributions, which most large batches consist of.

`a` and `b` are flat arrays of shapes, with one entry for each distribution.
"""

import numpy as np
lazy from scipy.special import betainc

from kofn.engine.posterior import tails
from kofn.engine.posterior.pieces import make_unnormalised_beta_pieces
from kofn.engine.posterior.smooth import SmoothDensities
from kofn.numerics.arrays import Bools, Floats, Ints, ignore_float_errors
from kofn.numerics.chunks import map_chunks
from kofn.numerics.rates import Rate

_ROW_CHUNK_SIZE = 2048  # fits the CPU cache
_MAX_BETAINC_CONCENTRATION = 1e7  # of a + b; scipy's incomplete beta function is slow beyond it
_MIN_BETAINC_RATE = 1e-7  # below it, 1 − rate has lost too many of the rate's digits
# The lower limit of a + b, for a variance that has rounded to its maximum p·q.
_MIN_CONCENTRATION = 1e-9
_MIN_DIFFERENCE_RATIO = 0.1  # a difference below this fraction of its first term has lost a digit


def make_beta_densities(a: Floats, b: Floats) -> SmoothDensities:
    """Return integrated densities, with one row for each Beta(a, b)."""
    return SmoothDensities(make_unnormalised_beta_pieces(a, b), np.arange(len(a)))


def compute_beta_moments(a: Floats, b: Floats) -> tuple[Rate, Floats]:
    """Return the mean μ = a/(a + b) and the variance μ(1 − μ)/(a + b + 1) of each Beta(a, b)."""
    mean = Rate.from_odds(a, b)
    return mean, mean.p * mean.q / (a + b + 1)


def compute_beta_spread(a: Floats, b: Floats) -> Floats:
    """Return the spread √(1/a + 1/b), which approximates the sd of the log odds of Beta(a, b)."""
    return np.sqrt(1 / a + 1 / b)


def compute_shapes_from_moments(mean: Rate, variance: Floats) -> tuple[Floats, Floats]:
    """Return a and b by the method of moments, in which a + b = μ(1 − μ)/variance − 1.

    a + b is raised to at least `_MIN_CONCENTRATION`.
    """
    concentration: Floats = np.maximum(mean.p * mean.q / variance - 1, _MIN_CONCENTRATION)
    return mean.p * concentration, mean.q * concentration


def compute_shapes_from_spread(log_odds: Floats, spread: Floats) -> tuple[Floats, Floats]:
    """Return the a and b for which log(a/b) is `log_odds` and √(1/a + 1/b) is `spread`."""
    precision: Floats = spread**-2.0
    odds: Floats = np.exp(log_odds)
    inverse_odds: Floats = np.exp(-log_odds)
    return (1 + odds) * precision, (1 + inverse_odds) * precision


@ignore_float_errors
def compute_beta_probability(a: Floats, b: Floats, lower: float, upper: float) -> Floats:
    """Return P(lower ≤ p ≤ upper) under each Beta(a, b), for bounds in [0, 1].

    It is a difference of two incomplete beta functions where that is fast and doesn't cancel, and
    is integrated otherwise.
    """
    result: Floats = np.zeros(len(a))
    needs_quadrature: Bools = np.ones(len(a), dtype=np.bool_)
    if lower == 0 or lower >= _MIN_BETAINC_RATE:
        rows: Ints = (a + b <= _MAX_BETAINC_CONCENTRATION).nonzero()[0]
        # A range above the mean is reflected to Beta(b, a), so that both terms are small tails.
        is_above_mean: Bools = a[rows] < lower * (a + b)[rows]
        is_reflected: Bools = (upper == 1) | ((lower > 0) & is_above_mean)
        shapes: Floats = np.where(is_reflected, [b[rows], a[rows]], [a[rows], b[rows]])
        start: Floats = np.where(is_reflected, 1 - upper, lower)
        end: Floats = np.where(is_reflected, 1 - lower, upper)
        cdf_at_end: Floats = betainc(*shapes, end)
        result[rows] = cdf_at_end - betainc(*shapes, start)
        needs_quadrature[rows] = ~(result[rows] >= _MIN_DIFFERENCE_RATIO * cdf_at_end)

    def integrate_chunk(a: Floats, b: Floats) -> tuple[Floats]:
        bounds = (Rate.from_probability(np.full(len(a), bound)) for bound in (lower, upper))
        return (tails.compute_probability(make_beta_densities(a, b), np.arange(len(a)), *bounds),)

    if needs_quadrature.any():
        remaining_shapes = a[needs_quadrature], b[needs_quadrature]
        (result[needs_quadrature],) = map_chunks(
            integrate_chunk, _ROW_CHUNK_SIZE, *remaining_shapes
        )
    return result
