"""Families with piecewise linear densities."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, override

import numpy as np
from numpy.typing import ArrayLike

from kofn.core import validation
from kofn.core.errors import InputError
from kofn.core.frozen import set_fields
from kofn.core.messages import Option
from kofn.core.text import pluralise
from kofn.distributions.base import Distribution
from kofn.distributions.beta import Beta
from kofn.distributions.limits import MAX_BINS
from kofn.distributions.serialization import format_call, format_list
from kofn.distributions.weights import normalise_weights
from kofn.engine.posterior.factors import LinearKernel
from kofn.engine.posterior.measure import BetaMeasure, Measure
from kofn.engine.posterior.pieces import Pieces
from kofn.numerics.arrays import Floats
from kofn.numerics.rates import Rate

_MIN_WIDTH = 1e-100  # a variance, the square of a width, must not underflow


@dataclass(frozen=True, eq=False, repr=False)
class Uniform(Distribution):
    """A flat density from `lower` to `upper`.

    >>> Uniform().update(7, 10).distribution
    <Beta: beta(8, 4)>
    """

    lower: float = 0.0
    upper: float = 1.0

    def __post_init__(self) -> None:
        lower, upper = _parse_support(self.lower, self.upper)
        set_fields(self, lower=lower, upper=upper)

    @cached_property
    @override
    def _beta_shapes(self) -> tuple[float, float] | None:
        return (1.0, 1.0) if (self.lower, self.upper) == (0, 1) else None

    @cached_property
    @override
    def _measure(self) -> Measure:
        if self._beta_shapes:
            return BetaMeasure(*self._beta_shapes)
        lower, upper = np.array([self.lower]), np.array([self.upper])
        return Measure(_make_flat_pieces(lower, upper, np.zeros(1)))

    @override
    def _format_prior_text(self) -> str:
        return "uniform" if self._beta_shapes else format_call("uniform", self.lower, self.upper)

    @override
    def _condition(self, k: float, n: float) -> Distribution:
        return Beta(1 + k, 1 + (n - k)) if self._beta_shapes else super()._condition(k, n)

    @override
    def _restrict(self, lower: float, upper: float) -> Uniform:
        return Uniform(max(lower, self.lower), min(upper, self.upper))


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Triangular(Distribution):
    """A density that rises linearly from `lower` to `mode`, and falls linearly to `upper`.

    >>> round(Triangular(0.1, 0.3, 0.8).mean(), 9)
    0.4
    """

    lower: float
    _mode: float  # `mode` is a method of every distribution
    upper: float

    def __init__(self, lower: float, mode: float, upper: float) -> None:
        lower, upper = _parse_support(lower, upper)
        mode = validation.check_probability(mode, "mode")
        if not lower <= mode <= upper:
            advice = " Give the lowest rate, the mode and the highest rate, in that order."
            raise validation.make_range_error("mode", f"from {lower:g} to {upper:g}", mode, advice)
        set_fields(self, lower=lower, _mode=mode, upper=upper)

    def __replace__(self, /, **changes: Any) -> Triangular:
        arguments = {"lower": self.lower, "mode": self._mode, "upper": self.upper}
        return Triangular(**arguments | changes)

    @override
    def mode(self) -> float:
        """Return the rate at the peak."""
        return self._mode

    @cached_property
    @override
    def _measure(self) -> Measure:
        # Each side is one piece, between the mode and the rate at which its density is 0.
        zeros: Floats = np.array([end for end in (self.lower, self.upper) if end != self._mode])
        lower: Floats = np.minimum(zeros, self._mode)
        upper: Floats = np.maximum(zeros, self._mode)
        log_mass: Floats = np.log((upper - lower) / (self.upper - self.lower))
        flat = _make_flat_pieces(lower, upper, log_mass)
        anchor_distance: Floats = np.abs(flat.anchor.subtract(Rate.from_probability(zeros)))
        anchor_over_mean_density: Floats = 2 * anchor_distance / (upper - lower)
        # A side whose density is 0 at p = 0 or 1 is a factor of p or 1 − p, so it adds 1 to a
        # shape, which is precise near that end. Its kernel is disabled by a direction of 0.
        directions: Floats = np.sign(self._mode - zeros) * (zeros % 1 > 0)
        kernel = LinearKernel(np.array([zeros, directions]))
        sides = flat._replace(a=flat.a + (zeros == 0), b=flat.b + (zeros == 1), factors=(kernel,))
        return Measure(sides.scale(np.log(anchor_over_mean_density)))

    @override
    def _format_prior_text(self) -> str:
        return format_call("triangular", self.lower, self._mode, self.upper)


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Histogram(Distribution):
    """A density that is flat within each bin.

    Attributes:
        edges: The bins' increasing edges, one more than there are bins.
        weights: The bins' probabilities, not their heights. Relative weights are normalised.

    >>> round(Histogram([0, 0.2, 1], [1, 1]).cdf(0.2), 9)
    0.5
    """

    edges: Floats
    weights: Floats
    _log_weights: Floats = field(init=False)

    def __init__(self, edges: ArrayLike, weights: ArrayLike) -> None:
        edges = validation.check_rates(edges, "edges", max_count=MAX_BINS + 1)
        if len(edges) < 2 or np.diff(edges).min() < _MIN_WIDTH:
            message = t"{Option('edges')} must be two or more strictly increasing rates."
            raise InputError("empty-range", message)
        weights, log_weights = normalise_weights(weights, len(edges) - 1, "bins between the edges")
        set_fields(self, edges=edges, weights=weights, _log_weights=log_weights)

    @cached_property
    @override
    def _measure(self) -> Measure:
        has_mass = self._log_weights > -np.inf
        lower, upper = self.edges[:-1][has_mass], self.edges[1:][has_mass]
        return Measure(_make_flat_pieces(lower, upper, self._log_weights[has_mass]))

    @override
    def _format_prior_text(self) -> str:
        return f"histogram({format_list(self.edges)}, {format_list(self.weights)})"

    @override
    def _describe(self) -> str:
        return f"a histogram of {pluralise(len(self.weights), 'bin')}"


def _parse_support(lower: float, upper: float) -> tuple[float, float]:
    """Validate `lower` and `upper` as rates, and return them as floats.

    Raises `InputError` unless `upper` exceeds `lower` by at least `_MIN_WIDTH`.
    """
    lower = validation.check_probability(lower, "lower")
    upper = validation.check_probability(upper, "upper")
    if upper - lower < _MIN_WIDTH:
        raise InputError(
            "empty-range",
            t"{Option('lower')} must be below {Option('upper')}, but they are {lower:g} and "
            t"{upper:g}. For one exact rate, use point(p).",
            values=[lower, upper],
        )
    return lower, upper


def _make_flat_pieces(lower: Floats, upper: Floats, log_mass: Floats) -> Pieces:
    """Create a piece that is flat in p for each range, anchored at its midpoint."""
    midpoint = Rate(0.5 * (lower + upper), 0.5 * ((1 - lower) + (1 - upper)))
    log_density: Floats = log_mass + np.log(midpoint.p * midpoint.q / (upper - lower))
    return Pieces.from_anchors(midpoint, log_density, lower=lower, upper=upper)
