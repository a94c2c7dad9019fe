"""`kofn compare`."""

import os
from typing import Annotated

from cyclopts import Group, Parameter

from kofn.aggregation.counts import Counts
from kofn.cli.options import (
    DEFAULT_VERDICT_OUTPUT,
    NO_THRESHOLD,
    SUMMARY_GROUP,
    File,
    Level,
    Number,
    ThresholdOptions,
    VerdictOutputOptions,
)
from kofn.cli.output import CommandOutput
from kofn.cli.streams import show_progress
from kofn.cli.tally_options import DEFAULT_TALLY_ARGUMENTS, TallyArguments
from kofn.core import parsing
from kofn.core.diagnostics import Fix
from kofn.core.errors import InputError
from kofn.core.messages import Option, join_messages
from kofn.engine.summary_options import DEFAULT_LEVEL
from kofn.inference.compare import compare
from kofn.inference.comparisons.names import make_arm_letter
from kofn.inference.comparisons.priors import parse_arm_priors
from kofn.inference.comparisons.split import parse_split
from kofn.inference.comparisons.strata import StrataModel

_ARMS_GROUP = Parameter(group=Group("The arms", sort_key=0))


def run_compare(
    *arms: Annotated[File, Parameter(metavar="[NAME=]K/N | FILE", required=True)],
    baseline: Annotated[str | None, _ARMS_GROUP, Parameter(metavar="NAME")] = None,
    split: Annotated[list[str] | None, _ARMS_GROUP, Parameter(metavar="PLAN")] = None,
    strata_model: Annotated[StrataModel, _ARMS_GROUP, Parameter(metavar="MODEL")] = "auto",
    lower_is_better: Annotated[bool, _ARMS_GROUP] = False,
    prior: Annotated[list[str] | None, _ARMS_GROUP, Parameter(metavar="[NAME=]P")] = None,
    threshold: ThresholdOptions = NO_THRESHOLD,
    relative: Annotated[bool, SUMMARY_GROUP] = False,
    certainty: Annotated[Number, SUMMARY_GROUP] = None,
    level: Level = DEFAULT_LEVEL,
    tally: TallyArguments = DEFAULT_TALLY_ARGUMENTS,
    output: VerdictOutputOptions = DEFAULT_VERDICT_OUTPUT,
) -> CommandOutput:
    """Which arm is best, by how much, and at what risk.

    ```
    kofn compare control=8502/44700 new=8279/45489
    kofn compare log.csv --outcome bought --by page --unit user --within day
    kofn compare old=50/500 new=65/500 --above 10% --relative --out report.html
    ```

    A threshold applies to the difference: an arm's rate minus the baseline's.

    Args:
        arms: Two or more counts, each with an optional name; or files, which are stacked.
        prior: Prior text for every arm, or NAME=P for one. Repeatable; uniform by default.
        baseline: The arm that the others are set against. By default it is one called control,
            placebo or baseline, or else the first. A verdict on a file needs a named one.
        split: The planned allocation, which the arms' sizes must fit: equal, or NAME=SHARE,
            repeated for each arm. Use observed to accept any sizes.
        strata_model: With --within, fixed is about the strata observed, and sampled about more like
            them. auto is sampled from 15 effective strata.
        lower_is_better: For rates of defects or deaths.
        relative: The threshold is a lift, so that --above 10% is a ratio above 1.1.
        certainty: Give a verdict: pass if an arm meets the threshold, or else beats the baseline,
            with at least this probability.
    """
    file_options = [name for name in tally.list_given_options() if name != "ignore"]
    are_typed = _are_typed_counts(arms, has_file_options=bool(file_options))
    output.check_destinations(*() if are_typed else arms)
    parse_arm_priors(prior)  # a typo is reported before a long file is read
    parse_split(split)
    if are_typed and file_options:
        raise InputError(
            "conflicting-options",
            t"Typed counts can't take {join_messages(' or ', map(Option, file_options))}. "
            t"Options for columns and rows need a file.",
            fixes=[Fix("Compare the typed counts", "compare", dict.fromkeys(file_options))],
        )
    with show_progress("Comparing"):
        report = compare(
            _parse_typed_arms(arms) if are_typed else tally.read_counts(*arms),
            prior=prior,
            baseline=baseline,
            split=split,
            strata_model=strata_model,
            lower_is_better=lower_is_better,
            level=level,
            relative=relative,
            certainty=certainty,
            ignore=tally.to_keywords()["ignore"],
            **threshold.to_keywords(),
        ).report()
    return CommandOutput(report, output)


def _are_typed_counts(arms: tuple[str, ...], *, has_file_options: bool) -> bool:
    """Return whether `arms` are counts, even if mistyped, as opposed to paths like 2024/03."""
    texts = [
        arm
        for arm in arms
        if not (parsing.is_file_argument(arm) or os.path.isfile(arm))  # noqa: PTH113
    ]
    are_named = len(arms) > 1 and not has_file_options and "=" in "".join(texts)
    return are_named or any(map(parsing.is_arm_argument, texts))


def _parse_typed_arms(arms: tuple[str, ...]) -> Counts:
    """Parse arms such as "new=7/10". One without a name gets the letter of its position."""
    names, k, n = zip(*map(parsing.parse_arm, arms), strict=True)
    labels = [name or make_arm_letter(index) for index, name in enumerate(names)]
    return Counts(k, n, labels={"arm": labels})
