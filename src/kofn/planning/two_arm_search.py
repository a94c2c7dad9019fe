"""The search for the smallest two-arm study that meets a `PowerTarget`."""

from typing import NamedTuple

import numpy as np

from kofn.core.errors import InputError
from kofn.core.limits import check_work, get_work_limit
from kofn.core.messages import Option
from kofn.engine.sequential.boundary import bracket_crossings
from kofn.engine.sequential.outcomes import CountDistribution
from kofn.numerics.arrays import Floats, Ints
from kofn.planning.limits import MAX_ARM_SIZE
from kofn.planning.rule import ArmCounts, StoppingRule
from kofn.planning.search import (
    MAX_EXHAUSTIVE_SIZE,
    PowerTarget,
    describe_failed_search,
    search_growing_ranges,
)
from kofn.planning.two_arm_boundary import TwoArmBoundary

# Pruning of ranges.
_MIN_SMOOTH_SIZE = 32  # in smaller arms, crossings are often clipped, so every size is tried
# The largest end/start of a range that is pruned by the envelopes at its ends.
_MAX_PRUNED_RATIO = 1.25
# The assumed maximum by which an envelope inside a range is better than at both ends, per unit of
# end/start − 1: absolute for power, and relative for false success.
_CURVATURE_MARGIN = 0.05
# The gap between tried sizes above `MAX_EXHAUSTIVE_SIZE`, as a fraction of the size.
_RELATIVE_STEP = 1 / 300
_TRIES_PER_STEP_DOUBLING = 80  # the gap doubles each time this many such sizes have been tried

# Screening of one size.
_COARSE_DENSITY = 2  # crossings solved per sd of the baseline's count, in the first screen
_FINE_DENSITY = 6  # crossings solved per sd of the baseline's count, in the second screen
_SCREENING_TAIL = 2e-5  # the probability of each of the baseline's tails that a screen omits

# Work limits.
_PRIOR_PART_COST = 0.075  # seconds for one part of the priors, over a whole search
# Seconds per *near miss*: a tried size whose upper bound on power meets the target.
_NEAR_MISS_COST = 0.025
_NEAR_MISS_PIECE_EXPONENT = 2 / 3  # that cost is proportional to the piece count to this power


class _ScreeningBounds(NamedTuple):
    """Upper bounds on a size's power, and lower bounds on its false-success rate.

    Attributes:
        rounded: Both bounds from integer critical counts, shape (2,). They hold at this size.
        envelope: Both from unrounded crossings. They are looser, but smooth in the size.
    """

    rounded: Floats
    envelope: Floats


def check_search_priors(rule: StoppingRule) -> None:
    """Raise `InputError` if the priors have too many parts for a two-arm search."""
    # Each overlapping component after the first counts twice.
    overlaps = (int(prior._measure.count_overlaps().max()) for prior in rule.priors)
    check_work(
        "The search for a size",
        rule.estimate_cost() + sum(max(count - 1, 0) for count in overlaps),
        "prior parts (one for a bin or 32 grid points, and two for a component)",
        unit_cost=_PRIOR_PART_COST,
        advice=t"Use coarser priors, or give {Option('n')}.",
    )


class TwoArmSearch:
    """The state of one search. A `size` is the number of trials in the smaller arm.

    Args:
        rule: A rule with a baseline arm.
        target: The required power and false-success rate.
        baseline_rate: The baseline's true rate.
        allocation: The ratio n / baseline_n.
    """

    def __init__(
        self, rule: StoppingRule, target: PowerTarget, baseline_rate: float, allocation: float
    ) -> None:
        self._rule = rule
        self._target = target
        self._baseline_rate = baseline_rate
        self._allocation = allocation
        self._near_miss_count = 0
        self._meets_target_by_size: dict[int, bool] = {}
        self._bounds_by_size_and_stride: dict[tuple[int, int], _ScreeningBounds] = {}
        # By size: the baseline's solved counts over its n, and exact − estimated crossing at each.
        self._corrections_by_size: dict[int, tuple[Floats, Floats]] = {}

    def find_smallest_sizes(self) -> tuple[int, int]:
        """Return the first n and baseline_n that meet the target, or raise `InputError`."""
        max_size = MAX_ARM_SIZE * MAX_ARM_SIZE // max(self._compute_arm_sizes(MAX_ARM_SIZE))
        size, last_searched_size = search_growing_ranges(
            self._target, self._search_range, max_size, max(self._allocation, 1)
        )
        if size is None:
            max_n = max(self._compute_arm_sizes(last_searched_size))
            message = describe_failed_search(self._rule, self._target, max_n)
            raise InputError("size-not-found", message, values=[max_n])
        return self._compute_arm_sizes(size)

    def _compute_arm_sizes(self, size: int) -> tuple[int, int]:
        """Return n and baseline_n when the smaller arm has `size` trials. The larger is rounded."""
        return round(size * max(self._allocation, 1)), round(size / min(self._allocation, 1))

    def _search_range(self, start: int, end: int) -> int | None:
        """Return the first tried size from `start` to `end` that meets the target, or None."""
        if not self._is_range_feasible(start, end):
            return None
        if end - start <= self._compute_max_gap(start):
            size = next(filter(self._meets_target, (start, end)), None)
            # Under Beta priors a size is cheap to test, so bisect until its predecessor fails.
            if size != end or end - start == 1 or not self._rule.has_beta_priors:
                return size
        geometric_mean = round(start * (end / start) ** 0.5)
        middle = min(max(geometric_mean, start + 1), end - 1)
        return self._search_range(start, middle) or self._search_range(middle, end)

    def _is_range_feasible(self, start: int, end: int) -> bool:
        """Return False if the optimal test, or the envelopes at both ends, rule out the range."""
        n, _ = self._compute_arm_sizes(end)
        if not self._target.is_attainable(n):
            return False
        ratio = end / start
        if start < _MIN_SMOOTH_SIZE or ratio > _MAX_PRUNED_RATIO:
            return True
        envelopes = [self._compute_bounds(size).envelope for size in (start, end)]
        power, false_success = np.transpose(envelopes)
        margin = _CURVATURE_MARGIN * (ratio - 1)
        best_case = power.max() + margin, false_success.min() * (1 - margin)
        return bool(self._target.is_met_by_probabilities(*best_case))

    def _compute_max_gap(self, size: int) -> float:
        """Return the largest gap that may be left between `size` and the next size tried."""
        if size < MAX_EXHAUSTIVE_SIZE:
            return 1
        try_count = sum(tried >= MAX_EXHAUSTIVE_SIZE for tried in self._meets_target_by_size)
        doublings = try_count // _TRIES_PER_STEP_DOUBLING
        return _RELATIVE_STEP * size * 2.0**doublings

    def _meets_target(self, size: int) -> bool:
        """Return whether `size` meets the target, and cache the result.

        Exact probabilities are computed only if a coarse and a fine screen both pass.

        Raises:
            InputError: If the search has exceeded its work limit.
        """
        if size not in self._meets_target_by_size:
            self._record_near_miss(size)
            passes_screens = all(
                self._target.is_met_by_probabilities(*self._compute_bounds(size, density).rounded)
                for density in (_COARSE_DENSITY, _FINE_DENSITY)
            )
            self._meets_target_by_size[size] = passes_screens and bool(
                self._target.is_met_by_probabilities(*self._compute_exact_probabilities(size))
            )
        return self._meets_target_by_size[size]

    def _record_near_miss(self, size: int) -> None:
        """Count `size` if it is a near miss, and raise `InputError` above the work limit.

        It does nothing under Beta priors or below `_MIN_SMOOTH_SIZE`, where a size is cheap to
        test.
        """
        if self._rule.has_beta_priors or size < _MIN_SMOOTH_SIZE:
            return
        max_power, _ = self._compute_bounds(size).rounded
        if max_power >= self._target.power:
            self._near_miss_count += 1
        piece_count = sum(prior._measure.count_pieces() or 1 for prior in self._rule.priors)
        unit_cost = _NEAR_MISS_COST * piece_count**_NEAR_MISS_PIECE_EXPONENT
        if self._near_miss_count > get_work_limit(unit_cost):
            max_n = max(self._compute_arm_sizes(size - 1))
            raise InputError(
                "work-limit",
                t"{describe_failed_search(self._rule, self._target, max_n)} The search stopped "
                t"at its work limit, which doesn't apply under Beta priors.",
                values=[max_n],
            )

    def _compute_exact_probabilities(self, size: int) -> list[Floats]:
        """Return the power and the false-success rate: Σ_j P(baseline = j) · P(arm ≥ s(j))."""
        baseline, *arm_distributions = self._make_count_distributions(size)
        _, guess = self._estimate_crossings(size, baseline.counts)
        boundary = TwoArmBoundary(self._rule, *self._compute_arm_sizes(size))
        critical_counts = boundary.find_critical_counts(baseline.first, baseline.last, guess)
        return [
            arm.compute_upper_tail(critical_counts) @ baseline.probabilities
            for arm in arm_distributions
        ]

    def _compute_bounds(self, size: int, density: int = _COARSE_DENSITY) -> _ScreeningBounds:
        """Return bounds for `size`, from `density` crossings per sd of the baseline's count."""
        baseline, alternative, null = self._make_count_distributions(size)
        stride = max(int(baseline.std() / density), 1)
        if (size, stride) not in self._bounds_by_size_and_stride:
            baseline = baseline.trim_tails(_SCREENING_TAIL)
            lower, upper = self._bracket_crossings(size, baseline.counts, stride)
            easiest: Floats = np.array([np.ceil(lower), lower])
            hardest: Floats = np.array([np.ceil(upper), upper + 1])
            power: Floats = alternative.compute_upper_tail(easiest) @ baseline.probabilities
            false_success: Floats = null.compute_upper_tail(hardest) @ baseline.probabilities
            omitted = 1 - float(baseline.probabilities.sum())
            bounds = _ScreeningBounds(*np.transpose([power + omitted, false_success]))
            self._bounds_by_size_and_stride[size, stride] = bounds
        return self._bounds_by_size_and_stride[size, stride]

    def _bracket_crossings(self, size: int, counts: Ints, stride: int) -> Floats:
        """Return `bracket_crossings` at `counts`, after solving every `stride`th of them.

        It also records the estimates' errors at this size, for `_estimate_crossings`.
        """
        n, baseline_n = self._compute_arm_sizes(size)
        nodes: Ints = np.union1d(counts[::stride], counts[-1:])
        estimate, guess = self._estimate_crossings(size, nodes)
        crossings = self._rule.find_crossings(n, ArmCounts(nodes, baseline_n), guess=guess)
        self._corrections_by_size[size] = nodes / baseline_n, crossings - estimate
        return bracket_crossings(counts, nodes, crossings)

    def _estimate_crossings(self, size: int, counts: Ints) -> tuple[Floats, Floats]:
        """Return the normal estimates at the baseline's `counts`, and a corrected version.

        The correction is the estimates' error at the nearest solved size. It halves the work.
        Until a size has been solved, the two results are equal.
        """
        n, baseline_n = self._compute_arm_sizes(size)
        estimate = self._rule.estimate_crossings(n, ArmCounts(counts, baseline_n))
        if not self._corrections_by_size:
            return estimate, estimate
        nearest = min(self._corrections_by_size, key=lambda solved: abs(solved - size))
        correction: Floats = np.interp(counts / baseline_n, *self._corrections_by_size[nearest])
        return estimate, estimate + correction

    def _make_count_distributions(self, size: int) -> list[CountDistribution]:
        """Return the distributions of the favourable count: the baseline's, then two of the arm's.

        The arm's are at the target's `evaluation_rates`.
        """
        n, baseline_n = self._compute_arm_sizes(size)
        binomials = [
            (baseline_n, self._baseline_rate),
            *((n, rate) for rate in self._target.evaluation_rates),
        ]
        return [
            self._rule.orient_distribution(CountDistribution.from_binomial(trials, rate), trials)
            for trials, rate in binomials
        ]
