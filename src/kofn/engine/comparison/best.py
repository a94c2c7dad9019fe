"""The probability that each of several independent rates is the best, and the expected loss."""

from collections.abc import Sequence

import numpy as np

from kofn.core.errors import AccuracyError
from kofn.engine.comparison.arms import AlignedArms
from kofn.engine.posterior.measure import Measure
from kofn.numerics.arrays import Bools, Floats, Ints, ignore_float_errors
from kofn.numerics.chunks import map_chunks
from kofn.numerics.quadrature import NODE_COUNT, Integrand, integrate
from kofn.numerics.ragged import find_run_starts
from kofn.numerics.rates import Rate

# Of the estimated error; a whole panel's true error is at least 1e4 times smaller.
_TOLERANCE = 1e-8
_LOSS_FLOOR = 1e-10  # smaller losses are computed to absolute accuracy
_TIE_FLOOR = 1e-3  # smaller probabilities of being best at a point mass have absolute accuracy
# The largest difference from 1 of the sum of the probabilities of being best. A larger one means
# that the quadrature missed an arm's peak.
_SUM_TOLERANCE = 1e-10
_CHUNK_VALUES = 1 << 20  # nodes times arms per chunk; bounds the memory
# Log odds at which to break the loss integral, to resolve its factor dp/dx = p·q.
_JACOBIAN_EDGES = np.array([-48.0, -32, -16, -8, -4, 0, 4, 8, 16, 32, 48])


@ignore_float_errors
def compute_best_and_loss(
    measures: Sequence[Measure], smooth_probabilities: Floats, leader: int, *, lower_is_better: bool
) -> tuple[Floats, float]:
    """Return each arm's probability of being best, and the expected loss of choosing `leader`.

    With f_i the density of arm i, and F_i(p) the probability that it is worse than p:

        P(arm i is best) = ∫ f_i · ∏_{j≠i} F_j
        loss = ∫ F_leader · (1 − ∏_{j≠leader} F_j) dp

    Ties at point masses are split evenly.

    Args:
        measures: The normalised distribution of each arm's rate.
        smooth_probabilities: The probability of each arm's smooth part, shape (arms,).
        leader: The index of the arm with the best mean.
        lower_is_better: Whether the best rate is the lowest.

    Raises:
        AccuracyError: If the probabilities don't sum to 1 within `_SUM_TOLERANCE`.
    """
    arms = AlignedArms(measures, smooth_probabilities)
    # Both integrands vanish where the leader is certain to be better.
    starts, ends = arms.lower.tolist(), arms.upper.tolist()
    lower = min(starts) if lower_is_better else starts[leader]
    upper = ends[leader] if lower_is_better else max(ends)
    arm_count = len(measures)
    candidates = [arm for arm in range(arm_count) if ends[arm] >= lower and starts[arm] <= upper]
    if len(candidates) < arm_count:  # restart, so that the origin is among the candidates
        probabilities: Floats = np.zeros(arm_count)
        probabilities[candidates], loss = compute_best_and_loss(
            [measures[arm] for arm in candidates],
            smooth_probabilities[candidates],
            candidates.index(leader),
            lower_is_better=lower_is_better,
        )
        return probabilities, loss
    worse_index = int(lower_is_better)  # into the result of `compute_cdf`
    origin_logit = arms.origin.logit()

    def evaluate_smooth_integrands(_: Ints, x: Floats) -> Floats:
        """Return each arm's integrand, then that of the loss, shape (arms + 1, *x.shape)."""
        cdf = arms.compute_cdf(x.ravel())
        prob_worse, prob_better, density = cdf[worse_index], cdf[1 - worse_index], cdf[2]
        prob_better[leader] = 0.0
        log_not_better: Floats = np.log1p(-np.minimum(prob_better, 1.0))
        prob_any_better: Floats = -np.expm1(log_not_better.sum(axis=0))
        p, q = Rate.from_logit(origin_logit + x.ravel())
        values: Floats = np.empty((arm_count + 1, x.size))
        prob_others_worse = _multiply_other_rows(prob_worse)
        best_densities: Floats = values[:-1]
        np.multiply(density, prob_others_worse, out=best_densities)
        values[-1] = prob_worse[leader] * prob_any_better * p * q  # dp/dx = p·q
        return values.reshape(-1, *x.shape)

    def integrate_smooth(left: Floats, right: Floats) -> tuple[Floats]:
        floor = np.array([1.0] * arm_count + [_LOSS_FLOOR])[:, None]
        owner = np.zeros(len(left), dtype=np.int64)
        return _sum_integrals(evaluate_smooth_integrands, owner, left, right, arms.noise, floor)

    def integrate_ties(point_indices: Ints) -> tuple[Floats]:
        """Integrate over a uniform tie-breaking draw, in which each arm's cdf is linear."""
        prob_worse = arms.compute_cdf(arms.points[point_indices])[worse_index][:, None]
        prob_equal = arms.get_point_probabilities(point_indices)[:, None]

        def evaluate_integrands(point: Ints, draw: Floats) -> Floats:
            weight: Floats = prob_equal[..., point]
            return weight * _multiply_other_rows(prob_worse[..., point] + draw * weight)

        count = len(point_indices)
        owner, left, right = np.arange(count), np.zeros(count), np.ones(count)
        return _sum_integrals(evaluate_integrands, owner, left, right, arms.noise, _TIE_FLOOR)

    edges: Floats = np.concatenate(
        [arms.compute_breakpoints(), _JACOBIAN_EDGES - origin_logit, [lower, upper]]
    )
    is_in_range: Bools = (edges >= lower) & (edges <= upper)
    edges = edges[is_in_range & np.isfinite(edges)]
    edges.sort(kind="stable")  # np.unique is slower on an array this short
    edges = edges[find_run_starts(edges)]
    chunk_size = _CHUNK_VALUES // (NODE_COUNT * arm_count)
    totals: Floats = np.zeros(arm_count + 1)
    if len(edges) > 1:
        totals += map_chunks(integrate_smooth, chunk_size, edges[:-1], edges[1:])[0].sum(axis=0)
    if len(arms.points):
        point_indices = np.arange(len(arms.points))
        totals[:-1] += map_chunks(integrate_ties, chunk_size, point_indices)[0].sum(axis=0)
    total_probability = float(totals[:-1].sum())
    if not abs(total_probability - 1) <= _SUM_TOLERANCE:
        raise AccuracyError(
            "accuracy-not-reached",
            f"The arms' probabilities of being best sum to {total_probability:.12g}, not to 1 "
            f"within {_SUM_TOLERANCE:g}, because their widths differ too much. Give a rate that "
            "is known almost exactly as point(p).",
            values=[total_probability],
        )
    return totals[:-1] / total_probability, float(totals[-1])


def _sum_integrals(
    integrand: Integrand,
    owner: Ints,
    left: Floats,
    right: Floats,
    noise: float,
    floor: Floats | float,
) -> tuple[Floats]:
    """Return each function's integral over all panels, shape (1, functions), for `map_chunks`."""
    noise_by_owner = np.zeros(owner[-1] + 1) + noise
    panels = integrate(
        integrand, owner, left, right, tolerance=_TOLERANCE, noise=noise_by_owner, floor=floor
    )
    return (panels.integrals.sum(axis=1)[None],)


def _multiply_other_rows(factors: Floats) -> Floats:
    """Return, for each row, the product of all other rows. It never divides, so zeros are safe."""
    if len(factors) == 2:
        return factors[::-1]
    products = np.ones_like(factors)
    factors[:-1].cumprod(axis=0, out=products[1:])
    products[:-1] *= factors[:0:-1].cumprod(axis=0)[::-1]
    return products
