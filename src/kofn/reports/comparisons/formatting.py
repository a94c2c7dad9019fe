"""Formatting that the sentences, tables and charts of a comparison share."""

import math

import numpy as np

from kofn.core import rounding
from kofn.core.text import format_level
from kofn.inference.comparison_result import Comparison
from kofn.inference.comparisons.names import format_arm_name
from kofn.inference.comparisons.options import ComparisonOptions
from kofn.numerics.arrays import Floats
from kofn.rendering.text import shorten_names
from kofn.rendering.units import Units
from kofn.reports.thresholds import describe_bounds

_MAX_SHARED_SD_RATIO = 10  # arms within this factor of the smallest sd get the same decimals
_MAX_FIXED_POINT_LIFT = 1e6  # a larger lift gets two significant digits


def get_rounding_sds(comparison: Comparison) -> Floats:
    """Return the sd by which to round each arm's rate. Similar arms share the smallest."""
    sds: Floats = np.array([item.std() for item in comparison._arms.distributions])
    min_sd = float(sds.min())
    return np.where(sds < _MAX_SHARED_SD_RATIO * min_sd, min_sd, sds)


def has_only_known_rates(comparison: Comparison) -> bool:
    """Return whether each arm is one point mass, so that probabilities of 0 and 1 are exact."""
    return all(len(set(item._batch.support())) == 1 for item in comparison._arms.distributions)


def get_short_arm_names(comparison: Comparison) -> list[str]:
    """Return the arms' names, shortened to fit in a sentence."""
    return shorten_names(map(format_arm_name, comparison._arms.names))


def describe_contrast_threshold(options: ComparisonOptions, units: Units) -> str:
    """Describe the threshold, as in "above 1 point" or "above -5% and below 5%"."""
    assert options.summary.bounds

    def format_end(value: float) -> str:
        if options.relative:
            return format_level(value)
        text, suffix = units.format_exact_difference(value), units.difference_suffix
        return text + (suffix.removesuffix("s") if text.lstrip("-") == "1" else suffix)

    return describe_bounds(options.summary.bounds, format_end)


def format_lift(lift: float, interval_width: float) -> str:
    """Format `lift` as a percentage, with decimals only if `interval_width` is below 0.1.

    >>> format_lift(0.4213, 0.6), format_lift(-0.04312, 0.05), format_lift(25.4, 300)
    ('42%', '-4.3%', '2,540%')
    """
    if not abs(lift) < _MAX_FIXED_POINT_LIFT:
        return rounding.scale_to_percent(rounding.format_number(lift, 2), "%")
    decimals = 0
    if 0 < interval_width < math.inf:
        decimals = min(max(-math.floor(math.log10(interval_width)) - 1, 0), 12)
    return f"{lift:z,.{decimals}%}"
