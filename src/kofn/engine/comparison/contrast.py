"""The distribution of the difference, ratio or odds ratio of two independent rates.

Each contrast is a *shift* u = g(arm's rate) − g(baseline's rate), where g is the identity, the log
or the logit. The shift is at most u exactly when the arm's rate is at most the baseline's rate
shifted by u, so

    P(shift ≤ u) = ∫ f_baseline(p) · F_arm(g⁻¹(g(p) + u)) dp

with a sum in place of the integral for point masses. A *position* is the log odds minus those of
a distribution's anchor.
"""

from typing import Literal, NamedTuple

import numpy as np

from kofn.core.intervals import POINT_TOLERANCE
from kofn.engine.posterior.rows import DistributionRows, apply_level_tolerance
from kofn.engine.posterior.smooth import SmoothDensities
from kofn.numerics.arrays import Bools, Floats, Ints, ignore_float_errors
from kofn.numerics.chunks import map_chunks
from kofn.numerics.quadrature import integrate, make_panels
from kofn.numerics.ragged import expand_ranges
from kofn.numerics.rates import MAX_LOGIT, Rate
from kofn.numerics.roots import FINAL_STEP_TOLERANCE, find_roots
from kofn.numerics.special import apply_cornish_fisher

type ContrastScale = Literal["difference", "ratio", "odds ratio"]

# Quadrature.
_TOLERANCE = np.array([[1e-9], [1e-9], [np.inf]])  # two tails; the density only guides Newton steps
_NOISE = 1e-8  # the error in a narrow arm's cdf that comes from rounding the rates
# An arm's panel narrower than this fraction of the baseline's base width could lie between two of
# the baseline's nodes.
_NARROW_PANEL_RATIO = 0.5
_CHUNK_COST = 256  # pairs times pieces; fits the CPU cache
_MAX_JACOBIAN = 1e200  # avoids 0 × infinity in the density at rates of 0 and 1
_RARE_LOGIT = -40.0  # below this, the log odds equal log p to the last digit

# The search for quantiles.
_MIN_SD = 1e-100  # the shift between two single points has an sd of 0, but the search needs a unit
# Of logit(cdf), per sd of the shift. A steeper slope indicates a jump or an infinite density.
_MAX_SLOPE = 100.0
_SMOOTH_RESIDUAL = 3e-6  # in log odds of the level; the last Newton step leaves about its square
# The residual if one side has point masses. The cdf then has corners, where Newton's method
# converges slowly.
_MIXED_RESIDUAL = 1e-10
# The step tolerance in sds of the shift, if neither side has a smooth part. Bisection stops at a
# bracket of 1e-6 times this.
_DISCRETE_TOLERANCE = 1e-4
_MAX_ENUMERATED_JUMPS = 9  # up to this many jumps, testing each is faster than bisection
# The largest distance at which a quantile is snapped to a jump. It covers both points' tolerances
# and the final bracket's width.
_JUMP_TOLERANCE = 1e3 * POINT_TOLERANCE


class ArmPairs(NamedTuple):
    """Pair i is row `arm_rows[i]` of `arm` and row `baseline_rows[i]` of `baseline`."""

    arm: DistributionRows
    baseline: DistributionRows
    arm_rows: Ints
    baseline_rows: Ints

    def take(self, index: Ints) -> ArmPairs:
        """Return the pairs at `index`."""
        return ArmPairs(self.arm, self.baseline, self.arm_rows[index], self.baseline_rows[index])

    def swap_roles(self) -> ArmPairs:
        """Return the pairs with arm and baseline exchanged, which negates each shift."""
        return ArmPairs(self.baseline, self.arm, self.baseline_rows, self.arm_rows)


@ignore_float_errors
def compute_contrast_cdf(
    pairs: ArmPairs, scale: ContrastScale, u: Floats, *, inclusive: bool = True
) -> tuple[Floats, ...]:
    """Return P(shift ≤ u), P(shift > u) and the shift's density at `u`, each of shape (pairs,).

    Args:
        pairs: The distributions.
        scale: The kind of contrast.
        u: One shift for each pair: a difference, or the log of a ratio or an odds ratio. It is
            clipped to ±`MAX_LOGIT`.
        inclusive: If false, the probabilities are P(shift < u) and P(shift ≥ u).
    """
    arm, baseline = pairs.arm, pairs.baseline

    def compute_chunk(index: Ints, u: Floats) -> tuple[Floats, ...]:
        chunk = pairs.take(index)
        result: Floats = np.zeros((3, len(u)))
        if arm.smooth and baseline.smooth:
            prob_both_smooth = (
                arm.smooth_weight[chunk.arm_rows] * baseline.smooth_weight[chunk.baseline_rows]
            )
            result += prob_both_smooth * _integrate_smooth_parts(chunk, scale, u)
        if len(baseline.points):
            result[:2] += _sum_tails_at_baseline_points(chunk, scale, u, inclusive)
            result[2] += _sum_smooth_cdf_at_baseline_points(chunk, scale, u)[2]
        if len(arm.points):
            swapped = chunk.swap_roles()
            above, below, density = _sum_smooth_cdf_at_baseline_points(swapped, scale, -u)
            result += below, above, density
        tails: Floats = result[:2]
        tails = np.minimum(tails, 1.0)
        return tails[0], tails[1], result[2]

    chunk_size = _CHUNK_COST // (arm.estimate_row_cost() + baseline.estimate_row_cost())
    clipped: Floats = np.clip(u, -MAX_LOGIT, MAX_LOGIT)
    return map_chunks(compute_chunk, chunk_size, np.arange(len(u)), clipped)


@ignore_float_errors
def compute_contrast_quantiles(pairs: ArmPairs, scale: ContrastScale, levels: Floats) -> Floats:
    """Return, for each pair, the smallest shift at which its cdf reaches its level.

    It solves logit(cdf) = logit(level) by Newton's method inside a bracket, from a Cornish-Fisher
    estimate. `levels` has shape (pairs,) and lies in (0, 1). A log ratio can be infinite.
    """
    arm, baseline = pairs.arm, pairs.baseline
    has_smooth_part = bool(arm.smooth or baseline.smooth)
    jump_count = len(arm.points) * len(baseline.points)
    adjusted_levels = apply_level_tolerance(Rate.from_probability(levels))
    level_logits = Rate.from_probability(adjusted_levels).logit()
    mean, sd, skewness = _estimate_shift_moments(pairs, scale)

    def compute_residual_and_slope(u: Floats, active: Ints) -> tuple[Floats, Floats]:
        below, above, density = compute_contrast_cdf(pairs.take(active), scale, u)
        slope: Floats = density / (below * above)
        # An infinite density or a jump would look like convergence. A NaN slope forces bisection.
        slope[~(slope * sd[active] < _MAX_SLOPE)] = np.nan
        return np.log(below / above) - level_logits[active], slope

    upper: Floats = np.full(len(levels), 1.0 if scale == "difference" else MAX_LOGIT)
    lower = -upper
    if 0 < jump_count <= _MAX_ENUMERATED_JUMPS:
        lower, upper = _narrow_brackets_at_jumps(pairs, scale, level_logits, lower, upper)
    if jump_count:
        residual = 0.0
    elif len(arm.points) or len(baseline.points):
        residual = _MIXED_RESIDUAL
    else:
        residual = _SMOOTH_RESIDUAL
    start = mean + sd * apply_cornish_fisher(level_logits, skewness)
    tolerance = (FINAL_STEP_TOLERANCE if has_smooth_part else _DISCRETE_TOLERANCE) * sd
    u = find_roots(
        compute_residual_and_slope, start, lower, upper, tolerance=tolerance, residual=residual
    )
    if jump_count:
        u = np.array([_snap_to_jump(pairs, scale, shift) for shift in u])
    is_infinite: Bools = np.abs(u) > MAX_LOGIT - 1
    return np.where(is_infinite, u * np.inf, u)


def transform_rates(rates: Rate, scale: ContrastScale) -> Floats:
    """Return g(rates): p for a difference, log p for a ratio and logit p for an odds ratio."""
    if scale == "difference":
        return rates.p
    return np.log(rates.p) if scale == "ratio" else rates.logit()


def _transform_points(pairs: ArmPairs, scale: ContrastScale) -> tuple[Floats, Floats]:
    """Return g at the arm's point masses and at the baseline's.

    The cdf of the shift jumps at each difference of one of the former and one of the latter.
    """
    return (
        transform_rates(Rate.from_probability(pairs.arm.points), scale),
        transform_rates(Rate.from_probability(pairs.baseline.points), scale),
    )


def _narrow_brackets_at_jumps(
    pairs: ArmPairs, scale: ContrastScale, level_logits: Floats, lower: Floats, upper: Floats
) -> tuple[Floats, Floats]:
    """Narrow each bracket to a range between jumps of the cdf, or to the jump that is its root."""
    arm_values, baseline_values = _transform_points(pairs, scale)
    jumps: Floats = np.nan_to_num(arm_values[:, None] - baseline_values)
    jumps = np.clip(jumps, lower[0], upper[0])
    for jump in np.unique(jumps):
        u: Floats = np.full(len(level_logits), jump)
        below, at_least, _ = compute_contrast_cdf(pairs, scale, u, inclusive=False)
        at_most, above, _ = compute_contrast_cdf(pairs, scale, u, inclusive=True)
        is_lower_bound: Bools = np.log(below / at_least) < level_logits
        is_upper_bound: Bools = np.log(at_most / above) >= level_logits
        raised: Floats = np.maximum(lower, u)
        lowered: Floats = np.minimum(upper, u)
        lower = np.where(is_lower_bound, raised, lower)
        upper = np.where(is_upper_bound, lowered, upper)
    return lower, upper


def _snap_to_jump(pairs: ArmPairs, scale: ContrastScale, u: float) -> float:
    """Return the shift between two point masses that is within rounding of `u`, or else `u`."""
    arm_values, baseline_values = _transform_points(pairs, scale)
    insertion_indices: Ints = arm_values.searchsorted(baseline_values + u)
    neighbours: Ints = insertion_indices - np.array([[1], [0]])
    neighbours = np.clip(neighbours, 0, len(arm_values) - 1)
    jumps: Floats = np.nan_to_num(arm_values[neighbours] - baseline_values, nan=0.0).ravel()
    nearest = float(jumps[np.abs(jumps - u).argmin()])
    return nearest if abs(nearest - u) < _JUMP_TOLERANCE else u


def _estimate_shift_moments(pairs: ArmPairs, scale: ContrastScale) -> tuple[Floats, Floats, Floats]:
    """Return each pair's approximate mean, sd and skewness, for the start of a search.

    The sd is clipped to [`_MIN_SD`, 1], and the skewness to [−1, 1].
    """
    arm_moments = _estimate_transformed_moments(pairs.arm, scale)
    baseline_moments = arm_moments
    if pairs.baseline is not pairs.arm:
        baseline_moments = _estimate_transformed_moments(pairs.baseline, scale)
    arm_mean, arm_sd, arm_skewness = arm_moments[:, pairs.arm_rows]
    baseline_mean, baseline_sd, baseline_skewness = baseline_moments[:, pairs.baseline_rows]
    sd: Floats = np.hypot(arm_sd, baseline_sd)
    sd = np.clip(sd, _MIN_SD, 1.0)
    # Third cumulants subtract.
    skewness: Floats = np.nan_to_num(
        arm_skewness * (arm_sd / sd) ** 3 - baseline_skewness * (baseline_sd / sd) ** 3
    )
    return np.nan_to_num(arm_mean - baseline_mean), sd, np.clip(skewness, -1, 1)


def _estimate_transformed_moments(distributions: DistributionRows, scale: ContrastScale) -> Floats:
    """Return the mean, sd and skewness of g(rate) by the delta method, shape (3, rows)."""
    mean = distributions.mean()
    logit_sd = distributions.std() * _compute_logit_jacobian(mean, "difference")
    sd: Floats = np.nan_to_num(logit_sd / _compute_logit_jacobian(mean, scale), posinf=0)
    # g″/g′, with derivatives taken in the log odds.
    curvatures = {"difference": mean.q - mean.p, "ratio": -mean.p, "odds ratio": 0 * mean.p}
    capped_sd: Floats = np.minimum(logit_sd, 1.0)  # beyond 1, the expansion is meaningless
    capped_sd = np.nan_to_num(capped_sd)
    skewness: Floats = 0 * mean.p
    if distributions.smooth and not len(distributions.points):
        skewness = distributions.smooth.position_moments[2] + 3 * capped_sd * curvatures[scale]
    bias: Floats = 0.5 * sd * capped_sd * (curvatures[scale] - curvatures["difference"])
    return np.array([transform_rates(mean, scale) + bias, sd, skewness])


def _compute_logit_jacobian(rates: Rate, scale: ContrastScale) -> Floats:
    """Return the derivative of the log odds with respect to g, at `rates`."""
    if scale == "odds ratio":
        return np.ones_like(rates.p)
    return 1 / (rates.q if scale == "ratio" else rates.p * rates.q)


def _shift_rates(rates: Rate, scale: ContrastScale, u: Floats) -> Rate:
    """Return g⁻¹(g(rates) + u), clipped to [0, 1]."""
    if scale == "difference":
        p, q = rates.p + u, rates.q - u
    elif scale == "ratio":
        p, q = rates.p * np.exp(u), rates.q - rates.p * np.expm1(u)
    else:
        scaled_p = rates.p * np.exp(u)
        p, q = scaled_p / (scaled_p + rates.q), rates.q / (scaled_p + rates.q)
    return Rate(np.clip(p, 0, 1), np.clip(q, 0, 1))


def _shift_positions(
    x: Floats, source: Rate, target: Rate, scale: ContrastScale, u: Floats
) -> tuple[Floats, Rate]:
    """Shift positions by `u`, and change their anchor. All arrays broadcast together.

    Args:
        x: Positions relative to `source`.
        source: The anchor of `x`.
        target: The anchor of the result.
        scale: The kind of shift.
        u: The shift.

    Returns:
        The shifted values, as positions relative to `target` and as rates.
    """
    rates = _shift_rates(source.shift_logit(x), scale, u)
    # A shift that is additive in the log odds also works for rates that underflow.
    is_additive = (u == 0) | (scale == "odds ratio")
    if scale == "ratio":
        largest_logit: Floats = source.logit() + x + np.maximum(u, 0)
        is_additive = is_additive | (largest_logit < _RARE_LOGIT)
    # Near both anchors, offsets in p keep the digits that the rates themselves round away.
    anchor_gap, source_offset = source.subtract(target), source.compute_offset(x)
    offset: Floats
    if scale == "ratio":
        shifted_gap: Floats = anchor_gap + source.p * np.expm1(u)
        offset = shifted_gap + source_offset * np.exp(u)
    else:
        offset = (anchor_gap + u) + source_offset
    p, q = target
    is_near_source: Bools = np.abs(x) < 0.5
    is_near_target: Bools = np.abs(offset) < 0.5 * p * q
    relative_p_change: Floats = offset / p
    relative_q_change: Floats = -offset / q
    log_p_ratio: Floats = np.log1p(relative_p_change)
    log_q_ratio: Floats = np.log1p(relative_q_change)
    positions: Floats = np.where(
        is_near_source & is_near_target, log_p_ratio - log_q_ratio, target.logit_distance_to(rates)
    )
    additive_positions: Floats = x + (u + target.logit_distance_to(source))
    return np.where(is_additive, additive_positions, positions), rates


def _integrate_smooth_parts(pairs: ArmPairs, scale: ContrastScale, u: Floats) -> Floats:
    """Integrate the arm's two tails and density over the baseline's density, shape (3, pairs).

    Both smooth parts are normalised. The panels are the baseline's, broken also at the arm's
    breakpoints if the arm is narrow or has a discontinuity.
    """
    arm, baseline = pairs.arm.smooth, pairs.baseline.smooth
    assert arm
    assert baseline
    arm_rows, baseline_rows = pairs.arm_rows, pairs.baseline_rows
    arm_anchor, baseline_anchor = arm.anchor.take(arm_rows), baseline.anchor.take(baseline_rows)
    baseline_owner, baseline_edges = _gather_breakpoints(baseline, baseline_rows)
    owner, arm_edges = _gather_breakpoints(arm, arm_rows)
    arm_edges, _ = _shift_positions(
        arm_edges, arm_anchor.take(owner), baseline_anchor.take(owner), scale, -u[owner]
    )
    if not arm.pieces.is_bounded():
        max_base_widths: Floats = np.maximum.reduceat(
            baseline.extent.base_width, baseline.row_starts[:-1]
        )
        min_widths: Floats = _NARROW_PANEL_RATIO * max_base_widths[baseline_rows][owner[1:]]
        is_wide: Bools = (arm_edges[1:] - arm_edges[:-1] > min_widths) | (owner[1:] != owner[:-1])
        has_narrow_panel: Bools = np.bincount(owner[1:][~is_wide], minlength=len(u))[owner] > 0
        owner, arm_edges = owner[has_narrow_panel], arm_edges[has_narrow_panel]
    window_start, window_end = (end[baseline_rows[owner]] for end in baseline.window)
    arm_edges = np.clip(arm_edges, window_start, window_end)
    panels = make_panels(np.append(baseline_owner, owner), np.append(baseline_edges, arm_edges))

    def evaluate_integrands(pair: Ints, x: Floats) -> Floats:
        arm_x, rates = _shift_positions(
            x, baseline_anchor.take(pair), arm_anchor.take(pair), scale, u[pair]
        )
        values = _compute_smooth_cdf(arm, np.tile(arm_rows[pair], len(x)), arm_x, rates, scale)
        return values * baseline.compute_position_density(baseline_rows[pair], x)

    noise = np.full(len(u), _NOISE)
    integrals = integrate(
        evaluate_integrands, *panels, tolerance=_TOLERANCE, noise=noise, floor=1.0
    )
    return integrals.compute_totals()


def _gather_breakpoints(densities: SmoothDensities, rows: Ints) -> tuple[Ints, Floats]:
    """Return the breakpoints of all `rows`: each one's index into `rows`, and its position."""
    breakpoint_rows, x = densities.breakpoints
    start = breakpoint_rows.searchsorted(rows)
    owner, index = expand_ranges(start, breakpoint_rows.searchsorted(rows, side="right") - start)
    return owner, x[index]


def _compute_smooth_cdf(
    densities: SmoothDensities, rows: Ints, x: Floats, rates: Rate, scale: ContrastScale
) -> Floats:
    """Return both tails and the density of g at `rates`, whose positions are `x`.

    `rows` has an entry for each element of `x.ravel()`. The result has shape (3, *x.shape).
    """
    values: Floats = np.reshape(densities.compute_cdf(rows, x.ravel()), (3, *x.shape))
    values[2] *= np.fmin(_compute_logit_jacobian(rates, scale), _MAX_JACOBIAN)
    return values


def _sum_smooth_cdf_at_baseline_points(pairs: ArmPairs, scale: ContrastScale, u: Floats) -> Floats:
    """Sum the tails and density of the arm's smooth part over baseline points, shape (3, pairs)."""
    arm, baseline, arm_rows, baseline_rows = pairs
    if not arm.smooth:
        return np.zeros((3, len(u)))
    rows = arm_rows.repeat(len(baseline.points))
    shifted = _shift_rates(Rate.from_probability(baseline.points), scale, u[:, None])
    rates = Rate(shifted.p.ravel(), shifted.q.ravel())
    x = arm.smooth.anchor.take(rows).logit_distance_to(rates)
    values = _compute_smooth_cdf(arm.smooth, rows, x, rates, scale)
    values = values.reshape(3, len(u), -1)
    weights: Floats = baseline.weights[baseline_rows]
    sums: Floats = np.vecdot(values, weights)
    return sums * arm.smooth_weight[arm_rows]


def _sum_tails_at_baseline_points(
    pairs: ArmPairs, scale: ContrastScale, u: Floats, inclusive: bool
) -> Floats:
    """Sum the whole arm's two tails over the baseline's point masses, shape (2, pairs)."""
    arm, baseline, arm_rows, baseline_rows = pairs
    points, shifts = np.broadcast_arrays(baseline.points, u[:, None])
    # These rates are not clipped, so that one above 1 is not tied with a point mass at 1.
    rates: Floats = points + shifts
    is_tie_below: Bools = np.full(rates.shape, inclusive)
    if scale != "difference":
        rates = _shift_rates(Rate.from_probability(points), scale, shifts).p
        if scale == "ratio":
            unclipped: Floats = points * np.exp(shifts)
            rates = np.where(rates == 1, unclipped, rates)
        # No shift moves the rate 0, nor the odds of 1. Two arms at such a point have a ratio of 1.
        is_fixed: Bools = (points == 0) | ((points == 1) & (scale == "odds ratio"))
        is_tie_below = np.where(is_fixed & (shifts != 0), shifts > 0, inclusive)
    tails: Floats = np.empty((2, *rates.shape))
    for includes_tie in np.unique(is_tie_below).tolist():
        mask = is_tie_below == includes_tie
        rows, cuts = arm_rows[mask.nonzero()[0]], rates[mask]
        infinity = np.full(len(cuts), np.inf)
        tails[0][mask] = arm.compute_probability(rows, -infinity, cuts, True, includes_tie)
        tails[1][mask] = arm.compute_probability(rows, cuts, infinity, not includes_tie, True)
    sums: Floats = np.vecdot(tails, baseline.weights[baseline_rows])
    return sums
