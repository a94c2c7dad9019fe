"""The smallest count at which a non-decreasing probability reaches a level.

That is the *critical count*. A *crossing* is a real number whose ceiling is the critical count. It
is interpolated between the counts on either side, so it varies smoothly with the size of a study
and with the count in another arm, and most crossings can be interpolated from a few others.
"""

from collections.abc import Callable

import numpy as np
lazy from scipy.special import ndtri

from kofn.numerics.arrays import Bools, Floats, Ints, ignore_float_errors
from kofn.numerics.chebyshev import make_lobatto_nodes

_SECANT_ITERATIONS = 4  # nearly always enough; after these, every other iteration bisects
_PROBE_OFFSETS = np.array([[1], [0]])  # subtracted from a guess, to give two adjacent counts
_NODE_COUNT = 12  # nodes of the polynomial that interpolates a block
_MAX_DIRECT_BLOCK = 40  # a block of at most this many counts is solved without interpolation
_ERROR_TERM_COUNT = 4  # trailing Chebyshev coefficients whose magnitudes sum to the error estimate
_ERROR_SAFETY_FACTOR = 4.0  # multiplies the error estimate
_CROSSING_NOISE = 1e-4  # in counts; how far an error of 1e-10 in a probability moves a crossing


@ignore_float_errors
def find_crossings(
    compute_probability: Callable[[Ints, Ints], Floats],
    level: Floats | float,
    lower: Ints,
    upper: Ints,
    guess: Floats,
) -> Floats:
    """Return the crossing of each of several independent problems.

    The probit of a probability is nearly linear in the count. So each iteration evaluates two
    adjacent counts inside a bracket, and takes their secant's root as the next guess.

    Args:
        compute_probability: Maps counts, and the index of each one's problem, to probabilities.
        level: The probability to reach, as a scalar or of shape (problems,).
        lower: The smallest possible critical counts, shape (problems,).
        upper: The critical counts if no smaller count reaches `level`. They are never evaluated.
        guess: Initial estimates of the crossings.
    """
    levels = np.broadcast_to(level, lower.shape)
    guess = guess.astype(np.float64)
    # The brackets, and the probit distance from the level at each of their ends.
    failing: Ints = lower - 1
    passing: Ints = upper.copy()
    deficit, surplus = np.full((2, len(lower)), np.inf)
    iteration = 0
    while len(active := (passing - failing > 1).nonzero()[0]):
        must_bisect = iteration > _SECANT_ITERATIONS and iteration % 2 == 1
        probes = _choose_probes(failing[active], passing[active], guess[active], must_bisect)
        problems: Ints = np.tile(active, 2)
        probabilities = compute_probability(probes.ravel(), problems).reshape(probes.shape)
        scores = ndtri(probabilities) - ndtri(levels[active])
        reaches_level = probabilities >= levels[active]
        for count, is_reached, score in zip(probes, reaches_level, scores, strict=True):
            is_inside = count < passing[active]
            fails, passes = is_inside & ~is_reached, is_inside & is_reached
            failing[active[fails]], deficit[active[fails]] = count[fails], -score[fails]
            passing[active[passes]], surplus[active[passes]] = count[passes], score[passes]
        slope = scores[1] - scores[0]
        secant_root: Floats = probes[1] - scores[1] / slope
        guess[active] = np.where(slope > 0, secant_root, np.nan)
        iteration += 1
    rise: Floats = deficit + surplus
    can_interpolate: Bools = np.isfinite(rise) & (rise > 0)
    fraction: Floats = np.clip(deficit / rise, 0, 1)
    fraction = np.where(can_interpolate, fraction, 1.0)
    just_above_failing: Floats = np.nextafter(failing, np.inf)
    crossings: Floats = failing + fraction
    return np.maximum(crossings, just_above_failing)


def compute_boundary(
    solve_crossings: Callable[[Ints, Floats], Floats],
    counts: Ints,
    guess: Floats,
    is_smooth: Callable[[Ints, Floats], bool],
) -> Floats:
    """Return a crossing, with an exact ceiling, for each of the consecutive `counts` of an arm.

    A block of counts is interpolated by a polynomial through a few solved crossings. A count is
    solved exactly if its crossing is within the estimated error of an integer. A block in which
    that would happen to many counts is bisected.

    Args:
        solve_crossings: Maps some of `counts`, and their guesses, to exact crossings. These must
            be non-decreasing in the count.
        counts: Consecutive integers.
        guess: An estimate of each crossing.
        is_smooth: Given the counts and the crossings at the two ends of a block, whether a
            polynomial may be tried there.
    """
    crossings = guess.copy()
    is_solved: Bools = np.zeros(len(counts), dtype=np.bool_)

    def solve_at(index_arrays: list[Ints]) -> None:
        indices = np.concatenate(index_arrays)
        indices = indices[~is_solved[indices]]
        if len(indices):
            crossings[indices] = solve_crossings(counts[indices], crossings[indices])
            is_solved[indices] = True

    blocks: list[Ints] = [np.arange(len(counts))]
    pending: list[Ints] = []  # indices to solve in the next batch
    while blocks:
        pending += [block for block in blocks if len(block) <= _MAX_DIRECT_BLOCK]
        large_blocks = [block for block in blocks if len(block) > _MAX_DIRECT_BLOCK]
        block_nodes = [_select_chebyshev_nodes(block) for block in large_blocks]
        solve_at([*pending, *block_nodes])
        blocks, pending = [], []
        for block, nodes in zip(large_blocks, block_nodes, strict=True):
            unsolved, ends = block[~is_solved[block]], block[[0, -1]]
            crossings[unsolved] = np.interp(unsolved, nodes, crossings[nodes])
            first_critical, last_critical = np.ceil(crossings[ends])
            if first_critical == last_critical:  # by monotonicity, the block's ceilings are equal
                continue
            if is_smooth(counts[ends], crossings[ends]):
                polynomial = np.polynomial.Chebyshev.fit(nodes, crossings[nodes], _NODE_COUNT - 1)
                last_terms = float(np.abs(polynomial.coef[-_ERROR_TERM_COUNT:]).sum())
                error = _ERROR_SAFETY_FACTOR * last_terms + _CROSSING_NOISE
                # About 2·error of the block's counts will have to be solved.
                if error * len(block) < _MAX_DIRECT_BLOCK + 2 * _CROSSING_NOISE * len(block):
                    values: Floats = np.asarray(polynomial(unsolved), dtype=np.float64)
                    crossings[unsolved] = values
                    integer_distance: Floats = np.abs(values - values.round())
                    pending.append(unsolved[integer_distance <= error])
                    continue
            blocks += np.array_split(block, 2)
    if pending:
        solve_at(pending)
    return crossings


def bracket_crossings(counts: Ints, nodes: Ints, node_crossings: Floats) -> Floats:
    """Return lower and upper estimates of the crossings at `counts`, shape (2, len(counts)).

    They are the linear interpolant of `node_crossings`, at the subset `nodes` of `counts`, plus or
    minus twice its error. That error is an eighth of the second difference.
    """
    line: Floats = np.interp(counts, nodes, node_crossings)
    if len(nodes) == len(counts):
        return np.array([line, line])
    spacing: Ints = np.diff(nodes)
    slopes: Floats = np.diff(node_crossings) / spacing
    slope_changes: Floats = np.diff(slopes)
    second_differences: Floats = np.abs(slope_changes) * spacing.max()
    second_differences = np.pad(second_differences, 1, mode="edge")
    right: Ints = np.minimum(nodes.searchsorted(counts, side="right"), len(nodes) - 1)
    at_left: Floats = second_differences[right - 1]
    at_right: Floats = second_differences[right]
    curvature: Floats = np.maximum(at_left, at_right)
    error: Floats = 0.25 * curvature + _CROSSING_NOISE
    bounds: list[Floats] = [line - error, line + error]
    return np.array(bounds)


def _choose_probes(failing: Ints, passing: Ints, guess: Floats, must_bisect: bool) -> Ints:
    """Return two adjacent counts around each `guess`, shape (2, problems), inside its bracket.

    The bracket's midpoint replaces a guess that is not finite, or all of them if `must_bisect`.
    """
    uses_midpoint: Bools = ~np.isfinite(guess) | must_bisect
    midpoint: Floats = (failing + passing + 1) / 2
    target: Floats = np.where(uses_midpoint, midpoint, guess)
    target = np.clip(target, failing + 2, passing - 1)
    upper_probe: Ints = np.ceil(target).astype(np.int64)
    probes: Ints = upper_probe - _PROBE_OFFSETS
    min_probe: Ints = failing + 1
    return np.maximum(probes, min_probe)


def _select_chebyshev_nodes(block: Ints) -> Ints:
    """Return the members of `block` that are nearest to its Chebyshev-Lobatto nodes."""
    offsets: Floats = (make_lobatto_nodes(_NODE_COUNT) + 1) / 2 * (len(block) - 1)
    return block[offsets.round().astype(np.int64)]
