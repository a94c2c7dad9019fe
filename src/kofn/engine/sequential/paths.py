"""Exact probabilities for a one-arm study that can stop early, by counting its paths.

A *path* is a sequence of outcomes. Given the count after n trials, all paths are equally probable
at every rate. So the fraction of the paths to each count that have not yet stopped is computed
once, and serves every rate and every distribution of rates.
"""

import math
from typing import NamedTuple

import numpy as np

from kofn.engine.sequential.outcomes import stabilise_variance
from kofn.numerics.arrays import Bools, Floats, Ints, ignore_float_errors
from kofn.numerics.rates import Rate
from kofn.numerics.special import log_binomial

# A count's largest deviation from its mean, in units of √trials. By Hoeffding's inequality, a
# larger one has a probability below 1e-17.
_MAX_DEVIATION = 4.5
_FRACTION_TOLERANCE = 1e-15  # fractions this close differ only by rounding
# The longest block of counts, in sds. At one rate, none of a block's binomial probabilities
# underflows.
_MAX_BLOCK_SDS = 12.0


class PathSet(NamedTuple):
    """A set of paths, as the fraction that it holds of all paths to each count in `n` trials.

    Attributes:
        n: The number of trials so far.
        start: The first count in the band.
        band: The fractions at consecutive counts from `start`.
        below: The fraction, 0 or 1, at every count below the band.
        above: The fraction, 0 or 1, at every count above the band.
    """

    n: int
    start: int
    band: Floats
    below: float
    above: float

    @property
    def stop(self) -> int:
        """The first count above the band."""
        return self.start + len(self.band)

    @property
    def counts(self) -> Ints:
        """The counts in the band."""
        return np.arange(self.start, self.stop)

    @property
    def is_constant(self) -> bool:
        """Whether every count has the same fraction."""
        return not len(self.band) and self.below == self.above

    def get_fractions(self, counts: Ints) -> Floats:
        """Return the fraction at each of `counts`."""
        padded: Floats = np.concatenate([[self.below], self.band, [self.above]])
        return padded.take(counts - self.start + 1, mode="clip")

    def restrict_counts(self, first: int, last: int) -> PathSet:
        """Return the subset of paths that end at a count from `first` to `last`, inclusive."""
        if first > last:
            return PathSet(self.n, 0, np.empty(0), 0.0, 0.0)
        cuts_below, cuts_above = first > 0, last < self.n
        # An empty band can be anywhere, so put it at a cut, which keeps the new band short.
        cut = first if cuts_below else last + 1
        band_start = cut if self.is_constant else self.start
        start = first if cuts_below else min(band_start, last + 1)
        stop = last + 1 if cuts_above else max(band_start + len(self.band), start)
        band = self.get_fractions(np.arange(start, stop))
        below = 0.0 if cuts_below else self.below
        above = 0.0 if cuts_above else self.above
        return PathSet(self.n, start, band, below, above)._trim_band()

    @ignore_float_errors
    def extend_to(self, n: int) -> PathSet:
        """Return the paths of `n` trials that begin with one of these paths."""
        if self.is_constant:
            return self._replace(n=n)
        margin = int(_MAX_DEVIATION * math.sqrt(min(self.n, n - self.n))) + 2
        start = max(int((self.start - margin) * n / self.n), 0)
        stop = min(int((self.stop + margin) * n / self.n) + 1, n + 1)
        blocks = _split_counts(start, stop, n)
        band = np.concatenate([self._average_fractions(block, n, margin) for block in blocks])
        return self._replace(n=n, start=start, band=band)._trim_band()

    def _average_fractions(self, counts: Ints, n: int, margin: int) -> Floats:
        """Return the expected fraction at `self.n` trials, given each of `counts` after `n` trials.

        The count at `self.n` is then hypergeometric. Its weights are products of two binomial
        probabilities at any one rate, so the mean is a ratio of two convolutions.
        """
        first, last = int(counts[0]), int(counts[-1])
        rate = Rate.from_probability((first + last + 1) / (2 * n + 2))
        proportions = first / n, last / n
        old_counts, old_terms = _compute_binomial_terms(self.n, *proportions, margin, rate)
        new_counts, new_terms = _compute_binomial_terms(n - self.n, *proportions, margin, rate)
        numerator: Floats = np.convolve(old_terms * self.get_fractions(old_counts), new_terms)
        denominator: Floats = np.convolve(old_terms, new_terms)
        indices: Ints = counts - old_counts[0] - new_counts[0]
        return numerator[indices] / denominator[indices]

    def _trim_band(self) -> PathSet:
        """Drop the fractions at each end of the band that equal the constant beyond that end."""
        leading = _count_leading_equal(self.band, self.below)
        band = self.band[leading:]
        trailing = _count_leading_equal(band[::-1], self.above)
        return self._replace(start=self.start + leading, band=band[: len(band) - trailing])


class StoppedPaths(NamedTuple):
    """The paths that stop at one analysis, by their result."""

    failure: PathSet
    success: PathSet


def compute_stopped_paths(
    sizes: Ints, continuation_counts: Ints, success_counts: Ints
) -> list[StoppedPaths]:
    """Return the paths that stop at each analysis, having continued at all earlier ones.

    Args:
        sizes: The number of trials at each analysis, in increasing order.
        continuation_counts: At each analysis, a count below this stops with failure.
        success_counts: At each analysis, this count or more stops with success.
    """
    stopped = []
    running = PathSet(0, 0, np.empty(0), 1.0, 1.0)
    for n, lower, upper in np.transpose([sizes, continuation_counts, success_counts]).tolist():
        running = running.extend_to(n)
        failure, success = running.restrict_counts(0, lower - 1), running.restrict_counts(upper, n)
        stopped.append(StoppedPaths(failure, success))
        running = running.restrict_counts(lower, upper - 1)
    return stopped


def find_certain_success_counts(sizes: Ints, continuation_counts: Ints) -> Ints:
    """Return the count at each of `sizes` from which a later failure is negligible at every rate.

    A path that fails at a later analysis has stayed within `_MAX_DEVIATION` of the straight line
    from the origin to where it fails. The arguments are as in `compute_stopped_paths`.

    Where no count is high enough, the result is the size plus 1. The last entry is the last of
    `continuation_counts`.
    """
    slopes: Floats = continuation_counts / sizes
    max_later_slopes: Floats = np.maximum.accumulate(slopes[::-1])[::-1]
    remaining: Ints = sizes[-1] - sizes
    shorter_lengths: Ints = np.minimum(sizes, remaining)
    margins: Floats = _MAX_DEVIATION * np.sqrt(shorter_lengths)
    bounds: Floats = max_later_slopes * sizes + margins
    counts: Ints = np.ceil(bounds).astype(np.int64)
    counts = np.minimum(counts, sizes + 1)
    return np.append(counts[:-1], continuation_counts[-1])


def _count_leading_equal(fractions: Floats, value: float) -> int:
    """Return how many leading `fractions` equal `value` within `_FRACTION_TOLERANCE`."""
    differs: Bools = np.abs(fractions - value) > _FRACTION_TOLERANCE
    return int(np.append(differs, True).argmax())


def _split_counts(start: int, stop: int, n: int) -> list[Ints]:
    """Split range(`start`, `stop`) of the counts in `n` trials into blocks of `_MAX_BLOCK_SDS`."""
    counts: Ints = np.arange(start, stop)
    sds = stabilise_variance(counts, n)
    block_index: Floats = (sds - sds[0]) // _MAX_BLOCK_SDS
    block_starts: Ints = np.diff(block_index).nonzero()[0] + 1
    return np.split(counts, block_starts)


def _compute_binomial_terms(
    n: int, min_proportion: float, max_proportion: float, margin: int, rate: Rate
) -> tuple[Ints, Floats]:
    """Return the counts within `margin` of a range of proportions of `n`, and their pmf."""
    first = max(int(n * min_proportion) - margin, 0)
    last = min(int(n * max_proportion) + 1 + margin, n)
    counts: Ints = np.arange(first, last + 1)
    successes = counts.astype(np.float64)
    return counts, np.exp(log_binomial(successes, n - successes, rate))
