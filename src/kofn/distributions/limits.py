"""Limits on the parts of a distribution, and on the work that they cause."""

from kofn.core.limits import check_size, check_work, get_work_limit
from kofn.engine.posterior.measure import Measure

MAX_POINTS = 1_000_001  # a grid in steps of one millionth
MAX_BINS = 100_000
MAX_COMPONENTS = 1000
MAX_TOTAL_PIECES = 2 * MAX_BINS  # smooth pieces in a mixture: two histograms of the maximum size
MAX_TOTAL_POINTS = 2 * MAX_POINTS  # point masses in a mixture: two tables of the maximum size

# Estimated seconds for each unit of work.
_DENSITY_DRAW_COST = 2e-6  # one inversion of the cdf of a density
_POINT_DRAW_COST = 5e-7  # one search among point masses, or one binomial draw
_OVERLAP_COST = 2e-3  # one component, at the rate where the most of them overlap
_PIECE_OVERLAP_COST = 5e-6  # one component over one bin
_POINT_OVERLAP_COST = 5e-7  # one component over one point mass

_MIXTURE_ADVICE = "Use fewer or coarser components."


def compute_max_draws(*, inverts_density: bool) -> int:
    """Return the limit on draws, which is lower if each one inverts the cdf of a density."""
    return get_work_limit(_DENSITY_DRAW_COST if inverts_density else _POINT_DRAW_COST)


def check_component_count(count: int) -> None:
    """Raise `InputError` if a mixture has more than `MAX_COMPONENTS` direct components."""
    check_size("The mixture", count, MAX_COMPONENTS, "components", advice="Use fewer.")


def check_mixture_size(piece_count: int, point_count: int) -> None:
    """Raise `InputError` if a mixture has too many smooth pieces or point masses in total."""
    check_size("The mixture", piece_count, MAX_TOTAL_PIECES, "bins", advice=_MIXTURE_ADVICE)
    check_size("The mixture", point_count, MAX_TOTAL_POINTS, "points", advice=_MIXTURE_ADVICE)


def check_mixture_work(mixture: Measure, point_count: int) -> None:
    """Raise `InputError` if so many pieces of `mixture` overlap that its queries are too slow.

    Args:
        mixture: The combined measure, in which nested mixtures are flattened.
        point_count: The total number of point masses in the components.
    """
    overlaps = mixture.count_overlaps()
    max_overlap = int(overlaps.max())
    for amount, unit, unit_cost in (
        (max_overlap, "overlapping components", _OVERLAP_COST),
        (int(overlaps.sum()), "overlaps of a component and a bin", _PIECE_OVERLAP_COST),
        (max_overlap * point_count, "overlaps of a component and a point", _POINT_OVERLAP_COST),
    ):
        check_work("The mixture", amount, unit, unit_cost=unit_cost, advice=_MIXTURE_ADVICE)
