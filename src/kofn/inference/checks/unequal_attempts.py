"""The check that, under `unit`, no arm's units have more attempts at a success."""

import math
from collections.abc import Sequence

import numpy as np

from kofn.aggregation.attempts import ArmAttempts, count_attempts
from kofn.aggregation.groups.group_sums import GroupSums
from kofn.aggregation.options import to_option_value
from kofn.aggregation.rows.first_pass import CheckedRows
from kofn.aggregation.rows.reader import RowReader
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.messages import quote_value
from kofn.numerics.arrays import Bools, Floats

_MIN_UNIT_COUNT = 5  # in an arm; fewer could have equal attempts by chance
_MIN_MODAL_FRACTION = 0.8  # of an arm's units; a few may have lost an attempt, as to a timeout
_MIN_Z_SCORE = 3.29  # a two-sided p-value of 0.001


def check_unequal_attempts(checked: CheckedRows, groups: GroupSums) -> list[Diagnostic]:
    """Diagnose arms whose units were given different numbers of attempts.

    Under 1% of simulated event logs fail, whether the treatment or the outcome adds events.
    `find_unequal_arms` has the rule.
    """
    reader, arms = checked.reader, count_attempts(checked, groups)
    shared_count, unit_count = groups.unit_counts
    is_paired = 2 * shared_count > unit_count
    if groups.unit is None or not (extremes := find_unequal_arms(arms, is_paired=is_paired)):
        return []
    (few_name, few), (many_name, many) = extremes
    message = (
        f"Each {quote_value(groups.unit)} has about {few:,.4g} attempts in {quote_value(few_name)} "
        f"and {many:,.4g} in {quote_value(many_name)}. A unit is a success if any attempt is, so "
        "more attempts alone raise an arm's rate."
    )
    dismissal = {"ignore": to_option_value([*reader.options.ignore, "unequal-attempts"])}
    fixes = [Fix("Keep the units, if the extra attempts are part of the arm", "tally", dismissal)]
    if not _stops_at_success(arms):  # stopping would weight the attempts by their outcomes
        fixes.insert(0, _make_attempt_rate_fix(reader, groups.unit, is_paired=is_paired))
    return [
        Diagnostic("unequal-attempts", message, fixes=fixes, column=groups.unit, values=[few, many])
    ]


def find_unequal_arms(arms: Sequence[ArmAttempts], *, is_paired: bool) -> list[tuple[str, float]]:
    """Return the name and attempts of the arms with the fewest and the most, if by design.

    In an event log, the number of rows varies by unit, and is a result. It is taken to be a design
    if nearly all of each arm's units have one number or, where the arms share their units, if both
    the attempts and the failed attempts differ at p < 0.001. If units stop at their first success,
    only those without one show how many attempts were allowed.
    """
    if not any(((arm.k > 0) & (arm.k < arm.n)).any() for arm in arms):
        return []  # a unit's rows all agree, so their number doesn't matter
    stops_at_success = _stops_at_success(arms)
    samples = [(arm, _select_units(arm, arm.k == 0) if stops_at_success else arm) for arm in arms]
    samples = [pair for pair in samples if pair[1].unit_count.sum() >= _MIN_UNIT_COUNT]
    if len(samples) < 2:
        return []
    samples.sort(key=lambda pair: _compute_mean(pair[1].n, pair[1].unit_count))
    (few_arm, few), (many_arm, many) = samples[0], samples[-1]
    few_limit, many_limit = _find_attempt_limit(few_arm, few), _find_attempt_limit(many_arm, many)
    if stops_at_success and not _has_early_success(many_arm, many):
        return []  # the one success is a final event, such as the last step of a funnel
    if few_limit and many_limit:
        return [(few.name, few_limit), (many.name, many_limit)] if few_limit < many_limit else []
    z_scores = (
        _compute_z_score(few.n, few.unit_count, many.n, many.unit_count),
        _compute_z_score(few.n - few.k, few.unit_count, many.n - many.k, many.unit_count),
    )
    if is_paired and min(z_scores) > _MIN_Z_SCORE:
        return [(arm.name, _compute_mean(arm.n, arm.unit_count)) for arm in (few, many)]
    return []


def _stops_at_success(arms: Sequence[ArmAttempts]) -> bool:
    return all(arm.k.max() <= 1 for arm in arms)


def _select_units(arm: ArmAttempts, is_selected: Bools) -> ArmAttempts:
    return ArmAttempts(
        arm.name, arm.k[is_selected], arm.n[is_selected], arm.unit_count[is_selected]
    )


def _has_early_success(arm: ArmAttempts, failures: ArmAttempts) -> bool:
    """Return whether the successful units of `arm` have fewer attempts than its `failures`."""
    successes = _select_units(arm, arm.k > 0)
    failure_mean = _compute_mean(failures.n, failures.unit_count)
    return len(successes.n) > 0 and _compute_mean(successes.n, successes.unit_count) < failure_mean


def _find_attempt_limit(arm: ArmAttempts, sample: ArmAttempts) -> float | None:
    """Return the attempts that nearly all of `sample` has, unless successes in `arm` add rows."""
    values, value_index = np.unique(sample.n, return_inverse=True)
    frequencies = np.bincount(value_index, sample.unit_count)
    mode = float(values[frequencies.argmax()])
    successes = _select_units(arm, arm.k > 0)
    within_count = successes.unit_count[successes.n <= mode].sum()
    is_fixed = frequencies.max() >= _MIN_MODAL_FRACTION * frequencies.sum()
    is_limit = within_count >= _MIN_MODAL_FRACTION * successes.unit_count.sum()
    return mode if is_fixed and is_limit else None


def _compute_mean(values: Floats, frequencies: Floats) -> float:
    return float(values @ frequencies / frequencies.sum())


def _compute_z_score(
    first: Floats, first_frequencies: Floats, second: Floats, second_frequencies: Floats
) -> float:
    """Return Welch's statistic for the mean of `second` minus that of `first`."""
    means, variance = [], 0.0
    for values, frequencies in ((first, first_frequencies), (second, second_frequencies)):
        means.append(_compute_mean(values, frequencies))
        variance += _compute_mean((values - means[-1]) ** 2, frequencies) / (frequencies.sum() - 1)
    return (means[1] - means[0]) / math.sqrt(max(variance, math.ulp(0)))


def _make_attempt_rate_fix(reader: RowReader, unit_name: str, *, is_paired: bool) -> Fix:
    """Create the fix that counts every attempt, with the units as strata or as clusters."""
    options: dict[str, object] = {"unit": None}
    if reader.unit not in reader.within:
        if is_paired:
            options["within"] = to_option_value([*reader.options.within, unit_name])
        elif reader.cluster is None:
            options["cluster"] = unit_name
    if reader.options.rows == "sum":
        options["rows"] = None
    return Fix("Compare the success rate of a single attempt", "tally", options)
