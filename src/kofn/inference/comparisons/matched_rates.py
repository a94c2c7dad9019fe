"""One rate for each of several matched arms, derived from the differences between pairs of them."""

from collections.abc import Callable

import numpy as np

from kofn.inference.comparisons.strata import (
    Cells,
    EffectiveSamples,
    StratifiedDifferences,
    compute_adjusted_rates,
)
from kofn.numerics.arrays import Bools, Floats, ignore_float_errors

_MIN_REFERENCE_COVERAGE = 0.9
"""The fraction of the widest arm's strata that an arm needs for the others to be ranked by their
differences from it, since those use only its strata."""

type _DifferenceLookup = Callable[[int], StratifiedDifferences]
"""Returns every arm's difference from the arm at an index."""


@ignore_float_errors
def compute_comparable_rates(
    cells: Cells, widest_index: int, get_differences: _DifferenceLookup
) -> EffectiveSamples:
    """Return every arm's rate over one mix of strata, those of the arm at `widest_index`.

    An arm that lacks some of them has that arm's rate plus their difference where they overlap.
    """
    widest_strata = cells.stratum_index[cells.arm_index == widest_index]
    cells = cells.take(np.isin(cells.stratum_index, widest_strata))
    has_all: Bools = np.bincount(cells.arm_index, minlength=cells.arm_count) == len(widest_strata)
    samples = compute_adjusted_rates(cells.take(has_all[cells.arm_index]))
    if has_all.all():
        return samples
    differences = get_differences(widest_index)
    shifted: Floats = np.clip(samples.rate[widest_index] + differences.difference, 0, 1)
    return EffectiveSamples(
        np.where(has_all, samples.rate, shifted), np.where(has_all, samples.n, differences.arm.n)
    )


@ignore_float_errors
def compute_ranking_samples(
    cells: Cells, rates: Floats, get_differences: _DifferenceLookup, *, lower_is_better: bool
) -> EffectiveSamples:
    """Return an independent sample for each arm, from which to compute which arm is best.

    Independent arms can't give every pair its own variance, so only differences from the leading
    arm keep theirs. The leader's part of each is the sampling covariance of its differences from
    the two closest arms, plus its added trial. With one stratum, every arm keeps its own counts.
    Arms that lack many strata are ranked too, but take these roles last.

    Args:
        cells: The counts.
        rates: The result of `compute_comparable_rates`.
        get_differences: Returns the differences from the arm at an index.
        lower_is_better: Whether the leader has the lowest rate.
    """
    sign = -1 if lower_is_better else 1
    stratum_counts = cells.sum_by_arm(np.ones_like(cells.n))
    is_partial: Bools = stratum_counts < _MIN_REFERENCE_COVERAGE * stratum_counts.max()
    leader_index = int(np.lexsort((-sign * rates, is_partial))[0])
    differences = get_differences(leader_index)
    z_scores: Floats = sign * differences.difference / np.sqrt(differences.variance)
    by_closeness: list[int] = np.lexsort((-z_scores, is_partial)).tolist()
    other_indices = [index for index in by_closeness if index != leader_index]
    second_index = other_indices[0]
    leader = differences.reference.take(second_index)
    leader_n = differences.to_independent_samples()[1].n[second_index]
    leader_variance = float(leader.variance * leader.n / leader_n)
    other_variances: Floats = differences.variance - leader_variance
    if len(other_indices) > 1:
        third_index, sampling_variance = other_indices[1], differences.sampling_variance
        second_to_third = get_differences(second_index).sampling_variance[third_index]
        covariance = (
            sampling_variance[second_index] + sampling_variance[third_index] - second_to_third
        ) / 2
        covariance = np.clip(covariance, 0, sampling_variance[other_indices].min())
        # A leader with a larger variance would be shrunk toward the prior far more than the others.
        max_variance = max(leader_variance, float(leader.variance))
        leader_variance = min(float(covariance + 1 / leader.n**2), max_variance)
        other_variances = differences.variance - leader_variance
        min_variances: Floats = 1 / differences.arm.n**2
        other_variances = np.maximum(other_variances, min_variances)
    is_leader: Bools = np.arange(cells.arm_count) == leader_index
    shifted: Floats = np.clip(leader.rate + differences.difference, 0, 1)
    n: Floats = np.where(is_leader, leader.n, differences.arm.n)
    variances: Floats = np.where(is_leader, leader_variance, other_variances)
    return EffectiveSamples(shifted, n).rescale_to_variance(variances)


def fill_indirect_differences(
    direct: StratifiedDifferences, reference_index: int, from_baseline: StratifiedDifferences
) -> StratifiedDifferences:
    """Compare the arms that share no stratum with the reference through the baseline.

    Their differences from the baseline come from separate strata, so the variances add.
    """
    is_direct: Bools = direct.stratum_count > 0
    reference = from_baseline.arm.take(reference_index)
    differences = from_baseline.difference - from_baseline.difference[reference_index]
    arm = EffectiveSamples(np.clip(reference.rate + differences, 0, 1), from_baseline.arm.n)
    variance = from_baseline.variance + from_baseline.variance[reference_index]

    def merge(measured: EffectiveSamples, indirect: EffectiveSamples) -> EffectiveSamples:
        rate: Floats = np.where(is_direct, measured.rate, indirect.rate)
        return EffectiveSamples(rate, np.where(is_direct, measured.n, indirect.n))

    return direct._replace(
        arm=merge(direct.arm, arm),
        reference=merge(direct.reference, reference),
        variance=np.where(is_direct, direct.variance, variance),
    )
