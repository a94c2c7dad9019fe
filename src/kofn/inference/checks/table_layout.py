"""The entry points of the checks for rows that repeat trials, or that make the wrong arms."""

from kofn.aggregation.groups.group_sums import GroupSums
from kofn.aggregation.rows.first_pass import CheckedRows
from kofn.core.diagnostics import Diagnostic
from kofn.inference.checks.cumulative_counts import check_cumulative_counts
from kofn.inference.checks.duplicate_rows import check_duplicate_rows
from kofn.inference.checks.rows_as_arms import check_rows_as_arms
from kofn.inference.checks.unequal_attempts import check_unequal_attempts


def check_repeated_trials(checked: CheckedRows) -> list[Diagnostic]:
    """Run the checks for trials that are counted more than once, which affect any analysis."""
    return [*check_duplicate_rows(checked), *check_cumulative_counts(checked)]


def check_arm_layout(checked: CheckedRows, groups: GroupSums) -> tuple[Diagnostic, ...]:
    """Run the checks that need the rows, but that only `compare` reports."""
    if not checked.reader.options.may_be_compared:
        return ()
    return (*check_rows_as_arms(checked), *check_unequal_attempts(checked, groups))
