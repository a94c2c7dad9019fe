"""The functions that multiply p^a·q^b in a piece of density.

A factor gives only ratios and derivatives, never its own value, whose logarithm can be too large
in magnitude to keep nine digits. The last axis of every array runs over the pieces.
"""

from abc import ABC, abstractmethod
from decimal import Decimal
from typing import Self

import numpy as np

from kofn.numerics.arrays import EPSILON, Floats, Ints
from kofn.numerics.rates import Rate

_MIN_ROOT_DISTANCE = 1e-150  # in p; the square of its inverse must not overflow


class Factor(ABC):
    """A positive function f of the rate, with different parameters for each piece."""

    parameters: Floats
    """Shape (parameter, piece).

    A column of zeros means f = 1, so pieces of different families can share one set of arrays.
    """

    def __init__(self, parameters: Floats) -> None:
        self.parameters = parameters

    def take(self, index: Ints) -> Self:
        """Return the factor of the pieces at `index`."""
        return type(self)(self.parameters.take(index, axis=1))

    @abstractmethod
    def compute_log_change(self, anchor: Rate, step: Floats, offset: Floats) -> Floats:
        """Return log(f(rate)/f(anchor)), for a rate given relative to `anchor`.

        Args:
            anchor: Shape (piece,).
            step: Shape (..., piece). The rate's log odds minus the anchor's.
            offset: The same shape. The rate's p minus the anchor's.
        """

    def compute_log_ratio(self, anchor: Rate, rate: Rate, step: Floats) -> Floats:
        """Return log(f(rate)/f(anchor)), where `rate` itself is known as well as its `step`."""
        return self.compute_log_change(anchor, step, rate.subtract(anchor))

    def compute_exact_log_ratio(self, anchor: Rate, rate: Rate) -> Decimal:
        """Return log(f(rate)/f(anchor)) for a single piece, as a decimal.

        This default converts the float. A factor whose logarithm can be huge overrides it.
        """
        return Decimal(self.compute_log_ratio(anchor, rate, anchor.logit_distance_to(rate)).item())

    @abstractmethod
    def compute_slope_and_curvature(self, rate: Rate) -> tuple[Floats, Floats]:
        """Return the first and the negated second derivative of log f by the log odds."""


class _GaussianKernel(Factor):
    """f = exp(−(y − mean)²/(2·sd²)), for a coordinate y that a subclass chooses.

    The parameters are the mean, the precision 1/sd², and the sd. Decimal arithmetic uses the sd,
    because the precision is rounded.
    """

    @classmethod
    def from_parameters(cls, mean: float, sd: float) -> Self:
        """Create the factor for one piece."""
        return cls(np.array([[mean], [sd**-2], [sd]]))

    def compute_exact_log_ratio(self, anchor: Rate, rate: Rate) -> Decimal:
        mean, _, sd = map(Decimal, self.parameters[:, 0])
        if not sd:
            return Decimal(0)
        anchor_z = (self._compute_exact_coordinate(*anchor.to_decimals()) - mean) / sd
        rate_z = (self._compute_exact_coordinate(*rate.to_decimals()) - mean) / sd
        return (anchor_z - rate_z) * (anchor_z + rate_z) / 2

    @abstractmethod
    def _compute_exact_coordinate(self, p: Decimal, q: Decimal) -> Decimal:
        """Return the coordinate y of the rate p."""


class NormalKernel(_GaussianKernel):
    """A normal curve in p."""

    def compute_log_change(self, anchor: Rate, step: Floats, offset: Floats) -> Floats:
        mean, precision, _ = self.parameters
        deviation = anchor.subtract(Rate.from_probability(mean))
        return _compute_quadratic_change(deviation, offset, precision)

    def compute_slope_and_curvature(self, rate: Rate) -> tuple[Floats, Floats]:
        mean, precision, _ = self.parameters
        deviation = rate.subtract(Rate.from_probability(mean))
        return _convert_derivatives_to_log_odds(rate, -precision * deviation, precision)

    def _compute_exact_coordinate(self, p: Decimal, q: Decimal) -> Decimal:
        return p


class LogitNormalKernel(_GaussianKernel):
    """A normal curve in the log odds."""

    def compute_log_change(self, anchor: Rate, step: Floats, offset: Floats) -> Floats:
        mean, precision, _ = self.parameters
        return _compute_quadratic_change(anchor.logit() - mean, step, precision)

    def compute_slope_and_curvature(self, rate: Rate) -> tuple[Floats, Floats]:
        mean, precision, _ = self.parameters
        return precision * (mean - rate.logit()), precision

    def _compute_exact_coordinate(self, p: Decimal, q: Decimal) -> Decimal:
        return (p / q).ln()


class LinearKernel(Factor):
    """f = direction·(p − root). The parameters are the root, and the direction, +1 or −1."""

    def compute_log_change(self, anchor: Rate, step: Floats, offset: Floats) -> Floats:
        relative_change: Floats = np.maximum(offset * self._compute_log_derivative(anchor), -1.0)
        return np.log1p(relative_change)

    def compute_log_ratio(self, anchor: Rate, rate: Rate, step: Floats) -> Floats:
        # Next to the root, an offset from the anchor has lost the distance to the root.
        ratio: Floats = self._compute_log_derivative(anchor) / self._compute_log_derivative(rate)
        log_ratio: Floats = np.log(ratio)
        return np.where(self.parameters[1], log_ratio, 0.0)

    def compute_slope_and_curvature(self, rate: Rate) -> tuple[Floats, Floats]:
        derivative = self._compute_log_derivative(rate)
        return _convert_derivatives_to_log_odds(rate, derivative, derivative * derivative)

    def _compute_log_derivative(self, rate: Rate) -> Floats:
        """Return d(log f)/dp = 1/(p − root)."""
        root: Floats = self.parameters[0]
        direction: Floats = self.parameters[1]
        # A rate that has rounded onto the root counts as a fraction of an ulp away from it.
        smaller: Floats = np.minimum(rate.p, rate.q)
        min_distance: Floats = 0.25 * EPSILON * smaller + _MIN_ROOT_DISTANCE
        distance: Floats = direction * rate.subtract(Rate.from_probability(root))
        distance = np.maximum(distance, min_distance)
        return direction / distance


class PolynomialKernel(Factor):
    """f = exp(P(t)), where t is the log odds mapped linearly from an interval to [−1, 1].

    The parameters are the interval's lower end in p; dt/d(log odds), which is 2 over its width;
    the `fit_error`; and then the coefficients of t, t², ... in P.
    """

    @property
    def fit_error(self) -> Floats:
        """Each piece's relative error, where the user's function was too noisy to fit, else 0."""
        fit_error: Floats = self.parameters[2]
        return fit_error

    def compute_log_change(self, anchor: Rate, step: Floats, offset: Floats) -> Floats:
        start = self._compute_t(anchor)
        t_step: Floats = step * self.parameters[1]
        end: Floats = np.clip(start + t_step, -1, 1)
        # Horner's rule at `start` divides P(t) − P(start) by t − start. A second pass evaluates the
        # quotient at `end`, which gives the divided difference without cancellation.
        quotient: Floats = np.zeros_like(t_step)
        quotient_coefficient = 0.0
        for coefficient in self.parameters[:2:-1]:
            quotient_coefficient = quotient_coefficient * start + coefficient
            quotient *= end
            quotient += quotient_coefficient
        return t_step * quotient

    def compute_slope_and_curvature(self, rate: Rate) -> tuple[Floats, Floats]:
        t, t_scale = self._compute_t(rate), self.parameters[1]
        # Horner's rule for P′(t) and P″(t).
        first: Floats = np.zeros_like(t)
        second = first
        for power in range(len(self.parameters) - 3, 0, -1):
            second = second * t + first
            first = first * t + power * self.parameters[power + 2]
        return first * t_scale, -second * t_scale * t_scale

    def _compute_t(self, rate: Rate) -> Floats:
        """Return t at `rate`, clipped to [−1, 1]. A column of zeros gives NaN, which becomes −1."""
        lower, t_scale = self.parameters[:2]
        t: Floats = Rate.from_probability(lower).logit_distance_to(rate) * t_scale - 1
        t = np.fmax(t, -1)
        return np.fmin(t, 1)


def _compute_quadratic_change(start: Floats, delta: Floats, precision: Floats) -> Floats:
    """Return the change in −precision·z²/2 from z = `start` to `start + delta`.

    It is factored as −precision·(start + delta/2)·delta, so that no squares cancel.
    """
    change: Floats = delta * (-0.5 * precision)
    change -= precision * start
    change *= delta
    return change


def _convert_derivatives_to_log_odds(
    rate: Rate, slope: Floats, curvature: Floats
) -> tuple[Floats, Floats]:
    """Convert a slope and curvature by p to those by the log odds x, using dp/dx = p·q."""
    jacobian = rate.p * rate.q
    slope = slope * jacobian
    return slope, curvature * jacobian * jacobian + slope * (rate.p - rate.q)
