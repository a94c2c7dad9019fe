"""The report on the posteriors of one or more samples under one or more priors."""

import copy
from collections.abc import Sequence
from functools import partial

from kofn.core.column_formats import Row
from kofn.core.text import format_level, join_with_and
from kofn.distributions.base import Distribution, Posterior
from kofn.distributions.predictive import Predictive
from kofn.distributions.short_names import format_rounded_prior_text
from kofn.engine.summary_options import SummaryOptions
from kofn.inference.distribution_summaries import compute_update_verdicts, summarise_updates
from kofn.inference.updates import Updates, diagnose_updates
from kofn.rendering.report import Highlight, Report
from kofn.rendering.units import Units
from kofn.reports.charts.densities import build_density_chart
from kofn.reports.distributions import hypotheses, summaries, tables
from kofn.reports.distributions.charts import build_update_figure
from kofn.reports.distributions.tables import UpdateReportOptions
from kofn.reports.facts import make_prior_facts
from kofn.reports.formatting import MAX_DESCRIBED_RESULTS, format_expected_count
from kofn.reports.sampling.prediction import describe_prediction
lazy from kofn.reports.distributions.classical import build_classical_report
lazy from kofn.reports.distributions.priors import build_prior_report

_MAX_TITLE_SAMPLES = 3  # more are only counted, to keep the title on one line
_MAX_HEADING_PRIOR_LENGTH = 300  # characters; a longer prior text is abbreviated


def build_distribution_report(distribution: Distribution, options: SummaryOptions) -> Report:
    """Build the report on one posterior, or on any other distribution as a prior."""
    if isinstance(distribution, Posterior):
        return build_update_report(Updates([[distribution]]), options, UpdateReportOptions())
    return build_prior_report([distribution], options)


def build_update_report(
    updates: Updates, options: SummaryOptions, report_options: UpdateReportOptions
) -> Report:
    """Build the report on `updates`.

    It includes the classical methods if `report_options.classical` or `report_options.null` is set.
    """
    report = _build_bayesian_report(updates, options, report_options)
    if report_options.classical or report_options.null is not None:
        return build_classical_report(report, updates, options, report_options.null)
    return report


def _build_bayesian_report(
    updates: Updates, options: SummaryOptions, report_options: UpdateReportOptions
) -> Report:
    """Build a report with a row for each posterior."""
    posteriors, priors = updates.posteriors, updates.priors
    names = _make_posterior_names(updates)
    predictives = []
    if report_options.predict is not None:
        predictives = [posterior.predict(report_options.predict) for posterior in posteriors]
    rows = summarise_updates(updates, options, predictives, with_odds=report_options.odds)
    diagnostics = diagnose_updates(updates)
    verdicts = None
    if options.certainty is not None:
        verdicts, verdict_diagnostics = compute_update_verdicts(updates, options, names)
        rows = [row | {"verdict": verdict} for row, verdict in zip(rows, verdicts, strict=True)]
        diagnostics += verdict_diagnostics
    display_columns = tables.make_update_columns(updates, rows, options, report_options)
    report = summaries.build_base_report(
        posteriors, rows, names, options, display_columns, prior_count=len(priors)
    )
    # For a sequence, only the last step is described and predicted from.
    final = slice(-len(priors) if updates.sequential else 0, None)
    report = copy.replace(
        report,
        title=_format_title(updates),
        build_figure=partial(
            build_update_figure,
            updates,
            names,
            predictives,
            options,
            overlaid=report_options.overlaid,
        ),
        build_sentences=partial(
            _build_sentences, updates, names[final], rows[final], predictives[final], options
        ),
        facts=[*make_prior_facts(priors), *report.facts],
        verdicts=verdicts,
        extra_tables=tables.build_extra_tables(
            posteriors, names, predictives[final], report_options
        ),
        extra_diagnostics=diagnostics,
    )
    if verdicts is not None and len(rows) == 1:
        # A terminal shows a single highlight instead of the sentences, which state the verdict.
        build_sketch = partial(build_density_chart, posteriors[0], SummaryOptions())
        return copy.replace(report, build_sketch=build_sketch)
    build_highlights = partial(
        _build_highlights, names, posteriors, rows, options, report_options.predict
    )
    return copy.replace(report, build_highlights=build_highlights)


def _make_posterior_names(updates: Updates) -> list[str]:
    """Name each posterior by its total counts, and by its prior's number if there are several."""
    prior_count = len(updates.priors)
    if prior_count == 1:
        return list(map(str, updates.totals))
    return [
        f"{total} under prior {index + 1}"
        for total in updates.totals
        for index in range(prior_count)
    ]


def _format_title(updates: Updates) -> str:
    """Return a title that names the samples, or the total of a sequence."""
    if updates.sequential:
        suffix = ", step by step" if len(updates.posteriors) > 1 else ""
        return f"The rate after {updates.totals[-1]}{suffix}"
    samples = list(map(str, updates.totals))
    if len(samples) <= _MAX_TITLE_SAMPLES:
        return f"The rate after {join_with_and(samples)}"
    return f"The rate after each of {len(samples):,} samples"


def _build_sentences(
    updates: Updates,
    names: Sequence[str],
    rows: Sequence[Row],
    predictives: Sequence[Predictive],
    options: SummaryOptions,
    units: Units,
) -> list[str]:
    """Describe the last posteriors of `updates`, which have `names`, `rows` and `predictives`."""
    posteriors = updates.posteriors[-len(rows) :]
    prefixes = [f"After {name}" for name in names]
    sentences = hypotheses.describe_verdicts(names, rows, options, units)
    sentences += summaries.describe_distributions(prefixes, posteriors, options, units)
    if len(rows) <= MAX_DESCRIBED_RESULTS:
        for index, name in enumerate(names):
            details = hypotheses.describe_hypotheses(posteriors[index], rows[index], options, units)
            if predictives:
                prediction = describe_prediction(predictives[index], options.level)
                details.append(f"Next, expect {prediction}.")
            if details:
                prefix = f"For {name}: " if len(rows) > 1 else ""
                sentences.append(prefix + " ".join(details))
    if 1 < len(updates.priors) == len(rows):  # one sample under several priors
        sentences.append(hypotheses.describe_favoured_prior(updates))
    return sentences


def _build_highlights(
    names: Sequence[str],
    posteriors: Sequence[Posterior],
    rows: Sequence[Row],
    options: SummaryOptions,
    predicted_trials: int | None,
    units: Units,
) -> list[Highlight]:
    """Build a highlight for each posterior, with any odds and prediction in its row."""
    highlights = []
    for name, posterior, row in zip(names, posteriors, rows, strict=True):
        prior_text = format_rounded_prior_text(posterior.prior, _MAX_HEADING_PRIOR_LENGTH)
        title = f"{posterior.likelihood}    prior {prior_text}"
        if posterior._beta_shapes:
            title += f"    posterior {format_rounded_prior_text(posterior)}"
        estimates = hypotheses.format_hypothesis_estimates(posterior, row, options, units)
        if predicted_trials is not None:
            estimates[f"in {predicted_trials:,} more"] = (
                f"about {format_expected_count(row['predicted_mean'])} successes; "
                f"{format_level(options.level)} interval "
                f"{row['predicted_lower']:,} to {row['predicted_upper']:,}"
            )
        highlights.append(
            summaries.build_highlight(name, title, posterior, options, units, estimates)
        )
    return highlights
