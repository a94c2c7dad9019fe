"""The options of a distribution's summary: interval level, threshold and verdict certainty."""

from collections.abc import Callable
from typing import NamedTuple, Self, TypedDict

import numpy as np

from kofn.core import validation
from kofn.core.diagnostics import Diagnostic
from kofn.core.errors import InputError
from kofn.core.intervals import POINT_TOLERANCE
from kofn.core.messages import Option, quote_value, suggest_closest

DEFAULT_LEVEL = 0.95

PROBABILITY_TOLERANCE = 1e-12
"""A probability within this distance of a level counts as equal to it, to allow for rounding."""


class Threshold(TypedDict, total=False):
    """The keywords that bound a value: at most one lower bound and one upper bound."""

    above: float | None
    at_least: float | None
    below: float | None
    at_most: float | None


class Bounds(NamedTuple):
    """A range of values, and whether each end belongs to it."""

    lower: float = -np.inf
    upper: float = np.inf
    includes_lower: bool = True
    includes_upper: bool = True


class SummaryOptions(NamedTuple):
    """The statistics to compute for a distribution, besides its mean and sd.

    Attributes:
        level: The probability of the credible interval. 0 omits the interval and the median.
        hdi: Whether the interval is the highest-density region instead of the equal-tailed one.
        bounds: The range whose probability is computed, or None.
        certainty: The probability of `bounds` at which the verdict is "pass", or None for no
            verdict.
        evidence: Whether to compute the log marginal likelihood of the data.
    """

    level: float = DEFAULT_LEVEL
    hdi: bool = False
    bounds: Bounds | None = None
    certainty: float | None = None
    evidence: bool = False

    @classmethod
    def from_keywords(
        cls, level: float, hdi: bool, threshold: Threshold, certainty: float | None = None
    ) -> Self:
        """Create options from a public call's keywords, in which `threshold` bounds a rate.

        Raises:
            InputError: If a value is invalid, or `certainty` is given without a threshold.
            TypeError: If `threshold` has an unknown keyword.
        """
        level = validation.check_level(level)
        bounds = parse_bounds(threshold)
        if certainty is None:
            return cls(level, hdi, bounds)
        if bounds is None:
            raise InputError(
                "missing-option",
                t"{Option('certainty')} requires a threshold, such as {Option('above', 0.8)}.",
            )
        return cls(level, hdi, bounds, validation.check_certainty(certainty))


def parse_bounds(
    threshold: Threshold,
    check_value: Callable[[object, str], float] = validation.check_probability,
) -> Bounds | None:
    """Return the range that the `threshold` keywords describe, or None if none has a value.

    Args:
        threshold: The extra keywords of a public call. An unknown one raises `TypeError`.
        check_value: Validates one bound, given its value and its keyword.

    Raises:
        InputError: If a bound is invalid, one side has two bounds, or the lower bound exceeds the
            upper.
    """
    if not threshold:
        return None
    known_names = Threshold.__annotations__
    for name in threshold.keys() - known_names.keys():
        raise TypeError(
            f"Unexpected keyword argument {quote_value(name)}.{suggest_closest(name, known_names)}"
        )
    values = {
        name: check_value(value, name) for name, value in threshold.items() if value is not None
    }
    if not values:
        return None
    _check_one_bound_per_side(values)
    lower_name = "above" if "above" in values else "at_least"
    upper_name = "below" if "below" in values else "at_most"
    lower, upper = values.get(lower_name, -np.inf), values.get(upper_name, np.inf)
    if lower - upper > POINT_TOLERANCE * abs(lower):
        raise InputError(
            "conflicting-options",
            t"{Option(lower_name)} is {lower:.15g} and {Option(upper_name)} is {upper:.15g}, so "
            t"no value satisfies both. Swap the bounds, or compute each tail separately.",
            values=[lower, upper],
        )
    return Bounds(lower, upper, lower_name == "at_least", upper_name == "at_most")


def require_bounds(bounds: Bounds | None) -> Bounds:
    """Return `bounds`, or raise `InputError` if it is None."""
    if bounds is None:
        raise InputError(
            "missing-option",
            t"A threshold is required: {Option('above')}, {Option('at_least')}, "
            t"{Option('below')} or {Option('at_most')}.",
        )
    return bounds


def _check_one_bound_per_side(values: dict[str, float]) -> None:
    """Raise `InputError` if `values` has both the strict and the inclusive form of a bound."""
    conflicts = [
        Diagnostic(
            "conflicting-options",
            t"{Option(strict)} and {Option(inclusive)} are mutually exclusive. Give one of them.",
            values=[values[strict], values[inclusive]],
        )
        for strict, inclusive in (("above", "at_least"), ("below", "at_most"))
        if strict in values and inclusive in values
    ]
    if conflicts:
        raise InputError.from_diagnostics(conflicts)
