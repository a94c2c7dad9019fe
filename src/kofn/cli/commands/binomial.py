"""`kofn binomial`."""

from typing import Annotated

from cyclopts import Parameter

from kofn.cli.options import (
    DEFAULT_OUTPUT,
    EXTRAS_GROUP,
    NO_THRESHOLD,
    Count,
    Level,
    OutputOptions,
    ThresholdOptions,
)
from kofn.cli.output import CommandOutput
from kofn.core import parsing, validation
from kofn.distributions.binomial import Binomial
from kofn.engine.summary_options import DEFAULT_LEVEL, parse_bounds
from kofn.reports.sampling.prediction import build_prediction_report


def run_binomial(
    n: Annotated[str, Parameter(allow_leading_hyphen=True)],
    p: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    threshold: ThresholdOptions = NO_THRESHOLD,
    level: Level = DEFAULT_LEVEL,
    simulate: Annotated[Count, EXTRAS_GROUP] = None,
    seed: Annotated[Count, EXTRAS_GROUP] = None,
    output: OutputOptions = DEFAULT_OUTPUT,
) -> CommandOutput:
    """The chance of each number of successes, at a known rate.

    ```
    kofn binomial 10 0.5 --at-least 7
    kofn binomial 10 50% --simulate 10,000 --seed 1 --out sampling.png
    ```

    Args:
        n: The number of trials.
        p: The rate, such as 0.5 or 50%.
        simulate: Also simulate this many experiments.
        seed: Makes the simulation repeatable.
    """
    output.check_destinations()
    binomial = Binomial(parsing.parse_count(n, "N"), parsing.parse_number(p, "P"))
    bounds = parse_bounds(threshold.to_keywords(), validation.check_count)
    draws = binomial._simulate_counts(simulate, seed)
    return CommandOutput(build_prediction_report(binomial, level, bounds, draws), output)
