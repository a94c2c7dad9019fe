"""Several distributions on one shared log-odds axis, for integrals that involve all of them."""

from collections.abc import Sequence

import numpy as np

from kofn.core.intervals import POINT_TOLERANCE
from kofn.engine.posterior.measure import Measure
from kofn.engine.posterior.mesh import FINE_PRECISION
from kofn.engine.posterior.smooth import SmoothDensities
from kofn.numerics.arrays import EPSILON, Floats, Ints
from kofn.numerics.quadrature import make_dyadic_edges
from kofn.numerics.ragged import find_run_starts, sum_by_owner
from kofn.numerics.rates import Rate

_MIN_NOISE = 1e-12  # the relative rounding error in a product of a thousand cdfs
_NEGLIGIBLE_MASS = 1e-19  # the total probability, over all arms, of the panels that are dropped
_FULL_NOISE_WEIGHT = 1e-6  # a piece with a smaller weight has its noise scaled by weight/this
# With at most this many arms, the distribution of the best rate is nearly as wide as each arm's, so
# panels can be twice as wide.
_MAX_COARSE_ARMS = 3
_DEFAULT_ORIGIN = Rate.from_probability([0.5])  # for arms that have only point masses

# The rows of an arm's table of point-mass probabilities.
_BEFORE, _FROM, _AT = range(3)


class AlignedArms:
    """Normalised distributions on one axis. A *position* is the log odds minus those of `origin`.

    Args:
        measures: The distribution of each arm.
        smooth_probabilities: The probability of each arm's smooth part, shape (arms,).

    Attributes:
        origin: The narrowest peak of any arm, which is where positions need the most digits.
        lower: For each arm, the position below which its probability is negligible.
        upper: For each arm, the position above which its probability is negligible.
        noise: The relative rounding error of a product of the arms' cdfs and densities.
        points: The sorted positions of all point masses, merged within `POINT_TOLERANCE`.
    """

    def __init__(self, measures: Sequence[Measure], smooth_probabilities: Floats) -> None:
        self._smooth_probabilities = smooth_probabilities
        self._arm_count = len(smooth_probabilities)
        self.origin = _DEFAULT_ORIGIN
        self.lower: Floats = np.zeros(self._arm_count) + np.inf
        self.upper: Floats = np.zeros(self._arm_count) - np.inf
        self.noise = _MIN_NOISE
        self.points: Floats = np.empty(0)
        self._smooth: SmoothDensities | None = None
        self._point_tables: dict[int, Floats] = {}
        smooth_arms = [arm for arm, measure in enumerate(measures) if measure.count_pieces()]
        if smooth_arms:
            smooth_measures = [measures[arm] for arm in smooth_arms]
            smooth = SmoothDensities.from_measures(smooth_measures, FINE_PRECISION)
            self._add_smooth_parts(np.array(smooth_arms), smooth)
        if any(len(measure.points) for measure in measures):
            self._add_point_masses(measures)

    def compute_breakpoints(self) -> Floats:
        """Return unsorted panel edges, between which each arm is smooth and nearly resolved."""
        if not self._smooth:
            return self.points
        left, right = self._panel_edges
        width = (right - left) * (2 if self._arm_count <= _MAX_COARSE_ARMS else 1)
        edges = [make_dyadic_edges(left, width).ravel(), self.points]
        pieces = self._smooth.pieces
        if pieces.is_bounded():
            edges += [self.origin.logit_distance_to(end) for end in (pieces.lower, pieces.upper)]
        return np.concatenate(edges)

    def compute_cdf(self, x: Floats) -> Floats:
        """Return P(X < x), P(X > x) and the density at positions `x`, shape (3, arms, len(x))."""
        if not self._point_tables:
            return self._compute_smooth_cdf(x)
        result: Floats = np.zeros((3, self._arm_count, len(x)))
        if self._smooth:
            arms = self._smooth_arms
            result[:, arms] = self._compute_smooth_cdf(x) * self._smooth_probabilities[arms, None]
        first_not_below = self.points.searchsorted(x)
        first_above = self.points.searchsorted(x, side="right")
        for arm, table in self._point_tables.items():
            result[0, arm] += table[_BEFORE, first_not_below]
            result[1, arm] += table[_FROM, first_above]
        return result

    def get_point_probabilities(self, indices: Ints) -> Floats:
        """Return each arm's probability at `points[indices]`, shape (arms, len(indices))."""
        result: Floats = np.zeros((self._arm_count, len(indices)))
        for arm, table in self._point_tables.items():
            result[arm] = table[_AT, indices]
        return result

    def _add_smooth_parts(self, arms: Ints, smooth: SmoothDensities) -> None:
        """Set the origin, ranges and noise from `smooth`, whose row i belongs to `arms[i]`."""
        self._smooth, self._smooth_arms = smooth, arms
        base_width = smooth.live_extent.base_width
        narrowest = smooth.live[(base_width / smooth.weight).argmin(keepdims=True)]
        self.origin = smooth.pieces.anchor.take(narrowest)
        self._anchor_positions = self.origin.logit_distance_to(smooth.anchor)
        row, left, right = smooth.panel_spans
        kept = (smooth.panel_mass > _NEGLIGIBLE_MASS / len(row)).nonzero()[0]
        row = row[kept]
        shift = self._anchor_positions[row]
        left, right = left[kept] + shift, right[kept] + shift
        self._panel_edges = left, right
        row_starts = find_run_starts(row)
        self.lower[arms] = np.minimum.reduceat(left, row_starts)
        self.upper[arms] = np.maximum.reduceat(right, row_starts)
        # Away from the origin, the positions themselves have rounding error.
        centres = self._anchor_positions[smooth.live_row] + smooth.piece_positions[smooth.live]
        position_noise: Floats = 8 * EPSILON * np.abs(centres) / base_width
        noise_fraction: Floats = np.minimum(smooth.weight / _FULL_NOISE_WEIGHT, 1)
        self.noise += float(((smooth.noise + position_noise) * noise_fraction).max())

    def _add_point_masses(self, measures: Sequence[Measure]) -> None:
        """Set `points`, tabulate each arm's probabilities there, and extend the arms' ranges."""
        all_rates: Floats = np.concatenate([measure.points for measure in measures])
        rates: Floats = np.unique(all_rates)
        rates = rates[np.diff(rates, prepend=-1.0) > POINT_TOLERANCE * rates]
        self.points = self.origin.logit_distance_to(Rate.from_probability(rates))
        for arm, measure in enumerate(measures):
            if not len(measure.points):
                continue
            indices = rates.searchsorted(measure.points, side="right") - 1
            weights = sum_by_owner(indices, np.exp(measure.log_weights), len(rates))
            # The extra column serves positions above the last point.
            table = self._point_tables[arm] = np.zeros((3, len(weights) + 1))
            table[_BEFORE, 1:] = weights.cumsum()
            table[_FROM, :-1] = weights[::-1].cumsum()[::-1]
            table[_AT, :-1] = weights
            support = self.points[weights > 0]
            self.lower[arm] = support.min(initial=self.lower[arm])
            self.upper[arm] = support.max(initial=self.upper[arm])

    def _compute_smooth_cdf(self, x: Floats) -> Floats:
        """Return `compute_cdf` for the normalised smooth parts, shape (3, smooth arms, len(x))."""
        assert self._smooth
        rows = np.arange(self._smooth.row_count)
        row_positions = x - self._anchor_positions[:, None]
        values = self._smooth.compute_cdf(rows.repeat(len(x)), row_positions.ravel())
        return np.array(values).reshape(3, len(rows), -1)
