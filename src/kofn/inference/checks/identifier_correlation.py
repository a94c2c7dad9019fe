"""Tests for correlation among the trials that share an identifier."""

import math
from typing import NamedTuple

import numpy as np
lazy from scipy import special

from kofn.aggregation.counts import Breakdown
from kofn.numerics.arrays import Bools, Floats, Ints

TOLERATED_DESIGN_EFFECT = 1.1**2
"""A design effect below this widens an interval by less than a tenth."""

_P_VALUE = 0.001  # strict, since independent trials must almost never raise
_MIN_SKEWNESS = 1e-3  # below this, a gamma distribution is practically normal


class _PairCovariance(NamedTuple):
    """For each arm, the covariance among the pairs of trials that share an identifier.

    Attributes:
        variance: The variance of the arm's successes, if its trials are independent.
        excess: What the pairs add to that: the sum of the products of their residuals.
        excess_variance: The variance of `excess` under independence.
        excess_third_cumulant: Its third cumulant under independence.
    """

    variance: Floats
    excess: Floats
    excess_variance: Floats
    excess_third_cumulant: Floats


def detect_design_effect(
    cells: Breakdown,
    arm_by_group: Ints,
    trial_step: int = 1,
    row_counts: Floats | None = None,
    *,
    is_subject: Bools | None = None,
    p_value: float = _P_VALUE,
) -> float:
    """Return the design effect of repeated identifiers if it is large and significant, or else 1.

    It is that of all the arms together or, if that passes, the largest in any one arm.

    Args:
        cells: The counts by group and identifier.
        arm_by_group: The arm of each group. With strata, an arm has several groups.
        trial_step: `cells` hold a sample of one trial in this many. Pairs are then that much
            rarer, and so noisy that the excess over the tolerated effect must be significant.
        row_counts: How many identical rows of counts each cell sums, or None for single trials.
        is_subject: For each value, whether its trials may be correlated. By default, all may be.
        p_value: The significance level for all the arms together.
    """
    if not len(cells.n):
        return 1.0
    by_arm = _compute_pair_covariance(cells, arm_by_group, row_counts, is_subject)
    overall = _PairCovariance(*(values.sum(keepdims=True) for values in by_arm))
    for covariance, level in ((overall, p_value), (by_arm, _P_VALUE)):
        if (design_effect := _test_pair_covariance(covariance, trial_step, level)) is not None:
            return design_effect
    if row_counts is not None and trial_step == 1 and overall.variance[0] > 0:
        design_effect = float(1 + overall.excess[0] / overall.variance[0])
        is_large = design_effect >= TOLERATED_DESIGN_EFFECT
        if is_large and _compute_anova_p_value(cells, row_counts) < _P_VALUE:
            return design_effect
    return 1.0


def compute_cross_group_p_value(cells: Breakdown) -> float:
    """Return the p-value for no correlation between the groups' outcomes on the same identifier.

    Only pairs from different groups count, since dishes may be numbered from 1 in each arm.
    """
    return _compute_pooled_p_value(cells, np.ones(len(cells.n)) if (cells.n > 1).any() else None)


def compute_value_effect_p_value(cells: Breakdown) -> float:
    """Return the p-value for one rate over all values, in each group, given single trials."""
    return _compute_pooled_p_value(cells, None)


def _compute_pooled_p_value(cells: Breakdown, row_counts: Floats | None) -> float:
    """Return the p-value of the covariance of the pairs that share a value, in any groups."""
    single_arm = np.zeros(cells.group_index.max() + 1, dtype=np.int64)
    covariance = _compute_pair_covariance(cells, single_arm, row_counts)
    if covariance.excess_variance[0] > 0:
        return float(_compute_excess_p_value(covariance.excess, covariance)[0])
    return 1.0


def sum_cells_by_arm(cells: Breakdown, arm_by_group: Ints) -> Breakdown:
    """Return one cell for each arm and identifier. Its `group_index` is the arm."""
    value_count = int(cells.value_index.max(initial=0)) + 1
    keys, key_index = _number_subjects(cells, arm_by_group, value_count)
    k, n = _sum_by_index(key_index, cells.k), _sum_by_index(key_index, cells.n)
    return cells._replace(group_index=keys // value_count, value_index=keys % value_count, k=k, n=n)


def _number_subjects(cells: Breakdown, arm_by_group: Ints, value_count: int) -> tuple[Ints, Ints]:
    """Return the distinct keys arm · `value_count` + identifier, and each cell's index in them."""
    cell_keys: Ints = arm_by_group[cells.group_index] * value_count + cells.value_index
    return np.unique(cell_keys, return_inverse=True)


def _sum_by_index(index: Ints, terms: Floats) -> Floats:
    return np.bincount(index, terms).astype(np.float64, copy=False)


def _compute_pair_covariance(
    cells: Breakdown, arm_by_group: Ints, row_counts: Floats | None, is_subject: Bools | None = None
) -> _PairCovariance:
    """Compute the covariance of the pairs in each arm. `detect_design_effect` has the arguments.

    Residuals are taken from each group's own rate, so differences between strata don't count as
    correlation. Rows of counts may be overdispersed, so a row's squared residual estimates its
    variance in place of the binomial formula.
    """
    k, n, group_index = cells.k, cells.n, cells.group_index
    p: Floats = (
        _sum_by_index(group_index, k)[group_index] / _sum_by_index(group_index, n)[group_index]
    )
    q: Floats = 1 - p
    residuals: Floats = k - p * n
    if row_counts is None:
        row_counts = n
        success_squares: Floats = k * q**2
        failure_squares: Floats = (n - k) * p**2
        squared_residuals: Floats = success_squares + failure_squares
        second_moment: Floats = p * q
        third_moment: Floats = p * q * (q - p)
    else:
        second_moment = (residuals / row_counts) ** 2
        third_moment = np.zeros_like(p)
        squared_residuals = row_counts * second_moment
    value_count = int(cells.value_index.max()) + 1
    subject_keys, subject_index = _number_subjects(cells, arm_by_group, value_count)

    def sum_by_subject(terms: Floats) -> Floats:
        return _sum_by_index(subject_index, terms)

    def sum_by_arm(terms: Floats) -> Floats:
        """Sum `terms` of pairs or triples, which are 0 for a value that is not a subject."""
        if is_subject is not None:
            terms = terms * is_subject[subject_keys % value_count]
        return _sum_by_index(subject_keys // value_count, terms)

    # Sums over the pairs and triples of a subject's rows follow from power sums of their moments:
    # vj is the sum of the j-th powers of the second moments, and tj of the third moments.
    v1, v2, v3 = (sum_by_subject(row_counts * second_moment**power) for power in (1, 2, 3))
    t1, t2 = (sum_by_subject(row_counts * third_moment**power) for power in (1, 2))
    variance = _sum_by_index(subject_keys // value_count, v1)
    pair_variances = sum_by_arm(v1**2 - v2)
    products = sum_by_arm(sum_by_subject(residuals) ** 2 - sum_by_subject(squared_residuals))
    # Estimating p from the same trials biases the products downward by this much.
    bias: Floats = np.zeros_like(pair_variances)
    has_variance: Bools = variance > 0
    bias[has_variance] = pair_variances[has_variance] / variance[has_variance]
    cross_terms: Floats = 3 * v1 * v2
    triples: Floats = v1**3 - cross_terms
    triples = triples + 2 * v3
    third_cumulant = sum_by_arm(4 * (t1**2 - t2) + 8 * triples)
    return _PairCovariance(variance, products + bias, 2 * pair_variances, third_cumulant)


def _test_pair_covariance(
    covariance: _PairCovariance, trial_step: int, p_value: float
) -> float | None:
    """Return the largest design effect that is both large and significant, or None."""
    tolerated_excess: Floats = (TOLERATED_DESIGN_EFFECT - 1) * covariance.variance / trial_step
    is_large = (covariance.excess >= tolerated_excess) & (covariance.excess_variance > 0)
    large = _PairCovariance(*(values[is_large] for values in covariance))
    tested_excess = large.excess
    if trial_step > 1:
        tested_excess = tested_excess - tolerated_excess[is_large]
    significance_level = p_value / len(is_large)  # Bonferroni
    # The normal tail is the lighter one. If even it is not significant, scipy needn't be loaded.
    erfc_scale: Floats = np.sqrt(2 * large.excess_variance)
    scaled_excess: Floats = tested_excess / erfc_scale
    if math.erfc(scaled_excess.max(initial=0)) / 2 > significance_level:
        return None
    is_significant = _compute_excess_p_value(tested_excess, large) < significance_level
    if not is_significant.any():
        return None
    relative_excess: Floats = large.excess / large.variance
    return float(1 + trial_step * relative_excess[is_significant].max())


def _compute_excess_p_value(excess: Floats, covariance: _PairCovariance) -> Floats:
    """Return the upper tail at `excess` of the gamma distribution with the null's three cumulants.

    Few identifiers, or rare events, give a longer tail than the normal distribution has.
    """
    sd: Floats = np.sqrt(covariance.excess_variance)
    skewness: Floats = covariance.excess_third_cumulant / sd**3
    skewness = np.maximum(skewness, _MIN_SKEWNESS)
    shape: Floats = 4 / skewness**2
    gamma_sd: Floats = np.sqrt(shape)
    deviation: Floats = excess / sd * gamma_sd
    p_value: Floats = special.gammaincc(shape, shape + deviation)
    return p_value


def _compute_anova_p_value(cells: Breakdown, row_counts: Floats) -> float:
    """Return the p-value of the F test of identifiers against their rows, on the arcsine scale.

    With few identifiers, the test of pairs can't be significant however correlated the rows are,
    but this one can. The variance within identifiers is taken to be at least the binomial's.
    """
    has_trials = cells.n > 0
    k, n, row_counts = cells.k[has_trials], cells.n[has_trials], row_counts[has_trials]
    root_rates: Floats = np.sqrt(k / n)
    angles: Floats = np.arcsin(root_rates)

    def compute_residual_squares(keys: Ints) -> tuple[float, float]:
        """Return the sum of squares about the mean of each key, and its degrees of freedom."""
        distinct_keys, key_index = np.unique(keys[has_trials], return_inverse=True)
        means = _sum_by_index(key_index, row_counts * angles) / _sum_by_index(key_index, row_counts)
        residuals: Floats = angles - means[key_index]
        return float(row_counts @ residuals**2), float(row_counts.sum()) - len(distinct_keys)

    value_count = int(cells.value_index.max()) + 1
    total_squares, total_df = compute_residual_squares(cells.group_index)
    within_squares, within_df = compute_residual_squares(
        cells.group_index * value_count + cells.value_index
    )
    if not 0 < within_df < total_df:
        return 1.0
    between_df = total_df - within_df
    binomial_variance: Floats = row_counts / (4 * n)
    min_variance = float(np.average(binomial_variance, weights=row_counts))
    between_variance = max(total_squares - within_squares, 0) / between_df
    f_ratio = between_variance / max(within_squares / within_df, min_variance)
    # Satterthwaite's correction for rows of unequal sizes.
    df_scale = min_variance**2 / float(np.average(binomial_variance**2, weights=row_counts))
    return float(special.fdtrc(between_df * df_scale, within_df * df_scale, f_ratio))
