"""Text on hypotheses: verdicts, odds, an HDI against a range, and priors against each other."""

from collections import Counter
from collections.abc import Sequence

from kofn.core.column_formats import Row
from kofn.core.rounding import format_factor
from kofn.core.text import format_level, join_with_and
from kofn.distributions.base import Distribution
from kofn.engine.summary_options import SummaryOptions, require_bounds
from kofn.inference.hypotheses import classify_hdi, find_favoured_prior
from kofn.inference.updates import Updates
from kofn.rendering.units import Units
from kofn.reports.formatting import MAX_DESCRIBED_RESULTS
from kofn.reports.intervals import format_interval_name
from kofn.reports.thresholds import describe_rate_bounds, format_inequality

_HDI_RELATION_TEXTS = frozendict(
    inside="wholly inside", outside="wholly outside", overlapping="partly inside"
)
_MIN_INVERTED_FACTOR = 1e-300  # the reciprocal of a smaller Bayes factor could overflow


def format_hypothesis_estimates(
    distribution: Distribution, row: Row, options: SummaryOptions, units: Units
) -> dict[str, str]:
    """Return highlight entries for the HDI against the range, and for any odds in `row`."""
    estimates = {}
    if relation := classify_hdi(distribution, options):
        estimates["HDI and range"] = f"the HDI is {_HDI_RELATION_TEXTS[relation]} the range"
    if "prior_odds" in row:
        factor = row["bayes_factor"]
        event = format_inequality(require_bounds(options.bounds), units)
        estimates["prior odds"] = format_factor(row["prior_odds"])
        estimates["posterior odds"] = format_factor(row["posterior_odds"])
        estimates["Bayes factor"] = f"{format_factor(factor)} for {event}"
        if _MIN_INVERTED_FACTOR < factor < 1:
            estimates["Bayes factor"] += f", or {format_factor(1 / factor)} against"
    return estimates


def describe_hypotheses(
    distribution: Distribution, row: Row, options: SummaryOptions, units: Units
) -> list[str]:
    """Return sentences on the HDI against the range, and on any odds in `row`."""
    sentences = []
    if relation := classify_hdi(distribution, options):
        interval_name = format_interval_name(options)
        sentences.append(f"The {interval_name} is {_HDI_RELATION_TEXTS[relation]} the range.")
    if "prior_odds" in row:
        event = describe_rate_bounds(require_bounds(options.bounds), units)
        sentences.append(
            f"The odds that the rate is {event} go from {format_factor(row['prior_odds'])} to "
            f"{format_factor(row['posterior_odds'])}, a Bayes factor of "
            f"{format_factor(row['bayes_factor'])}."
        )
    return sentences


def describe_verdicts(
    names: Sequence[str], rows: Sequence[Row], options: SummaryOptions, units: Units
) -> list[str]:
    """Return a sentence for each distinct verdict in `rows`, or [] without `options.certainty`.

    If there are several rows, it lists the `names` of those with that verdict, or counts them if
    there are more than `MAX_DESCRIBED_RESULTS`.
    """
    if options.certainty is None:
        return []
    sentences = []
    for verdict, count in Counter(row["verdict"] for row in rows).items():
        if len(rows) == 1:
            scope = ""
        elif count <= MAX_DESCRIBED_RESULTS:
            pairs = zip(names, rows, strict=True)
            matching_names = [name for name, row in pairs if row["verdict"] == verdict]
            scope = f", for {join_with_and(matching_names)}"
        else:
            scope = f", for {count:,} of the {len(rows):,}"
        sentences.append(f"{verdict.title()}{scope}: {_explain_verdict(verdict, options, units)}.")
    return sentences


def describe_favoured_prior(updates: Updates, prior_names: Sequence[str] = ()) -> str:
    """Return a sentence on the prior with the highest evidence, or on a tie.

    Without `prior_names`, the priors are numbered from 1.
    """
    index, factor = find_favoured_prior(updates)
    factor_text = format_factor(factor)
    is_pair = len(updates.priors) == 2
    if factor_text == "1":
        subject = "neither prior" if is_pair else "no one prior"
        return f"The data favour {subject}: the Bayes factor is 1."
    name = prior_names[index] if prior_names else f"prior {index + 1}"
    suffix = "" if is_pair else " over the next"
    return f"The data favour {name}, by a Bayes factor of {factor_text}{suffix}."


def _explain_verdict(verdict: str, options: SummaryOptions, units: Units) -> str:
    """Return a clause that states what `verdict` means for the threshold."""
    assert options.certainty
    certainty = format_level(options.certainty)
    event = describe_rate_bounds(require_bounds(options.bounds), units)
    if verdict == "undecided":
        return f"it takes more data to be {certainty} sure whether the rate is {event}"
    negation = "not " if verdict == "fail" else ""
    return f"at least {certainty} sure that the rate is {negation}{event}"
