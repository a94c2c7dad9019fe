"""`kofn plan`."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

from kofn.cli.options import DEFAULT_OUTPUT, Count, Number, OutputOptions
from kofn.cli.output import CommandOutput
from kofn.cli.streams import show_progress
from kofn.core import parsing
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.messages import Option
from kofn.planning.design import Design
from kofn.planning.limits import check_arm_size
from kofn.planning.two_arms import TwoArmDesign
from kofn.rendering.report import Report
from kofn.reports.plans.precision import build_width_report

_MultipleValues = Annotated[list[str] | None, Parameter(consume_multiple=True)]
_SIZE_GROUP = Group("How many trials", sort_key=1.1)


@Parameter(name="*", group=_SIZE_GROUP)
@dataclass(frozen=True, kw_only=True)
class SizeOptions:
    """The target of a search for the size.

    Attributes:
        rate: The true rate to detect. With n, any rates at which to show the chances.
        power: The required chance of success at that rate; 0.8 by default.
        false_success: The highest chance of success at the threshold; 2*(1 - certainty) by default.
        per_day: Trials a day, in all arms together, to give the days that the study takes.
    """

    rate: Annotated[_MultipleValues, Parameter(alias="--rates", metavar="X")] = None
    power: Number = None
    false_success: Number = None
    per_day: Annotated[str | None, Parameter(metavar="N")] = None


@Parameter(name="*", group=Group("What counts as success", sort_key=1.2))
@dataclass(frozen=True, kw_only=True)
class RuleOptions:
    """The rule for success.

    Attributes:
        above: The rate is probably above this. With two arms it is the difference from the
            baseline, and 0 by default.
        below: It is probably below this, where lower is better.
        certainty: How probably; 0.95 by default.
        prior: Prior text; uniform by default.
    """

    above: Number = None
    below: Number = None
    certainty: Number = None
    prior: Annotated[str, Parameter(metavar="P")] = "uniform"


@Parameter(name="*", group=Group("Two arms: an A/B test or a controlled trial", sort_key=1.3))
@dataclass(frozen=True, kw_only=True)
class BaselineOptions:
    """The baseline arm.

    Attributes:
        baseline_rate: The baseline's true rate. This is what gives a plan two arms.
        baseline_n: The baseline's size; n by default.
        allocation: Without n, the new arm's size over the baseline's; 1 by default.
        baseline_prior: Prior text for the baseline; the same prior by default.
        relative: The threshold is a lift, so that --above 5% means a ratio above 1.05.
    """

    baseline_rate: Number = None
    baseline_n: Count = None
    allocation: Number = None
    baseline_prior: Annotated[str | None, Parameter(metavar="P")] = None
    relative: bool = False


@Parameter(name="*", group=Group("One arm that may stop early", sort_key=1.4))
@dataclass(frozen=True, kw_only=True)
class StoppingOptions:
    """The interim looks.

    Attributes:
        looks: Numbers of trials after which the study may stop. 10:35 is each from 10 to 35, and
            10:35:5 every fifth.
        futility: Stop at a look if the full study's chance of success is below this.
        efficacy: Stop at a look, with success, if it is above this.
        interim: Say whether to stop or continue after these counts.
    """

    looks: Annotated[_MultipleValues, Parameter(metavar="N")] = None
    futility: Number = None
    efficacy: Number = None
    interim: Annotated[str | None, Parameter(metavar="K/N")] = None


@Parameter(name="*", group=Group("A narrow interval instead", sort_key=1.5))
@dataclass(frozen=True, kw_only=True)
class PrecisionOptions:
    """The target width of the interval.

    Attributes:
        width: Find the n at which the interval is expected to be this narrow, from end to end.
        level: The probability within that interval; 0.95 by default.
    """

    width: Number = None
    level: Number = None


_DEFAULT_SIZE = SizeOptions()
_DEFAULT_RULE = RuleOptions()
_NO_BASELINE = BaselineOptions()
_NO_STOPPING = StoppingOptions()
_NO_PRECISION = PrecisionOptions()

_WIDTH_OPTIONS = ("width", "level", "prior", "per_day")
_SEARCH_OPTIONS = ("power", "false_success", "allocation")


class _GivenOptions(dict[str, Any]):
    """The options that were given, by their Python keywords."""

    def select(self, *names: str) -> dict[str, Any]:
        """Return those of `names` that were given, with their values."""
        return {name: self[name] for name in names if name in self}

    def check_absent(self, names: tuple[str, ...], reason: str) -> None:
        """Raise if any of `names` was given. `reason` is the rest of a sentence about each."""
        diagnostics = [
            Diagnostic(
                "conflicting-options",
                t"{Option(name)} {reason}.",
                fixes=[Fix("Plan without it", "plan", dict.fromkeys(self.select(*names)))],
                values=[name],
            )
            for name in self.select(*names)
        ]
        if diagnostics:
            raise InputError.from_diagnostics(diagnostics)


def run_plan(
    n: Annotated[str | None, Parameter(group=_SIZE_GROUP, metavar="N")] = None,
    *,
    size: SizeOptions = _DEFAULT_SIZE,
    rule: RuleOptions = _DEFAULT_RULE,
    baseline: BaselineOptions = _NO_BASELINE,
    stopping: StoppingOptions = _NO_STOPPING,
    precision: PrecisionOptions = _NO_PRECISION,
    output: OutputOptions = DEFAULT_OUTPUT,
) -> CommandOutput:
    """How many trials a study needs, and how it will behave.

    Two arms, one arm against a fixed threshold, the same with an early look, and an interval:

    ```
    kofn plan --baseline-rate 10% --rate 11% --per-day 5000
    kofn plan --above 0.25 --rate 0.45
    kofn plan --n 40 --above 0.25 --looks 20 --futility 0.1 --rate 0.45
    kofn plan --width 0.1
    ```

    Args:
        n: The size of the study, or of its new arm. Without it, the smallest that will do is found.
    """
    output.check_destinations()
    options = _GivenOptions(
        (name, value)
        for group in (size, rule, baseline, stopping, precision)
        for name, value in asdict(group).items()
        if value is not None and value is not False
    )
    if size.rate:
        options["rate"] = [parsing.parse_number(text, "rate") for text in size.rate]
    if size.per_day is not None:
        options["per_day"] = parsing.parse_effective_count(size.per_day, "per_day")
    if n is not None:
        options["n"] = check_arm_size(parsing.parse_count(n, "n"), "n")
    with show_progress("Planning"):
        return CommandOutput(_build_plan_report(options), output)


def _build_plan_report(options: _GivenOptions) -> Report:
    """Select the kind of plan from the options, and raise for any that it doesn't take."""
    if "width" in options:
        reason = (
            'doesn\'t go with --width. Give the expected rate as in --prior "beta(mean=0.3, n=20)"'
        )
        options.check_absent(("rate",), reason)
        other_names = tuple(name for name in options if name not in _WIDTH_OPTIONS)
        options.check_absent(other_names, "doesn't go with --width")
        return build_width_report(**options.select(*_WIDTH_OPTIONS))
    options.check_absent(("level",), "needs --width")
    if "n" in options:
        options.check_absent(_SEARCH_OPTIONS, "is for finding a size, so it doesn't go with --n")
    if "baseline_rate" not in options:
        reason = "is for two arms, so it needs --baseline-rate"
        options.check_absent(tuple(asdict(_NO_BASELINE)), reason)
        return _build_one_arm_report(options)
    reason = "is for one arm: a plan with two arms has one analysis, at the end"
    options.check_absent(tuple(asdict(_NO_STOPPING)), reason)
    return _build_two_arm_report(options)


def _build_one_arm_report(options: _GivenOptions) -> Report:
    rule = options.select("above", "below", "certainty", "prior")
    if n := options.get("n"):
        looks = parsing.parse_looks(options.get("looks", []), n)
        design = Design(n, looks=looks, **rule, **options.select("futility", "efficacy"))
    else:
        reason = "needs --n: the search for a size is for a study without looks"
        options.check_absent(("looks", "futility", "efficacy"), reason)
        design = Design.smallest(**_get_search_target(options), **rule)
    interim = parsing.parse_counts(options["interim"]) if "interim" in options else None
    return design.report(options.get("rate", []), interim=interim, per_day=options.get("per_day"))


def _build_two_arm_report(options: _GivenOptions) -> Report:
    rule = options.select("above", "below", "certainty", "prior", "baseline_prior", "relative")
    baseline_rate = options["baseline_rate"]
    if "n" in options:
        design = TwoArmDesign(**options.select("n", "baseline_n"), **rule)
    else:
        options.check_absent(
            ("baseline_n",), "needs --n. To search for unequal arms, use --allocation"
        )
        target = _get_search_target(options)
        design = TwoArmDesign.smallest(baseline_rate=baseline_rate, **target, **rule)
    return design.report(baseline_rate, options.get("rate", []), per_day=options.get("per_day"))


def _get_search_target(options: _GivenOptions) -> dict[str, Any]:
    """Return the keywords of `smallest` that state its target, which needs exactly one rate."""
    if len(options.get("rate", [])) != 1:
        raise InputError(
            "missing-option",
            "Say what to plan: give --n, or the one --rate that the study should detect.\n"
            "  Two arms: kofn plan --baseline-rate 10% --rate 11%\n"
            "  One arm against a fixed threshold: kofn plan --above 25% --rate 45%\n"
            "  A narrow interval: kofn plan --width 10%",
        )
    return {"rate": options["rate"][0]} | options.select(*_SEARCH_OPTIONS)
