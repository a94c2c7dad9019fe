"""The report that compares the current posterior with one that is pinned in the explorer."""

import copy
from collections.abc import Mapping, Sequence
from functools import partial

from kofn.core.rounding import format_factor
from kofn.distributions.base import Discrete, Posterior
from kofn.distributions.mixture import Mixture
from kofn.engine.summary_options import SummaryOptions
from kofn.inference.hypotheses import find_favoured_prior
from kofn.inference.updates import Updates
from kofn.rendering.chart import Chart
from kofn.rendering.columns import Column
from kofn.rendering.report import Highlight, Report
from kofn.rendering.units import Units
from kofn.reports import columns
from kofn.reports.charts import densities
from kofn.reports.distributions import hypotheses, summaries
from kofn.reports.distributions.report import build_update_report
from kofn.reports.distributions.tables import UpdateReportOptions
from kofn.reports.facts import make_prior_facts

_RESULT_COLUMN = Column("Result", "result", "Which result this is.")


def has_bayes_table(posterior: Posterior) -> bool:
    """Return whether the prior is discrete or a mixture, whose parts a Bayes table lists."""
    return isinstance(posterior.prior._simplify(), Discrete | Mixture)


def build_prior_comparison_report(
    posteriors_by_name: Mapping[str, Posterior], options: SummaryOptions
) -> Report:
    """Build the report on the first posterior, with any others beside it.

    If they share their data, the rows get Bayes factors against the last one's prior.
    """
    names, posteriors = list(posteriors_by_name), list(posteriors_by_name.values())
    report_options = UpdateReportOptions(bayes_table=has_bayes_table(posteriors[0]))
    first_report = build_update_report(Updates([posteriors[:1]]), options, report_options)
    if len(posteriors) == 1:
        return first_report
    rows = [
        {"result": name} | posterior._summarise(options)
        for name, posterior in posteriors_by_name.items()
    ]
    extra_estimates: list[dict[str, str]] = [{} for _ in rows]
    extra_sentences = []
    if _has_shared_data(posteriors):
        updates = Updates([posteriors])
        for row, factor in zip(rows, updates.compute_bayes_factors(-1), strict=True):
            row["bayes_factor"] = factor
        extra_estimates = [{"Bayes factor": text} for text in _format_factors(updates, names)]
        prior_names = [f"the {'current' if name == 'now' else name} prior" for name in names]
        extra_sentences = [hypotheses.describe_favoured_prior(updates, prior_names)]
    display_columns = [_RESULT_COLUMN, columns.DATA, *summaries.make_summary_columns(options, rows)]
    report = summaries.build_base_report(posteriors, rows, names, options, display_columns)
    return copy.replace(
        report,
        build_figure=partial(_build_chart, names, posteriors, options),
        build_sentences=partial(_build_sentences, first_report, extra_sentences),
        build_highlights=partial(_build_highlights, names, posteriors, extra_estimates, options),
        facts=[*make_prior_facts([posterior.prior for posterior in posteriors]), *report.facts],
        extra_tables=first_report.extra_tables,
        extra_diagnostics=[item for posterior in posteriors for item in posterior.diagnostics],
    )


def _has_shared_data(posteriors: Sequence[Posterior]) -> bool:
    return len({posterior.likelihood for posterior in posteriors}) == 1


def _format_factors(updates: Updates, names: Sequence[str]) -> list[str]:
    """Return the Bayes factor as text for the favoured prior, and "" for each other prior."""
    best_index, factor = find_favoured_prior(updates)
    text = format_factor(factor)
    texts = [""] * len(names)
    texts[best_index] = "1, a tie" if text == "1" else f"{text} for {names[best_index]}"
    return texts


def _build_chart(
    names: Sequence[str], posteriors: Sequence[Posterior], options: SummaryOptions
) -> Chart:
    """Build an overlay whose legend names what differs, and whose title names what is shared."""
    has_shared_data = _has_shared_data(posteriors)
    has_shared_prior = len({posterior.prior for posterior in posteriors}) == 1
    labels = []
    for name, posterior in zip(names, posteriors, strict=True):
        differences = [] if has_shared_data else [str(posterior.likelihood)]
        if not has_shared_prior:
            differences.append(str(posterior.prior))
        labels.append(f"{name}: {', '.join(differences) or 'the same'}")
    chart = densities.build_density_overlay(posteriors, labels, options)
    title = str(posteriors[0].likelihood) if has_shared_data else "Posteriors"
    if has_shared_prior:
        return densities.add_title(chart, title, posteriors[0].prior)
    return copy.replace(chart, title=title)


def _build_sentences(report: Report, extra_sentences: Sequence[str], units: Units) -> list[str]:
    return [*report.build_sentences(units), *extra_sentences]


def _build_highlights(
    names: Sequence[str],
    posteriors: Sequence[Posterior],
    extra_estimates: Sequence[Mapping[str, str]],
    options: SummaryOptions,
    units: Units,
) -> list[Highlight]:
    return [
        summaries.build_highlight(name, name, posterior, options, units, estimates)
        for name, posterior, estimates in zip(names, posteriors, extra_estimates, strict=True)
    ]
