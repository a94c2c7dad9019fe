"""Special functions: binomial and Beta terms in saddle-point form, and normal quantiles.

At 1e12 trials, log C(n, k) and k·log p + m·log q are huge and nearly cancel. So each term is split
into its value at the peak, from Stirling's series, and its ratio to that, which has no large
terms. Throughout, k counts successes and m failures; both may be fractional.

Reference: Loader, Fast and accurate computation of binomial probabilities (2000).
"""

import math

import numpy as np

from kofn.numerics.arrays import TINY, Bools, Floats, ignore_float_errors
from kofn.numerics.rates import Rate

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)

# For x at least this, five terms of Stirling's series are accurate to 1e-16.
_MIN_SERIES_ARGUMENT = 16
_RECURRENCE_STEPS = np.arange(1.0, _MIN_SERIES_ARGUMENT + 1)[:, None]


@ignore_float_errors
def log_binomial_peak(k: Floats, m: Floats) -> Floats:
    """Return the log binomial probability of k and m at the maximum-likelihood rate k/(k + m).

    It is R(k + m) − R(k) − R(m), with R(x) = log Γ(x + 1) − x·log x + x.
    """
    of_trials, of_successes, of_failures = _compute_stirling_remainder(np.array([k + m, k, m]))
    return np.asarray(of_trials - of_successes - of_failures)


def log_beta_peak(a: Floats, b: Floats) -> Floats:
    """Return the maximum of log(p^a·q^b/B(a, b)), the log density of Beta(a, b) in log odds.

    The maximum is at p = a/(a + b), and 1/B(a, b) = C(a + b, a)·ab/(a + b).
    """
    log_factor: Floats = np.log(a / (a + b) * b)
    return log_binomial_peak(a, b) + log_factor


@ignore_float_errors
def log_relative_likelihood(k: Floats, m: Floats, rate: Rate) -> Floats:
    """Return the log of p^k·q^m over its maximum, taking 0·log 0 as 0.

    With n = k + m, it is k·log(np/k) + m·log(nq/m), which is minus half of the deviance.
    """
    n = k + m
    excess_successes: Floats = k * rate.q - m * rate.p  # k − np
    success_term = _compute_deviance_term(k, n * rate.p, -excess_successes)
    return success_term + _compute_deviance_term(m, n * rate.q, excess_successes)


def log_binomial(k: Floats, m: Floats, rate: Rate) -> Floats:
    """Return the log probability of k successes and m failures at `rate`."""
    return log_binomial_peak(k, m) + log_relative_likelihood(k, m, rate)


def log_beta_binomial(k: Floats, m: Floats, a: Floats, b: Floats) -> Floats:
    """Return the log probability of k successes and m failures at a rate drawn from Beta(a, b).

    By Bayes' theorem it is likelihood × prior / posterior at any rate. It is evaluated at the
    posterior's peak, where the three logarithms don't cancel.
    """
    posterior_a, posterior_b = a + k, b + m
    peak = Rate.from_odds(posterior_a, posterior_b)
    log_prior = log_beta_peak(a, b) + log_relative_likelihood(a, b, peak)
    return log_binomial(k, m, peak) + log_prior - log_beta_peak(posterior_a, posterior_b)


@ignore_float_errors
def log_multichoose(a: Floats, count: Floats) -> Floats:
    """Return log(Γ(a + count)/(Γ(a)·count!)), for positive arguments, without cancellation.

    With c = `count` and R as in `log_binomial_peak`, it is

        (a − 1)·log1p(c/a) + c·log1p(a/c) + R(a + c) − R(a) − R(c)
    """
    remainders: Floats = (
        _compute_stirling_remainder(a + count)
        - _compute_stirling_remainder(a)
        - _compute_stirling_remainder(count)
    )
    a_term: Floats = (a - 1) * np.log1p(count / a)
    count_term: Floats = count * np.log1p(a / count)
    return a_term + count_term + remainders


@ignore_float_errors
def normalise_log_weights(log_weights: Floats) -> tuple[Floats, Floats]:
    """Normalise weights along the last axis, in logarithms (log-softmax and log-sum-exp).

    Returns:
        The logs of the normalised weights, and the log of the original sum, which has one axis
        fewer. Where all the weights are 0, these are NaN and −inf.
    """
    maximum: Floats = log_weights.max(axis=-1, keepdims=True)
    shift: Floats = np.where(maximum > -np.inf, maximum, 0.0)
    shifted: Floats = log_weights - shift
    total: Floats = np.exp(shifted).sum(axis=-1, keepdims=True)
    log_total: Floats = np.log(total)
    return shifted - log_total, (maximum + log_total)[..., 0]


def approximate_probit(log_odds: Floats) -> Floats:
    """Return the standard normal quantile of a probability given as `log_odds`, to within 5e-4.

    That is enough to start a root search. See Abramowitz and Stegun, formula 26.2.23.
    """
    magnitude: Floats = np.abs(log_odds)
    minus_log_tail: Floats = np.logaddexp(0, magnitude)
    t: Floats = np.sqrt(2 * minus_log_tail)
    numerator: Floats = 2.515517 + t * (0.802853 + t * 0.010328)
    denominator: Floats = 1 + t * (1.432788 + t * (0.189269 + t * 0.001308))
    return np.copysign(t - numerator / denominator, log_odds)


def apply_cornish_fisher(log_odds: Floats, skewness: Floats) -> Floats:
    """Approximate a quantile of a skewed distribution, in standard deviations from its mean.

    This is the first-order Cornish-Fisher expansion z + skewness·(z² − 1)/6, where z is the normal
    quantile of the probability given as `log_odds`.
    """
    z = approximate_probit(log_odds)
    return z + skewness * (z * z - 1) / 6


def _compute_stirling_remainder(x: Floats) -> Floats:
    """Return R(x) = log Γ(x + 1) − x·log x + x for x ≥ 0, with R(0) = 0.

    Stirling's series gives ½·log(2πx) + 1/(12x) − 1/(360x³) + ... (Abramowitz and Stegun, formula
    6.1.41). A small x is shifted up first, and brought back by Γ(x + 1) = x·Γ(x).
    """
    is_small: Bools = x < _MIN_SERIES_ARGUMENT
    shifted: Floats = x + _MIN_SERIES_ARGUMENT * is_small
    inverse: Floats = 1 / shifted
    y: Floats = inverse * inverse
    high_order: Floats = 1 / 1260 - y * (1 / 1680 - y / 1188)
    series: Floats = inverse * (1 / 12 - y * (1 / 360 - y * high_order))
    remainder: Floats = LOG_ROOT_TWO_PI + 0.5 * np.log(shifted) + series
    if is_small.any():
        small, large = x[is_small], shifted[is_small]
        rising_factorial: Floats = (small + _RECURRENCE_STEPS).prod(axis=0)
        log_product: Floats = np.log(rising_factorial / large**_MIN_SERIES_ARGUMENT)
        log_ratio: Floats = np.log(large / small)
        result: Floats = (
            remainder[is_small] + small * log_ratio - _MIN_SERIES_ARGUMENT - log_product
        )
        remainder[is_small] = np.where(small > TINY, result, 0.0)
    return remainder


def _compute_deviance_term(count: Floats, expected: Floats, difference: Floats) -> Floats:
    """Return count·log(expected/count), given an accurate `difference` = expected − count."""
    relative_difference: Floats = difference / count
    from_difference: Floats = np.log1p(relative_difference)
    from_ratio: Floats = np.log(expected / count)
    log_ratio: Floats = np.where(relative_difference > -0.5, from_difference, from_ratio)
    return np.where(count > 0, count * log_ratio, 0.0)
