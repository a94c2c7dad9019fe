"""Option types and groups that several commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Group, Parameter, Token

from kofn.core import parsing
from kofn.core.diagnostics import Diagnostic
from kofn.core.errors import InputError
from kofn.core.provenance import STANDARD_INPUT
from kofn.engine.summary_options import Threshold
from kofn.rendering import saving


def _convert_number(_type: type, tokens: Sequence[Token]) -> float:
    return parsing.parse_number(tokens[0].value, str(tokens[0].keyword))


def _convert_count(_type: type, tokens: Sequence[Token]) -> int:
    return parsing.parse_count(tokens[0].value, str(tokens[0].keyword))


NUMBER = Parameter(converter=_convert_number, allow_leading_hyphen=True, metavar="X")
SUMMARY_GROUP = Parameter(group=Group("The question", sort_key=2))
EXTRAS_GROUP = Parameter(group=Group("More to show", sort_key=4))
_OUTPUT_GROUP = Group("Output", sort_key=3)

Number = Annotated[float | None, NUMBER]
Count = Annotated[
    int | None, Parameter(converter=_convert_count, allow_leading_hyphen=True, metavar="N")
]
File = Annotated[str, Parameter(allow_leading_hyphen=True)]
Files = Annotated[
    File,
    Parameter(
        metavar="FILE",
        required=True,
        help="Delimited text, Excel, ODS, Parquet or JSON; - for standard input. Several stack.",
    ),
]
Priors = Annotated[list[str] | None, SUMMARY_GROUP, Parameter(metavar="P")]
Level = Annotated[
    float, NUMBER, SUMMARY_GROUP, Parameter(help="The level of the interval; 0.95 by default.")
]
Hdi = Annotated[
    bool,
    SUMMARY_GROUP,
    Parameter(help="Give the highest-density interval, not the equal-tailed one."),
]
Certainty = Annotated[
    Number,
    SUMMARY_GROUP,
    Parameter(help="Give a verdict: pass if the threshold is this sure to be met, such as 0.95."),
]
ExtraFlag = Annotated[bool, EXTRAS_GROUP]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ThresholdOptions:
    """The bounds of a threshold.

    Attributes:
        above: Set a threshold, and give the probability of more than this, such as 0.8 or 80%.
        below: The same for less than this. With --above, it makes a range.
        at_least: The same for this or more.
        at_most: The same for this or less.
    """

    above: Annotated[Number, SUMMARY_GROUP] = None
    below: Annotated[Number, SUMMARY_GROUP] = None
    at_least: Annotated[Number, SUMMARY_GROUP] = None
    at_most: Annotated[Number, SUMMARY_GROUP] = None

    def to_keywords(self) -> Threshold:
        """Return the bounds as the library's keywords."""
        return Threshold(
            above=self.above, below=self.below, at_least=self.at_least, at_most=self.at_most
        )


@Parameter(name="*", group=_OUTPUT_GROUP)
@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """Where and how a report is written.

    Attributes:
        out: Also write this file. Repeatable. A report is .html; a figure .png, .svg or .pdf; the
            tables as shown .md or .tex; and the data .csv, .xlsx, .parquet or .json.
        overwrite: Let --out replace a data file that is not an earlier result. An input file is
            never replaced.
        json: Print the table as JSON, at full precision; or an error's codes and fixes.
        percent: Show rates as percentages, and differences as points. Data keep proportions.
        title: The title of the report and the figure.
        slide: Draw the figure at 16:9, in type that a lecture hall can read.
    """

    out: Annotated[tuple[str, ...], Parameter(metavar="FILE")] = ()
    overwrite: bool = False
    json: bool = False
    percent: bool = False
    title: Annotated[str | None, Parameter(metavar="T", allow_leading_hyphen=True)] = None
    slide: bool = False

    def check_destinations(self, *input_paths: str) -> None:
        """Raise, before any work, for each output file that can't or must not be written."""
        inputs = [STANDARD_INPUT if path == "-" else path for path in input_paths]
        errors: list[Diagnostic] = []  # all of them, since one --overwrite applies to every file
        for path in dict.fromkeys(self.out):
            try:
                saving.check_destination(path, inputs=inputs, overwrite=self.overwrite)
            except InputError as error:
                errors += error.diagnostics
        if errors:
            raise InputError.from_diagnostics(errors)


@Parameter(name="*", group=_OUTPUT_GROUP)
@dataclass(frozen=True, kw_only=True)
class VerdictOutputOptions(OutputOptions):
    """The output options of a command that can give verdicts.

    Attributes:
        require_pass: Exit with status 1 unless every verdict is pass. It needs --certainty.
        require_no_fail: Exit with status 1 only if some verdict is fail. It needs --certainty.
    """

    require_pass: bool = False
    require_no_fail: bool = False

    def list_gates(self) -> list[str]:
        """Return the names of the given options by which verdicts set the exit status."""
        return [name for name in ("require_pass", "require_no_fail") if getattr(self, name)]


NO_THRESHOLD = ThresholdOptions()
DEFAULT_OUTPUT = OutputOptions()
DEFAULT_VERDICT_OUTPUT = VerdictOutputOptions()
