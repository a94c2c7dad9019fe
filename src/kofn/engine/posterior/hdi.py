"""Highest-density regions: the heaviest point masses, then a superlevel set of the density of p.

Reference: Hyndman, Computing and graphing highest density regions (1996).
"""

from typing import NamedTuple

import numpy as np

from kofn.engine.posterior.mesh import FINE_PRECISION
from kofn.engine.posterior.modes import Extrema
from kofn.engine.posterior.rows import DistributionRows
from kofn.engine.posterior.smooth import SmoothDensities
from kofn.engine.posterior.tails import FAR_TAIL
from kofn.engine.summary_options import PROBABILITY_TOLERANCE
from kofn.numerics.arrays import Bools, Floats, Ints, SortKeys, ignore_float_errors
from kofn.numerics.ragged import expand_ranges, make_sort_keys, sum_by_owner
from kofn.numerics.rates import Rate
from kofn.numerics.roots import FINAL_STEP_TOLERANCE, find_roots
from kofn.numerics.special import approximate_probit

_ROUNDING_ERROR = 1e-14  # the absolute error of a log density near 10, or of a sum over panels
# A larger relative error in a region's mass indicates that the density is constant at the height (a
# plateau).
_MAX_MASS_ERROR = 1e-9
_PLATEAU_TOLERANCE = 2e-13  # a log density this close to the height counts as equal to it
# The largest change in log density over one step tolerance. On a steeper slope, a short Newton step
# doesn't imply convergence.
_MAX_CHANGE_PER_FINAL_STEP = 1e-3
_TIE_DECIMALS = 11  # log weights that agree to this many decimal places count as equal


class RegionIntervals(NamedTuple):
    """Closed intervals of p, sorted by row and then by lower end."""

    row: Ints
    lower: Floats
    upper: Floats


@ignore_float_errors
def compute_hdi(batch: DistributionRows, level: float) -> tuple[RegionIntervals, Floats]:
    """Return the smallest region of each row that has a probability of at least `level`.

    Returns:
        The regions' intervals, and each row's probability, which point masses can make greater
        than `level`.
    """
    is_selected = _select_heaviest_points(batch, level)
    mass: Floats = (batch.weights * is_selected).sum(axis=1)
    parts = [_make_point_intervals(batch, is_selected)]
    rows: Ints = (mass < level * (1 - PROBABILITY_TOLERANCE)).nonzero()[0]
    if batch.smooth and len(rows):
        smooth_weight: Floats = batch.smooth_weight[rows]
        smooth_level = Rate((level - mass[rows]) / smooth_weight, (1 - level) / smooth_weight)
        smooth = batch.smooth
        if smooth_level.q.min() < FAR_TAIL:
            smooth = SmoothDensities(smooth.pieces, smooth.row, FINE_PRECISION)
        row, lower, upper = find_densest_intervals(smooth, rows, smooth_level)
        parts.append(RegionIntervals(row, lower.p, upper.p))
        mass[rows] = level
    mass = np.minimum(mass, 1.0)
    return _merge_intervals(parts), mass


@ignore_float_errors
def find_densest_intervals(
    smooth: SmoothDensities, rows: Ints, level: Rate
) -> tuple[Ints, Rate, Rate]:
    """Find the superlevel set {p: density > height} that has the probability `level`.

    Newton's method solves log(mass outside the set) = log(1 − level) for the log height.

    Args:
        smooth: The densities.
        rows: The rows to solve, ascending.
        level: The probability for each of `rows`.

    Returns:
        The row, the lower end and the upper end of each interval.
    """
    extrema = Extrema(smooth)

    def compute_residual(log_height: Floats, active: Ints) -> tuple[Floats, Floats]:
        region = _SuperlevelSet(extrema, rows[active], log_height)
        residual: Floats = np.log(region.outside_mass / level.q[active])
        return residual, region.outside_mass_slope / region.outside_mass

    # The mass outside is at most the height, since p spans an interval of length 1.
    min_log_height: Floats = np.log(level.q) - 1
    max_log_height: Floats = np.maximum.reduceat(extrema.log_density, extrema.row_starts[:-1])[rows]
    # The start is exact for a normal curve.
    upper_level_logit: Floats = np.log((1 + level.p) / level.q)
    z = approximate_probit(upper_level_logit)
    log_at_anchor = smooth.compute_log_rate_density(rows, np.zeros(len(rows)))[0]
    residual_scale: Floats = np.minimum(level.p, 0.5)
    log_height = find_roots(
        compute_residual,
        log_at_anchor - 0.5 * z * z,
        min_log_height,
        max_log_height,
        tolerance=_ROUNDING_ERROR,
        residual=FINAL_STEP_TOLERANCE * residual_scale,
    )
    region = _SuperlevelSet(extrema, rows, log_height)
    query, lower, upper = region.compute_intervals()

    mass_error: Floats = np.abs(region.outside_mass / level.q - 1)
    on_plateau: Ints = (mass_error > _MAX_MASS_ERROR * level.p + _ROUNDING_ERROR).nonzero()[0]
    if not len(on_plateau):
        return rows[query], lower, upper
    is_solved: Bools = ~np.isin(query, on_plateau)
    parts = [RegionIntervals(rows[query[is_solved]], lower.p[is_solved], upper.p[is_solved])]
    for index in on_plateau:
        one_row = slice(index, index + 1)
        parts.append(_split_plateau(extrema, rows[one_row], log_height[one_row], level.q[index]))
    merged = _merge_intervals(parts)
    return merged.row, Rate.from_probability(merged.lower), Rate.from_probability(merged.upper)


def _select_heaviest_points(batch: DistributionRows, level: float) -> Bools:
    """Return a mask, as (row, point), of the fewest points whose weights reach `level`.

    Ties go to the points nearest the mean. If all the points fall short, all are selected.
    """
    distance: Floats = np.abs(batch.points - batch.mean().p[:, None])
    rounded_logs: Floats = np.round(batch.log_weights, _TIE_DECIMALS)
    order: Ints = np.lexsort((distance, -rounded_logs), axis=1)
    weights: Floats = np.take_along_axis(batch.weights, order, axis=1)
    weight_before: Floats = weights.cumsum(axis=1) - weights
    is_needed: Bools = (weight_before < level * (1 - PROBABILITY_TOLERANCE)) & (weights > 0)
    is_selected: Bools = np.empty_like(is_needed)
    np.put_along_axis(is_selected, order, is_needed, axis=1)
    return is_selected


def _make_point_intervals(batch: DistributionRows, is_selected: Bools) -> RegionIntervals:
    """Return the selected points as intervals. With no smooth part, adjacent points share one."""
    is_first, is_last = is_selected.copy(), is_selected.copy()
    if not batch.smooth:
        is_first[:, 1:] &= ~is_selected[:, :-1]
        is_last[:, :-1] &= ~is_selected[:, 1:]
    row, first = is_first.nonzero()
    _, last = is_last.nonzero()
    return RegionIntervals(row, batch.points[first], batch.points[last])


def _merge_intervals(parts: list[RegionIntervals]) -> RegionIntervals:
    """Return the union of `parts` in each row, joining intervals that overlap or touch."""
    row, lower, upper = (np.concatenate(field) for field in zip(*parts, strict=True))
    order: Ints = make_sort_keys(row, lower).argsort()
    row, lower = row[order], lower[order]
    running_maximum: SortKeys = np.maximum.accumulate(make_sort_keys(row, upper[order]))
    covered_to: Floats = running_maximum.imag
    starts_row: Bools = row[1:] != row[:-1]
    follows_gap: Bools = lower[1:] > covered_to[:-1]
    is_first: Bools = np.append(True, starts_row | follows_gap)
    is_last: Bools = np.roll(is_first, -1)
    return RegionIntervals(row[is_first], lower[is_first], covered_to[is_last])


class _SuperlevelSet:
    """For each query, the intervals in which its row's log density of p exceeds a height."""

    outside_mass: Floats
    """Shape (query,). The probability outside the intervals."""
    outside_mass_slope: Floats
    """Its derivative by the log height: Σ density/|slope| over the intervals' ends."""

    def __init__(self, extrema: Extrema, rows: Ints, log_height: Floats) -> None:
        self._extrema, self._rows = extrema, rows
        knot_counts: Ints = np.diff(extrema.row_starts)[rows]
        query, knot = expand_ranges(extrema.row_starts[rows], knot_counts)
        # An interval is a run of knots above the height, within one query.
        is_above: Bools = extrema.log_density[knot] > log_height[query]
        is_first_knot: Bools = np.append(True, query[1:] != query[:-1])
        is_last_knot: Bools = np.roll(is_first_knot, -1)
        is_previous_above: Bools = np.roll(is_above, 1)
        is_next_above: Bools = np.roll(is_above, -1)
        run_first: Ints = (is_above & (is_first_knot | ~is_previous_above)).nonzero()[0]
        run_last: Ints = (is_above & (is_last_knot | ~is_next_above)).nonzero()[0]
        self._query: Ints = query[run_first]

        # These arrays list all the lower ends, then all the upper ends. An end lies between its
        # run's outermost knot and the next knot in `direction`, or else at p = 0 or 1.
        outermost: Ints = np.append(run_first, run_last)
        end_query: Ints = query[outermost]
        direction: Ints = np.repeat([-1, 1], len(run_first))
        self._x: Floats = direction * np.inf
        slope: Floats = np.full(len(direction), np.inf)
        is_at_endpoint: Bools = np.append(is_first_knot[run_first], is_last_knot[run_last])
        interior: Ints = (~is_at_endpoint).nonzero()[0]
        self._x[interior], slope[interior] = self._find_crossings(
            knot[outermost[interior]], direction[interior], log_height[end_query[interior]]
        )
        below, above, density = extrema.smooth.compute_cdf(rows[end_query], self._x)
        self.outside_mass = self._sum_outside_mass(below, above)
        self.outside_mass_slope = sum_by_owner(end_query, density / np.abs(slope), len(rows))

    def compute_intervals(self) -> tuple[Ints, Rate, Rate]:
        """Return each interval's query (its index in `rows`), lower end and upper end."""
        rows: Ints = self._rows[self._query]
        lower, upper = (self._extrema.convert_to_rates(rows, x) for x in np.split(self._x, 2))
        return self._query, lower, upper

    def _sum_outside_mass(self, below: Floats, above: Floats) -> Floats:
        """Sum the gaps around each query's intervals, given the mass below and above each end.

        Unlike 1 minus the mass inside, this stays accurate when it is small.
        """
        interval_count, query_count = len(self._query), len(self._rows)
        has_previous: Bools = np.append(False, self._query[1:] == self._query[:-1])[:interval_count]
        has_next: Bools = np.roll(has_previous, -1)
        # Each interval counts the gap before it, and a query's last also counts the tail after it.
        below_previous: Floats = np.roll(below[interval_count:], 1)
        below_gap: Floats = np.where(has_previous, below_previous, 0.0)
        final_tail: Floats = np.where(has_next, 0.0, above[interval_count:])
        gap_mass: Floats = below[:interval_count] - below_gap
        gap_mass += final_tail
        gap_mass = np.maximum(gap_mass, 0.0)
        interval_counts: Ints = np.bincount(self._query, minlength=query_count)
        return np.where(interval_counts, sum_by_owner(self._query, gap_mass, query_count), 1.0)

    def _find_crossings(
        self, knot: Ints, direction: Ints, log_height: Floats
    ) -> tuple[Floats, Floats]:
        """Find where the log density falls to `log_height`, between `knot` and `knot + direction`.

        Returns:
            The positions, and the slopes there. The slope at a jump is infinite.
        """
        extrema = self._extrema
        row: Ints = extrema.row[knot]
        inner: Floats = extrema.x[knot]
        outer: Floats = extrema.x[knot + direction]
        lower: Floats = np.minimum(inner, outer)
        upper: Floats = np.maximum(inner, outer)
        width: Floats = upper - lower
        scale: Floats = np.minimum(width, 1.0)
        tolerance: Floats = FINAL_STEP_TOLERANCE * scale
        slopes: Floats = np.empty(len(knot))

        def compute_residual(x: Floats, active: Ints) -> tuple[Floats, Floats]:
            log_density, slopes[active], _ = extrema.smooth.compute_log_rate_density(row[active], x)
            residual: Floats = direction[active] * (log_height[active] - log_density)
            slope: Floats = -direction[active] * slopes[active]
            # Next to a zero of the density, Newton steps are short although the root is far away.
            is_reliable: Bools = slope * tolerance[active] < _MAX_CHANGE_PER_FINAL_STEP
            return residual, np.where(is_reliable, slope, np.nan)

        # Start by linear interpolation, or from the midpoint if the outer density is 0.
        log_inner: Floats = extrema.log_density[knot]
        log_drop: Floats = log_inner - extrema.log_density[knot + direction]
        is_infinite: Bools = np.isinf(log_drop)
        fraction: Floats = np.where(is_infinite, 0.5, (log_inner - log_height) / log_drop)
        start: Floats = inner + (outer - inner) * fraction
        roots = find_roots(compute_residual, start, lower, upper, tolerance=tolerance)
        is_jump: Bools = np.nextafter(lower, np.inf) == upper
        roots = np.where(is_jump, upper, roots)
        return roots, np.where(is_jump, np.inf, slopes)


def _split_plateau(
    extrema: Extrema, row: Ints, log_height: Floats, outside_mass: float
) -> RegionIntervals:
    """Return one row's region where its density is constant at the height, so that it isn't unique.

    The region is the core, which is strictly above the height, plus the part of the plateau that
    is nearest to the core's centre.

    Args:
        extrema: The knots of the densities.
        row: Shape (1,). The row.
        log_height: Shape (1,). The log density of the plateau.
        outside_mass: The probability to leave outside the region.
    """
    margin: Floats = _PLATEAU_TOLERANCE * (1 + np.abs(log_height))
    core = _SuperlevelSet(extrema, row, log_height + margin)
    whole = _SuperlevelSet(extrema, row, log_height - margin)
    core_lower, core_upper = (ends.p for ends in core.compute_intervals()[1:])
    lower, upper = (ends.p for ends in whole.compute_intervals()[1:])
    if len(core_lower):
        centre = 0.5 * (core_lower[0] + core_upper[-1])
    else:
        centre = 0.5 * (lower[0] + upper[-1])

    # The plateau's length within a radius of the centre is piecewise linear, with these corners.
    corners: Floats = np.concatenate([[centre], lower, upper, core_lower, core_upper])
    radii: Floats = np.abs(corners - centre)
    radii.sort()
    windows: Floats = np.array([centre - radii, centre + radii])
    whole_lengths = _compute_overlap_lengths(lower, upper, windows)
    lengths: Floats = whole_lengths - _compute_overlap_lengths(core_lower, core_upper, windows)
    plateau_mass = core.outside_mass[0] - whole.outside_mass[0]
    fraction = np.nan_to_num((core.outside_mass[0] - outside_mass) / plateau_mass)
    radius: float = np.interp(fraction * lengths[-1], lengths, radii)

    lower = np.maximum(lower, centre - radius)
    upper = np.minimum(upper, centre + radius)
    is_nonempty: Bools = lower <= upper
    lower = np.append(lower[is_nonempty], core_lower)
    upper = np.append(upper[is_nonempty], core_upper)
    return RegionIntervals(np.full(len(lower), row[0]), lower, upper)


def _compute_overlap_lengths(lower: Floats, upper: Floats, windows: Floats) -> Floats:
    """Return the total length of the sorted, disjoint intervals that lies in each window.

    `windows` has shape (lower or upper end, window).
    """
    pairs: Floats = np.column_stack([lower, upper])
    ends: Floats = np.append(0.0, pairs)
    cumulative_lengths: Floats = np.append(0.0, (upper - lower).cumsum())
    length_below_ends: Floats = cumulative_lengths.repeat(2)[: len(ends)]
    length_below: Floats = np.interp(windows, ends, length_below_ends)
    lengths: Floats = length_below[1] - length_below[0]
    return lengths
