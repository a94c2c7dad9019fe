"""Clusters of neighbouring hyperposterior nodes, each of which becomes one Beta component."""

from typing import NamedTuple

import numpy as np

from kofn.engine.hierarchical.hyperposterior import Hyperposterior
from kofn.engine.posterior.beta import compute_beta_moments, compute_shapes_from_moments
from kofn.numerics.arrays import TINY, Floats, Ints
from kofn.numerics.chunks import run_chunks_in_parallel
from kofn.numerics.ragged import find_run_starts, sum_by_owner
from kofn.numerics.rates import Rate
from kofn.numerics.special import approximate_probit

_CHUNK_VALUES = 1 << 17  # nodes times groups; fits the CPU cache
# With a stride above 1, nodes below this fraction of the largest weight are dropped. The error from
# the stride itself is larger.
_MIN_THINNED_WEIGHT = 1e-7
_MIN_TAIL = 1e-9  # cumulative weights are clipped to this distance from 0 and 1, for finite scores


class Resolution(NamedTuple):
    """How finely nodes are clustered.

    Attributes:
        stride: Only every `stride`th node along each axis is used.
        spread_bins: The number of bins of the spread.
        centre_bins: The number of bins of the centre, within each of those.
    """

    stride: int
    spread_bins: int
    centre_bins: int


class NodeClusters(NamedTuple):
    """Hyperposterior nodes, sorted by cluster.

    Attributes:
        a: Each node's first shape, shape (nodes,).
        b: Each node's second shape.
        node_fraction: Each node's fraction of its cluster's weight, shape (nodes, 1).
        cluster_index: Each node's cluster, in increasing order.
        weight: Each cluster's probability, shape (clusters,).
    """

    a: Floats
    b: Floats
    node_fraction: Floats
    cluster_index: Ints
    weight: Floats

    @classmethod
    def from_hyperposterior(cls, nodes: Hyperposterior, resolution: Resolution) -> NodeClusters:
        """Bin the nodes by spread, and then by centre given the spread.

        Nodes of negligible weight are dropped, and the clusters' weights are renormalised.
        """
        stride, spread_bins, centre_bins = resolution
        thinned = slice(stride // 2, None, stride)
        a, b, weight = (field[thinned, thinned] for field in (nodes.a, nodes.b, nodes.weight))
        spread_bin = _assign_bins(weight.sum(axis=1), spread_bins)
        bins = spread_bin[:, None] * centre_bins + _assign_bins(weight, centre_bins)
        is_kept = weight > (_MIN_THINNED_WEIGHT if stride > 1 else TINY) * weight.max()
        order = is_kept.ravel().nonzero()[0][bins[is_kept].argsort(kind="stable")]
        cluster_index = np.unique(bins.flat[order], return_inverse=True)[1]
        node_weight = weight.flat[order]
        totals = sum_by_owner(cluster_index, node_weight, cluster_index[-1] + 1)
        fraction = (node_weight / totals[cluster_index])[:, None]
        return cls(a.flat[order], b.flat[order], fraction, cluster_index, totals / totals.sum())

    def compute_posterior_shapes(self, k: Floats, m: Floats) -> tuple[Floats, Floats]:
        """Return the shapes a and b of each cluster's Beta, each of shape (clusters, groups).

        That Beta has the mean and variance of the cluster's mixture of Beta(a + k, b + m), where a
        group has `k` successes and `m` failures.
        """
        a, b = np.empty((2, len(self.weight), len(k)))

        def fill_chunk(chunk: slice) -> None:
            a[:, chunk], b[:, chunk] = self._match_moments(k[chunk], m[chunk])

        run_chunks_in_parallel(fill_chunk, len(k), _CHUNK_VALUES // len(self.a))
        return a, b

    def _match_moments(self, k: Floats, m: Floats) -> tuple[Floats, Floats]:
        """Return `compute_posterior_shapes` for one chunk, by the law of total variance."""
        mean, variance = compute_beta_moments(self.a[:, None] + k, self.b[:, None] + m)
        p, q = map(self._average_by_cluster, mean)
        if p.mean() < 0.5:  # subtract the smaller of p and q, which is the more accurate
            deviation = mean.p - p[self.cluster_index]
        else:
            deviation = mean.q - q[self.cluster_index]
        total_variance = self._average_by_cluster(variance + deviation * deviation)
        return compute_shapes_from_moments(Rate(p, q), total_variance)

    def _average_by_cluster(self, values: Floats) -> Floats:
        """Reduce `values`, shape (nodes, groups), to weighted means, shape (clusters, groups)."""
        if len(self.weight) == 1:  # typical for very many groups, and much faster
            mean: Floats = self.node_fraction.T @ values
            return mean
        starts = find_run_starts(self.cluster_index)
        means: Floats = np.add.reduceat(self.node_fraction * values, starts)
        return means


def _assign_bins(weight: Floats, bin_count: int) -> Ints:
    """Return each node's bin along the last axis of `weight`.

    Bins have equal widths in the normal score of the cumulative weight, which resolves the tails.
    """
    totals: Floats = weight.sum(axis=-1, keepdims=True)
    totals = np.maximum(totals, TINY)
    fraction: Floats = weight / totals
    midpoint_cdf: Floats = fraction.cumsum(axis=-1) - 0.5 * fraction
    level: Floats = np.clip(midpoint_cdf, _MIN_TAIL, 1 - _MIN_TAIL)
    log_count: float = np.log(bin_count)
    max_score: float = np.sqrt(2 * log_count) + 1  # more bins extend further into the tails
    score = approximate_probit(Rate.from_probability(level).logit()) / max_score
    bins: Floats = np.floor((score + 1) * bin_count / 2)
    return np.clip(bins, 0, bin_count - 1).astype(np.int64)
