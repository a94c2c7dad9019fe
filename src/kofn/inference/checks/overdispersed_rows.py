"""Rows of counts that are overdispersed within an arm: shared strata, or replicates?"""

from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np
lazy from scipy import special

from kofn.aggregation.counts import Breakdown, Counts, has_design_effect
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.ignore import dismiss_checks
from kofn.core.messages import quote_value
from kofn.core.provenance import Provenance
from kofn.core.text import join_with_and
from kofn.inference.checks.context import CheckContext
from kofn.inference.checks.contingency import (
    compute_rate_homogeneity_p_value,
    has_constant_allocation,
)
from kofn.inference.checks.fixes import make_independence_fix, make_within_fix
from kofn.inference.checks.unused_strata import MIN_NARROWING, estimate_narrowing
from kofn.inference.checks.value_interaction import MIN_SUBJECT_COUNT
from kofn.inference.comparisons.arm_counts import ArmCounts, build_arm_counts
from kofn.inference.comparisons.strata import Cells, estimate_stratified_differences
from kofn.numerics.arrays import ignore_float_errors

_TREND_P_VALUE = 0.05  # below this, the rate is taken to change over the periods
_HETEROGENEITY_P_VALUE = 0.005  # below this, the strata don't share one difference
# Rows of about one small size may be dishes that are numbered in each arm.
_MAX_REPLICATE_TRIALS = 500
_MAX_REPLICATE_SIZE_RATIO = 1.25
_MAIN_EFFECT_P_VALUE = 0.05


def check_row_overdispersion(
    context: CheckContext, drifting_columns: Collection[str | None] = ()
) -> list[Diagnostic]:
    """Diagnose overdispersed rows if some unused column could name strata that the arms share.

    For balanced strata with one difference, the false-alarm rate is under 0.01.

    Args:
        context: The arms.
        drifting_columns: The columns that failed the check of allocation drift. That diagnostic
            already explains the overdispersion, and summing the rows would be wrong.
    """
    structure = context.structure
    if not (
        _has_default_design_effect(context.counts) and structure.has_unexplained_overdispersion
    ):
        return []
    candidate_columns = [
        periods.column
        for periods in structure.period_breakdowns
        if context.arm_counts.split_cells(periods).is_complete().any()
    ]
    candidate_columns += sorted(
        structure.candidate_strata, key=lambda column: -_measure_variation(context, column)
    )
    if not candidate_columns or candidate_columns[0] in drifting_columns:
        return []
    for columns, breakdown in structure.stratum_breakdowns.items():
        if _classify_rows(context, breakdown) == "either":
            return [_diagnose_possible_strata(columns)]
    column = candidate_columns[0]
    fixes = [
        make_within_fix(f"Treat each {quote_value(column)} as a stratum of all arms", (), column),
        Fix(
            "Treat the rows as batches that each belong to one arm", "tally", {"rows": "replicates"}
        ),
        make_independence_fix("Treat every trial as independent"),
    ]
    message = (
        "Counts within an arm are overdispersed, and the result depends on whether the rows are "
        "strata that the arms share, such as days, or replicates, such as dishes."
    )
    return [Diagnostic("overdispersed-rows", message, fixes=fixes, column=column)]


def remove_trend_design_effect(context: CheckContext) -> ArmCounts:
    """Return the arms without design effects if balanced periods or strata explain those.

    Counts by day or by platform then give the same result as their log. Other arms are returned
    unchanged.
    """
    counts, structure = context.counts, context.structure
    if not _has_default_design_effect(counts):
        return context.arm_counts
    for periods in structure.period_breakdowns:
        cells = _split_balanced_rows(context, periods)
        if cells and _has_one_difference(cells, context.baseline_index):
            return build_arm_counts(_reset_design_effect(counts, [periods.column], []))
    for columns, breakdown in structure.stratum_breakdowns.items():
        if _classify_rows(context, breakdown) == "strata":
            return build_arm_counts(
                _reset_design_effect(counts, columns, [_make_matching_fix(columns)])
            )
    return context.arm_counts


def _classify_rows(
    context: CheckContext, breakdown: Breakdown
) -> Literal["strata", "either"] | None:
    """Return what the rows are, judging by the column of `breakdown`.

    Returns:
        "strata" if they can be summed; "either" if they may as well be replicates, such as dishes
        that are numbered in each arm; None if the user must decide.
    """
    cells, n = _split_balanced_rows(context, breakdown), breakdown.n
    if cells is None:
        return None
    pooled = context.arm_counts.build_cells(context.counts.k, context.counts.n)
    if estimate_narrowing(context, cells, pooled) >= MIN_NARROWING:
        return None
    has_one_difference = _has_one_difference(cells, context.baseline_index)
    do_arms_agree = _compute_main_effect_p_value(cells) < _MAIN_EFFECT_P_VALUE
    if n.max() <= min(_MAX_REPLICATE_TRIALS, _MAX_REPLICATE_SIZE_RATIO * n.min()):
        if not has_one_difference:
            return None
        return "strata" if do_arms_agree else "either"
    are_fixed_segments = do_arms_agree and cells.stratum_index.max() + 1 < MIN_SUBJECT_COUNT
    return "strata" if has_one_difference or are_fixed_segments else None


def _split_balanced_rows(context: CheckContext, breakdown: Breakdown) -> Cells | None:
    """Return the cells if each is one row, and the rate varies by stratum but the split doesn't."""
    if breakdown.row_count != len(breakdown.group_index):
        return None
    cells = context.arm_counts.split_cells(breakdown)
    is_balanced = cells.is_complete().any() and has_constant_allocation(cells)
    return (
        cells if is_balanced and compute_rate_homogeneity_p_value(cells) < _TREND_P_VALUE else None
    )


def _has_one_difference(cells: Cells, baseline_index: int) -> bool:
    """Return whether each arm's difference from the baseline may be the same in all strata."""
    differences = estimate_stratified_differences(cells, baseline_index)
    p_values = np.delete(differences.homogeneity_p_value, baseline_index)
    return bool(p_values.min() * len(p_values) >= _HETEROGENEITY_P_VALUE)  # Bonferroni


@ignore_float_errors
def _compute_main_effect_p_value(cells: Cells) -> float:
    """Return the p-value of the F test of strata against their interaction with the arms."""
    cells = cells.take(cells.is_complete())
    strata, stratum_index = np.unique(cells.stratum_index, return_inverse=True)
    angles = np.zeros((cells.arm_count, len(strata)))
    angles[cells.arm_index, stratum_index] = np.arcsin(np.sqrt(cells.k / cells.n))
    angles -= angles.mean(axis=1, keepdims=True)
    effects, arm_df, stratum_df = angles.mean(axis=0), cells.arm_count - 1, len(strata) - 1
    f_ratio = cells.arm_count * arm_df * (effects**2).sum() / ((angles - effects) ** 2).sum()
    return float(special.fdtrc(stratum_df, arm_df * stratum_df, f_ratio))


def _measure_variation(context: CheckContext, column: str) -> float:
    """Return the mean square of the rates between the values of `column`, or 0 if it is unknown."""
    if (breakdown := context.structure.stratum_breakdowns.get((column,))) is None:
        return 0.0
    k, n = (np.bincount(breakdown.value_index, counts) for counts in (breakdown.k, breakdown.n))
    return float(((k - n * k.sum() / n.sum()) ** 2 / n).sum() / max(len(n) - 1, 1))


def _make_matching_fix(columns: Sequence[str]) -> Fix:
    subject = join_with_and(list(map(quote_value, columns)))
    return make_within_fix(f"Compare the arms within each {subject}", columns[:-1], columns[-1])


def _diagnose_possible_strata(columns: Sequence[str]) -> Diagnostic:
    """Return the note for rows that stay widened, as is valid for strata and replicates alike."""
    subject = join_with_and(list(map(quote_value, columns)))
    message = (
        f"The rows are taken as replicates. If the arms share each {subject}, matching them by it "
        "gives narrower intervals."
    )
    fixes = [_make_matching_fix(columns)]
    return Diagnostic("available-strata", message, fixes=fixes, column=columns[0])


def _has_default_design_effect(counts: Counts) -> bool:
    """Return whether `counts` have a design effect although no option says what the rows are."""
    structure = counts._structure
    if counts.within or structure.cluster_column or structure.row_mode != "auto":
        return False
    return has_design_effect(counts)


def _reset_design_effect(counts: Counts, columns: Sequence[str], fixes: Sequence[Fix]) -> Counts:
    """Return `counts` with design effects of 1, and a note that replaces those on the old ones."""
    obsolete = dismiss_checks(counts._structure.design_effect_diagnostics, counts._ignored_checks)
    notes = [note for note in counts.diagnostics if note not in obsolete]
    subject = join_with_and(list(map(quote_value, columns)))
    message = (
        f"The rate changes with {subject}, but alike in all arms and under a "
        "steady split, so the rows are added up."
    )
    notes.append(Diagnostic("common-trend", message, fixes=fixes, column=columns[0]))
    return counts._replace_fields(
        design_effect=np.ones(len(counts)),
        _provenance=Provenance(counts._provenance.files, tuple(notes)),
    )
