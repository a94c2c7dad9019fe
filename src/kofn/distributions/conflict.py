"""Prior-data conflict: how improbable the observed count is under the prior predictive."""

import numpy as np

from kofn.core import rounding
from kofn.core.diagnostics import Diagnostic
from kofn.distributions.likelihood import Likelihood
from kofn.distributions.predictive import Predictive
from kofn.distributions.queryable import QueryableDistribution
from kofn.distributions.short_names import get_short_name
from kofn.engine.posterior.predictive import compute_predictive_tail

CONFLICT_ADVICE = "Check the counts, or try a wider prior."

# A Bayes factor here is the evidence under the prior over the evidence under a flat prior.
DECISIVE_BAYES_FACTOR = 0.01
"""Below this, the data contradict the prior, even if they lie between two of its modes."""
SUSPECT_BAYES_FACTOR = 0.5
"""Below this, the data contradict the prior if `conflict` is below `SIGNIFICANT_CONFLICT` too."""
SIGNIFICANT_CONFLICT = 0.01


def compute_conflict(prior: QueryableDistribution, likelihood: Likelihood) -> float:
    """Return min(2·P(K ≤ k), 2·P(K ≥ k), 1) under `prior`. The counts may be fractional."""
    k, n = likelihood.k, likelihood.n
    if likelihood._has_whole_counts():
        predictive = Predictive(prior, n)
        at_most, at_least = predictive.cdf(k), predictive.sf(k - 1)
    else:
        at_most = _compute_continuous_tail(prior, k, n, above=False) if k < n else 1.0
        at_least = _compute_continuous_tail(prior, k - 1.0, n, above=True) if k > 0 else 1.0
    return float(min(2 * at_most, 2 * at_least, 1.0))


def make_conflict_note(
    prior: QueryableDistribution, likelihood: Likelihood, conflict: float
) -> Diagnostic:
    """Create the note that the data contradict `prior`. Its values are k, n and `conflict`."""
    return Diagnostic(
        "prior-conflict",
        f"The data, {likelihood}, contradict the prior {get_short_name(prior)} "
        f"(conflict {rounding.format_probability(conflict)}).",
        advice=CONFLICT_ADVICE,
        values=[likelihood.k, likelihood.n, conflict],
    )


def _compute_continuous_tail(
    prior: QueryableDistribution, k: float, n: float, *, above: bool
) -> float:
    """Return P(K > k) if `above`, and otherwise P(K ≤ k), extended to real k and n."""
    counts = np.array([k], dtype=np.float64)
    return float(compute_predictive_tail(prior._batch, counts, n, above=above)[0])
