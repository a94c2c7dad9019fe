"""The exact binomial test of `k` successes in `n` trials. Counts are whole and validated."""

import math
from typing import Literal

import numpy as np

from kofn.engine.posterior import tails
from kofn.engine.posterior.beta import make_beta_densities
from kofn.numerics.arrays import Bools, Floats, Ints
from kofn.numerics.rates import Rate
from kofn.numerics.roots import find_first_true
from kofn.numerics.special import log_binomial

type Alternative = Literal["two-sided", "greater", "less"]

_TIE_TOLERANCE = 1e-7  # counts whose log probabilities are this close are tied, as in R and scipy
_PROBE_COUNT = 256  # counts per round of the search, whose cost is mostly per-call overhead
# Sds of counts to sum; a normal tail's terms fall by a factor of 1e17 over them.
_TAIL_LENGTH_SDS = 9
_TAIL_EXTRA_TERMS = 40  # additional counts to sum, which give a skewed tail the same accuracy
_MAX_SUMMED_TERMS = 100_000  # a tail with more terms is integrated, which is faster


def compute_p_value(k: int, n: int, null: float, alternative: Alternative) -> float:
    """Return the probability, at the rate `null`, of the counts that are as extreme as `k`.

    For "two-sided", those are the counts that are no more probable than `k`.
    """
    rate, mean = Rate.from_probability([null]), n * null
    if alternative == "greater":
        return _compute_upper_tail(k, n, rate)
    if alternative == "less":
        return _compute_lower_tail(k, n, rate)
    if k == mean or null in (0, 1):
        return float(k == mean)
    max_log_pmf = _compute_log_pmf(np.array([k]), n, rate) + _TIE_TOLERANCE
    is_below_mean = k < mean
    # On the other side of the mean the pmf is monotone, so the boundary is found by bisection.
    other_side = (math.ceil(mean), n + 1) if is_below_mean else (0, math.floor(mean) + 1)
    start, stop = np.array(other_side)[:, None]

    def is_past_boundary(counts: Ints, _: Ints) -> Bools:
        is_extreme = _compute_log_pmf(counts, n, rate) <= max_log_pmf
        return is_extreme if is_below_mean else ~is_extreme

    boundary = int(find_first_true(is_past_boundary, start, stop, probe_count=_PROBE_COUNT)[0])
    lower_end, upper_start = (k, boundary) if is_below_mean else (boundary - 1, k)
    if upper_start <= lower_end + 1:
        return 1.0
    lower_tail = _compute_lower_tail(lower_end, n, rate)
    return min(lower_tail + _compute_upper_tail(upper_start, n, rate), 1.0)


def _compute_lower_tail(k: int, n: int, rate: Rate) -> float:
    """Return P(K ≤ k), as the upper tail of the failures."""
    return _compute_upper_tail(n - k, n, Rate(rate.q, rate.p))


def _compute_upper_tail(k: int, n: int, rate: Rate) -> float:
    """Return P(K ≥ k). If `k` is at most the mean, it is computed as 1 − P(K ≤ k − 1)."""
    p, q = rate.p.item(), rate.q.item()
    if k <= 0 or k > n or p == 0:
        return float(k <= 0)
    if k * q <= (n - k) * p:
        return 1 - _compute_lower_tail(k - 1, n, rate)
    term_count = math.ceil(_TAIL_LENGTH_SDS * math.sqrt(n * p * q)) + _TAIL_EXTRA_TERMS
    if term_count > _MAX_SUMMED_TERMS:
        # k or more succeed when the kth smallest of n uniform draws is below p.
        order_statistic = make_beta_densities(*np.array([[k], [n - k + 1]], dtype=np.float64))
        rows, zero = np.zeros(1, dtype=np.int64), Rate.from_probability([0.0])
        return tails.compute_probability(order_statistic, rows, zero, rate).item()
    counts = np.arange(k, min(k + term_count, n), dtype=np.float64)
    term_ratios = (n - counts) / (counts + 1) * (p / q)  # P(K = j + 1)/P(K = j)
    first_term = math.exp(_compute_log_pmf(np.array([k]), n, rate).item())
    return first_term * (1 + float(term_ratios.cumprod().sum()))


def _compute_log_pmf(counts: Ints, n: int, rate: Rate) -> Floats:
    successes = counts.astype(np.float64)
    return log_binomial(successes, n - successes, rate)
