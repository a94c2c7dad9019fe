"""Input validation and work limits for one-arm, two-arm and interval-width plans."""

from kofn.core import validation
from kofn.core.limits import check_work
from kofn.distributions import coercion
from kofn.distributions.base import Distribution

MIN_DISPLAYED_PROBABILITY = 1e-12
"""A smaller probability is displayed as an upper bound, because sums omit improbable counts."""

MAX_ARM_SIZE = 10**8
"""The most trials in one arm of a two-arm design, or in an arm that a size search considers."""

COUNT_COST = 1e-6
"""Seconds per count, in a boundary or in a predictive sum under a Beta or one part of a grid."""

_PRIOR_PART_COST = 2.5e-3  # seconds for one part of a prior, over all the posteriors of a plan
_BIN_COUNT_COST = 3e-6  # seconds per count in a sum and per unit of `estimate_batch_cost`
# The cost of a mixture component or a part of a grid, in histogram bins. Each contributes to the
# posterior at most counts, whereas a bin contributes at few.
_DENSE_PART_WEIGHT = 6


def check_arm_size(value: object, name: str) -> int:
    """Return `value` as an int, or raise `InputError` unless it is a count of at least 1."""
    size = validation.check_count(value, name)
    if not size:
        raise validation.make_range_error(name, "at least 1", size)
    return size


def check_planning_prior(value: object) -> Distribution:
    """Return `value` as a distribution, or raise `InputError` if it is invalid or too costly."""
    distribution = coercion.prior(value)
    check_work(
        "A plan under this distribution",
        distribution._measure.estimate_cost(),
        "parts (bins, components or blocks of 32 grid points)",
        unit_cost=_PRIOR_PART_COST,
        advice="Use a coarser distribution.",
    )
    return distribution


def estimate_batch_cost(prior: Distribution) -> int:
    """Estimate the work for one posterior in a large batch, in units of one histogram bin."""
    measure = prior._measure
    piece_count = measure.count_pieces()
    component_count = int(measure.count_overlaps().max())
    grid_part_count = measure.estimate_cost() - piece_count
    return piece_count + _DENSE_PART_WEIGHT * (component_count + grid_part_count)


def check_assurance_work(distribution: Distribution, n: int, term_count: float) -> None:
    """Raise `InputError` if `term_count` predictive probabilities would exceed the work limit."""
    measure = distribution._measure
    if distribution._beta_shapes or not measure.pieces:
        unit_cost = COUNT_COST * measure.estimate_cost()
    else:
        unit_cost = _BIN_COUNT_COST * estimate_batch_cost(distribution)
    alternative = "narrower" if distribution._beta_shapes else "Beta"
    check_work(
        f"The assurance of {n:,} trials under {distribution._abbreviate_text(80)}",
        term_count,
        "predictive probabilities",
        unit_cost=unit_cost,
        advice=f"Use fewer trials, or a {alternative} distribution.",
    )
