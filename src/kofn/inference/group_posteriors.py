"""The posteriors of single groups of `Counts`, and their conflicts with the prior."""

from collections.abc import Sequence

import numpy as np

from kofn.aggregation.counts import Counts, get_group_names
from kofn.core.diagnostics import Diagnostic
from kofn.core.messages import quote_values
from kofn.distributions.base import Distribution, Posterior
from kofn.numerics.arrays import Bools

_MAX_CONFLICT_GROUPS = 200  # among thousands of groups, some conflict with any prior by chance
_MAX_CONFLICT_CHECKS = 600  # of one group against one prior, which takes some milliseconds
_MAX_NAMED_GROUPS = 6  # keeps a note to about two lines
_MAX_PRIOR_TEXT_LENGTH = 80  # one line


def make_group_posterior(counts: Counts, index: int, prior: Distribution) -> Posterior:
    """Create the posterior of the effective counts in row `index`, with their provenance."""
    design_effect = counts.design_effect[index]
    k, n = float(counts.k[index] / design_effect), float(counts.n[index] / design_effect)
    return Posterior(prior, k, n, counts._provenance)


def find_conflicting_groups(
    counts: Counts, priors: Sequence[Distribution]
) -> list[tuple[Distribution, Bools]]:
    """Return each of `priors` that some group's data contradict, with a mask of those groups.

    Large tables are not checked.
    """
    if len(counts) > _MAX_CONFLICT_GROUPS or len(counts) * len(priors) > _MAX_CONFLICT_CHECKS:
        return []
    conflicts = []
    for prior in priors:
        posteriors = (make_group_posterior(counts, index, prior) for index in range(len(counts)))
        has_conflict: Bools = np.array([posterior._contradicts_prior() for posterior in posteriors])
        if has_conflict.any():
            conflicts.append((prior, has_conflict))
    return conflicts


def diagnose_group_conflicts(counts: Counts, priors: Sequence[Distribution]) -> list[Diagnostic]:
    """Return a "prior-conflict" diagnostic for each result of `find_conflicting_groups`."""
    diagnostics = []
    for prior, has_conflict in find_conflicting_groups(counts, priors):
        names = get_group_names(counts, np.flatnonzero(has_conflict))
        message = (
            f"The data contradict the prior {prior._abbreviate_text(_MAX_PRIOR_TEXT_LENGTH)} for "
            f"{quote_values(names, _MAX_NAMED_GROUPS)}."
        )
        diagnostics.append(Diagnostic("prior-conflict", message, values=names))
    return diagnostics
