"""`Comparison`: each arm's probability of being best, and its contrasts with the baseline."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kofn.core import column_formats
from kofn.core.diagnostics import Diagnostic
from kofn.core.errors import InputError
from kofn.core.frozen import set_fields
from kofn.core.ignore import dismiss_checks
from kofn.core.messages import quote_value
from kofn.core.provenance import Provenance
from kofn.core.result import Result
from kofn.core.table import Table
from kofn.core.text import pluralise
from kofn.distributions.base import Distribution
from kofn.engine.verdicts import Verdicts, classify_probabilities
from kofn.inference.checks.prior_conflict import check_prior_conflict
from kofn.inference.checks.prior_sensitivity import check_prior_sensitivity
from kofn.inference.comparisons.arms import Arms, BestAndLoss, CountedArms
from kofn.inference.comparisons.names import find_arm, format_arm_name
from kofn.inference.comparisons.options import ComparisonOptions, diagnose_threshold_direction
from kofn.inference.comparisons.verdicts import compute_contrast_verdicts
from kofn.inference.contrast import Contrast, ContrastKind
from kofn.inference.withheld_verdicts import diagnose_withheld_verdicts
from kofn.numerics.arrays import Floats, Ints, ignore_float_errors


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """The result of `compare`. Each part is computed on first access."""

    _arms: Arms
    _options: ComparisonOptions
    _suspect_sizes: tuple[int, ...] = ()  # the arms' sizes, if they suggest a fault in the split

    def __post_init__(self) -> None:
        provenance = self._arms.provenance
        if self._options.ignore:
            notes = dismiss_checks(provenance.diagnostics, self._options.ignore)
            provenance = Provenance(provenance.files, tuple(notes))
        set_fields(self, _provenance=provenance)

    @property
    def baseline(self) -> Any:
        """The name of the arm that the others are compared with."""
        return self._arms.names[self._arms.baseline_index]

    @property
    def lower_is_better(self) -> bool:
        """Whether the best arm is the one with the lowest rate."""
        return self._options.lower_is_better

    @property
    def arms(self) -> Mapping[Any, Distribution]:
        """Each arm's distribution, by name. With strata, all use the same stratum weights."""
        return frozendict(zip(self._arms.names, self._arms.distributions, strict=True))

    @property
    def prob_best(self) -> dict[Any, float]:
        """Each arm's probability of being best. Ties between point masses are split evenly."""
        return dict(zip(self._arms.names, self._best_and_loss.prob_best, strict=True))

    @property
    def expected_loss(self) -> dict[Any, float]:
        """For each arm, the expected distance from its rate to the best arm's."""
        return dict(zip(self._arms.names, self._best_and_loss.expected_loss, strict=True))

    @property
    def strata(self) -> Mapping[Any, Comparison]:
        """Each stratum's own comparison, created on lookup. Empty without `within`."""
        return _StratumComparisons(self._arms, self._options)

    def difference(self, arm: object = None) -> Contrast:
        """Return the rate of `arm` minus the baseline's. With two arms, `arm` may be omitted."""
        return self._make_contrast(arm, "difference")

    def ratio(self, arm: object = None) -> Contrast:
        """Return the rate of `arm` over the baseline's."""
        return self._make_contrast(arm, "ratio")

    def lift(self, arm: object = None) -> Contrast:
        """Return the ratio minus 1, so that 0.1 is a rate 10% above the baseline's."""
        return self._make_contrast(arm, "lift")

    def odds_ratio(self, arm: object = None) -> Contrast:
        """Return the odds of `arm` over the baseline's."""
        return self._make_contrast(arm, "odds ratio")

    def table(self) -> Table:
        """Return a row for each arm. A tie doesn't beat the baseline, whose contrasts are NaN."""
        return self._table

    def _diagnose(self) -> list[Diagnostic]:
        diagnostics = [
            *self._prior_sensitivity,
            *self._arms.diagnose_strata(),
            *self._diagnose_withheld_verdicts(),
            *diagnose_threshold_direction(self._options),
            *check_prior_conflict(self._arms),
        ]
        return dismiss_checks(diagnostics, self._options.ignore)

    def _diagnose_withheld_verdicts(self) -> list[Diagnostic]:
        if self._verdicts is None or not len(self._verdicts.withheld):
            return []
        indices = [self._arms.treatment_indices[position] for position in self._verdicts.withheld]
        names = [format_arm_name(self._arms.names[index]) for index in indices]
        return [diagnose_withheld_verdicts(names, len(names), "arm")]

    @cached_property
    def _prior_sensitivity(self) -> list[Diagnostic]:
        """The diagnostic that the default prior decides which arm is best; empty if it doesn't."""
        return check_prior_sensitivity(self._arms, self.lower_is_better)

    @property
    def _best_and_loss(self) -> BestAndLoss:
        return self._arms.compute_best_and_loss(self.lower_is_better)

    @cached_property
    def _contrast_columns(self) -> dict[str, Floats]:
        """The contrasts with the baseline, with a row for each treatment arm."""
        arms, prob_beats_baseline = self._arms, None
        are_betas = all(arm._beta_shapes for arm in arms.distributions)
        if len(arms.names) == 2 and are_betas and not arms.is_matched:  # it is the same integral
            prob_beats_baseline = np.take(self._best_and_loss.prob_best, arms.treatment_indices)
        treatments, baselines = arms.get_pairs(arms.treatment_indices, arms.baseline_index)
        return self._options.compute_columns(treatments, baselines, prob_beats_baseline)

    @cached_property
    def _verdicts(self) -> Verdicts | None:
        """The verdicts on the treatment arms, or None without `certainty`."""
        options = self._options
        bounds, certainty = options.summary.bounds, options.summary.certainty
        if not certainty:
            return None
        if self._suspect_sizes:
            labels = np.full(len(self._arms.treatment_indices), "undecided", dtype=object)
            return Verdicts(labels, np.empty(0, dtype=np.int64))
        prob = self._contrast_columns["prob" if bounds else "prob_beats_baseline"]
        bounds = bounds or options.superiority_bounds
        return compute_contrast_verdicts(prob, self._arms, options.kind, bounds, certainty)

    @cached_property
    def _winner_index(self) -> int | None:
        """The arm that is best with `winner_probability`, unless its verdict is withheld."""
        prob_best = self._best_and_loss.prob_best
        leader = prob_best.index(max(prob_best))
        (label,) = classify_probabilities(prob_best[leader], self._options.winner_probability)
        if label != "pass" or self._suspect_sizes:
            return None
        if self._verdicts is None or self._options.summary.bounds:
            return leader
        verdict_by_arm = dict(zip(self._arms.treatment_indices, self._verdicts.labels, strict=True))
        if leader in verdict_by_arm:
            return leader if verdict_by_arm[leader] == "pass" else None
        return leader if set(verdict_by_arm.values()) == {"fail"} else None

    @cached_property
    @ignore_float_errors
    def _table(self) -> Table:
        contrast_columns = self._contrast_columns  # first, since it checks the work budget
        arms = self._arms
        names = list(map(format_arm_name, arms.names))
        columns: dict[str, Any] = {"arm": np.array(names, dtype=object)}
        if observed := arms.observed:
            k, n = observed
            columns |= {"k": k, "n": n, "observed": k / n}
        columns["mean"] = [arm.mean() for arm in arms.distributions]
        columns["prob_best"], columns["expected_loss"] = self._best_and_loss
        for name, values in contrast_columns.items():
            columns[name] = np.insert(values, arms.baseline_index, np.nan)
        if self._verdicts is not None:
            no_verdict = np.array(None)
            columns["verdict"] = np.insert(self._verdicts.labels, arms.baseline_index, no_verdict)

        sd_by_name = frozendict(
            (name, arm.std()) for name, arm in zip(names, arms.distributions, strict=True)
        )
        sd_lookup = column_formats.SdLookup("arm", sd_by_name)
        formats = self._options.make_formats()
        formats |= column_formats.make_number_formats("expected_loss", digits=3)
        formats |= column_formats.make_rate_formats("observed", "mean", spread=sd_lookup)
        return Table(
            columns, formats=formats, diagnostics=self.diagnostics, files=self._provenance.files
        )

    def _make_contrast(self, arm: object, kind: ContrastKind) -> Contrast:
        """Return the contrast of the arm named `arm`, or for None of the only treatment arm."""
        names = self._arms.names
        treatment_names = [names[index] for index in self._arms.treatment_indices]
        example = quote_value(treatment_names[0])
        is_omitted = arm is None and None not in treatment_names  # a missing label is named None
        if is_omitted and len(treatment_names) > 1:
            raise InputError(
                "missing-option",
                f"There are {len(names):,} arms, so arm must name one, such as {example}.",
            )
        name = treatment_names[0] if is_omitted else find_arm(arm, names, "arm")
        if name == self.baseline:
            raise InputError(
                "invalid-choice",
                f"{quote_value(name)} is the baseline. Name another arm, such as {example}.",
                values=[format_arm_name(name)],
            )
        (treatment,), (baseline,) = self._arms.get_pairs(
            [names.index(name)], self._arms.baseline_index
        )
        return Contrast(treatment, baseline, kind)


@dataclass(frozen=True, eq=False, repr=False)
class _StratumComparisons(Mapping[Any, Comparison]):
    """A mapping from each stratum that has every arm to its comparison, created on lookup."""

    _arms: Arms
    _options: ComparisonOptions

    @property
    def _rows_by_stratum(self) -> Mapping[Any, Ints]:
        return self._arms.arm_counts.rows_by_stratum if isinstance(self._arms, CountedArms) else {}

    def __len__(self) -> int:
        return len(self._rows_by_stratum)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._rows_by_stratum)

    def __getitem__(self, key: Any) -> Comparison:
        if key not in self._rows_by_stratum:  # a file's labels are text, so 7 also finds "7"
            text = format_arm_name(key)
            key = next((stratum for stratum in self if format_arm_name(stratum) == text), key)
        if key not in self._rows_by_stratum:
            hint = f"The first is {quote_value(next(iter(self)))}" if self else "There are none"
            raise KeyError(f"{quote_value(key)} is not a stratum that has every arm. {hint}.")
        assert isinstance(self._arms, CountedArms)
        return Comparison(self._arms.select_stratum(key), self._options)

    def __repr__(self) -> str:
        return f"<{pluralise(len(self), 'comparison')}, one for each stratum>"
