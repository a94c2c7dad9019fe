"""The check that the arms' shares of the trials don't change over time, as in a traffic ramp."""

import numpy as np

from kofn.aggregation.counts import Breakdown
from kofn.core.diagnostics import Diagnostic
from kofn.core.messages import Option, Text, quote_value, quote_values
from kofn.inference.checks.column_structure import find_confined_values
from kofn.inference.checks.context import CheckContext
from kofn.inference.checks.contingency import (
    compute_rate_homogeneity_p_value,
    has_constant_allocation,
)
from kofn.inference.checks.fixes import make_ignore_fix, make_within_fix
from kofn.inference.checks.imbalance import estimate_pooling_bias
from kofn.inference.comparisons.strata import Cells, estimate_stratified_differences
from kofn.numerics.arrays import Floats, ignore_float_errors

# Of the variance of the outcomes. A rate that goes from 10% to 50% halfway explains 0.19.
_MIN_EXPLAINED_FRACTION = 0.25
_TREND_P_VALUE = 0.001
_PURE_PERIOD_P_VALUE = 0.001
_MIN_PURE_FRACTION = 0.25  # of one outcome's trials, in periods that have no other outcome


def check_allocation_drift(context: CheckContext) -> list[Diagnostic]:
    """Diagnose each date column over which the allocation changes enough to bias a difference.

    Under a steady split, the false-alarm rate is at most 0.001 for each column.

    Returns:
        "allocation-drift" for such a column, or else "arms-not-concurrent" if an arm has no period
        in common with the baseline. Dates that the outcome may have set are examined only if no
        other date drifts, since dismissing the check for them would dismiss it for all.
    """
    diagnostics: list[Diagnostic] = []
    breakdowns = context.structure.period_breakdowns
    for may_follow_outcome in (False, True):
        for periods in breakdowns:
            if _may_follow_outcome(periods) == may_follow_outcome:
                diagnostics += _check_period_column(context, periods, may_follow_outcome)
        if any(diagnostic.code == "allocation-drift" for diagnostic in diagnostics):
            break
    return diagnostics


def _check_period_column(
    context: CheckContext, periods: Breakdown, may_follow_outcome: bool
) -> list[Diagnostic]:
    cells = context.arm_counts.split_cells(periods)
    if has_constant_allocation(cells) or _is_explained_by_subjects(context, periods, cells):
        return []
    stratified = estimate_stratified_differences(cells, context.baseline_index).difference
    bias = estimate_pooling_bias(_build_pooled_cells(context), stratified, context.baseline_index)
    if not bias.is_material:
        return _check_concurrency(context, periods.column, stratified)

    column, fixes = quote_value(periods.column), []
    message: Text = bias.describe(context, periods.column)
    if may_follow_outcome:
        message = (
            f"{message} But {column} largely tells the outcome. If it is set by the outcome, as a "
            "date of death is, the totals are right."
        )
        description = f"Compare the totals, if the outcome set {column}"
        fixes.append(make_ignore_fix(description, context.counts, "allocation-drift"))
    if cells.is_complete().any():
        condition = ", if it was set before the outcome" if may_follow_outcome else ""
        description = f"Compare the arms within each {column}{condition}"
        fixes.append(make_within_fix(description, context.counts.within, periods.column))
    else:
        message = (
            t"{message} No {column} has every arm, so select concurrent arms with "
            t"{Option('where')}, and add {column} to {Option('within')}."
        )
    values = bias.pooled, bias.stratified
    return [
        Diagnostic("allocation-drift", message, fixes=fixes, column=periods.column, values=values)
    ]


def _is_explained_by_subjects(context: CheckContext, periods: Breakdown, cells: Cells) -> bool:
    """Return whether the shares may vary only because subjects, not trials, were allocated.

    All rows of a subject may have one date, such as that of signing up. The allocation is then
    tested on subjects (Rao and Scott's correction), unless the rate clearly varies by period.
    """
    subject_size = 1.0
    for breakdown in context.structure.identifier_breakdowns:
        arm_index = context.arm_counts.arm_index[breakdown.group_index]
        confinement = find_confined_values(breakdown.value_index, arm_index, breakdown.n)
        if confinement is not None and breakdown.column != periods.column:
            sizes = np.bincount(breakdown.value_index, breakdown.n)[confinement[0]]
            # With fewer values than periods, they can't be nested in the periods.
            if len(sizes) > periods.value_index.max() + 1:
                subject_size = max(subject_size, float(np.average(sizes, weights=sizes)))
    if not has_constant_allocation(cells._replace(n=cells.n / subject_size)):
        return False
    design_effect = float(context.counts.design_effect.max())
    effective_cells = cells._replace(k=cells.k / design_effect, n=cells.n / design_effect)
    return compute_rate_homogeneity_p_value(effective_cells) >= _TREND_P_VALUE


@ignore_float_errors
def _may_follow_outcome(periods: Breakdown) -> bool:
    """Return whether the date predicts the outcome far better than a trend in the rate would.

    It then explains much of the variance, or many trials are in periods with only one outcome.
    """
    k, n = (np.bincount(periods.value_index, counts) for counts in (periods.k, periods.n))
    rate = k.sum() / n.sum()
    # Pearson's statistic, less its mean under one rate.
    excess = ((k - rate * n) ** 2 / n).sum() / (rate * (1 - rate)) - (len(n) - 1)
    if excess >= _MIN_EXPLAINED_FRACTION * n.sum():
        return True
    for counts, share in ((k, rate), (n - k, 1 - rate)):
        is_pure = (counts == n) & (share**n < _PURE_PERIOD_P_VALUE / len(n))
        if counts[is_pure].sum() > _MIN_PURE_FRACTION * counts.sum():
            return True
    return False


def _build_pooled_cells(context: CheckContext) -> Cells:
    """Return the arms' cells with all periods pooled."""
    counts, structure = context.counts, context.structure
    # A design effect that the user didn't request may be caused by the drift itself.
    is_requested = structure.cluster_column or structure.row_mode == "replicates"
    design_effect = counts.design_effect if is_requested else 1.0
    return context.arm_counts.build_cells(counts.k / design_effect, counts.n / design_effect)


def _check_concurrency(context: CheckContext, column: str, differences: Floats) -> list[Diagnostic]:
    """Diagnose arms that share no period with the baseline, so their `differences` are NaN."""
    names, n = context.arm_counts.names, context.arm_counts.n
    is_disjoint = np.isnan(differences) & (n > 0)
    disjoint_names = [names[index] for index in np.flatnonzero(is_disjoint)]
    if not disjoint_names or not n[context.baseline_index]:
        return []
    return [
        Diagnostic(
            "arms-not-concurrent",
            f"{quote_value(names[context.baseline_index])} shares no {quote_value(column)} with "
            f"{quote_values(disjoint_names)}, so a difference between them can't be told from a "
            "change over time.",
            column=column,
            values=disjoint_names,
        )
    ]
