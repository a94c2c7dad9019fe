"""The options of a comparison, and the contrast columns that they select."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from kofn.core import column_formats, validation
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.intervals import get_equal_tailed_levels
from kofn.core.messages import Option
from kofn.distributions.base import Distribution
from kofn.engine.summary_options import Bounds, SummaryOptions, Threshold, parse_bounds
from kofn.inference.contrast import ContrastBatch, ContrastKind
from kofn.numerics.arrays import Floats

CONTRAST_SUFFIXES = "", "_lower", "_upper"
"""The suffixes of a contrast's name in the columns of its median and its interval."""

_TABULATED_KINDS: tuple[ContrastKind, ...] = "difference", "ratio"
_DEFAULT_WINNER_PROBABILITY = 0.95  # two equal arms then have a winner in 10% of tests
_MIN_PROBABILITY = 1e-10  # the accuracy of the integrals; less is displayed as a bound


class ComparisonOptions(NamedTuple):
    """The validated options of `compare`.

    Attributes:
        summary: The level, the certainty, and the bounds on the difference or the lift.
        lower_is_better: Whether the best arm has the lowest rate.
        relative: Whether the bounds are on the lift.
        ignore: The codes of the dismissed checks, including those that the counts carry.
    """

    summary: SummaryOptions
    lower_is_better: bool
    relative: bool
    ignore: tuple[str, ...] = ()

    @classmethod
    def from_keywords(
        cls,
        level: float,
        threshold: Threshold,
        certainty: float | None,
        lower_is_better: bool,
        relative: bool,
        ignore: tuple[str, ...] = (),
    ) -> Self:
        """Validate the keywords of `compare`. `ignore` is already parsed."""
        bounds = parse_bounds(threshold, _check_lift if relative else _check_difference)
        certainty = None if certainty is None else validation.check_certainty(certainty)
        summary = SummaryOptions(validation.check_level(level), bounds=bounds, certainty=certainty)
        return cls(summary, bool(lower_is_better), bool(relative), ignore)

    @property
    def kind(self) -> ContrastKind:
        """The contrast that the threshold applies to."""
        return "lift" if self.relative else "difference"

    @property
    def superiority_bounds(self) -> Bounds:
        """The range of differences in which an arm beats the baseline."""
        if self.lower_is_better:
            return Bounds(upper=0, includes_upper=False)
        return Bounds(lower=0, includes_lower=False)

    @property
    def margins(self) -> list[float]:
        """The finite ends of a threshold on the difference, which rounding must not reach."""
        bounds = None if self.relative else self.summary.bounds
        return [end for end in (bounds.lower, bounds.upper) if np.isfinite(end)] if bounds else []

    @property
    def winner_probability(self) -> float:
        """The probability of being best from which the report names a winner."""
        return self.summary.certainty or _DEFAULT_WINNER_PROBABILITY

    @property
    def verdict_thresholds(self) -> list[float]:
        """The probabilities at which a verdict changes, which rounding must not reach."""
        certainty = self.summary.certainty
        return [certainty, 1 - certainty] if certainty else []

    def compute_columns(
        self,
        arms: Sequence[Distribution],
        baselines: Sequence[Distribution],
        prob_beats_baseline: Floats | None = None,
    ) -> dict[str, Floats]:
        """Compute the contrast columns, with a row for each pair of `arms` and `baselines`.

        `prob_beats_baseline` is the first column, if the caller has already computed it.
        """
        differences = ContrastBatch(arms, baselines, "difference")
        levels = np.array([0.5, *get_equal_tailed_levels(self.summary.level)])
        columns: dict[str, Floats] = {}
        for kind in _TABULATED_KINDS:
            quantiles = differences.to_kind(kind).compute_quantiles(levels)
            for suffix, values in zip(CONTRAST_SUFFIXES, quantiles.T, strict=True):
                columns[kind + suffix] = values
        if prob_beats_baseline is None:  # after the quantiles, which check the work budget
            prob_beats_baseline = differences.compute_probability(self.superiority_bounds)
        columns = {"prob_beats_baseline": prob_beats_baseline} | columns
        if self.summary.bounds:
            columns["prob"] = differences.to_kind(self.kind).compute_probability(
                self.summary.bounds
            )
        return columns

    def make_formats(self) -> dict[str, column_formats.ColumnFormat]:
        """Return the display formats of the probabilities, differences and ratios."""
        formats = column_formats.make_probability_formats(
            "prob_best",
            "prob_beats_baseline",
            "prob",
            floor=_MIN_PROBABILITY,
            thresholds=self.verdict_thresholds,
        )
        for kind in _TABULATED_KINDS:
            median, lower, upper = (kind + suffix for suffix in CONTRAST_SUFFIXES)
            formats |= column_formats.make_estimate_formats(
                median, lower, upper, spread=(lower, upper)
            )
        return formats


def diagnose_threshold_direction(options: ComparisonOptions) -> list[Diagnostic]:
    """Return a note if the threshold has only an upper bound, but a higher rate is better."""
    bounds = options.summary.bounds
    if not bounds or bounds.lower != -np.inf or options.lower_is_better:
        return []
    message = 'The threshold asks for a low rate, yet "best" here means the highest rate.'
    fix = Fix("Take the lowest rate as best", "compare", {"lower_is_better": True})
    return [Diagnostic("threshold-direction", message, fixes=[fix])]


def _check_difference(value: object, name: str) -> float:
    """Check that the threshold `name` is a difference of rates, in [−1, 1]."""
    difference = validation.check_number(value, name)
    if abs(difference) > 1:
        fixes = _make_percentage_fixes(name, difference, "percentage points")
        if difference > 0:
            fixes.append(Fix("Read it as a lift", "compare", {"relative": True}))
        raise InputError(
            "out-of-range",
            t"{Option(name)} is a difference of rates, so it must be from -1 to 1, "
            t"not {difference:g}.",
            fixes=fixes,
            values=[difference],
        )
    return difference


def _check_lift(value: object, name: str) -> float:
    """Check that the threshold `name` is a lift, which is at least −1."""
    lift = validation.check_number(value, name)
    if lift < -1:
        raise InputError(
            "out-of-range",
            t"{Option(name)} is a lift, so it must be at least -1, not {lift:g}.",
            fixes=_make_percentage_fixes(name, lift, "percent"),
            values=[lift],
        )
    return lift


def _make_percentage_fixes(name: str, value: float, unit: str) -> list[Fix]:
    """Return the fix that divides the threshold `name` by 100, if that puts it in [−1, 1]."""
    if abs(value) > 100:
        return []
    return [Fix(f"Read it as {value:g} {unit}", "compare", {name: float(f"{value / 100:.15g}")})]
