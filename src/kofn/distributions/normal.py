"""Families that are normal in the rate or in its log odds."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from kofn.core import validation
from kofn.core.frozen import set_fields
from kofn.distributions.base import Distribution
from kofn.distributions.serialization import format_call
from kofn.engine.posterior.batch import Batch
from kofn.engine.posterior.factors import LogitNormalKernel, NormalKernel
from kofn.engine.posterior.measure import Measure
from kofn.engine.posterior.pieces import Pieces
from kofn.numerics.arrays import Floats
from kofn.numerics.rates import Rate
from kofn.numerics.special import LOG_ROOT_TWO_PI

# Lower limit on sigma/|mu|: the peak is found only if sigma spans some hundreds of ulps.
_MIN_RELATIVE_SIGMA = 1e-13


@dataclass(frozen=True, eq=False, repr=False)
class TruncNormal(Distribution):
    """A normal distribution with mean `mu` and sd `sigma`, truncated to [0, 1].

    >>> round(TruncNormal(0.5, 0.035).prob(at_least=0.465, at_most=0.535), 6)
    0.682689
    """

    mu: float
    sigma: float

    def __post_init__(self) -> None:
        mu, sigma = _parse_parameters(
            self.mu, self.sigma, max_mu=1e6, max_sigma=1e100, min_magnitude=1e-50
        )
        set_fields(self, mu=mu, sigma=sigma)

    @cached_property
    @override
    def _batch(self) -> Batch:
        """The integrals of the unnormalised density, whose evidence is the mass within [0, 1]."""
        # The anchor is the mode, moved inside [0, 1] by the scale on which the density decays.
        distance_outside = max(-self.mu, self.mu - 1, 0.0)
        margin = min(self.sigma * self.sigma / (distance_outside + self.sigma), 0.5)
        anchor = Rate(*np.clip([[self.mu], [1 - self.mu]], margin, 1 - margin))
        z = anchor.subtract(Rate.from_probability(self.mu)) / self.sigma
        log_scale: Floats = np.log(anchor.p * anchor.q / self.sigma)
        log_density = log_scale - 0.5 * z * z - LOG_ROOT_TWO_PI
        kernel = NormalKernel.from_parameters(self.mu, self.sigma)
        return Batch(Measure(Pieces.from_anchors(anchor, log_density, factor=kernel)))

    @cached_property
    @override
    def _measure(self) -> Measure:
        return self._batch.to_measure()

    @override
    def _format_prior_text(self) -> str:
        return format_call("truncnormal", self.mu, self.sigma)


@dataclass(frozen=True, eq=False, repr=False)
class LogitNormal(Distribution):
    """A rate whose log odds are normal, with mean `mu` and sd `sigma`.

    >>> round(LogitNormal(0, 1.5).median(), 9)
    0.5
    """

    mu: float
    sigma: float

    def __post_init__(self) -> None:
        mu, sigma = _parse_parameters(
            self.mu, self.sigma, max_mu=200, max_sigma=1e6, min_magnitude=1.0
        )
        set_fields(self, mu=mu, sigma=sigma)

    @cached_property
    @override
    def _measure(self) -> Measure:
        log_density = np.array([-math.log(self.sigma) - LOG_ROOT_TWO_PI])
        anchor = Rate.from_logit(np.array([self.mu]))
        kernel = LogitNormalKernel.from_parameters(self.mu, self.sigma)
        return Measure(Pieces.from_anchors(anchor, log_density, a=0, b=0, factor=kernel))

    @override
    def _format_prior_text(self) -> str:
        return format_call("logitnormal", self.mu, self.sigma)


def _parse_parameters(
    mu: float, sigma: float, *, max_mu: float, max_sigma: float, min_magnitude: float
) -> tuple[float, float]:
    """Validate the mean and sd of a normal curve, and return them as floats.

    Args:
        mu: The mean.
        sigma: The standard deviation.
        max_mu: The limit on the absolute value of `mu`.
        max_sigma: The limit on `sigma`.
        min_magnitude: Replaces a smaller |`mu`| in computing the lower limit on `sigma`.
    """
    mu, sigma = validation.check_number(mu, "mu"), validation.check_positive(sigma, "sigma")
    if abs(mu) > max_mu:
        raise validation.make_range_error("mu", f"within ±{max_mu:g}", mu)
    if sigma > max_sigma:
        raise validation.make_range_error("sigma", f"at most {max_sigma:g}", sigma)
    if sigma < (min_sigma := _MIN_RELATIVE_SIGMA * max(abs(mu), min_magnitude)):
        expected = f"at least {min_sigma:g}, for floats to resolve it around {mu:g}"
        advice = " For a rate that is known exactly, use point(p)."
        raise validation.make_range_error("sigma", expected, sigma, advice)
    return mu, sigma
