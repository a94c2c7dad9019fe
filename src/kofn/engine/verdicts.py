"""Verdicts (pass, fail or undecided) from posterior probabilities."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.special import betainc

from kofn.engine.summary_options import PROBABILITY_TOLERANCE, Bounds
from kofn.numerics.arrays import Bools, Floats, Ints

_FAIL, _UNDECIDED, _PASS = range(3)
_LABELS = np.array(["fail", "undecided", "pass"], dtype=object)  # indexed by the codes above


class Verdicts(NamedTuple):
    """The verdict on each rate.

    Attributes:
        labels: "pass", "fail" or "undecided" for each rate.
        withheld: The indices at which the exact test changed a verdict to "undecided".
    """

    labels: NDArray[Any]
    withheld: Ints


def classify_probabilities(prob: ArrayLike, certainty: float) -> NDArray[Any]:
    """Return "pass" where `prob` ≥ `certainty`, "fail" where ≤ 1 − `certainty`, else "undecided".

    Both comparisons allow `PROBABILITY_TOLERANCE`. A scalar `prob` gives an array of length 1.

    >>> classify_probabilities([0.95, 0.5, 0.01], 0.95).tolist()
    ['pass', 'undecided', 'fail']
    """
    labels: NDArray[Any] = _LABELS[_compute_verdict_codes(prob, certainty)]
    return labels


def compute_rate_verdicts(
    prob: ArrayLike,
    k: ArrayLike,
    n: ArrayLike,
    bounds: Bounds,
    certainty: float,
    *,
    is_prior_explicit: bool,
) -> Verdicts:
    """Return the verdict on whether each rate is within `bounds`.

    Unless `is_prior_explicit`, a verdict that the flat prior would give with no data becomes
    "undecided" if the exact binomial test doesn't also reject at the level 1 − `certainty`.

    Args:
        prob: Each rate's posterior probability of `bounds`, shape (rates,) or a scalar.
        k: The successes, with the same shape. They may be fractional.
        n: The trials, with the same shape. Where this is 0, the verdict is "undecided".
        bounds: The range that passes.
        certainty: The probability that a pass or a fail needs.
        is_prior_explicit: Whether the user chose the prior, which disables the exact test.

    >>> bounds = Bounds(lower=0.001)
    >>> verdicts = compute_rate_verdicts(
    ...     [0.96, 1.0], [0, 6], [35, 300], bounds, 0.95, is_prior_explicit=False
    ... )
    >>> verdicts.labels.tolist(), verdicts.withheld.tolist()
    (['undecided', 'pass'], [0])
    """
    codes = _compute_verdict_codes(prob, certainty)
    k, n = np.atleast_1d(k), np.atleast_1d(n)
    codes[n == 0] = _UNDECIDED
    withheld: Ints = np.empty(0, dtype=np.int64)
    flat_prior_probability = min(bounds.upper, 1) - max(bounds.lower, 0)
    (prior_code,) = _compute_verdict_codes(flat_prior_probability, certainty)
    if not is_prior_explicit and prior_code != _UNDECIDED:
        tested = np.flatnonzero(codes == prior_code)
        compute_p_values = _compute_pass_p_values if prior_code == _PASS else _compute_fail_p_values
        p_values = compute_p_values(k[tested], n[tested], bounds)
        withheld = tested[p_values > 1 - certainty + PROBABILITY_TOLERANCE]
        codes[withheld] = _UNDECIDED
    return Verdicts(_LABELS[codes], withheld)


def _compute_verdict_codes(prob: ArrayLike, certainty: float) -> NDArray[np.int8]:
    """Return `_FAIL`, `_UNDECIDED` or `_PASS` for each probability, in at least one dimension."""
    prob = np.atleast_1d(prob)
    is_pass: Bools = prob >= certainty - PROBABILITY_TOLERANCE
    is_fail: Bools = prob <= 1 - certainty + PROBABILITY_TOLERANCE
    codes: NDArray[np.int8] = _UNDECIDED + is_pass.view(np.int8) - is_fail.view(np.int8)
    return codes


def _compute_pass_p_values(k: NDArray[Any], n: NDArray[Any], bounds: Bounds) -> Floats:
    """Return p-values for each rate being inside `bounds`: the larger of two one-sided tests'."""
    p_values: Floats = np.zeros(len(k))
    if bounds.lower > 0 or not bounds.includes_lower:
        p_values = _compute_binomial_tail(k, n, bounds.lower)
    if bounds.upper < 1 or not bounds.includes_upper:
        p_values = np.maximum(p_values, _compute_binomial_tail(n - k, n, 1 - bounds.upper))
    return p_values


def _compute_fail_p_values(k: NDArray[Any], n: NDArray[Any], bounds: Bounds) -> Floats:
    """Return p-values for each rate being outside `bounds`: the smaller of two one-sided tests'."""
    p_values: Floats = np.ones(len(k))
    if bounds.upper <= 1:
        p_values = _compute_binomial_tail(k, n, bounds.upper)
    if bounds.lower >= 0:
        p_values = np.minimum(p_values, _compute_binomial_tail(n - k, n, 1 - bounds.lower))
    return p_values


def _compute_binomial_tail(k: NDArray[Any], n: NDArray[Any], rate: float) -> Floats:
    """Return P(K ≥ `k`) as the incomplete Beta function I_rate(k, n − k + 1), for any real `k`."""
    tail: Floats = betainc(k, n - k + 1, rate)
    return np.where(k > 0, tail, 1.0)
