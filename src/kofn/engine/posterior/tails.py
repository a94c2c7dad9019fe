"""Probabilities and quantiles of smooth densities, with relative accuracy in the far tails.

`SmoothDensities.compute_cdf` has only absolute accuracy. So a probability below `FAR_TAIL` is
computed as the total mass of a new density: the same pieces, restricted to the range in question,
re-anchored and integrated again.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from kofn.engine.posterior.pieces import Pieces
from kofn.engine.posterior.smooth import SmoothDensities
from kofn.numerics.arrays import EPSILON, Bools, Floats, Ints, ignore_float_errors
from kofn.numerics.chunks import map_chunks
from kofn.numerics.ragged import make_sort_keys
from kofn.numerics.rates import Rate
from kofn.numerics.roots import find_roots
from kofn.numerics.special import apply_cornish_fisher

FAR_TAIL = 4e-4
"""Below this tail probability, an absolute error of 1e-13 affects a quantile's ninth digit."""

_FAR_TAIL_LOGIT = -np.log(FAR_TAIL)
# The log odds of about the most extreme level whose quantile can be solved from one set of panels.
_MAX_CUTOFF_LOGIT = 20.0
_MAX_LEVEL_LOGIT = _MAX_CUTOFF_LOGIT + 10  # more extreme levels lie outside the panels
_CUTOFF_MARGIN = 2.0  # in log odds of the level; keeps the quantile inside the restricted tail
_MIN_LOG_DENSITY = -800.0  # a piece with a lower peak underflows to 0
_MIN_TAIL_FOR_NEWTON = 1e-14  # a smaller tail is mostly rounding error, and so is its slope
_PIECE_CHUNK_SIZE = 1024  # pieces per chunk; fits the CPU cache
_LEVEL_CHUNK_SIZE = 8192  # levels per chunk; fits the CPU cache

_STEP_TOLERANCE = 1e-6  # in base widths; the error after such a Newton step is its square
_STEP_TOLERANCE_NEAR_JUMP = 1e-12  # in base widths; across a jump, convergence is only linear
_MAX_JUMP_DISTANCE = 4.0  # in decay lengths; the density at a more distant bound is negligible
_MAX_LEVELS_WITHOUT_TABLE = 4096  # with more levels, initial guesses are interpolated in a table
_TABLE_SIZE = 512  # levels in that table

# A quantile is in a *valley* if the density per sd of the log odds is below this. A cdf error of
# 1e-13 would then move it by about 1e-9 sd.
_MAX_VALLEY_DENSITY = 3e-4
_VALLEY_WEIGHT_TOLERANCE = 1e-13  # weights that sum to a level within this count as equal to it
_VALLEY_STEP_TOLERANCE = 1e-5  # of the distance between the peaks; bisection ends at 1e-6 of this


@ignore_float_errors
def compute_probability(smooth: SmoothDensities, rows: Ints, lower: Rate, upper: Rate) -> Floats:
    """Return P(lower < p < upper) for each of `rows`, with relative accuracy."""
    anchor = smooth.anchor.take(rows)
    below_lower, above_lower, _ = smooth.compute_cdf(rows, anchor.logit_distance_to(lower))
    below_upper, above_upper, _ = smooth.compute_cdf(rows, anchor.logit_distance_to(upper))
    # Of the three equivalent differences, use the one whose terms are the smallest.
    outside: Floats = below_lower + above_upper
    from_below: Floats = below_upper - below_lower
    from_above: Floats = above_lower - above_upper
    inside: Floats = np.where(below_lower < above_upper, from_below, from_above)
    result: Floats = np.where(outside < 0.5, 1 - outside, inside)
    small: Ints = (result < FAR_TAIL).nonzero()[0]
    result[small] = 0.0
    chunks = _integrate_restricted(smooth, rows[small], lower.take(small), upper.take(small))
    for query, restricted in chunks:
        result[small[query]] = np.exp(restricted.log_mass)
    return result


@ignore_float_errors
def compute_quantile(smooth: SmoothDensities, rows: Ints, level_logit: Floats) -> Rate:
    """Return the quantile of each of `rows`, at a level given as finite log odds.

    The quantile is solved from the panels, and solved again if it is in a far tail or in a valley
    between two peaks, where their absolute accuracy is not enough.
    """
    x, density = map_chunks(partial(_invert_cdf, smooth), _LEVEL_CHUNK_SIZE, rows, level_logit)
    is_far: Bools = np.abs(level_logit) > _FAR_TAIL_LOGIT
    if len(smooth.live) > smooth.row_count:
        for query in ((density < _MAX_VALLEY_DENSITY) & ~is_far).nonzero()[0]:
            x[query] = _refine_valley_quantile(smooth, rows[query], level_logit[query], x[query])
    result = smooth.anchor.take(rows).shift_logit(x)
    far: Ints = is_far.nonzero()[0]
    if len(far):
        result.p[far], result.q[far] = _refine_far_quantiles(
            smooth, rows[far], level_logit[far], result.take(far)
        )
    return result


def _integrate_restricted(
    smooth: SmoothDensities, rows: Ints, lower: Rate, upper: Rate
) -> Iterator[tuple[Ints, SmoothDensities]]:
    """Restrict each of `rows` to [lower, upper], and integrate it again, in chunks.

    Yields:
        The indices in `rows` of the ranges that have mass, and a density with a row for each. Its
        `log_mass` is the log probability of the range.
    """
    chunk_size = max(_PIECE_CHUNK_SIZE * smooth.row_count // len(smooth.row), 1)
    for start in range(0, len(rows), chunk_size):
        pieces, query = smooth.gather_pieces(rows[start : start + chunk_size])
        pieces, kept = pieces.restrict(lower.take(start + query), upper.take(start + query))
        pieces = pieces.reanchor()
        nonzero: Ints = (pieces.log_at_anchor > _MIN_LOG_DENSITY).nonzero()[0]
        if len(nonzero):
            queries, row = np.unique(query[kept[nonzero]], return_inverse=True)
            yield start + queries, SmoothDensities(pieces.take(nonzero), row)


def _refine_far_quantiles(
    smooth: SmoothDensities, rows: Ints, level_logit: Floats, estimate: Rate
) -> Rate:
    """Solve extreme quantiles inside a restricted tail, overwriting and returning `estimate`.

    The tail beyond a less extreme quantile, the cutoff, is integrated as a density of its own. If
    its mass is M, a tail probability T is the tail probability T/M of that density, which is solved
    by recursion. An estimate is kept where floats are too coarse to represent a cutoff.
    """
    magnitude: Floats = np.abs(level_logit)
    log_tail: Floats = -np.logaddexp(0, magnitude)
    # The cutoffs' levels are whole log odds, so that nearby levels share one.
    cutoff_logit: Floats = np.floor(magnitude) - _CUTOFF_MARGIN
    cutoff_logit = np.minimum(cutoff_logit, _MAX_CUTOFF_LOGIT)
    cutoff_logit = np.copysign(cutoff_logit, level_logit)
    keys, cutoff_index = np.unique(make_sort_keys(rows, cutoff_logit), return_inverse=True)
    cutoff_rows: Ints = keys.real.astype(np.int64)
    cutoff_x, _ = _invert_cdf(smooth, cutoff_rows, keys.imag)
    cutoff = smooth.anchor.take(cutoff_rows).shift_logit(cutoff_x)
    is_upper_tail: Bools = keys.imag > 0
    lower = Rate.from_probability(np.zeros(len(keys))).replace_where(is_upper_tail, cutoff)
    upper = cutoff.replace_where(is_upper_tail, Rate.from_probability(np.ones(len(keys))))
    for integrated, tail in _integrate_restricted(smooth, cutoff_rows, lower, upper):
        query: Ints = np.isin(cutoff_index, integrated).nonzero()[0]
        row: Ints = integrated.searchsorted(cutoff_index[query])
        log_fraction: Floats = log_tail[query] - tail.log_mass[row]
        # A rounded cutoff can give a tail that misses the quantile, or that is most of the density.
        is_usable: Bools = (log_fraction < 0) & (tail.log_mass[row] < -1)
        query, row, log_fraction = query[is_usable], row[is_usable], log_fraction[is_usable]
        complement: Floats = -np.expm1(log_fraction)
        fraction_logit: Floats = log_fraction - np.log(complement)
        sign: Floats = -np.sign(level_logit[query])
        estimate.p[query], estimate.q[query] = compute_quantile(tail, row, sign * fraction_logit)
    return estimate


def _refine_valley_quantile(
    smooth: SmoothDensities, row: int, level_logit: float, estimate: float
) -> float:
    """Solve a quantile between two peaks, where the cdf is too flat to invert.

    Let the pieces that peak left of the position `estimate` have the weight W. Then

        cdf(x) − level = (W − level) + (right pieces' mass below x) − (left pieces' mass above x)

    Both masses are tails, which have relative accuracy. Bisection finds the position at which the
    positive and the negative terms have equal logs.

    Return `estimate` unchanged if it is not between two peaks.
    """
    live = slice(smooth.live_row_starts[row], smooth.live_row_starts[row + 1])
    peaks: Floats = smooth.piece_positions[smooth.live[live]]
    if not peaks.min() < estimate < peaks.max():
        return estimate
    level = 1 / (1 + np.exp(-level_logit))
    excess_weight = float(smooth.weight[live] @ (peaks < estimate) - level)
    if abs(excess_weight) <= _VALLEY_WEIGHT_TOLERANCE:
        excess_weight = 0.0
    piece: Ints = np.arange(smooth.row_starts[row], smooth.row_starts[row + 1])
    is_left: Bools = smooth.piece_positions[piece] < estimate
    left_pieces = smooth.pieces.take(piece[is_left])
    right_pieces = smooth.pieces.take(piece[~is_left])
    anchor = smooth.anchor.take(np.array([row]))
    zero, one = Rate.from_probability(0.0), Rate.from_probability(1.0)

    def compute_log_imbalance(x: Floats, _: Ints) -> tuple[Floats, Floats]:
        rate = anchor.shift_logit(x)
        log_positive = _compute_log_mass(right_pieces, zero, rate, max(excess_weight, 0.0))
        log_negative = _compute_log_mass(left_pieces, rate, one, max(-excess_weight, 0.0))
        return log_positive - log_negative, x * np.nan

    lower: Floats = peaks[peaks < estimate].max(keepdims=True)
    upper: Floats = peaks[peaks >= estimate].min(keepdims=True)
    tolerance: Floats = _VALLEY_STEP_TOLERANCE * (upper - lower)
    start: Floats = np.array([estimate])
    return float(find_roots(compute_log_imbalance, start, lower, upper, tolerance=tolerance)[0])


def _compute_log_mass(pieces: Pieces, lower: Rate, upper: Rate, extra_mass: float) -> Floats:
    """Return the log of `extra_mass` plus the mass of `pieces` in [lower, upper], as (1,)."""
    restricted, kept = pieces.restrict(lower, upper)
    if len(kept):
        log_mass = SmoothDensities(restricted.reanchor(), 0 * kept).log_mass
    else:
        log_mass = np.array([-np.inf])
    log_extra_mass: float = np.log(extra_mass)
    return np.logaddexp(log_mass, log_extra_mass)


def _invert_cdf(smooth: SmoothDensities, rows: Ints, level_logit: Floats) -> tuple[Floats, Floats]:
    """Solve logit(cdf(x)) = `level_logit` on the panels, by Newton's method.

    That function is nearly linear in the tails. Its slope is density/(cdf·(1 − cdf)).
    `level_logit` is clipped to ±`_MAX_LEVEL_LOGIT`.

    Returns:
        The positions, and the density near each, per standard deviation of the position.
    """
    densities: Floats = np.empty(len(rows))
    level_logit = np.maximum(level_logit, -_MAX_LEVEL_LOGIT)
    level_logit = np.minimum(level_logit, _MAX_LEVEL_LOGIT)
    rounding_error: Floats = 8 * EPSILON * (1 + np.abs(level_logit))

    def compute_residual(x: Floats, active: Ints) -> tuple[Floats, Floats]:
        below, above, density = smooth.compute_cdf(rows[active], x)
        densities[active] = density
        product: Floats = below * above
        slope: Floats = np.where(product > _MIN_TAIL_FOR_NEWTON, density / product, np.nan)
        cdf_logit: Floats = np.log(below / above)
        residual: Floats = cdf_logit - level_logit[active]
        # With narrow bins the step tolerance can be finer than the residual's rounding error.
        is_significant: Bools = np.abs(residual) > rounding_error[active]
        return residual * is_significant, slope

    mean, sd, skewness = (moment[rows] for moment in smooth.position_moments)
    if smooth.row_count == 1 and len(rows) > _MAX_LEVELS_WITHOUT_TABLE:
        table_logits: Floats = np.linspace(level_logit.min(), level_logit.max(), _TABLE_SIZE)
        table_x, _ = _invert_cdf(smooth, rows[:_TABLE_SIZE], table_logits)
        start: Floats = np.interp(level_logit, table_logits, table_x)
    else:
        start = mean + sd * apply_cornish_fisher(level_logit, skewness)
    lower, upper = smooth.window
    tolerance: Floats = _compute_step_tolerance(smooth)[rows]
    x = find_roots(compute_residual, start, lower[rows], upper[rows], tolerance=tolerance)
    return x, densities * sd


def _compute_step_tolerance(smooth: SmoothDensities) -> Floats:
    """Return each row's tolerance for the last Newton step: the smallest over its live pieces."""
    extent = smooth.live_extent
    distance_to_bound: Floats = np.minimum(-extent.lower, extent.upper)
    has_jump: Bools = distance_to_bound < _MAX_JUMP_DISTANCE * extent.decay_length
    relative_tolerance: Floats = np.where(has_jump, _STEP_TOLERANCE_NEAR_JUMP, _STEP_TOLERANCE)
    tolerance: Floats = relative_tolerance * extent.base_width
    return np.minimum.reduceat(tolerance, smooth.live_row_starts[:-1])
