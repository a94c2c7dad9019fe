"""Bracketed searches that solve many problems at once: real roots, and integer thresholds."""

from collections.abc import Callable

import numpy as np

from kofn.core.errors import AccuracyError
from kofn.numerics.arrays import Bools, Floats, Ints, ignore_float_errors

type Equations = Callable[[Floats, Ints], tuple[Floats, Floats]]
"""Maps the iterates x and the indices of their equations to the values f(x) and slopes f′(x)."""

FINAL_STEP_TOLERANCE = 1e-7
"""A typical `tolerance`, in units of the function's scale. The final error is about its square."""

# Steps halve at least every third iteration, and no bracket needs more than about 130 halvings.
_MAX_ITERATIONS = 400
# Bisection stops at a bracket of this fraction of `tolerance`, to match the error that remains
# after a Newton step of length `tolerance`.
_BRACKET_TOLERANCE_RATIO = 1e-6


@ignore_float_errors
def find_roots(
    equations: Equations,
    start: Floats,
    lower: Floats,
    upper: Floats,
    *,
    tolerance: Floats | float = 0.0,
    residual: Floats | float = 0.0,
) -> Floats:
    """Solve f(x) = 0 for many increasing functions, by Newton's method safeguarded by bisection.

    Each evaluation shrinks the bracket, and Newton steps are clipped to it. The bracket is bisected
    instead if the slope is NaN or not positive, or if the step is zero or more than half of the one
    before last. Compare `rtsafe` in Press et al., Numerical Recipes, section 9.4.

    Args:
        equations: Called with the equations that have not yet converged.
        start: The first iterate of each equation. NaN stands for `lower`.
        lower: The finite lower end of each bracket.
        upper: The finite upper end of each bracket.
        tolerance: An equation converges after a Newton step of at most this length.
        residual: An equation also converges after a Newton step from an x with |f(x)| ≤ this.

    Returns:
        Each root or, if the bracket holds none, the end of the bracket that is nearer to it.

    Raises:
        AccuracyError: If an equation doesn't converge.
    """
    roots: Floats = np.empty(len(start))
    if not len(start):
        return roots
    active: Ints = np.arange(len(start))
    x: Floats = np.fmax(start, lower)
    x = np.fmin(x, upper)
    last_move: Floats = np.full(len(x), np.inf)
    second_last_move = last_move
    max_step: Floats = np.full(len(x), tolerance)
    max_residual: Floats = np.full(len(x), residual)
    for _ in range(_MAX_ITERATIONS):
        value, slope = equations(x, active)
        is_below_root: Bools = value < 0
        lower = np.where(is_below_root, x, lower)
        upper = np.where(is_below_root, upper, x)
        step: Floats = np.where(slope > 0, value / slope, np.nan)
        next_x: Floats = np.maximum(x - step, lower)
        next_x = np.minimum(next_x, upper)
        move: Floats = np.abs(next_x - x)
        has_converged: Bools = np.abs(step) <= max_step
        has_converged |= np.abs(value) <= max_residual
        is_stalled: Bools = ~((move > 0) & (move + move <= second_last_move))
        if np.count_nonzero(is_stalled):
            midpoint: Floats = 0.5 * (lower + upper)
            final_x: Floats = np.where(move > 0, next_x, x)
            fallback_x: Floats = np.where(has_converged, final_x, midpoint)
            next_x = np.where(is_stalled, fallback_x, next_x)
            move = np.abs(next_x - x)
            is_tight: Bools = upper - lower <= _BRACKET_TOLERANCE_RATIO * max_step
            has_converged |= is_stalled & (is_tight | (midpoint == lower) | (midpoint == upper))
        x, last_move, second_last_move = next_x, move, last_move
        if np.count_nonzero(has_converged):
            roots[active] = x
            pending: Ints = (~has_converged).nonzero()[0]
            if not len(pending):
                return roots
            active, x, lower, upper = active[pending], x[pending], lower[pending], upper[pending]
            last_move, second_last_move = last_move[pending], second_last_move[pending]
            max_step, max_residual = max_step[pending], max_residual[pending]
    raise AccuracyError(
        "accuracy-not-reached",
        f"Root finding did not converge in {_MAX_ITERATIONS} iterations. "
        "Please report the input that caused this.",
        values=[_MAX_ITERATIONS],
    )


def find_first_true(
    predicate: Callable[[Ints, Ints], Bools],
    lower: Ints,
    upper: Ints,
    *,
    probe_count: int = 2,
    guess: Ints | None = None,
) -> Ints:
    """Find, for many monotone predicates, the first integer in [lower, upper) that is true.

    Args:
        predicate: Maps integers and the indices of their predicates to booleans. Each predicate
            must stay true once it is true. It is never evaluated at `upper`.
        lower: The start of each range.
        upper: The end of each range, which is the result if the predicate is false throughout.
        probe_count: The number of parts into which a round splits each range; 2 is binary search.
            A larger value is faster if the cost of `predicate` is mostly per-call overhead.
        guess: An estimate of each result. The first round probes on both sides of it.

    >>> find_first_true(lambda n, _: n * n >= 50, np.array([0, 0]), np.array([100, 5])).tolist()
    [8, 5]
    """
    lower, upper = lower.copy(), upper.copy()
    while len(active := (lower < upper).nonzero()[0]):
        start: Ints = lower[active, None]
        stop: Ints = upper[active, None]
        if guess is None:
            probes: Ints = start + (stop - start) * np.arange(1, probe_count) // probe_count
        else:
            around_guess: Ints = guess[active, None] + np.array([-2, 1])
            probes, guess = np.clip(around_guess, start, stop - 1), None
        is_true = predicate(probes.ravel(), active.repeat(probes.shape[1])).reshape(probes.shape)
        upper_bounds: Ints = np.where(is_true, probes, stop)
        lower_bounds: Ints = np.where(is_true, start, probes + 1)
        new_upper: Ints = upper_bounds.min(axis=1)
        new_lower: Ints = lower_bounds.max(axis=1)
        new_lower = np.minimum(new_lower, new_upper)
        lower[active], upper[active] = new_lower, new_upper
    return upper
