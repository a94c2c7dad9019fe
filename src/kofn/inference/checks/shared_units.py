"""The check that each unit belongs to one arm."""

from kofn.core import rounding
from kofn.core.diagnostics import Diagnostic
from kofn.core.messages import quote_value
from kofn.inference.checks.context import CheckContext
from kofn.inference.checks.fixes import make_independence_fix, make_within_fix

_MAX_SHARED_FRACTION = 0.1  # a few units in two arms, as after a cleared cookie, are normal


def check_shared_units(context: CheckContext) -> list[Diagnostic]:
    """Diagnose units that have rows in more than one arm, unless the arms are paired by them.

    Returns:
        "shared-units" if they exceed `_MAX_SHARED_FRACTION` and `rows` is not "sum", or else
        "units-counted-twice" if there are any.
    """
    structure, within = context.structure, context.counts.within
    if structure.shared_units is None:
        return []
    column, shared_count, total_count = structure.shared_units
    if not shared_count or column in within:
        return []
    percent = rounding.format_percent_probability(
        shared_count / total_count, [_MAX_SHARED_FRACTION], exact=True
    )
    finding = (
        f"Of the {total_count:,} values of {quote_value(column)}, {shared_count:,} ({percent}) "
        f"{'is' if shared_count == 1 else 'are'} in more than one arm"
    )
    values = shared_count, total_count
    if shared_count <= _MAX_SHARED_FRACTION * total_count or structure.row_mode == "sum":
        message = f"{finding}, and counted in each."
        return [Diagnostic("units-counted-twice", message, column=column, values=values)]
    message = (
        f"{finding}, so the arms are not independent samples. If each was meant to stay in one "
        "arm, check the assignment."
    )
    fixes = [
        make_within_fix("Pair the arms, if each unit was meant to try all of them", within, column),
        make_independence_fix("Count each unit in each of its arms", structure.cluster_column),
    ]
    return [Diagnostic("shared-units", message, fixes=fixes, column=column, values=values)]
