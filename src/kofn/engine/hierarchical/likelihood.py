"""The beta-binomial log likelihood of very many groups, compressed to a few hundred terms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kofn.numerics.arrays import Floats, Index, ignore_float_errors
from kofn.numerics.chebyshev import compress_weighted_pairs, compress_weighted_values
from kofn.numerics.chunks import map_chunks
from kofn.numerics.special import log_beta_binomial, log_multichoose

type LogLikelihood = Callable[[Floats, Floats], Floats]
"""Maps the population's shapes a and b, both of shape (nodes,), to each node's log likelihood."""

# The largest magnitude of the separable form's three sums. Their difference then has an absolute
# error of about 1e-3, which is the accuracy that a log weight needs.
_MAX_SEPARABLE_SUM = 1e12
_CHUNK_TERMS = 1 << 15  # fits the CPU cache


class GroupCounts(NamedTuple):
    """Distinct pairs of successes `k` and failures `m`, and the number of groups with each."""

    k: Floats
    m: Floats
    frequency: Floats

    def take(self, index: Index) -> GroupCounts:
        """Return the pairs at `index`."""
        return GroupCounts(self.k[index], self.m[index], self.frequency[index])

    def has_cancellation(self, concentration: float) -> bool:
        """Return whether the separable likelihood is too inaccurate at a + b = `concentration`."""
        n: Floats = self.k + self.m
        term_sizes: Floats = np.minimum(n, concentration)
        return bool(term_sizes @ self.frequency > _MAX_SEPARABLE_SUM)


def make_separable_likelihood(groups: GroupCounts) -> LogLikelihood:
    """Return a function for the log likelihood ΣM(a, k) + ΣM(b, m) − ΣM(a + b, k + m) over groups.

    M(a, k) = log Γ(a + k)/(Γ(a)·k!) is smooth in log k, so weighted Chebyshev nodes can replace
    the counts in each sum.
    """
    k, m, frequency = groups
    compressed = [
        compress_weighted_values(counts[counts > 0], frequency[counts > 0])
        for counts in (k, m, k + m)
    ]

    def compute_log_likelihood(a: Floats, b: Floats) -> Floats:
        sums: list[Floats] = [
            log_multichoose(shape[:, None], counts) @ weights
            for shape, (counts, weights) in zip((a, b, a + b), compressed, strict=True)
        ]
        success_sum, failure_sum, trial_sum = sums
        return success_sum + failure_sum - trial_sum

    return _make_chunked_likelihood(
        compute_log_likelihood, max(len(counts) for counts, _ in compressed)
    )


@ignore_float_errors
def make_saddle_point_likelihood(groups: GroupCounts) -> LogLikelihood:
    """Return a function for the log likelihood, in a slower form that has no cancellation.

    Large groups are compressed jointly in log odds and log size, and each resulting term is a
    beta-binomial probability in saddle-point form. Small groups use the separable form.
    """
    is_large = groups.k + groups.m > _MAX_SEPARABLE_SUM / groups.frequency.sum()
    compute_small_groups = make_separable_likelihood(groups.take(~is_large))
    large = groups.take(is_large)
    log_odds, log_size, weights = compress_weighted_pairs(
        np.log(large.k / large.m), np.log(large.k + large.m), large.frequency
    )
    n: Floats = np.exp(log_size)
    k: Floats = n / (1 + np.exp(-log_odds))
    m: Floats = n / (1 + np.exp(log_odds))

    def compute_log_likelihood(a: Floats, b: Floats) -> Floats:
        terms = log_beta_binomial(*np.broadcast_arrays(k, m, a[:, None], b[:, None]))
        large_sum: Floats = terms @ weights
        return large_sum + compute_small_groups(a, b)

    return _make_chunked_likelihood(compute_log_likelihood, len(k))


def _make_chunked_likelihood(log_likelihood: LogLikelihood, term_count: int) -> LogLikelihood:
    """Wrap `log_likelihood`, which has `term_count` terms per node, to take nodes in chunks."""
    chunk_size = _CHUNK_TERMS // max(term_count, 1)

    def compute_chunk(a: Floats, b: Floats) -> tuple[Floats]:
        return (log_likelihood(a, b),)

    return lambda a, b: map_chunks(compute_chunk, chunk_size, a, b)[0]
