"""`Design`: the operating characteristics of a one-arm study with a Bayesian stopping rule."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kofn.core import column_formats, validation
from kofn.core.column_formats import ColumnFormat, ProbabilityFormat
from kofn.core.diagnostics import Fix
from kofn.core.errors import InputError
from kofn.core.frozen import set_fields
from kofn.core.limits import check_size, check_work
from kofn.core.messages import Option, quote_values
from kofn.core.result import Report, Result
from kofn.core.table import Table
from kofn.distributions.base import Distribution
from kofn.engine.sequential.paths import (
    StoppedPaths,
    compute_stopped_paths,
    find_certain_success_counts,
)
from kofn.numerics.arrays import Floats, Ints
from kofn.planning.limits import (
    MIN_DISPLAYED_PROBABILITY,
    check_arm_size,
    check_assurance_work,
    check_planning_prior,
)
from kofn.planning.one_arm_search import find_smallest_arm
from kofn.planning.path_probabilities import (
    compute_marginal_path_probability,
    compute_path_probabilities,
)
from kofn.planning.rule import StoppingRule, check_single_threshold
from kofn.planning.search import PowerTarget

_MAX_LOOKS = 1000
_MAX_TRIALS_WITH_LOOKS = 1_000_000
_LOOK_COST = 1.5e-4  # seconds per look and per part of the prior, to find the boundaries
_RATE_COST = 1e-4  # seconds per rate and per four looks, to compute the binomial tails
_BAND_COST = 2e-6  # seconds per rate and per unit of √(n·looks), to sum the paths' bands
_TERMS_PER_TAIL = 50  # the cost of one predictive tail probability, in pmf evaluations
# A predictive probability equals a stopping level if they differ by less than this fraction of
# min(level, 1 − level).
_TIE_TOLERANCE = 1e-9

type Decision = Literal["continue", "stop for futility", "stop for efficacy", "success", "failure"]


class _Analysis(NamedTuple):
    """The boundaries at a look or at the end, in favourable outcomes.

    Attributes:
        n: The number of trials so far.
        continuation_count: A smaller count stops the study with failure.
        success_count: This count or more stops it with success.
    """

    n: int
    continuation_count: int
    success_count: int


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Design(Result):
    """A study of one arm, which succeeds if its rate is probably beyond a fixed threshold.

    All probabilities are exact sums, not simulations.

    Args:
        n: The number of trials, if the study runs to its end.
        above: The study succeeds if P(rate > `above`) ≥ `certainty`.
        below: Instead of `above`: it succeeds if P(rate < `below`) ≥ `certainty`.
        certainty: The posterior probability that success requires.
        prior: A distribution or prior text.
        looks: The numbers of trials after which the study may stop early. They are sorted, and
            duplicates and `n` itself are dropped.
        futility: At a look, stop if the predictive probability of success is below this.
        efficacy: At a look, stop with success if that probability is above this.

    >>> design = Design(40, above=0.25, looks=[20], futility=0.1)
    >>> design.boundaries()
     n  futility  success
    20         5        -
    40        14       15
    >>> round(design.interim(7, 20), 3), design.decision(7, 20)
    (0.453, 'continue')
    """

    n: int
    above: float | None
    below: float | None
    certainty: float
    prior: Distribution
    looks: tuple[int, ...]
    futility: float | None
    efficacy: float | None
    _rule: StoppingRule = field(init=False)
    _target: PowerTarget | None = field(default=None, init=False)  # set by `smallest`

    def __init__(
        self,
        n: int,
        *,
        above: float | None = None,
        below: float | None = None,
        certainty: float = 0.95,
        prior: object = "uniform",
        looks: Iterable[int] = (),
        futility: float | None = None,
        efficacy: float | None = None,
    ) -> None:
        check_single_threshold(above, below, "Design")
        rule = StoppingRule.from_one_arm_keywords(prior, above, below, certainty)
        n = check_arm_size(n, "n")
        futility = None if futility is None else validation.check_level(futility, "futility")
        efficacy = None if efficacy is None else validation.check_level(efficacy, "efficacy")
        looks = _check_looks(looks, n, rule)
        _check_stopping_levels(futility, efficacy, looks, n)
        set_fields(
            self,
            n=n,
            above=rule.above,
            below=rule.below,
            certainty=rule.certainty,
            prior=rule.prior,
            looks=looks,
            futility=futility,
            efficacy=efficacy,
            _rule=rule,
            _provenance=rule.provenance,
        )

    @classmethod
    def smallest(
        cls,
        *,
        rate: float,
        power: float = 0.8,
        false_success: float | None = None,
        above: float | None = None,
        below: float | None = None,
        certainty: float = 0.95,
        prior: object = "uniform",
    ) -> Design:
        """Return the design with the smallest n that meets `power` and `false_success`.

        It has no looks. Power is not monotonic in n, so a slightly larger n can fail the target.

        Args:
            rate: The true rate that the study should detect.
            power: The minimum probability of success at `rate`.
            false_success: The maximum probability of success if the true rate is the threshold;
                by default 2·(1 − `certainty`).
            above: As in `Design`.
            below: As in `Design`.
            certainty: As in `Design`.
            prior: As in `Design`.

        Raises:
            InputError: If an argument is invalid, `rate` is not better than the threshold, or no
                size within the search's limits meets the target.

        >>> Design.smallest(rate=0.45, above=0.25).n
        31
        """
        rule = StoppingRule.from_one_arm_keywords(prior, above, below, certainty)
        target = PowerTarget.from_keywords(rule, rate, rule.threshold, power, false_success)
        n = find_smallest_arm(rule, target)
        design = cls(n, above=above, below=below, certainty=certainty, prior=rule.prior)
        set_fields(design, _target=target)
        return design

    def boundaries(self) -> Table:
        """Return the numbers of successes that end the study, at each look and at the end.

        Under `above`, `success` is the smallest count that succeeds and `futility` the largest that
        stops. Under `below`, it is the reverse. A cell is None if no count does so, and the
        whole `futility` column is None if the design has no futility level.
        """
        sizes, continuation_counts, success_counts = zip(*self._analyses, strict=True)
        futility_counts = [count - 1 if self.futility else -1 for count in continuation_counts]
        columns: dict[str, ArrayLike] = {
            "n": sizes,
            "futility": self._make_boundary_column(futility_counts, sizes),
            "success": self._make_boundary_column(success_counts, sizes),
        }
        return Table(columns)._with_provenance(self._provenance)

    def characteristics(self, rates: ArrayLike) -> Table:
        """Return the probabilities of success and of an early stop, and the expected n, by rate.

        With looks, the table also separates the stops for futility from those for efficacy.
        """
        rates = self._check_rates(rates)
        compute_probability = partial(
            compute_path_probabilities, rates=rates, higher_is_better=self._rule.higher_is_better
        )
        *look_paths, final_paths = self._stopped_paths
        success: Floats = compute_probability(final_paths.success)
        zeros: Floats = np.zeros(len(rates))
        futility = efficacy = trials_saved = zeros
        for paths in look_paths:
            look_success = compute_probability(paths.success)
            # Without a stopping level, these paths have a certain result but don't stop early.
            look_futility = compute_probability(paths.failure) if self.futility else zeros
            look_efficacy = look_success if self.efficacy else zeros
            success = success + look_success
            futility = futility + look_futility
            efficacy = efficacy + look_efficacy
            remaining_trials = self.n - paths.failure.n
            trials_saved = trials_saved + (look_futility + look_efficacy) * remaining_trials
        early_stop: Floats = futility + efficacy
        columns: dict[str, Floats] = {"rate": rates}
        columns["prob_success"] = np.minimum(success, 1.0)
        columns["prob_early_stop"] = np.minimum(early_stop, 1.0)
        columns["expected_n"] = self.n - trials_saved
        if self.looks:
            columns["prob_futility"] = np.minimum(futility, 1.0)
            columns["prob_efficacy"] = np.minimum(efficacy, 1.0)
        return Table(columns, formats=self._make_formats())._with_provenance(self._provenance)

    def assurance(self, belief: object = None) -> float:
        """Return the probability of success if the rate follows `belief`; by default, the prior.

        Raises:
            InputError: If `belief` is invalid, or the sum would exceed the work limit.
        """
        distribution = self.prior if belief is None else check_planning_prior(belief)
        successes = [paths.success for paths in self._stopped_paths]
        term_count = sum(len(paths.band) + _TERMS_PER_TAIL for paths in successes)
        check_assurance_work(distribution, self.n, term_count)
        total = sum(
            compute_marginal_path_probability(
                paths, distribution, higher_is_better=self._rule.higher_is_better
            )
            for paths in successes
        )
        return min(total, 1.0)

    def interim(self, k: int, n: int) -> float:
        """Return the predictive probability of final success after `k` of `n`, ignoring looks."""
        k, n = self._check_interim_counts(k, n)
        remaining_trials = self.n - n
        shortfall = self._critical_count - self._rule.orient_counts(k, n)
        predictive = self.prior.update(k, n).predict(remaining_trials)
        if self._rule.higher_is_better:
            return float(predictive.sf(shortfall - 1))
        return float(predictive.cdf(remaining_trials - shortfall))

    def decision(self, k: int, n: int) -> Decision:
        """Return what the design prescribes after `k` successes in `n` trials.

        After the last trial, it is "success" or "failure". Before that, it is a stop if the counts
        reach the boundary at this look, must have reached it at an earlier look, or already
        determine the final result. Otherwise it is "continue".
        """
        k, n = self._check_interim_counts(k, n)
        favourable = self._rule.orient_counts(k, n)
        if n == self.n:
            return "success" if favourable >= self._critical_count else "failure"
        for analysis in self._analyses:
            if n < analysis.n < self.n:  # a later look is not binding yet
                continue
            # The range of counts at that analysis that is consistent with the present count.
            max_count = min(favourable + max(analysis.n - n, 0), analysis.n)
            min_count = max(favourable - max(n - analysis.n, 0), 0)
            if min_count >= analysis.success_count:
                return "stop for efficacy"
            if max_count < analysis.continuation_count:
                return "stop for futility"
        return "continue"

    def report(
        self,
        rates: ArrayLike = (),
        *,
        interim: tuple[int, int] | None = None,
        per_day: float | None = None,
    ) -> Report:
        """Return the plan as a report.

        Args:
            rates: True rates at which to give the probability of success, besides the threshold.
            interim: The successes and trials so far, for which to give the decision.
            per_day: The trials per day, from which to give the study's duration.
        """
        return self._build_report(rates, interim, per_day)

    @cached_property
    def _critical_count(self) -> int:
        """The fewest favourable outcomes that succeed at the end; n + 1 if none do."""
        return int(self._rule.find_critical_counts(np.array([self.n]))[0])

    @cached_property
    def _analyses(self) -> list[_Analysis]:
        """The boundaries at each look, then at the end."""
        looks: Ints = np.array(self.looks, dtype=np.int64)

        def find_counts(level: float, relative_offset: float) -> Ints:
            level += relative_offset * min(level, 1 - level)
            return self._rule.find_predictive_counts(looks, self.n, self._critical_count, level)

        # The offsets make a tie with either limit continue the study.
        continuation = find_counts(self.futility, -_TIE_TOLERANCE) if self.futility else 0 * looks
        success = find_counts(self.efficacy, _TIE_TOLERANCE) if self.efficacy else looks + 1
        at_looks = map(_Analysis, self.looks, continuation.tolist(), success.tolist(), strict=True)
        return [*at_looks, _Analysis(self.n, self._critical_count, self._critical_count)]

    @cached_property
    def _stopped_paths(self) -> list[StoppedPaths]:
        """The paths that fail and succeed at each analysis.

        If only one of `futility` and `efficacy` is set, paths are also removed on the other side
        once their result is certain, which keeps the band narrow. Those are not early stops. If
        neither is set, the list has only the final analysis.
        """
        analyses = self._analyses if self.futility or self.efficacy else self._analyses[-1:]
        sizes, continuation_counts, success_counts = np.transpose(analyses)
        if not self.efficacy:
            success_counts = find_certain_success_counts(sizes, continuation_counts)
        elif not self.futility:  # the same computation, for unfavourable outcomes
            mirrored = find_certain_success_counts(sizes, sizes + 1 - success_counts)
            continuation_counts = sizes + 1 - mirrored
        return compute_stopped_paths(sizes, continuation_counts, success_counts)

    def _make_boundary_column(
        self, favourable_counts: Iterable[int], sizes: Iterable[int]
    ) -> NDArray[np.object_]:
        """Convert favourable counts to successes, with None for any outside 0 to its size."""
        cells = [
            self._rule.orient_counts(count, n) if 0 <= count <= n else None
            for count, n in zip(favourable_counts, sizes, strict=True)
        ]
        return np.array(cells, dtype=object)

    def _make_formats(self) -> dict[str, ColumnFormat]:
        """Return the formats of `characteristics`. A disabled stop's probability is exactly 0."""
        computed = ProbabilityFormat(MIN_DISPLAYED_PROBABILITY, exact_at_ends_of="rate")
        impossible = ProbabilityFormat(exact=True)
        return {
            "prob_success": computed,
            "prob_early_stop": computed if self.futility or self.efficacy else impossible,
            "prob_futility": computed if self.futility else impossible,
            "prob_efficacy": computed if self.efficacy else impossible,
            **column_formats.make_number_formats("expected_n", digits=3),
        }

    def _check_rates(self, rates: ArrayLike) -> Floats:
        """Return `rates`, a scalar or a sequence, as a flat array of probabilities.

        Raises:
            InputError: If a rate is invalid, or evaluating all of them would exceed the work limit.
        """
        numbers = np.atleast_1d(validation.check_numbers(rates, "rates"))
        values = validation.check_sequence(numbers, "rates")
        look_count = len(self.looks)
        tail_cost = _RATE_COST * max(look_count // 4, 1)
        band_cost = _BAND_COST * math.sqrt(self.n * look_count)
        check_work(
            "The characteristics of this design",
            len(values),
            "rates evaluated",
            unit_cost=max(tail_cost, band_cost),
            advice="Use fewer rates.",
        )
        return validation.check_probabilities(values, "Each of the rates")

    def _check_interim_counts(self, k: int, n: int) -> tuple[int, int]:
        """Return `k` and `n` as ints. Raise `InputError` unless 0 ≤ k ≤ n ≤ the study's size."""
        k, n = validation.check_counts(k, n)
        if n > self.n:
            raise InputError(
                "out-of-range",
                f"The interim counts are {k:,} of {n:,}, but the study has only {self.n:,} trials.",
                values=[n, self.n],
            )
        return k, n


def _check_looks(looks: Iterable[int], n: int, rule: StoppingRule) -> tuple[int, ...]:
    """Return `looks` in increasing order, without duplicates and without `n` itself.

    Raises:
        InputError: If a look is not a count from 1 to `n`, or the design exceeds a size limit or
            the work limit.
    """
    if isinstance(looks, str) or not isinstance(looks, Iterable):
        raise validation.make_type_error("looks", "a list of trial counts, such as [20]", looks)
    given = list(islice(looks, _MAX_LOOKS + 2))  # +1 for n itself, +1 to detect too many
    sizes = sorted({validation.check_count(look, "A look") for look in given} - {n})
    look_count = max(len(sizes), len(given) - 1)
    check_size(t"{Option('looks')}", look_count, _MAX_LOOKS, "or more values", advice="Use fewer.")
    if sizes:
        advice = t"Reduce {Option('n')}, or omit {Option('looks')}."
        check_size("A design with looks", n, _MAX_TRIALS_WITH_LOOKS, "trials", advice=advice)
    if invalid := [size for size in sizes if not 0 < size < n]:
        raise InputError(
            "out-of-range",
            t"{Option('looks')} must be from 1 to {n:,} trials, not {quote_values(invalid, 3)}.",
            values=invalid,
        )
    check_work(
        "The boundaries under this prior",
        len(sizes),
        "looks",
        unit_cost=_LOOK_COST * rule.estimate_cost(),
        advice=t"Use fewer {Option('looks')}, or a {Option('prior')} of fewer parts.",
    )
    return tuple(sizes)


def _check_stopping_levels(
    futility: float | None, efficacy: float | None, looks: tuple[int, ...], n: int
) -> None:
    """Raise `InputError` if a level is given without `looks`, or `futility` ≥ `efficacy`."""
    if (futility or efficacy) and not looks:
        raise InputError(
            "missing-option",
            t"{Option('futility')} and {Option('efficacy')} apply only at looks, such as "
            t"{Option('looks', [max(n // 2, 1)])}.",
            fixes=[Fix("Never stop early", "Design", {"futility": None, "efficacy": None})],
        )
    if futility and efficacy and futility >= efficacy:
        swap = Fix("Swap the two levels", "Design", {"futility": efficacy, "efficacy": futility})
        raise InputError(
            "conflicting-options",
            t"{Option('futility')} is {futility:g}, but must be below {Option('efficacy')}, which "
            t"is {efficacy:g}. Typical values are 0.1 and 0.9.",
            fixes=[swap] if futility > efficacy else [],
            values=[futility, efficacy],
        )
