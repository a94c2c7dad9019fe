"""`estimate`: every group's posterior under one prior or several."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from kofn.aggregation.counts import (
    Counts,
    add_ignored_checks,
    enforce_rate_checks,
    get_effective_counts,
    get_group_names,
    require_counts,
)
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError, prefix_errors
from kofn.core.ignore import Ignore, dismiss_checks, parse_ignore
from kofn.core.limits import check_work, get_work_limit
from kofn.core.messages import Option, quote_value
from kofn.core.text import pluralise
from kofn.distributions import coercion
from kofn.distributions.base import Distribution, Posterior
from kofn.engine.batches.summaries import summarise_posteriors
from kofn.engine.summary_options import DEFAULT_LEVEL, SummaryOptions, Threshold
from kofn.inference.group_posteriors import diagnose_group_conflicts, make_group_posterior
from kofn.inference.group_table import GroupTable
from kofn.numerics.repeats import find_distinct_counts

_PIECE_COST = 5e-6  # seconds for each density piece of the prior, for each distinct pair of counts
_MAX_UNBUDGETED_PIECES = 100  # up to here, the time is set by the number of groups, which is free


def estimate(
    counts: Counts,
    *,
    prior: object = None,
    level: float = DEFAULT_LEVEL,
    hdi: bool = False,
    certainty: float | None = None,
    progress: Callable[[float], None] | None = None,
    ignore: Ignore = None,
    **threshold: Unpack[Threshold],
) -> Estimates:
    """Compute each group's mean, sd, median and interval, as accurately as a single `update`.

    Args:
        counts: The groups.
        prior: A distribution or prior text, or a list, which gives each group a row under each.
            The default is flat, and a verdict which that would give before any data also needs the
            exact binomial test.
        level: The probability within each interval.
        hdi: Whether the interval is the highest-density region, as opposed to equal-tailed.
        certainty: Adds `verdict`: "pass" if `prob` is at least this, "fail" if it is at most
            1 − `certainty`, and otherwise "undecided", as it always is for a group with no trials.
        progress: Called with the fraction of the work that is done.
        ignore: The code of a statistical check to dismiss, such as "replicates-disagree", or a
            list. It changes no number, and a note records it. Codes given to `tally` apply too, and
            all apply when the result is passed to `compare`.
        **threshold: Bounds on the rate. They add the column `prob`.

    >>> lots = Counts([48, 38], 50, labels={"lot": ["A", "B"]})
    >>> estimate(lots, above=0.8, certainty=0.95)
    lot   k   n  observed   mean     sd  median  lower  upper    prob  verdict
    A    48  50     0.960  0.942  0.032   0.948  0.865  0.988  0.9989  pass
    B    38  50     0.760  0.750  0.059   0.753  0.625  0.857   0.207  undecided
    """
    counts = enforce_rate_checks(add_ignored_checks(require_counts(counts), parse_ignore(ignore)))
    options = SummaryOptions.from_keywords(level, hdi, threshold, certainty)
    priors = _parse_priors(prior)
    has_prior_list = isinstance(prior, list | tuple)
    batch_options = options._replace(evidence=has_prior_list)
    k, n = get_effective_counts(counts)
    summaries = []
    for index, distribution in enumerate(priors):
        _check_counts_are_possible(counts, distribution)
        _check_estimation_work(k, n, distribution)

        def report_progress(fraction: float, completed_count: int = index) -> None:
            if progress:
                progress((completed_count + fraction) / len(priors))

        summaries.append(
            summarise_posteriors(distribution._measure, k, n, batch_options, report_progress)
        )
    results = (
        _interleave_summaries(summaries, priors, len(counts)) if has_prior_list else summaries[0]
    )
    if hdi:
        results["pieces"] = results["pieces"].astype(np.int64)
    return Estimates(counts, results, options, priors, is_prior_explicit=prior is not None)


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Estimates(GroupTable):
    """The result of `estimate`: a `Table` with a row for each group and prior."""

    @cached_property
    def posteriors(self) -> Posteriors:
        """Each group's `Posterior`, created on lookup.

        The key is the `by` value, a tuple of them for several, or else the row's index. Under a
        list of priors, the prior's text is appended.
        """
        has_prior_list = "prior" in self._result_columns
        return Posteriors(self._counts, self._priors, self._is_prior_explicit, has_prior_list)

    def _diagnose(self) -> list[Diagnostic]:
        # The report states prior conflicts in its sentences, so only dismissed ones are notes.
        ignore = self._counts._ignored_checks
        if "prior-conflict" not in ignore:
            return []
        return dismiss_checks(diagnose_group_conflicts(self._counts, self._priors), ignore)


@dataclass(frozen=True, eq=False, repr=False)
class Posteriors(Mapping[Any, Posterior]):
    """The mapping `Estimates.posteriors`. It keeps the counts, so that `compare` can check them."""

    _counts: Counts
    _priors: Sequence[Distribution]
    _is_prior_explicit: bool
    _has_prior_list: bool

    @cached_property
    def _prior_by_text(self) -> dict[str, Distribution]:
        return _index_priors_by_text(self._priors)

    @cached_property
    def _index_by_group(self) -> Mapping[Any, int] | range:
        """Each group's row by its key. Without key columns, a range serves as the identity."""
        columns = [self._counts.labels[name].tolist() for name in self._counts.key_columns]
        if not columns:
            return range(len(self._counts))
        keys = zip(*columns, strict=True) if len(columns) > 1 else columns[0]
        return {key: index for index, key in enumerate(keys)}

    def __len__(self) -> int:
        return len(self._counts) * len(self._priors)

    def __iter__(self) -> Iterator[Any]:
        if not self._has_prior_list:
            return iter(self._index_by_group)
        groups = (key if isinstance(key, tuple) else (key,) for key in self._index_by_group)
        return ((*group, text) for group in groups for text in self._prior_by_text)

    def __getitem__(self, key: Any) -> Posterior:
        try:
            group, prior = self._split_key(key)
            if group in self._index_by_group:
                return make_group_posterior(self._counts, self._index_by_group[group], prior)
        except TypeError, ValueError, LookupError:  # a malformed key is a missing key
            pass
        first_key = next(iter(self), None)
        raise KeyError(f"{quote_value(key)} is not a key. The first is {quote_value(first_key)}.")

    def __repr__(self) -> str:
        return f"<{pluralise(len(self), 'posterior')}>"

    def _split_key(self, key: Any) -> tuple[Any, Distribution]:
        """Return the group's key and the prior. Any spelling of the prior's text is accepted."""
        if not self._has_prior_list:
            return key, self._priors[0]
        *labels, text = key
        if text not in self._prior_by_text:
            text = str(coercion.prior(text))
        return tuple(labels) if len(labels) > 1 else labels[0], self._prior_by_text[text]


def _parse_priors(prior: object) -> list[Distribution]:
    """Convert None, one prior or a non-empty list of priors to a list of distributions."""
    if not isinstance(prior, list | tuple):
        return [coercion.prior("uniform" if prior is None else prior)]
    if not prior:
        raise InputError(
            "invalid-prior",
            t"{Option('prior')} is an empty list.",
            fixes=[Fix("Use the default flat prior", "estimate", {"prior": None})],
        )
    return [coercion.prior(spec) for spec in prior]


def _index_priors_by_text(priors: Sequence[Distribution]) -> dict[str, Distribution]:
    """Key `priors` by their text. Two functions can share a text, so a repeat gains its number."""
    prior_by_text: dict[str, Distribution] = {}
    for number, prior in enumerate(priors, start=1):
        text = str(prior)
        prior_by_text[f"{text} #{number}" if text in prior_by_text else text] = prior
    return prior_by_text


def _interleave_summaries(
    summaries: Sequence[Mapping[str, NDArray[Any]]],
    priors: Sequence[Distribution],
    group_count: int,
) -> dict[str, NDArray[Any]]:
    """Merge each prior's columns so that a group's rows are adjacent, and add `prior`."""
    columns = {
        name: np.stack([summary[name] for summary in summaries], axis=1).ravel()
        for name in summaries[0]
    }
    texts = np.array(list(_index_priors_by_text(priors)), dtype=object)
    log_evidence = columns.pop("log_evidence")
    return columns | {"prior": np.tile(texts, group_count), "log_evidence": log_evidence}


def _check_estimation_work(k: NDArray[Any], n: NDArray[Any], prior: Distribution) -> None:
    """Raise `InputError` if a prior with many density pieces would exceed the work budget."""
    piece_count = prior._measure.estimate_cost()
    if piece_count <= _MAX_UNBUDGETED_PIECES or len(k) * piece_count <= get_work_limit(_PIECE_COST):
        return
    distinct_count = len(find_distinct_counts(k, n)[0])
    check_work(
        f"Estimates for {distinct_count:,} distinct counts",
        distinct_count * piece_count,
        "density pieces",
        unit_cost=_PIECE_COST,
        advice=t"Use a coarser {Option('prior')}.",
    )


def _check_counts_are_possible(counts: Counts, prior: Distribution) -> None:
    """Raise `InputError` for the first group whose counts have probability 0 under `prior`."""
    if prior._measure.allows_counts(1, 1):  # it has mass inside (0, 1), so any counts are possible
        return
    is_possible = prior._measure.allows_counts(counts.k, counts.n - counts.k)
    if not is_possible.all():
        index = int(is_possible.argmin())
        (name,) = get_group_names(counts, [index])
        with prefix_errors(f"For {quote_value(name)}: "):
            make_group_posterior(counts, index, prior)
