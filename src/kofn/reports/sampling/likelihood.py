"""The report on the likelihoods of one or more samples."""

from collections.abc import Sequence
from functools import partial

from kofn.core.column_formats import Row, make_rate_formats
from kofn.core.table import Table
from kofn.core.text import format_level
from kofn.distributions.likelihood import Likelihood
from kofn.engine.summary_options import SummaryOptions
from kofn.rendering.axis_ranges import build_aligned_grid
from kofn.rendering.chart import MAX_PANELS, FigureSpec
from kofn.rendering.columns import Column
from kofn.rendering.display_table import DisplayTable
from kofn.rendering.report import Fact, Report
from kofn.rendering.units import Units
from kofn.reports import columns
from kofn.reports.charts.densities import build_forest_chart
from kofn.reports.charts.likelihoods import build_likelihood_chart
from kofn.reports.charts.overlays import build_overlay
from kofn.reports.formatting import MAX_DESCRIBED_RESULTS

_FORMATS = frozendict(make_rate_formats("mle", "lower", "upper", spread=("lower", "upper")))
_MLE_COLUMN = Column("Likeliest rate", "mle", "The maximum likelihood estimate, k/n.", unit="rate")


def build_likelihood_report(
    likelihoods: Sequence[Likelihood], level: float, *, overlaid: bool = False
) -> Report:
    """Build a report with each sample's MLE and likelihood-ratio interval at `level`.

    If `overlaid`, the figure has one pair of axes instead of a panel for each sample.
    """
    rows = [
        {"k": item.k, "n": item.n, "mle": item.mle} | item.interval(level)._asdict()
        for item in likelihoods
    ]
    table = DisplayTable(
        Table._from_rows(rows, formats=_FORMATS),
        columns.DATA,
        _MLE_COLUMN,
        _make_interval_column(level),
    )
    is_single = len(likelihoods) == 1
    return Report(
        title="The likelihood",
        table=table._with_provenance(*(item._provenance for item in likelihoods)),
        build_figure=partial(_build_figure, likelihoods, rows, level, overlaid=overlaid),
        build_sketch=partial(build_likelihood_chart, likelihoods[0], level) if is_single else None,
        build_sentences=partial(_build_sentences, likelihoods, rows, level),
        facts=[Fact("Interval", f"{format_level(level)}, by likelihood ratio")],
    )


def _make_interval_column(level: float) -> Column:
    description = "The rates that a likelihood-ratio test would not reject."
    return Column(f"{format_level(level)} interval", ("lower", "upper"), description, unit="rate")


def _build_sentences(
    likelihoods: Sequence[Likelihood], rows: Sequence[Row], level: float, units: Units
) -> list[str]:
    """Describe each sample's MLE and interval, or return one sentence for many samples."""
    if len(rows) > MAX_DESCRIBED_RESULTS:
        return [f"Each of the {len(rows):,} samples is likeliest at its share of successes."]
    sentences = []
    for likelihood, row in zip(likelihoods, rows, strict=True):
        if not likelihood.n:
            sentences.append("With no trials, every rate is as likely as any other.")
            continue
        mle = _MLE_COLUMN.format_cell(row, _FORMATS, units)
        interval = _make_interval_column(level).format_cell(row, _FORMATS, units)
        sentences.append(
            f"{likelihood} is likeliest at a rate of {mle}. Rates from {interval} are consistent "
            f"with it at the {format_level(level)} level."
        )
    return sentences


def _build_figure(
    likelihoods: Sequence[Likelihood], rows: Sequence[Row], level: float, *, overlaid: bool
) -> FigureSpec:
    """Build an overlay if `overlaid`, or else panels, or a forest plot above `MAX_PANELS`."""
    if overlaid:
        return build_overlay(likelihoods, SummaryOptions(level))
    if len(likelihoods) <= MAX_PANELS:
        return build_aligned_grid([build_likelihood_chart(item, level) for item in likelihoods])
    intervals = [(row["mle"], row["lower"], row["upper"]) for row in rows]
    label = f"MLE and {format_level(level)} interval"
    return build_forest_chart(list(map(str, likelihoods)), intervals, label)
