"""`StoppingRule`: when an analysis declares success, for one arm or against a baseline arm.

Counts in this package are of *favourable* outcomes: successes if higher is better, and otherwise
failures. The binomial likelihood ratio is monotone. So under any priors, the posterior probability
of the hypothesis rises with the arm's count and falls with the baseline's, and the rule reduces to
a *critical count*: the smallest count of the arm that succeeds. `engine.sequential.boundary`
defines the *crossing*, whose ceiling it is.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kofn.core import validation
from kofn.core.diagnostics import Fix
from kofn.core.errors import InputError
from kofn.core.messages import Message, Option
from kofn.core.provenance import Provenance
from kofn.distributions.base import Distribution
from kofn.distributions.beta import Beta
from kofn.engine.batches.summaries import summarise_posteriors
from kofn.engine.comparison.contrast import ArmPairs, ContrastScale, compute_contrast_cdf
from kofn.engine.posterior.batch import Batch
from kofn.engine.sequential.boundary import find_crossings
from kofn.engine.sequential.outcomes import CountDistribution
from kofn.engine.summary_options import PROBABILITY_TOLERANCE, Bounds, SummaryOptions
from kofn.numerics.arrays import Floats, Ints
from kofn.numerics.chunks import map_chunks
from kofn.numerics.rates import Rate
from kofn.numerics.special import approximate_probit
from kofn.planning.limits import check_planning_prior

_CHUNK_COST = 4096  # posterior pairs per chunk, times their priors' cost; bounds the memory
# Fixed-point iterations in `estimate_crossings`, which needs little accuracy.
_ESTIMATE_ITERATIONS = 3
_TWO_ARM_HINT = Message(t"To compare two arms, plan with {Option('baseline_rate')}.")


class ArmCounts(NamedTuple):
    """Possible results of one arm: `favourable[i]` of `n` trials, or of `n[i]` trials."""

    favourable: Ints
    n: Ints | int

    def take(self, index: Ints) -> ArmCounts:
        """Return the results at `index`."""
        return ArmCounts(self.favourable[index], _take_sizes(self.n, index))


@dataclass(frozen=True)
class StoppingRule:
    """Declare success if the posterior probability of a hypothesis is at least `certainty`.

    The hypothesis is that the arm's rate is strictly better than a comparator. With no
    `baseline_prior`, that is the fixed rate `threshold`. Otherwise it is the baseline arm's rate,
    shifted by `threshold`, and the methods need that arm's counts as `baseline`.

    The rule holds no sample sizes, so one rule serves every look and every arm of a design.

    Attributes:
        prior: The arm's prior.
        baseline_prior: The baseline arm's prior, or None for a fixed comparator.
        threshold: The fixed rate, or the difference or lift from the baseline's rate.
        higher_is_better: Whether the rate must be above the comparator instead of below it.
        relative: Whether `threshold` is a lift.
        certainty: The posterior probability that success requires.
    """

    prior: Distribution
    baseline_prior: Distribution | None
    threshold: float
    higher_is_better: bool
    relative: bool
    certainty: float

    @classmethod
    def from_one_arm_keywords(
        cls, prior: object, above: float | None, below: float | None, certainty: float
    ) -> StoppingRule:
        """Create a rule with a fixed comparator from the keywords of `Design`.

        Raises:
            InputError: Unless exactly one of `above` and `below` is given and lies in (0, 1), or if
                `prior` or `certainty` is invalid.
        """
        if above is None and below is None:
            raise InputError(
                "missing-option",
                t"A one-arm design requires a threshold, such as {Option('above', 0.25)} or "
                t"{Option('below', 0.01)}. {_TWO_ARM_HINT}",
            )
        name, value = _select_threshold(above, below)
        threshold = validation.check_probability(value, name)
        certainty = validation.check_certainty(certainty)
        if threshold in (0, 1):
            advice = t" With one arm it is a rate, such as {Option(name, 0.25)}. {_TWO_ARM_HINT}"
            raise validation.make_range_error(name, "above 0 and below 1", threshold, advice)
        return cls(_check_prior(prior, "prior"), None, threshold, below is None, False, certainty)

    @classmethod
    def from_two_arm_keywords(
        cls,
        prior: object,
        baseline_prior: object,
        above: float | None,
        below: float | None,
        relative: bool,
        certainty: float,
    ) -> StoppingRule:
        """Create a rule with a baseline arm from the keywords of `TwoArmDesign`.

        With no threshold, `above` is 0. If `baseline_prior` is None, it is `prior`.

        Raises:
            InputError: If both thresholds are given, the threshold is at most −1 or is a difference
                of at least 1, or a prior or `certainty` is invalid.
        """
        name, value = _select_threshold(above, below)
        threshold = 0.0 if value is None else validation.check_number(value, name) + 0.0
        if threshold <= -1 or (threshold >= 1 and not relative):
            expected = "a lift above -1" if relative else "a difference between -1 and 1"
            advice = f" For {threshold:g}%, write {threshold / 100:g}."
            raise validation.make_range_error(name, expected, threshold, advice)
        arm = _check_prior(prior, "prior")
        baseline = arm if baseline_prior is None else _check_prior(baseline_prior, "baseline_prior")
        certainty = validation.check_certainty(certainty)
        return cls(arm, baseline, threshold, below is None, bool(relative), certainty)

    @property
    def above(self) -> float | None:
        """`threshold` if higher is better, and otherwise None."""
        return self.threshold if self.higher_is_better else None

    @property
    def below(self) -> float | None:
        """`threshold` if lower is better, and otherwise None."""
        return None if self.higher_is_better else self.threshold

    @property
    def priors(self) -> tuple[Distribution, ...]:
        """The arm's prior, and the baseline's if there is one."""
        return (self.prior,) if self.baseline_prior is None else (self.prior, self.baseline_prior)

    @property
    def provenance(self) -> Provenance:
        """The input files and diagnostics behind the priors."""
        return self.prior._provenance.merge(*(prior._provenance for prior in self.priors[1:]))

    @property
    def has_beta_priors(self) -> bool:
        """Whether every prior is a Beta, in which case crossings are smooth in the counts."""
        return all(prior._beta_shapes for prior in self.priors)

    def estimate_cost(self) -> int:
        """Estimate the work for one posterior probability, in units of one smooth piece."""
        return sum(prior._measure.estimate_cost() for prior in self.priors)

    def compute_null_rate(self, baseline_rate: float) -> float:
        """Return the arm's rate that is exactly at the threshold. It can be outside [0, 1].

        With no baseline arm, it is `threshold` and `baseline_rate` is ignored. Otherwise it is
        rounded to 15 significant digits.
        """
        if self.baseline_prior is None:
            return self.threshold
        # Rounding makes 0.1 + 0.2 equal to 0.3.
        return float(f"{self._shift_rates(np.array(baseline_rate)):.15g}")

    def orient_counts[Counts: (int, Ints)](self, counts: Counts, n: int) -> Counts:
        """Convert successes in `n` trials to favourable outcomes, or the reverse."""
        return counts if self.higher_is_better else n - counts

    def orient_distribution(self, successes: CountDistribution, n: int) -> CountDistribution:
        """Convert the distribution of successes in `n` trials to that of favourable outcomes."""
        return successes if self.higher_is_better else successes.mirror(n)

    def compute_posterior_probability(
        self, arm: ArmCounts, baseline: ArmCounts | None = None
    ) -> Floats:
        """Return P(hypothesis) after each result, as `estimate` or `compare` computes it."""
        if self.baseline_prior is None:
            bounds = Bounds(upper=self.threshold, includes_upper=False)
            if self.higher_is_better:
                bounds = Bounds(lower=self.threshold, includes_lower=False)
            k = arm.favourable if self.higher_is_better else arm.n - arm.favourable
            n = np.broadcast_to(arm.n, k.shape)
            options = SummaryOptions(level=0, bounds=bounds)
            return summarise_posteriors(self.prior._measure, k, n, options)["prob"]
        assert baseline is not None
        scale: ContrastScale = "ratio" if self.relative else "difference"
        shift = np.log1p(self.threshold) if self.relative else self.threshold
        return self._compute_superiority(arm, self.baseline_prior, baseline, scale, shift)

    def estimate_crossings(self, n: Ints | int, baseline: ArmCounts | None = None) -> Floats:
        """Approximate `find_crossings`, by treating each posterior as normal."""
        comparator_mean, comparator_variance = self._estimate_comparator_moments(baseline)
        a, b = self._get_pseudo_counts(self.prior)
        total = n + a + b
        z = _approximate_normal_quantile(self.certainty)
        mean: Floats = np.asarray(comparator_mean)
        for _ in range(_ESTIMATE_ITERATIONS):  # the arm's variance depends on its mean
            pq: Floats = mean * (1 - mean)
            pq = np.maximum(pq, 0)
            arm_variance: Floats = pq / (total + 1)
            variance: Floats = comparator_variance + arm_variance
            sd: Floats = np.sqrt(variance)
            mean = comparator_mean + z * sd
        return mean * total - a

    def find_crossings(
        self,
        n: Ints | int,
        baseline: ArmCounts | None = None,
        *,
        guess: Floats | None = None,
        bracket: tuple[Ints, Ints] | None = None,
    ) -> Floats:
        """Return the crossing for each of a batch of analyses. It is n + 1 if no count succeeds.

        Args:
            n: The arm's size, shape (analyses,). With a `baseline`, it may be one number.
            baseline: The baseline's result at each analysis, if the rule has a baseline arm.
            guess: Estimates of the crossings; by default `estimate_crossings`.
            bracket: Known lower and upper bounds on the critical counts.
        """

        def compute_probability(counts: Ints, analyses: Ints) -> Floats:
            arm = ArmCounts(counts, _take_sizes(n, analyses))
            return self.compute_posterior_probability(arm, baseline and baseline.take(analyses))

        if guess is None:
            guess = self.estimate_crossings(n, baseline)
        if bracket is None:
            zeros: Ints = np.zeros(len(guess), dtype=np.int64)
            bracket = zeros, zeros + n + 1
        level = self.certainty - PROBABILITY_TOLERANCE
        return find_crossings(compute_probability, level, *bracket, guess)

    def find_critical_counts(
        self,
        n: Ints | int,
        baseline: ArmCounts | None = None,
        *,
        bracket: tuple[Ints, Ints] | None = None,
    ) -> Ints:
        """Return each analysis's critical count: the ceiling of `find_crossings`, at most n + 1."""
        return np.ceil(self.find_crossings(n, baseline, bracket=bracket)).astype(np.int64)

    def find_predictive_counts(
        self, looks: Ints, n: int, critical_count: int, level: float
    ) -> Ints:
        """Return the smallest count at each look whose predictive probability reaches `level`.

        That is the probability that the arm has at least `critical_count` after all `n` trials. The
        last r trials give at least j favourable outcomes exactly when their rate exceeds the jth
        smallest of r uniform draws, which follows Beta(j, r − j + 1). So it compares two rates.

        At a look where no count reaches `level`, the result is the look's size plus 1.
        """
        remaining: Ints = n - looks
        uniform = Beta(1, 1)

        def compute_probability(counts: Ints, look_indices: Ints) -> Floats:
            arm = ArmCounts(counts, looks[look_indices])
            # Under a uniform prior, j − 1 of r − 1 gives that Beta.
            order_statistic = ArmCounts(critical_count - counts - 1, remaining[look_indices] - 1)
            return self._compute_superiority(arm, uniform, order_statistic, "difference", 0.0)

        proportion = min(critical_count / n, 1)
        variance: Floats = proportion * (1 - proportion) * looks * remaining / n
        sd: Floats = np.sqrt(variance)
        guess: Floats = proportion * looks + _approximate_normal_quantile(level) * sd
        unreachable: Ints = looks + 1
        lower: Ints = critical_count - remaining
        lower = np.clip(lower, 0, unreachable)
        upper: Ints = np.minimum(critical_count, unreachable)
        crossings = find_crossings(compute_probability, level, lower, upper, guess)
        return np.ceil(crossings).astype(np.int64)

    def _shift_rates(self, baseline_rates: Floats) -> Floats:
        """Apply `threshold`, as a lift or a difference, to the baseline's rates of success."""
        if self.relative:
            return baseline_rates * (1 + self.threshold)
        return baseline_rates + self.threshold

    def _get_pseudo_counts(self, prior: Distribution) -> tuple[float, float]:
        """Return the favourable and unfavourable shapes of a Beta `prior`; (1, 1) for any other."""
        a, b = prior._beta_shapes or (1.0, 1.0)
        return (a, b) if self.higher_is_better else (b, a)

    def _estimate_comparator_moments(
        self, baseline: ArmCounts | None
    ) -> tuple[Floats | float, Floats | float]:
        """Return the comparator's approximate mean and variance, as a favourable rate."""
        if self.baseline_prior is None:
            return (self.threshold if self.higher_is_better else 1 - self.threshold), 0.0
        assert baseline is not None
        a, b = self._get_pseudo_counts(self.baseline_prior)
        total = baseline.n + a + b
        mean: Floats = (baseline.favourable + a) / total
        scale = 1 + self.threshold if self.relative else 1
        variance: Floats = mean * (1 - mean) / (total + 1) * scale**2
        if self.higher_is_better:
            return self._shift_rates(mean), variance
        return 1 - self._shift_rates(1 - mean), variance

    def _compute_superiority(
        self,
        arm: ArmCounts,
        comparator_prior: Distribution,
        comparator: ArmCounts,
        scale: ContrastScale,
        shift: float,
    ) -> Floats:
        """Return P(the arm's rate is strictly better than the comparator's, shifted), by pair."""

        def compute_chunk(index: Ints) -> tuple[Floats]:
            arm_batch, arm_rows = self._make_posteriors(self.prior, arm.take(index))
            batch, rows = self._make_posteriors(comparator_prior, comparator.take(index))
            below, above, _ = compute_contrast_cdf(
                ArmPairs(arm_batch, batch, arm_rows, rows),
                scale,
                np.full(len(index), shift),
                inclusive=self.higher_is_better,  # so that a tie is never on the better side
            )
            return (above if self.higher_is_better else below,)

        cost = self.prior._measure.estimate_cost() + comparator_prior._measure.estimate_cost()
        return map_chunks(compute_chunk, _CHUNK_COST // cost, np.arange(len(arm.favourable)))[0]

    def _make_posteriors(self, prior: Distribution, counts: ArmCounts) -> tuple[Batch, Ints]:
        """Return a batch of the distinct posteriors after `counts`, and each result's row in it."""
        unfavourable: Ints = counts.n - counts.favourable
        keys = counts.favourable + 1j * unfavourable  # np.unique is faster on complex than on rows
        pairs, rows = np.unique(keys, return_inverse=True)
        k, m = (pairs.real, pairs.imag) if self.higher_is_better else (pairs.imag, pairs.real)
        return Batch(prior._measure, k, m), rows


def check_single_threshold(
    above: float | None, below: float | None, call: str | None = None
) -> None:
    """Raise `InputError` if both thresholds are given. With `call`, offer each one as a fix."""
    if above is None or below is None:
        return
    alternatives = (
        ("Treat higher rates as better", "below"),
        ("Treat lower rates as better", "above"),
    )
    raise InputError(
        "conflicting-options",
        t"A design takes one threshold: {Option('above')} if higher is better, or "
        t"{Option('below')} if lower is better.",
        fixes=[Fix(text, call, {removed: None}) for text, removed in alternatives] if call else [],
    )


def _select_threshold(above: float | None, below: float | None) -> tuple[str, float | None]:
    """Return the keyword and the value of the only threshold; ("above", None) if there is none."""
    check_single_threshold(above, below)
    return ("above", above) if below is None else ("below", below)


def _check_prior(value: object, name: str) -> Distribution:
    """Return `value` as a planning prior, or raise `InputError` if it has no mass in (0, 1)."""
    prior = check_planning_prior(value)
    if not prior._measure.allows_counts(1, 1):
        raise InputError(
            "invalid-prior",
            t"{Option(name)} is {prior._abbreviate_text()}, which has no mass strictly "
            t"between 0 and 1, so most results would be impossible. Use a prior with mass "
            t"in (0, 1).",
        )
    return prior


def _take_sizes(n: Ints | int, index: Ints) -> Ints | int:
    """Return `n[index]`, or `n` itself if it is one size for all."""
    return n[index] if isinstance(n, np.ndarray) else n


def _approximate_normal_quantile(level: float) -> Floats:
    """Return the standard normal quantile at `level`, approximately, with shape (1,)."""
    return approximate_probit(Rate.from_probability([level]).logit())
