"""Summaries of each group's posterior under a hyperposterior.

The exact posterior after k successes and m failures is a mixture of Beta(a + k, b + m) over
thousands of nodes. The nodes are clustered as coarsely as the most sensitive groups allow.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from kofn.core.errors import AccuracyError
from kofn.core.messages import Option
from kofn.engine.batches.interpolation import (
    BETA_FAMILY,
    PosteriorFamily,
    TablePrecision,
    interpolate_summaries,
)
from kofn.engine.hierarchical.clusters import NodeClusters, Resolution
from kofn.engine.hierarchical.hyperposterior import Hyperposterior
from kofn.engine.hierarchical.mixtures import make_mixture_densities, summarise_mixtures
from kofn.engine.posterior.smooth import SmoothDensities
from kofn.engine.posterior.summary import SummaryColumns, get_summary_column_names
from kofn.engine.summary_options import SummaryOptions
from kofn.numerics.arrays import Floats, Ints, ignore_float_errors

_RESOLUTIONS = (  # from coarse to fine
    Resolution(stride=5, spread_bins=1, centre_bins=1),
    Resolution(stride=3, spread_bins=2, centre_bins=1),
    Resolution(stride=3, spread_bins=4, centre_bins=1),
    Resolution(stride=3, spread_bins=6, centre_bins=2),
    Resolution(stride=1, spread_bins=8, centre_bins=4),
    Resolution(stride=1, spread_bins=14, centre_bins=8),
    Resolution(stride=1, spread_bins=20, centre_bins=20),
    Resolution(stride=1, spread_bins=28, centre_bins=48),
    Resolution(stride=1, spread_bins=56, centre_bins=48),
)
# The finest resolution is used only above this level, where an interval's ends depend on the
# largest spreads.
_WIDE_LEVEL = 0.99
_MAX_LEVEL = 0.9999  # above this, the mass that the grid omits would move the interval's ends
_REFERENCE_OFFSET = 4  # a resolution this many steps finer has 10 to 30 times less error

# A quarter of the documented tolerances: in posterior sds, and absolute for the probability.
_SD_TOLERANCES = frozendict(mean=2.5e-4, sd=2.5e-4, median=2.5e-3, lower=2.5e-3, upper=2.5e-3)
_PROBABILITY_TOLERANCE = 5e-4

_ORDINARY_PROBE_COUNT = 12  # groups that are tested besides the extreme ones
# Up to this many groups, using the finest resolution costs little more than choosing a coarser one.
_MAX_UNTESTED_GROUPS = 20
_MIN_INTERPOLATED_COMPONENTS = 8  # with fewer components, integration is about as fast
_THREE_DIGITS = TablePrecision(node_count=7, tolerance=5e-4, max_spread_ratio=4.0)
_CHUNK_SHAPES = 1 << 20  # clusters times groups; bounds the memory


@ignore_float_errors
def summarise_groups(
    nodes: Hyperposterior, k: Floats, m: Floats, options: SummaryOptions
) -> SummaryColumns:
    """Summarise the posterior of each group, given its successes `k` and failures `m`.

    Raises:
        AccuracyError: If `options.level` is above `_MAX_LEVEL`.
    """
    if options.level > _MAX_LEVEL:
        raise AccuracyError(
            "accuracy-not-reached",
            t"{Option('level')} is {options.level:.15g}, but the intervals of shrunken rates are "
            t"accurate only up to a level of {_MAX_LEVEL:g}.",
            values=[options.level, _MAX_LEVEL],
        )
    resolutions = _RESOLUTIONS if options.level > _WIDE_LEVEL else _RESOLUTIONS[:-1]
    resolution = resolutions[-1]
    if len(k) > _MAX_UNTESTED_GROUPS:
        probes = _select_probe_groups(nodes, k, m)
        resolution = _choose_resolution(nodes, k[probes], m[probes], options, resolutions)
    return _summarise_clustered_groups(
        NodeClusters.from_hyperposterior(nodes, resolution), k, m, options
    )


def _choose_resolution(
    nodes: Hyperposterior,
    k: Floats,
    m: Floats,
    options: SummaryOptions,
    resolutions: tuple[Resolution, ...],
) -> Resolution:
    """Return the coarsest of `resolutions` that agrees with a much finer one on these groups.

    If none agrees, return the finest.
    """
    finest = len(resolutions) - 1

    @cache
    def summarise_at(index: int) -> SummaryColumns:
        clusters = NodeClusters.from_hyperposterior(nodes, resolutions[index])
        return _summarise_clustered_groups(clusters, k, m, options)

    def is_accurate(index: int) -> bool:
        coarse = summarise_at(index)
        reference = summarise_at(min(index + _REFERENCE_OFFSET, finest))
        tolerances = {name: sds * reference["sd"] for name, sds in _SD_TOLERANCES.items()}
        for name, values in coarse.items():
            errors: Floats = np.abs(values - reference[name])
            if not (errors / tolerances.get(name, _PROBABILITY_TOLERANCE)).max() <= 1:
                return False
        return True

    return resolutions[next(filter(is_accurate, range(finest)), finest)]


def _select_probe_groups(nodes: Hyperposterior, k: Floats, m: Floats) -> Ints:
    """Return the indices of the groups most sensitive to the resolution, and of a few others.

    Those are the extremes in size, in rate, and in residual from the most probable population.
    """
    heaviest = nodes.weight.argmax()
    a: float = nodes.a.flat[heaviest]
    b: float = nodes.b.flat[heaviest]
    n: Floats = k + m
    residual: Floats = k * b - m * a

    def generate_scores() -> Iterator[Floats]:
        """Yield one array at a time, which bounds the memory."""
        yield from (n, k, m)
        yield (k + 0.5) / (n + 1)
        yield residual / np.sqrt(n + 1)
        variance: Floats = (a + k) * (b + m) * (a + b + n)
        yield residual / np.sqrt(variance)

    extremes = [index for score in generate_scores() for index in (score.argmin(), score.argmax())]
    ordinary: Ints = np.linspace(0, len(k) - 1, _ORDINARY_PROBE_COUNT).astype(np.int64)
    return np.union1d(extremes, ordinary)


def _summarise_clustered_groups(
    clusters: NodeClusters, k: Floats, m: Floats, options: SummaryOptions
) -> SummaryColumns:
    """Summarise each group's mixture over `clusters`, interpolating if there are many clusters."""
    results = {name: np.empty(len(k)) for name in get_summary_column_names(options)}
    remaining = np.arange(len(k))
    component_count = len(clusters.weight)
    if component_count >= _MIN_INTERPOLATED_COMPONENTS:
        remaining = _interpolate_groups(clusters, k, m, options, results)
    chunk_size = _CHUNK_SHAPES // component_count
    for start in range(0, len(remaining), chunk_size):
        groups = remaining[start : start + chunk_size]
        shapes = clusters.compute_posterior_shapes(k[groups], m[groups])
        for name, values in summarise_mixtures(clusters.weight, *shapes, options).items():
            results[name][groups] = values
    return results


def _interpolate_groups(
    clusters: NodeClusters, k: Floats, m: Floats, options: SummaryOptions, results: SummaryColumns
) -> Ints:
    """Fill `results` from interpolation tables, and return the groups that were not filled.

    A group's reference Beta is its posterior under the most probable node.
    """
    heaviest = (clusters.node_fraction[:, 0] * clusters.weight[clusters.cluster_index]).argmax()
    prior_a: float = clusters.a[heaviest]
    prior_b: float = clusters.b[heaviest]
    prior_shapes: Floats = np.array([[prior_a], [prior_b]])
    # A table's corner can imply negative counts. This bound keeps every posterior shape positive.
    min_counts: Floats = -0.5 * np.array([[clusters.a.min()], [clusters.b.min()]])

    def make_densities(a: Floats, b: Floats) -> SmoothDensities:
        counts: Floats = [a, b] - prior_shapes
        counts = np.maximum(counts, min_counts)
        return make_mixture_densities(clusters.weight, *clusters.compute_posterior_shapes(*counts))

    family = PosteriorFamily(
        make_densities,
        BETA_FAMILY.max_spread,
        piece_count=len(clusters.weight),
        precision=_THREE_DIGITS,
    )
    return interpolate_summaries(family, prior_a + k, prior_b + m, options, results)
