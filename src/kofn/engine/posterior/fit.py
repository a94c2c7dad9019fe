"""Piecewise polynomial approximation of a user's density function.

The log density is interpolated in the log odds at Chebyshev nodes, on intervals that are bisected
until the interpolants converge. The engine then has exact slopes and ratios, and never calls the
function again. Intervals' ends and sample points are rates p; t is the log odds mapped linearly
from an interval to [−1, 1].

Reference: Pachón, Platte and Trefethen, Piecewise-smooth chebfuns (2010).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from numpy.polynomial import chebyshev

from kofn.core.errors import AccuracyError, InputError
from kofn.core.messages import Option
from kofn.engine.posterior.factors import PolynomialKernel
from kofn.engine.posterior.pieces import Pieces
from kofn.numerics.arrays import EPSILON, Bools, Floats, Ints, ignore_float_errors
from kofn.numerics.ragged import expand_ranges
from kofn.numerics.rates import Rate

type LogDensity = Callable[[Floats], Floats]
"""Maps a flat array of rates to the log density of p. It raises `InputError` where it fails."""

# Where the function is sampled.
_MIN_RATE = 1e-40  # below it, the density is extrapolated as a power law
_MAX_RATE = 1 - 2.0**-43  # above it, where only 1,024 floats remain, it is also extrapolated
# The ratio of consecutive distances from 0 or 1, among the three samples that estimate the power
# law's exponent.
_TAIL_SAMPLE_RATIO = 32.0
_INITIAL_EDGE_LOGITS = np.array([-64.0, -32, -16, -8, -4, -2, 0, 2, 4, 8, 16])
_NODES = -np.cos(np.linspace(0, np.pi, 16))  # Chebyshev-Lobatto, for degree 15
# Rates, uniform in p, at which fits are checked. They detect a peak with an sd of 1e-5.
_UNIFORM_SCAN_COUNT = 20_000
_LOGIT_SCAN_COUNT = 4000  # additional rates, uniform in log odds, which check fits near 0 and 1

# When a fit is accepted. Errors are in log density.
_TOLERANCE = 2e-12  # the largest magnitude of the last two Chebyshev coefficients
_MAX_CONVEXITY = 4.0  # of a fit's second derivative by t; keeps a piece to one significant peak
_CONVEXITY_NOISE_GAIN = 1e6  # how much differentiating twice amplifies the values' rounding errors
# The largest range of the log density in a piece near the maximum. Its rounding error is then
# 1e-13.
_MAX_LOG_RANGE = 500.0
# In an interval of at most this many floats, nodes would coincide, so the fit is a constant.
_MIN_FLOAT_COUNT = 256
_MAX_PIECES = 100_000  # only a noisy function needs more pieces

# How noise in the function is recognised.
_NOISE_BISECTIONS = 3  # consecutive bisections after which both halves failed with similar errors
_SIMILAR_ERROR_RATIO = 100.0  # errors within this factor are taken to have one cause
_ACCEPTED_NOISE = 1e-8  # noise up to this is accepted, and is not recorded in `fit_error`
_NOISE_ULPS = 100.0  # the rounding error, in ulps, of a formula of a few dozen operations
_MAX_NOISE_FOR_CURVES = 1e-4  # with more noise the fit is linear, as higher terms would fit noise

# What counts as zero.
# A log density further below the maximum counts as −inf. The log likelihood of 1e12 trials has a
# smaller range.
_MAX_LOG_DEPTH = 1e16
_UNDERFLOW_LOG_DENSITY = -650.0  # a density this small next to a zero has probably underflowed
_NEGLIGIBLE = 1e-9  # a smaller mass fraction, distance from p = 1 or exponent counts as 0
_EXPONENT_NOISE = 1e-13  # the rounding error of an exponent estimated from two logs near 100


class _IntervalFits(NamedTuple):
    """Polynomial fits of the log density of p, one for each interval."""

    lower: Floats
    upper: Floats
    coefficients: Floats
    """Shape (interval, degree). The Chebyshev coefficients in t."""
    fit_error: Floats
    """The relative error of the density, up to 1, where noise or underflow prevented a fit."""

    def take(self, index: Ints | Bools) -> _IntervalFits:
        """Return the fits at `index`."""
        return _IntervalFits._make(field[index] for field in self)


@ignore_float_errors
def fit_pieces(log_density: LogDensity, breakpoints: Floats) -> Pieces:
    """Approximate a density on [0, 1] by pieces with a `PolynomialKernel`, without normalising it.

    Args:
        log_density: The function to approximate.
        breakpoints: Rates at which it may have a jump, a corner or a narrow spike.

    Raises:
        InputError: If the density has no mass, is not integrable, or is unbounded inside (0, 1).
        AccuracyError: If it is too noisy to fit.
    """
    min_rate = _find_min_rate(log_density)
    breakpoints = breakpoints[(breakpoints > min_rate) & (breakpoints < _MAX_RATE)]
    edge_rates = [0, 1, *Rate.from_logit(_INITIAL_EDGE_LOGITS).p, *breakpoints]
    edges: Floats = np.clip(edge_rates, min_rate, _MAX_RATE)
    edges = np.unique(edges)
    fitter = _AdaptiveFitter(log_density, _make_scan_rates(breakpoints, min_rate))
    fits = fitter.fit_intervals(edges[:-1], edges[1:])
    if not len(fits.lower):
        raise InputError(
            "invalid-prior",
            t"The prior has no mass in [0, 1]: its density is 0 at every sampled rate. If it is a "
            t"narrow spike, give its rate in {Option('breakpoints')}. If it underflows, give "
            t"{Option('logpdf')}.",
        )
    interior = _convert_to_pieces(fits)
    _check_interior_singularities(interior)
    lower_tail = _fit_power_law_tail(log_density, min_rate)
    upper_tail = _fit_power_law_tail(log_density, _MAX_RATE)
    return Pieces.concatenate([*lower_tail, interior, *upper_tail])


def _find_min_rate(log_density: LogDensity) -> float:
    """Return `_MIN_RATE`, or 1 − `_MAX_RATE` if the function raises `InputError` below that.

    A formula in p − 0.5, for example, can't distinguish tiny rates from 0.
    """
    try:
        log_density(np.geomspace(_MIN_RATE / _TAIL_SAMPLE_RATIO**2, 1 - _MAX_RATE, 64))
    except InputError:
        return 1 - _MAX_RATE
    return _MIN_RATE


def _make_scan_rates(breakpoints: Floats, min_rate: float) -> Floats:
    """Return sorted rates: uniform in p, uniform in log odds, and geometric near `breakpoints`."""
    uniform: Floats = (np.arange(_UNIFORM_SCAN_COUNT) + 0.5) / _UNIFORM_SCAN_COUNT
    min_logit, max_logit = Rate.from_probability([min_rate, _MAX_RATE]).logit()
    logits: Floats = np.linspace(min_logit, max_logit, _LOGIT_SCAN_COUNT)
    distances: Floats = 0.25 ** np.arange(3, 24)
    relative_offsets: Floats = np.append(-distances, distances)
    near_breakpoints: Floats = breakpoints + np.outer(relative_offsets, breakpoints)
    rates: Floats = np.concatenate([uniform, Rate.from_logit(logits).p, near_breakpoints.ravel()])
    rates = np.clip(rates, min_rate, _MAX_RATE)
    return np.unique(rates)


class _AdaptiveFitter:
    """Bisects intervals until a polynomial fits on each, checking the fits at fixed scan rates."""

    def __init__(self, log_density: LogDensity, scan_rates: Floats) -> None:
        self._log_density, self._scan_rates = log_density, scan_rates
        scan_logs = log_density(scan_rates)
        self._max_log: float = scan_logs.max()  # the largest so far; it rises as peaks are found
        self._scan_logs = self._flush_to_zero(scan_logs)
        is_central: Bools = (scan_rates > 0.01) & (scan_rates < 0.99)
        self._max_central_log: float = self._scan_logs[is_central].max()

    def fit_intervals(self, lower: Floats, upper: Floats) -> _IntervalFits:
        """Fit the given intervals, and return the sorted fits on which the density is not zero.

        Raises:
            AccuracyError: If more than `_MAX_PIECES` intervals are needed.
        """
        accepted: list[_IntervalFits] = []
        # For each interval, the consecutive bisections after which both halves failed similarly.
        failure_streak: Floats = np.zeros(len(lower))
        while len(lower):
            piece_count = len(lower) + sum(len(fits.lower) for fits in accepted)
            if piece_count > _MAX_PIECES:
                raise AccuracyError(
                    "accuracy-not-reached",
                    t"The prior's density is too rough or noisy to fit to nine digits with "
                    t"{_MAX_PIECES:,} pieces. List its jumps and corners in "
                    t"{Option('breakpoints')}, or use a Histogram.",
                    values=[piece_count, _MAX_PIECES],
                )
            is_noisy: Bools = failure_streak >= _NOISE_BISECTIONS
            fits, is_final, error = self._fit_once(lower, upper, is_noisy)
            accepted.append(fits.take(is_final & (fits.coefficients[:, 0] > -np.inf)))
            if len(accepted) > 1:  # noise affects both halves; a corner or a zero, mostly one
                sibling_error: Floats = np.roll(error, len(lower) // 2)
                is_similar: Bools = error < _SIMILAR_ERROR_RATIO * sibling_error
                is_similar &= sibling_error < _SIMILAR_ERROR_RATIO * error
                failure_streak = np.where(is_similar, failure_streak + 1, 0)
            # The next round has all the lower halves, then all the upper halves.
            lower, upper = lower[~is_final], upper[~is_final]
            failure_streak = np.tile(failure_streak[~is_final], 2)
            midpoint = _compute_midpoints(lower, upper)
            lower, upper = np.append(lower, midpoint), np.append(midpoint, upper)
        fits = _IntervalFits._make(np.concatenate(field) for field in zip(*accepted, strict=True))
        return fits.take(fits.lower.argsort())

    def _fit_once(
        self, lower: Floats, upper: Floats, is_noisy: Bools
    ) -> tuple[_IntervalFits, Bools, Floats]:
        """Fit one polynomial to each interval.

        Args:
            lower: The lower end of each interval.
            upper: The upper end of each interval.
            is_noisy: Where an error may be attributed to noise in the function.

        Returns:
            The fits; whether each is final, needing no bisection; and the error of each fit that
            has not converged, or 0 for the others.
        """
        rates = _convert_t_to_rates(lower, upper, _NODES)
        logs = self._flush_to_zero(self._log_density(rates.ravel()).reshape(rates.shape))
        max_log: Floats = logs.max(axis=1)
        min_log: Floats = logs.min(axis=1)
        log_range: Floats = max_log - min_log
        self._max_log = max(self._max_log, max_log.max())
        float_count: Floats = (upper - lower) / np.spacing(lower)
        is_fittable: Bools = (min_log > -np.inf) & (float_count > _MIN_FLOAT_COUNT)
        coefficients = _interpolate_logs(lower, upper, rates, logs, is_fittable)
        scan_residual, max_scan_log = self._compare_with_scan(lower, upper, coefficients)

        # A fit has not converged if its error exceeds the rounding of the logs and of the rates.
        last_terms: Floats = np.abs(coefficients[:, -2:])
        error: Floats = np.maximum(last_terms.max(axis=1), scan_residual / 10)
        max_magnitude: Floats = np.abs(max_log)
        min_magnitude: Floats = np.abs(min_log)
        magnitude: Floats = np.maximum(max_magnitude, min_magnitude)
        log_rounding: Floats = EPSILON * magnitude
        rounding_error: Floats = 8 * (log_rounding + log_range / float_count)
        is_unconverged: Bools = is_fittable & ~(error <= _TOLERANCE + rounding_error)
        max_noise = self._estimate_noise(lower, upper, max_log)
        is_noise: Bools = is_unconverged & is_noisy & (error < max_noise)
        capped_error: Floats = np.minimum(error, 1.0)
        fit_error: Floats = np.where(is_noise & (error > _ACCEPTED_NOISE), capped_error, 0.0)
        coefficients[fit_error > _MAX_NOISE_FOR_CURVES, 2:] = 0.0

        convexity = _compute_convexity(coefficients, _compute_logit_width(lower, upper), rates)
        is_unimodal: Bools = convexity <= _MAX_CONVEXITY + _CONVEXITY_NOISE_GAIN * log_rounding
        # A polynomial's rounding error grows with its range, which matters near the maximum.
        has_small_range: Bools = log_range <= _MAX_LOG_RANGE + 4 * (self._max_log - max_log)
        is_accurate: Bools = is_fittable & (is_noise | ~is_unconverged)
        is_accepted: Bools = is_accurate & is_unimodal & has_small_range

        # Intervals that bisection can't improve are kept as constants, or dropped if they are 0.
        is_near_underflow: Bools = max_log < _UNDERFLOW_LOG_DENSITY
        is_near_underflow &= max_log > 1.2 * _UNDERFLOW_LOG_DENSITY
        has_underflowed: Bools = (min_log == -np.inf) & is_near_underflow
        has_underflowed &= max_scan_log < _UNDERFLOW_LOG_DENSITY
        is_narrow: Bools = (float_count < 2) | ((float_count <= _MIN_FLOAT_COUNT) & (log_range < 1))
        is_zero: Bools = np.maximum(max_log, max_scan_log) == -np.inf
        fit_error = np.where(has_underflowed, 1.0, fit_error)
        is_final: Bools = is_accepted | has_underflowed | is_narrow | is_zero
        error = np.where(is_unconverged, error, 0.0)
        return _IntervalFits(lower, upper, coefficients, fit_error), is_final, error

    def _estimate_noise(self, lower: Floats, upper: Floats, max_log: Floats) -> Floats:
        """Bound the noise in log density that cancellation in the user's formula could cause.

        A formula such as 1 − cos p has the absolute error of its largest terms, taken to be the
        central density. One such as 1 − (2p − 1)² has the absolute error of 1 in its distance from
        p = 0 or 1.
        """
        density_ratio: Floats = np.exp(self._max_central_log - max_log)
        distance_to_endpoint: Floats = np.minimum(lower, 1 - upper)
        amplification: Floats = np.maximum(density_ratio, 1 / distance_to_endpoint)
        return _ACCEPTED_NOISE + _NOISE_ULPS * EPSILON * amplification

    def _flush_to_zero(self, logs: Floats) -> Floats:
        """Replace by −inf the log densities that are too low for any likelihood to offset."""
        return np.where(logs < self._max_log - _MAX_LOG_DEPTH, -np.inf, logs)

    def _compare_with_scan(
        self, lower: Floats, upper: Floats, coefficients: Floats
    ) -> tuple[Floats, Floats]:
        """Return the largest error and the largest log density at each interval's scan rates."""
        start: Ints = self._scan_rates.searchsorted(lower, side="right")
        stop: Ints = self._scan_rates.searchsorted(upper)
        owner, index = expand_ranges(start, stop - start)
        t = _convert_rates_to_t(lower[owner], upper[owner], self._scan_rates[index])
        fitted: Floats = chebyshev.chebval(t, coefficients.T[:, owner], tensor=False)
        actual: Floats = self._scan_logs[index]
        errors: Floats = np.abs(fitted - actual)
        max_error: Floats = np.zeros(len(lower))
        max_log: Floats = np.full(len(lower), -np.inf)
        np.fmax.at(max_error, owner, errors)
        np.fmax.at(max_log, owner, actual)
        return max_error, max_log


def _interpolate_logs(
    lower: Floats, upper: Floats, rates: Floats, logs: Floats, is_fittable: Bools
) -> Floats:
    """Return the Chebyshev coefficients through `logs` at `rates`, all as (interval, node).

    An interval that is not fittable gets the constant max(logs). The system is solved at the
    rounded `rates`, which near p = 1 are far from the ideal nodes.
    """
    max_log: Floats = logs.max(axis=1)
    relative_logs: Floats = logs - max_log[:, None]
    t = _convert_rates_to_t(lower[is_fittable, None], upper[is_fittable, None], rates[is_fittable])
    vandermonde = chebyshev.chebvander(t, len(_NODES) - 1)
    solution: Floats = np.linalg.solve(vandermonde, relative_logs[is_fittable, :, None])
    coefficients: Floats = np.zeros(rates.shape)
    coefficients[is_fittable] = solution[..., 0]
    coefficients[:, 0] += max_log
    return coefficients


def _compute_convexity(coefficients: Floats, logit_width: Floats, rates: Floats) -> Floats:
    """Return each fit's largest second derivative, by t or by p, whichever is the smaller.

    The log likelihood is concave in both, so a fit that is concave in either stays unimodal after
    any data. For a fit P(t), the derivative by p, in the units of t, is P″ − P′·(½ − p)·width.
    """
    first_coefficients: Floats = chebyshev.chebder(coefficients.T, 1)
    second_coefficients: Floats = chebyshev.chebder(coefficients.T, 2)
    first: Floats = chebyshev.chebval(_NODES, first_coefficients)
    second: Floats = chebyshev.chebval(_NODES, second_coefficients)
    distance_from_half: Floats = 0.5 - rates
    chain_term: Floats = first * distance_from_half * logit_width[:, None]
    second_by_p: Floats = second - chain_term
    max_by_t: Floats = second.max(axis=1)
    max_by_p: Floats = second_by_p.max(axis=1)
    return np.minimum(max_by_t, max_by_p)


def _compute_logit_width(lower: Floats, upper: Floats) -> Floats:
    """Return the distance in log odds between two rates."""
    return Rate.from_probability(lower).logit_distance_to(Rate.from_probability(upper))


def _compute_midpoints(lower: Floats, upper: Floats) -> Floats:
    """Return the rate at the middle of each interval in log odds."""
    return _convert_t_to_rates(lower, upper, np.zeros(1))[:, 0]


def _convert_t_to_rates(lower: Floats, upper: Floats, t: Floats) -> Floats:
    """Return the rates at `t` in each interval, as (interval, t), moved strictly inside it."""
    lower, upper = lower[:, None], upper[:, None]
    steps: Floats = _compute_logit_width(lower, upper) * (0.5 * t + 0.5)
    rates = Rate.from_probability(lower).shift_logit(steps).p
    min_rates: Floats = np.nextafter(lower, 1)
    max_rates: Floats = np.nextafter(upper, 0)
    return np.clip(rates, min_rates, max_rates)


def _convert_rates_to_t(lower: Floats, upper: Floats, rates: Floats) -> Floats:
    """Return t at `rates` in the intervals [lower, upper], elementwise."""
    start = Rate.from_probability(lower)
    steps = start.logit_distance_to(Rate.from_probability(rates))
    return 2 * steps / start.logit_distance_to(Rate.from_probability(upper)) - 1


def _convert_to_pieces(fits: _IntervalFits) -> Pieces:
    """Return a piece for each fit, anchored at its midpoint, with coefficients of powers of t."""
    lower, upper, coefficients, fit_error = fits
    to_powers: Floats = np.zeros((len(_NODES), len(_NODES)))
    for degree, unit_vector in enumerate(np.eye(len(_NODES))):
        to_powers[: degree + 1, degree] = chebyshev.cheb2poly(unit_vector)
    power_coefficients: Floats = to_powers @ coefficients.T
    t_scale: Floats = 2 / _compute_logit_width(lower, upper)
    factor = PolynomialKernel(np.vstack([lower, t_scale, fit_error, power_coefficients[1:]]))
    anchor = Rate.from_probability(_compute_midpoints(lower, upper))
    anchor_t = _convert_rates_to_t(lower, upper, anchor.p)
    log_rate_density: Floats = chebyshev.chebval(anchor_t, coefficients.T, tensor=False)
    log_jacobian: Floats = np.log(anchor.p * anchor.q)
    log_density: Floats = log_rate_density + log_jacobian
    return Pieces.from_anchors(anchor, log_density, lower=lower, upper=upper, factor=factor)


def _check_interior_singularities(pieces: Pieces) -> None:
    """Raise `InputError` if a piece a few floats wide, away from p = 1, has significant mass."""
    lower, upper = pieces.lower.p, pieces.upper.p
    density: Floats = np.exp(pieces.log_at_anchor - pieces.log_at_anchor.max())
    mass: Floats = density * pieces.lower.logit_distance_to(pieces.upper)
    float_spacing: Floats = np.spacing(lower)
    narrow_mass: Floats = mass * (upper - lower <= _MIN_FLOAT_COUNT * float_spacing)
    heaviest = narrow_mass.argmax()
    if narrow_mass[heaviest] > _NEGLIGIBLE * mass.sum() and pieces.anchor.q[heaviest] > _NEGLIGIBLE:
        rate = float(lower[heaviest])
        raise InputError(
            "invalid-prior",
            f"The prior's density is unbounded near p = {rate:.6g}, but may be infinite only at 0 "
            "or 1. Cap it there, or use a Histogram.",
            values=[rate],
        )


def _fit_power_law_tail(log_density: LogDensity, boundary: float) -> list[Pieces]:
    """Extrapolate the density from `boundary` to the nearer of 0 and 1, as distance^(shape − 1).

    The exponent is estimated twice, from three samples, and the difference gives the fit error.

    Returns:
        A list of one piece, or an empty list if the density is 0 at any of the samples.

    Raises:
        InputError: If the shape is not positive, so that the density is not integrable.
    """
    endpoint = int(boundary > 0.5)
    distances: Floats = min(boundary, 1 - boundary) * _TAIL_SAMPLE_RATIO ** -np.arange(3)
    logs = log_density(1 - distances if endpoint else distances)
    if not (logs > -_MAX_LOG_DEPTH).all():
        return []
    log_ratio: float = np.log(_TAIL_SAMPLE_RATIO)
    inner_exponent: float = (logs[0] - logs[1]) / log_ratio
    outer_exponent: float = (logs[1] - logs[2]) / log_ratio
    shape = 1 + 0.5 * (outer_exponent + inner_exponent)
    if abs(shape - 1) < _NEGLIGIBLE:  # the density has a finite limit
        shape, outer_exponent = 1.0, inner_exponent
    if shape < _NEGLIGIBLE:
        raise InputError(
            "invalid-prior",
            f"The prior's density is not integrable: near p = {endpoint} it grows like the "
            f"distance to the power {shape - 1:.3g}, and that power must be above -1.",
            values=[endpoint],
        )
    # An error in the exponent accumulates over the tail's length, which is 1/shape in log odds.
    exponent_error = max(abs(outer_exponent - inner_exponent) - _EXPONENT_NOISE, 0.0)
    factor = PolynomialKernel(np.zeros((len(_NODES) + 2, 1)))
    factor.fit_error[:] = min(exponent_error * (1 + shape**-2), 1.0)
    anchor = Rate.from_probability([boundary])
    log_at_anchor: Floats = logs[:1] + np.log(distances[0])
    if endpoint:
        return [Pieces.from_anchors(anchor, log_at_anchor, b=shape, lower=boundary, factor=factor)]
    return [Pieces.from_anchors(anchor, log_at_anchor, a=shape, upper=boundary, factor=factor)]
