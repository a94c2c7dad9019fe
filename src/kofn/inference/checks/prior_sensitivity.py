"""The check that the default flat prior doesn't decide which arm is best."""

import copy
import math

import numpy as np

from kofn.aggregation.options import to_option_value
from kofn.core import rounding
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.messages import quote_value
from kofn.distributions.beta import Beta
from kofn.inference.comparisons.arms import Arms, CountedArms
from kofn.inference.comparisons.names import format_arm_name
from kofn.inference.comparisons.priors import make_pooled_prior
from kofn.numerics.arrays import Floats

_MAX_PROBABILITY_CHANGE = 0.2  # in an arm's probability of being best; less rarely alters a choice


def check_prior_sensitivity(arms: Arms, lower_is_better: bool) -> list[Diagnostic]:
    """Diagnose a large change in `prob_best` when the pooled prior replaces the default one."""
    if not isinstance(arms, CountedArms) or None not in arms.priors:
        return []
    k, n = arms.arm_counts.k, arms.arm_counts.n
    pooled_prior = make_pooled_prior(k.sum(dtype=float), n.sum(dtype=float))
    if _bound_probability_change(arms, pooled_prior, lower_is_better) <= _MAX_PROBABILITY_CHANGE:
        return []
    pooled_arms = copy.replace(arms, priors=[prior or pooled_prior for prior in arms.priors])
    flat_prob_best = arms.compute_best_and_loss(lower_is_better).prob_best
    pooled_prob_best = pooled_arms.compute_best_and_loss(lower_is_better).prob_best
    changes: Floats = np.subtract(flat_prob_best, pooled_prob_best)
    if abs(changes).max() <= _MAX_PROBABILITY_CHANGE:
        return []
    # An arm that the flat prior favours is the clearer example.
    index = int((changes if changes.max() > _MAX_PROBABILITY_CHANGE else abs(changes)).argmax())
    name = format_arm_name(arms.names[index])
    return [
        Diagnostic(
            "default-prior-sensitivity",
            "The default flat prior decides this comparison. It takes a rate near a half to be as "
            f"likely as any, so {quote_value(name)}, with {k[index]:,} of {n[index]:,}, is best "
            f"with probability {rounding.format_percent_probability(flat_prob_best[index])}. "
            "Under a weak prior at the arms' pooled rate, that is "
            f"{rounding.format_percent_probability(pooled_prob_best[index])}.",
            fixes=[
                _make_prior_fix("Use that prior", arms, str(pooled_prior).replace(" ", "")),
                _make_prior_fix("Keep the flat one", arms, "uniform"),
            ],
            values=[name, flat_prob_best[index], pooled_prob_best[index]],
        )
    ]


def _make_prior_fix(description: str, arms: CountedArms, prior_text: str) -> Fix:
    """Create the fix that gives `prior_text` to the arms that have no prior of their own."""
    arm_priors = [
        f"{format_arm_name(name)}={prior}"
        for name, prior in zip(arms.names, arms.priors, strict=True)
        if prior
    ]
    return Fix(description, "compare", {"prior": to_option_value([*arm_priors, prior_text])})


def _bound_probability_change(arms: CountedArms, prior: Beta, lower_is_better: bool) -> float:
    """Return Pinsker's bound on the change in any probability under `prior`. It saves an integral.

    Adding δ to the shape b of beta(a, b) has a divergence of at most δ²/2 times the Fisher
    information, ψ′(b) − ψ′(a + b), which is under 1/b + 1/b² − 1/(a + b).
    """
    information = 0.0
    posteriors = arms.compute_ranking_distributions(lower_is_better)
    for posterior, named_prior in zip(posteriors, arms.priors, strict=True):
        if named_prior is None and (shapes := posterior._beta_shapes):
            increased_shape = shapes[1] if prior.b > prior.a else shapes[0]
            information += 1 / increased_shape + 1 / increased_shape**2 - 1 / sum(shapes)
    return (prior.a + prior.b - 2) * math.sqrt(information) / 2
