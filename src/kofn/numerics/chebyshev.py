"""Chebyshev interpolation, to tabulate smooth functions and to shorten long weighted sums.

Reference: Trefethen, Approximation Theory and Approximation Practice (2013), chapters 2, 3 and 8.
"""

from functools import cache

import numpy as np

from kofn.numerics.arrays import Floats, Ints
from kofn.numerics.chunks import multiply_matrices
from kofn.numerics.ragged import find_run_starts, sum_by_owner

_BLOCK_WIDTH = np.log(4.0)  # in log x, so a block spans a factor of 4
_BLOCK_NODE_COUNT = 16  # nodes per block; accurate to 1e-15 for a function with poles at ±πi
_BOX_NODE_COUNT = 12  # nodes per axis of a two-dimensional block; accurate to 1e-11
_MAX_LOG = 1000.0  # exceeds the magnitude of the log of any float


class ChebyshevSurface:
    """Tensor-product Chebyshev interpolants of several functions of (u, v) on [−1, 1]²."""

    errors: Floats
    """Along u and along v, the larger of the last two coefficients, over all the functions.

    For a smooth function this overestimates the interpolation error.
    """

    def __init__(self, values: Floats, negligible: float) -> None:
        """Interpolate `values`.

        Args:
            values: Shape (function, u, v), sampled at `make_lobatto_nodes` along u and v.
            negligible: Trailing coefficients up to this magnitude are dropped, for speed.
        """
        to_coefficients = _get_coefficient_matrix(values.shape[-1])
        coefficients: Floats = to_coefficients @ values @ to_coefficients.T
        magnitudes: Floats = np.abs(coefficients)
        by_u_degree: Floats = magnitudes.max(axis=(0, 2))
        by_v_degree: Floats = magnitudes.max(axis=(0, 1))
        self.errors = np.array([by_u_degree[-2:].max(), by_v_degree[-2:].max()])
        u_term_count = _count_significant_terms(by_u_degree, negligible)
        v_term_count = _count_significant_terms(by_v_degree, negligible)
        self._coefficients: Floats = coefficients[:, :u_term_count, :v_term_count].copy()

    def __call__(self, u: Floats, v: Floats) -> Floats:
        """Evaluate Σ c[i, j]·T_i(u)·T_j(v) at each point. The shape is (function, point)."""
        function_count, u_term_count, v_term_count = self._coefficients.shape
        stacked: Floats = self._coefficients.reshape(-1, v_term_count)
        summed_over_v = multiply_matrices(stacked, _evaluate_basis(v, v_term_count))
        summed_over_v = summed_over_v.reshape(function_count, u_term_count, -1)
        values: Floats = np.einsum("fij,ij->fj", summed_over_v, _evaluate_basis(u, u_term_count))
        return values


def make_lobatto_nodes(count: int) -> Floats:
    """Return the Chebyshev-Lobatto nodes −cos(πj/(count − 1)), ascending from −1 to 1."""
    angles: Floats = np.linspace(np.pi, 0, count)
    return np.cos(angles)


def compress_weighted_values(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Shorten the sum Σ weights·f(values), for any f that is smooth in the log of its argument.

    The log axis is cut into blocks. Within one, f equals its interpolant Σ_j f(node_j)·L_j, so
    the block's values can be replaced by the nodes, with the weights Σ_i weights_i·L_j(values_i).
    A block with no more values than nodes is kept as it is.

    Args:
        values: Positive numbers, in any order and with any repeats.
        weights: The weight of each value.

    Returns:
        The new values and their weights, which may be negative.
    """
    values, inverse = np.unique(values, return_inverse=True)
    weights = sum_by_owner(inverse, weights, len(values))
    scaled_logs: Floats = np.log(values) / _BLOCK_WIDTH
    floors: Floats = np.floor(scaled_logs)
    blocks, starts, counts = np.unique(floors, return_index=True, return_counts=True)
    nodes = make_lobatto_nodes(_BLOCK_NODE_COUNT)
    new_values: list[Floats] = [values[:0]]
    new_weights: list[Floats] = [weights[:0]]
    for block, start, count in zip(blocks, starts, counts, strict=True):
        members = slice(start, start + count)
        if count <= _BLOCK_NODE_COUNT:
            new_values.append(values[members])
            new_weights.append(weights[members])
            continue
        t: Floats = 2 * (scaled_logs[members] - block) - 1
        moments: Floats = _evaluate_basis(t, _BLOCK_NODE_COUNT) @ weights[members]
        node_logs: Floats = (block + 0.5 * (nodes + 1)) * _BLOCK_WIDTH
        new_values.append(np.exp(node_logs))
        new_weights.append(moments @ _get_coefficient_matrix(_BLOCK_NODE_COUNT))
    return np.concatenate(new_values), np.concatenate(new_weights)


def compress_weighted_pairs(x: Floats, y: Floats, weights: Floats) -> tuple[Floats, ...]:
    """Shorten the sum Σ weights·f(x, y), for any smooth f. Both `x` and `y` are logarithms.

    This is `compress_weighted_values` in two dimensions, except that a block's nodes span only
    the bounding box of its points. Points with an infinite `x` form blocks of their own.

    Returns:
        The new x, y and weights.
    """
    clipped: Floats = np.clip([x, y], -_MAX_LOG, _MAX_LOG)
    blocks: Floats = np.floor(clipped / _BLOCK_WIDTH)
    block_keys: Floats = blocks[0] * _MAX_LOG + blocks[1]
    order: Ints = block_keys.argsort()
    parts: list[list[Floats]] = []
    for members in np.split(order, find_run_starts(block_keys[order])[1:]):
        if len(members) <= _BOX_NODE_COUNT**2:
            parts.append([x[members], y[members], weights[members]])
            continue
        x_nodes, x_basis = _make_lagrange_basis(x[members])
        y_nodes, y_basis = _make_lagrange_basis(y[members])
        node_weights: Floats = (x_basis * weights[members]) @ y_basis.T
        grid_x: Floats = x_nodes.repeat(len(y_nodes))
        grid_y: Floats = np.tile(y_nodes, len(x_nodes))
        parts.append([grid_x, grid_y, node_weights.ravel()])
    columns: Floats = np.concatenate(parts, axis=1)
    return tuple(columns)


def _count_significant_terms(magnitudes: Floats, negligible: float) -> int:
    """Count the terms through the last one above `negligible`. The result is at least 2."""
    degrees: Ints = np.flatnonzero(magnitudes > negligible)
    return int(degrees.max(initial=1)) + 1


def _make_lagrange_basis(x: Floats) -> tuple[Floats, Floats]:
    """Return nodes that span `x`, and their Lagrange polynomials at `x`, as (node, point).

    There are `_BOX_NODE_COUNT` nodes, or a single node if all of `x` are equal.
    """
    lower, upper = x.min(), x.max()
    if lower == upper:
        return x[:1], np.ones((1, len(x)))
    nodes: Floats = lower + 0.5 * (upper - lower) * (make_lobatto_nodes(_BOX_NODE_COUNT) + 1)
    t: Floats = 2 * (x - lower) / (upper - lower) - 1
    return nodes, _get_coefficient_matrix(_BOX_NODE_COUNT).T @ _evaluate_basis(t, _BOX_NODE_COUNT)


@cache
def _get_coefficient_matrix(count: int) -> Floats:
    """Return the matrix that maps values at `count` Lobatto nodes to Chebyshev coefficients."""
    vandermonde: Floats = _evaluate_basis(make_lobatto_nodes(count), count).T
    return np.linalg.inv(vandermonde)


def _evaluate_basis(x: Floats, count: int) -> Floats:
    """Return T_0 to T_(count − 1) at `x`, as (degree, point), by T_j = 2x·T_(j−1) − T_(j−2)."""
    basis: Floats = np.empty((count, len(x)))
    basis[0], basis[1] = 1.0, x
    twice_x: Floats = 2 * x
    for degree in range(2, count):
        previous: Floats = basis[degree - 1]
        current: Floats = basis[degree]
        np.multiply(twice_x, previous, out=current)
        current -= basis[degree - 2]
    return basis
