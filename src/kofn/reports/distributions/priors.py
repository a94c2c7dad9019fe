"""The report on priors before any data."""

import copy
import math
from collections.abc import Sequence
from functools import partial

from kofn.core import rounding
from kofn.core.column_formats import Row
from kofn.core.table import Table
from kofn.distributions.base import Distribution
from kofn.distributions.mixture import Mixture
from kofn.distributions.short_names import get_short_name
from kofn.engine.summary_options import SummaryOptions
from kofn.inference.distribution_summaries import summarise_prior
from kofn.rendering.columns import Column
from kofn.rendering.display_table import DisplayTable
from kofn.rendering.report import Highlight, Report
from kofn.rendering.units import Units
from kofn.reports import columns
from kofn.reports.charts.layouts import build_panel_figure
from kofn.reports.charts.overlays import build_overlay
from kofn.reports.distributions import summaries
from kofn.reports.facts import make_prior_facts

# Relative; if the effective sample sizes by moments and by ELIR differ by less, only the first is
# shown.
_EFFECTIVE_N_TOLERANCE = 0.02


def build_prior_report(
    priors: Sequence[Distribution], options: SummaryOptions, *, overlaid: bool = False
) -> Report:
    """Build a report with each prior's summary and effective sample size.

    If `overlaid`, the figure has one pair of axes instead of a panel for each prior.
    """
    rows = [summarise_prior(prior, options) for prior in priors]
    prior_facts = make_prior_facts(priors)
    names = [fact.name.lower() for fact in prior_facts]
    report = summaries.build_base_report(
        priors, rows, names, options, _make_columns(priors, rows, options), prior_count=len(priors)
    )
    if len(priors) == 1:
        title, prefixes = "The prior", [f"Under {get_short_name(priors[0])}"]
    else:
        title, prefixes = "The priors", [f"Under {name}" for name in names]
    return copy.replace(
        report,
        title=title,
        build_figure=(
            partial(build_overlay, priors, options)
            if overlaid
            else partial(build_panel_figure, priors, names, options)
        ),
        build_sentences=partial(summaries.describe_distributions, prefixes, priors, options),
        build_highlights=partial(_build_highlights, names, priors, rows, options),
        facts=[*prior_facts, *report.facts],
        extra_diagnostics=[diagnostic for prior in priors for diagnostic in prior.diagnostics],
        extra_tables={
            f"{fact.name}: weights": _build_weight_table(prior)
            for fact, prior in zip(prior_facts, priors, strict=True)
            if isinstance(prior, Mixture)
        },
    )


def _make_columns(
    priors: Sequence[Distribution], rows: Sequence[Row], options: SummaryOptions
) -> list[Column]:
    """Create the display columns. The ELIR size gets one only if it differs for some prior."""
    are_all_beta = all(prior._beta_shapes for prior in priors)
    display_columns = [columns.PRIOR] if len(priors) > 1 else []
    display_columns += [
        *summaries.make_summary_columns(options, rows),
        Column("Variance", "var", "The square of the sd.", optional=True),
        Column(
            "Worth in trials" if are_all_beta else "Worth by moments",
            "effective_n",
            "The trials that the prior is worth: a + b of the Beta with its mean and sd.",
        ),
    ]
    if any(map(_has_distinct_elir, rows)):
        description = "The same, as the expected local information ratio, where that is defined."
        display_columns.append(Column("Worth by ELIR", "effective_n_elir", description))
    return display_columns


def _build_highlights(
    names: Sequence[str],
    priors: Sequence[Distribution],
    rows: Sequence[Row],
    options: SummaryOptions,
    units: Units,
) -> list[Highlight]:
    """Build a highlight for each prior, with its variance and effective sample size."""
    return [
        summaries.build_highlight(
            name,
            f"prior {prior._abbreviate_text()}",
            prior,
            options,
            units,
            {"variance": rounding.format_number(row["var"], 3), "worth": _format_effective_n(row)},
        )
        for name, prior, row in zip(names, priors, rows, strict=True)
    ]


def _build_weight_table(prior: Mixture) -> Table:
    """Build a display table of the components of `prior` and their weights."""
    table = Table({"component": list(map(str, prior.components)), "weight": prior.weights})
    weight_column = Column("Weight", "weight", "Its share of the prior's probability.", unit="rate")
    return DisplayTable(table, columns.COMPONENT, weight_column)


def _has_distinct_elir(row: Row) -> bool:
    """Return whether the ELIR size is defined, and differs from the size by moments."""
    difference = abs(row["effective_n_elir"] - row["effective_n"])
    return bool(difference > _EFFECTIVE_N_TOLERANCE * row["effective_n"])


def _format_effective_n(row: Row) -> str:
    """Format the effective sample size, naming the method unless both methods agree."""
    if math.isinf(row["effective_n"]):
        return "more than any number of trials"
    size = rounding.format_number(row["effective_n"], 3)
    text = f"{size} {'trial' if size == '1' else 'trials'}"
    if _has_distinct_elir(row):
        return f"{text} by moments, {rounding.format_number(row['effective_n_elir'], 3)} by ELIR"
    return f"{text} by moments" if math.isnan(row["effective_n_elir"]) else text
