"""Adaptive Gauss-Legendre quadrature of many integrals at once.

A panel is an interval [left, right] with the local coordinate t = (x − midpoint)/half-width. Its
owner is the index of the integral that it belongs to (see `ragged`). A panel's error is estimated
from the last two Legendre coefficients of the polynomial through its nodes.

Reference: Gonnet, A review of error estimation in adaptive quadrature (2012).
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
lazy from numpy.polynomial import legendre

from kofn.core.errors import AccuracyError
from kofn.numerics.arrays import TINY, Bools, Floats, Ints
from kofn.numerics.chunks import multiply_matrices
from kofn.numerics.ragged import find_run_starts, make_sort_keys, sort_unique_pairs

NODE_COUNT = 24
"""Nodes in a panel. They interpolate a normal curve over four standard deviations to 1e-13."""

type Integrand = Callable[[Ints, Floats], Floats]
"""Maps owners (panel,) and nodes (node, panel) to values (function, node, panel)."""

_MAX_BISECTIONS = 64  # rounds of bisection; exceeds the 53 bits of a float's significand
# The most rejected panels in one round, as a multiple of the initial panel count. Only a noisy
# integrand exceeds it.
_MAX_PANEL_GROWTH = 2000
_PANEL_CHUNK_SIZE = 2048  # panels per integrand call; its arrays fit the CPU cache
# Points per chunk in `Antiderivative`. The array of terms fits the CPU cache, and is below the
# allocator's mmap threshold.
_POINT_CHUNK_SIZE = 640
# The grid indices of a panel's three edges in `make_dyadic_edges`, relative to the first. A panel
# is about one grid spacing wide.
_DYADIC_STEPS = np.arange(3.0)[:, None]
# t, t², t³, ... at t = −1.
_POWERS_AT_LEFT = np.resize([-1.0, 1.0], (1, NODE_COUNT))
# Maps the terms c_j·t^(j−1) of a polynomial P(t) = Σ c_j·t^j to P(t)/t and P′(t).
_TERMS_TO_QUOTIENT_AND_SLOPE: Floats = np.array([[1.0] * NODE_COUNT, range(1, NODE_COUNT + 1)])


class Panels(NamedTuple):
    """Integrated panels, sorted by owner and then by left edge."""

    owner: Ints
    left: Floats
    right: Floats
    integrals: Floats
    """Shape (function, panel)."""
    values: Floats
    """The first function at the nodes, as (node, evaluated panel), bisected panels included."""
    value_column: Ints
    """The index of each panel along the last axis of `values`."""

    def compute_totals(self) -> Floats:
        """Return the whole integrals, as (function, owner). Owners with no panels are skipped."""
        return np.add.reduceat(self.integrals, find_run_starts(self.owner), axis=1)

    def compute_local_moments(self) -> Floats:
        """Return the means of t, t² and t³ weighted by the first function, as (power, panel)."""
        all_sums = multiply_matrices(get_quadrature_rule().moments, self.values)
        sums: Floats = all_sums.take(self.value_column, axis=1)
        mass: Floats = sums[0]
        mass = np.maximum(mass, TINY)
        return sums[1:] / mass


class QuadratureRule(NamedTuple):
    """The Gauss-Legendre rule on t in [−1, 1], as matrices that multiply from the left."""

    node_matrix: Floats
    """Shape (node, 2). Maps a panel's half-width and midpoint to its nodes."""
    to_legendre: Floats
    """Shape (degree, node). Maps values at the nodes to Legendre coefficients."""
    to_mean_and_error: Floats
    """Shape (3, node). Maps values to their mean and their last two Legendre coefficients."""
    to_antiderivative: Floats
    """Shape (power, degree). Maps Legendre coefficients to those of t, t², ... in the integral."""
    moments: Floats
    """Shape (4, node). Maps values to their integrals against 1, t, t² and t³."""


@cache
def get_quadrature_rule() -> QuadratureRule:
    """Return the rule with `NODE_COUNT` nodes, which is computed on first use."""
    nodes, weights = legendre.leggauss(NODE_COUNT)
    degrees: Ints = np.arange(NODE_COUNT)
    # By orthogonality, the coefficient of P_j is (j + ½)·∫ f·P_j dt.
    vandermonde = legendre.legvander(nodes, NODE_COUNT - 1)
    to_legendre: Floats = (degrees[:, None] + 0.5) * vandermonde.T * weights
    # Column j holds P_j in powers of t, by Bonnet's (j + 1)·P_(j+1) = (2j + 1)·t·P_j − j·P_(j−1).
    to_powers: Floats = np.eye(NODE_COUNT)
    for j in range(1, NODE_COUNT - 1):
        times_t: Floats = np.append(0.0, to_powers[:-1, j])
        to_powers[:, j + 1] = ((2 * j + 1) * times_t - j * to_powers[:, j - 1]) / (j + 1)
    ones: Floats = np.ones(NODE_COUNT)
    node_matrix: Floats = np.column_stack([nodes, ones])
    node_powers: Floats = nodes ** degrees[:4, None]
    return QuadratureRule(
        node_matrix=node_matrix,
        to_legendre=to_legendre,
        to_mean_and_error=to_legendre[[0, -2, -1]],
        to_antiderivative=to_powers / (degrees[:, None] + 1),
        moments=weights * node_powers,
    )


def integrate(
    integrand: Integrand,
    owner: Ints,
    left: Floats,
    right: Floats,
    *,
    tolerance: Floats | float,
    noise: Floats,
    floor: Floats | float = 0.0,
) -> Panels:
    """Integrate several functions for each owner, bisecting panels until all of them converge.

    A panel is accepted when, for every function,

        error ≤ tolerance·max(total, floor) + noise·|panel's integral|

    where `total` is the sum of |integral| over the owner's initial panels. The error is that of
    the interpolating polynomial, so it also bounds integrals over part of a panel. Integrals over
    whole panels are far more accurate.

    Args:
        integrand: The functions to integrate.
        owner: The owner of each initial panel, ascending.
        left: The left edge of each initial panel, ascending within an owner.
        right: The right edge of each initial panel.
        tolerance: The relative error allowed in a panel: a scalar, or shape (function, 1).
        noise: Shape (owner,). The integrand's relative rounding error, which bisection can't
            reduce.
        floor: The smallest total that needs relative accuracy: a scalar, or shape (function, 1).

    Raises:
        AccuracyError: If the integrand is not finite, or bisection doesn't converge.
    """
    rounds: list[tuple[Panels, Bools]] = []
    max_panel_count = _MAX_PANEL_GROWTH * len(owner)
    for _ in range(_MAX_BISECTIONS):
        panels, error = _evaluate_panels(integrand, owner, left, right)
        magnitude: Floats = np.abs(panels.integrals)
        if not rounds:
            # An owner with no panels gets its successor's first panel, which is never read.
            starts: Ints = owner.searchsorted(np.arange(owner[-1] + 1))
            totals: Floats = np.add.reduceat(magnitude, starts, axis=1)
            max_error: Floats = tolerance * np.maximum(totals, floor)
        is_accurate: Bools = error <= max_error.take(owner, 1) + noise[owner] * magnitude
        if not rounds and np.count_nonzero(is_accurate) == is_accurate.size:
            return panels
        is_accepted: Bools = is_accurate.all(axis=0)
        rounds.append((panels, is_accepted))
        rejected = (~is_accepted).nonzero()[0]
        if not len(rejected):
            return _merge_accepted_panels(rounds)
        if len(rejected) > max_panel_count or not np.isfinite(error).all():
            break
        owner, left, right = bisect_panels(owner[rejected], left[rejected], right[rejected])
    raise AccuracyError(
        "accuracy-not-reached",
        f"Quadrature did not converge: {len(rejected):,} panels exceed the tolerance after "
        f"{len(rounds)} rounds. Use a less extreme prior.",
        values=[len(rejected), len(rounds)],
    )


def bisect_panels(owner: Ints, left: Floats, right: Floats) -> tuple[Ints, Floats, Floats]:
    """Return the owners, left edges and right edges of both halves of each panel, in order."""
    midpoint = 0.5 * (left + right)
    left, right = left.repeat(2), right.repeat(2)
    left[1::2] = right[::2] = midpoint
    return owner.repeat(2), left, right


def make_dyadic_edges(left: Floats, width: Floats) -> Floats:
    """Return three edges around each panel, as (edge, panel), on a grid of a power of 2.

    The grid's spacing is the power nearest to `width`. Panels of similar size and location thus
    get identical edges, which `make_panels` merges.
    """
    positive_width: Floats = np.maximum(width, TINY)
    _, exponent = np.frexp(positive_width * 2**0.5)
    spacing: Floats = np.ldexp(0.5, exponent)
    first_index: Floats = np.floor(left / spacing)
    edges: Floats = (first_index + _DYADIC_STEPS) * spacing
    return edges


def make_panels(owner: Ints, edges: Floats) -> tuple[Ints, Floats, Floats]:
    """Return the owners, left edges and right edges of the panels between consecutive `edges`.

    The (owner, edge) pairs may be in any order, and may repeat.
    """
    owner, edges = sort_unique_pairs(owner, edges)
    has_successor: Bools = owner[1:] == owner[:-1]
    index = has_successor.nonzero()[0]
    return owner[index], edges[index], edges[index + 1]


class Antiderivative:
    """Integrals over part of a panel, from the exact integral of its interpolating polynomial."""

    def __init__(self, panels: Panels, scale: Floats) -> None:
        """Integrate the first function of `panels`, multiplied by each panel's `scale`."""
        rule = get_quadrature_rule()
        # The matrices are applied in turn. Their product has huge entries, which would cancel;
        # here those entries multiply only the last Legendre coefficients, which are tiny.
        legendre_coefficients = multiply_matrices(rule.to_legendre, panels.values)
        self._coefficients = multiply_matrices(rule.to_antiderivative, legendre_coefficients)
        self._column = panels.value_column
        at_left: Floats = multiply_matrices(_POWERS_AT_LEFT, self._coefficients)[
            0, panels.value_column
        ]
        half_width: Floats = 0.5 * (panels.right - panels.left)
        self._panel_constants: Floats = np.array([panels.left, half_width, at_left, scale])

    def __call__(self, panel: Ints, x: Floats) -> tuple[Floats, Floats]:
        """Return the integral from each `panel`'s left edge to `x`, and the function at `x`.

        Each `x` must lie in its panel.
        """
        left, half_width, at_left, scale = self._panel_constants.take(panel, axis=1)
        t: Floats = (x - left) / half_width - 1
        column = self._column[panel]
        sums: Floats = np.empty((2, len(t)))
        for start in range(0, len(t), _POINT_CHUNK_SIZE):
            chunk = slice(start, start + _POINT_CHUNK_SIZE)
            terms = _compute_powers(t[chunk])
            terms *= self._coefficients.take(column[chunk], axis=1)
            chunk_sums: Floats = sums[:, chunk]
            np.matmul(_TERMS_TO_QUOTIENT_AND_SLOPE, terms, out=chunk_sums)
        quotient, value = sums * scale
        return (t * quotient - at_left * scale) * half_width, value


def _evaluate_panels(
    integrand: Integrand, owner: Ints, left: Floats, right: Floats
) -> tuple[Panels, Floats]:
    """Apply the rule once to each panel. Also return the error estimates, as (function, panel)."""
    rule, width = get_quadrature_rule(), right - left
    half_width_and_midpoint: Floats = 0.5 * np.array([width, left + right])
    if len(owner) <= _PANEL_CHUNK_SIZE:
        values = integrand(owner, rule.node_matrix @ half_width_and_midpoint)
        first_values: Floats = values[0]
        coefficients: Floats = rule.to_mean_and_error @ values
    else:
        first_values = np.empty((NODE_COUNT, len(owner)))
        parts: list[Floats] = []
        for start in range(0, len(owner), _PANEL_CHUNK_SIZE):
            chunk = slice(start, start + _PANEL_CHUNK_SIZE)
            values = integrand(owner[chunk], rule.node_matrix @ half_width_and_midpoint[:, chunk])
            first_values[:, chunk] = values[0]
            parts.append(rule.to_mean_and_error @ values)
        coefficients = np.concatenate(parts, axis=2)
    coefficients *= width
    error: Floats = np.abs(coefficients[:, 1])
    error += np.abs(coefficients[:, 2])
    column: Ints = np.arange(len(owner))
    return Panels(owner, left, right, coefficients[:, 0], first_values, column), error


def _compute_powers(t: Floats) -> Floats:
    """Return t⁰ to t^(NODE_COUNT − 1), as (power, point). Each step doubles the highest power."""
    powers: Floats = np.empty((NODE_COUNT, len(t)))
    powers[0], powers[1] = 1.0, t
    filled = 2
    while filled < NODE_COUNT:
        count = min(filled - 1, NODE_COUNT - filled)
        highest: Floats = powers[filled - 1]
        low_powers: Floats = powers[1 : count + 1]
        new_powers: Floats = powers[filled : filled + count]
        np.multiply(low_powers, highest, out=new_powers)
        filled += count
    return powers


def _merge_accepted_panels(rounds: list[tuple[Panels, Bools]]) -> Panels:
    """Merge and sort the accepted panels. Each round is (panels, is_accepted)."""
    fields = zip(*(panels for panels, _ in rounds), strict=True)
    owner, left, right, integrals, values, _ = (np.concatenate(field, axis=-1) for field in fields)
    is_accepted: Bools = np.concatenate([mask for _, mask in rounds])
    accepted = is_accepted.nonzero()[0]
    order: Ints = accepted[make_sort_keys(owner[accepted], left[accepted]).argsort(kind="stable")]
    return Panels(owner[order], left[order], right[order], integrals.take(order, 1), values, order)
