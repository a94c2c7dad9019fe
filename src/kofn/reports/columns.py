"""Display columns that several reports share, so that each has one definition."""

from collections.abc import Callable

from kofn.core.text import format_level
from kofn.engine.summary_options import SummaryOptions
from kofn.rendering.columns import Column
from kofn.rendering.units import Units
from kofn.reports.callables import make_text_builder
from kofn.reports.intervals import format_interval_name
from kofn.reports.thresholds import get_finite_bounds, get_verdict_cutoffs

DATA = Column("Data", ("k", "n"), "Successes out of trials.", pattern="{} of {}")
COUNT = Column("Count", ("k", "n"), DATA.description, pattern="{}/{}", optional=True)
OBSERVED = Column(
    "Observed", "observed", "Successes over trials, before any prior or adjustment.", unit="rate"
)
COMPONENT = Column("Component", "component", "A part of the prior.")
PRIOR = Column("Prior", "prior", "Which of the numbered priors the row assumes.")


def make_mean_column(header: str, options: SummaryOptions, description_suffix: str = "") -> Column:
    """Create the column for the posterior mean. `description_suffix` precedes the final period."""
    description = f"The best estimate of the true rate (the mean){description_suffix}."
    thresholds = get_finite_bounds(options.bounds)
    return Column(header, "mean", description, unit="rate", thresholds=thresholds)


def make_interval_columns(options: SummaryOptions, *, has_pieces: bool) -> list[Column]:
    """Create the interval column and, if `has_pieces`, one that counts the intervals of an HDI."""
    interval = Column(
        format_interval_name(options),
        ("lower", "upper"),
        f"The true rate is in this range with {format_level(options.level)} probability.",
        unit="rate",
        thresholds=get_finite_bounds(options.bounds),
    )
    if not has_pieces:
        return [interval]
    description = "Above 1, the likeliest rates form separate ranges, which the interval spans."
    return [interval, Column("Pieces", "pieces", description)]


def make_verdict_columns(
    options: SummaryOptions, claim: str = "the rate meets the threshold"
) -> list[Column]:
    """Create the column for the verdict on `claim`, or none without `options.certainty`."""
    if not options.certainty:
        return []
    description = (
        f"Pass if it is at least {format_level(options.certainty)} sure that {claim}, and fail if "
        "the opposite is that sure. Undecided means that more data are needed."
    )
    return [Column("Verdict", "verdict", description, missing="")]


def make_threshold_column(
    options: SummaryOptions, quantity: str, describe_threshold: Callable[[Units], str]
) -> Column:
    """Create the column for the probability of a threshold.

    Args:
        options: Supplies the certainty, which rounding must not reach.
        quantity: What the threshold applies to, such as "rate" or "lift".
        describe_threshold: Returns a phrase such as "above 0.8". It must be picklable.
    """
    return Column(
        make_text_builder("Chance {}", describe_threshold),
        "prob",
        make_text_builder(f"The probability that the true {quantity} is {{}}.", describe_threshold),
        unit="probability",
        thresholds=get_verdict_cutoffs(options),
        missing="",
    )
