"""The report on `Estimates` or `Shrinkage`."""

from functools import partial

from kofn.core import rounding
from kofn.core.text import format_level, pluralise
from kofn.inference.estimate import Estimates
from kofn.inference.group_table import GroupTable
from kofn.inference.shrink import Shrinkage
from kofn.rendering.report import Fact, Report
from kofn.reports import facts
from kofn.reports.callables import make_constant_builder
from kofn.reports.groups.charts import build_group_chart
from kofn.reports.groups.sentences import build_group_sentences
from kofn.reports.groups.tables import build_display_table


def build_group_report(table: Estimates | Shrinkage) -> Report:
    """Build a report with the verdicts or the range of the rates, and a row for each group."""
    counts, options = table._counts, table._summary_options
    if isinstance(table, Shrinkage):
        title = "Shrunken rates by group"
        method_facts = _make_shrinkage_method_facts(table)
        population_fact = Fact("Population", str(table.population), is_verbatim=True)
        model_facts = [_make_spread_fact(table), population_fact]
    else:
        title = "Rates by group"
        method_facts = [_make_estimate_method_fact(table)]
        model_facts = facts.make_prior_facts(table._priors)
    return Report(
        title="Which groups pass?" if options.certainty else title,
        table=table,
        display_table=build_display_table(table),
        build_figure=partial(build_group_chart, table),
        build_sentences=partial(build_group_sentences, table),
        prior_files=facts.get_prior_files(table._priors, counts._provenance.files),
        subject=facts.make_outcome_facts(counts._outcome_description, counts.key_columns),
        facts=[_make_totals_fact(table), *model_facts],
        build_details=make_constant_builder([*method_facts, facts.make_interval_fact(options)]),
        verdicts=table._result_columns.get("verdict"),
    )


def _make_totals_fact(table: GroupTable) -> Fact:
    """Create the fact for the total counts and the number of groups."""
    counts = table._counts
    k, n = counts.k.sum(dtype=float), counts.n.sum(dtype=float)  # int64 sums could overflow
    return Fact("Data", f"{k:,.0f} of {n:,.0f} in {pluralise(len(counts), 'group')}")


def _make_spread_fact(table: Shrinkage) -> Fact:
    """Create the fact for the median and interval of the spread between groups."""
    level = table._summary_options.level
    values = table.spread.median(), *table.spread.interval(level)
    median, lower, upper = (rounding.format_number(value, 2) for value in values)
    text = f"{median} in log odds ({format_level(level)} interval {lower} to {upper})"
    return Fact("Spread", text)


def _make_estimate_method_fact(table: Estimates) -> Fact:
    """Create the fact that explains independent updates, and the default prior if it was used."""
    text = "Each group's counts update the prior by Bayes' rule, whatever the other groups' rates."
    if not table._is_prior_explicit:
        text += " The uniform prior takes every rate to be equally likely before the data."
    return Fact("Method", text)


def _make_shrinkage_method_facts(table: Shrinkage) -> list[Fact]:
    """Create the facts that explain the hierarchical model and its hyperprior."""
    return [
        Fact(
            "Method",
            "The groups' true rates are taken to come from one Beta distribution, the population, "
            "which is learnt from all of them. Its spread says how much they truly differ, and is "
            "0 if they are all alike. The intervals include the doubt about the population.",
        ),
        Fact(
            "Prior",
            "Uniform for the population's mean, and half-normal with scale "
            f"{rounding.format_number(table.spread._prior_scale)} for its spread.",
        ),
    ]
