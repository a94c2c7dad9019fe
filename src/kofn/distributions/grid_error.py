"""The error of a grid approximation, measured against the exact distribution."""

from typing import NamedTuple

from kofn.core import rounding
from kofn.core.diagnostics import Diagnostic
from kofn.distributions.queryable import QueryableDistribution

_MIN_REPORTED_ERROR = 1e-6  # in sds; a smaller error changes no displayed digit
_MIN_REPORTED_OUTSIDE_MASS = 0.005  # less would round to 0%


class GridError(NamedTuple):
    """An error's size in sds of the exact distribution (absolute if sd is 0), and its note.

    The note's values are the absolute error and the exact mass outside the grid, unless the grid is
    exact.
    """

    size: float
    note: Diagnostic


POINT_MASS_GRID_ERROR = GridError(
    0.0, Diagnostic("grid-error", "This prior has only point masses, so a grid changes nothing.")
)


def measure_grid_error(
    approximation: QueryableDistribution,
    exact: QueryableDistribution,
    grid_size: int,
    grid_range: tuple[float, float],
    qualifier: str = "",
) -> GridError:
    """Measure the error of the mean or, if the mean is exact, that of the sd.

    An error of at most `_MIN_REPORTED_ERROR` sds counts as exact. If both are exact, the size is 0.

    Args:
        approximation: The prior or posterior on the grid.
        exact: The same distribution without the grid.
        grid_size: The number of grid points.
        grid_range: The lowest and highest rates that the approximation allows.
        qualifier: Text to follow the error, such as " at worst, after 7 of 10".
    """
    mean, sd = exact.mean(), exact.std()
    grid_name = f"{grid_size:,}-point grid"
    errors = {"mean": abs(approximation.mean() - mean), "sd": abs(approximation.std() - sd)}
    statistic = next((name for name in errors if errors[name] > _MIN_REPORTED_ERROR * sd), None)
    if statistic is None:
        message = f"The {grid_name} gives the exact mean and sd, to a millionth of the sd."
        return GridError(0.0, Diagnostic("grid-error", message))
    error = errors[statistic]
    error_in_sds = f" ({rounding.format_number(error / sd, 2)} sd)" if sd else ""
    message = (
        f"On the {grid_name} the {statistic} is off by {rounding.format_number(error, 2)}"
        f"{error_in_sds}{qualifier}. The exact mean is {rounding.format_rate(mean, sd)} "
        f"and sd {rounding.format_estimate(sd, sd)}"
    )
    outside_mass = 1 - exact.prob(at_least=grid_range[0], at_most=grid_range[1])
    if outside_mass >= _MIN_REPORTED_OUTSIDE_MASS:
        message += f"; {outside_mass:.0%} of the exact distribution lies outside the grid"
    note = Diagnostic("grid-error", f"{message}.", values=[error, outside_mass])
    return GridError(error / sd if sd else error, note)
