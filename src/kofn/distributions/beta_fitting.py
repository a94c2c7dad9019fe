"""Root searches for the shapes of the Beta that has two quantiles, or a mode and a quantile.

A Beta's centre is log(a/b), its spread is √(1/a + 1/b), and its concentration is a + b − 2. A
residual is how far its quantile lies above the target rate, in log odds.
"""

import numpy as np

from kofn.core.errors import InputError
from kofn.engine.posterior import tails
from kofn.engine.posterior.beta import compute_shapes_from_spread, make_beta_densities
from kofn.numerics.arrays import Floats, Ints, ignore_float_errors
from kofn.numerics.rates import Rate
from kofn.numerics.roots import find_roots
from kofn.numerics.special import approximate_probit

_LOG_SPREAD_BRACKET = np.log([1.5e-8, 1e4])  # the smaller shape is from about 1e-8 to 1e16
# The log concentrations scanned for a sign change of the residual, from about 1e-8 to 1e15.
_LOG_CONCENTRATIONS = np.arange(-18, 35, 1 / 16)
_MAX_CENTRE = 180.0  # keeps the larger shape below the limit of 1e100
_DIFFERENCE_STEP = 1e-4  # relative step of the finite differences that give the slopes
_RESIDUAL_NOISE = 1e-13  # the rounding error of a residual


@ignore_float_errors
def fit_shapes_to_mode(mode: float, level: float, rate: float) -> tuple[float, float]:
    """Return the shapes a and b of the Beta with this `mode` whose cdf at `rate` is `level`.

    As the Beta narrows from flat, its quantile can pass `rate` twice. The narrower solution is
    returned, since that one changes continuously with `level`.

    Raises `InputError` if no Beta with this `mode` has the quantile, or if every one does.
    """

    def compute_shapes(log_concentrations: Floats) -> tuple[Floats, Floats]:
        concentrations: Floats = np.exp(log_concentrations)
        return 1 + mode * concentrations, 1 + (1 - mode) * concentrations

    def compute_residuals(log_concentrations: Floats) -> Floats:
        return _compute_quantile_residuals(
            *compute_shapes(log_concentrations),
            Rate.from_probability([level]).logit(),
            Rate.from_probability([rate]),
        )

    residuals = compute_residuals(_LOG_CONCENTRATIONS)
    has_sign = np.abs(residuals) > _RESIDUAL_NOISE
    candidates, signs = _LOG_CONCENTRATIONS[has_sign, None], np.sign(residuals[has_sign])
    crossings = np.flatnonzero(np.diff(signs))
    if not len(crossings):
        raise _make_mode_error(mode, level, rate, is_underdetermined=not has_sign.any())
    last = crossings[-1]

    def compute_increasing_residual(x: Floats, _: Ints) -> tuple[Floats, Floats]:
        both_points = np.append(x, x + _DIFFERENCE_STEP)
        value, stepped_value = -signs[last] * compute_residuals(both_points)[:, None]
        return value, (stepped_value - value) / _DIFFERENCE_STEP

    lower, upper = candidates[last], candidates[last + 1]
    root = find_roots(compute_increasing_residual, lower, lower, upper, tolerance=1e-9)
    a, b = compute_shapes(root)
    return _snap_to_round_shape(float(a[0])), _snap_to_round_shape(float(b[0]))


@ignore_float_errors
def fit_shapes_to_quantiles(level_log_odds: Floats, rates: Rate) -> tuple[float, float]:
    """Return the shapes a and b of the Beta with two given quantiles.

    An outer search sets the spread by the second quantile. At each spread, an inner search sets the
    centre by the first. Both start from a normal approximation in log odds.

    Raises `InputError` if no Beta with shapes within the limits has both quantiles.

    Args:
        level_log_odds: The log odds of the two probabilities, ascending.
        rates: The two quantiles, ascending.
    """
    z = approximate_probit(level_log_odds)
    rate_distance = rates.take(slice(0, 1)).logit_distance_to(rates.take(slice(1, 2)))
    initial_spread = rate_distance / np.diff(z)
    centre = rates.logit()[:1] - z[0] * initial_spread

    def compute_residuals(quantile_index: int, centres: Floats, spreads: Floats) -> Floats:
        selection = slice(quantile_index, quantile_index + 1)
        a, b = compute_shapes_from_spread(centres, spreads)
        return _compute_quantile_residuals(a, b, level_log_odds[selection], rates.take(selection))

    def find_centres(spreads: Floats) -> Floats:
        """Return, for each spread, the centre of the Beta that has the first quantile."""

        def compute_first_residual(x: Floats, active: Ints) -> tuple[Floats, Floats]:
            active_spreads: Floats = spreads[active]
            scale: Floats = np.minimum(active_spreads, 1)
            step: Floats = _DIFFERENCE_STEP * scale
            centres: Floats = np.append(x, x + step)
            residuals = compute_residuals(0, centres, np.tile(active_spreads, 2))
            value, stepped_value = residuals.reshape(2, -1)
            return value, (stepped_value - value) / step

        limit = np.full(len(spreads), _MAX_CENTRE)
        start = centre[:1].repeat(len(spreads))
        tolerance = 1e-8 * np.minimum(spreads, 1) + _RESIDUAL_NOISE
        return find_roots(compute_first_residual, start, -limit, limit, tolerance=tolerance)

    def compute_second_residual(log_spread: Floats, _: Ints) -> tuple[Floats, Floats]:
        nonlocal centre  # the next inner search starts from this one's result
        log_spreads: Floats = np.append(log_spread, log_spread + _DIFFERENCE_STEP)
        spreads = np.exp(log_spreads)
        centre = find_centres(spreads)
        value, stepped_value = compute_residuals(1, centre, spreads)[:, None]
        return value, (stepped_value - value) / _DIFFERENCE_STEP

    start, bracket = np.log(initial_spread), _LOG_SPREAD_BRACKET[:, None]
    root = find_roots(compute_second_residual, start, *bracket, tolerance=1e-8, residual=1e-14)
    spread = np.exp(root)
    centre = find_centres(spread)
    max_residual = max(abs(compute_residuals(index, centre, spread)[0]) for index in (0, 1))
    if not max_residual <= 1e-9 * spread[0] + _RESIDUAL_NOISE:
        raise InputError(
            "no-matching-beta",
            "No Beta with shapes within the limits has these quantiles. Move them further apart, "
            "or away from 0 and 1. For a rate that is known exactly, use point(p).",
            values=rates.p.tolist(),
        )
    a, b = compute_shapes_from_spread(centre, spread)
    return _snap_to_round_shape(float(a[0])), _snap_to_round_shape(float(b[0]))


def _compute_quantile_residuals(a: Floats, b: Floats, level_log_odds: Floats, rate: Rate) -> Floats:
    """Return the residual of each Beta(a, b). `level_log_odds` and `rate` have shape (1,)."""
    rows = np.arange(len(a))
    densities = make_beta_densities(a, b)
    quantiles = tails.compute_quantile(densities, rows, level_log_odds.repeat(len(a)))
    return rate.logit_distance_to(quantiles)


def _snap_to_round_shape(shape: float) -> float:
    """Round `shape` to four decimals if it differs from that only by the search's error.

    The error would otherwise give a flat density a false mode.
    """
    rounded = round(shape, 4)
    return rounded if abs(rounded - shape) < 1e-11 * min(shape, 1) else shape


def _make_mode_error(
    mode: float, level: float, rate: float, *, is_underdetermined: bool
) -> InputError:
    """Create the error for a mode and a quantile that every Beta meets, or that none does."""
    condition = f"its mode at {mode:g} has {100 * level:g}% of its probability below {rate:g}"
    if is_underdetermined:
        message = f"Every Beta with {condition}. Give another quantile, such as the 5% one."
        return InputError("invalid-quantiles", message, values=[mode, level, rate])
    return InputError(
        "no-matching-beta",
        f"No Beta with {condition}. Write the quantile as {{probability: rate}}, with the rate "
        "between the probability and the mode, as in beta(mode=0.8, quantiles={0.05: 0.6}).",
        values=[mode, level, rate],
    )
