"""The two leading arms of a `Comparison`, and statistics on the leader."""

import math
from typing import NamedTuple

import numpy as np

from kofn.core.table import Table
from kofn.inference.comparison_result import Comparison
from kofn.inference.comparisons.options import CONTRAST_SUFFIXES
from kofn.numerics.arrays import Floats

_MIN_RANKED_PROBABILITY = 0.01  # of being best; arms below it are ranked by expected loss
_NEGLIGIBLE_LOSS = 1e-3  # in sds of the difference between the leader and the runner-up
_MIN_RISK_FREE_PROBABILITY = 0.99  # of being best, for a loss to count as negligible


class Ranking(NamedTuple):
    """Indices of arms.

    Attributes:
        leader: The arm that is most probably best.
        runner_up: The next one.
        best_treatment: The first of those two that is not the baseline.
    """

    leader: int
    runner_up: int
    best_treatment: int


class ContrastSummary(NamedTuple):
    """The posterior median and interval of a difference or a ratio."""

    median: float
    lower: float
    upper: float


def rank_arms(comparison: Comparison) -> Ranking:
    """Rank the arms by their probability of being best, and then by their expected loss."""
    table = comparison.table()
    probabilities: Floats = table["prob_best"]
    is_ranked = probabilities >= min(_MIN_RANKED_PROBABILITY, probabilities.max())
    primary_keys: Floats = np.where(is_ranked, -probabilities, 0)
    leader, runner_up = np.lexsort((table["expected_loss"], primary_keys))[:2].tolist()
    is_baseline_leading = leader == comparison._arms.baseline_index
    return Ranking(leader, runner_up, runner_up if is_baseline_leading else leader)


def summarise_pair(
    comparison: Comparison, arm: int, reference: int
) -> tuple[ContrastSummary, ContrastSummary]:
    """Return the difference and the ratio of the arm at index `arm` against that at `reference`."""
    baseline = comparison._arms.baseline_index
    columns: Table | dict[str, Floats]
    if baseline in (arm, reference):
        columns, row = comparison.table(), arm if reference == baseline else reference
    else:
        pair = comparison._arms.get_pairs([arm], reference)
        columns, row = comparison._options.compute_columns(*pair), 0
    differences: list[float] = [columns[f"difference{end}"][row] for end in CONTRAST_SUFFIXES]
    ratios: list[float] = [columns[f"ratio{end}"][row] for end in CONTRAST_SUFFIXES]
    difference: Floats = np.array(differences)
    ratio: Floats = np.array(ratios)
    if arm == baseline:  # the table holds the reverse contrast, whose interval ends swap
        with np.errstate(divide="ignore", over="ignore"):
            difference, ratio = -difference[[0, 2, 1]], 1 / ratio[[0, 2, 1]]
    return ContrastSummary(*difference.tolist()), ContrastSummary(*ratio.tolist())


def has_shared_point_masses(comparison: Comparison) -> bool:
    """Return whether two arms have a point mass at the same rate, so that they can tie exactly."""
    distributions = comparison._arms.distributions
    points: Floats = np.concatenate([item._measure.points for item in distributions])
    return len(np.unique(points)) < len(points)


def is_loss_negligible(comparison: Comparison, ranking: Ranking) -> bool:
    """Return whether the leader is nearly sure to be best, with a negligible expected loss."""
    table, distributions = comparison.table(), comparison._arms.distributions
    sd = math.hypot(distributions[ranking.leader].std(), distributions[ranking.runner_up].std())
    return bool(
        table["expected_loss"][ranking.leader] <= _NEGLIGIBLE_LOSS * sd
        and table["prob_best"][ranking.leader] > _MIN_RISK_FREE_PROBABILITY
    )
