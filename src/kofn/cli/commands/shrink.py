"""`kofn shrink`."""

from typing import Annotated

from kofn.cli.options import (
    DEFAULT_VERDICT_OUTPUT,
    NO_THRESHOLD,
    NUMBER,
    SUMMARY_GROUP,
    Certainty,
    Files,
    Level,
    ThresholdOptions,
    VerdictOutputOptions,
)
from kofn.cli.output import CommandOutput
from kofn.cli.streams import show_progress
from kofn.cli.tally_options import DEFAULT_TALLY_ARGUMENTS, TallyArguments
from kofn.engine.summary_options import DEFAULT_LEVEL
from kofn.inference.shrink import shrink


def run_shrink(
    *files: Files,
    threshold: ThresholdOptions = NO_THRESHOLD,
    certainty: Certainty = None,
    level: Level = DEFAULT_LEVEL,
    spread: Annotated[float, NUMBER, SUMMARY_GROUP] = 1.0,
    tally: TallyArguments = DEFAULT_TALLY_ARGUMENTS,
    output: VerdictOutputOptions = DEFAULT_VERDICT_OUTPUT,
) -> CommandOutput:
    """Let groups lend each other strength, and learn a prior from them.

    ```
    kofn shrink hospitals.csv --successes deaths --trials operations --out shrunken.png
    ```

    The population that it prints can be pasted as the next study's --prior.

    Args:
        spread: How much groups are expected to differ: the scale of the prior on the sd of their
            log odds; 1 by default.
    """
    output.check_destinations(*files)
    with show_progress("Shrinking"):
        shrinkage = shrink(
            tally.read_counts(*files, may_be_compared=False),
            spread=spread,
            level=level,
            certainty=certainty,
            **threshold.to_keywords(),
        )
    return CommandOutput(shrinkage.report(), output)
