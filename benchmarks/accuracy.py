"""Errors against the 256-bit oracle, in posterior standard deviations."""

from collections.abc import Callable, Sequence

import numpy as np

from tests.reference import oracle


def make_summary_error(prior: str, k: Sequence[int], n: Sequence[int]) -> Callable[[object], float]:
    """Return a function that gives the largest error in the first `len(k)` rows.

    Its argument holds the columns mean, sd, median, lower and upper.
    """
    posteriors = [
        oracle.Posterior(prior, int(successes), int(trials))
        for successes, trials in zip(k, n, strict=True)
    ]
    rows = [
        [posterior.mean, posterior.sd, *map(posterior.quantile, (0.5, 0.025, 0.975))]
        for posterior in posteriors
    ]
    expected = np.array([list(map(float, row)) for row in rows]).T

    def compute_error(columns: object) -> float:
        actual = np.array([np.atleast_1d(column)[: len(k)] for column in columns])
        return float((np.abs(actual - expected) / expected[1]).max())

    return compute_error


def make_hdi_error(prior: str, k: Sequence[int], n: Sequence[int]) -> Callable[[object], float]:
    """Return a function that gives the largest error in the first `len(k)` rows.

    Its argument holds the columns lower and upper.
    """
    posteriors = [
        oracle.Posterior(prior, int(successes), int(trials))
        for successes, trials in zip(k, n, strict=True)
    ]
    expected = np.array(
        [list(map(float, (*posterior.hdi()[0], posterior.sd))) for posterior in posteriors]
    ).T
    return lambda ends: float(
        (np.abs([end[: len(k)] for end in ends] - expected[:2]) / expected[2]).max()
    )
