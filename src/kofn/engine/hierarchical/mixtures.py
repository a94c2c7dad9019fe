"""Summaries of many mixtures of Betas that share their component weights.

Throughout, `weight` has shape (components,), and `a` and `b` have shape (components, mixtures).
"""

import numpy as np

from kofn.engine.batches.interpolation import BETA_FAMILY, interpolate_summaries
from kofn.engine.posterior.beta import compute_beta_moments, compute_beta_probability
from kofn.engine.posterior.pieces import make_beta_pieces
from kofn.engine.posterior.rows import DistributionRows
from kofn.engine.posterior.smooth import SmoothDensities
from kofn.engine.posterior.summary import QUANTILE_NAMES, SummaryColumns, compute_summary_quantiles
from kofn.engine.summary_options import SummaryOptions
from kofn.numerics.arrays import Floats
from kofn.numerics.chunks import run_chunks_in_parallel

_CHUNK_PIECES = 2048  # fits the CPU cache


def make_mixture_densities(weight: Floats, a: Floats, b: Floats) -> SmoothDensities:
    """Return the densities of the mixtures, with one row per mixture."""
    mixture_count = a.shape[1]
    log_weight: Floats = np.log(weight)
    pieces = make_beta_pieces(a.T.ravel(), b.T.ravel()).scale(np.tile(log_weight, mixture_count))
    return SmoothDensities(pieces, np.arange(mixture_count).repeat(len(weight)))


def summarise_mixtures(
    weight: Floats, a: Floats, b: Floats, options: SummaryOptions
) -> SummaryColumns:
    """Return each mixture's mean, sd, median, equal-tailed interval and probability of bounds.

    The "prob" column is present only with `options.bounds`. `options.hdi` must be false.
    """
    assert not options.hdi
    means, variances = compute_beta_moments(a, b)
    mean: Floats = weight @ means.p
    second_moments: Floats = variances + (means.p - mean) ** 2
    results = {"mean": mean, "sd": np.sqrt(weight @ second_moments)}
    results |= _compute_quantiles(weight, a, b, options)
    if options.bounds:
        ends: Floats = np.clip(options.bounds[:2], 0, 1)
        probabilities = compute_beta_probability(a.ravel(), b.ravel(), *ends)
        results["prob"] = np.minimum(weight @ probabilities.reshape(a.shape), 1.0)
    return results


def _compute_quantiles(
    weight: Floats, a: Floats, b: Floats, options: SummaryOptions
) -> SummaryColumns:
    """Return each mixture's median and interval, interpolating large batches of single Betas."""
    quantiles = {name: np.empty(a.shape[1]) for name in QUANTILE_NAMES}
    remaining = np.arange(a.shape[1])
    if len(weight) == 1:
        remaining = interpolate_summaries(BETA_FAMILY, a[0], b[0], options, quantiles)

    def integrate_chunk(chunk: slice) -> None:
        mixtures = remaining[chunk]
        densities = make_mixture_densities(weight, a[:, mixtures], b[:, mixtures])
        for name, rates in compute_summary_quantiles(DistributionRows(densities), options).items():
            quantiles[name][mixtures] = rates.p

    run_chunks_in_parallel(integrate_chunk, len(remaining), _CHUNK_PIECES // len(weight))
    return quantiles
