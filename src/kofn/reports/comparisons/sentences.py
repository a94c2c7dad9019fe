"""The sentences of the report on a `Comparison`."""

import math
from decimal import Decimal

import numpy as np

from kofn.core import rounding
from kofn.core.text import format_level, join_with_and, pluralise
from kofn.inference.comparison_ranking import (
    ContrastSummary,
    has_shared_point_masses,
    is_loss_negligible,
    rank_arms,
    summarise_pair,
)
from kofn.inference.comparison_result import Comparison
from kofn.inference.stratum_results import is_heterogeneous
from kofn.numerics.arrays import Floats
from kofn.rendering.chart import VERDICTS
from kofn.rendering.units import Units
from kofn.reports.comparisons import strata
from kofn.reports.comparisons.formatting import (
    describe_contrast_threshold,
    format_lift,
    get_rounding_sds,
    get_short_arm_names,
    has_only_known_rates,
)
from kofn.reports.formatting import get_verdict_verb

_ADVERBS = (0.999, "almost certainly"), (0.95, "very probably"), (0.0, "probably")
"""Each with a winner's minimum probability of being best that it describes."""
_MAX_TIE_RATIO = 1.01  # two probabilities within this ratio look equal when rounded
_ZERO_TOLERANCE = 1e-6  # in sds; the numerical error of a median that is exactly 0
_MAX_RATIO_SPAN = 100  # a ratio's upper end over its lower; a vaguer lift reflects the prior
_MAX_LISTED_ARMS = 6  # for one verdict; more are only counted
_MAX_LIFT_DISCREPANCY = 0.15  # relative, between the median lift and the lift of the means


def build_comparison_sentences(comparison: Comparison, units: Units) -> list[str]:
    """State any suspect split and verdicts, the leader, its differences, risk and matching."""
    return _SentenceWriter(comparison, units).build_sentences()


class _SentenceWriter:
    """Sentences on one comparison in given units. Methods return "" where they don't apply."""

    def __init__(self, comparison: Comparison, units: Units) -> None:
        self._comparison = comparison
        self._units = units
        self._options = comparison._options
        self._table = comparison.table()
        self._names = get_short_arm_names(comparison)
        self._baseline = comparison._arms.baseline_index
        self._ranking = rank_arms(comparison)
        self._is_heterogeneous = is_heterogeneous(comparison, self._ranking.best_treatment)
        self._has_exact_ties = has_shared_point_masses(comparison)
        leading, second = self._table["prob_best"][list(self._ranking[:2])]
        self._is_tie = leading <= _MAX_TIE_RATIO * second
        self._would_more_trials_help = not (
            comparison._suspect_sizes
            or (self._is_heterogeneous and comparison._arms.strata_model == "sampled")
        )
        self._scope = ""  # the start of a conclusion that doesn't extend to other strata
        if any(note.code == "heterogeneous-strata" for note in comparison.diagnostics):
            self._scope = f"For these strata of {join_with_and(comparison._arms.within)}, "

    def build_sentences(self) -> list[str]:
        """Return all the sentences that apply, in order."""
        leader, runner_up, best_treatment = self._ranking
        sentences = [self._describe_split(), self._describe_verdicts(), self._describe_leader()]
        if self._baseline not in (leader, runner_up):
            sentences.append(self._describe_difference(self._baseline))
        sentences.append(self._describe_difference(runner_up))
        if self._is_heterogeneous:
            sentences += strata.describe_heterogeneity(self._comparison, best_treatment)
        sentences += [
            self._describe_exact_tie(),
            self._describe_threshold(),
            self._describe_risk(),
            strata.describe_matching(self._comparison, best_treatment, self._units),
        ]
        return [sentence for sentence in sentences if sentence]

    def _describe_split(self) -> str:
        """Warn of a split that suggests a fault, with the sizes of the two most unequal arms."""
        sizes = self._comparison._suspect_sizes
        if not sizes:
            return ""
        largest, smallest = (
            f"{size:,} for {self._names[sizes.index(size)]}" for size in (max(sizes), min(sizes))
        )
        return (
            f"The split is too uneven to be chance: a sample size of {largest}, against "
            f"{smallest}. Unless that was the plan, trials were lost or misassigned, and the "
            "figures below may be biased."
        )

    def _describe_verdicts(self) -> str:
        """List the arms that have each verdict, and state the rule."""
        summary_options, baseline = self._options.summary, self._names[self._baseline]
        if not summary_options.certainty:
            return ""
        clauses = []
        for verdict in VERDICTS:
            names = [self._names[arm] for arm in np.flatnonzero(self._table["verdict"] == verdict)]
            if not names:
                continue
            is_short = len(names) <= _MAX_LISTED_ARMS
            subject = join_with_and(names) if is_short else pluralise(len(names), "arm")
            verb = get_verdict_verb(verdict, plural=len(names) > 1)
            if verdict == "undecided" and not self._would_more_trials_help:
                verb = "are undecided" if len(names) > 1 else "is undecided"
            clauses.append(f"{subject} {verb}")
        claim = f"it beats {baseline}"
        if summary_options.bounds:
            contrast = "lift over" if self._options.relative else "difference from"
            threshold = describe_contrast_threshold(self._options, self._units)
            claim = f"its {contrast} {baseline} is {threshold}"
        return (
            f"{self._scope}{'; '.join(clauses)}. An arm passes when it is "
            f"{format_level(summary_options.certainty)} sure that {claim}, and fails when the "
            "opposite is."
        )

    def _describe_leader(self) -> str:
        """Name the winner, or else state that there is none and name the leader."""
        leader = self._ranking.leader
        probabilities, name = self._table["prob_best"], self._names[leader]
        is_pair = len(self._names) == 2
        adjective = "better" if is_pair else "best"
        chance = f"{self._format_probability(probabilities[leader])} chance"
        claim = f" of being {adjective}"
        if self._options.lower_is_better:
            claim = f" of having the {'lower' if is_pair else 'lowest'} rate"
        suffix = ", if ties are split evenly" if self._has_exact_ties else ""
        if self._comparison._winner_index is not None:
            adverb = next(text for minimum, text in _ADVERBS if probabilities[leader] >= minimum)
            claim = claim if self._options.lower_is_better else ""
            return f"{self._scope}{name} is {adverb} {adjective} ({chance}{claim}{suffix})."
        prefix = f"{self._scope}there" if self._scope else "There"
        prefix += " is no clear winner yet"
        if self._comparison._suspect_sizes:
            prefix += ", given the split"
        if self._is_tie:
            return (
                f"{prefix}: it is a tie between {self._list_tied_arms()} "
                f"({chance} each{claim}{suffix})."
            )
        return f"{prefix}: {name} leads ({chance}{claim}{suffix})."

    def _list_tied_arms(self) -> str:
        """List the arms that are about as likely to be best as the leader, which comes first."""
        leader, probabilities = self._ranking.leader, self._table["prob_best"]
        indices = np.flatnonzero(probabilities[leader] <= _MAX_TIE_RATIO * probabilities)
        others = [self._names[index] for index in indices if index != leader]
        if len(indices) > _MAX_LISTED_ARMS:
            others = [pluralise(len(others), "other arm")]
        return join_with_and([self._names[leader], *others])

    def _describe_difference(self, reference: int) -> str:
        """Compare the leader with the arm at index `reference`.

        Rates are means and contrasts are medians. With few trials they would contradict each other,
        so the rates and the lift are given only where they agree with the difference.
        """
        leader = self._ranking.leader
        difference, ratio = summarise_pair(self._comparison, leader, reference)
        is_lower = difference.median < -_ZERO_TOLERANCE * _estimate_sd(difference)
        sign = -1 if is_lower else 1
        median_text, text = self._format_difference(difference, is_lower=is_lower)
        means = self._table["mean"]
        sds: list[float] = get_rounding_sds(self._comparison).tolist()
        leader_rate, reference_rate = (
            self._units.format_rate(means[arm], sds[arm]) for arm in (leader, reference)
        )
        leader_range = _parse_rounded(leader_rate)
        reference_range: Floats = np.flip(_parse_rounded(reference_rate))  # pairs opposite ends
        differences: Floats = leader_range - reference_range
        shows_rates = _intersects(differences, sign * _parse_rounded(median_text))

        with np.errstate(all="ignore"):
            lift_of_means = means[leader] / means[reference] - 1
            ratios: Floats = np.divide(leader_range, reference_range)
        is_precise = ratio.upper <= _MAX_RATIO_SPAN * ratio.lower and math.isfinite(ratio.median)
        if is_precise and math.isclose(
            ratio.median - 1, lift_of_means, rel_tol=_MAX_LIFT_DISCREPANCY, abs_tol=1e-9
        ):
            lift = format_lift(abs(ratio.median - 1), ratio.upper - ratio.lower)
            if not shows_rates or _intersects(100 * sign * (ratios - 1), _parse_rounded(lift)):
                text += f", a relative reduction of {lift}" if is_lower else f", a lift of {lift}"

        leader_name, reference_name = self._names[leader], self._names[reference]
        is_runner_up = reference != self._baseline and len(self._names) > 2
        reference_title = f"the runner-up, {reference_name}" if is_runner_up else reference_name
        if not shows_rates:
            return f"Against {reference_title}, the rate of {leader_name} is {text}."
        if is_runner_up and leader != self._baseline:
            return (
                f"The runner-up is {reference_name}, with a rate of about {reference_rate}. "
                f"The rate of {leader_name} is {text}."
            )
        subject = f"The rate of {leader_name}" if self._is_tie else "Its rate"
        return (
            f"{subject} is about {leader_rate}, against {reference_rate} for {reference_title}: "
            f"{text}."
        )

    def _format_difference(self, difference: ContrastSummary, *, is_lower: bool) -> tuple[str, str]:
        """Return "2.1" and "2.1 points more (95% interval 1.1 to 3.2)", negated if `is_lower`."""
        sd = _estimate_sd(difference)
        if is_lower:
            difference = ContrastSummary(-difference.median, -difference.upper, -difference.lower)
        thresholds = [sign * margin for margin in self._options.margins for sign in (-1, 1)]
        median, lower, upper = (
            self._units.format_difference(value, sd, thresholds) for value in difference
        )
        return median, (
            f"{median}{self._units.difference_suffix} {'less' if is_lower else 'more'} "
            f"({format_level(self._options.summary.level)} interval {lower} to {upper})"
        )

    def _describe_exact_tie(self) -> str:
        """Give the probability that the best non-baseline arm equals the baseline."""
        if not self._has_exact_ties:
            return ""
        arm = self._ranking.best_treatment
        difference = self._comparison.difference(self._comparison._arms.names[arm])
        probability = self._format_probability(difference.prob(at_least=0, at_most=0))
        names = f"{self._names[arm]} and {self._names[self._baseline]}"
        return f"The chance that {names} have exactly the same rate is {probability}."

    def _describe_threshold(self) -> str:
        """Give the probability that the best non-baseline arm meets the threshold."""
        if not self._options.summary.bounds:
            return ""
        arm = self._ranking.best_treatment
        name, baseline = self._names[arm], self._names[self._baseline]
        contrast = f"the lift of {name} over" if self._options.relative else f"{name} minus"
        threshold = describe_contrast_threshold(self._options, self._units)
        probability = self._format_probability(self._table["prob"][arm])
        return f"The chance that {contrast} {baseline} is {threshold} is {probability}."

    def _describe_risk(self) -> str:
        """Give the expected loss of choosing the leader."""
        leader, summary_options = self._ranking.leader, self._options.summary
        verdicts = self._table["verdict"].tolist() if summary_options.certainty else []
        if "pass" in verdicts and verdicts[leader] != "pass":
            return ""  # the threshold selects another arm than the leader
        name, loss = self._names[leader], self._table["expected_loss"][leader]
        if self._comparison._suspect_sizes:
            return ""  # the expected loss leaves out the risk of bias
        if is_loss_negligible(self._comparison, self._ranking):
            return f"Choosing {name} risks next to nothing."
        if loss <= 0:
            return f"Choosing {name} risks nothing."
        loss_text = rounding.format_number(loss, 2)
        if self._units.percent:
            loss_text = rounding.scale_to_percent(loss_text) + self._units.difference_suffix
        trials = rounding.format_count(float(f"{1 / loss:.2g}"))
        event = "extra event" if self._options.lower_is_better else "success"
        text = (
            f"Choosing {name} risks an expected loss of {loss_text}, or 1 {event} in {trials} "
            "trials."
        )
        if summary_options.certainty or summary_options.bounds or not self._would_more_trials_help:
            return text
        return f"{text} If you can accept that, choose {name}; if not, collect more data."

    def _format_probability(self, probability: float) -> str:
        is_exact = has_only_known_rates(self._comparison)
        return rounding.format_percent_probability(
            probability, self._options.verdict_thresholds, exact=is_exact
        )


def _estimate_sd(contrast: ContrastSummary) -> float:
    """Return the sd by which to round `contrast`, from the width of its interval."""
    return (contrast.upper - contrast.lower) / rounding.SDS_PER_INTERVAL


def _parse_rounded(text: str) -> Floats:
    """Return the ends of the range of numbers that round to `text`, ignoring any percent sign.

    >>> _parse_rounded("12.5%").tolist()
    [12.45, 12.55]
    """
    number = Decimal(text.removesuffix("%").replace(",", ""))
    half_unit = Decimal("0.5").scaleb(int(number.as_tuple().exponent))
    return np.array([number - half_unit, number + half_unit], dtype=float)


def _intersects(first: Floats, second: Floats) -> bool:
    """Return whether two ranges, each given by its ends in any order, overlap."""
    return bool(first.min() < second.max() and second.min() < first.max())
