"""The Beta family, and its parameterisations."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self, override
lazy from fractions import Fraction

import numpy as np

from kofn.core import validation
from kofn.core.errors import InputError
from kofn.core.frozen import set_fields
from kofn.core.messages import Option, quote_value
from kofn.distributions.base import Distribution
from kofn.distributions.beta_fitting import fit_shapes_to_mode, fit_shapes_to_quantiles
from kofn.distributions.serialization import format_literal
from kofn.engine.posterior.measure import BetaMeasure, Measure
from kofn.numerics.rates import Rate

_MIN_SHAPE = 1e-15
_MAX_SHAPE = 1e100
# Limit on min(a, b); above it, the rounding error of a rate changes the density at that rate.
_MAX_SMALLER_SHAPE = 1e16
_MIN_QUANTILE_LEVEL = 1e-100  # the smallest probability that a quantile can be fitted to


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Beta(Distribution):
    """The Beta distribution, with density proportional to p^(a−1)·(1−p)^(b−1).

    >>> Beta(10, 10).update(7, 10).distribution
    <Beta: beta(17, 13)>
    """

    a: float
    b: float

    def __init__(self, a: float, b: float) -> None:  # the dataclass default sets fields twice
        a, b = validation.check_positive(a, "a"), validation.check_positive(b, "b")
        if not (_MIN_SHAPE <= min(a, b) <= _MAX_SMALLER_SHAPE and max(a, b) <= _MAX_SHAPE):
            raise InputError(
                "out-of-range",
                f"The shapes of a Beta must be from 1e-15 to 1e100, and one of them at most 1e16, "
                f"not {a:g} and {b:g}. For a rate that is known exactly, use point(p).",
                values=[a, b],
            )
        set_fields(self, a=a, b=b)

    @classmethod
    def from_mean(cls, mean: float, n: float | None = None, *, sd: float | None = None) -> Self:
        """Create the Beta with this `mean`, and either a + b = `n` or the standard deviation `sd`.

        >>> Beta.from_mean(0.3, 20), Beta.from_mean(0.3, sd=0.1)
        (<Beta: beta(6, 14)>, <Beta: beta(6, 14)>)
        """
        mean = validation.check_level(mean, "mean")
        _check_exactly_one("mean", n=n, sd=sd)
        exact_mean = _to_decimal_fraction(mean)
        if sd is None:
            shape_sum = _to_decimal_fraction(validation.check_positive(n, "n"))
        else:
            sd = validation.check_positive(sd, "sd")
            shape_sum = exact_mean * (1 - exact_mean) / _to_decimal_fraction(sd) ** 2 - 1
            if not 0 < shape_sum < _MAX_SHAPE:
                max_sd = (mean * (1 - mean)) ** 0.5
                raise InputError(
                    "no-matching-beta",
                    t"No Beta has a mean of {mean:g} and an sd of {sd:g}. With that mean, "
                    t"{Option('sd')} must be below {max_sd:.6g}, and above 1e-50 times that.",
                    values=[mean, sd],
                )
        return cls(float(exact_mean * shape_sum), float((1 - exact_mean) * shape_sum))

    @classmethod
    def from_mode(
        cls, mode: float, n: float | None = None, *, quantiles: Mapping[float, float] | None = None
    ) -> Self:
        """Create the Beta with this `mode`, and either a + b = `n` or one quantile.

        `quantiles` is {probability: rate}. If two Betas match, the narrower is returned.

        >>> Beta.from_mode(0.8, 20), round(Beta.from_mode(0.8, quantiles={0.05: 0.6}).a, 4)
        (<Beta: beta(15.4, 4.6)>, 14.8442)
        """
        mode = validation.check_probability(mode, "mode")
        _check_exactly_one("mode", n=n, quantiles=quantiles)
        if quantiles is not None:
            ((level, rate),) = _parse_quantiles(quantiles, 1, "{0.05: 0.6}")
            return cls(*fit_shapes_to_mode(mode, level, rate))
        if (n := validation.check_positive(n, "n")) <= 2:
            raise InputError(
                "no-matching-beta",
                t"No Beta with a + b = {n:g} has its mode at {mode:g}. "
                t"{Option('n')} must be above 2.",
                values=[mode, n],
            )
        exact_mode, concentration = _to_decimal_fraction(mode), _to_decimal_fraction(n) - 2
        a, b = 1 + exact_mode * concentration, 1 + (1 - exact_mode) * concentration
        return cls(float(a), float(b))

    @classmethod
    def from_quantiles(cls, quantiles: Mapping[float, float]) -> Self:
        """Create the Beta with two given `quantiles`, as {probability: rate}.

        >>> round(Beta.from_quantiles({0.5: 0.3, 0.9: 0.5}).ppf(0.9), 9)
        0.5
        """
        levels, rates = np.array(_parse_quantiles(quantiles, 2, "{0.5: 0.3, 0.9: 0.5}")).T
        if rates[0] >= rates[1]:
            raise InputError(
                "invalid-quantiles",
                t"{Option('quantiles')} must increase, so that the greater probability has the "
                t"greater rate, but are {quote_value(quantiles)}. "
                t"Write them as {{probability: rate}}.",
                values=rates.tolist(),
            )
        level_log_odds = Rate.from_probability(levels).logit()
        return cls(*fit_shapes_to_quantiles(level_log_odds, Rate.from_probability(rates)))

    @property
    @override
    def _beta_shapes(self) -> tuple[float, float]:
        return self.a, self.b

    @cached_property
    @override
    def _measure(self) -> Measure:
        return BetaMeasure(self.a, self.b)

    @override
    def _format_prior_text(self) -> str:
        if self.a == self.b == 0.5:
            return "jeffreys"
        return f"beta({format_literal(self.a)}, {format_literal(self.b)})"

    @override
    def _condition(self, k: float, n: float) -> Beta:
        return Beta(self.a + k, self.b + (n - k))


def _to_decimal_fraction(value: float) -> Fraction:
    """Return the shortest decimal that rounds to `value`, so that 1 − 0.95 is exactly 0.05."""
    return Fraction(repr(value))


def _check_exactly_one(location_name: str, **alternatives: object) -> None:
    """Raise `InputError` unless exactly one of the two `alternatives` is not None.

    `location_name`, "mean" or "mode", is the option that the message says needs one of them.
    """
    given_count = sum(value is not None for value in alternatives.values())
    if given_count != 1:
        first, second = map(Option, alternatives)
        message = t"{Option(location_name)} needs exactly one of {first} and {second}."
        if given_count:
            raise InputError("conflicting-options", message)
        raise InputError("missing-option", message)


def _parse_quantiles(quantiles: object, count: int, example: str) -> list[tuple[float, float]]:
    """Validate a mapping of `count` quantiles, and return its sorted (probability, rate) pairs.

    `example` is a valid mapping as text, for the error message.
    """
    if not isinstance(quantiles, Mapping) or len(quantiles) != count:
        raise InputError(
            "invalid-quantiles",
            t"{Option('quantiles')} must have exactly {count} of {{probability: rate}}, such as "
            t"{example}, not {quote_value(quantiles)}.",
        )
    level_name, rate_name = "A quantile's probability", "A quantile's rate"
    pairs = sorted(
        (validation.check_level(level, level_name), validation.check_level(rate, rate_name))
        for level, rate in quantiles.items()
    )
    if (min_level := pairs[0][0]) < _MIN_QUANTILE_LEVEL:
        raise validation.make_range_error(level_name, f"at least {_MIN_QUANTILE_LEVEL}", min_level)
    return pairs
