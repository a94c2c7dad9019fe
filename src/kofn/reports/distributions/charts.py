"""The figure of several updates: panels, an overlay, or the trajectory of a long sequence."""

import copy
from collections.abc import Sequence

import numpy as np

from kofn.distributions.base import Posterior
from kofn.distributions.predictive import Predictive
from kofn.distributions.short_names import get_short_name
from kofn.engine.summary_options import SummaryOptions
from kofn.inference.updates import Updates
from kofn.rendering.axis_ranges import build_aligned_grid
from kofn.rendering.chart import Chart, ChartGrid, Curve, FigureSpec, Mark
from kofn.reports.charts import densities
from kofn.reports.charts.counts import build_count_chart
from kofn.reports.charts.layouts import build_panel_figure
from kofn.reports.charts.overlays import build_overlay
from kofn.reports.intervals import format_interval_name, get_region_span

_MAX_OVERLAID_STEPS = 8  # more curves on one chart can't be distinguished
_MAX_STEP_PANELS = 20  # more panels would each be too small to read
_COLUMN_COUNTS = 4, 3, 2, 5  # of a grid, in order of preference


def build_update_figure(
    updates: Updates,
    names: Sequence[str],
    predictives: Sequence[Predictive],
    options: SummaryOptions,
    *,
    overlaid: bool,
) -> FigureSpec:
    """Build the figure of the posteriors in `updates`, by the first of these rules that applies.

    1. With exactly one of `predictives`: its posterior and its counts, even if `overlaid`.
    2. If `overlaid`: one chart of the posteriors, and one of any `predictives`.
    3. For a sequence of several steps: the figure of `_build_sequence_figure`.
    4. Otherwise: a panel for each posterior, or a forest plot if there are too many.

    `names` has an entry for each posterior, and so has `predictives` unless it is empty.
    """
    posteriors, prior_count = updates.posteriors, len(updates.priors)
    if len(predictives) == 1:
        update_chart = densities.build_update_chart(posteriors[0], options)
        return build_aligned_grid([update_chart, build_count_chart(predictives[0])])
    if overlaid:
        return build_aligned_grid(
            [build_overlay(items, options) for items in (posteriors, predictives) if items]
        )
    sample_count = len(updates.rows)
    if updates.sequential and sample_count > 1:
        return _build_sequence_figure(updates, options)
    # Panels are sorted by prior. A column count that divides the samples keeps one prior in a row.
    column_count = None
    if prior_count > 1:
        column_count = next((count for count in _COLUMN_COUNTS if sample_count % count == 0), None)
    order = sorted(range(len(posteriors)), key=lambda index: index % prior_count)
    return build_panel_figure(
        [posteriors[index] for index in order],
        [names[index] for index in order],
        options,
        column_count,
    )


def _build_sequence_figure(updates: Updates, options: SummaryOptions) -> ChartGrid:
    """Build an overlay of the steps, a panel for each step, or a trajectory chart.

    Up to `_MAX_OVERLAID_STEPS` steps give an overlay for each prior. Up to `_MAX_STEP_PANELS` under
    a single prior give panels. Any other sequence gives a trajectory for each prior.
    """
    sequences = list(zip(*updates.rows, strict=True))  # the posteriors from each prior
    step_count = len(updates.rows)
    if step_count <= _MAX_OVERLAID_STEPS:
        return build_aligned_grid(
            [build_overlay([steps[0].prior, *steps], options) for steps in sequences]
        )
    if len(sequences) > 1 or step_count > _MAX_STEP_PANELS:
        return build_aligned_grid([_build_trajectory_chart(steps, options) for steps in sequences])
    # Shading a threshold would give each panel its own probability, and so its own legend.
    lines = densities.make_threshold_lines(options.bounds)
    interval_options = options._replace(bounds=None)
    charts = []
    for posterior, total in zip(sequences[0], updates.totals, strict=True):
        chart = densities.build_update_chart(posterior, interval_options)
        marks = (*chart.marks, *lines)
        charts.append(copy.replace(chart, marks=marks, title=str(total), subtitle=""))
    title = f"The belief after each step, from {get_short_name(updates.priors[0])}"
    return copy.replace(build_aligned_grid(charts), title=title)


def _build_trajectory_chart(steps: Sequence[Posterior], options: SummaryOptions) -> Chart:
    """Build a chart of the mean and the interval against the cumulative number of trials."""
    prior = steps[0].prior
    trials = np.cumsum([0, *(step.likelihood.n for step in steps)])
    rows = [(item.mean(), *get_region_span(item, options)) for item in (prior, *steps)]
    means, lower, upper = np.transpose(rows)
    label = format_interval_name(options)
    lines = densities.make_threshold_lines(options.bounds)
    marks: tuple[Mark, ...] = (
        Curve(trials, means, label="mean"),
        Curve(trials, lower, label=label, style="prior"),
        Curve(trials, upper, label=label, style="prior"),
        *(copy.replace(line, horizontal=True) for line in lines),
    )
    chart = Chart(
        marks,
        x_label="Trials so far",
        y_label=densities.RATE_LABEL,
        integer_x_ticks=True,
        y_quantity="rate",
    )
    return densities.add_title(chart, "The belief after each step", prior)
