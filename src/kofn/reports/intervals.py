"""Selection and formatting of the credible region that `SummaryOptions` ask for."""

from collections.abc import Sequence

from kofn.core.intervals import Interval
from kofn.core.text import format_level, join_with_and
from kofn.distributions.base import Distribution
from kofn.engine.summary_options import SummaryOptions
from kofn.rendering.units import PROPORTIONS, Units
from kofn.reports.thresholds import get_finite_bounds

_MAX_LISTED_INTERVALS = 6  # further intervals of an HDI are only counted, to keep a sentence short


def format_interval_name(options: SummaryOptions) -> str:
    """Return a name such as "95% interval" or "95% HDI"."""
    return f"{format_level(options.level)} {'HDI' if options.hdi else 'interval'}"


def get_region_intervals(distribution: Distribution, options: SummaryOptions) -> Sequence[Interval]:
    """Return the disjoint intervals of the HDI, or the one equal-tailed interval."""
    if options.hdi:
        return distribution.hdi(options.level).intervals
    return [distribution.interval(options.level)]


def get_region_span(distribution: Distribution, options: SummaryOptions) -> Interval:
    """Return the smallest interval that contains the credible region."""
    intervals = get_region_intervals(distribution, options)
    return Interval(intervals[0].lower, intervals[-1].upper)


def format_region(
    distribution: Distribution, options: SummaryOptions, units: Units = PROPORTIONS
) -> str:
    """Format the credible region, as in "0.460 to 0.588 and 0.755 to 1"."""
    sd = distribution.std()
    intervals = get_region_intervals(distribution, options)
    thresholds = get_finite_bounds(options.bounds)
    texts = [
        " to ".join(dict.fromkeys(units.format_rate(end, sd, thresholds) for end in interval))
        for interval in intervals[:_MAX_LISTED_INTERVALS]
    ]
    if len(intervals) > _MAX_LISTED_INTERVALS:
        texts.append(f"{len(intervals) - _MAX_LISTED_INTERVALS:,} more pieces")
    return join_with_and(texts)
