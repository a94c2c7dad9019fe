"""The display tables of a comparison: one of the arms, and one of the strata."""

import copy
from collections.abc import Mapping
from functools import partial

import numpy as np

from kofn.core import rounding
from kofn.core.column_formats import (
    ColumnFormat,
    RateFormat,
    Row,
    SdLookup,
    make_probability_formats,
)
from kofn.core.table import Table
from kofn.core.text import format_level, join_with_and
from kofn.engine.summary_options import SummaryOptions
from kofn.inference.comparison_result import Comparison
from kofn.inference.comparisons.options import CONTRAST_SUFFIXES
from kofn.inference.stratum_results import compute_stratum_table
from kofn.numerics.arrays import Floats
from kofn.rendering.columns import Column
from kofn.rendering.display_table import DisplayTable
from kofn.reports import columns
from kofn.reports.comparisons.formatting import (
    describe_contrast_threshold,
    format_lift,
    get_rounding_sds,
    get_short_arm_names,
    has_only_known_rates,
)
from kofn.reports.intervals import format_interval_name

_MAX_STRATA_ROWS = 60  # about one page
_MIN_VISIBLE_SHIFT = 0.25  # sds from an arm's mean to its observed rate, for the latter to be shown
_MIN_SHOWN_LOSS = 1e-5  # in sds; a smaller expected loss is shown as a bound
_ARM_COLUMN = Column("Arm", "arm", "One of the things compared.")
_LOSS_COLUMN = Column(
    "Expected loss",
    "expected_loss",
    "How much rate is given up on average by choosing this arm, allowing for the chance that "
    "another is better.",
    unit="difference",
    optional=True,
)


def build_arm_table(comparison: Comparison) -> Table:
    """Build the display form of `comparison.table()`, with the lift added."""
    table = comparison.table()
    sds: Floats = np.array([item.std() for item in comparison._arms.distributions])
    sd_by_arm = frozendict(zip(table["arm"], get_rounding_sds(comparison), strict=True))
    formats = dict(table._formats)
    formats["mean"] = formats["observed"] = RateFormat(SdLookup("arm", sd_by_arm))
    formats["expected_loss"] = partial(_format_loss_cell, sds.min())
    if has_only_known_rates(comparison):
        formats |= make_probability_formats("prob_best", "prob_beats_baseline", "prob", exact=True)
    return DisplayTable(_add_lift(table, formats), *_make_arm_columns(comparison, sds))


def build_strata_table(comparison: Comparison, max_rows: int = _MAX_STRATA_ROWS) -> Table | None:
    """Build the display form of `compute_stratum_table`, or return None where that does."""
    table = compute_stratum_table(comparison, max_rows)
    if table is None:
        return None
    return DisplayTable(
        _add_lift(table, table._formats),
        *_make_stratum_columns(comparison),
        *_make_contrast_columns(comparison, with_prob_beats=True),
    )


def _make_arm_columns(comparison: Comparison, sds: Floats) -> list[Column]:
    """Create the arm table's columns, with the conclusion first, since a phone shows only three."""
    table, options = comparison.table(), comparison._options.summary
    extreme = "lowest" if comparison.lower_is_better else "highest"
    description = f"The probability that this arm has the {extreme} true rate of all."
    prob_best_column = Column("Chance it is best", "prob_best", description, unit="probability")
    claim = "meets the threshold" if "prob" in table else "beats the baseline"
    has_criterion = bool(options.bounds or options.certainty)
    arm_columns = [_ARM_COLUMN, *columns.make_verdict_columns(options, f"the arm {claim}")]
    if not has_criterion:
        arm_columns.append(prob_best_column)
    if "n" in table:
        arm_columns.append(columns.COUNT)
        if (abs(table["observed"] - table["mean"]) > _MIN_VISIBLE_SHIFT * sds).any():
            arm_columns.append(copy.replace(columns.OBSERVED, optional=True))
    suffix = ", over the same mix of strata for every arm" if comparison._arms.within else ""
    arm_columns.append(columns.make_mean_column("Estimate", SummaryOptions(), suffix))
    arm_columns += _make_contrast_columns(comparison, with_prob_beats=len(table) > 2)
    # For two arms without a threshold, it would repeat the probability of beating the baseline.
    if has_criterion and (options.bounds or len(table) > 2):
        arm_columns.append(copy.replace(prob_best_column, optional=True))
    return [*arm_columns, _LOSS_COLUMN]


def _make_stratum_columns(comparison: Comparison) -> list[Column]:
    """Create columns for the stratum and its counts. A single treatment's name heads its counts."""
    arms, names = comparison._arms, get_short_arm_names(comparison)
    description = "Where the arms are set side by side."
    stratum_column = Column(join_with_and(arms.within), "stratum", description)
    baseline_column = copy.replace(
        columns.COUNT, header=names[arms.baseline_index], source=("baseline_k", "baseline_n")
    )
    if len(arms.treatment_indices) > 1:
        return [stratum_column, _ARM_COLUMN, columns.COUNT, baseline_column]
    count_column = copy.replace(columns.COUNT, header=names[arms.treatment_indices[0]])
    return [stratum_column, count_column, baseline_column]


def _make_contrast_columns(comparison: Comparison, *, with_prob_beats: bool) -> list[Column]:
    """Create columns for an arm's difference, lift and interval against the baseline.

    The last is the probability of any threshold. Without one, it is that of beating the baseline,
    if `with_prob_beats` or if verdicts rest on it.
    """
    options, summary_options = comparison._options, comparison._options.summary
    baseline = get_short_arm_names(comparison)[comparison._arms.baseline_index]
    difference = Column(
        "Difference",
        "difference",
        f"The arm's rate minus that of {baseline}, the baseline: the posterior median.",
        unit="difference",
        missing="" if options.relative else "baseline",
        optional=options.relative,
    )
    lift = Column(
        "Lift",
        "lift",
        f"The difference as a percentage of the rate of {baseline}, the baseline.",
        missing="baseline" if options.relative else "",
        optional=not options.relative,
    )
    level = format_level(summary_options.level)
    interval = Column(
        format_interval_name(summary_options),
        (f"{options.kind}_lower", f"{options.kind}_upper"),
        f"The true {options.kind} is in this range with {level} probability.",
        unit=None if options.relative else "difference",
        thresholds=options.margins,
        missing="",
    )
    contrasts = [lift, interval, difference] if options.relative else [difference, interval, lift]
    if summary_options.bounds:
        describe_threshold = partial(describe_contrast_threshold, options)
        contrasts.append(
            columns.make_threshold_column(summary_options, options.kind, describe_threshold)
        )
    elif with_prob_beats or summary_options.certainty:
        direction = "lower" if options.lower_is_better else "higher"
        contrasts.append(
            Column(
                "Chance it beats baseline",
                "prob_beats_baseline",
                f"The probability that the arm's true rate is {direction} than that of {baseline}.",
                unit="probability",
                thresholds=options.verdict_thresholds,
                optional=not summary_options.certainty,
                missing="",
            )
        )
    return contrasts


def _add_lift(table: Table, formats: Mapping[str, ColumnFormat]) -> Table:
    """Return `table` with `formats`, and with lift columns, which are its ratios minus 1."""
    lifts = {f"lift{suffix}": table[f"ratio{suffix}"] - 1 for suffix in CONTRAST_SUFFIXES}
    return Table(
        {**table._columns, **lifts},
        formats={**formats, **dict.fromkeys(lifts, _format_lift_cell)},
        diagnostics=table.diagnostics,
    )


def _format_lift_cell(lift: float, row: Row) -> str:
    return format_lift(lift, row["lift_upper"] - row["lift_lower"])


def _format_loss_cell(sd: float, loss: float, _row: Row) -> str:
    """Format `loss` to one digit beyond the arms' `sd`, or as "<0.001" if that would show 0."""
    text = rounding.format_estimate(loss if loss > sd * _MIN_SHOWN_LOSS else 0.0, sd / 10)
    return f"<{text[:-1]}1" if "." in text and float(text) == 0 else text
