"""Tests of hypotheses on posteriors: an HDI against a range, and priors against each other."""

from typing import Literal

from kofn.distributions.base import Distribution
from kofn.engine.summary_options import SummaryOptions
from kofn.inference.updates import Updates

type HdiRelation = Literal["inside", "outside", "overlapping"]


def classify_hdi(distribution: Distribution, options: SummaryOptions) -> HdiRelation | None:
    """Return how the HDI relates to `options.bounds`, as in a test of practical equivalence.

    The result is None unless `options` ask for an HDI and give both a lower and an upper bound.
    """
    bounds = options.bounds
    if not options.hdi or bounds is None or bounds.lower < 0 or bounds.upper > 1:
        return None

    def is_below(rate: float) -> bool:
        return rate < bounds.lower or (rate == bounds.lower and not bounds.includes_lower)

    def is_above(rate: float) -> bool:
        return rate > bounds.upper or (rate == bounds.upper and not bounds.includes_upper)

    intervals = distribution.hdi(options.level).intervals
    if not (is_below(intervals[0].lower) or is_above(intervals[-1].upper)):
        return "inside"
    if all(is_below(upper) or is_above(lower) for lower, upper in intervals):
        return "outside"
    return "overlapping"


def find_favoured_prior(updates: Updates) -> tuple[int, float]:
    """Find which of two or more priors has the highest evidence in the last row of `updates`.

    Returns:
        Its index, and its Bayes factor over the prior with the next highest evidence.
    """
    prior_count = len(updates.priors)

    def compute_factor(index: int, reference_index: int) -> float:
        return updates.compute_bayes_factors(reference_index)[index - prior_count]

    # Factors against one fixed prior could all overflow, so each is against the best so far.
    best_index = 0
    for index in range(1, prior_count):
        if compute_factor(index, best_index) > 1:
            best_index = index
    other_indices = (index for index in range(prior_count) if index != best_index)
    return best_index, min(compute_factor(best_index, index) for index in other_indices)
