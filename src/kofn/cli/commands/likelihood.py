"""`kofn likelihood`."""

from kofn.cli.options import DEFAULT_OUTPUT, ExtraFlag, Level, OutputOptions
from kofn.cli.output import CommandOutput
from kofn.cli.typed_input import Sample, diagnose_ambiguous_digits
from kofn.core import parsing, validation
from kofn.distributions.likelihood import Likelihood
from kofn.engine.summary_options import DEFAULT_LEVEL
from kofn.reports.sampling.likelihood import build_likelihood_report


def run_likelihood(
    *counts: Sample,
    level: Level = DEFAULT_LEVEL,
    overlay: ExtraFlag = False,
    output: OutputOptions = DEFAULT_OUTPUT,
) -> CommandOutput:
    """The likeliest rate, and its likelihood-ratio interval.

    ```
    kofn likelihood 7/10
    kofn likelihood 3/4 30/40 300/400 --out likelihoods.png
    ```

    Args:
        counts: Successes and trials, such as 7/10. Several are separate samples.
        overlay: Draw the likelihoods on one pair of axes, each with a peak of 1.
    """
    output.check_destinations()
    likelihoods = [Likelihood(k, n) for k, n in parsing.parse_samples(counts)]
    report = build_likelihood_report(likelihoods, validation.check_level(level), overlaid=overlay)
    return CommandOutput(report, output, diagnose_ambiguous_digits(counts))
