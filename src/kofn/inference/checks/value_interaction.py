"""The test for values that cross the arms, but have a rate of their own in each.

Dishes that are numbered from 1 in each arm are such values, and so are questions that suit one
model more than another. Unlike strata, they make a pooled difference too certain.
"""

import math

import numpy as np
lazy from scipy import special

from kofn.aggregation.counts import Breakdown
from kofn.inference.checks import column_structure
from kofn.inference.checks.identifier_correlation import TOLERATED_DESIGN_EFFECT, sum_cells_by_arm
from kofn.numerics.arrays import Floats, Ints, ignore_float_errors

MIN_SUBJECT_COUNT = 15
"""With fewer distinct values, a column may well be a fixed set of segments, such as platforms."""

_P_VALUE = 0.002
_MIN_Z_SCORE = 2.8  # below the normal quantile of `_P_VALUE`; it saves loading scipy
_MIN_VALUE_COUNT = 3
_MIN_CORRELATION = 0.02  # among a cell's trials; a covariate seldom modifies an effect that much
_MAX_SHARED_VARIANCE = 0.5  # of the variance of the values' rates, for the arms to be unrelated
_ARM_P_VALUE = 0.05
_MIN_DISPERSED_ARM_FRACTION = 0.75


@ignore_float_errors
def detect_interaction(cells: Breakdown, arm_by_group: Ints, has_matched_rows: bool) -> float:
    """Return the design effect of a difference if the values act as subjects, or else 1.

    The differences must vary between the values (Cochran's Q, p < 0.002, the false-alarm rate).
    So that an effect that differs by segment passes, either the values are many and the variation
    is strong, or else the rates vary within nearly every arm, and mostly independently.

    Args:
        cells: Single trials by group and value.
        arm_by_group: The arm of each group.
        has_matched_rows: Whether the arms are paired by row, which removes the values' own rates
            from the variance of a difference.
    """
    group_index = cells.group_index
    rates: Floats = (np.bincount(group_index, cells.k) / np.bincount(group_index, cells.n))[
        group_index
    ]
    by_arm = sum_cells_by_arm(cells, arm_by_group)
    # The same cells, with the residuals from each group's rate as `k` and their variances as `n`.
    moments = sum_cells_by_arm(
        cells._replace(k=cells.k - rates * cells.n, n=cells.n * rates * (1 - rates)), arm_by_group
    )
    index, n, residuals = by_arm.value_index, by_arm.n, moments.k
    sizes, arm_counts = np.bincount(index, n), np.bincount(index)
    value_residuals = np.bincount(index, residuals)
    squares = np.bincount(index, residuals**2 / n) - value_residuals**2 / sizes
    value_rates: Floats = np.bincount(index, by_arm.k) / sizes
    variances: Floats = value_rates * (1 - value_rates) * sizes / (sizes - 1)
    is_shared = arm_counts > 1
    is_informative = is_shared & (variances > 0)
    arm_df = len(np.unique(by_arm.group_index)) - 1
    df = int((arm_counts[is_informative] - 1).sum()) - arm_df
    if is_informative.sum() < _MIN_VALUE_COUNT or df <= 0:
        return 1.0
    statistic = float((squares / variances)[is_informative].sum())
    if (
        statistic - df < _MIN_Z_SCORE * math.sqrt(2 * df)
        or special.chdtrc(df, statistic) > _P_VALUE
    ):
        return 1.0

    trial_variance = float(moments.n.sum() / n.sum())
    shared_df = int((arm_counts[is_shared] - 1).sum()) - arm_df
    dispersion = float(squares[is_shared].sum()) / trial_variance / shared_df
    design_effect = statistic / df if has_matched_rows else dispersion
    if design_effect < TOLERATED_DESIGN_EFFECT:
        return 1.0
    if column_structure.is_measurement(cells) and not column_structure.is_blocked_design(by_arm):
        return 1.0
    correlation = (design_effect - 1) / n[is_shared[index]].mean()
    if is_shared.sum() >= MIN_SUBJECT_COUNT and correlation >= _MIN_CORRELATION:
        return design_effect
    # The variance components of a two-way layout, from its mean squares.
    main_squares = float((value_residuals**2 / sizes)[is_shared].sum()) / trial_variance
    shared_variance = (main_squares / (is_shared.sum() - 1) - dispersion) / arm_counts[
        is_shared
    ].mean()
    is_unrelated = shared_variance < _MAX_SHARED_VARIANCE * (shared_variance + dispersion - 1)
    return design_effect if is_unrelated and _varies_in_most_arms(moments) else 1.0


def _varies_in_most_arms(moments: Breakdown) -> bool:
    """Return whether Pearson's test finds that the values' rates differ in nearly every arm."""
    statistics = np.bincount(moments.group_index, np.nan_to_num(moments.k**2 / moments.n, posinf=0))
    p_values: Floats = special.chdtrc(np.bincount(moments.group_index) - 1, statistics)
    return bool((p_values < _ARM_P_VALUE).mean() >= _MIN_DISPERSED_ARM_FRACTION)
