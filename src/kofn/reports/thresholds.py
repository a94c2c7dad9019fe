"""Formatting of a threshold and of its probability."""

import math
from collections.abc import Callable

from kofn.core import rounding
from kofn.distributions.base import Distribution
from kofn.distributions.predictive import Predictive
from kofn.engine.summary_options import PROBABILITY_TOLERANCE, Bounds, SummaryOptions
from kofn.rendering.units import PROPORTIONS, Units


def get_finite_bounds(bounds: Bounds | None) -> list[float]:
    """Return the finite ends of `bounds`, which rounding a rate must not reach or cross."""
    if bounds is None:
        return []
    return [end for end in (bounds.lower, bounds.upper) if math.isfinite(end)]


def get_verdict_cutoffs(options: SummaryOptions) -> list[float]:
    """Return the probabilities at which a verdict changes, which rounding must not reach."""
    return [options.certainty, 1 - options.certainty] if options.certainty else []


def format_threshold_probability(
    distribution: Distribution | Predictive, options: SummaryOptions, units: Units = PROPORTIONS
) -> str:
    """Format the probability of `options.bounds`, as 0 or 1 only if it is exactly that."""
    assert options.bounds
    probability = distribution._compute_probability(options.bounds)
    is_extreme = min(probability, 1 - probability) < PROBABILITY_TOLERANCE
    if is_extreme and distribution._is_deterministic(options.bounds):
        text = str(round(probability))
    else:
        text = rounding.format_probability(probability, thresholds=get_verdict_cutoffs(options))
    return rounding.scale_to_percent(text, "%") if units.percent else text


def describe_rate_bounds(bounds: Bounds, units: Units = PROPORTIONS) -> str:
    """Describe `bounds` on a rate as a phrase.

    >>> describe_rate_bounds(Bounds(0.5, includes_lower=False))
    'above 0.5'
    >>> describe_rate_bounds(Bounds(0.2, 0.4))
    'from 0.2 to 0.4'
    """
    return describe_bounds(bounds, units.format_exact)


def describe_bounds(bounds: Bounds, format_end: Callable[[float], str]) -> str:
    """Describe `bounds` on any scale as a phrase, with each end formatted by `format_end`."""
    lower, upper = format_end(bounds.lower), format_end(bounds.upper)
    has_lower, has_upper = math.isfinite(bounds.lower), math.isfinite(bounds.upper)
    if has_lower and has_upper and bounds.includes_lower and bounds.includes_upper:
        return f"exactly {lower}" if lower == upper else f"from {lower} to {upper}"
    clauses = []
    if has_lower:
        clauses.append(f"{'at least' if bounds.includes_lower else 'above'} {lower}")
    if has_upper:
        clauses.append(f"{'at most' if bounds.includes_upper else 'below'} {upper}")
    return " and ".join(clauses)


def format_inequality(bounds: Bounds, units: Units = PROPORTIONS, variable: str = "p") -> str:
    """Format `bounds` as an inequality in `variable`.

    >>> format_inequality(Bounds(0.5, includes_lower=False)), format_inequality(Bounds(0.2, 0.4))
    ('p > 0.5', '0.2 <= p <= 0.4')
    """
    lower, upper = units.format_exact(bounds.lower), units.format_exact(bounds.upper)
    lower_equals = "=" if bounds.includes_lower else ""
    upper_equals = "=" if bounds.includes_upper else ""
    if bounds.upper == math.inf:
        return f"{variable} >{lower_equals} {lower}"
    prefix = f"{lower} <{lower_equals} " if bounds.lower > -math.inf else ""
    return f"{prefix}{variable} <{upper_equals} {upper}"
