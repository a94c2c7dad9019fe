"""The failures of the checks that `tally` ran on behalf of `compare`."""

from kofn.aggregation.counts import Counts
from kofn.core.diagnostics import Diagnostic
from kofn.core.errors import InputError
from kofn.core.ignore import STATISTICAL_CHECKS
from kofn.inference.checks.context import CheckContext


def require_arm_layout(counts: Counts) -> None:
    """Raise `InputError` if the groups of `counts` are not arms, which `ignore` can't dismiss."""
    diagnostics = counts._structure.arm_layout_diagnostics
    if errors := [item for item in diagnostics if item.code not in STATISTICAL_CHECKS]:
        raise InputError.from_diagnostics(errors)


def report_arm_layout(context: CheckContext) -> list[Diagnostic]:
    """Return the stored failures of statistical checks, once `require_arm_layout` has passed."""
    return list(context.structure.arm_layout_diagnostics)
