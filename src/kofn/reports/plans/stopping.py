"""Sentences on the boundaries of a one-arm design, and on a decision at interim counts."""

from collections.abc import Sequence

from kofn.core import rounding
from kofn.core.text import format_level
from kofn.planning.design import Design
from kofn.planning.findings import find_forced_decision, select_reachable_stops

MAX_LISTED_LOOKS = 12
"""A sentence or a fact lists up to this many looks, and refers to the table for more."""
_MAX_FULL_CLAUSES = 2  # further stops are abbreviated to "k of n"


def describe_count_range(
    count: int, n: int, *, or_more: bool, higher_is_better: bool, subset: str = ""
) -> str:
    """Return a clause for `count` or more of `n`, or `count` or fewer if not `or_more`.

    Unless `higher_is_better`, the counted outcomes are called failures. `subset` names the trials.

    >>> describe_count_range(5, 20, or_more=False, higher_is_better=True, subset="the first 20")
    '5 or fewer of the first 20 succeed'
    >>> describe_count_range(298, 298, or_more=True, higher_is_better=True)
    'none fails'
    >>> describe_count_range(0, 298, or_more=False, higher_is_better=False)
    'none fails'
    """
    verb, opposite_verb = ("succeed", "fail") if higher_is_better else ("fail", "succeed")
    qualifier = f" of {subset}" if subset else ""
    if count == (n if or_more else 0):
        return f"none{qualifier} {opposite_verb if or_more else verb}s"
    if count == (1 if or_more else n - 1):
        return f"any{qualifier} {verb if or_more else opposite_verb}s"
    return f"{count:,} or {'more' if or_more else 'fewer'}{qualifier} {verb}"


def describe_early_stops(design: Design) -> list[str]:
    """Return a sentence on the futility stops and one on the efficacy stops, where they apply."""
    higher_is_better, boundaries = design._rule.higher_is_better, design.boundaries()
    sentences = []
    for reason, limit, column, action in (
        ("futility", design.futility, "futility", "Stop for futility"),
        ("efficacy", design.efficacy, "success", "Stop early for efficacy, and accept,"),
    ):
        or_more = (reason == "efficacy") == higher_is_better
        stops = select_reachable_stops(design.looks, boundaries[column].tolist(), or_more=or_more)
        if stops:
            condition = _describe_stops(stops, or_more=or_more, higher_is_better=higher_is_better)
            sentences.append(f"{action} {condition}.")
        elif limit:
            sentences.append(f"No result at any look stops the study for {reason}.")
    return sentences


def describe_interim(design: Design, k: int, n: int) -> str:
    """State whether to stop or continue after `k` of `n`, and why."""
    decision = design.decision(k, n)
    k, n = int(k), int(n)
    prefix = f"After {k:,} of {n:,},"
    if n == design.n:
        action = "accept" if decision == "success" else "don't accept"
        return f"{prefix} the study is complete: {action}."
    if forced_decision := find_forced_decision(design, k, n):
        action = "efficacy, and accept" if forced_decision == "success" else "futility"
        return f"{prefix} stop for {action}: no further trials can change the result."
    action = f"{decision}, and accept" if decision == "stop for efficacy" else decision
    if decision != "continue" and n not in design.looks:
        return f"{prefix} {action}: with these counts, an earlier look had already ended the study."
    limits = [limit for limit in (design.futility, design.efficacy) if limit]
    if decision == "stop for futility":
        reason = f", under the limit of {format_level(limits[0])}"
    elif decision == "stop for efficacy":
        reason = f", over the limit of {format_level(limits[-1])}"
    else:
        active_looks = design.looks if limits else ()
        next_look = next((look for look in active_looks if look > n), None)
        action = "continue to the " + (f"next look, at {next_look:,}" if next_look else "end")
        reason = "" if n in active_looks else f", but the plan has no stop at {n:,}"
    return (
        f"{prefix} {action}: the chance that the full study would accept (the predictive "
        f"probability) is {rounding.format_percent_probability(design.interim(k, n), limits)}"
        f"{reason}."
    )


def _describe_stops(
    stops: Sequence[tuple[int, int]], *, or_more: bool, higher_is_better: bool
) -> str:
    """Return the condition under which any of the (count, look) pairs in `stops` applies."""

    def describe_stop(count: int, look: int) -> str:
        if count == (0 if or_more else look):
            return f"after {look:,}, whatever the result"
        subset = f"the first {look:,}"
        return "if " + describe_count_range(
            count, look, or_more=or_more, higher_is_better=higher_is_better, subset=subset
        )

    if len(stops) <= _MAX_FULL_CLAUSES:
        return ", or ".join(describe_stop(*stop) for stop in stops)
    first = describe_stop(*stops[0])
    if len(stops) > MAX_LISTED_LOOKS:
        return f"{first}, and later as the table of boundaries says"
    *middle, last = (f"{count:,} of {look:,}" for count, look in stops[1:])
    direction = "or more" if or_more else "or fewer"
    return f"{first}, or later at {', '.join(middle)} or {last} (each {direction})"
