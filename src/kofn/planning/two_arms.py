"""`TwoArmDesign`: the operating characteristics of a study of an arm against a baseline."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kofn.core import column_formats, validation
from kofn.core.diagnostics import Fix
from kofn.core.errors import InputError
from kofn.core.frozen import set_fields
from kofn.core.limits import check_size, check_work
from kofn.core.messages import Message, Option
from kofn.core.result import Report, Result
from kofn.core.table import Table
from kofn.distributions.base import Distribution
from kofn.engine.sequential.outcomes import (
    CountDistribution,
    compute_likely_range,
    compute_max_deviation,
    list_likely_counts,
)
from kofn.numerics.arrays import Bools, Floats, Ints
from kofn.planning.limits import (
    MAX_ARM_SIZE,
    MIN_DISPLAYED_PROBABILITY,
    check_arm_size,
    check_assurance_work,
    check_planning_prior,
)
from kofn.planning.rule import StoppingRule, check_single_threshold
from kofn.planning.search import PowerTarget
from kofn.planning.two_arm_boundary import TwoArmBoundary
from kofn.planning.two_arm_search import TwoArmSearch, check_search_priors

_MAX_ALLOCATION = 1000  # the largest ratio of the two arms' sizes
_MAX_TABULATED_BASELINE = 10**7  # in trials; `boundaries` has a row for each baseline count
_NEGLIGIBLE_TAIL = 1e-13  # the probability that assurance omits from each tail of a rate
_TERM_COST = 1e-7  # seconds for one binomial term
_OVERHEAD_TERMS = 1800  # the fixed cost of one pair of rates, in terms

_NO_LOOKS_MESSAGE = Message(
    t"A two-arm design has one analysis, at the end, so it takes no {Option('looks')}, "
    t"{Option('futility')}, {Option('efficacy')} or {Option('interim')}. Omit them, or plan one "
    t"arm against a fixed threshold."
)


@dataclass(frozen=True, eq=False, repr=False, init=False)
class TwoArmDesign(Result):
    """A study of an arm against a baseline, decided at its end as `compare` would decide it.

    All probabilities are exact sums, not simulations.

    Args:
        n: The arm's number of trials.
        baseline_n: The baseline's number of trials; by default `n`.
        above: The study succeeds if P(arm's rate − baseline's rate > `above`) ≥ `certainty`. The
            default is 0.
        below: Instead of `above`: it succeeds if P(that difference < `below`) ≥ `certainty`.
        relative: Whether the threshold is a lift instead of a difference.
        certainty: The posterior probability that success requires.
        prior: The arm's prior, as a distribution or prior text.
        baseline_prior: The baseline's prior; by default `prior`.
        looks: Must be empty.

    >>> design = TwoArmDesign(24, baseline_n=6, prior="beta(0.5,1)", baseline_prior="beta(11,32)")
    >>> design.boundaries()["success"].tolist()
    [10, 11, 12, 12, 13, 13, 14]
    >>> design.characteristics(0.25, [0.25, 0.6])["prob_success"].round(3).tolist()
    [0.02, 0.92]
    """

    n: int
    baseline_n: int
    above: float | None
    below: float | None
    relative: bool
    certainty: float
    prior: Distribution
    baseline_prior: Distribution
    _rule: StoppingRule = field(init=False)
    _target: PowerTarget | None = field(default=None, init=False)  # set by `smallest`
    _baseline_rate: float | None = field(default=None, init=False)  # set by `smallest`

    def __init__(
        self,
        n: int,
        *,
        baseline_n: int | None = None,
        above: float | None = None,
        below: float | None = None,
        relative: bool = False,
        certainty: float = 0.95,
        prior: object = "uniform",
        baseline_prior: object = None,
        looks: Iterable[int] = (),
    ) -> None:
        if not isinstance(looks, Iterable) or any(True for _ in looks):
            fix = Fix("Analyse once, at the end", "TwoArmDesign", {"looks": None})
            raise InputError("conflicting-options", _NO_LOOKS_MESSAGE, fixes=[fix])
        if relative and above is None and below is None:
            fix = Fix("Test for any improvement", "TwoArmDesign", {"relative": None})
            raise _make_missing_lift_error([fix])
        check_single_threshold(above, below, "TwoArmDesign")
        rule = StoppingRule.from_two_arm_keywords(
            prior, baseline_prior, above, below, relative, certainty
        )
        n = check_arm_size(n, "n")
        baseline_n = n if baseline_n is None else check_arm_size(baseline_n, "baseline_n")
        advice = t"Reduce {Option('n' if n >= baseline_n else 'baseline_n')}."
        check_size("The larger arm", max(n, baseline_n), MAX_ARM_SIZE, "trials", advice=advice)
        set_fields(
            self,
            n=n,
            baseline_n=baseline_n,
            above=rule.above,
            below=rule.below,
            relative=rule.relative,
            certainty=rule.certainty,
            prior=rule.prior,
            baseline_prior=rule.baseline_prior,
            _rule=rule,
            _provenance=rule.provenance,
        )

    @classmethod
    def smallest(
        cls,
        *,
        baseline_rate: float,
        rate: float,
        power: float = 0.8,
        false_success: float | None = None,
        allocation: float = 1,
        above: float | None = None,
        below: float | None = None,
        relative: bool = False,
        certainty: float = 0.95,
        prior: object = "uniform",
        baseline_prior: object = None,
    ) -> TwoArmDesign:
        """Return the smallest design that meets `power` and `false_success`.

        Above 500 trials in the smaller arm, the size is within 1% of the smallest.

        Args:
            baseline_rate: The baseline's true rate.
            rate: The arm's true rate that the study should detect.
            power: The minimum probability of success at those two rates.
            false_success: The maximum probability of success if the arm is exactly at the
                threshold from `baseline_rate`; by default 2·(1 − `certainty`). It is ignored if
                the arm's rate at the threshold is outside [0, 1].
            allocation: n / baseline_n. The larger arm is rounded.
            above: As in `TwoArmDesign`.
            below: As in `TwoArmDesign`.
            relative: As in `TwoArmDesign`.
            certainty: As in `TwoArmDesign`.
            prior: As in `TwoArmDesign`.
            baseline_prior: As in `TwoArmDesign`.

        Raises:
            InputError: If an argument is invalid, `rate` is not better than the rate at the
                threshold, or no size within the search's limits meets the target.

        >>> TwoArmDesign.smallest(baseline_rate=0.2, rate=0.5).n
        31
        """
        baseline_rate = validation.check_probability(baseline_rate, "baseline_rate")
        if relative and above is None and below is None:
            rate = validation.check_number(rate, "rate")
            raise _make_missing_lift_error(_make_lift_or_rate_fixes(baseline_rate, rate))
        rule = StoppingRule.from_two_arm_keywords(
            prior, baseline_prior, above, below, relative, certainty
        )
        allocation = _check_allocation(allocation)
        check_search_priors(rule)
        null_rate = rule.compute_null_rate(baseline_rate)
        target = PowerTarget.from_keywords(rule, rate, null_rate, power, false_success)
        n, baseline_n = TwoArmSearch(rule, target, baseline_rate, allocation).find_smallest_sizes()
        design = cls(
            n,
            baseline_n=baseline_n,
            above=above,
            below=below,
            relative=relative,
            certainty=certainty,
            prior=rule.prior,
            baseline_prior=rule.baseline_prior,
        )
        set_fields(design, _target=target, _baseline_rate=baseline_rate)
        return design

    def boundaries(self) -> Table:
        """Return, for each number of successes in the baseline, the arm's number that succeeds.

        Under `above` it is the smallest such number, under `below` the largest, and None if there
        is none.

        Raises:
            InputError: If `baseline_n` is above 10 million, or the work limit would be exceeded.
        """
        check_size(
            "The baseline of a tabulated boundary",
            self.baseline_n,
            _MAX_TABULATED_BASELINE,
            "trials",
            advice="report() gives the boundary at the likely counts.",
        )
        self._boundary.check_range_work([(0, self.baseline_n)])
        return self._compute_boundaries_at(np.arange(self.baseline_n + 1))

    def characteristics(self, baseline_rate: ArrayLike, rate: ArrayLike) -> Table:
        """Return the probability of success at each pair of true rates. The two broadcast."""
        baseline_rates, rates = self._check_rate_pairs(baseline_rate, rate)

        @cache
        def make_count_distribution(n: int, rate: float) -> CountDistribution:
            return self._rule.orient_distribution(CountDistribution.from_binomial(n, rate), n)

        ranges = [compute_likely_range(self.baseline_n, p, p) for p in baseline_rates.tolist()]
        range_ends = self._rule.orient_counts(np.array(ranges), self.baseline_n)
        groups = _merge_ranges(range_ends.min(axis=1), range_ends.max(axis=1))
        self._boundary.check_range_work(list(groups))
        probabilities: Floats = np.empty(len(rates))
        for (first, last), pair_indices in groups.items():
            critical_counts = self._boundary.find_critical_counts(first, last)
            for index in pair_indices.tolist():
                baseline = make_count_distribution(self.baseline_n, baseline_rates[index])
                probabilities[index] = _compute_success_probability(
                    baseline,
                    make_count_distribution(self.n, rates[index]),
                    critical_counts[baseline.first - first : baseline.last - first + 1],
                )
        columns = {"baseline_rate": baseline_rates, "rate": rates, "prob_success": probabilities}
        formats = column_formats.make_probability_formats(
            "prob_success", floor=MIN_DISPLAYED_PROBABILITY
        )
        return Table(columns, formats=formats)._with_provenance(self._provenance)

    def assurance(self, baseline_belief: object = None, belief: object = None) -> float:
        """Return the probability of success if the rates follow these independent distributions.

        Each is by default its arm's prior.

        Raises:
            InputError: If a distribution is invalid, or the sum would exceed the work limit.
        """
        baseline_distribution = self.baseline_prior
        if baseline_belief is not None:
            baseline_distribution = check_planning_prior(baseline_belief)
        arm_distribution = self.prior if belief is None else check_planning_prior(belief)
        baseline = self._predict_favourable_count(baseline_distribution, self.baseline_n)
        arm = self._predict_favourable_count(arm_distribution, self.n)
        self._boundary.check_range_work([(baseline.first, baseline.last)])
        critical_counts = self._boundary.find_critical_counts(baseline.first, baseline.last)
        return _compute_success_probability(baseline, arm, critical_counts)

    def report(
        self,
        baseline_rate: float | None = None,
        rates: ArrayLike = (),
        *,
        per_day: float | None = None,
    ) -> Report:
        """Return the plan as a report.

        Args:
            baseline_rate: The baseline's true rate. The default is the one given to `smallest`, or
                else the mean of the baseline's prior.
            rates: The arm's true rates at which to give the probability of success, besides the
                rate at the threshold.
            per_day: The trials per day in both arms, from which to give the study's duration.
        """
        return self._build_report(baseline_rate, rates, per_day)

    @cached_property
    def _boundary(self) -> TwoArmBoundary:
        return TwoArmBoundary(self._rule, self.n, self.baseline_n)

    def _compute_boundaries_at(self, baseline_successes: Ints) -> Table:
        """Return the rows of `boundaries` at `baseline_successes`, which are not validated.

        It computes the boundary from the smallest to the largest of them, with no work limit.
        """
        counts = self._rule.orient_counts(baseline_successes, self.baseline_n)
        first, last = int(counts.min()), int(counts.max())
        boundary = self._boundary.find_critical_counts(first, last)
        critical_counts: Ints = boundary[counts - first].astype(np.int64)
        success: NDArray[Any] = self._rule.orient_counts(critical_counts, self.n).astype(object)
        success[critical_counts > self.n] = None
        table = Table({"baseline_successes": baseline_successes, "success": success})
        return table._with_provenance(self._provenance)

    def _predict_favourable_count(self, distribution: Distribution, n: int) -> CountDistribution:
        """Return the distribution of the favourable count in `n` trials, given that of the rate.

        Raises:
            InputError: If it would exceed the work limit.
        """
        min_rate, max_rate = distribution.ppf([_NEGLIGIBLE_TAIL, 1 - _NEGLIGIBLE_TAIL]).tolist()
        check_assurance_work(distribution, n, n * (max_rate - min_rate))
        counts = list_likely_counts(n, min_rate, max_rate)
        successes = CountDistribution(int(counts[0]), distribution.predict(n).pmf(counts))
        return self._rule.orient_distribution(successes, n)

    def _check_rate_pairs(self, baseline_rate: ArrayLike, rate: ArrayLike) -> tuple[Floats, Floats]:
        """Return both arms' rates, broadcast together and flattened.

        Raises:
            InputError: If a rate is invalid, the shapes don't broadcast, or evaluating all the
                pairs would exceed the work limit.
        """
        baseline_rates = validation.check_numbers(baseline_rate, "baseline_rate")
        rates = validation.check_numbers(rate, "rate")
        try:
            baseline_rates, rates = np.broadcast_arrays(baseline_rates, rates)
        except ValueError:
            raise InputError(
                "shape-mismatch",
                t"{Option('baseline_rate')} has the shape {baseline_rates.shape} and "
                t"{Option('rate')} has {rates.shape}, which don't broadcast. Give a single value "
                t"for one of them, or the same number of values for both.",
                values=[baseline_rates.shape, rates.shape],
            ) from None
        term_count = 2 * sum(compute_max_deviation(n, 0.5) for n in (self.n, self.baseline_n))
        check_work(
            "The characteristics of this design",
            rates.size,
            "pairs of rates evaluated",
            unit_cost=_TERM_COST * (term_count + _OVERHEAD_TERMS),
            advice="Use fewer rates.",
        )
        return (
            validation.check_rates(baseline_rates.ravel(), "baseline rates", max_count=rates.size),
            validation.check_rates(rates.ravel(), "rates", max_count=rates.size),
        )


def _merge_ranges(first: Ints, last: Ints) -> dict[tuple[int, int], Ints]:
    """Merge overlapping inclusive ranges. Map each union's ends to the indices of its ranges."""
    order = first.argsort()
    covered_to: Ints = np.maximum.accumulate(last[order])
    has_gap: Bools = first[order][1:] > covered_to[:-1]
    groups = np.split(order, has_gap.nonzero()[0] + 1)
    return {(int(first[group].min()), int(last[group].max())): group for group in groups}


def _compute_success_probability(
    baseline: CountDistribution, arm: CountDistribution, critical_counts: Floats
) -> float:
    """Return Σ_j P(baseline = j) · P(arm ≥ the critical count at j), over `baseline.counts`."""
    tails = arm.compute_upper_tail(critical_counts)
    return min(float(np.average(tails, weights=baseline.probabilities)), 1.0)


def _check_allocation(value: object) -> float:
    """Return `value` as a float.

    Raises:
        InputError: Unless it is a number from 1/`_MAX_ALLOCATION` to `_MAX_ALLOCATION`.
    """
    allocation = validation.check_positive(value, "allocation")
    if not 1 / _MAX_ALLOCATION <= allocation <= _MAX_ALLOCATION:
        expected = f"from {1 / _MAX_ALLOCATION:g} to {_MAX_ALLOCATION:,}"
        advice = t" For twice the baseline's size, use {Option('allocation', 2)}."
        raise validation.make_range_error("allocation", expected, allocation, advice)
    return allocation


def _make_missing_lift_error(fixes: list[Fix]) -> InputError:
    """Create the error for `relative` with no threshold."""
    return InputError(
        "missing-option",
        t"{Option('relative', True)} makes the threshold a lift, but there is no threshold, and a "
        t"true rate is never a lift. To require a lift of 10%, add {Option('above', 0.1)}.",
        fixes=fixes,
    )


def _make_lift_or_rate_fixes(baseline_rate: float, rate: float) -> list[Fix]:
    """Return fixes that remove `relative`, and interpret `rate` as a lift or as a true rate.

    A fix is omitted if its rate is outside [0, 1] or equals `baseline_rate`. One whose rate is
    lower than `baseline_rate` also sets `below=0`.
    """
    lifted_rate = float(f"{baseline_rate * (1 + rate):.12g}")
    rate_by_description = {
        f"Detect a lift of {100 * rate:g}% on {baseline_rate:g}": lifted_rate,
        f"Detect a true rate of {rate:g}": rate,
    }
    fixes = []
    for description, true_rate in rate_by_description.items():
        if 0 <= true_rate <= 1 and true_rate != baseline_rate:
            options = {"relative": None, "rate": true_rate}
            if true_rate < baseline_rate:
                options["below"] = 0
            fixes.append(Fix(description, "TwoArmDesign.smallest", options))
    return fixes
