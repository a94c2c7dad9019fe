"""A short mixture of Betas that approximates the posterior predictive of a new group's rate.

A *summary* here is the array [mean, sd, median, 2.5% quantile, 97.5% quantile].
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
lazy from scipy.special import betainc

from kofn.core.errors import AccuracyError
from kofn.engine.hierarchical.clusters import NodeClusters, Resolution
from kofn.engine.hierarchical.hyperposterior import Hyperposterior
from kofn.engine.hierarchical.mixtures import summarise_mixtures
from kofn.engine.posterior.beta import (
    compute_beta_moments,
    compute_beta_spread,
    compute_shapes_from_moments,
    compute_shapes_from_spread,
)
from kofn.engine.posterior.pieces import make_beta_pieces
from kofn.engine.posterior.smooth import SmoothDensities
from kofn.engine.summary_options import SummaryOptions
from kofn.numerics.arrays import TINY, Floats, ignore_float_errors
from kofn.numerics.quadrature import get_quadrature_rule
from kofn.numerics.ragged import sum_by_owner
from kofn.numerics.rates import Rate
from kofn.numerics.special import log_beta_peak, log_relative_likelihood, normalise_log_weights

_TOLERANCE = 1e-2  # in sds, for each element of the summary
_SUMMARY_LEVELS = np.array([0.5, 0.025, 0.975])[:, None, None]
_MIN_NODE_WEIGHT = 1e-12  # omitting nodes of lower weight changes the sd by less than 0.1%
_COMPONENT_COUNTS = (2, 3, 4, 5, 6, 8, 12)  # with more, the prior text is too long to paste

# Expectation-maximisation (EM).
_EM_ITERATIONS = 150  # further iterations change the fit negligibly
# The resolution of the mixture that EM approximates.
_TARGET_RESOLUTION = Resolution(stride=1, spread_bins=28, centre_bins=20)
_BIN_WIDTH = 0.025  # the width of a bin near the centre, in sds of a narrow component

# Gauss-Newton refinement.
# With fewer, a mixture could match the summary but have the wrong shape.
_MIN_REFINED_COMPONENTS = 4
_REFINEMENT_ITERATIONS = 12
_FINITE_DIFFERENCE_STEP = 1e-5
_SINGULAR_VALUE_CUTOFF = 1e-4  # singular values below this fraction of the largest count as 0


class BetaMixture(NamedTuple):
    """The weights and shapes of a mixture. The last axis runs over its components."""

    weight: Floats
    a: Floats
    b: Floats


class _Bins(NamedTuple):
    """A distribution of rates, as the probability, mean and variance of each bin."""

    mass: Floats
    mean: Rate
    variance: Floats


@ignore_float_errors
def fit_population_mixture(nodes: Hyperposterior) -> BetaMixture:
    """Return a mixture of few Betas whose summary matches that of the mixture over all `nodes`.

    It is the candidate with the fewest components that is within `_TOLERANCE`.

    Raises:
        AccuracyError: If no candidate matches.
    """
    is_kept = nodes.weight > _MIN_NODE_WEIGHT
    weight = nodes.weight[is_kept]
    exact = _compute_summary(BetaMixture(weight / weight.sum(), nodes.a[is_kept], nodes.b[is_kept]))
    exact_sd = exact[1]
    for mixture in _generate_candidates(nodes, exact):
        errors: Floats = np.abs(_compute_summary(mixture) - exact)
        if errors.max() <= _TOLERANCE * exact_sd:
            return mixture
    raise AccuracyError(
        "accuracy-not-reached",
        f"No mixture of up to {_COMPONENT_COUNTS[-1]} Betas matches this population within "
        f"{_TOLERANCE:g} sd. Please report the counts.",
    )


def _compute_summary(mixture: BetaMixture) -> Floats:
    """Return the array [mean, sd, median, 2.5% quantile, 97.5% quantile] of `mixture`."""
    weight, a, b = mixture
    columns = summarise_mixtures(weight, a[:, None], b[:, None], SummaryOptions())
    return np.concatenate(list(columns.values()))


def _generate_candidates(nodes: Hyperposterior, exact_summary: Floats) -> Iterator[BetaMixture]:
    """Yield mixtures by increasing component count: one moment-matched Beta, then EM fits.

    A fit with a non-finite shape is skipped. One with at least `_MIN_REFINED_COMPONENTS` components
    is followed by its refinement.
    """
    yield _merge_nodes(nodes, Resolution(stride=1, spread_bins=1, centre_bins=1))
    target = _bin_mixture(_merge_nodes(nodes, _TARGET_RESOLUTION))
    for count in _COMPONENT_COUNTS:
        start = _merge_nodes(nodes, Resolution(stride=1, spread_bins=count, centre_bins=1))
        mixture = _fit_by_em(start, target)
        if np.isfinite(np.append(mixture.a, mixture.b)).all():
            yield mixture
            if count >= _MIN_REFINED_COMPONENTS:
                yield _refine_mixture(mixture, exact_summary)


def _merge_nodes(nodes: Hyperposterior, resolution: Resolution) -> BetaMixture:
    """Return the mixture with one moment-matched Beta for each cluster of `nodes`."""
    clusters = NodeClusters.from_hyperposterior(nodes, resolution)
    a, b = clusters.compute_posterior_shapes(np.zeros(1), np.zeros(1))
    return BetaMixture(clusters.weight, a[:, 0], b[:, 0])


def _fit_by_em(start: BetaMixture, target: _Bins) -> BetaMixture:
    """Fit a mixture to `target` by EM. The M step matches moments, which keeps the mean and sd."""
    weight, a, b = start
    for _ in range(_EM_ITERATIONS):
        log_peak: Floats = np.log(weight) + log_beta_peak(a, b)
        log_joint = log_peak + log_relative_likelihood(a, b, target.mean.to_column())
        responsibility: Floats = np.exp(normalise_log_weights(log_joint)[0])
        assigned_mass: Floats = responsibility.T * target.mass  # shape (components, bins)
        weight = assigned_mass.sum(axis=1)
        fraction: Floats = assigned_mass / weight[:, None]
        mean = Rate(fraction @ target.mean.p, fraction @ target.mean.q)
        deviation = target.mean.subtract(mean.to_column())
        second_moments: Floats = target.variance + deviation * deviation
        variance: Floats = np.vecdot(fraction, second_moments)
        a, b = compute_shapes_from_moments(mean, variance)
    return BetaMixture(weight / weight.sum(), a, b)


def _refine_mixture(mixture: BetaMixture, exact_summary: Floats) -> BetaMixture:
    """Move `mixture` toward `exact_summary` by damped, minimum-norm Gauss-Newton steps."""
    weight, a, b = mixture
    log_weight: Floats = np.log(weight)
    centre: Floats = np.log(a / b)
    spread = compute_beta_spread(a, b)
    centre_unit: Floats = np.minimum(spread, 1)
    mean, sd = exact_summary[:2]
    quantiles = exact_summary[2:, None, None]
    upper_tails: Floats = 1 - _SUMMARY_LEVELS
    tail_sizes: Floats = np.minimum(_SUMMARY_LEVELS, upper_tails)

    def apply_offsets(offsets: Floats) -> BetaMixture:
        """Add the thirds of the last axis to the log weights, the centres and the log spreads."""
        weight_offsets, centre_offsets, spread_offsets = np.split(offsets, 3, axis=-1)
        new_spread: Floats = spread * np.exp(spread_offsets)
        shapes = compute_shapes_from_spread(centre + centre_offsets * centre_unit, new_spread)
        return BetaMixture(np.exp(normalise_log_weights(log_weight + weight_offsets)[0]), *shapes)

    def compute_residuals(offsets: Floats) -> Floats:
        """Return relative errors in the mean, variance and three tails, shape (5, len(offsets))."""
        weights, *shapes = apply_offsets(offsets)
        (p, _), variance = compute_beta_moments(*shapes)
        terms = [(p - mean) / sd, (variance + (p - mean) ** 2) / sd**2 - 1]
        terms += list((betainc(*shapes, quantiles) - _SUMMARY_LEVELS) / tail_sizes)
        residuals: Floats = np.vecdot(terms, weights)
        return residuals

    offsets: Floats = np.zeros(3 * len(a))
    # Row 0 is the current point, and each other row perturbs one parameter.
    perturbations: Floats = _FINITE_DIFFERENCE_STEP * np.eye(len(offsets) + 1, len(offsets), -1)
    for _ in range(_REFINEMENT_ITERATIONS):
        residuals = compute_residuals(offsets + perturbations)
        if not np.isfinite(residuals).all():
            break
        jacobian: Floats = (residuals[:, 1:] - residuals[:, :1]) / _FINITE_DIFFERENCE_STEP
        step: Floats = np.linalg.lstsq(jacobian, -residuals[:, 0], _SINGULAR_VALUE_CUTOFF)[0]
        largest: float = np.abs(step).max()
        offsets += step / max(2 * largest, 1.0)  # no parameter moves by more than 0.5
    return apply_offsets(offsets)


def _bin_mixture(mixture: BetaMixture) -> _Bins:
    """Group the quadrature nodes of `mixture` into a few hundred equal bins of asinh(position)."""
    weight, a, b = mixture
    pieces = make_beta_pieces(a, b).scale(np.log(weight))
    density = SmoothDensities(pieces, np.zeros(len(a), dtype=np.int64))
    rule = get_quadrature_rule()
    _, left, right = density.panel_spans
    half_widths_and_centres = [0.5 * (right - left), 0.5 * (left + right)]
    x: Floats = (rule.node_matrix @ half_widths_and_centres).ravel()
    terms: Floats = density.panels.values[:, density.panels.value_column] * rule.moments[0][:, None]
    panel_sums: Floats = terms.sum(axis=0)
    panel_sums = np.maximum(panel_sums, TINY)
    mass: Floats = (terms * density.panel_mass / panel_sums).ravel()
    x, mass = x[mass > 0], mass[mass > 0]
    log_variances: Floats = np.log(1 / a + 1 / b)
    unit: float = min(np.exp(weight @ log_variances / 2), 1.0)  # the spreads' geometric mean
    scaled: Floats = np.arcsinh(x / unit) / _BIN_WIDTH
    bins, bin_index = np.unique(scaled.round(), return_inverse=True)
    bin_mass = sum_by_owner(bin_index, mass, len(bins))

    def average_by_bin(values: Floats) -> Floats:
        return sum_by_owner(bin_index, mass * values, len(bins)) / bin_mass

    rates = density.anchor.shift_logit(x)
    mean = Rate(average_by_bin(rates.p), average_by_bin(rates.q))
    variance = average_by_bin(np.square(rates.subtract(mean.take(bin_index))))
    return _Bins(bin_mass, Rate(*np.maximum(mean, TINY)), variance)
