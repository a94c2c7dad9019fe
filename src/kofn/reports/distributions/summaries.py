"""Tables, sentences and highlights that all reports on a few distributions share."""

from collections.abc import Mapping, Sequence
from functools import partial

from kofn.core import column_formats
from kofn.core.column_formats import Row
from kofn.core.table import Table
from kofn.core.text import format_level
from kofn.distributions.base import Distribution, Posterior
from kofn.distributions.odds import ODDS_FORMATS
from kofn.engine.summary_options import SummaryOptions
from kofn.rendering.columns import Column
from kofn.rendering.display_table import DisplayTable
from kofn.rendering.report import Fact, Highlight, Report
from kofn.rendering.units import Units
from kofn.reports import columns
from kofn.reports.callables import make_constant_builder, make_text_builder
from kofn.reports.charts.densities import build_density_chart
from kofn.reports.facts import get_prior_files, make_interval_fact
from kofn.reports.formatting import MAX_DESCRIBED_RESULTS
from kofn.reports.intervals import format_interval_name, format_region
from kofn.reports.thresholds import (
    describe_rate_bounds,
    format_inequality,
    format_threshold_probability,
    get_finite_bounds,
)

_FORMATS = (
    column_formats.SUMMARY_FORMATS
    | ODDS_FORMATS
    | column_formats.make_factor_formats("bayes_factor_of_prior")
    | column_formats.make_number_formats("var", "effective_n", "effective_n_elir", digits=3)
)


def build_base_report(
    distributions: Sequence[Distribution],
    rows: Sequence[Row],
    names: Sequence[str],
    options: SummaryOptions,
    display_columns: Sequence[Column],
    *,
    prior_count: int | None = None,
) -> Report:
    """Build a report with only tables and facts, for the caller to complete.

    Args:
        distributions: One for each row.
        rows: The rows of the main table.
        names: The name of each distribution, for the fact that lists an HDI of several intervals.
        options: The interval and the threshold.
        display_columns: The columns of the display table.
        prior_count: If given, the rows cycle through this many priors, and the display table shows
            each prior's number instead of its text.
    """
    display_rows = [dict(row) for row in rows]
    for index, (row, distribution) in enumerate(zip(display_rows, distributions, strict=True)):
        if prior_count:
            row["prior"] = str(index % prior_count + 1)
        if options.bounds:
            row["prob_text"] = format_threshold_probability(distribution, options)
    display_formats = _FORMATS | {"prob": _get_probability_text}
    files = [file for distribution in distributions for file in distribution._provenance.files]
    return Report(
        title="The rate",
        table=Table._from_rows(rows, formats=_FORMATS, files=files),
        display_table=DisplayTable(
            Table._from_rows(display_rows, formats=display_formats), *display_columns
        ),
        facts=[
            Fact("Region", f"{name}: {format_region(distribution, options)}")
            for name, distribution, row in zip(names, distributions, rows, strict=True)
            if row.get("pieces", 1) > 1
        ],
        prior_files=get_prior_files(
            item.prior if isinstance(item, Posterior) else item for item in distributions
        ),
        build_details=make_constant_builder([make_interval_fact(options)]),
    )


def make_summary_columns(options: SummaryOptions, rows: Sequence[Row]) -> list[Column]:
    """Create columns for the mean, the sd, the interval and the probability of any threshold."""
    sd_description = "The doubt about it, as a standard deviation."
    has_pieces = any(row.get("pieces", 1) > 1 for row in rows)
    summary_columns = [
        columns.make_mean_column("Mean", options),
        Column("SD", "sd", sd_description, unit="difference", optional=True),
        *columns.make_interval_columns(options, has_pieces=has_pieces),
    ]
    if bounds := options.bounds:
        header = make_text_builder("P({})", partial(format_inequality, bounds))
        description = make_text_builder(
            "The probability that the rate is {}.", partial(describe_rate_bounds, bounds)
        )
        summary_columns.append(Column(header, "prob", description, unit="rate"))
    return summary_columns


def describe_distributions(
    prefixes: Sequence[str],
    distributions: Sequence[Distribution],
    options: SummaryOptions,
    units: Units,
) -> list[str]:
    """Return a sentence on each distribution, starting with its prefix, such as "After 7 of 10".

    Above `MAX_DESCRIBED_RESULTS` distributions, return one sentence on the range of their means.
    """
    pairs = list(zip(prefixes, distributions, strict=True))
    if len(pairs) <= MAX_DESCRIBED_RESULTS:
        return [f"{prefix}, {_describe_rate(item, options, units)}" for prefix, item in pairs]
    pairs.sort(key=lambda pair: pair[1].mean())
    (min_mean, min_source), (max_mean, max_source) = (
        (units.format_rate(item.mean(), item.std()), prefix[0].lower() + prefix[1:])
        for prefix, item in (pairs[0], pairs[-1])
    )
    if min_mean == max_mean:
        return [f"All {len(pairs):,} estimates of the rate are about {min_mean}."]
    return [
        f"The {len(pairs):,} estimates of the rate run from {min_mean}, {min_source}, to "
        f"{max_mean}, {max_source}."
    ]


def build_highlight(
    name: str,
    title: str,
    distribution: Distribution,
    options: SummaryOptions,
    units: Units,
    extra_estimates: Mapping[str, str],
) -> Highlight:
    """Build the `Highlight` of `distribution`, with `extra_estimates` after its own."""
    estimates = {format_interval_name(options): format_region(distribution, options, units)}
    if options.bounds:
        event = format_inequality(options.bounds, units)
        estimates[f"P({event})"] = format_threshold_probability(distribution, options, units)
    sd, thresholds = distribution.std(), get_finite_bounds(options.bounds)
    statistics = {
        "mean": units.format_rate(distribution.mean(), sd, thresholds),
        "median": units.format_rate(distribution.median(), sd, thresholds),
        "mode": units.format_rate(distribution.mode(), sd, thresholds),
        "sd": units.format_difference(sd, sd) + units.difference_suffix,
    }
    build_chart = partial(build_density_chart, distribution, SummaryOptions())
    return Highlight(name, title, statistics, {**estimates, **extra_estimates}, build_chart)


def _get_probability_text(_probability: float, row: Row) -> str:
    """Return `row["prob_text"]`, the probability as `build_base_report` formatted it.

    The float alone doesn't show whether a 0 or 1 is exact or rounded. That requires the
    distribution, which a column format doesn't receive.
    """
    return str(row["prob_text"])


def _describe_rate(distribution: Distribution, options: SummaryOptions, units: Units) -> str:
    """Describe the mean, the credible region and any threshold, starting in lower case."""
    thresholds = get_finite_bounds(options.bounds)
    mean = units.format_rate(distribution.mean(), distribution.std(), thresholds)
    if len(set(distribution._batch.support())) == 1:
        text = f"the rate is exactly {mean}."
    else:
        # With point masses, a region can exceed its level, or consist of separate rates.
        level = format_level(options.level)
        if len(distribution._batch.points):
            level = f"at least {level}"
        region = format_region(distribution, options, units)
        region = f"in the range {region}" if " to " in region else region.replace(" and ", " or ")
        text = f"the rate is about {mean}, and with {level} probability it is {region}."
    if options.bounds:
        event = describe_rate_bounds(options.bounds, units)
        probability = format_threshold_probability(distribution, options, units)
        text += f" The probability that it is {event} is {probability}."
    return text
