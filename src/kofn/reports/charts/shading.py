"""Marks that highlight a threshold or a credible region: areas, bands and their labels."""

import numpy as np

from kofn.core.intervals import POINT_TOLERANCE
from kofn.distributions.base import Distribution
from kofn.distributions.predictive import Predictive
from kofn.engine.summary_options import Bounds, SummaryOptions
from kofn.numerics.arrays import Bools, Floats, Ints
from kofn.rendering.chart import Area, AxisRange, Bands, Mark, MarkStyle, UnitAwareLabel
from kofn.rendering.units import PROPORTIONS, Units
from kofn.reports.charts import viewport
from kofn.reports.formatting import prefix_relation
from kofn.reports.intervals import get_region_intervals
from kofn.reports.thresholds import format_inequality, format_threshold_probability

_MAX_GAPS = 300  # in one shaded region; any further gap is at most about a pixel wide


def make_shading(
    distribution: Distribution,
    x_range: AxisRange,
    options: SummaryOptions,
    label: str,
    style: MarkStyle,
) -> list[Mark]:
    """Shade `options.bounds` if there are any, and otherwise the credible region.

    Returns:
        Areas under a density, bands behind point masses, or nothing for a single point mass.
    """
    bounds, batch = options.bounds, distribution._batch
    if not batch.smooth and len(batch.points) == 1:
        return []
    if not batch.smooth and bounds:
        return [make_threshold_bands(batch.points, bounds, label, style)]
    intervals = [bounds[:2]] if bounds else get_region_intervals(distribution, options)
    ranges: Floats = np.array(intervals, dtype=np.float64).clip(0.0, 1.0)
    if not batch.smooth:
        lower, upper = ranges.T
        is_inside = lower.searchsorted(batch.points, side="right") > upper.searchsorted(
            batch.points
        )
        return [_make_run_bands(batch.points, is_inside, label, style)]
    visible_ends: Floats = ranges.clip(*x_range)
    x: Floats = np.union1d(viewport.choose_sample_rates(distribution, x_range), visible_ends)
    y = distribution.pdf(x)
    masks = ((x >= lower) & (x <= upper) for lower, upper in _merge_narrow_gaps(ranges))
    return [Area(x[mask], y[mask], label=label, style=style) for mask in masks]


def make_probability_label(
    distribution: Distribution | Predictive, options: SummaryOptions, variable: str
) -> str:
    """Create a label such as "P(p > 0.5) = 0.887". `variable` is "p", or "k" for a count."""

    def format_label(units: Units) -> str:
        assert options.bounds
        event = format_inequality(
            options.bounds, units if variable == "p" else PROPORTIONS, variable
        )
        probability = format_threshold_probability(distribution, options, units)
        return f"P({event}) {prefix_relation(probability)}"

    return UnitAwareLabel.from_formatter(format_label)


def make_threshold_bands(
    points: Floats, bounds: Bounds, label: str, style: MarkStyle = "posterior"
) -> Bands:
    """Create bands behind those of the sorted `points` that are within `bounds`."""
    is_at_lower: Bools = np.isclose(points, bounds.lower, POINT_TOLERANCE, 0)
    is_at_upper: Bools = np.isclose(points, bounds.upper, POINT_TOLERANCE, 0)
    meets_lower: Bools = np.where(is_at_lower, bounds.includes_lower, points > bounds.lower)
    meets_upper: Bools = np.where(is_at_upper, bounds.includes_upper, points < bounds.upper)
    return _make_run_bands(points, meets_lower & meets_upper, label, style)


def _make_run_bands(points: Floats, is_selected: Bools, label: str, style: MarkStyle) -> Bands:
    """Create a band over each run of selected `points`, padded by half their minimum spacing."""
    padding = 0.5 * (np.diff(points).min() if len(points) > 1 else 1.0)
    is_change: Bools = np.diff(is_selected, prepend=False, append=False)
    changes: Ints = np.flatnonzero(is_change)
    starts, stops = changes[::2], changes[1::2]
    ranges: Floats = np.column_stack([points[starts] - padding, points[stops - 1] + padding])
    return Bands(tuple(_merge_narrow_gaps(ranges)), label=label, style=style)


def _merge_narrow_gaps(ranges: Floats) -> list[AxisRange]:
    """Merge sorted `ranges`, of shape (count, 2), across all but the `_MAX_GAPS` widest gaps."""
    lower, upper = ranges.T
    widest: Ints = np.argsort(lower[1:] - upper[:-1])[-_MAX_GAPS:]
    gaps: Ints = np.sort(widest)
    return list(zip([*lower[:1], *lower[gaps + 1]], [*upper[gaps], *upper[-1:]], strict=True))
