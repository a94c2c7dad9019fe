"""The combined notes on several posteriors that are shown together."""

from collections.abc import Sequence

from kofn.core.diagnostics import Diagnostic
from kofn.distributions.base import Distribution, Posterior
from kofn.distributions.grid_error import GridError

_MAX_CONFLICT_NOTES = 6  # further conflicts are only counted


def diagnose_distribution(distribution: Distribution) -> list[Diagnostic]:
    """Return the notes on `distribution` itself, without those that it inherits from its data."""
    return distribution._diagnose()


def diagnose_posteriors(
    conflict_candidates: Sequence[Posterior], posteriors: Sequence[Posterior]
) -> list[Diagnostic]:
    """Return the notes on prior-data conflict, then one note for each grid.

    Two or more conflict notes beyond `_MAX_CONFLICT_NOTES` are replaced by one that counts them.

    Args:
        conflict_candidates: The posteriors whose last update is checked for conflict.
        posteriors: The posteriors that are shown. Each grid among their initial priors is reported
            at its largest error.
    """
    notes = [note for posterior in conflict_candidates for note in posterior._diagnose_conflict()]
    if (omitted_count := len(notes) - _MAX_CONFLICT_NOTES) > 1:
        message = f"{omitted_count:,} more samples contradict their prior."
        notes[_MAX_CONFLICT_NOTES:] = [Diagnostic("prior-conflict", message)]
    errors_by_grid: dict[int, list[GridError]] = {}
    for posterior in posteriors:
        if error := posterior._measure_grid_error(is_one_of_many=len(posteriors) > 1):
            errors_by_grid.setdefault(id(posterior._initial_prior), []).append(error)
    return notes + [
        max(errors, key=lambda error: (error.size, error.note.message)).note
        for errors in errors_by_grid.values()
    ]
