"""Verdicts on contrasts. One that only the default prior supports is withheld."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kofn.distributions.base import Distribution, Posterior
from kofn.distributions.beta import Beta
from kofn.distributions.point import Point
from kofn.engine.summary_options import Bounds
from kofn.engine.verdicts import Verdicts, classify_probabilities
from kofn.inference.comparisons.arms import Arms, CountedArms
from kofn.inference.comparisons.priors import make_pooled_prior
from kofn.inference.contrast import ContrastBatch, ContrastKind
from kofn.numerics.arrays import Bools, Floats, Ints

_ZERO_COUNT_TOLERANCE = 1e-6  # an effective count below this is rounding error

type _Substitution = Callable[[Any, Any], Distribution]
"""Returns a substitute for one posterior of a pair, given that posterior and the other."""


def compute_contrast_verdicts(
    prob: Floats, arms: Arms, kind: ContrastKind, bounds: Bounds, certainty: float
) -> Verdicts:
    """Return a verdict for each treatment arm, and the indices among them of those withheld.

    An arm with no trials is undecided. A verdict is prior-driven if it holds with no data at all,
    or if it holds with no data in one arm and not under the pair's pooled prior. Under the default
    prior, such a verdict must also hold when the posteriors are shifted by one trial either way.
    For one rate that is the exact binomial test, and for two it is Fisher's.

    Args:
        prob: For each of `arms.treatment_indices`, the probability of a contrast within `bounds`.
        arms: All the arms.
        kind: The contrast that `bounds` apply to.
        bounds: The range that passes.
        certainty: The probability that a verdict needs.
    """
    labels = classify_probabilities(prob, certainty)
    none_withheld: Ints = np.empty(0, dtype=np.int64)
    if not isinstance(arms, CountedArms):
        return Verdicts(labels, none_withheld)
    treatment_indices = arms.treatment_indices
    labels[arms.arm_counts.n[treatment_indices] == 0] = "undecided"
    baseline_has_default = arms.priors[arms.baseline_index] is None
    tested_positions = [
        position
        for position, index in enumerate(treatment_indices)
        if labels[position] != "undecided" and (arms.priors[index] is None or baseline_has_default)
    ]
    if not tested_positions:
        return Verdicts(labels, none_withheld)
    tested_indices = [treatment_indices[position] for position in tested_positions]
    pairs = list(zip(*arms.get_pairs(tested_indices, arms.baseline_index), strict=True))
    arm_has_default = [arms.priors[index] is None for index in tested_indices]

    def is_unchanged(substitute_arm: _Substitution, substitute_baseline: _Substitution) -> Bools:
        """Return whether each verdict holds after substituting the arms with a default prior."""
        treatments = [
            substitute_arm(arm, baseline) if has_default else arm
            for (arm, baseline), has_default in zip(pairs, arm_has_default, strict=True)
        ]
        baselines = [
            substitute_baseline(baseline, arm) if baseline_has_default else baseline
            for arm, baseline in pairs
        ]
        new_prob = ContrastBatch(treatments, baselines, kind).compute_probability(bounds)
        is_same: Bools = classify_probabilities(new_prob, certainty) == labels[tested_positions]
        return is_same

    needs_only_one_arm = is_unchanged(_drop_data, _keep_data) & arm_has_default
    needs_only_one_arm |= is_unchanged(_keep_data, _drop_data) & baseline_has_default
    is_prior_driven = is_unchanged(_drop_data, _drop_data)
    is_prior_driven |= needs_only_one_arm & ~is_unchanged(_use_pooled_prior, _use_pooled_prior)
    if not is_prior_driven.any():
        return Verdicts(labels, none_withheld)
    passes_exact_test = is_unchanged(_shift_down, _shift_up) & is_unchanged(_shift_up, _shift_down)
    withheld: Ints = np.array(tested_positions)[is_prior_driven & ~passes_exact_test]
    labels[withheld] = "undecided"
    return Verdicts(labels, withheld)


def _keep_data(posterior: Posterior, _other: Posterior) -> Distribution:
    return posterior


def _drop_data(posterior: Posterior, _other: Posterior) -> Distribution:
    return posterior.prior


def _use_pooled_prior(posterior: Posterior, other: Posterior) -> Distribution:
    k, n = posterior._total_k, posterior._total_n
    return Posterior(make_pooled_prior(k + other._total_k, n + other._total_n), k, n)


def _shift_down(posterior: Posterior, _other: Posterior) -> Distribution:
    """Return the distribution whose quantiles are the lower Clopper-Pearson limits."""
    k, n = posterior._total_k, posterior._total_n
    return Beta(k, n - k + 1) if k > _ZERO_COUNT_TOLERANCE else Point(0)


def _shift_up(posterior: Posterior, _other: Posterior) -> Distribution:
    """Return the distribution whose quantiles are the upper Clopper-Pearson limits."""
    k, n = posterior._total_k, posterior._total_n
    return Beta(k + 1, n - k) if n - k > _ZERO_COUNT_TOLERANCE else Point(1)
