"""`kofn prior`."""

from typing import Annotated

from cyclopts import Parameter

from kofn.cli.options import (
    DEFAULT_OUTPUT,
    NO_THRESHOLD,
    ExtraFlag,
    Hdi,
    Level,
    OutputOptions,
    ThresholdOptions,
)
from kofn.cli.output import CommandOutput
from kofn.cli.typed_input import GridText, parse_priors
from kofn.engine.summary_options import DEFAULT_LEVEL, SummaryOptions
from kofn.reports.distributions.priors import build_prior_report


def run_prior(
    *priors: Annotated[str, Parameter(metavar="P", required=True)],
    threshold: ThresholdOptions = NO_THRESHOLD,
    level: Level = DEFAULT_LEVEL,
    hdi: Hdi = False,
    grid: GridText = None,
    overlay: ExtraFlag = False,
    output: OutputOptions = DEFAULT_OUTPUT,
) -> CommandOutput:
    """What a prior says before any data.

    ```
    kofn prior "beta(10,10)"
    kofn prior "beta(mode=0.8, n=20)"
    kofn prior "beta(quantiles={0.5: 0.3, 0.9: 0.5})" --out prior.png
    kofn prior "0.5*point(0.5) + 0.5*uniform"
    ```

    The families are uniform, jeffreys, beta, normal, truncnormal, logitnormal, triangular, point,
    discrete and histogram. They combine with truncate, posterior, grid and weighted sums.

    Args:
        priors: Prior text, in quotes. Several are shown side by side.
        grid: Put the prior on a grid of N points, or START:STOP:STEP.
        overlay: Draw the priors on one pair of axes instead of in panels.
    """
    output.check_destinations()
    summary_options = SummaryOptions.from_keywords(level, hdi, threshold.to_keywords())
    report = build_prior_report(parse_priors(priors, grid), summary_options, overlaid=overlay)
    return CommandOutput(report, output)
