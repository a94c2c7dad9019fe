"""Figures with a panel or a row for each of several distributions."""

from collections.abc import Sequence

from kofn.core.errors import InputError
from kofn.core.limits import check_size
from kofn.distributions.base import Distribution
from kofn.engine.summary_options import SummaryOptions
from kofn.rendering.axis_ranges import build_aligned_grid
from kofn.rendering.chart import MAX_PANELS, FigureSpec
from kofn.reports.charts import densities
from kofn.reports.intervals import format_interval_name, get_region_span


def check_item_count(count: int, limit: int) -> None:
    """Raise `InputError` unless a figure has from 1 to `limit` items."""
    if count == 0:
        message = f"The figure takes from 1 to {limit} items, not 0."
        raise InputError("out-of-range", message, values=[count])
    check_size("The figure", count, limit, "items", advice="Make several figures.")


def build_panel_figure(
    distributions: Sequence[Distribution],
    names: Sequence[str],
    options: SummaryOptions,
    column_count: int | None = None,
) -> FigureSpec:
    """Build a panel for each distribution or, above `MAX_PANELS`, one forest plot.

    Only the forest plot uses `names`, as row labels, and only the panels use `column_count`.
    """
    if len(distributions) <= MAX_PANELS:
        charts = [densities.build_distribution_chart(item, options) for item in distributions]
        return build_aligned_grid(charts, column_count)
    rows = [(item.mean(), *get_region_span(item, options)) for item in distributions]
    label = f"mean and {format_interval_name(options)}"
    lines = densities.make_threshold_lines(options.bounds)
    return densities.build_forest_chart(names, rows, label, lines)
