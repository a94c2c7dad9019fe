"""The checks that the scatter of the strata's differences suits the model of the strata."""

import numpy as np

from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.messages import Option, quote_value, quote_values
from kofn.inference.comparisons.arm_counts import MAX_NAMED_ITEMS, ArmCounts
from kofn.inference.comparisons.strata import StratifiedDifferences
from kofn.numerics.arrays import Bools

HETEROGENEITY_P_VALUE = 0.01  # over all differences from the baseline, by Bonferroni's bound
_MIN_VARIANCE_RATIO = 0.25  # sampled over fixed, so an interval of half the width

_FIXED_FIX = Fix("Draw conclusions about these strata only", "compare", {"strata_model": "fixed"})
_SAMPLED_FIX = Fix(
    "Draw conclusions about more strata like these", "compare", {"strata_model": "sampled"}
)


def find_heterogeneous_arms(differences: StratifiedDifferences) -> Bools:
    """Return whether each arm's difference varies between strata by more than sampling error."""
    contrast_count = len(differences.variance) - 1
    return differences.homogeneity_p_value * contrast_count < HETEROGENEITY_P_VALUE


def check_sampled_strata(
    arms: ArmCounts, differences: StratifiedDifferences, baseline_index: int
) -> None:
    """Raise `InputError` if no difference has the two strata that the sampled model needs."""
    if not np.delete(differences.is_sampled, baseline_index).any():
        raise InputError(
            "too-few-strata",
            t"{Option('strata_model', 'sampled')} estimates how strata differ, so it needs two or "
            t"more, but the arms share one value of {quote_values(arms.counts.within)}.",
            fixes=[_FIXED_FIX],
        )


def diagnose_heterogeneity(
    arms: ArmCounts, differences: StratifiedDifferences, baseline_index: int
) -> list[Diagnostic]:
    """Return a note if fixed strata disagree on a difference, by Cochran's Q.

    False alarms: 1%, or up to 5% where one arm expects under one success in each stratum and the
    other is far larger.
    """
    names = _get_names(arms, find_heterogeneous_arms(differences) & ~differences.is_sampled)
    if not names:
        return []
    return [
        Diagnostic(
            "heterogeneous-strata",
            f"The difference of {quote_values(names, MAX_NAMED_ITEMS)} from "
            f"{quote_value(arms.names[baseline_index])} varies with "
            f"{quote_values(arms.counts.within)}, so its interval holds for these strata only.",
            fixes=[_SAMPLED_FIX],
            column=arms.stratum_column,
            values=names,
        )
    ]


def diagnose_underdispersion(
    arms: ArmCounts, differences: StratifiedDifferences, baseline_index: int
) -> list[Diagnostic]:
    """Return a note if sampled strata agree so closely that they halve a fixed interval.

    False alarms: under 0.1% from 15 strata, and up to 6% with two, by the χ² distribution.
    """
    is_narrow = differences.variance < _MIN_VARIANCE_RATIO * differences.fixed_variance
    is_narrow[baseline_index] = False
    names = _get_names(arms, is_narrow)
    if not names:
        return []
    return [
        Diagnostic(
            "underdispersed-strata",
            f"The difference of {quote_values(names, MAX_NAMED_ITEMS)} from "
            f"{quote_value(arms.names[baseline_index])} varies with "
            f"{quote_values(arms.counts.within)} far less than independent trials would make it. "
            "Its interval rests on that scatter, and may be too narrow.",
            fixes=[_FIXED_FIX],
            column=arms.stratum_column,
            values=names,
        )
    ]


def _get_names(arms: ArmCounts, is_selected: Bools) -> list[str]:
    return [arms.names[index] for index in np.flatnonzero(is_selected)]
