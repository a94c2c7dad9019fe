"""The checks for rows that repeat a subject, and so may not be independent trials."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from kofn.aggregation.counts import Breakdown
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.messages import quote_value
from kofn.inference.checks import column_structure
from kofn.inference.checks.fixes import make_independence_fix, make_within_fix
from kofn.inference.checks.identifier_correlation import (
    compute_cross_group_p_value,
    detect_design_effect,
    sum_cells_by_arm,
)
from kofn.inference.checks.second_rows import check_second_rows
from kofn.inference.checks.value_interaction import MIN_SUBJECT_COUNT, detect_interaction
from kofn.numerics.arrays import Floats, Ints
from kofn.readers.column_hints import is_identifier

MIN_SAMPLED_IDENTIFIERS = 100
"""With fewer distinct values, a sample of identifiers says less than a sample of trials."""

# Lenient, since values that stay within one arm already show that subjects are repeated. A few
# subjects need the higher level, to keep false winners between equal arms near 7%.
_CONFINED_P_VALUE = 0.05
_FEW_CONFINED_P_VALUE = 0.1
_MIN_SUBJECT_CORRELATION = 0.05  # for values that are confined by only one of the `by` columns
_MIN_CONFINED_TRIAL_FRACTION = 0.5  # below this, the values may be the tails of a measurement
_MIN_CONFINED_ROW_FRACTION = 0.8  # likewise for rows of counts, whose other counts repeat by chance
_MIN_TREND_VALUES = 10  # of a column beside counts, for a trend to show that it is a count too
_MIN_TREND_FRACTION = 0.5
_MAX_RESTATED_DISPERSION = 0.1  # of the binomial variance, among rows that restate one rate
_MIN_SHARED_FRACTION = 0.5  # of the identifiers, for the arms to count as sharing them
_PAIRING_P_VALUE = 0.01  # lenient, since it only adds a fix
_MIN_ROWS_PER_IDENTIFIER = 1.2  # on average; fewer repeats are not worth a note


class IdentifierSample(NamedTuple):
    """The counts by a column that may identify subjects, in a sample of the rows.

    Attributes:
        cells: The counts by group and value.
        trial_step: The sample has one trial in this many; 1 if it has all rows of its values.
        row_counts: How many identical rows of counts each cell sums, or None for single trials.
    """

    cells: Breakdown
    trial_step: int
    row_counts: Floats | None

    @property
    def cell_sizes(self) -> Floats:
        """The number of rows in each cell."""
        return self.cells.n if self.row_counts is None else self.row_counts


class SubjectContext(NamedTuple):
    """The groups that the samples are checked against.

    Attributes:
        arm_by_group: The arm of each group, numbered from 0.
        levels_by_group: If several columns name the arms, each group's level of each of them.
        unit: The present `unit` column, whose values are then the trials.
        within: The present stratum columns.
        has_matched_rows: Whether the arms are columns of outcomes, which `compare` pairs by row.
    """

    arm_by_group: Ints
    levels_by_group: Sequence[Ints] = ()
    unit: str | None = None
    within: Sequence[str] = ()
    has_matched_rows: bool = False

    @property
    def has_arms(self) -> bool:
        """Whether there are several arms."""
        return bool(self.arm_by_group.any())


def check_repeated_subjects(
    samples: Sequence[IdentifierSample], context: SubjectContext
) -> list[Diagnostic]:
    """Diagnose the column that most clearly holds repeated subjects, if any does.

    With arms, the names of the columns play no part. A column whose repeats are independent is a
    false alarm in up to 5% of tables if its values stay within one arm (10% for fewer than 15
    values), and otherwise in under 0.5%. A column without repeats never is.

    Args:
        samples: One or more for each column. Its first significant one gives its design effect.
        context: The groups.

    Returns:
        "repeated-subjects", or else the note "repeated-identifier" for uncorrelated repeats.
    """
    complete_samples = [
        sample
        for sample in samples
        if sample.trial_step == 1 and sample.row_counts is None and context.unit is None
    ]
    for sample in complete_samples:
        if diagnostics := check_second_rows(sum_cells_by_arm(sample.cells, context.arm_by_group)):
            return diagnostics
    if context.has_arms:
        diagnostics = _diagnose_largest(samples, context, _detect_confined_subjects)
        diagnostics = diagnostics or _diagnose_largest(samples, context, _detect_shared_subjects)
    else:
        diagnostics = check_named_subjects(samples, context)
    return diagnostics or _check_repeated_identifier(complete_samples, context)


def check_named_subjects(
    samples: Sequence[IdentifierSample], context: SubjectContext
) -> list[Diagnostic]:
    """Diagnose a column that is named like an identifier, and makes a group's own rate uncertain.

    For one rate, only its name tells a sampled subject from a covariate. The false-alarm rate is
    at most 0.002 for each such column.
    """
    named_samples = (sample for sample in samples if is_identifier(sample.cells.column))
    return _diagnose_largest(named_samples, context, _detect_correlation)


def _diagnose_largest(
    samples: Iterable[IdentifierSample],
    context: SubjectContext,
    detect: Callable[[IdentifierSample, SubjectContext], float],
) -> list[Diagnostic]:
    """Diagnose the column for which `detect` gives the largest design effect, if that exceeds 1."""
    detections: dict[str, tuple[float, Breakdown]] = {}
    for sample in samples:
        column = sample.cells.column
        if column not in detections and (design_effect := detect(sample, context)) > 1:
            detections[column] = design_effect, sample.cells
    if not detections:
        return []
    design_effect, cells = max(detections.values(), key=lambda detection: detection[0])
    return [
        Diagnostic(
            "repeated-subjects",
            f"{'Units' if context.unit else 'Rows'} with the same {quote_value(cells.column)} have "
            "correlated outcomes, so they are not independent trials. Allowing for that makes an "
            f"interval about {math.sqrt(design_effect):,.1f} times as wide.",
            fixes=_make_fixes(sum_cells_by_arm(cells, context.arm_by_group), context),
            column=cells.column,
            values=[design_effect],
        )
    ]


def _detect_correlation(sample: IdentifierSample, context: SubjectContext) -> float:
    cells, trial_step, row_counts = sample
    return detect_design_effect(cells, context.arm_by_group, trial_step, row_counts)


def _detect_confined_subjects(sample: IdentifierSample, context: SubjectContext) -> float:
    """Return the design effect of the values that stay within one arm, or 1 if it is negligible.

    Other values, such as one id for all guests, count as independent trials.
    """
    cells, trial_step, row_counts = sample
    for arm_by_group in (context.arm_by_group, *context.levels_by_group):
        confinement = column_structure.find_confined_values(
            cells.value_index, arm_by_group[cells.group_index], sample.cell_sizes
        )
        if confinement is None or _may_record_outcome(sample, confinement[1]):
            continue
        is_numerous = confinement[0].sum() >= MIN_SUBJECT_COUNT
        design_effect = detect_design_effect(
            cells,
            context.arm_by_group,
            trial_step,
            row_counts,
            is_subject=confinement[0],
            p_value=_CONFINED_P_VALUE if is_numerous else _FEW_CONFINED_P_VALUE,
        )
        if arm_by_group is context.arm_by_group:
            return design_effect
        # One `by` column may be a segment, such as the platform, that confines its own covariates.
        mean_size = trial_step * float(sample.cell_sizes.mean())
        if is_numerous and design_effect - 1 >= _MIN_SUBJECT_CORRELATION * mean_size:
            return design_effect
    return 1.0


def _may_record_outcome(sample: IdentifierSample, confined_fraction: float) -> bool:
    """Return whether values are confined only because the arms differ in what they measure."""
    cells, _, row_counts = sample
    if row_counts is None:
        is_partial = confined_fraction < _MIN_CONFINED_TRIAL_FRACTION
        return is_partial and column_structure.is_measurement(cells)
    if confined_fraction < _MIN_CONFINED_ROW_FRACTION or _restates_rate(cells, row_counts):
        return True
    has_many_numbers = cells.is_numeric and int(cells.value_index.max()) + 1 >= _MIN_TREND_VALUES
    return (
        has_many_numbers and column_structure.compute_trend_fraction(cells) >= _MIN_TREND_FRACTION
    )


def _restates_rate(cells: Breakdown, row_counts: Floats) -> bool:
    """Return whether rows of counts with one value agree too well for chance, as percentages do."""
    index = cells.value_index
    rates: Floats = (np.bincount(index, cells.k) / np.bincount(index, cells.n))[index]
    squares = float(((cells.k - rates * cells.n) ** 2 / cells.n).sum())
    df_by_cell: Floats = row_counts * (1 - 1 / np.bincount(index, row_counts)[index])
    return squares < _MAX_RESTATED_DISPERSION * float(df_by_cell @ (rates * (1 - rates)))


def _detect_shared_subjects(sample: IdentifierSample, context: SubjectContext) -> float:
    """Return the design effect of a difference, for values that have their own rate in each arm."""
    if sample.row_counts is not None:  # see `check_row_overdispersion`
        return 1.0
    return detect_interaction(sample.cells, context.arm_by_group, context.has_matched_rows)


def _check_repeated_identifier(
    samples: Sequence[IdentifierSample], context: SubjectContext
) -> list[Diagnostic]:
    """Diagnose the first column of subjects with many repeats, correlated or not.

    Uncorrelated repeats leave the interval right, but the user may have meant to count units.
    """
    for sample in samples:
        cells = sum_cells_by_arm(sample.cells, context.arm_by_group)
        if len(cells.n) < MIN_SAMPLED_IDENTIFIERS:
            continue
        if (mean_rows := float(cells.n.mean())) < _MIN_ROWS_PER_IDENTIFIER:
            continue
        if context.has_arms:
            confinement = column_structure.find_confined_values(
                cells.value_index, cells.group_index, cells.n
            )
            is_subject = confinement is not None and confinement[1] >= _MIN_CONFINED_ROW_FRACTION
        else:
            is_subject = is_identifier(cells.column)
        if is_subject:
            return [
                Diagnostic(
                    "repeated-identifier",
                    f"Each row is a trial, though a {quote_value(cells.column)} has about "
                    f"{mean_rows:,.1f} of them.",
                    fixes=[Fix("Count each once", "tally", {"unit": cells.column})],
                    column=cells.column,
                    values=[mean_rows],
                )
            ]
    return []


def _make_fixes(cells: Breakdown, context: SubjectContext) -> list[Fix]:
    """Return a fix for each reading of the identifier. `cells` are by arm and value."""
    column, fixes = cells.column, []
    is_in_several_arms = np.bincount(cells.value_index) > 1
    is_shared = is_in_several_arms.mean() > _MIN_SHARED_FRACTION
    if is_shared and compute_cross_group_p_value(cells) < _PAIRING_P_VALUE:
        description = "Compare the groups on the values that they share"
        fixes.append(make_within_fix(description, context.within, column))
    if not context.unit:
        description = "Count each once, as a success if any of its rows is"
        fixes.append(Fix(description, "tally", {"unit": column}))
    fixes.append(
        Fix("Keep every trial, and allow for the correlation", "tally", {"cluster": column})
    )
    return [*fixes, make_independence_fix("Treat every trial as independent")]
