"""The checks for a column whose values the arms share, such as a centre or a question."""

import numpy as np

from kofn.aggregation.counts import Breakdown, has_design_effect
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.messages import quote_value
from kofn.inference.checks import column_structure
from kofn.inference.checks.context import CheckContext
from kofn.inference.checks.contingency import has_constant_allocation
from kofn.inference.checks.fixes import (
    make_cluster_pairing_fix,
    make_ignore_fix,
    make_independence_fix,
    make_within_fix,
)
from kofn.inference.checks.identifier_correlation import (
    compute_value_effect_p_value,
    sum_cells_by_arm,
)
from kofn.inference.checks.imbalance import estimate_pooling_bias
from kofn.inference.comparisons.strata import (
    Cells,
    estimate_stratified_differences,
)
from kofn.numerics.arrays import Floats, ignore_float_errors

MIN_NARROWING = 0.2
"""The fraction of a difference's interval that matching must remove, to justify an error."""

_MIN_NOTED_NARROWING = 0.02
_MIN_PAIRED_FRACTION = 0.5  # of the trials, since pairing discards the unpaired ones
_BLOCK_P_VALUE = 0.005  # a stricter level would miss many benchmarks of 20 questions
_COVARIATE_P_VALUE = 0.001  # strict, since every column is tested


def check_unused_strata(context: CheckContext) -> list[Diagnostic]:
    """Diagnose a column that crosses the arms and predicts the outcome, as a stratum does.

    The false-alarm rate is under 0.001 for a column that is unrelated to the outcome, or 0.005 if
    the arms are blocked by it. Balanced strata leave the pooled difference valid, so they are an
    error only if matching would narrow its interval by a fifth.

    Returns:
        At most one diagnostic, since using one column changes what the others add.
        "unused-strata" if pooling is biased or that wasteful, or "unused-pairing" if the strata are
        small blocks. Otherwise the note "available-strata", or "cluster-not-paired" for the
        `cluster` column.
    """
    structure = context.structure
    if structure.matched_rows:
        return []
    period_columns = {periods.column for periods in structure.period_breakdowns}
    findings = [
        finding
        for breakdown in structure.identifier_breakdowns
        if breakdown.column not in period_columns or breakdown.column == structure.cluster_column
        if (finding := _examine_column(context, breakdown))
    ]
    return [max(findings, key=lambda finding: finding[0])[1]] if findings else []


def check_clustered_matched_rows(context: CheckContext) -> list[Diagnostic]:
    """Diagnose matched rows under `cluster`, whose differences take the rates' design effect."""
    counts, column = context.counts, context.structure.cluster_column
    if not (context.structure.matched_rows and column):
        return []
    if counts.within or not has_design_effect(counts):
        return []
    message = (
        f"Differences are widened as much as the rates are for {quote_value(column)}, which may be "
        "more than they need."
    )
    fixes = [make_cluster_pairing_fix(counts.within, column)]
    return [Diagnostic("cluster-not-paired", message, fixes=fixes, column=column)]


def _examine_column(context: CheckContext, breakdown: Breakdown) -> tuple[float, Diagnostic] | None:
    """Return the column's diagnostic with its priority: the narrowing, or above 1 for a bias."""
    arm_counts, counts, column = context.arm_counts, context.counts, breakdown.column
    cells = arm_counts.split_cells(breakdown)
    paired = cells.take(np.bincount(cells.stratum_index)[cells.stratum_index] > 1)
    if not len(paired.n) or paired.n.sum() < _MIN_PAIRED_FRACTION * cells.n.sum():
        return None
    by_arm = sum_cells_by_arm(breakdown, arm_counts.arm_index)
    is_blocked = column_structure.is_blocked_design(by_arm)
    if compute_value_effect_p_value(breakdown) >= (
        _BLOCK_P_VALUE if is_blocked else _COVARIATE_P_VALUE
    ):
        return None
    # Matching on something that the arm affects would remove the effect.
    if not is_blocked and (
        column_structure.determines_outcome(breakdown) or column_structure.is_measurement(breakdown)
    ):
        return None
    # `breakdown` may be a sample, so the pooled differences are computed from it too.
    k = np.bincount(breakdown.group_index, breakdown.k, len(counts))
    n = np.bincount(breakdown.group_index, breakdown.n, len(counts))
    pooled = arm_counts.build_cells(k / counts.design_effect, n / counts.design_effect)
    is_cluster = column == context.structure.cluster_column
    if not (is_cluster or is_blocked or has_constant_allocation(cells)):
        stratified = estimate_stratified_differences(cells, context.baseline_index).difference
        bias = estimate_pooling_bias(pooled, stratified, context.baseline_index)
        if bias.is_material:
            message, values = bias.describe(context, column), [bias.pooled, bias.stratified]
            priority = 1 + abs(bias.stratified - bias.pooled)
            return priority, _make_strata_diagnostic(context, column, message, values)

    narrowing = estimate_narrowing(context, paired, pooled)
    if narrowing < (MIN_NARROWING if is_cluster else _MIN_NOTED_NARROWING):
        return None
    has_small_blocks = is_blocked and bool(by_arm.n.mean() <= by_arm.value_index.max() + 1)
    return narrowing, _diagnose_narrowing(context, column, narrowing, has_small_blocks)


@ignore_float_errors
def estimate_narrowing(context: CheckContext, paired: Cells, unpaired: Cells) -> float:
    """Return the largest fraction by which matching narrows the interval of a difference.

    The differences are those from the baseline and from the leading arm.
    """
    sign = -1 if context.lower_is_better else 1
    rates: Floats = unpaired.sum_by_arm(unpaired.k) / unpaired.sum_by_arm(unpaired.n)
    leader_index = int(np.nanargmax(sign * rates))
    return max(
        _compute_max_narrowing(paired, unpaired, reference_index)
        for reference_index in {context.baseline_index, leader_index}
    )


def _compute_max_narrowing(paired: Cells, unpaired: Cells, reference_index: int) -> float:
    """Return the maximum of 1 − paired sd / unpaired sd over the differences from one arm."""
    # The variance of sampled strata would be too noisy for a threshold.
    paired_variance = estimate_stratified_differences(paired, reference_index).fixed_variance
    unpaired_variance = estimate_stratified_differences(unpaired, reference_index).fixed_variance
    narrowing: Floats = 1 - np.sqrt(paired_variance / unpaired_variance)
    return float(np.nan_to_num(np.delete(narrowing, reference_index)).max())


def _diagnose_narrowing(
    context: CheckContext, column: str, narrowing: float, has_small_blocks: bool
) -> Diagnostic:
    """Return the error or the note for balanced strata, given the gain from matching on them."""
    within, cluster_column = context.counts.within, context.structure.cluster_column
    message = (
        f"The arms share the values of {quote_value(column)}, and matching them by it would narrow "
        f"a difference's interval by {narrowing:.0%}."
    )
    values = [narrowing]
    if column == cluster_column:
        fixes = [make_cluster_pairing_fix(within, column)]
        return Diagnostic("cluster-not-paired", message, fixes=fixes, column=column, values=values)
    if narrowing < MIN_NARROWING:
        fixes = [_make_matching_fix(context, column)]
        return Diagnostic("available-strata", message, fixes=fixes, column=column, values=values)
    if not has_small_blocks:
        return _make_strata_diagnostic(context, column, message, values)
    fixes = [
        make_within_fix(f"Pair the arms by {quote_value(column)}", within, column),
        make_independence_fix("Leave them unpaired, if they only reuse the values", cluster_column),
    ]
    return Diagnostic("unused-pairing", message, fixes=fixes, column=column, values=values)


def _make_strata_diagnostic(
    context: CheckContext, column: str, message: str, values: list[float]
) -> Diagnostic:
    """Return the error with both readings, since the data don't show when `column` was set."""
    description = f"Compare the totals, if the arm or the outcome can change {quote_value(column)}"
    fixes = [
        _make_matching_fix(context, column),
        make_ignore_fix(description, context.counts, "unused-strata"),
    ]
    return Diagnostic("unused-strata", message, fixes=fixes, column=column, values=values)


def _make_matching_fix(context: CheckContext, column: str) -> Fix:
    description = f"Compare the arms within each {quote_value(column)}, if they can't change it"
    return make_within_fix(description, context.counts.within, column)
