"""A batch of distributions with point masses and a smooth part: moments, cdfs and quantiles."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from kofn.engine.posterior import tails
from kofn.engine.posterior.measure import Measure
from kofn.engine.posterior.smooth import SmoothDensities
from kofn.engine.summary_options import PROBABILITY_TOLERANCE
from kofn.numerics.arrays import EPSILON, TINY, Bools, Floats, Ints, SortKeys, ignore_float_errors
from kofn.numerics.ragged import make_sort_keys
from kofn.numerics.rates import Rate
from kofn.numerics.roots import find_first_true
from kofn.numerics.special import normalise_log_weights

_EMPTY_MEASURE = Measure()
_MAX_CDF_ERROR = 1e-10  # a generous bound on the absolute error of `SmoothDensities.compute_cdf`


class DistributionRows:
    """One normalised distribution for each row. All rows have their point masses at the same rates.

    Methods that take `rows` evaluate one query per entry, and their other arrays are parallel
    to it. Rates given as floats are p.
    """

    smooth: SmoothDensities | None
    """The smooth part of each row, normalised by itself."""
    points: Floats
    """The rates of the point masses, ascending."""
    weights: Floats
    """Shape (row, point). The probability of each point mass."""
    log_weights: Floats
    """Its logarithm, which stays finite where the probability underflows."""
    smooth_weight: Floats
    """Shape (row,). The probability of the smooth part."""
    log_smooth_weight: Floats
    """Its logarithm."""

    def __init__(
        self,
        smooth: SmoothDensities | None,
        layout: Measure = _EMPTY_MEASURE,
        log_weights: Floats | None = None,
    ) -> None:
        """Combine a smooth part with point masses.

        Args:
            smooth: The smooth part, if there is one.
            layout: Gives the rates of the points, and any gaps between pieces. Its weights are
                ignored.
            log_weights: Shape (row, point + 1). The unnormalised log weights of the points and,
                last, of the smooth part. None means that there is only the smooth part.
        """
        self.smooth, self.points, self._layout = smooth, layout.points, layout
        if log_weights is None:
            assert smooth
            log_weights, self._log_total = np.zeros((smooth.row_count, 1)), smooth.log_mass
        else:
            log_weights, self._log_total = normalise_log_weights(log_weights)
        self.log_weights, self.log_smooth_weight = log_weights[:, :-1], log_weights[:, -1]
        self.weights = np.exp(self.log_weights)
        self.smooth_weight = np.exp(self.log_smooth_weight)

    @staticmethod
    def from_measures(measures: Sequence[Measure]) -> DistributionRows:
        """Create one row for each normalised measure.

        The measures must have the same points, and either all or none must have pieces.
        """
        first = measures[0]
        smooth = SmoothDensities.from_measures(measures) if first.count_pieces() else None
        if not len(first.points):
            return DistributionRows(smooth)
        point_logs = [measure.log_weights for measure in measures]
        smooth_logs: Floats = smooth.log_mass if smooth else np.full(len(measures), -np.inf)
        log_weights: Floats = np.column_stack([point_logs, smooth_logs])
        return DistributionRows(smooth, first.drop_pieces(), log_weights)

    def estimate_row_cost(self) -> int:
        """Return the mean cost of a row, in the units of `Measure.estimate_integration_cost`."""
        piece_count = -(-len(self.smooth.live) // self.smooth.row_count) if self.smooth else 1
        return piece_count + self._layout.drop_pieces().estimate_integration_cost()

    def to_measure(self) -> Measure:
        """Return the first row as a normalised measure, which can serve as a prior."""
        pieces = None
        if self.smooth:
            pieces, _ = self.smooth.gather_pieces(np.zeros(1, dtype=np.int64))
            pieces = pieces.scale(self.log_smooth_weight[0])
        return Measure(pieces, self.points, self.log_weights[0])

    def mean(self) -> Rate:
        """Return each row's mean."""
        origin, offset, _ = self._moments
        return Rate(origin.p + offset, origin.q - offset).normalise()

    def std(self) -> Floats:
        """Return each row's standard deviation."""
        return self._moments[2]

    def support(self) -> tuple[float, float]:
        """Return the smallest and the largest rate in the first row's support."""
        rates: Floats = self.points[self.log_weights[0] > -np.inf]
        if self.smooth:
            pieces = self.smooth.pieces.take(np.arange(self.smooth.row_starts[1]))
            rates = np.concatenate([rates, pieces.lower.p, pieces.upper.p])
        return float(rates.min()), float(rates.max())

    @ignore_float_errors
    def compute_log_density(self, rows: Ints, rates: Floats) -> Floats:
        """Return the log density of p at `rates` in [0, 1], leaving out the point masses."""
        if not self.smooth:
            return np.full(len(rates), -np.inf)
        x = self.smooth.anchor.take(rows).logit_distance_to(Rate.from_probability(rates))
        log_density = self.smooth.compute_log_rate_density(rows, x)[0]
        # Pieces are half-open, but the support includes its upper ends.
        is_upper_bound: Bools = np.isin(rates, self.smooth.pieces.upper.p)
        at_end: Ints = ((log_density == -np.inf) & is_upper_bound).nonzero()[0]
        if len(at_end):
            previous_float: Floats = np.nextafter(x, -np.inf)
            is_infinite: Bools = np.isinf(x)
            just_below: Floats = np.where(is_infinite, x, previous_float)[at_end]
            log_density[at_end] = self.smooth.compute_log_rate_density(rows[at_end], just_below)[0]
        return log_density + self.log_smooth_weight[rows]

    def compute_probability(
        self,
        rows: Ints,
        lower: Floats,
        upper: Floats,
        includes_lower: bool = True,
        includes_upper: bool = True,
    ) -> Floats:
        """Return the probability between `lower` and `upper`, which may lie outside [0, 1].

        A bound within `POINT_TOLERANCE` of a point mass counts as equal to it.
        """
        result: Floats = np.zeros(len(rows))
        if len(self.points):
            start = self._layout.count_points_below(lower, inclusive=not includes_lower)
            stop = self._layout.count_points_below(upper, inclusive=includes_upper)
            stop = np.maximum(stop, start)
            result += self._sum_point_weights(rows, start, stop)
        if self.smooth:
            bounds = self._snap_and_clip_rates(lower), self._snap_and_clip_rates(upper)
            result += self.smooth_weight[rows] * tails.compute_probability(
                self.smooth, rows, *bounds
            )
        return np.minimum(result, 1.0)

    @ignore_float_errors
    def compute_quantile(self, rows: Ints, level: Rate) -> Rate:
        """Return the smallest rate at which the cdf reaches each `level`, which is in (0, 1).

        The result is the first knot whose cdf reaches the level, unless the smooth part reaches
        the level before that knot. In that case it is a quantile of the smooth part, at the level
        that remains after the points on either side are subtracted.
        """
        if self.smooth and not len(self._knots):
            return tails.compute_quantile(self.smooth, rows, level.logit())
        knot_count = len(self._knots)
        first_knot = self._find_first_knot(rows, apply_level_tolerance(level))
        knot: Ints = np.minimum(first_knot, knot_count - 1)
        result: Floats = self._knots[knot]
        if not self.smooth:
            return Rate.from_probability(result)

        cdf_before: Floats = self._approximate_knot_cdf[0][rows, knot]
        is_close: Bools = np.abs(cdf_before - level.p) < _MAX_CDF_ERROR
        close: Ints = is_close.nonzero()[0]
        cdf_before[close] = self._compute_knot_cdf(rows[close], knot[close], "left")
        tail: Floats = np.minimum(level.p, level.q)
        is_reached_earlier: Bools = cdf_before > level.p + PROBABILITY_TOLERANCE * tail

        points_below_knots: Ints = self.points.searchsorted(self._knots)
        points_below: Ints = np.append(points_below_knots, len(self.points))[first_knot]
        prefix, suffix = self._cumulative_weights
        remainder = Rate(level.p - prefix[rows, points_below], level.q - suffix[rows, points_below])
        is_between_knots: Bools = (first_knot == knot_count) | is_reached_earlier
        query: Ints = (is_between_knots & (remainder.p > 0) & (remainder.q > 0)).nonzero()[0]
        level_logit = remainder.take(query).logit()
        result[query] = tails.compute_quantile(self.smooth, rows[query], level_logit).p
        return Rate.from_probability(result)

    @cached_property
    @ignore_float_errors
    def _moments(self) -> tuple[Rate, Floats, Floats]:
        """Each row's origin (a rate near its mean), its mean's offset from that, and its sd."""
        if self.smooth and not len(self.points):
            offset, variance = self.smooth.offset_and_variance
            return self.smooth.anchor, offset, np.sqrt(variance)
        origin = Rate.from_probability(self.points[self.weights.argmax(axis=1)])
        smooth_offset = smooth_variance = np.zeros(len(self.smooth_weight))
        if self.smooth:
            origin = origin.replace_where(self.smooth_weight > 0.5, self.smooth.anchor)
            offset_from_anchor, smooth_variance = self.smooth.offset_and_variance
            smooth_offset = self.smooth.anchor.subtract(origin) + offset_from_anchor
        point_offsets = Rate.from_probability(self.points).subtract(origin.to_column())
        offset = np.vecdot(self.weights, point_offsets)
        offset += self.smooth_weight * smooth_offset

        # The variance can underflow where the sd doesn't. So the sd is computed as the scaled
        # Euclidean norm of the terms √weight·|deviation|.
        root_weights: Floats = np.exp(0.5 * self.log_weights)
        deviations: Floats = np.abs(point_offsets - offset[:, None])
        point_terms: Floats = root_weights * deviations
        root_smooth_weight: Floats = np.exp(0.5 * self.log_smooth_weight)
        smooth_mean_square: Floats = smooth_variance + (smooth_offset - offset) ** 2
        smooth_term: Floats = root_smooth_weight * np.sqrt(smooth_mean_square)
        scale: Floats = np.maximum(point_terms.max(axis=1), TINY)
        point_terms /= scale[:, None]
        sum_of_squares: Floats = np.vecdot(point_terms, point_terms)
        point_norm: Floats = scale * np.sqrt(sum_of_squares)
        sd: Floats = np.hypot(point_norm, smooth_term)
        return origin, offset, sd

    @cached_property
    def _cumulative_weights(self) -> tuple[Floats, Floats]:
        """The sums of `weights[:, :i]` and of `weights[:, i:]`, each as (row, i)."""
        prefix, suffix = np.zeros((2, len(self.weights), len(self.points) + 1))
        self.weights.cumsum(axis=1, out=prefix[:, 1:])
        self.weights[:, ::-1].cumsum(axis=1, out=suffix[:, -2::-1])
        return prefix, suffix

    @cached_property
    def _weight_before(self) -> Floats:
        """The sums of `weights[:, :i]`, taken from the suffix sums where those are smaller."""
        prefix, suffix = self._cumulative_weights
        from_suffix: Floats = (1 - self.smooth_weight)[:, None] - suffix
        return np.where(prefix < 0.5, prefix, from_suffix)

    @cached_property
    def _knots(self) -> Floats:
        """The rates at which the cdf jumps or becomes flat: points, and the starts of gaps."""
        gap_starts = self._layout.find_gap_starts()
        return np.union1d(self.points, gap_starts) if len(gap_starts) else self.points

    @cached_property
    def _approximate_knot_cdf(self) -> tuple[Floats, SortKeys]:
        """The cdf around every knot, to within `_MAX_CDF_ERROR`.

        The limits from the left are (row, knot). The values at the knots are flattened into sort
        keys of row and cdf.
        """
        row_count, knot_count = len(self.smooth_weight), len(self._knots)
        flat_index: Ints = np.arange(row_count * knot_count)
        row, knot = np.divmod(flat_index, knot_count)
        smooth_cdf: Floats = np.zeros((row_count, 1))
        if self.smooth:
            rates = Rate.from_probability(self._knots[knot])
            x = self.smooth.anchor.take(row).logit_distance_to(rates)
            smooth_cdf = self.smooth.compute_cdf(row, x)[0].reshape(row_count, -1)
            smooth_cdf = np.maximum.accumulate(smooth_cdf, axis=1)  # monotone despite rounding
            smooth_cdf *= self.smooth_weight[:, None]
        points_below: Ints = self.points.searchsorted(self._knots)
        points_through: Ints = self.points.searchsorted(self._knots, side="right")
        cdf_before: Floats = smooth_cdf + self._weight_before[:, points_below]
        cdf_at: Floats = smooth_cdf + self._weight_before[:, points_through]
        return cdf_before, make_sort_keys(row, cdf_at.ravel())

    def _snap_and_clip_rates(self, rates: Floats) -> Rate:
        """Snap `rates` to the point masses, and clip them to [0, 1]."""
        clipped: Floats = np.clip(self._layout.snap_to_points(rates), 0, 1)
        return Rate.from_probability(clipped)

    def _sum_point_weights(self, rows: Ints, start: Ints, stop: Ints) -> Floats:
        """Return the sums of `weights[row, start:stop]`, without subtracting cumulative sums."""
        _, suffix = self._cumulative_weights
        result: Floats = np.where(start == 0, self._weight_before[rows, stop], suffix[rows, start])
        interior: Ints = ((start > 0) & (stop < len(self.points))).nonzero()[0]
        if len(interior):
            ranges: Ints = np.array([start[interior], stop[interior]])
            flat_ranges: Ints = ranges + rows[interior] * len(self.points)
            sums: Floats = np.add.reduceat(self.weights.ravel(), flat_ranges.T.ravel())[::2]
            is_nonempty: Bools = stop[interior] > start[interior]
            sums = np.where(is_nonempty, sums, 0.0)
            result[interior] = sums
        return result

    def _find_first_knot(self, rows: Ints, min_cdf: Floats) -> Ints:
        """Return the index of the first knot with a cdf of at least `min_cdf`, or the knot count.

        The approximate cdf brackets the index, and the accurate one decides within the bracket.
        """

        def search_approximate_cdf(cdf: Floats) -> Ints:
            flat_index: Ints = self._approximate_knot_cdf[1].searchsorted(make_sort_keys(rows, cdf))
            return flat_index - rows * len(self._knots)

        def is_reached(knot: Ints, query: Ints) -> Bools:
            return self._compute_knot_cdf(rows[query], knot, "right") >= min_cdf[query]

        if not self.smooth:
            return search_approximate_cdf(min_cdf)
        lower = search_approximate_cdf(min_cdf - _MAX_CDF_ERROR)
        upper = search_approximate_cdf(min_cdf + _MAX_CDF_ERROR)
        return find_first_true(is_reached, lower, upper)

    def _compute_knot_cdf(self, rows: Ints, knot: Ints, side: Literal["left", "right"]) -> Floats:
        """Return the cdf's limit from `side` at each knot, with relative accuracy.

        In a far tail, each value costs an integration.
        """
        rates: Floats = self._knots[knot]
        result: Floats = self._weight_before[rows, self.points.searchsorted(rates, side)]
        if self.smooth and len(rows):
            bounds = Rate.from_probability(np.zeros(len(rows))), Rate.from_probability(rates)
            result += self.smooth_weight[rows] * tails.compute_probability(
                self.smooth, rows, *bounds
            )
        return result


def apply_level_tolerance(level: Rate) -> Floats:
    """Return the smallest cdf that counts as reaching `level`.

    The margin is `PROBABILITY_TOLERANCE` of the smaller tail, plus the rounding error of the level.
    """
    tail: Floats = np.minimum(level.p, level.q)
    return level.p - PROBABILITY_TOLERANCE * tail - 2 * EPSILON * level.p
