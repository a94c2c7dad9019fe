"""A batch of smooth densities, each a sum of pieces: their masses, moments, cdfs and values."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kofn.core.errors import AccuracyError
from kofn.core.messages import Option
from kofn.engine.posterior.factors import PolynomialKernel
from kofn.engine.posterior.measure import Measure
from kofn.engine.posterior.mesh import (
    STANDARD_PRECISION,
    Extent,
    Precision,
    estimate_rounding_noise,
    integrate_pieces,
)
from kofn.engine.posterior.piece_index import PAIR_CHUNK_SIZE, PieceIndex
from kofn.engine.posterior.pieces import Pieces, make_unnormalised_beta_pieces
from kofn.numerics.arrays import Bools, Floats, Ints, ignore_float_errors
from kofn.numerics.chunks import map_chunks
from kofn.numerics.quadrature import Antiderivative, Panels, make_dyadic_edges
from kofn.numerics.ragged import (
    compute_exclusive_sums,
    expand_ranges,
    find_argmax_by_owner,
    find_owner_starts,
    find_run_starts,
    sort_unique_pairs,
)
from kofn.numerics.rates import MAX_LOGIT, Rate

_MAX_PIECES_WITH_OWN_EDGES = 2  # per row; with more, breakpoints are merged on a dyadic grid
_MAX_FIT_ERROR = 1e-9  # the documented accuracy
_MAX_ROUNDING_SLOPE = 1e-12  # a smaller slope at p = 0 or 1 is rounding, and the limit is finite
# The distance between the sort keys of consecutive pieces. It keeps them disjoint for steps below
# sinh(64) base widths.
_KEY_SPACING = 128.0


class SmoothDensities:
    """One normalised density for each row, integrated on construction.

    A position x is the log odds relative to the row's `anchor`. Only the live pieces, those with
    enough mass to affect the variance, are integrated. The others still count in the log density
    and in far tails. Methods that take `rows` and `x` evaluate them pairwise.
    """

    pieces: Pieces
    """The pieces of all rows, scaled so that each row integrates to 1."""
    row: Ints
    """Shape (piece,). The row of each piece."""
    extent: Extent
    """Shape (piece,)."""
    row_count: int
    """The number of rows."""
    row_starts: Ints
    """Shape (row + 1,). The index of each row's first piece, then the number of pieces."""
    anchor: Rate
    """Shape (row,). The peak of the row's heaviest piece."""
    log_mass: Floats
    """Shape (row,). The log of the row's integral before normalisation."""
    live: Ints
    """The indices of the live pieces, ascending."""
    live_row: Ints
    """Shape (live piece,)."""
    live_extent: Extent
    """Shape (live piece,)."""
    live_row_starts: Ints
    """Shape (row + 1,). The index in `live` of each row's first live piece, then their number."""
    weight: Floats
    """Shape (live piece,). The probability of each."""
    noise: Floats
    """Shape (live piece,). The relative rounding error of each one's density."""
    panels: Panels
    """The result of `integrate_pieces`. Owners are indices in `live`, and edges are steps."""

    @ignore_float_errors
    def __init__(
        self, pieces: Pieces, row: Ints, precision: Precision = STANDARD_PRECISION
    ) -> None:
        """Integrate and normalise each row.

        Args:
            pieces: Anchored at their peaks, and sorted by row and then by lower bound.
            row: The row of each piece. Every row from 0 to the last must have a piece.
            precision: The depth and tolerance of the quadrature.
        """
        self.row, self.row_count = row, int(row[-1]) + 1
        self.row_starts = find_owner_starts(row, self.row_count)
        self.extent = Extent.from_pieces(pieces)
        heaviest, self.live = self._select_live_pieces(pieces, precision)
        self.anchor = pieces.anchor.take(heaviest)
        if len(self.live) == len(row):
            live_pieces, self.live_extent = pieces, self.extent
            self.live_row, self.live_row_starts = row, self.row_starts
        else:
            live_pieces, self.live_extent = pieces.take(self.live), self.extent.take(self.live)
            self.live_row = row[self.live]
            self.live_row_starts = find_owner_starts(self.live_row, self.row_count)
        self.noise = estimate_rounding_noise(live_pieces, self.live_extent)
        self.panels = integrate_pieces(live_pieces, self.live_extent, self.noise, precision)
        self._piece_integrals = self.panels.compute_totals()  # (moment, live piece)

        log_at_row_anchor: Floats = pieces.log_at_anchor[heaviest]
        log_relative: Floats = pieces.log_at_anchor - log_at_row_anchor[row]
        relative: Floats = np.exp(log_relative[self.live])
        log_total: Floats = np.log(self._sum_by_row(relative * self._piece_integrals[0]))
        self.log_mass = log_at_row_anchor + log_total
        self.pieces = pieces._replace(log_at_anchor=log_relative - log_total[row])
        self._density_at_anchor: Floats = np.exp(self.pieces.log_at_anchor[self.live])
        self.weight = self._density_at_anchor * self._piece_integrals[0]

    @classmethod
    @ignore_float_errors
    def from_measures(
        cls, measures: Sequence[Measure], precision: Precision = STANDARD_PRECISION
    ) -> SmoothDensities:
        """Create one row from the pieces of each measure, which must have at least one.

        If all are Beta distributions, their pieces are built together and left unnormalised, which
        is faster. `log_mass` is then not that of the measures.
        """
        piece_counts = [measure.count_pieces() for measure in measures]
        row: Ints = np.arange(len(measures)).repeat(piece_counts)
        shapes = [measure.beta_shapes for measure in measures]
        if all(shapes):
            return cls(make_unnormalised_beta_pieces(*np.array(shapes).T), row, precision)
        pieces = Pieces.concatenate([measure.pieces for measure in measures if measure.pieces])
        return cls(pieces.reanchor(), row, precision)

    @cached_property
    def offset_and_variance(self) -> tuple[Floats, Floats]:
        """Each row's mean of p, as an offset from its anchor, and its variance of p.

        The pieces are combined by the law of total variance.
        """
        mean, mean_square = self._piece_integrals[1:] / self._piece_integrals[0]
        row_anchor = self.anchor.take(self.live_row)
        piece_offset: Floats = self.pieces.anchor.take(self.live).subtract(row_anchor) + mean
        offset = self._sum_by_row(self.weight * piece_offset)
        between: Floats = np.square(piece_offset - offset[self.live_row])
        within: Floats = mean_square - mean * mean
        return offset, self._sum_by_row(self.weight * (within + between))

    @cached_property
    @ignore_float_errors
    def piece_positions(self) -> Floats:
        """The position of each piece's anchor."""
        if len(self.row) == self.row_count:
            return np.zeros(self.row_count)
        return self.anchor.take(self.row).logit_distance_to(self.pieces.anchor)

    @cached_property
    @ignore_float_errors
    def bounds(self) -> tuple[Floats, Floats]:
        """The positions of each piece's lower and upper bounds, which may be infinite."""
        anchor, pieces = self.anchor.take(self.row), self.pieces
        return anchor.logit_distance_to(pieces.lower), anchor.logit_distance_to(pieces.upper)

    @cached_property
    def panel_spans(self) -> tuple[Ints, Floats, Floats]:
        """Each panel's row, and the positions of its left and right edges."""
        origin: Floats = self.piece_positions[self.live][self.panels.owner]
        row: Ints = self.live_row[self.panels.owner]
        return row, origin + self.panels.left, origin + self.panels.right

    @cached_property
    def panel_mass(self) -> Floats:
        """The probability of each panel."""
        integrals: Floats = self.panels.integrals[0]
        return integrals * self._density_at_anchor[self.panels.owner]

    @cached_property
    def window(self) -> tuple[Floats, Floats]:
        """The lowest and the highest position that each row's panels cover."""
        row, left, right = self.panel_spans
        starts = find_run_starts(row)
        lower: Floats = np.minimum.reduceat(left, starts)
        upper: Floats = np.maximum.reduceat(right, starts)
        return lower, upper

    @cached_property
    def breakpoints(self) -> tuple[Ints, Floats]:
        """Sorted (row, position) pairs, as an initial mesh for integrating against each density.

        They are the panels' edges. With many pieces, those are rounded to a dyadic grid so that
        overlapping pieces share them, and the pieces' bounds are added.
        """
        row, left, right = self.panel_spans
        if len(self.live) <= _MAX_PIECES_WITH_OWN_EDGES * self.row_count:
            return sort_unique_pairs(np.tile(row, 2), np.append(left, right))
        edges = make_dyadic_edges(left, right - left)
        all_rows: Ints = np.arange(self.row_count)
        owners: list[Ints] = [row] * len(edges) + [self.row, self.row, all_rows, all_rows]
        row = np.concatenate(owners)
        x: Floats = np.concatenate([*edges, *self.bounds, *self.window])
        x = np.clip(x, self.window[0][row], self.window[1][row])
        return sort_unique_pairs(row, x)

    @cached_property
    def position_moments(self) -> tuple[Floats, Floats, Floats]:
        """Each row's mean, standard deviation and skewness of x. The last is clipped to [−1, 1]."""
        row, left, right = self.panel_spans
        midpoint: Floats = 0.5 * (left + right)
        half_width: Floats = 0.5 * (right - left)
        # Each panel's moments about its midpoint, then about 0 by the binomial theorem.
        local_moments = self.panels.compute_local_moments()
        m1: Floats = local_moments[0] * half_width
        m2: Floats = local_moments[1] * half_width * half_width
        m3: Floats = local_moments[2] * half_width * half_width * half_width
        raw_moments: list[Floats] = [
            midpoint + m1,
            midpoint * (midpoint + 2 * m1) + m2,
            midpoint * (midpoint * (midpoint + 3 * m1) + 3 * m2) + m3,
        ]
        weighted: Floats = self.panel_mass * raw_moments
        mean, mean_square, mean_cube = np.add.reduceat(weighted, find_run_starts(row), axis=1)
        variance: Floats = mean_square - mean * mean
        sd: Floats = np.sqrt(variance)
        skewness: Floats = (mean_cube - mean * (mean_square + 2 * variance)) / (variance * sd)
        skewness = np.maximum(skewness, -1)
        skewness = np.minimum(skewness, 1)
        return mean, sd, skewness

    def gather_pieces(self, rows: Ints) -> tuple[Pieces, Ints]:
        """Return all the pieces of each of `rows` in turn, and each piece's index in `rows`."""
        query, piece = expand_ranges(
            self.row_starts[rows], self.row_starts[rows + 1] - self.row_starts[rows]
        )
        return self.pieces.take(piece), query

    def check_fit_error(self) -> None:
        """Raise `AccuracyError` if a row has mass where a user's function was fitted poorly."""
        for factor in self.pieces.factors:
            if isinstance(factor, PolynomialKernel):
                mean_errors = self._sum_by_row(factor.fit_error[self.live] * self.weight)
                if (error := float(mean_errors.max())) > _MAX_FIT_ERROR:
                    raise AccuracyError(
                        "accuracy-not-reached",
                        t"The posterior has mass where the prior's density function underflows or "
                        t"loses precision: its relative error is about {error:.1g}, and the limit "
                        t"is {_MAX_FIT_ERROR:g}. Give Density a {Option('logpdf')} that is "
                        t"accurate there, or use built-in families, in a Mixture if necessary.",
                        values=[error, _MAX_FIT_ERROR],
                    )

    def compute_cdf(self, rows: Ints, x: Floats) -> tuple[Floats, ...]:
        """Return P(position < x), P(position > x), and the density of the position at `x`.

        The accuracy is absolute. The `tails` module gives relative accuracy.
        """
        return map_chunks(self._panel_cdf, self._panel_cdf.chunk_size, rows, x)

    def compute_position_density(self, rows: Ints, x: Floats) -> Floats:
        """Return the density of the position at `x`, of shape (..., len(rows)), inside `window`."""
        # With one piece per row, the piece's formula is faster than its interpolating polynomials.
        if len(self.row) == self.row_count:
            return np.exp(self.pieces.take(rows).compute_log_density(x))
        flat_rows: Ints = np.resize(rows, x.size)
        return self.compute_cdf(flat_rows, x.ravel())[2].reshape(x.shape)

    def compute_log_rate_density(self, rows: Ints, x: Floats) -> tuple[Floats, ...]:
        """Return the log density of p at the position `x`, and its slope and curvature by x.

        At a jump, these are the limits from above. At x = ±inf, the log density is its limit.
        """
        return map_chunks(self._evaluate_log_rate_density, self._piece_index.chunk_size, rows, x)

    @cached_property
    def _panel_cdf(self) -> _PanelCdf:
        return _PanelCdf(self, self._density_at_anchor)

    @cached_property
    def _piece_index(self) -> PieceIndex:
        return PieceIndex(self.row, self.row_starts, *self.bounds)

    @cached_property
    def _rate_pieces(self) -> Pieces:
        return self.pieces.to_rate_densities()

    def _sum_by_row(self, values: Floats) -> Floats:
        """Sum `values`, of shape (..., live piece), over each row's pieces."""
        return np.add.reduceat(values, self.live_row_starts[:-1], axis=-1)

    def _select_live_pieces(self, pieces: Pieces, precision: Precision) -> tuple[Ints, Ints]:
        """Return the indices of each row's heaviest piece, and of all the live pieces.

        A piece's mass is estimated as its peak density times its decay length. It is live if that,
        times its leverage on the variance, is within `precision.depth` of the heaviest, in logs.
        """
        if len(self.row) == self.row_count:
            return self.row, self.row
        decay_length, (p, q) = self.extent.decay_length, pieces.anchor
        log_mass: Floats = pieces.log_at_anchor + np.log(decay_length)
        heaviest = find_argmax_by_owner(log_mass, self.row, self.row_starts)
        reference: Ints = heaviest[self.row]
        # A piece far from the heaviest contributes more to the variance than to the mass. A nearly
        # flat one, as from a tiny Beta shape, has a mass of about its decay length squared, and can
        # extend anywhere.
        width_in_p: Floats = p * q * self.extent.base_width
        separation: Floats = np.abs(p - p[reference])
        is_flat: Bools = decay_length > self.extent.base_width
        distance: Floats = np.where(is_flat, decay_length, separation + width_in_p)
        squared_distance: Floats = np.square(distance / width_in_p[reference])
        log_leverage: Floats = np.log1p(squared_distance)
        log_leverage += np.log1p(decay_length)
        is_live: Bools = log_mass + log_leverage > log_mass[reference] - precision.depth
        return heaviest, is_live.nonzero()[0]

    @ignore_float_errors
    def _evaluate_log_rate_density(self, rows: Ints, x: Floats) -> tuple[Floats, Floats, Floats]:
        """Compute one chunk of `compute_log_rate_density`. Arrays are (candidate, position)."""
        piece, is_candidate = self._piece_index.find_pieces(rows, x)
        pieces = self._rate_pieces.take(piece)
        lower: Floats = self.bounds[0][piece]
        upper: Floats = self.bounds[1][piece]
        is_inside: Bools = is_candidate & (lower <= x) & ((x < upper) | (upper == np.inf))
        anchor_logit = pieces.anchor.logit()
        is_endpoint: Bools = np.isinf(x)
        step_to_endpoint: Floats = np.sign(x) * MAX_LOGIT - anchor_logit
        step: Floats = np.where(is_endpoint, step_to_endpoint, x - self.piece_positions[piece])
        log_density = pieces.compute_log_density(step)
        log_odds: Floats = np.clip(anchor_logit + step, -MAX_LOGIT, MAX_LOGIT)
        slope, curvature = pieces.compute_slope_and_curvature(Rate.from_logit(log_odds))
        # At p = 0 or 1, a density that is still rising or falling has the limit infinity or 0.
        has_slope: Bools = np.abs(slope) > _MAX_ROUNDING_SLOPE
        log_density = np.where(is_endpoint & has_slope, slope * x, log_density)
        log_density = np.where(is_inside, log_density, -np.inf)
        if len(piece) == 1:
            return log_density[0], np.where(is_inside, slope, 0.0)[0], curvature[0]
        return _sum_log_densities(log_density, slope, curvature)


def _sum_log_densities(
    log_density: Floats, slope: Floats, curvature: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the log, slope and curvature of a sum of densities over the first axis.

    With w as each term's fraction of the sum, the slope is s = Σ w·slope, and the curvature is
    Σ w·(curvature − (slope − s)²).
    """
    maximum: Floats = log_density.max(axis=0)
    ratio: Floats = np.exp(log_density - maximum)
    ratio = np.where(log_density == maximum, 1.0, ratio)  # the maximum may be infinite
    total: Floats = ratio.sum(axis=0)
    fraction: Floats = np.where(log_density > -np.inf, ratio / total, 0.0)
    contributes: Bools = fraction > 0
    slope = np.where(contributes, slope, 0.0)
    curvature = np.where(contributes, curvature, 0.0)
    total_slope: Floats = (fraction * slope).sum(axis=0)
    squared_deviation: Floats = np.square(slope - total_slope)
    total_curvature: Floats = (fraction * (curvature - squared_deviation)).sum(axis=0)
    return maximum + np.log(total), total_slope, total_curvature


class _PanelCdf:
    """Evaluates `SmoothDensities.compute_cdf` as whole panels' masses plus one partial integral."""

    def __init__(self, smooth: SmoothDensities, density_at_anchor: Floats) -> None:
        panels, live, mass = smooth.panels, smooth.live, smooth.panel_mass
        panel_starts = find_owner_starts(panels.owner, len(live))
        mass_before, mass_after = compute_exclusive_sums(mass, panels.owner, panel_starts)
        # The mass of a panel's piece below and above the panel's left edge.
        self._mass_around_left_edge: Floats = np.array([mass_before, mass_after + mass])
        origin, extent = smooth.piece_positions[live], smooth.live_extent
        first_step: Floats = panels.left[panel_starts[:-1]]
        last_step: Floats = panels.right[panel_starts[1:] - 1]
        self._piece_constants: Floats = np.array([origin, first_step, last_step, extent.base_width])
        self._panel_keys = _make_panel_keys(
            panels.owner, panels.left, extent.base_width[panels.owner]
        )
        self._antiderivative = Antiderivative(panels, density_at_anchor[panels.owner])
        self._index, self.chunk_size = None, PAIR_CHUNK_SIZE
        if len(live) > smooth.row_count:
            bounds = origin + extent.lower, origin + extent.upper
            self._index = PieceIndex(smooth.live_row, smooth.live_row_starts, *bounds)
            self._excluded_weights = self._index.sum_excluded_weights(smooth.weight)
            self.chunk_size = self._index.chunk_size

    def __call__(self, rows: Ints, x: Floats) -> tuple[Floats, ...]:
        if self._index is None:  # each row has one live piece, whose index is the row's
            sums = self._evaluate_pieces(rows, x)
        else:
            candidates, is_candidate = self._index.find_pieces(rows, x)
            sums = (self._evaluate_pieces(candidates, x) * is_candidate).sum(axis=1)
            sums[:2] += self._excluded_weights.take(candidates[-1], axis=1)
        sums = np.maximum(sums, 0.0)
        return tuple(sums)

    def _evaluate_pieces(self, piece: Ints, x: Floats) -> Floats:
        """Return each live piece's mass below `x`, mass above it and density, stacked."""
        origin, first_step, last_step, base_width = self._piece_constants.take(piece, axis=1)
        step: Floats = x - origin
        clipped_step: Floats = np.maximum(step, first_step)
        clipped_step = np.minimum(clipped_step, last_step)
        keys = _make_panel_keys(piece, clipped_step, base_width)
        panel: Ints = self._panel_keys.searchsorted(keys.ravel(), side="right") - 1
        results: Floats = np.empty((3, piece.size))
        partial_mass, results[2] = self._antiderivative(panel, clipped_step.ravel())
        around_edge: Floats = self._mass_around_left_edge.take(panel, axis=1)
        below_edge: Floats = around_edge[0]
        above_edge: Floats = around_edge[1]
        below: Floats = results[0]
        above: Floats = results[1]
        np.add(below_edge, partial_mass, out=below)
        np.subtract(above_edge, partial_mass, out=above)
        # Outside its panels, a piece has no density, and no mass on the outer side.
        conditions: list[Bools] = [step > first_step, step < last_step, step == clipped_step]
        is_nonzero: Bools = np.array(conditions)
        return results.reshape(is_nonzero.shape) * is_nonzero


def _make_panel_keys(piece: Ints, step: Floats, base_width: Floats) -> Floats:
    """Return floats that sort by `piece` and then by `step`.

    Rounding can misorder a step only next to a panel's edge, where either panel is accurate.
    """
    compressed_step: Floats = np.arcsinh(step / base_width)
    return compressed_step + _KEY_SPACING * piece
