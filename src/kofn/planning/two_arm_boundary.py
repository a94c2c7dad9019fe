"""The decision boundary of one analysis of an arm against a baseline arm."""

import numpy as np

from kofn.core.limits import check_work
from kofn.engine.sequential.boundary import compute_boundary
from kofn.engine.sequential.outcomes import stabilise_variance
from kofn.numerics.arrays import Floats, Ints
from kofn.planning.limits import COUNT_COST
from kofn.planning.rule import ArmCounts, StoppingRule

# The longest interpolated block, in sds of a count. In a longer one, a peak of a prior could lie
# between two nodes.
_MAX_BLOCK_SDS = 10.0
_CROSSING_COST = 1.5e-4  # seconds to solve one crossing, for each part of the priors
_CROSSINGS_PER_SD = 4  # the approximate number of crossings solved per sd of the baseline's count


class TwoArmBoundary:
    """The arm's critical count as a function of the baseline's count, at fixed sizes.

    It caches the longest range computed so far, because a report's text, table and figure all
    request overlapping ranges.
    """

    def __init__(self, rule: StoppingRule, n: int, baseline_n: int) -> None:
        self._rule = rule
        self._n = n
        self._baseline_n = baseline_n
        self._cache: tuple[int, Floats] = (0, np.empty(0))

    def find_critical_counts(self, first: int, last: int, guess: Floats | None = None) -> Floats:
        """Return the critical counts, as floats, for the baseline's counts `first` to `last`.

        They are n + 1 where no count of the arm succeeds. `guess` estimates their crossings.
        """
        start, cached = self._cache
        if start <= first and last < start + len(cached):
            return cached[first - start : last + 1 - start]
        counts: Ints = np.arange(first, last + 1)
        if guess is None:
            guess = self._rule.estimate_crossings(self._n, ArmCounts(counts, self._baseline_n))
        crossings = compute_boundary(self._solve_crossings, counts, guess, self._is_smooth)
        critical_counts: Floats = np.ceil(crossings)
        if len(critical_counts) > len(cached):
            self._cache = first, critical_counts
        return critical_counts

    def check_range_work(self, ranges: list[tuple[int, int]]) -> None:
        """Raise `InputError` if (first, last) `ranges` of baseline counts exceed the work limit."""
        length = sum(last - first for first, last in ranges)
        unit_cost = COUNT_COST
        # Under Beta priors, few crossings are solved for one range, whatever its length.
        if length and (len(ranges) > 1 or not self._rule.has_beta_priors):
            sds = float(np.diff(stabilise_variance(np.array(ranges), self._baseline_n)).sum())
            solved_fraction = min(1, _CROSSINGS_PER_SD * sds / length)
            solving_cost = solved_fraction * self._rule.estimate_cost() * _CROSSING_COST
            unit_cost = max(unit_cost, solving_cost)
        remedies = [] if self._rule.has_beta_priors else ["priors of fewer parts"]
        if len(ranges) > 1 or unit_cost == COUNT_COST:
            remedies.append("fewer baseline rates")
        advice = f"Use {' or '.join([*remedies, 'fewer trials'])}."
        check_work("The boundary", length, "baseline counts", unit_cost=unit_cost, advice=advice)

    def _solve_crossings(self, baseline_counts: Ints, guess: Floats) -> Floats:
        """Return the crossing at each of `baseline_counts`, with no interpolation."""
        baseline = ArmCounts(baseline_counts, self._baseline_n)
        return self._rule.find_crossings(self._n, baseline, guess=guess)

    def _is_smooth(self, baseline_counts: Ints, crossings: Floats) -> bool:
        """Return whether a polynomial may interpolate a block, given its first and last values."""
        if crossings[0] <= 1 or crossings[1] > self._n - 1:  # crossings are clipped at 0 and n + 1
            return False
        if self._rule.has_beta_priors:
            return True
        arm_sds = np.ptp(stabilise_variance(crossings, self._n))
        baseline_sds = np.ptp(stabilise_variance(baseline_counts, self._baseline_n))
        return bool(max(arm_sds, baseline_sds) <= _MAX_BLOCK_SDS)
