"""The report that sets classical intervals and the exact test beside the posterior."""

import copy
from collections.abc import Sequence
from functools import partial
from operator import methodcaller
from typing import Any

from kofn.core import rounding
from kofn.core.column_formats import Row, make_rate_formats
from kofn.core.table import Table
from kofn.core.text import format_level
from kofn.distributions.base import Distribution
from kofn.distributions.likelihood import Likelihood
from kofn.engine.summary_options import SummaryOptions
from kofn.inference import classical
from kofn.inference.classical import ExactTest
from kofn.inference.updates import Updates
from kofn.rendering.chart import Chart, ReferenceLine, UnitAwareLabel
from kofn.rendering.columns import Column
from kofn.rendering.display_table import DisplayTable
from kofn.rendering.report import Fact, Report
from kofn.rendering.units import Units
from kofn.reports import columns
from kofn.reports.callables import make_constant_builder, make_text_builder
from kofn.reports.charts import densities
from kofn.reports.formatting import MAX_DESCRIBED_RESULTS, prefix_relation
from kofn.reports.thresholds import get_finite_bounds

_METHOD_FACTS = frozendict(
    {
        "wald": Fact("Wald", "The estimate, plus or minus z standard errors, cut off at 0 and 1."),
        "wilson": Fact("Wilson", "The rates that a score test allows."),
        "clopper-pearson": Fact("Clopper-Pearson", "The rates that both exact tail tests allow."),
        "likelihood": Fact("Likelihood ratio", "The rates that a likelihood-ratio test allows."),
    }
)
_TAIL_ADJECTIVES = frozendict({"two-sided": "unusual", "greater": "high", "less": "low"})
_OMITTED_POSTERIOR_COLUMNS = frozenset(
    {"prior", "k", "n", "total_k", "total_n", "mle", "mean", "log_evidence", "conflict"}
)
"""Columns that this table replaces, or that describe only the last step of a sequence."""
_RATE_FORMATS = frozendict(
    make_rate_formats("estimate", "lower", "upper", spread=("lower", "upper"))
)


def build_classical_report(
    bayesian_report: Report, updates: Updates, options: SummaryOptions, null: float | None
) -> Report:
    """Replace the table and figure of a report with a row for each interval method.

    Args:
        bayesian_report: The report on `updates`.
        updates: The samples and priors.
        options: The level of the intervals, and any threshold.
        null: The rate to test. None selects the default of `ExactTest.from_options`.
    """
    test = ExactTest.from_options(options, null)
    samples = classical.select_tested_samples(updates)
    rows, labels = _build_rows(bayesian_report.table, samples, updates.priors, options, test)
    display_rows = [row | {"method": label} for row, label in zip(rows, labels, strict=True)]
    test_rows = [row for row in rows if row["p_value"] is not None]
    formats = {
        **bayesian_report.table._formats,
        **_RATE_FORMATS,
        "p_value": partial(_format_p_value_cell, test),
    }
    table = Table._from_rows(rows, formats=formats)
    display_columns = _make_columns(options, test)
    if len(samples) > 1:
        display_columns.insert(0, columns.DATA)
    # The sentences cover all of a short table of posteriors, so only a long one is kept.
    extra_tables = {}
    is_long = updates.sequential or len(bayesian_report.table) > MAX_DESCRIBED_RESULTS
    if is_long and bayesian_report.display_table:
        extra_tables["The posteriors"] = bayesian_report.display_table
    return copy.replace(
        bayesian_report,
        title=f"{bayesian_report.title}: Bayesian and classical",
        table=table._with_provenance(bayesian_report.table._provenance),
        display_table=DisplayTable(
            Table._from_rows(display_rows, formats=formats), *display_columns
        ),
        build_figure=partial(_build_chart, display_rows, test_rows, updates.priors, options, test),
        build_sentences=partial(_build_sentences, bayesian_report, test_rows, test),
        build_highlights=make_constant_builder(()),
        build_details=partial(_build_details, bayesian_report),
        extra_tables={**extra_tables, **bayesian_report.extra_tables},
        extra_diagnostics=[
            *bayesian_report.extra_diagnostics,
            *classical.diagnose_wald_intervals(samples),
        ],
    )


def _build_rows(
    posterior_table: Table,
    samples: Sequence[Likelihood],
    priors: Sequence[Distribution],
    options: SummaryOptions,
    test: ExactTest,
) -> tuple[list[dict[str, Any]], list[str]]:
    """Build each sample's rows: one for each prior, then one for each classical method.

    Returns:
        The rows, with None in the columns that don't apply, and each row's method label.
    """
    posterior_rows = iter(posterior_table.to_dicts()[-len(priors) * len(samples) :])
    posterior_label = "Posterior HDI" if options.hdi else "Posterior"
    rows, labels = [], []
    for sample in samples:
        for number, prior in enumerate(priors, start=1):
            rows.append(_convert_posterior_row(next(posterior_rows), sample, prior))
            labels.append(posterior_label + (f", prior {number}" if len(priors) > 1 else ""))
        for row in classical.compute_classical_rows(sample, options.level, test):
            rows.append(row)
            labels.append(_METHOD_FACTS[row["method"]].name)
    empty_row = dict.fromkeys([*rows[0], "null", "p_value", "alternative"])
    return [empty_row | row for row in rows], labels


def _convert_posterior_row(row: Row, sample: Likelihood, prior: Distribution) -> dict[str, Any]:
    """Convert a row of the Bayesian table to the layout of the classical rows."""
    keys = {"k": sample.k, "n": sample.n, "method": "posterior", "prior": str(prior)}
    values = {name: value for name, value in row.items() if name not in _OMITTED_POSTERIOR_COLUMNS}
    return keys | {"estimate": row["mean"]} | values


def _make_columns(options: SummaryOptions, test: ExactTest) -> list[Column]:
    """Create the columns for the method, its estimate and interval, and the p-value."""
    level = format_level(options.level)
    thresholds = [test.null, *get_finite_bounds(options.bounds)]
    p_value_name, tail = "Exact p", "no likelier than"
    if test.is_one_sided:
        p_value_name, tail = "One-sided p", f"at least as {_TAIL_ADJECTIVES[test.alternative]} as"
    return [
        Column("Method", "method", "How the interval was made."),
        Column(
            "Estimate",
            "estimate",
            "The posterior's mean, or k/n.",
            unit="rate",
            thresholds=thresholds,
        ),
        Column(
            f"{level} interval",
            ("lower", "upper"),
            f"The posterior's holds the rate with {level} probability. The others come from "
            f"methods that aim to catch the true rate in {level} of samples.",
            unit="rate",
            thresholds=thresholds,
        ),
        Column(
            make_text_builder(
                p_value_name + " against {}", methodcaller("format_exact", test.null)
            ),
            "p_value",
            f"The probability, at that rate, of a count {tail} the one seen.",
            missing="",
        ),
    ]


def _build_chart(
    display_rows: Sequence[Row],
    test_rows: Sequence[Row],
    priors: Sequence[Distribution],
    options: SummaryOptions,
    test: ExactTest,
) -> Chart:
    """Build a forest of the intervals, with a line at the null. Each sample has one test row."""
    null = test.null
    if len(test_rows) == 1:
        title = _format_sample(test_rows[0])
        row_names = [row["method"] for row in display_rows]
        name = "one-sided p-value" if test.is_one_sided else "p-value"
        suffix = f", {name} {prefix_relation(_format_p_value(test_rows[0], test))}"
    else:
        title = "Intervals"
        row_names = [f"{_format_sample(row)}: {row['method']}" for row in display_rows]
        suffix = ""
    null_label = UnitAwareLabel.from_formatter(
        lambda units: f"null {units.format_exact(null)}{suffix}"
    )
    threshold_lines = densities.make_threshold_lines(options.bounds)
    lines = [ReferenceLine(null, label=null_label)]
    lines += [line for line in threshold_lines if line.position != null]
    intervals = [(row["estimate"], row["lower"], row["upper"]) for row in display_rows]
    legend_label = f"estimate and {format_level(options.level)} interval"
    chart = densities.build_forest_chart(row_names, intervals, legend_label, lines)
    if len(priors) > 1:
        return copy.replace(chart, title=title)
    return densities.add_title(chart, title, priors[0])


def _build_sentences(
    bayesian_report: Report, test_rows: Sequence[Row], test: ExactTest, units: Units
) -> list[str]:
    """Return the sentences of `bayesian_report`, then one for each test if they are few."""
    sentences = list(bayesian_report.build_sentences(units))
    if len(test_rows) <= MAX_DESCRIBED_RESULTS:
        sentences += [_describe_test(row, test, units) for row in test_rows]
    if test.is_one_sided:
        sentences.append("The test is one-sided, like the verdict. The intervals are two-sided.")
    return sentences


def _build_details(bayesian_report: Report, units: Units) -> list[Fact]:
    """Return the details of `bayesian_report`, then a definition of each method."""
    return [*bayesian_report.build_details(units), *_METHOD_FACTS.values()]


def _describe_test(row: Row, test: ExactTest, units: Units) -> str:
    """Explain the p-value in `row`, its side, and whether it is significant."""
    return (
        f"If the rate were {units.format_exact(test.null)}, a result at least as "
        f"{_TAIL_ADJECTIVES[test.alternative]} as {_format_sample(row)} would have probability "
        f"{_format_p_value(row, test)}. That is the exact "
        f"{'one' if test.is_one_sided else 'two'}-sided p-value, which is "
        f"{'' if row['p_value'] <= test.alpha else 'not '}significant at the "
        f"{format_level(test.alpha)} level."
    )


def _format_sample(row: Row) -> str:
    return str(Likelihood(row["k"], row["n"]))


def _format_p_value(row: Row, test: ExactTest) -> str:
    """Format the p-value in `row` so that rounding doesn't reach `test.alpha`, 0 or 1."""
    if test.is_one_sided:  # a tail that omits any count is 1 only by rounding
        is_one = row["k"] == (0 if test.alternative == "greater" else row["n"])
    else:
        is_one = row["p_value"] == 1
    is_exact = is_one or test.null in (0, 1)
    return rounding.format_probability(row["p_value"], exact=is_exact, thresholds=[test.alpha])


def _format_p_value_cell(test: ExactTest, _p_value: float, row: Row) -> str:
    return _format_p_value(row, test)
