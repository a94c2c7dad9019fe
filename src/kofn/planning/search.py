"""The power target and the outer loop of the one-arm and two-arm sample size searches.

Counts are integers, so power and the false-success rate are not monotonic in n. Both searches are
branch and bound: a range of sizes is split only while some size in it could meet the target.
Unrounded crossings give *envelopes*: upper and lower bounds on both quantities, smooth in n.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kofn.core import validation
from kofn.core.diagnostics import Fix
from kofn.core.errors import InputError
from kofn.core.messages import Message, Option, Text
from kofn.engine.sequential.outcomes import compute_binomial_tail
from kofn.engine.summary_options import PROBABILITY_TOLERANCE
from kofn.numerics.arrays import Bools, Floats, Ints
from kofn.numerics.roots import find_first_true
from kofn.planning.rule import StoppingRule

MAX_EXHAUSTIVE_SIZE = 500
"""Above this size of the smaller of two arms, the search skips some sizes."""

_RANGE_GROWTH = 8  # the ratio of a top-level range's last size to its first
_FIRST_RANGE_END = _RANGE_GROWTH**3
# The largest size searched, as a multiple of the end of the first range in which the most powerful
# test meets the target.
_SEARCH_LIMIT_FACTOR = 100
_MIN_SEARCH_LIMIT = 10**6  # in trials; the floor of the limit set by `_SEARCH_LIMIT_FACTOR`
_PROBE_COUNT = 64  # counts per binomial tail call, which costs little more than with one count


class PowerTarget(NamedTuple):
    """The minimum power and the maximum false-success rate that a design must have.

    Attributes:
        rate: The arm's true rate at which power is evaluated.
        null_rate: The arm's rate at the threshold. It can be outside [0, 1].
        power: The minimum probability of success at `rate`.
        false_success: The maximum probability of success at `null_rate`.
    """

    rate: float
    null_rate: float
    power: float
    false_success: float

    @classmethod
    def from_keywords(
        cls,
        rule: StoppingRule,
        rate: float,
        null_rate: float,
        power: float,
        false_success: float | None,
    ) -> PowerTarget:
        """Create a target from the keywords of `smallest`.

        If `false_success` is None, it is 2·(1 − `rule.certainty`). If `null_rate` is outside
        [0, 1], no success can be false, so `false_success` becomes 1 even if it was given.

        Raises:
            InputError: If a value is out of range, `rate` is not strictly better than `null_rate`,
                or the priors give the rule's hypothesis a probability of 0.
        """
        rate = validation.check_probability(rate, "rate")
        power = validation.check_level(power, "power")
        if false_success is None:
            false_success = round(2 * (1 - rule.certainty), 15)
        false_success = validation.check_probability(false_success, "false_success")
        validation.check_positive(false_success, "false_success")
        _check_rate_beyond_null(rule, rate, null_rate)
        _check_priors_allow_success(rule)
        if not 0 <= null_rate <= 1:  # every rate in [0, 1] is better than `null_rate`
            false_success = 1.0
        return cls(rate, null_rate, power, false_success)

    @property
    def evaluation_rates(self) -> tuple[float, float]:
        """`rate`, for power, and `null_rate` clipped to [0, 1], for the false-success rate."""
        return self.rate, min(max(self.null_rate, 0.0), 1.0)

    def is_met_by_probabilities(self, power: Floats, false_success: Floats) -> Bools:
        """Return whether each pair meets the target, within `PROBABILITY_TOLERANCE`."""
        has_power = power >= self.power - PROBABILITY_TOLERANCE
        return has_power & (false_success <= self.false_success + PROBABILITY_TOLERANCE)

    def is_met_by_critical_counts(self, critical_counts: Ints, n: Ints) -> Bools:
        """Return whether one-arm studies of sizes `n` with `critical_counts` meet the target."""
        power, false_success = (
            self.compute_favourable_tail(critical_counts, n, rate) for rate in self.evaluation_rates
        )
        return self.is_met_by_probabilities(power, false_success)

    def is_attainable(self, n: int) -> bool:
        """Return whether the most powerful test of `n` trials meets the target.

        By the Neyman-Pearson lemma, no design with up to `n` trials in the arm does better. That
        includes two-arm designs, since this test knows the null rate.
        """
        _, null_rate = self.evaluation_rates

        def meets_false_success_limit(counts: Ints, _: Ints) -> Bools:
            return self.compute_favourable_tail(counts, n, null_rate) <= self.false_success

        critical_count = find_first_true(
            meets_false_success_limit, np.array([0]), np.array([n + 1]), probe_count=_PROBE_COUNT
        )
        # The test randomises at the count below, to use all of the allowed false-success rate.
        counts: Ints = critical_count - np.arange(2)
        power, false_success = (
            self.compute_favourable_tail(counts, n, rate) for rate in self.evaluation_rates
        )
        max_power = np.interp(self.false_success + PROBABILITY_TOLERANCE, false_success, power)
        return bool(max_power >= self.power - PROBABILITY_TOLERANCE)

    def compute_favourable_tail(self, counts: Floats | Ints, n: Ints | int, rate: float) -> Floats:
        """Return the probability of at least `counts` favourable outcomes in `n` trials.

        `rate` is the probability of a success. Favourable outcomes are successes if `self.rate` is
        above `self.null_rate`, and failures otherwise. `counts` may be fractional.
        """
        higher_is_better = self.rate > self.null_rate
        return compute_binomial_tail(counts, n, rate, counts_successes=higher_is_better)


def search_growing_ranges(
    target: PowerTarget,
    search_range: Callable[[int, int], int | None],
    max_size: int,
    trials_per_size: float = 1,
) -> tuple[int | None, int]:
    """Search geometrically growing ranges of sizes, skipping those that can't attain `target`.

    Args:
        target: The required power and false-success rate.
        search_range: Returns the first size in an inclusive range that meets `target`, or None.
        max_size: The largest size to consider. The search can stop earlier: after a range in which
            only the most powerful test meets `target`, the limit is at most `_SEARCH_LIMIT_FACTOR`
            times that range's end, or `_MIN_SEARCH_LIMIT` if that is larger.
        trials_per_size: The arm's trials for each unit of size.

    Returns:
        The first size that meets `target`, or None, and the end of the last range considered.
    """
    start = 1
    while start < max_size:
        end = min(max(_RANGE_GROWTH * start, _FIRST_RANGE_END), max_size)
        if target.is_attainable(round(end * trials_per_size)):
            if size := search_range(start, end):
                return size, end
            max_size = min(max(_SEARCH_LIMIT_FACTOR * end, _MIN_SEARCH_LIMIT), max_size)
        start = end
    return None, max_size


def describe_failed_search(rule: StoppingRule, target: PowerTarget, max_n: int) -> Message:
    """Return the error message for a search that found nothing up to `max_n` trials per arm."""
    advice: Text = (
        t"Use a {Option('rate')} further from {target.null_rate:.12g} or a higher "
        t"{Option('false_success')}, or if the prior is optimistic, a higher {Option('certainty')}."
    )
    matching_certainty = round(1 - target.false_success, 15)
    if rule.certainty < matching_certainty < 1:
        advice = (
            t"At a certainty of {rule.certainty:g}, the false-success rate is usually near "
            t"{1 - rule.certainty:g}. To lower it, try {Option('certainty', matching_certainty)}."
        )
    unit = "trials" if rule.baseline_prior is None else "trials per arm"
    return Message(
        t"No study of up to {max_n:,} {unit} has power {target.power:g} at a rate of "
        t"{target.rate:.12g} with a false-success rate of at most {target.false_success:g}. "
        t"{advice}"
    )


def _check_rate_beyond_null(rule: StoppingRule, rate: float, null_rate: float) -> None:
    """Raise `InputError` unless `rate` is strictly better than `null_rate`."""
    is_better = rate > null_rate if rule.higher_is_better else rate < null_rate
    if is_better:
        return
    keyword, opposite = ("above", "below") if rule.higher_is_better else ("below", "above")
    has_baseline = rule.baseline_prior is not None
    explanation: Text = ""
    fixes = []
    if has_baseline and rule.threshold:
        relation = "a lift over" if rule.relative else "added to"
        threshold = Option(keyword, rule.threshold)
        explanation = t" With two arms, {threshold} is {relation} the baseline's rate."
    elif rate != null_rate:
        description = f"Treat {'lower' if rule.higher_is_better else 'higher'} rates as better"
        call = "TwoArmDesign.smallest" if has_baseline else "Design.smallest"
        fixes.append(Fix(description, call, {keyword: None, opposite: rule.threshold or 0}))
    raise InputError(
        "rate-misses-threshold",
        t"{Option('rate')} is {rate:.12g}, which is not {keyword} {null_rate:.12g}, the rate at "
        t"the threshold, so more trials won't make success likely. Give the true rate that the "
        t"study should detect.{explanation}",
        fixes=fixes,
        values=[rate, null_rate],
    )


def _check_priors_allow_success(rule: StoppingRule) -> None:
    """Raise `InputError` if the priors give the rule's hypothesis a probability of 0."""
    min_rate, max_rate = rule.prior._batch.support()
    null_rate = rule.threshold
    if rule.baseline_prior is not None:
        min_baseline, max_baseline = rule.baseline_prior._batch.support()
        null_rate = rule.compute_null_rate(min_baseline if rule.higher_is_better else max_baseline)
    is_success_excluded = max_rate <= null_rate if rule.higher_is_better else min_rate >= null_rate
    if is_success_excluded:
        side = "above" if rule.higher_is_better else "below"
        raise InputError(
            "prior-excludes-success",
            t"{Option('prior')} has no mass {side} {null_rate:g}, so no count can succeed. Use a "
            t"prior with mass {side} {null_rate:g}.",
            values=[float(null_rate)],
        )
