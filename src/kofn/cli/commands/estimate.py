"""`kofn estimate`."""

from kofn.cli.options import (
    DEFAULT_VERDICT_OUTPUT,
    NO_THRESHOLD,
    Certainty,
    Files,
    Hdi,
    Level,
    Priors,
    ThresholdOptions,
    VerdictOutputOptions,
)
from kofn.cli.output import CommandOutput
from kofn.cli.streams import show_progress
from kofn.cli.tally_options import DEFAULT_TALLY_ARGUMENTS, TallyArguments
from kofn.distributions import coercion
from kofn.engine.summary_options import DEFAULT_LEVEL
from kofn.inference.estimate import estimate


def run_estimate(
    *files: Files,
    prior: Priors = None,
    threshold: ThresholdOptions = NO_THRESHOLD,
    certainty: Certainty = None,
    level: Level = DEFAULT_LEVEL,
    hdi: Hdi = False,
    tally: TallyArguments = DEFAULT_TALLY_ARGUMENTS,
    output: VerdictOutputOptions = DEFAULT_VERDICT_OUTPUT,
) -> CommandOutput:
    """Each group's rate, interval and verdict, from a file.

    ```
    kofn estimate lots.xlsx --successes germinated --trials sown --by lot
    kofn estimate log.csv --outcome bought --by page --above 5% --certainty 0.95 --out report.html
    ```

    Args:
        prior: Prior text; uniform by default. Repeat it for a row under each prior.
    """
    output.check_destinations(*files)
    priors = [coercion.prior(text) for text in prior or ()]
    with show_progress("Estimating") as set_progress:
        estimates = estimate(
            tally.read_counts(*files, may_be_compared=False),
            prior=priors if len(priors) > 1 else next(iter(priors), None),
            level=level,
            hdi=hdi,
            certainty=certainty,
            progress=set_progress,
            **threshold.to_keywords(),
        )
    return CommandOutput(estimates.report(), output)
