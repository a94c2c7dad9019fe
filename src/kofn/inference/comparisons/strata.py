"""Reduction of arms that share strata to the effective counts of independent arms.

Two arms with n and m trials in a stratum weight it by w ∝ 1/(1/n + 1/m), as Mantel and Haenszel do,
and each has the rate Σw·k/n. Their effective counts keep those rates, and give the difference its
true variance. Fixed strata are the only ones of interest; sampled strata represent others like
them. Pairs are strata of one trial per arm. docs/dependence.md has the measured coverage and power.
"""

from typing import Literal, NamedTuple

import numpy as np
lazy from scipy import special

from kofn.core.validation import MAX_TRIALS
from kofn.inference.design_effects import compute_t_inflation
from kofn.numerics.arrays import Bools, Floats, Ints, ignore_float_errors
from kofn.numerics.ragged import sum_by_owner

type StrataModel = Literal["auto", "fixed", "sampled"]
STRATA_MODELS: tuple[StrataModel, ...] = ("auto", "fixed", "sampled")

MIN_SAMPLED_STRATA = 15
"""The effective number of strata from which "auto" is "sampled". There t is within 10% of z."""


class Cells(NamedTuple):
    """Each arm's counts in each stratum where it has trials. Each array has an entry per cell.

    Attributes:
        arm_count: The number of arms.
        arm_index: Each cell's arm, numbered from 0.
        stratum_index: Each cell's stratum, numbered from 0.
        k: Each cell's effective successes.
        n: Each cell's effective trials.
        multiplicity: How many identical cells each one represents.
        block_index: For pairs that are nested in wider strata, each cell's wider stratum.
    """

    arm_count: int
    arm_index: Ints
    stratum_index: Ints
    k: Floats
    n: Floats
    multiplicity: Floats
    block_index: Ints | None = None

    def take(self, selection: Bools | Ints) -> Cells:
        """Return the cells that a mask or an array of indices selects."""
        return Cells(
            self.arm_count,
            self.arm_index[selection],
            self.stratum_index[selection],
            self.k[selection],
            self.n[selection],
            self.multiplicity[selection],
            None if self.block_index is None else self.block_index[selection],
        )

    def sum_by_arm(self, values: Floats) -> Floats:
        """Sum `values`, one per cell, over each arm's cells, counting their multiplicity."""
        return sum_by_owner(self.arm_index, self.multiplicity * values, self.arm_count)

    def is_complete(self) -> Bools:
        """Return whether each cell's stratum has every arm."""
        is_complete: Bools = np.bincount(self.stratum_index)[self.stratum_index] == self.arm_count
        return is_complete

    def is_shared(self) -> Bools:
        """Return whether each cell's stratum has another arm."""
        is_shared: Bools = np.bincount(self.stratum_index)[self.stratum_index] > 1
        return is_shared


class EffectiveSamples(NamedTuple):
    """Rates, each with its effective number `n` of independent trials."""

    rate: Floats
    n: Floats

    @property
    def k(self) -> Floats:
        """The effective successes."""
        return self.rate * self.n

    @property
    def variance(self) -> Floats:
        """The variance of each rate. The second term, for one added trial, keeps it above 0."""
        return _compute_binomial_variance(self.rate, self.n) + 1 / self.n**2

    def rescale_to_variance(self, variance: Floats) -> EffectiveSamples:
        """Return the same rates, with `n` scaled by the present variance over `variance`."""
        n: Floats = np.minimum(self.n * self.variance / variance, MAX_TRIALS)
        return EffectiveSamples(self.rate, n)

    def take(self, index: int | list[int]) -> EffectiveSamples:
        """Return the samples at `index`."""
        return EffectiveSamples(self.rate[index], self.n[index])


class StratifiedDifferences(NamedTuple):
    """Every arm against a reference arm, over the strata that those two share.

    Each array has an entry per arm, which is NaN if the arm shares no stratum with the reference.

    Attributes:
        arm: Each arm's weighted rate.
        reference: The reference's rate, under each arm's weights.
        variance: The variance of their difference.
        fixed_variance: What that variance is under the fixed model.
        is_sampled: Whether `variance` is that of the sampled model.
        stratum_count: The number of shared strata, or of blocks where there are any.
        homogeneity_p_value: The p-value of Cochran's Q, for one difference in all of them.
        min_difference: The smallest difference in any one of them.
        max_difference: The largest.
    """

    arm: EffectiveSamples
    reference: EffectiveSamples
    variance: Floats
    fixed_variance: Floats
    is_sampled: Bools
    stratum_count: Floats
    homogeneity_p_value: Floats
    min_difference: Floats
    max_difference: Floats

    @property
    def sampling_variance(self) -> Floats:
        """`variance` without the two discordant trials that are added to it."""
        variance: Floats = self.variance - 1 / self.arm.n**2 - 1 / self.reference.n**2
        return np.maximum(variance, 0)

    @property
    def difference(self) -> Floats:
        """Each arm's rate minus the reference's."""
        return self.arm.rate - self.reference.rate

    def to_independent_samples(self) -> tuple[EffectiveSamples, EffectiveSamples]:
        """Return `arm` and `reference` rescaled so that, if independent, they give `variance`."""
        arm_variance, reference_variance = self.arm.variance, self.reference.variance
        design_effect = self.variance / (arm_variance + reference_variance)
        return (
            self.arm.rescale_to_variance(arm_variance * design_effect),
            self.reference.rescale_to_variance(reference_variance * design_effect),
        )


@ignore_float_errors
def estimate_stratified_differences(
    cells: Cells, reference_index: int, model: StrataModel = "auto", *, is_clustered: bool = False
) -> StratifiedDifferences:
    """Estimate each arm's difference from the reference arm, using only those two arms' cells.

    The variance of fixed strata is Σw²·p(1 − p)/(n − 1) over the cells. That of sampled strata is
    Σw²(d − d̄)²/(1 − w), times (t/z)² on 1/Σw² − 1 degrees of freedom. One discordant trial each
    way is added to both.

    Args:
        cells: The counts.
        reference_index: The arm that is subtracted.
        model: Resolved for each difference. One with a single stratum is always fixed.
        is_clustered: Whether clusters may span the strata. They shift all strata alike, which the
            scatter can't show, so the fixed variance is then a lower bound on the sampled one.
    """
    reference_by_stratum = np.full(cells.stratum_index.max(initial=0) + 1, -1)
    reference_cell_indices = np.flatnonzero(cells.arm_index == reference_index)
    reference_by_stratum[cells.stratum_index[reference_cell_indices]] = reference_cell_indices
    arm_cells = cells.take(reference_by_stratum[cells.stratum_index] >= 0)
    reference_cells = cells.take(reference_by_stratum[arm_cells.stratum_index])._replace(
        arm_index=arm_cells.arm_index, multiplicity=arm_cells.multiplicity
    )
    weights = _normalise_by_arm(arm_cells, 1 / (1 / arm_cells.n + 1 / reference_cells.n))
    arm = _compute_weighted_rates(arm_cells, weights)
    reference = _compute_weighted_rates(reference_cells, weights)

    strata = _subtract_cells(arm_cells, reference_cells, weights, arm.rate - reference.rate)
    if cells.block_index is not None:
        strata = strata.merge_blocks()

    sum_by_arm, scatter = strata.cells.sum_by_arm, strata.compute_scatter()
    stratum_count = sum_by_arm(np.ones_like(scatter))
    effective_count: Floats = 1 / sum_by_arm(strata.weights**2)
    # A single trial has no variance of its own, so its stratum's residual takes that place.
    uses_residual = strata.has_single_trial & (strata.weights < 1)
    fixed = sum_by_arm(np.where(uses_residual, scatter, strata.weights**2 * strata.variances))
    sampled = sum_by_arm(scatter) * compute_t_inflation(effective_count - 1, np.inf)
    if is_clustered:
        sampled = np.maximum(sampled, fixed)
    min_count = {"auto": MIN_SAMPLED_STRATA, "fixed": np.inf, "sampled": 0}[model]
    is_sampled: Bools = (effective_count.round(6) >= min_count) & (stratum_count > 1)
    discordant_variance: Floats = 1 / arm.n**2 + 1 / reference.n**2
    q = sum_by_arm(strata.compute_residuals(1 / strata.null_variances) ** 2 / strata.null_variances)
    return StratifiedDifferences(
        arm,
        reference,
        np.where(is_sampled, sampled, fixed) + discordant_variance,
        fixed + discordant_variance,
        is_sampled,
        stratum_count,
        np.where(stratum_count > 1, special.chdtrc(stratum_count - 1, q), np.nan),
        *strata.find_extremes(),
    )


@ignore_float_errors
def compute_adjusted_rates(cells: Cells) -> EffectiveSamples:
    """Return every arm's rate under common stratum weights. Each stratum must have every arm."""
    reciprocal_sums = np.bincount(cells.stratum_index, 1 / cells.n)
    weights: Floats = 1 / reciprocal_sums[cells.stratum_index]
    return _compute_weighted_rates(cells, _normalise_by_arm(cells, weights))


def number_combinations(*codes: Ints) -> Ints:
    """Number the distinct combinations of `codes` from 0, in order of first appearance.

    >>> number_combinations(np.array([5, 2, 5, 5]), np.array([0, 0, 1, 0])).tolist()
    [0, 1, 2, 0]
    """
    numbers: Ints = np.zeros(len(codes[0]), dtype=np.int64)
    for code in codes:
        keys: Ints = numbers * (code.max(initial=0) + 1) + code
        _, first_indices, key_index = np.unique(keys, return_index=True, return_inverse=True)
        numbers = first_indices.argsort().argsort()[key_index]
    return numbers


class _StratumDifferences(NamedTuple):
    """Each cell's difference from the reference arm. Each array has an entry per cell.

    Attributes:
        cells: The arms' cells.
        weights: These sum to 1 over an arm.
        values: The differences.
        variances: An unbiased estimate of each one's sampling variance.
        null_variances: Its variance if all strata have one true difference, which is never 0.
        has_single_trial: Whether there are too few trials for `variances`.
    """

    cells: Cells
    weights: Floats
    values: Floats
    variances: Floats
    null_variances: Floats
    has_single_trial: Bools

    def compute_residuals(self, weights: Floats) -> Floats:
        """Return each difference minus its arm's mean under `weights`."""
        means = self.cells.sum_by_arm(weights * self.values) / self.cells.sum_by_arm(weights)
        return self.values - means[self.cells.arm_index]

    def compute_scatter(self) -> Floats:
        """Return w²(d − d̄)²/(1 − w), the terms of the empirical variance of the weighted mean."""
        return _compute_scatter(self.weights, self.compute_residuals(self.weights))

    def find_extremes(self) -> tuple[Floats, Floats]:
        """Return each arm's minimum and maximum difference."""
        minima, maxima = np.full((2, self.cells.arm_count), np.nan)
        np.fmin.at(minima, self.cells.arm_index, self.values)
        np.fmax.at(maxima, self.cells.arm_index, self.values)
        return minima, maxima

    def merge_blocks(self) -> _StratumDifferences:
        """Merge each arm's pairs in a block into one stratum, whose variance is their scatter."""
        cells = self.cells
        assert cells.block_index is not None
        keys: Ints = cells.block_index * cells.arm_count + cells.arm_index
        _, first_indices, key_index = np.unique(keys, return_index=True, return_inverse=True)

        def sum_by_block(values: Floats) -> Floats:
            return sum_by_owner(key_index, cells.multiplicity * values, len(first_indices))

        block_weights = sum_by_block(self.weights)
        weights: Floats = self.weights / block_weights[key_index]
        means, pair_count = sum_by_block(weights * self.values), 1 / sum_by_block(weights**2)
        null_variances = sum_by_block((weights * self.compute_residuals(self.weights)) ** 2)
        return _StratumDifferences(
            cells.take(first_indices)._replace(multiplicity=np.ones(len(first_indices))),
            block_weights,
            means,
            sum_by_block(_compute_scatter(weights, self.values - means[key_index])),
            null_variances + 1 / pair_count**2,
            pair_count.round(6) < 2,
        )


def _subtract_cells(
    arm: Cells, reference: Cells, weights: Floats, common_differences: Floats
) -> _StratumDifferences:
    """Subtract `reference` from `arm`, cell by cell. `common_differences` has an entry per arm."""
    k, n = np.array([arm.k, reference.k]), np.array([arm.n, reference.n])
    rates: Floats = k / n
    total_n: Floats = arm.n + reference.n
    # The rates that have the stratum's total and the common difference, one trial off the ends.
    shifts: Floats = common_differences[arm.arm_index] * np.array([reference.n, -arm.n])
    margin: Floats = 1 / (total_n + 2)
    null_rates: Floats = np.clip((arm.k + reference.k + shifts) / total_n, margin, 1 - margin)
    return _StratumDifferences(
        arm,
        weights,
        rates[0] - rates[1],
        _compute_binomial_variance(rates, n).sum(axis=0),
        _compute_binomial_variance(null_rates, n).sum(axis=0),
        np.minimum(arm.n, reference.n) < 2,
    )


def _compute_scatter(weights: Floats, residuals: Floats) -> Floats:
    """Return w²·residual²/(1 − w), which is 0 for a stratum that has all the weight."""
    scatter: Floats = np.where(weights < 1, (weights * residuals) ** 2 / (1 - weights), 0)
    return scatter


def _compute_binomial_variance(rate: Floats, n: Floats) -> Floats:
    """Return the unbiased variance of an observed rate, which is 0 for a single trial."""
    min_divisor: Floats = np.minimum(n, 1)
    divisor: Floats = np.maximum(n - 1, min_divisor)
    return rate * (1 - rate) / divisor


def _normalise_by_arm(cells: Cells, weights: Floats) -> Floats:
    """Scale `weights`, one per cell, to sum to 1 over each arm."""
    normalised: Floats = weights / cells.sum_by_arm(weights)[cells.arm_index]
    return normalised


def _compute_weighted_rates(cells: Cells, weights: Floats) -> EffectiveSamples:
    """Return each arm's weighted rate, with Kish's effective sample size 1/Σ(w²/n)."""
    rate: Floats = cells.sum_by_arm(weights * cells.k / cells.n) / cells.sum_by_arm(weights)
    rate = np.minimum(rate, 1)
    return EffectiveSamples(rate, 1 / cells.sum_by_arm(weights**2 / cells.n))
