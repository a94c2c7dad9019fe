"""The distribution of an arm's count, restricted to the counts that are not negligible."""

import math
from typing import NamedTuple

import numpy as np
lazy from scipy.special import betainc, betaincc

from kofn.numerics.arrays import Floats, Ints
from kofn.numerics.rates import Rate
from kofn.numerics.special import log_binomial

_LOG_TAIL_BOUND = 35.0  # each omitted tail has a probability below exp(−35), or 6e-16


class CountDistribution(NamedTuple):
    """The `probabilities` of consecutive counts from `first`. All other counts are negligible."""

    first: int
    probabilities: Floats

    @classmethod
    def from_binomial(cls, n: int, rate: float) -> CountDistribution:
        """Return the distribution of the successes in `n` trials at `rate`."""
        counts = list_likely_counts(n, rate, rate).astype(np.float64)
        log_probabilities = log_binomial(counts, n - counts, Rate.from_probability([rate]))
        return cls(int(counts[0]), np.exp(log_probabilities))

    @property
    def last(self) -> int:
        """The largest count."""
        return self.first + len(self.probabilities) - 1

    @property
    def counts(self) -> Ints:
        """The counts from `first` to `last`."""
        return np.arange(self.first, self.last + 1)

    def std(self) -> float:
        """Return the standard deviation of the count."""
        offsets: Ints = np.arange(len(self.probabilities))
        deviations: Floats = offsets - offsets @ self.probabilities
        return math.sqrt(np.square(deviations) @ self.probabilities)

    def trim_tails(self, tail: float) -> CountDistribution:
        """Drop the counts at each end whose total probability is below `tail`, not rescaling."""
        start, last = self.probabilities.cumsum().searchsorted([tail, 1 - tail]).tolist()
        return CountDistribution(self.first + start, self.probabilities[start : last + 1])

    def mirror(self, n: int) -> CountDistribution:
        """Return the distribution of `n` minus the count."""
        return CountDistribution(n - self.last, self.probabilities[::-1])

    def compute_upper_tail(self, counts: Floats) -> Floats:
        """Return P(count ≥ c) for each c in `counts`, interpolated linearly between integers.

        The tails are divided by the sum of `probabilities`, so the tail at `first` is 1.
        """
        tails: Floats = np.append(self.probabilities[::-1].cumsum()[::-1], 0.0)
        offsets: Ints = np.arange(len(tails))
        interpolated: Floats = np.interp(counts - self.first, offsets, tails / tails[0])
        return interpolated


def compute_binomial_tail(
    count: Floats | Ints | int, n: Ints | int, rate: Floats | float, *, counts_successes: bool
) -> Floats:
    """Return P(at least `count` successes in `n` trials), or failures unless `counts_successes`.

    `rate` is the probability of a success. The arguments broadcast. The tail is the incomplete Beta
    function I(count, n − count + 1), so `count` may be fractional.
    """
    a = count + 0.0
    b = n - count + 1.0
    tail: Floats = betainc(a, b, rate) if counts_successes else betaincc(b, a, rate)
    tail = np.where(b <= 0, 0.0, tail)
    return np.where(a <= 0, 1.0, tail)


def list_likely_counts(n: int, min_rate: float, max_rate: float) -> Ints:
    """Return every count in `compute_likely_range`."""
    first, last = compute_likely_range(n, min_rate, max_rate)
    return np.arange(first, last + 1)


def compute_likely_range(n: int, min_rate: float, max_rate: float) -> tuple[int, int]:
    """Return the first and last non-negligible count in `n` trials, over a range of rates."""
    lower = n * min_rate - compute_max_deviation(n, min_rate)
    upper = n * max_rate + compute_max_deviation(n, max_rate)
    return max(int(lower), 0), min(int(upper) + 1, n)


def compute_max_deviation(n: int, rate: float) -> float:
    """Return the distance t from the mean beyond which a binomial count is negligible.

    It solves t²/(2·(npq + t/3)) = `_LOG_TAIL_BOUND`, the exponent in Bernstein's inequality.
    """
    third = _LOG_TAIL_BOUND / 3
    return third + math.sqrt(third**2 + 2 * _LOG_TAIL_BOUND * n * rate * (1 - rate))


def stabilise_variance(counts: Floats | Ints, n: int) -> Floats:
    """Return 2√n·arcsin √(counts/n), whose standard deviation is about 1 at every rate."""
    roots: Floats = np.sqrt(counts / n)
    angles: Floats = np.arcsin(roots)
    return 2 * math.sqrt(n) * angles
