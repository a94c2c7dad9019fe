"""The `Fact`s that several reports list: priors, the interval type and the counted columns."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from kofn.core.text import format_level, join_with_and
from kofn.distributions.base import Distribution
from kofn.engine.summary_options import SummaryOptions
from kofn.rendering.report import Fact


def make_interval_fact(options: SummaryOptions) -> Fact:
    """Create the fact for the interval's level and type, such as "95%, equal-tailed"."""
    interval_type = "highest density" if options.hdi else "equal-tailed"
    return Fact("Interval", f"{format_level(options.level)}, {interval_type}")


def make_prior_facts(priors: Sequence[Distribution]) -> list[Fact]:
    """Create a fact for each prior, numbered from 1 if there are several."""
    if len(priors) == 1:
        return [Fact("Prior", str(priors[0]))]
    return [Fact(f"Prior {number}", str(prior)) for number, prior in enumerate(priors, start=1)]


def make_outcome_facts(outcome_description: str, key_columns: Sequence[str]) -> list[Fact]:
    """Create a fact such as "deaths out of ops, by hospital", or none without a description."""
    if not outcome_description:
        return []
    grouping = f", by {join_with_and(key_columns)}" if key_columns else ""
    return [Fact("Counted", outcome_description + grouping)]


def get_prior_files(priors: Iterable[Distribution], data_files: Iterable[Path] = ()) -> set[Path]:
    """Return the input files of `priors` that are not among `data_files`."""
    return {file for prior in priors for file in prior._provenance.files} - set(data_files)
