"""Tail probabilities of the number of successes K in n future trials, without a sum over counts.

Let each trial succeed if a uniform draw is below p. Then K ≤ k exactly when p is below U, the
(k + 1)th smallest of the n draws, and U follows Beta(k + 1, n − k). So P(K ≤ k) = E[cdf(U)], which
is one integral for any n.

Reference: David and Nagaraja, Order Statistics (2003), section 2.1.
"""

import numpy as np

from kofn.engine.posterior import tails
from kofn.engine.posterior.batch import Batch
from kofn.engine.posterior.beta import make_beta_densities
from kofn.engine.posterior.measure import Measure
from kofn.engine.posterior.smooth import SmoothDensities
from kofn.numerics.arrays import Bools, Floats, Ints, ignore_float_errors
from kofn.numerics.chunks import map_chunks
from kofn.numerics.quadrature import integrate, make_panels
from kofn.numerics.rates import Rate

# Of the estimated error. A tighter one would fail at `tails.FAR_TAIL`, where computed tails are
# discontinuous by 1e-9.
_TOLERANCE = 1e-8
_MAX_CHUNK_COST = 256  # counts times pieces, which fits the CPU cache
_MIN_TAIL = 1e-280  # smaller tails have only absolute accuracy, as their error estimates underflow


def compute_predictive_tail(distribution: Batch, k: Floats, n: float, *, above: bool) -> Floats:
    """Return P(K ≤ k), or P(K > k) if `above`, with relative accuracy.

    Args:
        distribution: The distribution of the rate, as a batch of one row.
        k: A flat array of counts. Any real number in (−1, n) is allowed.
        n: The number of trials.
        above: Whether to return the upper tail.
    """
    measure = distribution.to_measure()
    point_count = len(measure.points)

    @ignore_float_errors
    def compute_chunk(k: Floats) -> tuple[Floats]:
        order_statistic = make_beta_densities(k + 1, n - k)
        flat_index: Ints = np.arange(len(k) * point_count)
        row, point = np.divmod(flat_index, max(point_count, 1))
        rates = Rate.from_probability(measure.points[point])
        binomial_tails = _compute_tail(order_statistic, row, rates, above=not above)
        result: Floats = binomial_tails.reshape(len(k), -1) @ distribution.weights[0]
        if distribution.smooth:
            product = Batch(Measure(measure.pieces), k + 1, n - k, strict=False).smooth
            assert product
            smooth_tail = _integrate_tail(
                distribution.smooth, order_statistic, product, above=above
            )
            result += distribution.smooth_weight[0] * smooth_tail
        result = np.minimum(result, 1.0)
        return (result,)

    return map_chunks(compute_chunk, _MAX_CHUNK_COST // measure.estimate_cost(), k)[0]


def _compute_tail(smooth: SmoothDensities, rows: Ints, rates: Rate, *, above: bool) -> Floats:
    """Return the probability of each of `rows` below `rates`, or above them if `above`."""
    endpoint = Rate.from_probability(np.full(len(rows), float(above)))
    lower, upper = (rates, endpoint) if above else (endpoint, rates)
    return tails.compute_probability(smooth, rows, lower, upper)


def _integrate_tail(
    rate_density: SmoothDensities,
    order_statistic: SmoothDensities,
    product: SmoothDensities,
    *,
    above: bool,
) -> Floats:
    """Return the expectation of `rate_density`'s tail probability under each order statistic.

    Args:
        rate_density: The smooth part of the rate's distribution, with one row.
        order_statistic: Beta(k + 1, n − k), with one row for each k.
        product: The product of those two densities, with one row for each k.
        above: Whether to use the upper tail.
    """

    def evaluate_integrand(owner: Ints, steps: Floats) -> Floats:
        values: Floats = np.exp(order_statistic.pieces.take(owner).compute_log_density(steps))
        node, panel = (values > 0).nonzero()
        rates = order_statistic.anchor.take(owner[panel]).shift_logit(steps[node, panel])
        values[node, panel] *= _compute_tail(rate_density, 0 * node, rates, above=above)
        return values[None]

    mesh = _make_mesh(rate_density, order_statistic, product, above=above)
    noise: Floats = np.full(order_statistic.row_count, _TOLERANCE)
    panels = integrate(
        evaluate_integrand, *mesh, tolerance=_TOLERANCE, noise=noise, floor=_MIN_TAIL
    )
    totals: Floats = panels.compute_totals()[0]
    return totals


def _make_mesh(
    rate_density: SmoothDensities,
    order_statistic: SmoothDensities,
    product: SmoothDensities,
    *,
    above: bool,
) -> tuple[Ints, Floats, Floats]:
    """Return the initial panels for `_integrate_tail`, in positions of `order_statistic`.

    The integrand has its mass where `order_statistic` does or, if the tail is small there, where
    `product` does. Within that range, it changes quickly wherever `rate_density` does.
    """
    anchor = order_statistic.anchor
    rows: Ints = np.arange(order_statistic.row_count)
    order_row, order_edges = order_statistic.breakpoints
    product_origin = anchor.logit_distance_to(product.anchor)
    product_row, product_edges = product.breakpoints
    product_edges = product_edges + product_origin[product_row]
    # Beyond a narrow `rate_density` its tail is 1, and the order statistic's own tail remains. So
    # the mesh extends past `product`, on that side, by the width of the order statistic.
    width: Floats = order_statistic.window[1] - order_statistic.window[0]
    if above:
        outer_edge: Floats = product.window[0] + product_origin - width
    else:
        outer_edge = product.window[1] + product_origin + width
    owner: Ints = np.concatenate([order_row, product_row, rows])
    edges: Floats = np.concatenate([order_edges, product_edges, outer_edge])

    lower: Floats = np.full(len(rows), np.inf)
    upper: Floats = np.full(len(rows), -np.inf)
    np.minimum.at(lower, owner, edges)
    np.maximum.at(upper, owner, edges)
    rate_origin = anchor.logit_distance_to(rate_density.anchor.take(0 * rows))
    rate_edges: Floats = rate_density.breakpoints[1] + rate_origin[:, None]
    is_in_range: Bools = (rate_edges > lower[:, None]) & (rate_edges < upper[:, None])
    owner = np.append(owner, is_in_range.nonzero()[0])
    edges = np.append(edges, rate_edges[is_in_range])
    return make_panels(owner, edges)
