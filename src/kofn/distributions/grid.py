"""The points, weights and prior text of a grid approximation."""

import numpy as np
from numpy.typing import ArrayLike

from kofn.core import validation
from kofn.core.errors import InputError
from kofn.core.limits import check_work
from kofn.distributions.limits import MAX_POINTS
from kofn.distributions.queryable import QueryableDistribution
from kofn.distributions.serialization import format_list, format_range_arguments
from kofn.engine.posterior.measure import Measure
from kofn.engine.summary_options import Bounds
from kofn.numerics.arrays import Floats, ignore_float_errors
from kofn.numerics.special import normalise_log_weights

_EVALUATION_COST = 8e-8  # seconds for the density of one component at one point
_SPACING_TOLERANCE = 1e-9  # relative; spacings this close differ only by rounding


def make_even_points(count: object, lower: float = 0.0, upper: float = 1.0) -> Floats:
    """Return `count` evenly spaced rates, ends included, each the nearest float to its decimal.

    Raises `InputError` unless `count` is an integer from 2 to `MAX_POINTS`.
    """
    name = "The number of grid points"
    count = validation.check_count(count, name)
    if not 2 <= count <= MAX_POINTS:
        raise validation.make_range_error(name, f"from 2 to {MAX_POINTS:,}", count)
    if (lower, upper) == (0, 1):
        return np.arange(count) / (count - 1)
    return np.array([float(f"{p:.15g}") for p in np.linspace(lower, upper, count).tolist()])


def resolve_grid_points(points: int | ArrayLike) -> Floats:
    """Validate `points`, and return the grid's sorted, distinct rates.

    A single number is a count of evenly spaced rates from 0 to 1.
    """
    if validation.check_numbers(points, "points").ndim == 0:
        return make_even_points(points)
    return np.unique(validation.check_rates(points, "points", max_count=MAX_POINTS))


def discretise_distribution(exact: QueryableDistribution, points: Floats) -> Measure:
    """Return `exact` with its smooth part replaced by point masses at the sorted `points`.

    Its own point masses are kept. Raises `InputError` if the work exceeds the budget, or if the
    density is 0 at every point.
    """
    measure = exact._measure
    max_overlap = max(int(measure.count_overlaps().max()), 1)
    check_work(
        f"A grid of {len(points):,} points under {max_overlap:,} overlapping components",
        len(points) * max_overlap,
        "density evaluations",
        unit_cost=_EVALUATION_COST,
        advice="Use fewer points or components.",
    )
    rates, log_weights = measure.points, measure.log_weights
    if measure.pieces:
        smooth_log_weights = (
            _compute_smooth_log_weights(exact, points) + exact._batch.log_smooth_weight[0]
        )
        log_weights = np.append(log_weights, smooth_log_weights)
        rates = np.append(rates, measure.snap_to_points(points))
    return Measure.from_points(rates, log_weights)


def format_grid(exact: QueryableDistribution, points: Floats) -> str:
    """Return the prior text of `exact` on `points`, as a count if they are evenly spaced."""
    count, first, last = len(points), points[0], points[-1]
    if count < 2 or not np.array_equal(points, make_even_points(count, first, last)):
        return f"grid({exact}, {format_list(points)})"
    return f"grid({exact}, {count}{format_range_arguments(first, last)})"


@ignore_float_errors
def _compute_smooth_log_weights(exact: QueryableDistribution, points: Floats) -> Floats:
    """Return normalised log weights, in proportion to the density times the spacing."""
    spacing: Floats = np.gradient(points) if len(points) > 1 else np.ones(1)
    if np.ptp(spacing) < _SPACING_TOLERANCE * spacing[0]:
        spacing[:] = spacing[0]  # rounding must not break ties on an even grid
    # A point such as 0.6000000000000001 is inside a support that ends at 0.6.
    log_density = exact.logpdf(exact._measure.compute_endpoint_measure().snap_to_points(points))
    for index in (log_density == np.inf).nonzero()[0]:
        # Only 0 and 1 can have infinite density. They take the mean density of their half cell.
        point, half_width = points[index], 0.5 * spacing[index]
        cell = Bounds(point - half_width, point + half_width)
        cell_mass = exact._compute_probability(cell) - exact.pmf(point)
        log_density[index] = np.log(cell_mass / half_width)
    if log_density.max() == -np.inf:
        raise InputError(
            "no-prior-mass",
            f"The prior {exact._abbreviate_text()} has density 0 at every point of the grid. "
            "Use more points, or points where it has mass.",
        )
    return normalise_log_weights(log_density + np.log(spacing))[0]
