"""The posterior of a Beta(a, b) population's parameters, on a grid that adapts to its mass.

The *centre* is log(a/b), and the mean a/(a + b) has a uniform prior. The *spread* is √(1/a + 1/b),
and has a half-normal prior. The grid is the midpoint rule in the centre and in v, where
spread = unit·sinh(v). The integrand is even in v and vanishes at the other edges, so that rule
converges geometrically.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from scipy.special import sici

from kofn.engine.hierarchical.likelihood import (
    GroupCounts,
    LogLikelihood,
    make_saddle_point_likelihood,
    make_separable_likelihood,
)
from kofn.engine.posterior.beta import compute_shapes_from_spread
from kofn.numerics.arrays import Bools, Floats, Ints, ignore_float_errors
from kofn.numerics.roots import FINAL_STEP_TOLERANCE, find_roots
from kofn.numerics.special import normalise_log_weights

_MIN_NODE_COUNT = 45  # per axis; odd multiples of 15 can be thinned evenly by 3 and by 5
# Nodes per row; at this count they are about 0.01 sd apart.
_MAX_CENTRE_NODES = 27 * _MIN_NODE_COUNT
_MAX_RIPPLE_ERROR = 2e-3  # in sds; a fifth of the tolerance of a quantile
# In units of the centre or of v, in which no density varies faster than a Gumbel density.
_MAX_NODE_SPACING = 0.5
_PROBE_COUNT = 17  # probes per range in `_find_mass_ranges`
_LOG_DENSITY_RANGE = 17.0  # the grid covers log densities within this of the maximum
_MAX_CENTRE = 70.0  # in log odds; even 1e18 trials without a success leave no mass beyond 60


class Hyperposterior(NamedTuple):
    """Weighted grid nodes. Each row has one spread, and the rows are in increasing order.

    Attributes:
        a: Each node's first shape, shape (spreads, centres).
        b: Each node's second shape.
        weight: Each node's posterior probability. They sum to 1.
        v: Evenly spaced values, shape (spreads,). A row's spread is `unit`·sinh(v).
        unit: The scale of the spread.
    """

    a: Floats
    b: Floats
    weight: Floats
    v: Floats
    unit: float

    def compute_spread_quantiles(self, levels: Floats) -> Floats:
        """Return the quantiles of the spread at `levels`.

        The density of v is the even sinc interpolant of the rows' weights, which is the function
        that the midpoint rule integrates exactly. Its cdf is a sum of sine integrals.
        """
        step: float = self.v[1] - self.v[0]
        mass: Floats = self.weight.sum(axis=1)
        mirrored_nodes: Floats = np.array([-self.v, self.v])[:, None]

        def compute_residual_and_slope(v: Floats, active: Ints) -> tuple[Floats, Floats]:
            offsets: Floats = (v[:, None] + mirrored_nodes) / step
            cdf = sici(np.pi * offsets)[0].sum(axis=0) @ mass / np.pi
            kernels: Floats = np.sinc(offsets).sum(axis=0)
            return cdf - levels[active], kernels @ mass / step

        start: Floats = np.interp(levels, mass.cumsum(), self.v + 0.5 * step)
        lower: Floats = np.full(len(levels), self.v[0] - 0.5 * step)
        upper: Floats = np.full(len(levels), self.v[-1] + 0.5 * step)
        tolerance = FINAL_STEP_TOLERANCE * step
        roots = find_roots(compute_residual_and_slope, start, lower, upper, tolerance=tolerance)
        return self.unit * np.sinh(roots)


@ignore_float_errors
def fit_hyperposterior(groups: GroupCounts, prior_scale: float) -> Hyperposterior:
    """Return the posterior given `groups`. The spread's half-normal prior has `prior_scale`."""
    nodes = _fit_grid(groups, prior_scale, make_separable_likelihood(groups))
    if groups.has_cancellation((nodes.a + nodes.b).max()):
        return _fit_grid(groups, prior_scale, make_saddle_point_likelihood(groups))
    return nodes


def _fit_grid(
    groups: GroupCounts, prior_scale: float, log_likelihood: LogLikelihood
) -> Hyperposterior:
    """Find the range of v, then each row's range of centres, and evaluate the grid's weights."""
    k, m, frequency = groups
    # The spread is linear in v up to the pooled standard error, and exponential beyond it.
    pooled_variance = float(1 / (k @ frequency + 1) + 1 / (m @ frequency + 1))
    unit = min(float(np.sqrt(pooled_variance)), 1.0, prior_scale)
    # No likelihood exceeds that of Beta(1, 1), whose spread is √2, by more than n + 1 per group.
    max_log_gain = float(np.log1p(k + m) @ frequency)
    max_spread = np.sqrt(2 + 2 * prior_scale**2 * (max_log_gain + 2 * _LOG_DENSITY_RANGE))

    def compute_log_posterior(centre: Floats, v: Floats) -> Floats:
        """Return the unnormalised log density at `centre`, shape (len(v), centres)."""
        spread: Floats = unit * np.sinh(v[:, None])
        # A uniform mean gives the centre the density p·q, and cosh v ∝ d(spread)/dv.
        jacobian: Floats = np.cosh(v[:, None])
        log_jacobian: Floats = np.log(jacobian)
        log_spread_prior: Floats = -0.5 * (spread / prior_scale) ** 2
        log_prior = _compute_log_pq(centre) + log_spread_prior + log_jacobian
        a, b = compute_shapes_from_spread(centre, spread)
        return log_likelihood(a.ravel(), b.ravel()).reshape(a.shape) + log_prior

    def compute_row_log_masses(centre: Floats, v: Floats, width: Floats) -> Floats:
        """Return the log weights of a grid whose rows cover ranges of centres of `width`."""
        log_width: Floats = np.log(width)
        return compute_log_posterior(centre, v) + log_width[:, None]

    # Each range must also cover the posterior times (p·q·spread)², which is about the variance of
    # the groups' rates, so that the tail which determines that variance is kept.
    def compute_centre_profiles(centre: Floats, v: Floats) -> Floats:
        log_density = compute_log_posterior(centre, v)
        log_tilted: Floats = log_density + 2 * _compute_log_pq(centre)
        return np.array([log_density, log_tilted])

    def find_centre_ranges(v: Floats) -> tuple[Floats, Floats]:
        return _find_mass_ranges(compute_centre_profiles, v, -_MAX_CENTRE, _MAX_CENTRE)

    def compute_spread_marginals(v_probes: Floats, _: Floats) -> Floats:
        v: Floats = v_probes[0]
        lower, upper = find_centre_ranges(v)
        centre = _make_midpoints(lower, upper, _PROBE_COUNT)
        log_mass = compute_row_log_masses(centre, v, upper - lower)
        relative_spread: Floats = np.sinh(v)[:, None]
        log_sd: Floats = _compute_log_pq(centre) + np.log(relative_spread)
        log_tilted: Floats = log_mass + 2 * log_sd
        profiles: Floats = np.array([log_mass, log_tilted])
        return normalise_log_weights(profiles)[1][:, None]

    max_v = float(np.arcsinh(max_spread / unit))
    v_range = _find_mass_ranges(compute_spread_marginals, np.zeros(1), 0.0, max_v)
    v = _make_midpoints(*v_range, _choose_node_count(*v_range))[0]
    spread: Floats = unit * np.sinh(v[:, None])
    lower, upper = find_centre_ranges(v)
    centre_count = _choose_node_count(lower, upper)
    while True:
        centre = _make_midpoints(lower, upper, centre_count)
        log_mass = compute_row_log_masses(centre, v, upper - lower)
        weight: Floats = np.exp(normalise_log_weights(log_mass.ravel())[0]).reshape(log_mass.shape)
        if (
            centre_count >= _MAX_CENTRE_NODES
            or _estimate_ripple_error(centre, spread, weight) <= _MAX_RIPPLE_ERROR
        ):
            return Hyperposterior(*compute_shapes_from_spread(centre, spread), weight, v, unit)
        centre_count *= 3


def _estimate_ripple_error(centre: Floats, spread: Floats, weight: Floats) -> float:
    """Estimate, in sds, the error in a quantile of the nodes' mixture due to their spacing.

    By Poisson summation, normal densities one step apart sum to a constant plus a wave of relative
    amplitude 2·exp(−2(π·sd/step)²).
    """
    step: Floats = centre[:, 1:2] - centre[:, :1]
    mean: float = (weight * centre).sum()
    second_moments: Floats = (centre - mean) ** 2 + spread**2
    sd = float(np.sqrt((weight * second_moments).sum()))
    exponent: Floats = -2 * (np.pi * spread / step) ** 2
    half_amplitude: Floats = np.exp(exponent)
    quantile_shift: Floats = step / np.pi * half_amplitude
    return float((weight * quantile_shift).sum() / min(sd, 1.0))


def _find_mass_ranges(
    compute_profiles: Callable[[Floats, Floats], Floats],
    conditions: Floats,
    minimum: float,
    maximum: float,
) -> tuple[Floats, Floats]:
    """Find the ranges in which log densities are within `_LOG_DENSITY_RANGE` of their maxima.

    Each range is repeatedly narrowed to the probes within that limit, plus one probe on each
    side, until an iteration fails to halve its width.

    Args:
        compute_profiles: Maps probes, shape (ranges, probes), and each range's condition to log
            densities, shape (profiles, ranges, probes). A range covers all of its profiles.
        conditions: The value of the other coordinate for each range.
        minimum: The initial lower end of every range.
        maximum: The initial upper end.

    Returns:
        The lower and upper ends, each of shape (ranges,).
    """
    lower: Floats = np.full(len(conditions), minimum)
    upper: Floats = np.full(len(conditions), maximum)
    active: Ints = np.arange(len(conditions))
    while len(active):
        start, width = lower[active], (upper - lower)[active]
        probes = _make_midpoints(start, start + width, _PROBE_COUNT)
        log_density = compute_profiles(probes, conditions[active])
        cutoff: Floats = log_density.max(axis=2, keepdims=True) - _LOG_DENSITY_RANGE
        has_mass: Bools = np.any(log_density > cutoff, axis=0)
        first = _compute_empty_prefix_fraction(has_mass)
        last = 1 - _compute_empty_prefix_fraction(has_mass[:, ::-1])
        lower[active] = start + first * width
        upper[active] = start + last * width
        active = active[last - first < 0.5]
    return lower, upper


def _compute_empty_prefix_fraction(has_mass: Bools) -> Floats:
    """Return the fraction of each range below the probe that precedes the first one with mass."""
    cells: Floats = has_mass.argmax(axis=1) - 0.5
    cells = np.maximum(cells, 0)
    return cells / _PROBE_COUNT


def _make_midpoints(lower: Floats, upper: Floats, count: int) -> Floats:
    """Return the midpoints of `count` equal cells in each range, shape (ranges, count)."""
    fractions: Floats = (np.arange(count) + 0.5) / count
    widths: Floats = upper - lower
    offsets: Floats = widths[:, None] * fractions
    return lower[:, None] + offsets


def _choose_node_count(lower: Floats, upper: Floats) -> int:
    """Return `_MIN_NODE_COUNT`, tripled if a range would exceed `_MAX_NODE_SPACING`."""
    is_narrow = (upper - lower).max() < _MAX_NODE_SPACING * _MIN_NODE_COUNT
    return _MIN_NODE_COUNT if is_narrow else 3 * _MIN_NODE_COUNT


def _compute_log_pq(log_odds: Floats) -> Floats:
    """Return log(p·(1 − p)) without underflow."""
    log_q: Floats = -np.logaddexp(0, log_odds)
    log_p: Floats = -np.logaddexp(0, -log_odds)
    return log_q + log_p
