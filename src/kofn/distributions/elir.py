"""Effective sample size as the expected local information ratio (Neuenschwander et al. 2020).

With p the rate, q = 1 − p and f the density of the log odds, the ELIR is the prior's mean of
−(log f)″/(p·q): its information over that of one trial. It is a + b for every Beta, and grows on
average by n after n trials.

A position x is a log odds, measured from the density's anchor. The integral has three parts: the
quadrature between two ends, the corners at which pieces meet, and an exponential tail at each end.
"""

from typing import NamedTuple

import numpy as np

from kofn.core.diagnostics import Fix
from kofn.core.errors import InputError
from kofn.engine.posterior.batch import Batch
from kofn.engine.posterior.factors import LogitNormalKernel, PolynomialKernel
from kofn.engine.posterior.smooth import SmoothDensities
from kofn.numerics.arrays import Bools, Floats, Ints, ignore_float_errors
from kofn.numerics.quadrature import integrate, make_panels
from kofn.numerics.rates import Rate

# How far the quadrature extends, in log odds. Further out the integrand decays exponentially, while
# its rounding error grows as 1/(p·q).
_DEFAULT_EXTENT = 55.0
_FITTED_EXTENT = 16.0  # smaller, since a fitted polynomial's error exceeds the integrand sooner
_LOGIT_NORMAL_EXTENT = 400.0  # a logit-normal's curvature is exact, so its error never dominates
_DEFAULT_TOLERANCE = 1e-10
_FITTED_TOLERANCE = 1e-6  # the second derivative of a fit has fewer digits than its value
_INITIAL_PANEL_COUNT = 32  # evenly spaced panels, so that the tails are sampled too
_JOIN_OFFSET = 1e-9  # distance from a join at which its sides are evaluated, in sds of the log odds
_MIN_RELATIVE_JUMP = 1e-6  # a smaller step in the density, relative to its height, is rounding
_MIN_DECAY_RATE = 1e-3  # of the log integrand per unit of log odds; less is taken as divergence


class _LocalShape(NamedTuple):
    """The distribution at some positions. Every array has one entry for each position."""

    density: Floats  # of p
    slope: Floats  # (log f)′
    information: Floats  # −(log f)″
    rate: Rate


class _Joins(NamedTuple):
    """Positions just before and after each join of pieces, and the ELIR that corners there add."""

    before: Floats
    after: Floats
    corner_sum: float


@ignore_float_errors
def compute_elir(batch: Batch) -> float:
    """Return the ELIR of the first row of `batch`, or raise `InputError` if it is undefined."""
    smooth = batch.smooth
    if not smooth or batch.weights[0].any():
        raise _make_undefined_error("point-mass", "has point masses")
    extent, tolerance = _choose_extent_and_tolerance(smooth)
    anchor = float(smooth.anchor.logit()[0])
    ends: Floats = np.array([min(anchor, 0) - extent, max(anchor, 0) + extent]) - anchor
    joins = _measure_joins(smooth, ends)

    def evaluate_panels(_: Ints, x: Floats) -> Floats:
        return _evaluate_integrand(smooth, x.ravel()).reshape(1, *x.shape)

    even_edges: Floats = np.linspace(ends[0], ends[1], _INITIAL_PANEL_COUNT + 1)
    edges: Floats = np.concatenate([smooth.breakpoints[1], even_edges, joins.before, joins.after])
    owner, left, right = make_panels(np.zeros(len(edges), dtype=np.int64), edges.clip(*ends))
    joins_entered = joins.before.searchsorted(left, side="right")
    is_outside_joins = joins_entered == joins.after.searchsorted(left, side="right")
    mesh = owner[is_outside_joins], left[is_outside_joins], right[is_outside_joins]
    noise = np.array([tolerance])
    panels = integrate(evaluate_panels, *mesh, tolerance=tolerance, noise=noise, floor=1.0)
    body = panels.compute_totals()[0, 0]
    return float(body + joins.corner_sum + _integrate_tails(smooth, ends, tolerance * abs(body)))


def _choose_extent_and_tolerance(smooth: SmoothDensities) -> tuple[float, float]:
    """Return the quadrature's extent in log odds and its relative tolerance, by kernel type."""
    kernel_types = {type(factor) for factor in smooth.pieces.factors}
    if PolynomialKernel in kernel_types:
        return _FITTED_EXTENT, _FITTED_TOLERANCE
    if LogitNormalKernel in kernel_types:
        return _LOGIT_NORMAL_EXTENT, _DEFAULT_TOLERANCE
    return _DEFAULT_EXTENT, _DEFAULT_TOLERANCE


def _evaluate_shape(smooth: SmoothDensities, x: Floats) -> _LocalShape:
    """Convert the derivatives of the log density of p at `x` to those of log f."""
    rows = np.zeros(len(x), dtype=np.int64)
    log_density, slope, curvature = smooth.compute_log_rate_density(rows, x)
    rate = Rate.from_logit(smooth.anchor.logit() + x)
    information = np.where(log_density > -np.inf, curvature + 2 * rate.p * rate.q, 0.0)
    return _LocalShape(np.exp(log_density), slope + rate.q - rate.p, information, rate)


def _evaluate_integrand(smooth: SmoothDensities, x: Floats) -> Floats:
    """Return −f·(log f)″/(p·q) at `x`, in which f/(p·q) is the density of p."""
    shape = _evaluate_shape(smooth, x)
    return shape.density * shape.information


def _measure_joins(smooth: SmoothDensities, ends: Floats) -> _Joins:
    """Locate the joins of pieces between `ends`, and sum the ELIR of the corners at them.

    At a corner −(log f)″ is a delta function, whose weight is the drop in the slope.

    Raises `InputError` if the density jumps, or falls linearly to 0, at a join.
    """
    _, left, right = smooth.panel_spans
    peak_height = float((smooth.panel_mass / (right - left)).max())  # of f; about 1/sd
    offset = _JOIN_OFFSET / peak_height
    joins: Floats = np.unique(smooth.bounds)
    joins = joins[(joins > ends[0]) & (joins < ends[1])]
    if not len(joins):
        return _Joins(joins, joins, 0.0)
    is_separate: Bools = np.diff(joins) > 4 * offset  # nearer joins are merged
    before: Floats = joins[np.append(True, is_separate)] - offset
    after: Floats = joins[np.append(is_separate, True)] + offset

    # Row 0 is before each join, and row 1 after it.
    shape = _evaluate_shape(smooth, np.append(before, after))
    f: Floats = (shape.density * shape.rate.p * shape.rate.q).reshape(2, -1)
    density, slope = shape.density.reshape(2, -1), shape.slope.reshape(2, -1)

    typical_density = peak_height / float((smooth.anchor.p * smooth.anchor.q)[0])
    jump: Floats = np.abs(density[1] - density[0])
    height: Floats = np.maximum(density.max(axis=0), typical_density)
    if (jump > _MIN_RELATIVE_JUMP * height).any():
        raise _make_undefined_error("jump", "has a jump in its density")
    is_steep: Bools = np.abs(slope) > peak_height / _MIN_RELATIVE_JUMP
    gradient: Floats = f * slope
    has_gradient: Bools = np.abs(gradient) > _MIN_RELATIVE_JUMP * peak_height**2
    if (is_steep & has_gradient).any():
        reason = "falls linearly to a density of 0, where its information is infinite"
        raise _make_undefined_error("linear-zero", reason)
    weighted_slope: Floats = density * slope
    corner_terms: Floats = weighted_slope[0] - weighted_slope[1]
    return _Joins(before, after, float(corner_terms.sum()))


def _integrate_tails(smooth: SmoothDensities, ends: Floats, absolute_tolerance: float) -> float:
    """Integrate beyond `ends`, at the exponential decay rate of the last unit before each.

    An end at which the integrand is within `absolute_tolerance` of 0 adds nothing. Raises
    `InputError` if the integrand doesn't decay at any other end.
    """
    directions: Floats = np.sign(ends)
    inner_positions: Floats = ends - directions
    positions: Floats = np.append(ends, inner_positions)
    at_ends, inside_ends = _evaluate_integrand(smooth, positions).reshape(2, 2)
    is_significant = np.abs(at_ends) > absolute_tolerance
    decay_rate = np.log(inside_ends[is_significant] / at_ends[is_significant])
    if not (decay_rate > _MIN_DECAY_RATE).all():
        reason = "has infinite information near 0 or 1, as from shapes of 1 or less"
        raise _make_undefined_error("divergent-tail", reason)
    return float((at_ends[is_significant] / decay_rate).sum())


def _make_undefined_error(cause: str, reason: str) -> InputError:
    """Create the error for a prior with no ELIR. `cause` is its value, and `reason` its text."""
    return InputError(
        "elir-undefined",
        f"The ELIR is not defined for this prior, which {reason}.",
        fixes=[Fix("Match the mean and sd to a Beta", "effective_n", {"method": "moments"})],
        values=[cause],
    )
