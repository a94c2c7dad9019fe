"""Sentences on arms that were compared within strata or pairs."""

from operator import itemgetter
from typing import Any

from kofn.core import rounding
from kofn.core.text import join_with_and
from kofn.inference.comparison_result import Comparison
from kofn.inference.stratum_results import (
    count_strata,
    get_consistent_sign,
    is_confounded,
    is_sampled,
    select_strata,
)
from kofn.rendering.text import shorten_names
from kofn.rendering.units import Units
from kofn.reports.comparisons.formatting import get_rounding_sds, get_short_arm_names

_MAX_LISTED_ITEMS = 6  # strata or arms in one sentence


def describe_matching(comparison: Comparison, arm: int, units: Units) -> str:
    """State how the arm at index `arm` was matched, under which model, and if its totals mislead.

    The result is "" for unmatched arms.
    """
    arms = comparison._arms
    if not arms.is_matched:
        return ""
    if not arms.within:
        return "The arms are paired: they are compared row by row."
    text = (
        f"The arms are compared within each {join_with_and(arms.within)} "
        f"({count_strata(comparison):,} in all), and then combined. "
        f"{_describe_model(comparison)}"
    )
    if not is_confounded(comparison, arm):
        return text
    names, sds = get_short_arm_names(comparison), get_rounding_sds(comparison)
    observed = comparison.table()["observed"]
    arm_total, baseline_total = (
        f"{units.format_rate(observed[index], sds[index])} for {names[index]}"
        for index in (arm, arms.baseline_index)
    )
    return (
        f"{text} The plain totals, {arm_total} and {baseline_total}, don't compare like with like."
    )


def describe_heterogeneity(comparison: Comparison, arm: int) -> list[str]:
    """Explain that the difference of the arm at index `arm` varies between strata.

    A second sentence gives the leader of each of a few strata, or a sign that many strata share.
    """
    column = join_with_and(comparison._arms.within)
    names = get_short_arm_names(comparison)
    if is_sampled(comparison, arm):
        consequence = f"More values of {column} would narrow its interval more than more trials."
    else:
        consequence = "In another mix of strata it would be different."
    sentences = [
        f"The difference itself varies with {column}, so this is an average. {consequence}"
    ]
    strata = select_strata(comparison, _MAX_LISTED_ITEMS * (len(names) - 1))
    if 0 < len(strata) <= _MAX_LISTED_ITEMS:
        leaders = _list_stratum_leaders(strata, dict(zip(comparison.arms, names, strict=True)))
        sentences.append(f"Taking each {column} alone, the likeliest winner is {leaders}.")
    elif sign := get_consistent_sign(comparison, arm):
        direction = "above" if sign > 0 else "below"
        baseline = names[comparison._arms.baseline_index]
        sentences.append(f"In every {column}, {names[arm]} was observed {direction} {baseline}.")
    return sentences


def _describe_model(comparison: Comparison) -> str:
    """Name the model of the strata, and any arms that share too few strata to have it."""
    arms, names = comparison._arms, get_short_arm_names(comparison)
    if arms.strata_model == "fixed":
        return "The strata are fixed: the result is about these only."
    text = "The strata are sampled: the result is about more like them."
    fixed = [names[arm] for arm in arms.treatment_indices if not is_sampled(comparison, arm)]
    if not fixed:
        return text
    subject = join_with_and(fixed) if len(fixed) <= _MAX_LISTED_ITEMS else f"{len(fixed):,} arms"
    return f"{text} For {subject}, with too few strata for that, they are fixed."


def _list_stratum_leaders(strata: dict[str, Comparison], short_names: dict[Any, str]) -> str:
    """List each stratum's leading arm, as in "new in m (97%) and old in f (80%)"."""
    items = []
    for stratum_name, stratum in zip(shorten_names(strata), strata.values(), strict=True):
        leader, prob_best = max(stratum.prob_best.items(), key=itemgetter(1))
        probability = rounding.format_percent_probability(prob_best)
        items.append(f"{short_names[leader]} in {stratum_name} ({probability})")
    return join_with_and(items)
