"""Summary rows for priors and for the posteriors of `Updates`."""

import math
from collections.abc import Sequence
from typing import Any

from kofn.core.diagnostics import Diagnostic
from kofn.core.errors import AccuracyError, InputError
from kofn.distributions.base import Distribution
from kofn.distributions.predictive import Predictive
from kofn.engine.summary_options import SummaryOptions, require_bounds
from kofn.inference.updates import Updates
from kofn.inference.withheld_verdicts import diagnose_withheld_verdicts

type SummaryRow = dict[str, Any]


def summarise_prior(prior: Distribution, options: SummaryOptions) -> SummaryRow:
    """Return the summary of `prior`, with its variance and both effective sample sizes.

    `effective_n_elir` is NaN where the expected local information ratio can't be computed.
    """
    row: SummaryRow = {"prior": str(prior), **prior._summarise(options)}
    row |= {"var": prior.var(), "effective_n": prior.effective_n()}
    try:
        row["effective_n_elir"] = prior.effective_n("elir")
    except InputError, AccuracyError:
        row["effective_n_elir"] = math.nan
    return row


def summarise_updates(
    updates: Updates,
    options: SummaryOptions,
    predictives: Sequence[Predictive],
    *,
    with_odds: bool,
) -> list[SummaryRow]:
    """Return a row for each of `updates.posteriors`, without verdicts.

    In a sequence, Bayes factors and odds use all the data up to each step.

    Args:
        updates: The posteriors. With several priors, rows get Bayes factors against the first.
        options: The interval and the threshold.
        predictives: Empty, or a prediction from each posterior, whose mean and interval are added.
        with_odds: Add the prior odds, posterior odds and Bayes factor of the threshold.
    """
    rows = [posterior._summarise(options) for posterior in updates.posteriors]
    prior_count = len(updates.priors)
    if updates.sequential:
        totals = updates.totals
        for index, row in enumerate(rows):
            total = totals[index // prior_count]
            row |= {"total_k": total.k, "total_n": total.n}
    if prior_count > 1:
        for row, factor in zip(rows, updates.compute_bayes_factors(), strict=True):
            row[get_prior_factor_column(with_odds=with_odds)] = factor
    if with_odds:
        for row, posterior in zip(rows, updates.to_cumulative().posteriors, strict=True):
            row |= posterior._compute_odds(require_bounds(options.bounds))
    if predictives:
        for row, predictive in zip(rows, predictives, strict=True):
            lower, upper = predictive.interval(options.level)
            row["predicted_mean"] = predictive.mean()
            row |= {"predicted_lower": lower, "predicted_upper": upper}
    return rows


def get_prior_factor_column(*, with_odds: bool) -> str:
    """Return the column name for Bayes factors between priors. Odds take the shorter name."""
    return "bayes_factor_of_prior" if with_odds else "bayes_factor"


def compute_update_verdicts(
    updates: Updates, options: SummaryOptions, names: Sequence[str]
) -> tuple[list[str], list[Diagnostic]]:
    """Return each posterior's verdict, and a note that lists the `names` of any withheld ones."""
    assert options.certainty is not None
    verdicts, withheld = updates.compute_verdicts(require_bounds(options.bounds), options.certainty)
    if not len(withheld):
        return list(verdicts), []
    withheld_names = [names[index] for index in withheld]
    return list(verdicts), [diagnose_withheld_verdicts(withheld_names, len(withheld), "sample")]
