"""Sentences and facts that the reports on plans share."""

from collections.abc import Container, Mapping

from kofn.core import rounding
from kofn.core.text import format_level, pluralise
from kofn.planning.schedule import compute_study_days
from kofn.planning.search import PowerTarget
from kofn.rendering.report import Fact
from kofn.rendering.units import Units

_MAX_DESCRIBED_RATES = 3  # the power at further rates is only in the table
_METHOD_FACT = Fact(
    "Method",
    "Every chance is an exact sum over the results that the study could give; none is simulated. "
    "Trials are taken to be independent.",
)


def append_duration(sentence: str, trials: int, per_day: float | None) -> str:
    """Return `sentence`, followed by one on the days that `trials` take if `per_day` is given."""
    if per_day is None:
        return sentence
    days = pluralise(compute_study_days(trials, per_day), "day")
    return f"{sentence} At {rounding.format_count(per_day)} a day, that takes {days}."


def describe_success_probabilities(
    probability_by_rate: Mapping[float, float],
    null_rate: float,
    subject: str,
    units: Units,
    *,
    higher_is_better: bool,
    exact_rates: Container[float] = (),
) -> str:
    """State the power at the first few favourable rates, and then the false-success rate.

    Args:
        probability_by_rate: The probability of success at each true rate.
        null_rate: The true rate that is exactly at the threshold.
        subject: What a rate is called, such as "the true rate".
        units: How rates are formatted.
        higher_is_better: Whether rates above `null_rate` are the favourable ones.
        exact_rates: Rates at which only one result can occur, so that 0 and 1 are exact.
    """
    favourable_rates = [
        rate
        for rate in probability_by_rate
        if rate != null_rate and (rate > null_rate) == higher_is_better
    ]
    sentences = []
    for rate in favourable_rates[:_MAX_DESCRIBED_RATES]:
        power = rounding.format_percent_probability(
            probability_by_rate[rate], exact=rate in exact_rates
        )
        sentences.append(
            f"If {subject} is {units.format_exact(rate)}, the chance of accepting is {power} "
            "(the power)."
        )
    if null_rate in probability_by_rate:
        false_success = rounding.format_percent_probability(
            probability_by_rate[null_rate], decimals=1
        )
        quantity = "it" if favourable_rates else "the chance of accepting"
        sentences.append(
            f"If {subject} is {units.format_exact(null_rate)}, {quantity} is {false_success} "
            "(the false-success rate)."
        )
    return " ".join(sentences)


def describe_assurance(assurance: float, prior_clause: str) -> str:
    """State the `assurance`. `prior_clause` is such as "the prior allows"."""
    return (
        f"The true rate may not be what you hope. Averaged over all that {prior_clause}, the "
        f"chance of accepting is {rounding.format_percent_probability(assurance)} "
        "(the assurance)."
    )


def make_size_fact(size_text: str, trials: int, per_day: float | None) -> Fact:
    """Create the fact for the size and duration, for documents that omit the sentences."""
    return Fact("Trials", append_duration(f"{size_text}.", trials, per_day))


def make_method_facts(target: PowerTarget | None, *, is_exhaustive: bool = True) -> list[Fact]:
    """Create facts for the `target` of any size search, and for the method.

    A search that is not `is_exhaustive` finds the smallest size only to within 1%.
    """
    if not target:
        return [_METHOD_FACT]
    prefix = "The" if is_exhaustive else "Within 1% of the"
    text = f"{prefix} smallest with {format_level(target.power)} power"
    if target.false_success < 1:
        text += f" and a false-success rate of at most {format_level(target.false_success)}"
    return [Fact("Size", f"{text}."), _METHOD_FACT]
