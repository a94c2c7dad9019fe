"""The predictive distribution of K, the number of successes in n future trials."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from kofn.core import column_formats, rounding, validation
from kofn.core.frozen import set_fields
from kofn.core.intervals import Interval
from kofn.core.limits import WORK_BUDGET, check_size, check_work, get_work_limit
from kofn.core.result import Result
from kofn.core.table import Table
from kofn.distributions.elementwise import apply_elementwise
from kofn.distributions.limits import compute_max_draws
from kofn.distributions.queryable import QueryableDistribution
from kofn.engine.posterior.predictive import compute_predictive_tail
from kofn.engine.summary_options import (
    DEFAULT_LEVEL,
    PROBABILITY_TOLERANCE,
    Bounds,
    Threshold,
    parse_bounds,
    require_bounds,
)
from kofn.numerics.arrays import EPSILON, Bools, Floats, Ints, ignore_float_errors
from kofn.numerics.rates import Rate
from kofn.numerics.roots import find_roots
from kofn.numerics.special import approximate_probit

_MAX_TABLE_TRIALS = 10_000_000  # bounds the memory of a table with a row for each count
_PIECE_TERM_COST = 1 / 300_000  # seconds to integrate one smooth piece for one count
_POINT_TERM_COST = 1 / 30_000_000  # seconds to evaluate one point mass for one count
# A count's likelihood is negligible beyond 9 sd on each side, and that sd is at most 0.5/√n.
_LIKELIHOOD_WIDTH_SDS = 9.0

# A tail is either one integral or a sum of pmf terms. These are their relative costs.
_TERMS_PER_INTEGRAL = 2000  # under a prior of one piece
_MIN_TERMS_PER_INTEGRAL = 50  # under a prior of many pieces
_MIN_TERMS_PER_POINT_TAIL = 25  # under many point masses, and no pieces
_INTEGRALS_PER_QUANTILE = 5  # the root search's typical number of steps

# Two tail probabilities whose relative difference is smaller lose over three digits when
# subtracted.
_MIN_RELATIVE_DIFFERENCE = 1e-3
# Candidate positions of the split in `_compute_narrow_probability`, as fractions of the range. They
# are unevenly spaced, so that no grid has a point mass at all of them.
_SPLIT_FRACTIONS = 0.382, 0.447, 0.541, 0.618


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Predictive(Result):
    """The successes in `n` trials, when the rate follows a distribution. `predict` returns one.

    Args:
        belief: The distribution of the rate.
        n: The number of trials.

    >>> import kofn
    >>> kofn.Uniform().update(7, 10).predict(20).interval()
    Interval(lower=6, upper=19)
    """

    n: int
    _rate_distribution: QueryableDistribution = field(init=False)

    def __init__(self, belief: QueryableDistribution, n: int) -> None:  # `belief` is public API
        n = validation.check_count(n, "n")
        set_fields(self, n=n, _rate_distribution=belief, _provenance=belief._provenance)

    def __replace__(self, /, **changes: Any) -> Predictive:
        arguments: dict[str, Any] = {"belief": self._rate_distribution, "n": self.n}
        return Predictive(**arguments | changes)

    def pmf(self, k: ArrayLike) -> Any:
        """Return P(K = k)."""
        return apply_elementwise(self._compute_pmf, k, "k")

    def cdf(self, k: ArrayLike) -> Any:
        """Return P(K ≤ k)."""
        return apply_elementwise(lambda counts: self._compute_tail(counts, above=False), k, "k")

    def sf(self, k: ArrayLike) -> Any:
        """Return P(K > k)."""
        return apply_elementwise(lambda counts: self._compute_tail(counts, above=True), k, "k")

    def ppf(self, q: ArrayLike) -> Any:
        """Return the smallest count whose `cdf` is at least `q`; for 0, the smallest possible."""
        return apply_elementwise(self._compute_ppf, q, "q")

    def prob(self, **threshold: Unpack[Threshold]) -> float:
        """Return the probability `above`, `at_least`, `below` or `at_most` a count, or between."""
        bounds = require_bounds(parse_bounds(threshold, validation.check_number))
        return self._compute_probability(bounds)

    def mean(self) -> float:
        """Return the expected number of successes."""
        return self.n * self._rate_distribution.mean()

    def var(self) -> float:
        """Return the variance, from binomial sampling and from uncertainty about the rate."""
        mean, variance = self._rate_distribution._moments
        return float(self.n * (mean.p * mean.q + (self.n - 1) * variance)[0])

    def std(self) -> float:
        """Return the standard deviation."""
        return math.sqrt(self.var())

    def interval(self, level: float = DEFAULT_LEVEL) -> Interval:
        """Return the equal-tailed interval of counts, whose probability is at least `level`."""
        tail = 0.5 * (1 - validation.check_level(level))
        return Interval(*map(int, self._compute_ppf(np.array([tail, 1 - tail]))))

    def rvs(self, size: int | tuple[int, ...], *, rng: validation.Seed = None) -> Ints:
        """Draw random counts, in an array of shape `size`. `rng` is a seed or a NumPy generator."""
        shape = validation.check_draw_shape(size, "size", self._compute_max_draws())
        generator = validation.make_generator(rng)
        return generator.binomial(self.n, self._rate_distribution.rvs(shape, rng=generator))

    def table(self, *, simulate: int | None = None, rng: validation.Seed = None) -> Table:
        """Return each count's probability, and its frequency in `simulate` random experiments."""
        return self._build_table(self._simulate_counts(simulate, rng))

    def plot(
        self,
        ax: Axes | None = None,
        *,
        observed: int | None = None,
        simulate: int | None = None,
        rng: validation.Seed = None,
    ) -> Any:
        """Draw each count's probability.

        Args:
            ax: The axes to draw on, or None for a new figure.
            observed: A count to mark, with the probability of its tail.
            simulate: The number of random experiments whose frequencies are drawn too.
            rng: A seed or a NumPy generator.
        """
        if observed is not None:
            observed = validation.check_count(observed, "observed")
            if observed > self.n:
                expected = f"a count from 0 to the {self.n:,} trials"
                raise validation.make_range_error("observed", expected, observed)
        return self._draw(ax, draws=self._simulate_counts(simulate, rng), observed=observed)

    def __str__(self) -> str:
        rate_text = self._rate_distribution._abbreviate_text(80)
        return f"Successes in {rounding.format_count(self.n)} trials under {rate_text}"

    def __repr__(self) -> str:
        return f"<Predictive: {self}>"

    def _simulate_counts(self, experiment_count: int | None, rng: validation.Seed) -> Ints | None:
        """Draw each experiment's successes, or return None if `experiment_count` is None or 0."""
        if experiment_count is None:
            return None
        shape = validation.check_draw_shape(experiment_count, "simulate", self._compute_max_draws())
        return self.rvs(shape, rng=rng) if shape[0] else None

    def _build_table(self, draws: Ints | None) -> Table:
        """Return the `table` with the frequencies of given `draws`, which a figure can share."""
        columns: dict[str, Any] = {"probability": self._full_pmf}
        if draws is not None:
            columns["simulated"] = np.bincount(draws, minlength=self.n + 1) / len(draws)
        counts = {"k": np.arange(self.n + 1)}
        formats = column_formats.make_number_formats(*columns, digits=4)
        table = Table(counts | columns, formats=formats, weight_column="probability")
        return table._with_provenance(self._provenance)

    def _compute_max_table_trials(self) -> int:
        """Return the largest n for which the pmf of every count fits the work and size limits."""
        measure = self._rate_distribution._measure
        if measure.pieces and not measure.beta_shapes:
            max_trials = get_work_limit(_PIECE_TERM_COST) // measure.estimate_cost()
            return min(max_trials, _MAX_TABLE_TRIALS)
        terms_per_point = get_work_limit(_POINT_TERM_COST) / max(len(measure.points), 1)
        # Each count needs only the fraction 9/√n of the points, so a point costs 9·√n terms.
        max_pruned_trials = (terms_per_point / _LIKELIHOOD_WIDTH_SDS) ** 2
        return int(min(max(terms_per_point, max_pruned_trials), _MAX_TABLE_TRIALS))

    def _compute_max_draws(self) -> int:
        distribution = self._rate_distribution
        inverts_density = bool(distribution._measure.pieces and not distribution._beta_shapes)
        return compute_max_draws(inverts_density=inverts_density)

    def _compute_pmf(self, k: Floats) -> Floats:
        probabilities = np.zeros(len(k))
        is_possible: Bools = (k >= 0) & (k <= self.n) & (k == np.floor(k))
        log_marginal = self._rate_distribution._compute_log_marginal(k[is_possible], self.n)
        probabilities[is_possible] = np.exp(log_marginal)
        return probabilities

    @cached_property
    def _full_pmf(self) -> Floats:
        """P(K = k) for k from 0 to n. Raises `InputError` if n exceeds the work or size limit."""
        subject = "A table of every count under this prior"
        advice = "Ask for an interval or a probability instead, or use fewer trials."
        if (max_trials := self._compute_max_table_trials()) < _MAX_TABLE_TRIALS:
            check_work(subject, self.n, "trials", unit_cost=WORK_BUDGET / max_trials, advice=advice)
        check_size(subject, self.n, _MAX_TABLE_TRIALS, "trials", advice=advice)
        return self._compute_pmf(np.arange(self.n + 1.0))

    @cached_property
    def _summed_tails(self) -> tuple[Floats, Floats]:
        """P(K ≤ k) and P(K > k) for k below n, each summed from the end at which it is small."""
        below: Floats = self._full_pmf.cumsum()[:-1]
        above: Floats = self._full_pmf[::-1].cumsum()[-2::-1]
        is_lower_half = below < above
        return np.where(is_lower_half, below, 1 - above), np.where(is_lower_half, 1 - below, above)

    def _is_summing_cheaper(self, integral_count: int) -> bool:
        """Return whether `_full_pmf` costs less than `integral_count` tail integrals."""
        # A pmf term integrates the whole prior, while a tail mostly evaluates one piece.
        measure = self._rate_distribution._measure
        min_terms = _MIN_TERMS_PER_INTEGRAL if measure.pieces else _MIN_TERMS_PER_POINT_TAIL
        terms_per_integral = max(_TERMS_PER_INTEGRAL // measure.estimate_cost(), min_terms)
        return self.n <= min(terms_per_integral * integral_count, self._compute_max_table_trials())

    def _compute_tail(self, k: Floats, *, above: bool) -> Floats:
        """Return P(K > k) if `above`, and otherwise P(K ≤ k), for any real `k`."""
        k = np.floor(k)
        tails: Floats = np.where((k < 0) == above, 1.0, 0.0)
        is_interior = (k >= 0) & (k < self.n)
        if not is_interior.any():
            return tails
        if self._is_summing_cheaper(int(is_interior.sum())):
            tails[is_interior] = self._summed_tails[above][k[is_interior].astype(np.int64)]
        else:
            batch = self._rate_distribution._batch
            tails[is_interior] = compute_predictive_tail(batch, k[is_interior], self.n, above=above)
        return tails

    def _to_count_range(self, bounds: Bounds) -> Floats:
        """Return the whole counts [before, last] for which `bounds` means before < K ≤ last."""
        before = np.ceil(bounds.lower) - 1 if bounds.includes_lower else np.floor(bounds.lower)
        last = np.floor(bounds.upper) if bounds.includes_upper else np.ceil(bounds.upper) - 1
        return np.array([before, last]).clip(-1, self.n)

    def _is_deterministic(self, bounds: Bounds) -> bool:
        """Return whether the probability of `bounds` is exactly 0 or 1, and not just rounded."""
        before, last = self._to_count_range(bounds)
        min_count, max_count = self.ppf([0, 1])
        is_impossible = max(before + 1, min_count) > min(last, max_count)
        return bool(is_impossible or before < min_count <= max_count <= last)

    def _compute_probability(self, bounds: Bounds) -> float:
        """Return the probability that K is within `bounds`."""
        ends = self._to_count_range(bounds)
        if ends[1] - ends[0] <= min(_TERMS_PER_INTEGRAL, self._compute_max_table_trials()):
            counts = np.arange(ends[0], ends[1], dtype=np.float64) + 1
            return min(float(self._compute_pmf(counts).sum()), 1.0)
        below = self._compute_tail(ends, above=False)
        above = self._compute_tail(ends, above=True)
        larger_tail, smaller_tail = below[::-1] if below[1] < above[0] else above
        if smaller_tail <= (1 - _MIN_RELATIVE_DIFFERENCE) * larger_tail:
            return float(larger_tail - smaller_tail)
        return self._compute_narrow_probability(ends)

    def _compute_narrow_probability(self, ends: Floats) -> float:
        """Return P(ends[0] < K ≤ ends[1]) where the difference of the two tails would cancel.

        The rate's distribution is split at a rate inside the range. Each part reaches the range
        only with its far tail, in which the difference loses no precision.
        """
        distribution = self._rate_distribution
        offsets: Floats = np.array(_SPLIT_FRACTIONS) * (ends[1] - ends[0])
        candidates: Floats = (ends[0] + 0.5 + offsets) / (self.n + 1)
        # A point mass at the split would be in both parts.
        split = float(candidates[distribution.pmf(candidates).argmin()])
        total = 0.0
        for weight, rate_range, is_lower_part in (
            (distribution.cdf(split), (0.0, split), True),
            (distribution.sf(split), (split, 1.0), False),
        ):
            if weight:
                part = Predictive(distribution._restrict(*rate_range), self.n)
                tails = part.sf(ends) if is_lower_part else part.cdf(ends)
                total += weight * abs(tails[1] - tails[0])
        return float(total)

    def _compute_ppf(self, probabilities: Floats) -> Floats:
        levels = Rate.from_probability(validation.check_probabilities(probabilities, "q"))
        min_rate, max_rate = self._rate_distribution._batch.support()
        counts: Floats = np.where(levels.p > 0, float(max_rate > 0), float(min_rate == 1)) * self.n
        (interior,) = (levels.p % 1).nonzero()
        p, q = levels.take(interior)
        # The tolerance is relative to the smaller tail probability. A level near 1 also has an
        # absolute rounding error of half an ulp.
        min_below = p * (1 - PROBABILITY_TOLERANCE)
        max_above = q * (1 + PROBABILITY_TOLERANCE) + 0.25 * EPSILON
        if self._is_summing_cheaper(_INTEGRALS_PER_QUANTILE * len(interior)):
            below, above = self._summed_tails
            from_lower_tail = below.searchsorted(min_below)
            from_upper_tail = (-above).searchsorted(-max_above)
            counts[interior] = np.where(p <= q, from_lower_tail, from_upper_tail)
        elif len(interior):
            is_upper = p > q
            targets = Rate(p, q).replace_where(is_upper, Rate(1 - max_above, max_above))
            nearest: Floats = np.round(self._find_continuous_quantiles(targets))
            is_too_low = np.empty(len(p), dtype=np.bool_)
            upper_tails = self._compute_tail(nearest[is_upper], above=True)
            is_too_low[is_upper] = upper_tails > max_above[is_upper]
            lower_tails = self._compute_tail(nearest[~is_upper], above=False)
            is_too_low[~is_upper] = lower_tails < min_below[~is_upper]
            counts[interior] = nearest + is_too_low
        return counts

    @ignore_float_errors
    def _find_continuous_quantiles(self, levels: Rate) -> Floats:
        """Return the real k at which the cdf, extended between whole counts, is each level."""
        log_odds, distribution = levels.logit(), self._rate_distribution

        def compute_residual(k: Floats, active: Ints) -> tuple[Floats, Floats]:
            """Return the log odds of the cdf at `k` less those of the level, and their slope."""
            is_upper, tail = log_odds[active] > 0, np.empty(len(k))
            for above in np.unique(is_upper):
                rows = is_upper == above
                tail[rows] = compute_predictive_tail(
                    distribution._batch, k[rows], self.n, above=bool(above)
                )
            density = np.exp(distribution._compute_log_marginal(k + 0.5, self.n))
            cdf_log_odds: Floats = np.where(is_upper, -1, 1) * Rate.from_probability(tail).logit()
            return cdf_log_odds - log_odds[active], density / (tail * (1 - tail))

        # The deviations due to the rate and to binomial sampling add roughly in quadrature.
        rates = distribution.ppf(levels.p)
        rate_deviation: Floats = self.n * (rates - distribution.mean())
        sampling_sd: Floats = np.sqrt(self.n * rates * (1 - rates))
        sampling_deviation: Floats = approximate_probit(log_odds) * sampling_sd
        distance: Floats = np.hypot(rate_deviation, sampling_deviation)
        start: Floats = self.mean() + np.copysign(distance, rate_deviation + sampling_deviation)
        bracket = np.full((2, len(log_odds)), [[0.0], [self.n - 0.75]])
        return find_roots(compute_residual, start, *bracket, tolerance=0.05, residual=1e-9)
