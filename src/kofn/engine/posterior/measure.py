"""The engine's representation of any distribution of a rate: smooth pieces and point masses."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from kofn.core.intervals import POINT_TOLERANCE
from kofn.engine.posterior.mesh import STANDARD_PRECISION
from kofn.engine.posterior.pieces import Pieces, make_beta_pieces
from kofn.numerics.arrays import Bools, Floats, Ints, ignore_float_errors
from kofn.numerics.rates import Rate

_POINTS_PER_UPDATE_COST = 32  # reweighting this many points costs as much as integrating one piece
_POINTS_PER_LOOKUP_COST = 16  # evaluating a cdf at this many points also costs one piece
_EMPTY = np.empty(0)


class Measure:
    """A finite measure on [0, 1], not necessarily normalised: pieces plus point masses."""

    pieces: Pieces | None
    """The smooth part, sorted by lower bound. Pieces may overlap."""
    points: Floats
    """The rates p of the point masses, distinct and ascending."""
    log_weights: Floats
    """The log mass of each point."""
    beta_shapes: tuple[float, float] | None = None
    """The shapes a and b of a `BetaMeasure`, to which closed forms apply."""

    def __init__(
        self, pieces: Pieces | None = None, points: Floats = _EMPTY, log_weights: Floats = _EMPTY
    ) -> None:
        self.pieces, self.points, self.log_weights = pieces, points, log_weights

    @classmethod
    @ignore_float_errors
    def from_points(cls, points: Floats, log_weights: Floats) -> Measure:
        """Create point masses from `points` in any order, summing the weights of duplicates."""
        if not len(points):
            return cls()
        order: Ints = points.argsort(kind="stable")
        distinct, starts = np.unique(points[order], return_index=True)
        summed: Floats = np.logaddexp.reduceat(log_weights[order], starts)
        return cls(None, distinct, summed)

    @classmethod
    def from_mixture(cls, components: Sequence[Measure], log_weights: Floats) -> Measure:
        """Create the sum Σ exp(log_weights)·components."""
        terms = [
            (component, log_weight)
            for component, log_weight in zip(components, log_weights, strict=True)
            if log_weight > -np.inf
        ]
        points: Floats = np.concatenate([component.points for component, _ in terms])
        point_logs: list[Floats] = [component.log_weights + scale for component, scale in terms]
        discrete = cls.from_points(points, np.concatenate(point_logs))
        smooth = [component.pieces.scale(scale) for component, scale in terms if component.pieces]
        if not smooth:
            return discrete
        pieces = Pieces.concatenate(smooth)
        pieces = pieces.take(pieces.lower.p.argsort(kind="stable"))
        return cls(pieces, discrete.points, discrete.log_weights)

    @ignore_float_errors
    def restrict(self, lower: float, upper: float) -> Measure:
        """Return the part in [lower, upper], unnormalised. Anchors don't move, even if outside."""
        pieces = None
        if self.pieces:
            bounds = Rate.from_probability(lower), Rate.from_probability(upper)
            restricted, kept = self.pieces.restrict(*bounds)
            pieces = restricted if len(kept) else None
        inside = slice(
            self.count_points_below(lower, inclusive=False),
            self.count_points_below(upper, inclusive=True),
        )
        return Measure(pieces, self.points[inside], self.log_weights[inside])

    def drop_pieces(self) -> Measure:
        """Return the point masses alone, unnormalised."""
        return Measure(None, self.points, self.log_weights)

    def count_pieces(self) -> int:
        """Return the number of pieces, without building a `BetaMeasure`'s."""
        if self.beta_shapes:
            return 1
        return len(self.pieces.a) if self.pieces else 0

    def count_overlaps(self) -> Ints:
        """Return the number of pieces that cover the rate just above each distinct lower bound."""
        if self.count_pieces() <= 1 or not self.pieces:
            return np.array([self.count_pieces()])
        lower: Floats = self.pieces.lower.p
        upper: Floats = np.sort(self.pieces.upper.p)
        starts: Floats = np.unique(lower)
        return lower.searchsorted(starts, side="right") - upper.searchsorted(starts, side="right")

    def count_points_below(self, rates: Floats | float, *, inclusive: bool) -> Ints:
        """Count the points below each rate, and those within `POINT_TOLERANCE` if `inclusive`."""
        margin = 1 + POINT_TOLERANCE if inclusive else 1 - POINT_TOLERANCE
        side: Literal["left", "right"] = "right" if inclusive else "left"
        limits: Floats = np.multiply(rates, margin)
        counts: Ints = self.points.searchsorted(limits, side=side)
        return np.asarray(counts)

    def snap_to_points(self, rates: Floats) -> Floats:
        """Replace each of `rates` that is within `POINT_TOLERANCE` of a point by that point."""
        if not len(self.points):
            return rates
        count_below = self.count_points_below(rates, inclusive=False)
        count_through = self.count_points_below(rates, inclusive=True)
        return np.where(count_through > count_below, self.points[count_through - 1], rates)

    def compute_endpoint_measure(self) -> Measure:
        """Create a measure with a point mass at every bound of a piece, for `snap_to_points`."""
        bounds = np.append(self.pieces.lower.p, self.pieces.upper.p) if self.pieces else _EMPTY
        return Measure.from_points(bounds, np.zeros(len(bounds)))

    def has_mass(self) -> bool:
        """Return whether there is a piece, or a point with a positive weight."""
        return bool(self.pieces or (self.log_weights > -np.inf).any())

    def allows_counts(self, k: Floats | Ints | float, m: Floats | Ints | float) -> Bools | np.bool_:
        """Return whether k successes and m failures have a positive probability.

        The result is the scalar True, whatever the shape of `k`, if any mass lies inside (0, 1).
        """
        if self.pieces:
            return np.True_
        is_interior: Bools = (self.points > 0) & (self.points < 1)
        if (self.log_weights[is_interior] > -np.inf).any():
            return np.True_
        support: Floats = self.points[self.log_weights > -np.inf]
        is_possible_at_zero = np.equal(k, 0) & (0 in support)
        is_possible_at_one = np.equal(m, 0) & (1 in support)
        return np.asarray(is_possible_at_zero | is_possible_at_one)

    def find_gap_starts(self) -> Floats:
        """Return the lower end, in p, of each gap between pieces."""
        if not self.pieces:
            return np.empty(0)
        covered_to: Floats = np.maximum.accumulate(self.pieces.upper.p)[:-1]
        return covered_to[covered_to < self.pieces.lower.p[1:]]

    def estimate_cost(self) -> int:
        """Return the cost of one update, in units of the cost of integrating one piece."""
        return self.count_pieces() + math.ceil(len(self.points) / _POINTS_PER_UPDATE_COST)

    def estimate_integration_cost(self) -> int:
        """Return the cost of integrating a function against the measure, in the same units.

        Pieces more than `STANDARD_PRECISION.depth` below the highest log density are not counted.
        """
        piece_count = self.count_pieces()
        if piece_count > 1 and self.pieces:
            logs = self.pieces.log_at_anchor
            piece_count = int(np.count_nonzero(logs > logs.max() - STANDARD_PRECISION.depth))
        return piece_count + len(self.points) // _POINTS_PER_LOOKUP_COST


class BetaMeasure(Measure):
    """Beta(a, b). Most uses need only `beta_shapes`, so its piece is built on first use."""

    def __init__(self, a: float, b: float) -> None:
        self.beta_shapes, self.points, self.log_weights = (a, b), _EMPTY, _EMPTY

    @cached_property
    def pieces(self) -> Pieces:  # type: ignore[override]
        """The one normalised piece."""
        shapes: Floats = np.array(self.beta_shapes)[:, None]
        return make_beta_pieces(*shapes)
