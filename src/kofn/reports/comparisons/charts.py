"""The figure of a comparison: the arms beside their contrasts, or a forest of its strata."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kofn.core.table import Table
from kofn.core.text import join_with_and
from kofn.engine.summary_options import SummaryOptions
from kofn.inference.comparison_result import Comparison
from kofn.inference.comparisons.options import CONTRAST_SUFFIXES, ComparisonOptions
from kofn.inference.contrast import Contrast
from kofn.numerics.arrays import Bools, Floats
from kofn.rendering.axis_ranges import MAX_ZOOM, compute_x_range
from kofn.rendering.chart import (
    Area,
    Chart,
    ChartGrid,
    Curve,
    FigureSpec,
    Forest,
    Mark,
    ReferenceLine,
    UnitAwareLabel,
)
from kofn.reports.charts import densities, viewport
from kofn.reports.comparisons.formatting import describe_contrast_threshold, get_short_arm_names
from kofn.reports.intervals import format_interval_name
from kofn.reports.thresholds import get_finite_bounds

_MAX_CURVES = 5  # more arms are clearer as intervals
_MAX_CURVE_COST = 200  # density pieces in all the arms; a curve takes 140 integrals over them
_SAMPLE_COUNT = 70  # across each of a curve's two intervals, which is smooth at a slide's size
_INNER_LEVEL = 0.9  # the central probability that is sampled more finely
_DIFFERENCE_LEVEL = 0.9999  # the probability under the drawn part of a difference's curve
_LIFT_LEVEL = 0.99  # less, since the tail of a lift can be far longer
_MAX_BASELINE_SPAN = 10  # its median over its lower end: 27 with no successes, and 7 with one


def build_comparison_figure(comparison: Comparison, strata_table: Table | None) -> FigureSpec:
    """Build a forest of `strata_table` if there is one, and otherwise the arms and contrasts.

    Matched arms have only their contrasts drawn, since their own densities would overlap however
    certain the difference is. A lift that is too long-tailed to draw is replaced by the difference.
    """
    remark = ""
    if comparison._options.relative and _has_long_tailed_lift(comparison, strata_table):
        summary_options = SummaryOptions(comparison._options.summary.level)
        options = ComparisonOptions(summary_options, comparison.lower_is_better, False)
        comparison = Comparison(comparison._arms, options)
        remark = "the baseline's counts are too few to draw the lift"
    if strata_table:
        return _annotate_contrasts(
            _build_strata_forest(comparison, strata_table), comparison, remark
        )
    if _is_drawable_as_curves(comparison):
        contrast_chart = _build_contrast_curves(comparison)
    else:
        contrast_chart = _build_contrast_forest(comparison)
    contrast_chart = _annotate_contrasts(contrast_chart, comparison, remark)
    if comparison._arms.is_matched:
        return contrast_chart
    return ChartGrid((_build_rate_chart(comparison), contrast_chart))


def _has_long_tailed_lift(comparison: Comparison, strata_table: Table | None) -> bool:
    """Return whether the baseline's rate may be near 0, overall or in any stratum."""
    baseline = comparison._arms.distributions[comparison._arms.baseline_index]
    is_vague = baseline.median() >= _MAX_BASELINE_SPAN * baseline.interval().lower
    return is_vague or bool(strata_table and not strata_table["baseline_k"].all())


def _is_drawable_as_curves(comparison: Comparison) -> bool:
    """Return whether the arms are few, cheap, and free of point masses, which have no density."""
    distributions = comparison._arms.distributions
    return (
        len(distributions) <= _MAX_CURVES
        and not any(len(item._batch.points) for item in distributions)
        and sum(item._measure.estimate_cost() for item in distributions) <= _MAX_CURVE_COST
    )


def _annotate_contrasts(chart: Chart, comparison: Comparison, remark: str) -> Chart:
    """Return `chart` with titles, `remark` in its subtitle, and lines at 0 and the threshold."""
    options, contrast_name = comparison._options, comparison._options.kind.capitalize()
    lines = [ReferenceLine(0.0)]
    if bounds := options.summary.bounds:
        label = UnitAwareLabel.from_formatter(
            lambda units: f"threshold: {describe_contrast_threshold(options, units)}"
        )
        lines += [ReferenceLine(end, label=label) for end in get_finite_bounds(bounds)]
    x_range = chart.x_range
    if x_range:
        line_ranges = [(line.position, line.position) for line in lines]
        x_range = viewport.extend_range(x_range, line_ranges, MAX_ZOOM)
    baseline = get_short_arm_names(comparison)[comparison._arms.baseline_index]
    title = f"{contrast_name} {'over' if options.relative else 'from'} {baseline}"
    if comparison._arms.within:
        title += f", within each {join_with_and(comparison._arms.within)}"
    remarks = ["lower is better" if options.lower_is_better else "", remark]
    return copy.replace(
        chart,
        marks=(*chart.marks, *lines),
        title=title,
        subtitle="; ".join(filter(None, remarks)),
        x_label=f"{contrast_name} in rate",
        x_range=x_range,
        x_quantity="percent" if options.relative else "difference",
    )


def _build_rate_chart(comparison: Comparison) -> Chart:
    """Build an overlay of a few arms' densities, or a forest of many arms' intervals."""
    table, distributions = comparison.table(), comparison._arms.distributions
    options = comparison._options.summary
    if len(distributions) <= _MAX_CURVES:
        chart = densities.build_density_overlay(
            distributions, list(table["arm"]), SummaryOptions(options.level)
        )
    else:
        lower, upper = np.array([item.interval(options.level) for item in distributions]).T
        label = f"mean and {format_interval_name(options)}"
        chart = Chart((Forest(table["mean"], lower, upper, labels=(table["arm"],), label=label),))
    return copy.replace(chart, title="Each arm's rate", x_label="Rate", x_quantity="rate")


def _build_contrast_forest(comparison: Comparison) -> Chart:
    """Build a forest of the contrasts. The baseline keeps an empty row, to align with the rates."""
    table = comparison.table()
    median, lower, upper = _get_contrast_columns(comparison, table)
    label = f"median and {format_interval_name(comparison._options.summary)}"
    return Chart((Forest(median, lower, upper, labels=(table["arm"],), label=label),))


def _build_strata_forest(comparison: Comparison, strata_table: Table) -> Chart:
    """Build a forest with a row for each stratum and arm, then the combined rows."""
    table, treatments = comparison.table(), comparison._arms.treatment_indices
    column_pairs = zip(
        _get_contrast_columns(comparison, strata_table),
        _get_contrast_columns(comparison, table),
        strict=True,
    )
    median, lower, upper = (
        np.append(by_stratum, combined[treatments]) for by_stratum, combined in column_pairs
    )
    stratum_names = np.append(strata_table["stratum"], ["All combined"] * len(treatments))
    stratum_arms: NDArray[Any] = strata_table["arm"]
    combined_arms: NDArray[Any] = table["arm"][treatments]
    arm_names: NDArray[Any] = np.append(stratum_arms, combined_arms)
    interval_name = format_interval_name(comparison._options.summary)
    categories = [f"{name}, {interval_name}" for name in arm_names]  # these select the colours
    if len(treatments) == 1:
        categories[-1] = f"{arm_names[-1]}, combined"
    forest = Forest(
        median,
        lower,
        upper,
        labels=(stratum_names, arm_names) if len(treatments) > 1 else (stratum_names,),
        categories=np.array(categories, dtype=object),
    )
    return Chart((forest,))


def _build_contrast_curves(comparison: Comparison) -> Chart:
    """Build each contrast's density in its arm's colour. A single one has its interval shaded."""
    table = comparison.table()
    _, lower, upper = _get_contrast_columns(comparison, table)
    marks: list[Mark] = []
    for index in comparison._arms.treatment_indices:
        name = comparison._arms.names[index]
        if comparison._options.relative:
            x, y = _sample_density(comparison.lift(name), _LIFT_LEVEL)
        else:
            x, y = _sample_density(comparison.difference(name), _DIFFERENCE_LEVEL)
        marks.append(Curve(x, y, label=table["arm"][index], style=index))
        if len(table) == 2:
            shaded_x: Floats = x.clip(lower[index], upper[index])
            shaded_y: Floats = np.interp(shaded_x, x, y)
            label = format_interval_name(comparison._options.summary)
            marks.append(Area(shaded_x, shaded_y, label=label, style=index))
    return densities.add_density_axes(marks, compute_x_range(Chart(tuple(marks))))


def _sample_density(contrast: Contrast, level: float) -> tuple[Floats, Floats]:
    """Return points across the interval at `level`, and the slope of the cdf at each."""
    outer_edges: Floats = np.linspace(*contrast.interval(level), _SAMPLE_COUNT)
    inner_edges: Floats = np.linspace(*contrast.interval(_INNER_LEVEL), _SAMPLE_COUNT)
    is_in_tail: Bools = (outer_edges < inner_edges[0]) | (outer_edges > inner_edges[-1])
    edges: Floats = np.union1d(outer_edges[is_in_tail], inner_edges)
    cumulative: Floats = contrast.cdf(edges)
    masses: Floats = np.diff(cumulative)
    widths: Floats = np.diff(edges)
    return 0.5 * (edges[:-1] + edges[1:]), masses / widths


def _get_contrast_columns(comparison: Comparison, table: Table) -> list[Floats]:
    """Return the median, lower and upper columns of the lift if relative, else the difference."""
    if comparison._options.relative:
        return [table[f"ratio{suffix}"] - 1 for suffix in CONTRAST_SUFFIXES]
    return [table[f"difference{suffix}"] for suffix in CONTRAST_SUFFIXES]
