"""The report on a `Design`: one arm against a fixed threshold."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from kofn.core.column_formats import make_probability_formats
from kofn.core.table import Table
from kofn.core.text import format_level, join_with_and, pluralise
from kofn.core.validation import make_type_error
from kofn.planning import findings
from kofn.planning.design import Design
from kofn.rendering.columns import Column
from kofn.rendering.display_table import DisplayTable
from kofn.rendering.report import Fact, Report
from kofn.rendering.units import Units
from kofn.reports.callables import make_constant_builder
from kofn.reports.plans import sentences, stopping, tables
from kofn.reports.plans.charts import build_one_arm_figure


def build_one_arm_report(
    design: Design,
    rates: ArrayLike = (),
    interim: tuple[int, int] | None = None,
    per_day: float | None = None,
) -> Report:
    """Build the report on `design`.

    Args:
        design: The design.
        rates: True rates for the table's rows, after the threshold and any searched rate.
        interim: The successes and trials so far, to add the decision and predictive probability.
        per_day: Trials a day, to add the duration.
    """
    table_rates = tables.collect_table_rates([design._rule.threshold], design._target, rates)
    critical_count = design.boundaries()["success"][-1]
    table = _build_main_table(design, critical_count, table_rates, interim, per_day)
    probability_by_rate = dict(zip(table_rates, table["prob_success"].tolist(), strict=True))
    has_early_stops = findings.has_early_stops(design)
    return Report(
        title=f"A one-arm study of {pluralise(design.n, 'trial')}",
        table=table,
        build_figure=partial(build_one_arm_figure, design, table_rates[1:]),
        build_sentences=partial(
            _build_sentences, design, critical_count, probability_by_rate, interim, per_day
        ),
        prior_files=design._provenance.files,
        subject=[sentences.make_size_fact(f"{design.n:,}", design.n, per_day)],
        facts=_make_facts(design),
        build_details=make_constant_builder(sentences.make_method_facts(design._target)),
        extra_tables={"Boundaries": _build_boundary_table(design)} if has_early_stops else {},
        extra_diagnostics=findings.diagnose_design(design),
    )


def _build_main_table(
    design: Design,
    critical_count: int | None,
    rates: list[float],
    interim: tuple[int, int] | None,
    per_day: float | None,
) -> Table:
    """Build the operating characteristics at `rates`, with the design's constants in each row."""
    characteristics = design.characteristics(rates)
    extra_cells: dict[str, object] = {}
    if interim is not None:
        if np.shape(interim) != (2,):
            raise make_type_error("interim", "two counts, such as (7, 20)", interim)
        extra_cells = {"interim": design.interim(*interim), "decision": design.decision(*interim)}
    extra_cells |= tables.make_duration_cells(design.n, per_day)
    rows = [
        {"n": design.n, "success": critical_count} | row | extra_cells
        for row in characteristics.to_dicts()
    ]
    formats = make_probability_formats("interim") | dict(characteristics._formats)
    if critical_count is None or _is_always_met(design, critical_count):
        formats |= make_probability_formats("prob_success", exact=True)
    table = Table._from_rows(rows, formats=formats)._with_provenance(design._provenance)
    return DisplayTable(table, *_make_columns(design))


def _make_columns(design: Design) -> list[Column]:
    """Create the display columns of the main table."""
    columns = [
        Column("True rate", "rate", "A rate that might be the true one.", unit="rate"),
        tables.SUCCESS_COLUMN,
    ]
    for reason, limit in (("futility", design.futility), ("efficacy", design.efficacy)):
        if limit:
            description = f"The chance that the study stops for {reason} at one of its looks."
            columns.append(
                Column(f"Stops for {reason}", f"prob_{reason}", description, unit="probability")
            )
    if findings.has_early_stops(design):
        description = "The average number of trials, allowing for early stops."
        columns.append(Column("Average trials", "expected_n", description))
    return columns


def _build_boundary_table(design: Design) -> Table:
    """Build the display form of `design.boundaries()`."""
    higher_is_better = design._rule.higher_is_better
    outcomes = "successes" if higher_is_better else "failures"
    columns = [Column("Trials so far", "n", "A look, or the end of the study.")]
    if design.futility:
        description = f"The {outcomes} at which the study ends without accepting."
        columns.append(Column(f"Give up if the {outcomes} are", "futility", description))
    description = f"The {outcomes} at which the study ends, and accepts."
    columns.append(Column(f"Accept if the {outcomes} are", "success", description))
    formats = {
        "futility": tables.make_boundary_format(or_more=not higher_is_better),
        "success": tables.make_boundary_format(or_more=higher_is_better),
    }
    return DisplayTable(design.boundaries(), *columns, formats=formats)


def _make_facts(design: Design) -> list[Fact]:
    """Create facts for the prior, and for the looks and limits of any early stops."""
    facts = [Fact("Prior", str(design.prior))]
    if findings.has_early_stops(design):
        looks = [f"{look:,}" for look in design.looks]
        if len(looks) <= stopping.MAX_LISTED_LOOKS:
            facts.append(Fact("Looks", f"after {join_with_and(looks)}"))
        else:
            facts.append(Fact("Looks", f"{len(looks):,}, from {looks[0]} to {looks[-1]} trials"))
    prefix = "the full study's chance of accepting is"
    if design.futility:
        facts.append(Fact("Futility", f"{prefix} under {format_level(design.futility)}"))
    if design.efficacy:
        facts.append(Fact("Efficacy", f"{prefix} over {format_level(design.efficacy)}"))
    return facts


def _build_sentences(
    design: Design,
    critical_count: int | None,
    probability_by_rate: Mapping[float, float],
    interim: tuple[int, int] | None,
    per_day: float | None,
    units: Units,
) -> list[str]:
    """State any interim decision, then the rule, the early stops, the power and the assurance."""
    paragraphs = [] if interim is None else [stopping.describe_interim(design, *interim)]
    if critical_count is None:
        return [*paragraphs, _describe_impossible_rule(design, units)]
    rule_text = _describe_rule(design, critical_count, units)
    paragraphs.append(sentences.append_duration(rule_text, design.n, per_day))
    if _is_always_met(design, critical_count):
        return paragraphs
    paragraphs += stopping.describe_early_stops(design)
    power_text = sentences.describe_success_probabilities(
        probability_by_rate,
        design._rule.threshold,
        "the true rate",
        units,
        higher_is_better=design._rule.higher_is_better,
        exact_rates=(0, 1),
    )
    if size := findings.find_larger_failing_size(design):
        power_text += f" Keep to this size: some larger ones, such as {size:,}, do worse."
    paragraphs.append(power_text)
    if (assurance := findings.compute_optional_assurance(design)) is not None:
        paragraphs.append(sentences.describe_assurance(assurance, "the prior allows"))
    return paragraphs


def _is_always_met(design: Design, critical_count: int) -> bool:
    """Return whether every final count reaches `critical_count`."""
    return critical_count == (0 if design._rule.higher_is_better else design.n)


def _describe_claim(design: Design, units: Units) -> str:
    """Return the clause that a successful study establishes."""
    threshold = units.format_exact(design._rule.threshold)
    if design._rule.higher_is_better:
        return f"the rate of success is above {threshold}"
    return f"the rate of failure is below {threshold}"


def _describe_impossible_rule(design: Design, units: Units) -> str:
    """Explain that no final count reaches the certainty."""
    return (
        f"No count can succeed: no result of {pluralise(design.n, 'trial')} makes it "
        f"{format_level(design.certainty)} certain that {_describe_claim(design, units)}, so the "
        "power and the false-success rate are both 0. Use more trials, or ask for less certainty."
    )


def _describe_rule(design: Design, critical_count: int, units: Units) -> str:
    """State the size and the counts that succeed, or that every count does."""
    conclusion = f"{format_level(design.certainty)} certain that {_describe_claim(design, units)}"
    if _is_always_met(design, critical_count):
        return (
            f"A study of {design.n:,} tests nothing: under this prior, every result leaves it "
            f"{conclusion}. Use more trials, or a more doubtful prior."
        )
    higher_is_better = design._rule.higher_is_better
    condition = stopping.describe_count_range(
        critical_count, design.n, or_more=higher_is_better, higher_is_better=higher_is_better
    )
    return (
        f"Test {design.n:,}, and accept if {condition}. It is then at least {conclusion}, a fixed "
        "threshold."
    )
