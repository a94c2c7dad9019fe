"""Overlays of distributions, likelihoods or predictions, with default labels and titles."""

import copy
from collections.abc import Sequence

from kofn.core.errors import InputError
from kofn.core.text import pluralise
from kofn.distributions.base import Distribution, Posterior
from kofn.distributions.binomial import Binomial
from kofn.distributions.coercion import prior
from kofn.distributions.likelihood import Likelihood
from kofn.distributions.predictive import Predictive
from kofn.distributions.short_names import describe_total_counts, format_rounded_prior_text
from kofn.engine.summary_options import SummaryOptions
from kofn.rendering.chart import Chart
from kofn.rendering.units import PROPORTIONS
from kofn.reports.charts import densities
from kofn.reports.charts.counts import build_count_overlay
from kofn.reports.charts.layouts import check_item_count
from kofn.reports.charts.likelihoods import build_likelihood_overlay

MAX_OVERLAID_ITEMS = 24
"""The number of entries that fit in a legend."""


def build_overlay(
    items: Sequence[object], options: SummaryOptions, labels: Sequence[str] = ()
) -> Chart:
    """Build one chart of `items`: all likelihoods, all predictions or all accepted by `prior`.

    Without `labels`, the legend names what differs between items, and the title what they share.

    Raises `InputError` if the kinds are mixed, or unless there are 1 to `MAX_OVERLAID_ITEMS` items.
    """
    check_item_count(len(items), MAX_OVERLAID_ITEMS)
    likelihoods = [item for item in items if isinstance(item, Likelihood)]
    predictives = [item for item in items if isinstance(item, Predictive)]
    if len(likelihoods) == len(items):
        return build_likelihood_overlay(likelihoods, labels or list(map(str, items)), options)
    if len(predictives) == len(items):
        return build_count_overlay(predictives, labels or _make_predictive_labels(predictives))
    if likelihoods or predictives:
        raise InputError(
            "invalid-type",
            "The items of an overlay must be all distributions of the rate, all likelihoods or all "
            "predictions, since their axes differ. Use kofn.plot to draw a panel for each.",
        )
    distributions = [prior(item) for item in items]
    if labels:
        return densities.build_density_overlay(distributions, labels, options)
    labels = _make_distribution_labels(distributions)
    chart = densities.build_density_overlay(distributions, labels, options)
    return _add_shared_title(chart, distributions)


def _add_shared_title(chart: Chart, distributions: Sequence[Distribution]) -> Chart:
    """Return `chart` titled by the initial prior or the data, if `distributions` share either."""
    priors, count_texts = _list_priors_and_count_texts(distributions)
    if len(set(priors)) == 1 and any(count_texts):
        return densities.add_title(chart, "Posteriors", priors[0])
    if len(set(count_texts)) == 1 and count_texts[0]:
        return copy.replace(chart, title=f"After {count_texts[0]}")
    return chart


def _make_predictive_labels(predictives: Sequence[Predictive]) -> list[str]:
    """Label each prediction by what differs: its trials, its rate's distribution, or both."""
    distributions = [prior(predictive._rate_distribution) for predictive in predictives]
    trial_labels = [pluralise(predictive.n, "trial") for predictive in predictives]
    rate_labels = [
        f"p = {PROPORTIONS.format_exact(item.p)}" if isinstance(item, Binomial) else label
        for item, label in zip(predictives, _make_distribution_labels(distributions), strict=True)
    ]
    if len(set(trial_labels)) == 1:
        return rate_labels
    if len(set(distributions)) == 1:
        return trial_labels
    return [f"{size}, {rate}" for size, rate in zip(trial_labels, rate_labels, strict=True)]


def _make_distribution_labels(distributions: Sequence[Distribution]) -> list[str]:
    """Label each distribution by what differs: its total counts, its initial prior, or both."""
    priors, count_texts = _list_priors_and_count_texts(distributions)
    if len(set(priors)) == 1 and any(count_texts):
        return [f"after {count_text}" if count_text else "prior" for count_text in count_texts]
    prior_texts = list(map(format_rounded_prior_text, priors))
    if len(set(prior_texts)) < len(set(priors)):  # abbreviation merged distinct priors
        prior_texts = list(map(str, priors))
    if len(set(count_texts)) == 1:
        return [f"posterior from {text}" if count_texts[0] else text for text in prior_texts]
    return [
        f"{count_text}, prior {prior_text}" if count_text else prior_text
        for count_text, prior_text in zip(count_texts, prior_texts, strict=True)
    ]


def _list_priors_and_count_texts(
    distributions: Sequence[Distribution],
) -> tuple[list[Distribution], list[str]]:
    """Return each distribution's initial prior, and its total counts as text ("" for a prior)."""
    priors = [
        item._initial_prior if isinstance(item, Posterior) else item for item in distributions
    ]
    count_texts = [
        describe_total_counts(item) if isinstance(item, Posterior) else "" for item in distributions
    ]
    return priors, count_texts
