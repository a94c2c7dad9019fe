"""The local extrema of smooth densities of p, from which modes and HDIs are found."""

import numpy as np

from kofn.engine.posterior.smooth import SmoothDensities
from kofn.numerics.arrays import EPSILON, Bools, Floats, Ints, ignore_float_errors
from kofn.numerics.quadrature import make_panels
from kofn.numerics.ragged import find_owner_starts, sort_unique_pairs
from kofn.numerics.rates import MAX_LOGIT, Rate
from kofn.numerics.roots import FINAL_STEP_TOLERANCE, find_roots

_SAMPLE_FRACTIONS = np.linspace(0.0, 1.0, 11)[:, None]  # of a panel, so under half an sd apart
_TIE_TOLERANCE = 1e-10  # log densities that differ by less count as equal
# A smooth maximum is numerically flat over a short range of p. These bound that range, in sds.
_MAX_TIED_WIDTH = 0.05  # where its log density is tied
_MAX_ZERO_SLOPE_WIDTH = 1e-9  # where its slope rounds to 0
_MAX_ZERO_SLOPE_WIDTH_WITH_FACTORS = 1e-4  # the same, with the larger rounding errors of factors


class Extrema:
    """Knots along each row, between which the row's density of p is monotone.

    The knots are dense samples, plus the root of the slope wherever its sign changes between two.
    All arrays but the rows' start indices have shape (knot,), sorted by row and then by position.
    """

    row: Ints
    x: Floats
    """The position of each knot."""
    log_density: Floats
    """The log density of p."""
    slope: Floats
    """Its derivative by x, which is exactly 0 at a root."""
    row_starts: Ints
    """The index of each row's first knot, then the number of knots."""

    @ignore_float_errors
    def __init__(self, smooth: SmoothDensities) -> None:
        self.smooth = smooth
        row, x = _make_sample_positions(smooth)
        log_density, slope, _ = smooth.compute_log_rate_density(row, x)
        changes_sign: Bools = (slope[:-1] * slope[1:] < 0) & (row[:-1] == row[1:])
        before: Ints = changes_sign.nonzero()[0]
        after: Ints = before + 1
        root_row: Ints = row[before]
        sign: Floats = -np.sign(slope[before])  # makes the slope an increasing function

        def compute_signed_slope(position: Floats, active: Ints) -> tuple[Floats, Floats]:
            _, slope, curvature = smooth.compute_log_rate_density(root_row[active], position)
            return sign[active] * slope, -sign[active] * curvature

        left, right = x[before], x[after]
        scale: Floats = np.minimum(right - left, 1.0)
        tolerance: Floats = FINAL_STEP_TOLERANCE * scale
        start: Floats = 0.5 * (left + right)
        roots = find_roots(compute_signed_slope, start, left, right, tolerance=tolerance)
        log_density_at_roots = smooth.compute_log_rate_density(root_row, roots)[0]
        self.row = np.insert(row, after, root_row)
        self.x = np.insert(x, after, roots)
        self.log_density = np.insert(log_density, after, log_density_at_roots)
        self.slope = np.insert(slope, after, 0.0)
        self.row_starts = find_owner_starts(self.row, smooth.row_count)

    @ignore_float_errors
    def convert_to_rates(self, rows: Ints, x: Floats) -> Rate:
        """Convert positions to rates, snapping to a piece's bound if within rounding error."""
        rates, pieces = self.smooth.anchor.take(rows).shift_logit(x), self.smooth.pieces
        bounds: Floats = np.concatenate([pieces.lower.p, pieces.upper.p])
        bounds = np.unique(bounds)
        finite_x: Floats = np.nan_to_num(x, posinf=0, neginf=0)
        distance: Floats = np.abs(finite_x)
        smaller: Floats = np.minimum(rates.p, rates.q)
        rounding_error: Floats = 8 * EPSILON * (1 + distance) * smaller
        index: Ints = bounds.searchsorted(rates.p - rounding_error)
        index = np.minimum(index, len(bounds) - 1)
        nearest: Floats = bounds[index]
        is_at_bound: Bools = np.abs(nearest - rates.p) <= rounding_error
        return rates.replace_where(is_at_bound, Rate.from_probability(nearest))

    def find_mode(self) -> float:
        """Return the rate at which the first row's density is greatest, or NaN if not unique.

        It is 0 or 1 if the density is unbounded at that end only, and NaN if it is at both.
        """
        endpoints: Floats = np.array([-np.inf, np.inf])
        endpoint_rows: Ints = np.zeros(2, dtype=np.int64)
        at_endpoints = self.smooth.compute_log_rate_density(endpoint_rows, endpoints)[0]
        is_unbounded: Bools = at_endpoints == np.inf
        if is_unbounded.any():
            return np.nan if is_unbounded.all() else float(is_unbounded[1])

        knots = slice(self.row_starts[1])
        x, log_density, slope = self.x[knots], self.log_density[knots], self.slope[knots]
        tied: Ints = (log_density >= log_density.max() - _TIE_TOLERANCE).nonzero()[0]
        first, last = tied[0], tied[-1]
        has_separate_peaks = last - first >= len(tied)
        if has_separate_peaks or self._is_plateau(x[tied], slope[tied]):
            return np.nan
        if first == 0:
            position = -np.inf
        elif last == len(x) - 1:
            position = np.inf
        else:
            # Tied log densities differ by less than their rounding, but slopes keep their signs.
            falling: Ints = tied[slope[tied] <= 0]
            position = x[falling[0] if len(falling) else last]
        return float(self._convert_first_row_to_p(np.array([position]))[0])

    def _is_plateau(self, x: Floats, slope: Floats) -> bool:
        """Return whether the first row's tied knots `x` are too far apart for a smooth maximum."""
        rates = self._convert_first_row_to_p(x)
        sd: float = np.sqrt(self.smooth.offset_and_variance[1][0])
        max_zero_slope_width = _MAX_ZERO_SLOPE_WIDTH
        if self.smooth.pieces.factors:
            max_zero_slope_width = _MAX_ZERO_SLOPE_WIDTH_WITH_FACTORS
        zero_slope_rates: Floats = rates[slope == 0]
        if len(zero_slope_rates) > 2 and np.ptp(zero_slope_rates) > max_zero_slope_width * sd:
            return True
        return bool(np.ptp(rates) > _MAX_TIED_WIDTH * sd)

    def _convert_first_row_to_p(self, x: Floats) -> Floats:
        return self.convert_to_rates(np.zeros(len(x), dtype=np.int64), x).p


def _make_sample_positions(smooth: SmoothDensities) -> tuple[Ints, Floats]:
    """Return sorted (row, position) pairs that are dense enough to bracket every extremum.

    They lie across every panel, on both sides of every jump, at every piece's peak, and next to
    p = 0 and p = 1.
    """
    panel_row, left, right = make_panels(*smooth.breakpoints)
    across_panels: Floats = left + _SAMPLE_FRACTIONS * (right - left)
    bounds: Floats = np.concatenate(smooth.bounds)
    is_finite: Bools = np.isfinite(bounds)
    bound_row: Ints = np.tile(smooth.row, 2)[is_finite]
    bounds = bounds[is_finite]
    below_bounds: Floats = np.nextafter(bounds, -np.inf)
    all_rows: Ints = np.arange(smooth.row_count)
    anchor_logit = smooth.anchor.logit()
    groups: list[tuple[Ints, Floats]] = [
        (panel_row.repeat(len(_SAMPLE_FRACTIONS)), across_panels.T.ravel()),
        (bound_row, bounds),
        (bound_row, below_bounds),
        (smooth.row, smooth.piece_positions),
        (all_rows, -MAX_LOGIT - anchor_logit),
        (all_rows, MAX_LOGIT - anchor_logit),
    ]
    rows, positions = zip(*groups, strict=True)
    return sort_unique_pairs(np.concatenate(rows), np.concatenate(positions))
