"""The sentences of the report on `Estimates` or `Shrinkage`."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kofn.core import rounding
from kofn.core.text import format_level, join_with_and, pluralise
from kofn.distributions.conflict import CONFLICT_ADVICE
from kofn.engine.summary_options import Bounds, SummaryOptions
from kofn.inference import group_findings
from kofn.inference.group_table import GroupTable
from kofn.inference.shrink import Shrinkage
from kofn.numerics.arrays import Bools, Ints
from kofn.rendering.chart import VERDICTS
from kofn.rendering.units import Units
from kofn.reports.formatting import get_verdict_verb
from kofn.reports.groups.names import GroupNames
from kofn.reports.intervals import format_interval_name, format_region
from kofn.reports.thresholds import describe_rate_bounds, get_finite_bounds, get_verdict_cutoffs

_MAX_VERDICT_NAMES = 40  # in the list for one verdict; a longer list is easier to read as a table
_MAX_EXPLANATION_NAMES = 5  # in the middle of a sentence


def build_group_sentences(table: GroupTable, units: Units) -> list[str]:
    """State the verdicts or the range of the estimates, then explain any surprising rows."""
    if not len(table):
        return ["There are no groups."]
    writer = _SentenceWriter(table, units)
    has_verdicts = bool(table._summary_options.certainty)
    sentences = writer.describe_verdicts() if has_verdicts else writer.describe_estimates()
    if isinstance(table, Shrinkage):
        return [*sentences, *writer.describe_shrinkage(table)]
    return [*sentences, *writer.explain_prior_pull(), *writer.describe_prior_conflicts()]


class _SentenceWriter:
    """Sentences on one table in given units. The table has a row for each group and prior."""

    def __init__(self, table: GroupTable, units: Units) -> None:
        self._table = table
        self._units = units
        self._options = table._summary_options
        self._results = table._result_columns
        self._group_count = len(table._counts)
        self._pulled_rows = group_findings.find_prior_pulled_rows(table)

    def describe_verdicts(self) -> list[str]:
        """Count the verdicts, list the groups that have each, and explain apparent mismatches."""
        verdicts_by_prior = self._results["verdict"].reshape(-1, self._table._rows_per_group).T
        if len(self._table) == 1:
            summary = [f"The verdict is {verdicts_by_prior[0, 0]}.", *self.describe_estimates()]
        elif len(verdicts_by_prior) == 1:
            groups = pluralise(self._group_count, "group")
            summary = [f"Of {groups}, {_format_verdict_counts(verdicts_by_prior[0])}."]
        else:
            pairs = zip(self._table._priors, verdicts_by_prior, strict=True)
            summary = [
                f"Under prior {number}, {prior._abbreviate_text(40)}, "
                f"{_format_verdict_counts(verdicts)}."
                for number, (prior, verdicts) in enumerate(pairs, start=1)
            ]
        return [
            *summary,
            *self._list_groups_by_verdict(verdicts_by_prior),
            *self._explain_interval_mismatches(),
        ]

    def describe_estimates(self) -> list[str]:
        """Give the range of the estimates under each prior, omitting groups without trials.

        Where the default prior moves any estimate far, the observed rates are given instead.
        """
        prior_count = self._table._rows_per_group
        groups: Ints = np.flatnonzero(self._table._counts.n)
        if not len(groups):
            return ["There are no trials, so the estimates come from the prior alone."]
        sentences = []
        for index in range(prior_count):
            prefix = f"Under prior {index + 1}, the" if prior_count > 1 else "The"
            rows = groups * prior_count + index
            if len(self._pulled_rows):
                sentences.append(self._describe_observed_range(rows))
            else:
                sentences.append(self._describe_mean_range(prefix, rows))
            sentences += self._describe_probability_range(rows)
        return sentences

    def explain_prior_pull(self) -> list[str]:
        """Explain the estimate that is furthest from its observed rate, if that is notable."""
        if len(self._pulled_rows):
            return [self._explain_pulled_rows()]
        row = group_findings.find_largest_design_effect_shift(self._table)
        if row is None:
            return []
        subject = f" for {self._get_name(row)}" if self._group_count > 1 else ""
        return [
            f"The estimate{subject}, {self._format_rate('mean', row)}, differs from the observed "
            f"{self._format_observed(row)}. {self._explain_effective_trials(row)}"
        ]

    def describe_prior_conflicts(self) -> list[str]:
        """Return a sentence for each prior that the data of some group contradict."""
        return [
            f"The data contradict the prior {prior._abbreviate_text(80)} for "
            f"{self._list_groups(has_conflict, _MAX_EXPLANATION_NAMES)}. {CONFLICT_ADVICE}"
            for prior, has_conflict in group_findings.find_prior_conflicts(self._table)
        ]

    def describe_shrinkage(self, table: Shrinkage) -> list[str]:
        """Describe the population, and the largest shift towards it if that is notable."""
        population, level = table.population, self._options.level
        mean = self._units.format_rate(population.mean(), population.std())
        interval = format_region(population, SummaryOptions(level), self._units)
        sentences = [
            f"Groups like these average {mean}, and a new one's true rate would be from "
            f"{interval} with {format_level(level)} probability."
        ]
        if (row := group_findings.find_largest_shrinkage(table)) is not None:
            sentences.append(
                "Each estimate is pulled towards that average, the more so the fewer its trials. "
                f"The largest move is for {self._get_name(row)}, from an observed "
                f"{self._format_observed(row)} to {self._format_rate('mean', row)}."
            )
        return sentences

    def _list_groups_by_verdict(self, verdicts_by_prior: NDArray[Any]) -> list[str]:
        """List the groups that have each verdict under all priors, then those that vary by prior.

        `verdicts_by_prior` has the shape (priors, groups).
        """
        masks = {
            verdict: (verdicts_by_prior == verdict).all(axis=0) for verdict in map(str, VERDICTS)
        }
        masks["mixed"] = (verdicts_by_prior != verdicts_by_prior[0]).any(axis=0)
        sentences = []
        for verdict, mask in masks.items():
            if not mask.any():
                continue
            if verdict == "mixed":
                verb, explanation = "depend on the prior", "Test more."
            else:
                verb = get_verdict_verb(verdict, plural=True)
                explanation = self._explain_verdict(verdict, plural=mask.sum() > 1)
            if len(self._table) > 1:
                names = self._list_groups(mask, _MAX_VERDICT_NAMES)
                explanation = f"{verb.capitalize()}: {names}. {explanation}"
            sentences.append(explanation)
        return sentences

    def _explain_verdict(self, verdict: str, *, plural: bool) -> str:
        """State what `verdict` means for the true rate of one group, or of several."""
        bounds, certainty = self._options.bounds, self._options.certainty
        assert bounds
        assert certainty
        event = describe_rate_bounds(bounds, self._units)
        if verdict == "undecided":
            return f"The data can't yet say whether the rate is {event}, so test more."
        if verdict == "fail":
            event = _describe_complement(bounds, self._units)
        subject = "Each one's" if plural else "Its"
        return f"{subject} true rate is {event}, with at least {format_level(certainty)} certainty."

    def _explain_interval_mismatches(self) -> list[str]:
        """Explain each group whose verdict disagrees with whether its interval has the bound."""
        options = self._options
        assert options.certainty
        is_crossing = group_findings.find_threshold_crossings(self._table)
        is_undecided = self._results["verdict"] == "undecided"
        interval_name = format_interval_name(options)
        sentences = []
        if (groups := self._to_group_mask(is_crossing & ~is_undecided)).any():
            error_probability = format_level(round(1 - options.certainty, 14))
            excluded_mass = (1 - options.level) / (1 if options.hdi else 2)
            sentences.append(
                f"The {interval_name} crosses the threshold for "
                f"{self._list_groups(groups, _MAX_EXPLANATION_NAMES)}, yet the verdict holds: it "
                f"allows a {error_probability} chance of being wrong, and the interval leaves out "
                f"only {format_level(round(excluded_mass, 14))} "
                f"{'in all' if options.hdi else 'at each end'}."
            )
        has_trials = self._results["n"] > 0
        if (groups := self._to_group_mask(~is_crossing & is_undecided & has_trials)).any():
            sentences.append(
                f"The {interval_name} is all on one side of the threshold for "
                f"{self._list_groups(groups, _MAX_EXPLANATION_NAMES)}, yet there is no verdict: "
                f"that needs the data to give {format_level(options.certainty)} certainty."
            )
        return sentences

    def _explain_pulled_rows(self) -> str:
        """State the default prior's pull on the most affected group, and name the others."""
        row, other_rows = int(self._pulled_rows[0]), self._pulled_rows[1:]
        is_in_headline = self._group_count == 1 or (
            not self._options.certainty and np.count_nonzero(self._results["n"]) == 1
        )
        sentences = [] if is_in_headline else [self._describe_observed_and_bound(row)]
        direction = "higher" if self._results["observed"][row] < 0.5 else "lower"
        sentences.append(
            f"The estimate, {self._format_rate('mean', row)}, is {direction} than observed because "
            "the uniform prior pulls it, by adding one success and one failure."
        )
        if self._table._counts.design_effect[row] >= group_findings.MIN_NOTABLE_DESIGN_EFFECT:
            sentences.append(self._explain_effective_trials(row))
        if len(other_rows):
            names = self._names.format_list(np.sort(other_rows), _MAX_EXPLANATION_NAMES)
            sentences.append(f"The prior also pulls the estimate for {names}.")
        return " ".join(sentences)

    def _explain_effective_trials(self, row: int) -> str:
        effective_n = self._results["n"][row] / self._results["design_effect"][row]
        return (
            "Trials that belong together tell less, so these count as only about "
            f"{rounding.format_number(effective_n, 2)} independent ones, and the prior weighs more "
            "against so few."
        )

    def _describe_observed_and_bound(self, row: int) -> str:
        """Give an observed rate near 0 with its upper bound, or one near 1 with its lower bound."""
        observed = self._format_observed(row)
        if self._group_count > 1:
            prefix = f"For {self._get_name(row)}, with an observed {observed},"
        else:
            prefix = f"The observed rate is {observed}, and"
        extreme, end = (
            ("high", "upper") if self._results["observed"][row] < 0.5 else ("low", "lower")
        )
        return (
            f"{prefix} the true rate could be as {extreme} as {self._format_rate(end, row)}, the "
            f"{end} end of its {format_interval_name(self._options)}."
        )

    def _describe_observed_range(self, rows: Ints) -> str:
        """Give the lowest and highest observed rate of `rows`."""
        if len(rows) == 1:
            return self._describe_observed_and_bound(int(rows[0]))
        min_row, max_row = self._find_extreme_rows("observed", rows)
        min_rate, max_rate = map(self._format_observed_rate, (min_row, max_row))
        groups = self._format_group_count(rows)
        if min_rate == max_rate:
            return f"The observed rate is {min_rate} in each of the {groups}."
        return (
            f"The observed rates of {groups} run from {min_rate} ({self._get_name(min_row)}) to "
            f"{max_rate} ({self._get_name(max_row)})."
        )

    def _format_group_count(self, rows: Ints) -> str:
        """Count `rows`, which are one prior's rows for the groups that have trials."""
        suffix = " with trials" if len(rows) < self._group_count else ""
        return pluralise(len(rows), "group") + suffix

    def _describe_mean_range(self, prefix: str, rows: Ints) -> str:
        """Give the lowest and highest mean of `rows`, or the mean and interval of a single row."""
        min_row, max_row = self._find_extreme_rows("mean", rows)
        min_mean, max_mean = self._format_rate("mean", min_row), self._format_rate("mean", max_row)
        if len(rows) == 1:
            subject = f" of {self._get_name(min_row)}" if self._group_count > 1 else ""
            interval = " to ".join(self._format_rate(end, min_row) for end in ("lower", "upper"))
            return (
                f"{prefix} true rate{subject} is about {min_mean} "
                f"({format_interval_name(self._options)} {interval}). The observed rate is "
                f"{self._format_observed(min_row)}."
            )
        groups = self._format_group_count(rows)
        if min_mean == max_mean:
            return f"{prefix} estimated rate is about {min_mean} in each of the {groups}."
        return (
            f"{prefix} estimated rates of {groups} run from {min_mean} ({self._get_name(min_row)}) "
            f"to {max_mean} ({self._get_name(max_row)})."
        )

    def _describe_probability_range(self, rows: Ints) -> list[str]:
        """Give the lowest and highest probability of the threshold in `rows`, if there is one."""
        if not self._options.bounds:
            return []
        min_row, max_row = self._find_extreme_rows("prob", rows)
        cutoffs = get_verdict_cutoffs(self._options)
        min_text = rounding.format_percent_probability(self._results["prob"][min_row], cutoffs)
        max_text = rounding.format_percent_probability(self._results["prob"][max_row], cutoffs)
        event = describe_rate_bounds(self._options.bounds, self._units)
        prefix = f"The chance that the true rate is {event}"
        if min_text == max_text:
            return [f"{prefix} is {min_text}{' for each' if len(rows) > 1 else ''}."]
        return [
            f"{prefix} runs from {min_text} ({self._get_name(min_row)}) to {max_text} "
            f"({self._get_name(max_row)})."
        ]

    def _find_extreme_rows(self, column: str, rows: Ints) -> tuple[int, int]:
        """Return those of `rows` with the minimum and the maximum of `column`."""
        values = self._results[column][rows]
        return int(rows[values.argmin()]), int(rows[values.argmax()])

    @cached_property
    def _names(self) -> GroupNames:
        return GroupNames(self._table._counts)

    def _get_name(self, row: int) -> str:
        return self._names[row // self._table._rows_per_group]

    def _list_groups(self, group_mask: Bools, max_count: int) -> str:
        return self._names.format_list(np.flatnonzero(group_mask), max_count)

    def _to_group_mask(self, row_mask: Bools) -> Bools:
        """Return a mask of the groups with any row in `row_mask`."""
        return np.asarray(row_mask.reshape(-1, self._table._rows_per_group).any(axis=1))

    def _format_rate(self, column: str, row: int) -> str:
        """Format the rate in `column` to the digits that the row's sd supports."""
        value, sd = self._results[column][row], self._results["sd"][row]
        return self._units.format_rate(value, sd, get_finite_bounds(self._options.bounds))

    def _format_observed(self, row: int) -> str:
        """Format the observed rate and its counts, as in "0.700 (7 of 10)"."""
        k, n = self._results["k"][row], self._results["n"][row]
        return f"{self._format_observed_rate(row)} ({k:,} of {n:,})"

    def _format_observed_rate(self, row: int) -> str:
        rate = self._results["observed"][row]
        sd = rounding.get_observed_rate_sd(rate, self._results["sd"][row])
        return self._units.format_rate(rate, sd, get_finite_bounds(self._options.bounds))


def _format_verdict_counts(verdicts: NDArray[Any]) -> str:
    """Count `verdicts`, as in "7 pass, 1 fails and 4 need more data"."""
    clauses = []
    for verdict in VERDICTS:
        if count := int((verdicts == verdict).sum()):
            clauses.append(f"{count:,} {get_verdict_verb(verdict, plural=count > 1)}")
        elif verdict == "pass":
            clauses.append("none passes")
    return join_with_and(clauses)


def _describe_complement(bounds: Bounds, units: Units) -> str:
    """Describe the rates outside `bounds`.

    >>> _describe_complement(Bounds(0.2, 0.4, includes_upper=False), Units())
    'below 0.2 or at least 0.4'
    """
    below = Bounds(upper=bounds.lower, includes_upper=not bounds.includes_lower)
    above = Bounds(lower=bounds.upper, includes_lower=not bounds.includes_upper)
    return " or ".join(filter(None, (describe_rate_bounds(tail, units) for tail in (below, above))))
