"""The check for arms that are named by several columns, which are often treatments and strata."""

from collections.abc import Sequence

import numpy as np

from kofn.aggregation.options import COLUMN_LABEL, to_option_value
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.messages import quote_value
from kofn.inference.checks.context import CheckContext
from kofn.inference.comparisons.arm_counts import number_labels
from kofn.inference.comparisons.names import CONTROL_NAMES


def check_combined_arms(context: CheckContext) -> list[Diagnostic]:
    """Diagnose arms that are combinations of the values of two or more varying columns.

    Each column is offered as the arm, with the others as strata, unless some column has a control.
    """
    varying_columns = list_varying_arm_columns(context)
    if len(varying_columns) < 2:
        return []
    control_columns = [
        name
        for name in varying_columns
        if any(text.strip().casefold() in CONTROL_NAMES for text in _get_texts(context, name))
    ]
    fixes = [
        fix
        for arm_column in control_columns or varying_columns
        for fix in _make_stratification_fixes(
            context, arm_column, [name for name in varying_columns if name != arm_column]
        )
    ]
    return [
        Diagnostic(
            "combined-arms",
            f"Each combination of {' and '.join(map(quote_value, varying_columns))} is an arm of "
            "its own, and all are set against one baseline.",
            fixes=fixes,
            values=varying_columns,
        )
    ]


def list_varying_arm_columns(context: CheckContext) -> list[str]:
    """Return the columns that name the arms and have more than one value."""
    return [name for name in context.arm_counts.arm_columns if len(_get_texts(context, name)) > 1]


def _get_texts(context: CheckContext, column: str) -> set[str]:
    return set(map(str, context.counts.labels[column].tolist()))


def _make_stratification_fixes(
    context: CheckContext, arm_column: str, stratum_columns: Sequence[str]
) -> list[Fix]:
    """Return the fix that moves `stratum_columns` to `within`, if a stratum has every arm."""
    counts = context.counts
    by = [name for name in context.arm_counts.arm_columns if name not in stratum_columns]
    within = [*counts.within, *stratum_columns]
    arm_index, stratum_index = number_labels(counts, by), number_labels(counts, within)
    arms_per_stratum = np.bincount(stratum_index[counts.n > 0], minlength=1)
    if arms_per_stratum.max() <= arm_index.max():
        return []
    description = (
        f"Compare the values of {quote_value(arm_column)} within each "
        f"{' and '.join(map(quote_value, stratum_columns))}"
    )
    if not context.structure.is_tallied:
        return [Fix(description, "Counts", {"within": to_option_value(within)})]
    if COLUMN_LABEL in stratum_columns:  # it is not an input column, so `within` can't name it
        return []
    options = {"by": to_option_value(by), "within": to_option_value(within)}
    return [Fix(description, "tally", options)]
