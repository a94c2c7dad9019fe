"""The report on a `TwoArmDesign`: a new arm against a baseline."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from kofn.core import validation
from kofn.core.column_formats import make_probability_formats
from kofn.core.messages import Option
from kofn.core.table import Table
from kofn.core.text import format_level
from kofn.inference.comparisons.split import format_shares
from kofn.numerics.arrays import Ints
from kofn.planning import scenarios
from kofn.planning.search import MAX_EXHAUSTIVE_SIZE, PowerTarget
from kofn.planning.two_arms import TwoArmDesign
from kofn.rendering.columns import Column
from kofn.rendering.display_table import DisplayTable
from kofn.rendering.report import Fact, Report
from kofn.rendering.units import Units
from kofn.reports.callables import make_constant_builder
from kofn.reports.plans import sentences, tables
from kofn.reports.plans.charts import build_two_arm_figure, choose_power_curve_rates

_MAX_FULL_BOUNDARY_SIZE = 30  # up to this size of the baseline, each of its counts gets a row
_BOUNDARY_SDS = range(-2, 3)  # for a larger baseline, the rows' distances from its expected count
_RATE_COLUMN = Column(
    "New arm's rate", "rate", "A true rate that the new arm might have.", unit="rate"
)
_BASELINE_RATE_COLUMN = Column(
    "Baseline's rate", "baseline_rate", "The true rate supposed for the baseline.", unit="rate"
)
_FALSE_SUCCESS_COLUMN = Column(
    "False-success rate",
    "prob_success",
    "How often the study accepts a new arm that is only at the threshold.",
    unit="probability",
)


def build_two_arm_report(
    design: TwoArmDesign,
    baseline_rate: float | None = None,
    rates: ArrayLike = (),
    per_day: float | None = None,
) -> Report:
    """Build the report on `design`.

    Args:
        design: The design.
        baseline_rate: The baseline's true rate. None selects `get_default_baseline_rate`.
        rates: True rates of the new arm for the table's rows, after the threshold and any searched
            rate.
        per_day: Trials a day in both arms together, to add the duration.
    """
    if baseline_rate is None:
        baseline_rate = scenarios.get_default_baseline_rate(design)
    baseline_rate = validation.check_probability(baseline_rate, "baseline_rate")
    target = design._target if baseline_rate == design._baseline_rate else None
    table_rates = _choose_table_rates(design, baseline_rate, target, rates)
    table = _build_main_table(design, baseline_rate, table_rates, per_day)
    probability_by_rate = dict(zip(table_rates, table["prob_success"].tolist(), strict=True))
    null_rate = design._rule.compute_null_rate(baseline_rate)
    marked_rates = [rate for rate in table_rates if rate != null_rate]
    is_exhaustive = min(design.n, design.baseline_n) <= MAX_EXHAUSTIVE_SIZE
    total_trials = design.n + design.baseline_n
    return Report(
        title=f"A two-arm study of {design.n:,} against {design.baseline_n:,}",
        table=table,
        build_figure=partial(build_two_arm_figure, design, baseline_rate, marked_rates),
        build_sentences=partial(
            _build_sentences, design, baseline_rate, probability_by_rate, per_day
        ),
        prior_files=design._provenance.files,
        subject=[sentences.make_size_fact(_describe_size(design), total_trials, per_day)],
        facts=[*_make_prior_facts(design), *_make_command_facts(design)],
        build_details=make_constant_builder(
            sentences.make_method_facts(target, is_exhaustive=is_exhaustive)
        ),
        extra_tables=_build_drift_tables(design) | _build_boundary_tables(design, baseline_rate),
    )


def _choose_table_rates(
    design: TwoArmDesign,
    baseline_rate: float,
    target: PowerTarget | None,
    requested_rates: ArrayLike,
) -> list[float]:
    """Return the new arm's rates for the table, starting with the threshold if that is a rate.

    If no other rate was searched for or requested, one that the design can detect is added.
    """
    null_rate = design._rule.compute_null_rate(baseline_rate)
    null_rates = [null_rate] if 0 <= null_rate <= 1 else []
    rates = tables.collect_table_rates(null_rates, target, requested_rates)
    if rates and (rates != null_rates or not scenarios.is_success_possible(design)):
        return rates
    candidates = choose_power_curve_rates(design, baseline_rate)
    detectable_rate = scenarios.find_detectable_rate(design, baseline_rate, candidates)
    return list(dict.fromkeys([*null_rates, detectable_rate]))


def _build_main_table(
    design: TwoArmDesign, baseline_rate: float, rates: list[float], per_day: float | None
) -> Table:
    """Build the operating characteristics at `rates`, with the sizes and duration in each row."""
    characteristics = design.characteristics(baseline_rate, rates)
    sizes = {"n": design.n, "baseline_n": design.baseline_n}
    duration = tables.make_duration_cells(design.n + design.baseline_n, per_day)
    rows = [sizes | row | duration for row in characteristics.to_dicts()]
    formats = dict(characteristics._formats)
    if not scenarios.is_success_possible(design):
        formats = make_probability_formats("prob_success", exact=True)
    table = Table._from_rows(rows, formats=formats)._with_provenance(design._provenance)
    return DisplayTable(table, _RATE_COLUMN, _BASELINE_RATE_COLUMN, tables.SUCCESS_COLUMN)


def _build_drift_tables(design: TwoArmDesign) -> dict[str, Table]:
    """Build the display form of `compute_drift_table` by title, or nothing where it is None."""
    table = scenarios.compute_drift_table(design)
    if table is None:
        return {}
    display_table = DisplayTable(table, _BASELINE_RATE_COLUMN, _FALSE_SUCCESS_COLUMN)
    return {"If the baseline has drifted": display_table}


def _build_boundary_tables(design: TwoArmDesign, baseline_rate: float) -> dict[str, Table]:
    """Build the boundary by title: at each count of a small baseline, or else at likely ones."""
    size = design.baseline_n
    if size <= _MAX_FULL_BOUNDARY_SIZE:
        title, counts = "Boundary", list(range(size + 1))
    else:
        title = "Boundary, at some likely counts"
        mean = round(size * baseline_rate)
        step = max(round((size * baseline_rate * (1 - baseline_rate)) ** 0.5), 1)
        counts = sorted({min(max(mean + sds * step, 0), size) for sds in _BOUNDARY_SDS})
    baseline_counts: Ints = np.array(counts)
    table = DisplayTable(
        design._compute_boundaries_at(baseline_counts),
        Column("Baseline's count", "baseline_successes", f"What it shows, out of {size:,}."),
        Column(
            "Accept the new arm with",
            "success",
            f"The count that the new arm then needs, out of {design.n:,}.",
            missing="never",
        ),
        formats={"success": tables.make_boundary_format(or_more=design._rule.higher_is_better)},
    )
    return {title: table}


def _make_prior_facts(design: TwoArmDesign) -> list[Fact]:
    """Create one fact for a shared prior, or one for each arm's."""
    if design.prior == design.baseline_prior:
        return [Fact("Prior", str(design.prior))]
    return [
        Fact("New arm's prior", str(design.prior)),
        Fact("Baseline's prior", str(design.baseline_prior)),
    ]


def _make_command_facts(design: TwoArmDesign) -> list[Fact]:
    """Create a fact with the command that applies the rule, if both priors have prior text.

    The command names even a uniform prior, since `compare` withholds verdicts under its default.
    """
    rule, priors = design._rule, {"baseline": design.baseline_prior, "new": design.prior}
    if not all(prior._has_prior_text() for prior in priors.values()):
        return []
    if design.prior == design.baseline_prior:
        options = [Option("prior", str(design.prior))]
    else:
        options = [Option("prior", [f"{name}={prior}" for name, prior in priors.items()])]
    options.append(Option("above" if rule.higher_is_better else "below", rule.threshold or 0))
    if rule.relative:
        options.append(Option("relative", True))
    if not rule.higher_is_better:
        options.append(Option("lower_is_better", True))
    options.append(Option("certainty", rule.certainty))
    options.append(_make_split_option(design))
    arms = f"baseline=K/{design.baseline_n} new=K/{design.n}"
    command = f"kofn compare {arms} {' '.join(map(Option.to_flag, options))}"
    return [Fact("To decide", command, is_verbatim=True)]


def _make_split_option(design: TwoArmDesign) -> Option:
    """Create the `split` of `compare` that states the design's allocation, in lowest terms."""
    if design.n == design.baseline_n:
        return Option("split", "equal")
    divisor = math.gcd(design.baseline_n, design.n)
    shares = design.baseline_n // divisor, design.n // divisor
    return Option("split", format_shares(["baseline", "new"], shares))


def _build_sentences(
    design: TwoArmDesign,
    baseline_rate: float,
    probability_by_rate: Mapping[float, float],
    per_day: float | None,
    units: Units,
) -> list[str]:
    """State the size, the rule with an example, the power and any assurance."""
    if not scenarios.is_success_possible(design):
        return [
            f"No result can succeed with {_describe_size(design)}, so the power and the "
            "false-success rate are both 0. Use more trials, or ask for less certainty."
        ]
    size_text = f"Test {_describe_size(design)}{_describe_margin(design, units)}."
    power_text = sentences.describe_success_probabilities(
        probability_by_rate,
        design._rule.compute_null_rate(baseline_rate),
        "the new arm's",
        units,
        higher_is_better=design._rule.higher_is_better,
    )
    assumption = f"Say that the baseline's true rate is {units.format_exact(baseline_rate)}."
    paragraphs = [
        sentences.append_duration(size_text, design.n + design.baseline_n, per_day),
        f"{_describe_rule(design, units)} {_describe_example(design, baseline_rate)}",
        f"{assumption} {power_text}".rstrip(),
    ]
    if (assurance := scenarios.compute_optional_assurance(design)) is not None:
        paragraphs.append(sentences.describe_assurance(assurance, "the two priors allow"))
    return paragraphs


def _describe_size(design: TwoArmDesign) -> str:
    """Return a phrase such as "31 in each arm, 62 in all"."""
    arms = f"{design.n:,} in each arm"
    if design.n != design.baseline_n:
        arms = f"{design.n:,} in the new arm and {design.baseline_n:,} in the baseline"
    return f"{arms}, {design.n + design.baseline_n:,} in all"


def _describe_margin(design: TwoArmDesign, units: Units) -> str:
    """Return a clause on any margin for the first sentence, since it changes the size greatly."""
    threshold = design._rule.threshold
    if not threshold:
        return ""
    margin = _format_margin(design, units)
    if (threshold > 0) == design._rule.higher_is_better:
        return f", to show that the new arm is better by a margin of {margin}"
    return f", allowing the new arm to be worse by a margin of {margin}"


def _format_margin(design: TwoArmDesign, units: Units) -> str:
    """Format the absolute value of the threshold, as a percentage if it is relative."""
    margin = abs(design._rule.threshold)
    if design._rule.relative:
        return format_level(margin)
    return units.format_exact_difference(margin) + units.difference_suffix


def _describe_rule(design: TwoArmDesign, units: Units) -> str:
    """State the condition for accepting the new arm."""
    rule = design._rule
    relation = "above" if rule.higher_is_better else "below"
    if rule.threshold:
        is_superiority = (rule.threshold > 0) == rule.higher_is_better
        bound = "more than" if is_superiority else "no worse than"
        direction = "above" if rule.threshold > 0 else "below"
        relation = f"{bound} {_format_margin(design, units)} {direction}"
    return (
        f"Compare them once, at the end, and accept the new arm if it is at least "
        f"{format_level(rule.certainty)} certain that its rate is {relation} the baseline's."
    )


def _describe_example(design: TwoArmDesign, baseline_rate: float) -> str:
    """State the count that the new arm needs against the baseline's expected count."""
    higher_is_better = design._rule.higher_is_better
    baseline_count = round(baseline_rate * design.baseline_n)
    count = scenarios.compute_critical_count(design, baseline_count)
    prefix = f"For example, with {baseline_count:,} of {design.baseline_n:,} in the baseline,"
    worst_count, best_count = (0, design.n) if higher_is_better else (design.n, 0)
    if count is None:
        return f"{prefix} no count in the new arm is enough."
    if count == worst_count:
        return f"{prefix} any count in the new arm is enough."
    suffix = ""
    if count != best_count:
        suffix = " or more" if higher_is_better else " or fewer"
    return f"{prefix} that takes {count:,}{suffix} of {design.n:,} in the new arm."
