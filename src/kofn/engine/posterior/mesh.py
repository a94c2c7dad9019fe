"""Quadrature of each piece on its own geometric mesh, centred on its peak.

The mesh scales with the piece, so no peak is too narrow to be sampled. Every coordinate here is a
step: log odds relative to the piece's anchor, which must be its peak.
"""

from typing import NamedTuple

import numpy as np

from kofn.engine.posterior.pieces import Pieces
from kofn.numerics.arrays import EPSILON, Bools, Floats, Ints
from kofn.numerics.quadrature import Panels, bisect_panels, integrate
from kofn.numerics.ragged import expand_ranges


class Precision(NamedTuple):
    """How far out and how finely a density is integrated."""

    depth: float
    """The mesh ends where the log density is this far below its peak."""
    tolerance: float
    """The estimated error allowed in a panel, relative to the piece. True errors are smaller."""
    bisect_first: bool = False
    """Whether to bisect the initial panels unevaluated, because all would fail `tolerance`."""


STANDARD_PRECISION = Precision(depth=29.0, tolerance=1e-10)
"""Gives probabilities to about 1e-13, absolute."""
FINE_PRECISION = Precision(depth=44.0, tolerance=1e-17, bisect_first=True)
"""Gives tail probabilities to about 1e-19, absolute."""

# The fall in log density over one decay length. It corresponds to four sds of a normal density, for
# which two panels per side are enough.
_DECAY = 8.3
# In log odds. The rate p has poles at ±πi, which slow convergence on wider panels.
_MAX_BASE_WIDTH = 4.0
# The relative rounding error of a panel's error estimate, which sums 24 rounded values with large
# weights.
_MIN_NOISE = 1e-13
# Shape (doubling, side, 1): the multiples of a distance that one call probes for the mesh's ends.
_PROBE_MULTIPLES = 2.0 ** np.arange(3)[:, None, None] * [[-1.0], [1.0]]
# Moments are integrated only over whole panels, which is far more accurate than the estimate.
_TOLERANCE_FACTORS = np.array([[1.0], [1e4], [1e4]])


class Extent(NamedTuple):
    """The bounds and length scales of each piece, as steps from its anchor."""

    lower: Floats
    upper: Floats
    decay_length: Floats
    """The distance over which the log density falls by `_DECAY`, at most the piece's width."""
    base_width: Floats
    """The width of each of the two panels adjacent to the anchor."""

    @classmethod
    def from_pieces(cls, pieces: Pieces) -> Extent:
        """Compute the extent of `pieces`, which must be anchored at their peaks.

        The decay length d solves |slope|·d + curvature·d²/2 = `_DECAY` at the anchor. The slope
        matters where the peak is at a bound.
        """
        anchor = pieces.anchor
        slope, curvature = pieces.compute_slope_and_curvature(anchor)
        if pieces.is_bounded():
            lower = anchor.logit_distance_to(pieces.lower)
            upper = anchor.logit_distance_to(pieces.upper)
        else:
            lower, upper = pieces.lower.p - np.inf, pieces.upper.p + np.inf
        curvature = np.maximum(curvature, 0.0)
        discriminant: Floats = slope * slope + 2 * _DECAY * curvature
        root: Floats = np.sqrt(discriminant)
        steepness: Floats = np.abs(slope)
        decay_length: Floats = 2 * _DECAY / (steepness + root)
        width: Floats = upper - lower
        decay_length = np.minimum(decay_length, width)
        base_width: Floats = np.minimum(decay_length, _MAX_BASE_WIDTH)
        return cls(lower, upper, decay_length, base_width)

    def take(self, index: Ints) -> Extent:
        """Return the extent of the pieces at `index`."""
        return Extent._make(field[index] for field in self)


def integrate_pieces(pieces: Pieces, extent: Extent, noise: Floats, precision: Precision) -> Panels:
    """Integrate f, f·offset and f·offset² over each piece, which is the panels' owner.

    Here f is the density divided by that at the anchor, and the offset is p minus the anchor's.
    `noise` is from `estimate_rounding_noise`.
    """

    def evaluate_moments(owner: Ints, steps: Floats) -> Floats:
        log_change, offset = pieces.take(owner).compute_log_change(steps)
        values: Floats = np.empty((3, *steps.shape))
        density: Floats = values[0]
        first_moment: Floats = values[1]
        second_moment: Floats = values[2]
        np.exp(log_change, out=density)
        np.multiply(density, offset, out=first_moment)
        np.multiply(first_moment, offset, out=second_moment)
        return values

    return integrate(
        evaluate_moments,
        *_make_initial_panels(pieces, extent, precision),
        tolerance=precision.tolerance * _TOLERANCE_FACTORS,
        noise=noise,
    )


def estimate_rounding_noise(pieces: Pieces, extent: Extent) -> Floats:
    """Return the relative rounding error of each piece's density, one base width from its anchor.

    It is proportional to the two terms that cancel in `Pieces.compute_log_change`.
    """
    p, q = pieces.anchor
    exponent: Floats = np.where(p > q, pieces.b, pieces.a)
    smaller: Floats = np.minimum(p, q)
    terms_per_step: Floats = exponent + (pieces.a + pieces.b) * smaller
    return _MIN_NOISE + 8 * EPSILON * terms_per_step * extent.base_width


def _make_initial_panels(
    pieces: Pieces, extent: Extent, precision: Precision
) -> tuple[Ints, Floats, Floats]:
    """Return panels with edges at 0, ±1, ±2, ±4, ... base widths, clipped to each piece."""
    count_below, count_above = 1 + _count_outer_panels(pieces, extent, precision.depth)
    owner, panel_number = expand_ranges(-count_below, count_below + count_above)
    # Edge number j is at sign(j)·2^(|j| − 1) base widths. The shape is (left or right, panel).
    edge_numbers: Ints = np.array([panel_number, panel_number + 1])
    signs: Ints = np.sign(edge_numbers)
    exponents: Ints = np.abs(edge_numbers) - 1
    signed_widths: Floats = signs * extent.base_width[owner]
    edges: Floats = np.ldexp(signed_widths, exponents)
    edges = np.maximum(edges, extent.lower[owner])
    edges = np.minimum(edges, extent.upper[owner])
    left, right = edges
    nonempty: Ints = (right > left).nonzero()[0]
    panels = owner[nonempty], left[nonempty], right[nonempty]
    return bisect_panels(*panels) if precision.bisect_first else panels


def _count_outer_panels(pieces: Pieces, extent: Extent, depth: float, doublings: int = 0) -> Ints:
    """Count the panels needed beyond 2^`doublings` base widths, as (below or above, piece).

    A panel is needed if its inner edge is inside the piece, and the log density there is within
    `depth` of the peak after allowing for its leverage on the variance.
    """
    steps: Floats = _PROBE_MULTIPLES * (extent.base_width * 2.0**doublings)
    log_change, offset = pieces.compute_log_change(steps)
    # A distant tail contributes more to the variance than to the mass.
    width_in_p: Floats = pieces.anchor.p * pieces.anchor.q * extent.base_width
    squared_distance: Floats = np.square(offset / width_in_p)
    log_leverage: Floats = np.log1p(squared_distance)
    is_inside: Bools = (steps > extent.lower) & (steps < extent.upper)
    is_needed: Bools = (log_change + log_leverage > -depth) & is_inside
    counts: Ints = is_needed.astype(np.int64).sum(axis=0)
    unfinished: Ints = (is_needed[-1, 0] | is_needed[-1, 1]).nonzero()[0]
    if len(unfinished):
        counts[:, unfinished] += _count_outer_panels(
            pieces.take(unfinished),
            extent.take(unfinished),
            depth,
            doublings + len(_PROBE_MULTIPLES),
        )
    return counts
