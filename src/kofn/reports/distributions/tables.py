"""The options, display columns and extra tables of the report on `Updates`."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

from kofn.core.column_formats import Row
from kofn.core.table import Table
from kofn.core.text import format_level
from kofn.distributions.base import Posterior
from kofn.distributions.mixture import Mixture
from kofn.distributions.predictive import Predictive
from kofn.engine.summary_options import SummaryOptions
from kofn.inference.distribution_summaries import get_prior_factor_column
from kofn.inference.updates import Updates
from kofn.rendering.columns import Column
from kofn.rendering.display_table import DisplayTable
from kofn.reports import columns
from kofn.reports.distributions.summaries import make_summary_columns
from kofn.reports.sampling.prediction import build_count_table

_MAX_PREDICTION_ROWS = 10_000  # a prediction of more trials has no table of counts
_MAX_AUTOMATIC_TABLES = 8  # limit on prediction tables, and on unrequested Bayes tables
_RATE_COLUMN = Column("Rate", "p", "A possible rate.", unit="rate")
_BAYES_COLUMNS = (
    Column("Prior", "prior", "Its probability before the data.", unit="rate"),
    Column("Likelihood", "likelihood", "The probability of the data, if it holds."),
    Column("Product", "product", "Prior times likelihood. These add up to the evidence."),
    Column("Posterior", "posterior", "The product over that sum.", unit="rate"),
)
_ODDS_COLUMNS = (
    Column("Prior odds", "prior_odds", "The odds of that range before any data.", optional=True),
    Column("Posterior odds", "posterior_odds", "Its odds after the data."),
    Column("Bayes factor", "bayes_factor", "What the data multiplied its odds by."),
)
_SEQUENCE_COLUMNS = (
    copy.replace(
        columns.DATA,
        header="So far",
        source=("total_k", "total_n"),
        description="The successes and trials up to and including this step.",
    ),
    copy.replace(columns.DATA, header="This step", optional=True),
)


class UpdateReportOptions(NamedTuple):
    """The optional parts of a report on updates.

    Attributes:
        bayes_table: Include each posterior's Bayes table. Those of mixture priors are included
            anyway, if there are at most `_MAX_AUTOMATIC_TABLES` posteriors.
        predict: The number of further trials to predict, if any.
        odds: Include the prior odds, posterior odds and Bayes factor of the threshold.
        overlaid: Draw the posteriors on one pair of axes.
        classical: Include the classical intervals and the exact test.
        null: The rate that the exact test is against. Giving it implies `classical`.
    """

    bayes_table: bool = False
    predict: int | None = None
    odds: bool = False
    overlaid: bool = False
    classical: bool = False
    null: float | None = None


def make_update_columns(
    updates: Updates,
    rows: Sequence[Row],
    options: SummaryOptions,
    report_options: UpdateReportOptions,
) -> list[Column]:
    """Create the display columns for the `rows` from `summarise_updates`."""
    has_several_priors = len(updates.priors) > 1
    display_columns = list(_SEQUENCE_COLUMNS) if updates.sequential else [columns.DATA]
    if has_several_priors:
        display_columns.append(columns.PRIOR)
    display_columns += make_summary_columns(options, rows)
    if report_options.odds:
        display_columns += _ODDS_COLUMNS
    display_columns += columns.make_verdict_columns(options)
    if has_several_priors:
        display_columns.append(
            Column(
                "Bayes factor against prior 1",
                get_prior_factor_column(with_odds=report_options.odds),
                "How many times better this prior predicted the data than prior 1 did.",
            )
        )
    if report_options.predict is not None:
        display_columns.append(
            Column(
                f"In {report_options.predict:,} more",
                ("predicted_lower", "predicted_upper"),
                f"Successes to expect, with at least {format_level(options.level)} probability.",
            )
        )
    return display_columns


def build_extra_tables(
    posteriors: Sequence[Posterior],
    names: Sequence[str],
    predictives: Sequence[Predictive],
    report_options: UpdateReportOptions,
) -> dict[str, Table]:
    """Build the Bayes tables and prediction tables, by title.

    `predictives` belong to the last of `posteriors`, each of which has an entry in `names`.

    A prediction of too many trials has no table, and none has if there are more than
    `_MAX_AUTOMATIC_TABLES`. `UpdateReportOptions.bayes_table` says which Bayes tables are built.
    """
    suffixes = [f" for {name}" for name in names] if len(names) > 1 else [""]
    has_few_posteriors = len(posteriors) <= _MAX_AUTOMATIC_TABLES
    tables = {
        f"Bayes table{suffix}": _build_bayes_table(posterior)
        for suffix, posterior in zip(suffixes, posteriors, strict=True)
        if report_options.bayes_table
        or (has_few_posteriors and isinstance(posterior.prior._simplify(), Mixture))
    }
    if 0 < len(predictives) <= _MAX_AUTOMATIC_TABLES:
        for suffix, predictive in zip(suffixes[-len(predictives) :], predictives, strict=True):
            if predictive.n <= min(_MAX_PREDICTION_ROWS, predictive._compute_max_table_trials()):
                title = f"Successes in {predictive.n:,} more trials{suffix}"
                tables[title] = build_count_table(predictive)
    return tables


def _build_bayes_table(posterior: Posterior) -> Table:
    """Build the display table with a row for each point or component of the prior."""
    table = posterior.table()
    key_column = _RATE_COLUMN if "p" in table.columns else columns.COMPONENT
    return DisplayTable(table, key_column, *_BAYES_COLUMNS)
