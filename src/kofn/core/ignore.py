"""The `ignore` option, which dismisses statistical checks by their codes."""

from collections.abc import Collection, Iterable

from kofn.core.diagnostics import Diagnostic
from kofn.core.errors import InputError
from kofn.core.options import to_tuple
from kofn.core.validation import check_choice

BLOCKING_CHECKS = (
    "allocation-drift",
    "cumulative-counts",
    "default-prior-sensitivity",
    "duplicate-rows",
    "overdispersed-rows",
    "repeated-subjects",
    "shared-units",
    "split-mismatch",
    "unequal-attempts",
    "unused-pairing",
    "unused-strata",
)
"""The codes of the statistical checks whose failure is an error."""

_WARNING_CHECKS = (
    "arms-not-concurrent",
    "available-strata",
    "cluster-not-paired",
    "combined-arms",
    "heterogeneous-strata",
    "prior-conflict",
    "repeated-identifier",
    "replicates-disagree",
    "shared-prior-conflict",
    "stratum-prior-sensitivity",
    "underdispersed-strata",
    "unequal-split",
    "units-counted-twice",
)

STATISTICAL_CHECKS = (*BLOCKING_CHECKS, *_WARNING_CHECKS)
"""The codes that `ignore` takes. Faults in the data or the options can't be dismissed."""

type Ignore = str | Iterable[str] | None


def parse_ignore(value: object, name: str = "ignore") -> tuple[str, ...]:
    """Return the codes in None, one code or a list, or raise if one is not a statistical check."""
    return tuple(check_choice(code, STATISTICAL_CHECKS, name) for code in to_tuple(value))


def dismiss_checks(diagnostics: Iterable[Diagnostic], ignore: Collection[str]) -> list[Diagnostic]:
    """Replace each diagnostic whose code is in `ignore` with a note that it was dismissed."""
    return [
        _record_dismissal(diagnostic) if diagnostic.code in ignore else diagnostic
        for diagnostic in diagnostics
    ]


def enforce_checks(
    diagnostics: Collection[Diagnostic], ignore: Collection[str]
) -> list[Diagnostic]:
    """Raise one `InputError` for the `diagnostics` of all blocking checks that are not in `ignore`.

    Returns:
        If there are none, `diagnostics` as notes, with those in `ignore` dismissed.
    """
    notes = dismiss_checks(diagnostics, ignore)
    if failures := [note for note in notes if note.code in BLOCKING_CHECKS]:
        raise InputError.from_diagnostics(failures)
    return notes


def _record_dismissal(diagnostic: Diagnostic) -> Diagnostic:
    return Diagnostic(
        "check-ignored",
        t"The check {diagnostic.code} failed and was ignored on request: {diagnostic.message}",
        column=diagnostic.column,
        values=[diagnostic.code],
    )
