"""The probability of a set of paths of a one-arm study: Σ P(count) × the set's fraction there.

Paths count favourable outcomes: successes if `higher_is_better`, and otherwise failures.
"""

import numpy as np

from kofn.distributions.base import Distribution
from kofn.engine.sequential.outcomes import compute_binomial_tail, compute_max_deviation
from kofn.engine.sequential.paths import PathSet
from kofn.numerics.arrays import Floats, Ints
from kofn.numerics.chunks import map_chunks
from kofn.numerics.rates import Rate
from kofn.numerics.special import log_binomial_peak, log_relative_likelihood

_CHUNK_TERMS = 1 << 16  # rates times counts per chunk; bounds the memory


def compute_path_probabilities(paths: PathSet, rates: Floats, *, higher_is_better: bool) -> Floats:
    """Return the probability of `paths` at each of the true `rates` of success.

    Within the band, only a window of counts around each rate's mean is summed.
    """
    n, counts = paths.n, paths.counts.astype(np.float64)
    log_peaks = log_binomial_peak(counts, n - counts)
    window_size = min(2 * int(compute_max_deviation(n, 0.5) + 2), len(counts))

    def sum_band(rates: Floats) -> tuple[Floats]:
        p, q = Rate.from_probability(rates[:, None])
        rate = Rate(p, q) if higher_is_better else Rate(q, p)
        window_start: Floats = n * rate.p - paths.start - window_size // 2
        window_start = np.clip(window_start, 0, len(counts) - window_size)
        window: Ints = window_start.astype(np.int64) + np.arange(window_size)
        k = counts[window]
        pmf: Floats = np.exp(log_peaks[window] + log_relative_likelihood(k, n - k, rate))
        return (np.vecdot(pmf, paths.band[window]),)

    result: Floats = map_chunks(sum_band, _CHUNK_TERMS // (window_size + 1), rates)[0]
    if paths.below:  # favourable count < start ⇔ unfavourable count > n − start
        result = result + compute_binomial_tail(
            n + 1 - paths.start, n, rates, counts_successes=not higher_is_better
        )
    if paths.above:
        result = result + compute_binomial_tail(
            paths.stop, n, rates, counts_successes=higher_is_better
        )
    return result


def compute_marginal_path_probability(
    paths: PathSet, distribution: Distribution, *, higher_is_better: bool
) -> float:
    """Return the probability of `paths` when the rate of success follows `distribution`."""
    n, start, stop = paths.n, paths.start, paths.stop
    predictive = distribution.predict(n)
    successes = paths.counts if higher_is_better else n - paths.counts
    result = predictive.pmf(successes) @ paths.band
    if paths.below:
        result += predictive.cdf(start - 1) if higher_is_better else predictive.sf(n - start)
    if paths.above:
        result += predictive.sf(stop - 1) if higher_is_better else predictive.cdf(n - stop)
    return float(result)
