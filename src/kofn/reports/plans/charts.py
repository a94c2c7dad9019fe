"""The figure of a design: its power curve and its boundaries."""

from collections.abc import Sequence

import numpy as np

from kofn.core.table import Table
from kofn.distributions.beta import Beta
from kofn.numerics.arrays import Floats
from kofn.planning import scenarios
from kofn.planning.design import Design
from kofn.planning.findings import has_early_stops
from kofn.planning.two_arms import TwoArmDesign
from kofn.rendering.chart import (
    AxisRange,
    Chart,
    ChartGrid,
    Curve,
    Dots,
    Mark,
    ReferenceLine,
    UnitAwareLabel,
)
from kofn.reports.charts import viewport

_SAMPLE_COUNT = 121  # across each range of a curve, which is smooth at a slide's size
_MAX_CURVE_TERMS = 40_000  # samples times stages; a design with many looks gets fewer samples
_MAX_DRAWN_BOUNDARY_SIZE = 60  # of the baseline; the dots for more counts would overlap


def build_one_arm_figure(design: Design, marked_rates: Sequence[float] = ()) -> ChartGrid:
    """Build the power curve with dots at `marked_rates`, and the boundaries of any early stops."""
    rule, boundaries = design._rule, design.boundaries()
    # The curves change where the first or the last stage can't tell a rate from the threshold.
    posteriors = [
        scenarios.make_flat_posterior(n, rule.threshold) for n in boundaries["n"][[0, -1]]
    ]
    if (critical_count := boundaries["success"][-1]) is not None:
        posteriors.append(Beta(critical_count + 1, design.n - critical_count + 1))
    mass_ranges = [viewport.compute_mass_range(posterior) for posterior in posteriors]
    x_range = _choose_x_range(mass_ranges, marked_rates, rule.threshold)
    sample_count = min(_SAMPLE_COUNT, _MAX_CURVE_TERMS // len(boundaries))
    samples: list[Floats] = [
        np.linspace(*ends, sample_count) for ends in (x_range, mass_ranges[-1])
    ]
    rates: Floats = np.unique(samples)
    table = design.characteristics(rates)
    marks: list[Mark] = [Curve(rates, table["prob_success"], label="accepts", style="pass")]
    if design.futility:
        marks.append(Curve(rates, table["prob_futility"], label="stops for futility", style="fail"))
    if design.efficacy:
        label = "stops for efficacy"
        marks.append(Curve(rates, table["prob_efficacy"], label=label, style="likelihood"))
    if dot_rates := sorted(marked_rates):
        dot_powers = design.characteristics(dot_rates)["prob_success"]
        marks.append(Dots(np.array(dot_rates), dot_powers, style="pass"))
    title = f"How often a study of {design.n:,} accepts"
    power_chart = _build_power_chart(marks, rule.threshold, x_range, title, "True rate", "Chance")
    if not has_early_stops(design):
        return ChartGrid((power_chart,))
    boundary_chart = _build_look_chart(boundaries, higher_is_better=rule.higher_is_better)
    return ChartGrid((power_chart, boundary_chart))


def build_two_arm_figure(
    design: TwoArmDesign,
    baseline_rate: float | None = None,
    marked_rates: Sequence[float] | None = None,
) -> ChartGrid:
    """Build the power curve against the new arm's rate, and the boundary of a small design.

    Args:
        design: The design.
        baseline_rate: The baseline's true rate. None selects `get_default_baseline_rate`.
        marked_rates: Rates that get a dot. None selects the rate of any size search.
    """
    if baseline_rate is None:
        baseline_rate = scenarios.get_default_baseline_rate(design)
    if marked_rates is None:
        marked_rates = [design._target.rate] if design._target else []
    dot_rates = sorted(marked_rates)
    rates = choose_power_curve_rates(design, baseline_rate, dot_rates)
    powers = design.characteristics(baseline_rate, rates)["prob_success"]
    marks: list[Mark] = [Curve(rates, powers, label="chance of accepting", style="pass")]
    if dot_rates:
        marks.append(Dots(np.array(dot_rates), powers[rates.searchsorted(dot_rates)], style="pass"))
    power_chart = _build_power_chart(
        marks,
        design._rule.compute_null_rate(baseline_rate),
        (rates[0], rates[-1]),
        "How often the study accepts",
        UnitAwareLabel.from_formatter(
            lambda units: f"New arm's true rate (baseline {units.format_exact(baseline_rate)})"
        ),
        "Chance of accepting",
    )
    if design.baseline_n > _MAX_DRAWN_BOUNDARY_SIZE:
        return ChartGrid((power_chart,))
    return ChartGrid((power_chart, _build_two_arm_boundary_chart(design)))


def choose_power_curve_rates(
    design: TwoArmDesign, baseline_rate: float, marked_rates: Sequence[float] = ()
) -> Floats:
    """Return sorted rates of the new arm, dense where the power changes, with `marked_rates`."""
    transition_range = scenarios.estimate_transition_range(design, baseline_rate)
    null_rate = design._rule.compute_null_rate(baseline_rate)
    x_range = _choose_x_range([transition_range], marked_rates, null_rate)
    samples: list[Floats] = [
        np.linspace(*ends, _SAMPLE_COUNT) for ends in (x_range, transition_range)
    ]
    samples.append(np.array(marked_rates, dtype=np.float64))
    rates: Floats = np.concatenate(samples)
    return np.unique(rates.clip(0, 1))


def _choose_x_range(
    ranges: Sequence[AxisRange], marked_rates: Sequence[float], null_rate: float
) -> AxisRange:
    """Return an axis range that covers `ranges` and `marked_rates`, and `null_rate` if near."""
    marked_ranges = [(rate, rate) for rate in marked_rates]
    return viewport.choose_rate_range([*ranges, *marked_ranges], [ReferenceLine(null_rate)])


def _build_power_chart(
    marks: list[Mark], null_rate: float, x_range: AxisRange, title: str, x_label: str, y_label: str
) -> Chart:
    """Build a chart of probabilities against the rate, with a line at `null_rate` if in [0, 1]."""
    if 0 <= null_rate <= 1:
        label = UnitAwareLabel.from_formatter(
            lambda units: f"rate to beat, {units.format_exact(null_rate)}"
        )
        marks = [*marks, ReferenceLine(null_rate, label=label)]
    return Chart(
        tuple(marks),
        title=title,
        x_label=x_label,
        y_label=y_label,
        x_range=x_range,
        y_range=(0.0, 1.04),
        x_quantity="rate",
        y_quantity="rate",
    )


def _build_look_chart(boundaries: Table, *, higher_is_better: bool) -> Chart:
    """Build a chart of the counts that end a one-arm study at each look."""
    marks: list[Mark] = []
    for column, action in (("success", "accept"), ("futility", "give up")):
        counts = boundaries[column].astype(np.float64)
        if np.isnan(counts).all():
            continue
        is_success = column == "success"
        label = f"{action} at or {'above' if is_success == higher_is_better else 'below'}"
        marks.append(
            Dots(boundaries["n"], counts, label=label, style="pass" if is_success else "fail")
        )
    return Chart(
        tuple(marks),
        title="Boundaries",
        x_label="Trials so far",
        y_label="Successes" if higher_is_better else "Failures",
        x_range=(0.0, 1.05 * boundaries["n"][-1]),
        integer_x_ticks=True,
        integer_y_ticks=True,
    )


def _build_two_arm_boundary_chart(design: TwoArmDesign) -> Chart:
    """Build a chart of the count that the new arm needs against each count of the baseline."""
    boundaries = design.boundaries()
    dots = Dots(
        boundaries["baseline_successes"],
        boundaries["success"].astype(float),
        label=f"accept at or {'above' if design._rule.higher_is_better else 'below'}",
        style="pass",
    )
    return Chart(
        (dots,),
        title="Boundary",
        x_label="Baseline's count",
        y_label="New arm's count",
        x_range=(-0.5, design.baseline_n + 0.5),
        y_range=(0.0, 1.05 * design.n),
        integer_x_ticks=True,
        integer_y_ticks=True,
    )
