"""Selection of the builders for a result's class. `Result` reaches this module lazily.

The builders load lazily too, so that showing one kind of result doesn't import those of the others.
"""

import copy
from functools import singledispatch
from os import PathLike
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from kofn.core.errors import InputError
from kofn.core.result import Result
from kofn.core.table import Table
from kofn.core.validation import make_type_error
from kofn.distributions.base import Distribution
from kofn.distributions.likelihood import Likelihood
from kofn.distributions.predictive import Predictive
from kofn.engine.summary_options import DEFAULT_LEVEL, SummaryOptions
from kofn.inference.comparison_result import Comparison
from kofn.inference.estimate import Estimates
from kofn.inference.shrink import Shrinkage
from kofn.planning.design import Design
from kofn.planning.two_arms import TwoArmDesign
from kofn.rendering.chart import FigureSpec
from kofn.rendering.display_table import build_excerpt
from kofn.rendering.excerpt import Excerpt as Excerpt
from kofn.rendering.report import Report as Report
from kofn.rendering.text import wrap_text
lazy from kofn.rendering.figures.figure import draw_figure
lazy from kofn.rendering.saving import check_destination, save_report
lazy from kofn.rendering.terminal.screen import Terminal
lazy from kofn.rendering.terminal.tables import render_table
lazy from kofn.rendering.writers.html.page import render_notebook_html
lazy from kofn.reports.charts.counts import build_count_chart
lazy from kofn.reports.charts.densities import build_distribution_chart
lazy from kofn.reports.charts.likelihoods import build_likelihood_chart
lazy from kofn.reports.comparisons.charts import build_comparison_figure
lazy from kofn.reports.comparisons.report import build_comparison_report
lazy from kofn.reports.comparisons.tables import build_strata_table
lazy from kofn.reports.distributions.report import build_distribution_report
lazy from kofn.reports.groups.charts import build_group_chart
lazy from kofn.reports.groups.report import build_group_report
lazy from kofn.reports.plans.charts import build_one_arm_figure, build_two_arm_figure
lazy from kofn.reports.plans.one_arm import build_one_arm_report
lazy from kofn.reports.plans.two_arms import build_two_arm_report
lazy from kofn.reports.sampling.likelihood import build_likelihood_report
lazy from kofn.reports.sampling.prediction import build_prediction_report


@singledispatch
def build_report(result: Result, *args: Any, **kwargs: Any) -> Report:
    """Build the report of `result`. The other arguments go to the builder of its class."""
    raise NotImplementedError(type(result))


@build_report.register
def _get_report(report: Report) -> Report:
    return report


@build_report.register
def _build_table_report(table: Table) -> Report:
    return Report(title="Results", table=table)


@build_report.register
def _build_distribution_report(distribution: Distribution, options: SummaryOptions) -> Report:
    return build_distribution_report(distribution, options)


@build_report.register
def _build_likelihood_report(likelihood: Likelihood) -> Report:
    return build_likelihood_report([likelihood], DEFAULT_LEVEL)


@build_report.register
def _build_prediction_report(predictive: Predictive, *args: Any, **kwargs: Any) -> Report:
    return build_prediction_report(predictive, *args, **kwargs)


@build_report.register
def _build_group_report(table: Estimates | Shrinkage) -> Report:
    return build_group_report(table)


@build_report.register
def _build_comparison_report(comparison: Comparison) -> Report:
    return build_comparison_report(comparison)


@build_report.register
def _build_one_arm_report(design: Design, *args: Any, **kwargs: Any) -> Report:
    return build_one_arm_report(design, *args, **kwargs)


@build_report.register
def _build_two_arm_report(design: TwoArmDesign, *args: Any, **kwargs: Any) -> Report:
    return build_two_arm_report(design, *args, **kwargs)


@singledispatch
def build_figure(
    result: Result, options: SummaryOptions | None = None, **kwargs: Any
) -> FigureSpec:
    """Build the figure of `result`, without the work that only its report needs.

    Args:
        result: Any result but a plain table, for which `InputError` is raised.
        options: The interval and threshold to draw. Results that hold their own ignore them.
        **kwargs: Further options of the builder of its class.
    """
    raise InputError("no-figure", "A plain table has no figure. Plot the result that it came from.")


@build_figure.register
def _build_report_figure(report: Report, _options: object = None) -> FigureSpec:
    return report.build_figure() if report.build_figure else build_figure(report.table)


@build_figure.register
def _build_distribution_figure(distribution: Distribution, options: SummaryOptions) -> FigureSpec:
    return build_distribution_chart(distribution, options)


@build_figure.register
def _build_likelihood_figure(
    likelihood: Likelihood, options: SummaryOptions | None = None
) -> FigureSpec:
    return build_likelihood_chart(likelihood, options.level if options else DEFAULT_LEVEL)


@build_figure.register
def _build_prediction_figure(
    predictive: Predictive, _options: object = None, **kwargs: Any
) -> FigureSpec:
    return build_count_chart(predictive, **kwargs)


@build_figure.register
def _build_group_figure(table: Estimates | Shrinkage, _options: object = None) -> FigureSpec:
    return build_group_chart(table)


@build_figure.register
def _build_comparison_figure(comparison: Comparison, _options: object = None) -> FigureSpec:
    return build_comparison_figure(comparison, build_strata_table(comparison))


@build_figure.register
def _build_one_arm_figure(design: Design, _options: object = None) -> FigureSpec:
    return build_one_arm_figure(design)


@build_figure.register
def _build_two_arm_figure(design: TwoArmDesign, _options: object = None) -> FigureSpec:
    return build_two_arm_figure(design)


def draw_result(result: Result, ax: Axes | None, *args: Any, **kwargs: Any) -> Any:
    """Draw the figure of `result` on `ax`, or on a new pyplot figure."""
    return draw_figure(build_figure(result, *args, **kwargs), ax)


def save_result(
    result: Result,
    path: str | PathLike[str],
    *,
    title: str | None,
    percent: bool,
    slide: bool,
    overwrite: bool,
) -> None:
    """Write the report of `result` to `path`. `Result.save` documents the options."""
    if not isinstance(overwrite, bool | np.bool_):  # "no" would be true
        raise make_type_error("overwrite", "True or False", overwrite)
    inputs = result._input_files if isinstance(result, Report) else result._provenance.files
    check_destination(path, inputs=inputs, overwrite=overwrite)  # before the report is computed
    save_report(result.report()._with_style(title, percent, slide), path, overwrite=overwrite)


def build_table_excerpt(result: Result, max_rows: int) -> Excerpt:
    """Round at most `max_rows` rows of a table, or of another result's main table."""
    return build_excerpt(result if isinstance(result, Table) else result.report().table, max_rows)


def render_text(result: Result) -> str:
    """Render `result` for a terminal: a table as its rows, and anything else as its report."""
    if isinstance(result, Table):
        return render_table(
            copy.replace(build_excerpt(result), recommended_suffix=".csv"), result.notes
        )
    report = result.report()
    notes = (wrap_text(f"Note: {note}") for note in report.notes)
    return "\n".join([Terminal().render_report(report), *notes])


def render_html(result: Result) -> str:
    """Render the report of `result` for a notebook."""
    return render_notebook_html(result.report())
