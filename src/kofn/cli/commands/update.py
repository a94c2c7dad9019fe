"""`kofn update`."""

from typing import Annotated

from kofn.cli.options import (
    DEFAULT_VERDICT_OUTPUT,
    EXTRAS_GROUP,
    NO_THRESHOLD,
    Certainty,
    Count,
    ExtraFlag,
    Hdi,
    Level,
    Number,
    Priors,
    ThresholdOptions,
    VerdictOutputOptions,
)
from kofn.cli.output import CommandOutput
from kofn.cli.typed_input import GridText, Sample, diagnose_ambiguous_digits, parse_priors
from kofn.core import parsing
from kofn.core.diagnostics import Fix
from kofn.core.errors import InputError
from kofn.engine.summary_options import DEFAULT_LEVEL, SummaryOptions
from kofn.inference.updates import Updates
from kofn.reports.distributions.report import build_update_report
from kofn.reports.distributions.tables import UpdateReportOptions


def run_update(
    *counts: Sample,
    prior: Priors = None,
    threshold: ThresholdOptions = NO_THRESHOLD,
    certainty: Certainty = None,
    level: Level = DEFAULT_LEVEL,
    hdi: Hdi = False,
    sequential: ExtraFlag = False,
    predict: Annotated[Count, EXTRAS_GROUP] = None,
    odds: ExtraFlag = False,
    classical: ExtraFlag = False,
    null: Annotated[Number, EXTRAS_GROUP] = None,
    table: ExtraFlag = False,
    grid: GridText = None,
    overlay: ExtraFlag = False,
    output: VerdictOutputOptions = DEFAULT_VERDICT_OUTPUT,
) -> CommandOutput:
    """The posterior after k successes in n trials.

    ```
    kofn 7/10 --above 0.5 --odds
    kofn 7/10 --classical --null 0.5
    kofn update HTTHH --sequential
    kofn 3/4 30/40 300/400 --prior "beta(10,10)" --out panels.png
    kofn 12/20 --prior "discrete([0.4, 0.5, 0.6], [1, 2, 1])" --table
    ```

    Args:
        counts: Successes and trials, such as 7/10, 1,200/5,000 or 3/1e9, for each sample.
            Or tosses, written with H and T, S and F, or 1 and 0.
        prior: Prior text; uniform by default. Repeat it to compare priors.
        sequential: Let each sample or toss update the posterior of the one before.
        grid: Approximate on a grid of N points, or START:STOP:STEP, and say how far off that is.
        table: Show the Bayes table.
        predict: Predict the successes in this many further trials.
        overlay: Draw the posteriors on one pair of axes instead of in panels.
        odds: Give the threshold's prior and posterior odds, and the Bayes factor between them.
        classical: Add the Wald, Wilson, Clopper-Pearson and likelihood-ratio intervals, and the
            exact p-value, which is one-sided beside a verdict on one bound.
        null: The rate that the p-value tests. By default the threshold, or else 0.5.
    """
    output.check_destinations()
    _check_threshold_is_rate(threshold, predict)
    summary_options = SummaryOptions.from_keywords(level, hdi, threshold.to_keywords(), certainty)
    if odds and not summary_options.bounds:
        raise InputError("missing-option", "--odds needs a threshold, such as --below 0.2.")
    updates = Updates.from_samples(
        parsing.parse_samples(counts, split_tosses=sequential),
        parse_priors(prior, grid),
        sequential=sequential,
        is_prior_explicit=bool(prior),
    )
    report_options = UpdateReportOptions(table, predict, odds, overlay, classical, null)
    report = build_update_report(updates, summary_options, report_options)
    return CommandOutput(report, output, diagnose_ambiguous_digits(counts))


def _check_threshold_is_rate(threshold: ThresholdOptions, predicted_trials: int | None) -> None:
    """Raise if a bound looks like a count of successes in the predicted trials."""
    count_bounds = {
        name: bound
        for name, bound in vars(threshold).items()
        if bound and 1 < bound <= (predicted_trials or 0)
    }
    if count_bounds:
        raise InputError(
            "out-of-range",
            "A threshold is for the rate, from 0 to 1, and not for the predicted count. The "
            "prediction's table has the probability of each count.",
            fixes=[Fix("Show that table", "update", dict.fromkeys(count_bounds))],
            values=count_bounds.values(),
        )
