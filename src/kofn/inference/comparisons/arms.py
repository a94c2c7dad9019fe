"""The distributions that a comparison integrates over: given directly, or built from counts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kofn.aggregation.counts import get_effective_counts, has_design_effect
from kofn.core.diagnostics import Diagnostic
from kofn.core.frozen import set_fields
from kofn.core.limits import check_work
from kofn.core.messages import quote_value
from kofn.core.provenance import NO_PROVENANCE, Provenance
from kofn.distributions.base import Distribution, Posterior
from kofn.distributions.linear import Uniform
from kofn.engine.comparison.best import compute_best_and_loss
from kofn.inference.comparisons.arm_counts import ArmCounts, make_disjoint_arms_error
from kofn.inference.comparisons.matched_rates import (
    compute_comparable_rates,
    compute_ranking_samples,
    fill_indirect_differences,
)
from kofn.inference.comparisons.strata import (
    EffectiveSamples,
    StrataModel,
    StratifiedDifferences,
    estimate_stratified_differences,
)
from kofn.inference.comparisons.strata_checks import (
    check_sampled_strata,
    diagnose_heterogeneity,
    diagnose_underdispersion,
)
from kofn.numerics.arrays import Bools, Floats, ignore_float_errors
from kofn.numerics.rates import Rate

DEFAULT_PRIOR = Uniform()

_INTEGER_TOLERANCE = 1e-13  # relative; above the rounding error of a weighted sum
_PIECE_COST = (
    5e-5  # seconds for each density piece of each arm; admits two of the largest histograms
)


class BestAndLoss(NamedTuple):
    """Each arm's probability of being best, and the expected loss from choosing it."""

    prob_best: list[float]
    expected_loss: list[float]


@dataclass(frozen=True, eq=False)
class Arms:
    """Independent arms.

    Attributes:
        names: Each arm's name, which may be any hashable value.
        distributions: The distribution of each arm's rate.
        baseline_index: The index of the arm that the others are compared with.
    """

    names: list[Any]
    distributions: list[Distribution]
    baseline_index: int

    def __post_init__(self) -> None:
        _check_piece_count(self.distributions)

    @property
    def within(self) -> tuple[str, ...]:
        """The columns that name the strata, if there are any."""
        return ()

    @property
    def is_matched(self) -> bool:
        """Whether the arms share strata or pairs."""
        return False

    @property
    def strata_model(self) -> StrataModel | None:
        """The model of the strata, "fixed" or "sampled"; None without `within`."""
        return None

    def diagnose_strata(self) -> list[Diagnostic]:
        """Return the notes on the model of the strata."""
        return []

    @property
    def provenance(self) -> Provenance:
        """The input files and inherited notes of all the arms."""
        return NO_PROVENANCE.merge(*(arm._provenance for arm in self.distributions))

    @property
    def observed(self) -> tuple[NDArray[Any], NDArray[Any]] | None:
        """Each arm's successes and trials, or None unless every arm is a posterior."""
        posteriors = [arm for arm in self.distributions if isinstance(arm, Posterior)]
        if len(posteriors) < len(self.distributions):
            return None
        totals = np.array([(arm._total_k, arm._total_n) for arm in posteriors]).T
        k, n = totals if (totals % 1).any() else totals.astype(np.int64)
        return k, n

    @cached_property
    def treatment_indices(self) -> list[int]:
        """The indices of all arms but the baseline."""
        return [index for index in range(len(self.names)) if index != self.baseline_index]

    def get_pairs(
        self, indices: Sequence[int], reference_index: int
    ) -> tuple[list[Distribution], list[Distribution]]:
        """Return the arms at `indices` and, for each, the reference arm, as independent rates."""
        reference = self.distributions[reference_index]
        return [self.distributions[index] for index in indices], [reference] * len(indices)

    def compute_ranking_distributions(self, lower_is_better: bool) -> list[Distribution]:
        """Return independent distributions from which to compute which arm is best."""
        return self.distributions

    @ignore_float_errors
    def compute_best_and_loss(self, lower_is_better: bool) -> BestAndLoss:
        """Return each arm's probability of being best and its expected loss, computed once."""
        cache = self._best_and_loss_cache
        if lower_is_better not in cache:
            distributions = self.compute_ranking_distributions(lower_is_better)
            cache[lower_is_better] = _integrate_best_and_loss(distributions, lower_is_better)
        return cache[lower_is_better]

    @cached_property
    def _best_and_loss_cache(self) -> dict[bool, BestAndLoss]:
        return {}


@dataclass(frozen=True, eq=False)
class CountedArms(Arms):
    """Arms whose distributions are the posteriors of `arm_counts`.

    Attributes:
        arm_counts: The counts by arm and stratum.
        priors: Each arm's prior, or None for `DEFAULT_PRIOR`.
    """

    distributions: list[Distribution] = field(init=False)
    arm_counts: ArmCounts
    priors: list[Distribution | None]

    def __post_init__(self) -> None:
        if disjoint_indices := self.arm_counts.find_disjoint_arms(self.baseline_index):
            baseline = f"the baseline, {quote_value(self.arm_counts.names[self.baseline_index])}"
            raise make_disjoint_arms_error(self.arm_counts, disjoint_indices, baseline)
        if self.arm_counts.strata_model == "sampled":
            check_sampled_strata(self.arm_counts, self._baseline_differences, self.baseline_index)
        k, n = self._compute_effective_counts()
        set_fields(self, distributions=self._make_posteriors(range(len(self.names)), k, n))
        super().__post_init__()

    @property
    def within(self) -> tuple[str, ...]:
        """The columns that name the strata, if there are any."""
        return self.arm_counts.counts.within

    @property
    def is_matched(self) -> bool:
        """Whether the arms share strata or pairs."""
        return self.arm_counts.cells is not None

    @property
    def strata_model(self) -> StrataModel | None:
        """The model of the strata; "sampled" if any difference from the baseline has it."""
        if not self.within:
            return None
        is_sampled = self._baseline_differences.is_sampled[self.treatment_indices]
        return "sampled" if is_sampled.any() else "fixed"

    def diagnose_strata(self) -> list[Diagnostic]:
        """Return the notes on strata whose scatter doesn't suit their model."""
        if not self.within:
            return []
        return [
            note
            for diagnose in (diagnose_heterogeneity, diagnose_underdispersion)
            for note in diagnose(self.arm_counts, self._baseline_differences, self.baseline_index)
        ]

    @property
    def provenance(self) -> Provenance:
        """That of the counts and the priors, with the notes on excluded strata and rows."""
        return super().provenance.merge(Provenance(diagnostics=self.arm_counts.diagnostics))

    @property
    def observed(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each arm's successes and trials, before any design effect or stratum weight."""
        return self.arm_counts.k, self.arm_counts.n

    def get_pairs(
        self, indices: Sequence[int], reference_index: int
    ) -> tuple[list[Distribution], list[Distribution]]:
        """Return the pairs of independent rates. With strata, each has its own effective counts."""
        if not self.is_matched:
            return super().get_pairs(indices, reference_index)
        samples = self.get_stratified_differences(reference_index).to_independent_samples()
        arms, references = (sample.take(list(indices)) for sample in samples)
        return (
            self._make_posteriors(indices, arms.k, arms.n),
            self._make_posteriors([reference_index] * len(indices), references.k, references.n),
        )

    def compute_ranking_distributions(self, lower_is_better: bool) -> list[Distribution]:
        """Return independent rates whose differences from the leader have the right variance."""
        if self.arm_counts.cells is None:
            return self.distributions
        samples = compute_ranking_samples(
            self.arm_counts.cells,
            self._comparable_rates.rate,
            self.get_stratified_differences,
            lower_is_better=lower_is_better,
        )
        return self._make_posteriors(range(len(self.names)), samples.k, samples.n)

    def get_stratified_differences(self, reference_index: int) -> StratifiedDifferences:
        """Return every arm's difference from the reference arm. The arms must be matched."""
        cells, cache = self.arm_counts.cells, self._differences_cache
        assert cells
        if reference_index in cache:
            return cache[reference_index]
        counts = self.arm_counts.counts
        # The design effects of replicate rows are known to arise inside each stratum.
        may_span = bool(counts._structure.cluster_column or not counts._structure.is_tallied)
        differences = estimate_stratified_differences(
            cells,
            reference_index,
            self.arm_counts.strata_model,
            is_clustered=may_span and has_design_effect(counts),
        )
        if not differences.stratum_count.all():
            baseline = self._baseline_differences
            differences = fill_indirect_differences(differences, reference_index, baseline)
        return cache.setdefault(reference_index, differences)

    def select_stratum(self, key: Any) -> CountedArms:
        """Return the arms that are in the stratum at `key`, which must include the baseline."""
        rows = self.arm_counts.shared_rows_by_stratum[key]
        indices: list[int] = self.arm_counts.arm_index[rows].tolist()
        return CountedArms(
            [self.names[index] for index in indices],
            indices.index(self.baseline_index),
            self.arm_counts.select_stratum(key),
            [self.priors[index] for index in indices],
        )

    @property
    def _baseline_differences(self) -> StratifiedDifferences:
        return self.get_stratified_differences(self.baseline_index)

    @cached_property
    def _comparable_rates(self) -> EffectiveSamples:
        """The rates over the strata of the arm that has the most. Row order breaks no tie."""
        cells, names = self.arm_counts.cells, self.arm_counts.names
        assert cells
        sizes: list[float] = cells.sum_by_arm(np.ones_like(cells.n)).round(6).tolist()
        widest_index = max(
            range(len(names)),
            key=lambda index: (sizes[index], index == self.baseline_index, names[index]),
        )
        return compute_comparable_rates(cells, widest_index, self.get_stratified_differences)

    def _compute_effective_counts(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return each arm's effective successes and trials, under one set of stratum weights."""
        if not self.is_matched:
            return get_effective_counts(self.arm_counts.counts)
        samples = self._comparable_rates
        k, n = _snap_to_integers(samples.k), _snap_to_integers(samples.n)
        capped_k: Floats = k.clip(max=n)
        return capped_k, n

    @cached_property
    def _differences_cache(self) -> dict[int, StratifiedDifferences]:
        return {}

    def _make_posteriors(
        self, indices: Iterable[int], k: NDArray[Any], n: NDArray[Any]
    ) -> list[Distribution]:
        """Update the prior of each arm in `indices` with the matching entry of `k` and `n`."""
        provenance = self.arm_counts.counts._provenance
        return [
            Posterior(
                self.priors[index] or DEFAULT_PRIOR, float(successes), float(trials), provenance
            )
            for index, successes, trials in zip(indices, k, n, strict=True)
        ]


def _snap_to_integers(values: Floats) -> Floats:
    """Round the `values` that differ from an integer only by the rounding error of the weights."""
    rounded = values.round()
    is_integer: Bools = abs(values - rounded) < _INTEGER_TOLERANCE * values
    return np.where(is_integer, rounded, values)


def _check_piece_count(distributions: Sequence[Distribution]) -> None:
    """Raise `InputError` if the arms have too many density pieces for the work budget.

    A posterior has the pieces of its prior, which can be counted without computing it.
    """
    priors = (arm._initial_prior if isinstance(arm, Posterior) else arm for arm in distributions)
    check_work(
        "The comparison",
        sum(1 if prior._beta_shapes else prior._measure.estimate_cost() for prior in priors),
        "density pieces",
        unit_cost=_PIECE_COST,
        advice="Use a coarser prior or fewer arms.",
    )


def _integrate_best_and_loss(
    distributions: Sequence[Distribution], lower_is_better: bool
) -> BestAndLoss:
    measures = [arm._measure for arm in distributions]
    shapes = [arm._beta_shapes for arm in distributions]
    if all(shapes):
        means = Rate.from_odds(*np.array(shapes).T)
    else:
        means = Rate.concatenate([arm._moments[0] for arm in distributions])
    leader_index = int((means.logit() * (-1 if lower_is_better else 1)).argmax())
    continuous_masses: list[float] = [
        arm._batch.smooth_weight[0] if len(arm._measure.points) else 1.0 for arm in distributions
    ]
    prob_best, leader_loss = compute_best_and_loss(
        measures, np.array(continuous_masses), leader_index, lower_is_better=lower_is_better
    )
    # Any other arm's expected loss is the leader's plus the distance between their means.
    leader_mean = means.take(np.array([leader_index]))
    distances: Floats = np.abs(means.subtract(leader_mean))
    return BestAndLoss(prob_best.tolist(), (leader_loss + distances).tolist())
