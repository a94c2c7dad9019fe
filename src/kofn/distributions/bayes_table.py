"""The Bayes table: prior, likelihood, product and posterior for each point or component."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kofn.core.column_formats import make_number_formats
from kofn.core.diagnostics import Diagnostic
from kofn.core.table import Table
from kofn.distributions.likelihood import Likelihood
from kofn.distributions.queryable import QueryableDistribution
from kofn.numerics.arrays import Floats


class BayesRows(NamedTuple):
    """The points or components of a prior. Each sequence has one entry for each.

    Attributes:
        labels: The table's first column, by its name.
        weights: The prior probabilities.
        log_weights: Their logs, which are finite even where `weights` underflow to 0.
        log_likelihoods: The log probability of the data under each.
    """

    labels: dict[str, Any]
    weights: Floats
    log_weights: Floats
    log_likelihoods: Floats


def compute_component_rows(
    components: Sequence[QueryableDistribution],
    weights: Floats,
    log_weights: Floats,
    likelihood: Likelihood,
) -> BayesRows:
    """Return a row for each of `components`, whose likelihood is its marginal likelihood."""
    k = np.array([float(likelihood.k)])
    log_marginals = [component._compute_log_marginal(k, likelihood.n) for component in components]
    labels = {"component": list(map(str, components))}
    return BayesRows(labels, weights, log_weights, np.concatenate(log_marginals))


def build_bayes_table(rows: BayesRows, posterior_weights: Floats | None) -> Table:
    """Build the table of prior, likelihood, product and posterior for each of `rows`.

    `posterior_weights` is None for a smooth prior, whose table has one row and a note.
    """
    diagnostics = []
    if posterior_weights is None:
        posterior_weights = rows.weights
        advice = "Put it on a grid for a row at each rate."
        diagnostics = [Diagnostic("smooth-prior", "This prior is one smooth curve.", advice=advice)]
    columns = {
        "prior": rows.weights,
        "likelihood": np.exp(rows.log_likelihoods),
        "product": np.exp(rows.log_weights + rows.log_likelihoods),
        "posterior": posterior_weights,
    }
    return Table(
        rows.labels | columns,
        diagnostics=diagnostics,
        formats=make_number_formats(*columns, digits=5),
        weight_column="posterior",
    )
