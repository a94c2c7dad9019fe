"""Tests of how a column's values lie across the arms, which tell subjects from strata."""

import math

import numpy as np
lazy from scipy import special

from kofn.aggregation.counts import Breakdown
from kofn.numerics.arrays import Bools, Floats, Ints, ignore_float_errors

_P_VALUE = 0.001
_Z_SCORE = 3.09  # the normal quantile of `_P_VALUE`, which saves loading scipy
_MIN_CONFINED_EXCESS = 0.25  # of the repeated values that chance would spread over several arms
_MIN_MEASUREMENT_VALUES = 5  # with fewer, labels are often in the order of their rates by chance
_MAX_EVEN_LABELS = 30  # more equally frequent numbers may be a measurement, such as an age
_TREND_CHI_SQUARE = 6.63  # one random numbering in 100 exceeds it
_DOMINANT_TREND_FRACTION = 0.8
_MIN_PURE_FRACTION = 0.95


def find_confined_values(
    value_index: Ints, arm_index: Ints, row_counts: Floats
) -> tuple[Bools, float] | None:
    """Find the values whose rows are all in one arm, if far more are than chance would leave.

    A value with n rows is confined by chance with the probability Σ sⁿ, over the arms' shares s.
    The false-positive rate is about 0.001.

    Args:
        value_index: Each cell's value.
        arm_index: Each cell's arm.
        row_counts: Each cell's number of rows.

    Returns:
        Whether each value is confined, and the fraction of all rows that have such a value.
    """
    sizes = np.bincount(value_index, row_counts)
    some_arm = np.zeros(len(sizes), dtype=np.int64)
    some_arm[value_index] = arm_index
    is_confined: Bools = np.bincount(value_index, arm_index != some_arm[value_index]) == 0
    is_repeated = sizes > 1
    arm_sizes, arm_frequencies = np.unique(np.bincount(arm_index, row_counts), return_counts=True)
    shares: Floats = arm_sizes / row_counts.sum()
    distinct_sizes, frequencies = np.unique(sizes[is_repeated], return_counts=True)
    powers: Floats = shares[:, np.newaxis] ** distinct_sizes
    probabilities: Floats = np.dot(arm_frequencies, powers)
    expected_counts: Floats = frequencies * probabilities
    expected = float(expected_counts.sum())
    variance = expected - float(np.dot(expected_counts, probabilities))
    excess = np.count_nonzero(is_confined & is_repeated) - expected
    # The half is a continuity correction.
    is_significant = excess - 0.5 > _Z_SCORE * math.sqrt(max(variance, 0))
    if not is_significant or excess < _MIN_CONFINED_EXCESS * (frequencies.sum() - expected):
        return None
    return is_confined, float(sizes[is_confined].sum() / sizes.sum())


def is_blocked_design(cells: Breakdown) -> bool:
    """Return whether the arms share the values more evenly than chance would (p < 0.001).

    Questions that every model answers are such values. An outcome or a covariate can't be.
    `cells` are by arm and value.
    """
    value_sizes = np.bincount(cells.value_index, cells.n)
    arm_sizes = np.bincount(cells.group_index, cells.n)
    df = (np.count_nonzero(value_sizes) - 1) * (np.count_nonzero(arm_sizes) - 1)
    margin_products: Floats = value_sizes[cells.value_index] * arm_sizes[cells.group_index]
    statistic = float(cells.n.sum() * ((cells.n**2 / margin_products).sum() - 1))
    return bool(df > 0 and special.chdtr(df, max(statistic, 0)) < _P_VALUE)


def determines_outcome(cells: Breakdown) -> bool:
    """Return whether nearly every repeated value has only one outcome, as a status code has."""
    k, n = (np.bincount(cells.value_index, counts) for counts in (cells.k, cells.n))
    is_repeated = n > 1
    k, n = k[is_repeated], n[is_repeated]
    rarer: Floats = k if 2 * k.sum() <= n.sum() else n - k
    return bool(rarer[rarer == n].sum() >= _MIN_PURE_FRACTION * rarer.sum())


def is_measurement(cells: Breakdown) -> bool:
    """Return whether a column is a quantity, such as pages viewed, as opposed to numbered labels.

    The rate then rises or falls with the number, which it does for one random numbering in 100.
    """
    sizes = np.bincount(cells.value_index, cells.n)
    value_count = len(sizes)
    if not cells.is_numeric or value_count < _MIN_MEASUREMENT_VALUES:
        return False
    unevenness = float(((sizes - sizes.mean()) ** 2).sum() / sizes.mean())
    if value_count <= _MAX_EVEN_LABELS and special.chdtrc(value_count - 1, unevenness) > _P_VALUE:
        return False
    min_fraction = min(_DOMINANT_TREND_FRACTION, _TREND_CHI_SQUARE / (value_count - 1))
    return compute_trend_fraction(cells) >= min_fraction


@ignore_float_errors
def compute_trend_fraction(cells: Breakdown) -> float:
    """Return the fraction of the variation between values that their order explains.

    It is the Cochran-Armitage sum of squares within groups, for the better of two scores: a
    value's rank among the values, and its midrank among the trials.
    """
    group_index, value_index, n = cells.group_index, cells.value_index, cells.n
    group_sizes = np.bincount(group_index, n)[group_index]
    residuals: Floats = cells.k - n * np.bincount(group_index, cells.k)[group_index] / group_sizes
    sizes = np.bincount(value_index, n)
    total_squares = np.nansum(np.bincount(value_index, residuals) ** 2 / sizes)
    midranks: Floats = sizes.cumsum() - sizes / 2

    def compute_trend_squares(scores: Floats) -> float:
        means: Floats = np.bincount(group_index, n * scores)[group_index] / group_sizes
        centred: Floats = scores - means
        return float(np.dot(centred, residuals) ** 2 / np.dot(n, centred**2))

    trend_squares = max(map(compute_trend_squares, (1.0 * value_index, midranks[value_index])))
    return float(np.nan_to_num(trend_squares / total_squares))
