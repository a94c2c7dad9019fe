"""Results derived from a design for its report: diagnostics, reachable stops and assurance."""

from collections.abc import Sequence

import numpy as np

from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.messages import Option, join_messages
from kofn.distributions.base import Distribution
from kofn.planning.design import Design
from kofn.planning.search import PowerTarget

DEFAULT_POWER = 0.8
_DEFAULT_CERTAINTY = 0.95
# The number of sizes above `design.n` that `find_larger_failing_size` tests.
_LARGER_SIZE_COUNT = 20
_MAX_VAGUE_EFFECTIVE_N = 2.5  # in trials; the uniform prior's effective sample size is 2


def is_informative(prior: Distribution) -> bool:
    """Return whether the effective sample size of `prior` exceeds `_MAX_VAGUE_EFFECTIVE_N`."""
    return prior.effective_n() > _MAX_VAGUE_EFFECTIVE_N


def has_early_stops(design: Design) -> bool:
    """Return whether `design` has a futility or an efficacy limit."""
    return bool(design.futility or design.efficacy)


def compute_optional_assurance(design: Design) -> float | None:
    """Return the assurance, or None if the prior is not informative or it is too costly."""
    if not is_informative(design.prior):
        return None
    try:
        return design.assurance()
    except InputError:
        return None


def find_larger_failing_size(design: Design) -> int | None:
    """Return the first of the `_LARGER_SIZE_COUNT` sizes above `design.n` that fails its target.

    Return None if all of them meet it, or if `design` was not created by `Design.smallest`.
    """
    if not design._target:
        return None
    sizes = np.arange(design.n + 1, design.n + _LARGER_SIZE_COUNT + 1)
    is_met = design._target.is_met_by_critical_counts(
        design._rule.find_critical_counts(sizes), sizes
    )
    return None if is_met.all() else int(sizes[~is_met][0])


def select_reachable_stops(
    looks: Sequence[int], counts: Sequence[int | None], *, or_more: bool
) -> list[tuple[int, int]]:
    """Return the (count, look) pairs of one boundary, without those that an earlier stop implies.

    Args:
        looks: The number of trials at each look.
        counts: The boundary at each look, or None. An entry for the end of the study is ignored.
        or_more: Whether counts at or above the boundary stop, as opposed to at or below it.

    >>> select_reachable_stops([10, 11, 17], [0, 0, 1], or_more=False)
    [(0, 10), (1, 17)]
    """
    stops = []
    max_slack = -1  # the most outcomes of the opposite kind with which an earlier look stops
    for look, count in zip(looks, counts, strict=False):
        if count is not None and (slack := look - count if or_more else count) > max_slack:
            stops.append((count, look))
            max_slack = slack
    return stops


def find_forced_decision(design: Design, k: int, n: int) -> str | None:
    """Return "success" or "failure" if `k` of `n` already determines the final count's decision.

    Return None if the remaining trials can change it. Stops at later looks are ignored.
    """
    min_decision = design.decision(k, design.n)
    max_decision = design.decision(k + design.n - n, design.n)
    return min_decision if min_decision == max_decision else None


def diagnose_design(design: Design) -> list[Diagnostic]:
    """Return notes on a size search that may have needed two arms, and on looks without limits."""
    diagnostics = []
    if design._target and 0 < design._target.rate < 1:
        diagnostics.append(_make_two_arm_note(design, design._target))
    if design.looks and not has_early_stops(design):
        diagnostics.append(
            Diagnostic(
                "looks-without-stops",
                "The looks never stop the study.",
                advice=t"Add {Option('futility', 0.1)} or {Option('efficacy', 0.9)}.",
                fixes=[Fix("Remove the looks", "Design", {"looks": None})],
                values=design.looks,
            )
        )
    return diagnostics


def _make_two_arm_note(design: Design, target: PowerTarget) -> Diagnostic:
    """Create the note that gives the options of the corresponding two-arm search.

    They are advice and not a `Fix`, since they belong to another call. The threshold becomes the
    baseline's rate, and must not also remain as a margin.
    """
    options = [Option("baseline_rate", design._rule.threshold), Option("rate", target.rate)]
    if not design._rule.higher_is_better:
        options.append(Option("below", 0))
    if design.certainty != _DEFAULT_CERTAINTY:
        options.append(Option("certainty", design.certainty))
    if target.power != DEFAULT_POWER:
        options.append(Option("power", target.power))
    return Diagnostic(
        "one-arm-plan",
        "This plan has one arm, and takes the threshold as known. An A/B test, or a trial with a "
        "control arm, needs about twice as many trials in each arm.",
        advice=t"For that, plan with only {join_messages(', ', options[:-1])} and {options[-1]} "
        t"(in Python, TwoArmDesign.smallest).",
    )
