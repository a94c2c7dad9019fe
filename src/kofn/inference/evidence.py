"""Bayes factors: the relative evidence for two hypotheses about a rate."""

import math

import numpy as np

from kofn.core import validation
from kofn.core.errors import InputError
from kofn.distributions import coercion


def bayes_factor(k: int, n: int, h1: object, h0: object, *, log: bool = False) -> float:
    """Return the probability of `k` of `n` under the prior `h1`, over that under `h0`.

    It is 0 or infinity if the data are impossible under one of them. With `log`, return its natural
    logarithm, which can't overflow.

    >>> round(bayes_factor(20, 60, "uniform", "point(0.5)"), 4)
    4.5088
    """
    k, n = validation.check_counts(k, n)
    successes = np.array([float(k)])
    log_h1, log_h0 = (
        float(coercion.prior(hypothesis)._compute_log_marginal(successes, n)[0])
        for hypothesis in (h1, h0)
    )
    if log_h1 == log_h0 == -math.inf:
        raise InputError(
            "impossible-data",
            f"{k:,} of {n:,} has probability 0 under both h1 and h0, so their ratio is undefined. "
            "Check the counts, or give one hypothesis some mass between 0 and 1.",
            values=[k, n],
        )
    return log_h1 - log_h0 if log else exponentiate_log_ratio(log_h1 - log_h0)


def exponentiate_log_ratio(log_ratio: float) -> float:
    """Return exp(`log_ratio`), or infinity if that overflows."""
    with np.errstate(over="ignore"):
        return float(np.exp(log_ratio))
