"""The distribution of an arm's rate relative to the baseline's."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from kofn.core import validation
from kofn.core.intervals import Interval, get_equal_tailed_levels
from kofn.core.limits import check_work
from kofn.distributions.base import Distribution
from kofn.distributions.elementwise import apply_elementwise
from kofn.engine.comparison.contrast import (
    ArmPairs,
    ContrastScale,
    compute_contrast_cdf,
    compute_contrast_quantiles,
    transform_rates,
)
from kofn.engine.posterior.rows import DistributionRows
from kofn.engine.summary_options import (
    DEFAULT_LEVEL,
    Bounds,
    Threshold,
    parse_bounds,
    require_bounds,
)
from kofn.numerics.arrays import Bools, Floats, Ints, ignore_float_errors
from kofn.numerics.rates import Rate

_PIECE_COST = 6e-4  # seconds for each density piece of each distribution in each pair
_OVERLAP_COST = 2.5e-3  # seconds for each of those pieces that overlap, as in a mixture
_MAX_REPR_LENGTH = 80  # of each distribution's text

type ContrastKind = Literal["difference", "ratio", "lift", "odds ratio"]


class _Transform(NamedTuple):
    """The mapping between a kind of contrast and a shift on one of the engine's scales."""

    scale: ContrastScale
    to_shift: Callable[[Floats], Floats]
    from_shift: Callable[[Floats], Floats]
    min_value: float


_TRANSFORMS: frozendict[ContrastKind, _Transform] = frozendict(
    {
        "difference": _Transform("difference", np.asarray, np.asarray, -1.0),
        "ratio": _Transform("ratio", np.log, np.exp, 0.0),
        "lift": _Transform("ratio", np.log1p, np.expm1, -1.0),
        "odds ratio": _Transform("odds ratio", np.log, np.exp, 0.0),
    }
)


@dataclass(frozen=True, eq=False, repr=False)
class Contrast:
    """A difference, ratio, lift (ratio − 1) or odds ratio of two independent rates.

    Probabilities are accurate to 1e-10. Two rates that are both exactly 0, or odds that are both
    infinite, have a ratio of 1.

    >>> import kofn
    >>> difference = kofn.compare([kofn.Beta(8, 7), kofn.Beta(11, 4)]).difference()
    >>> round(difference.sf(0), 7), round(difference.prob(above=0, below=0.3), 7)
    (0.8817696, 0.6005884)
    """

    _arm: Distribution
    _baseline: Distribution
    _kind: ContrastKind

    def cdf(self, value: ArrayLike) -> Any:
        """Return the probability of `value` or less."""
        return apply_elementwise(self._compute_cdf, value, "value")

    def sf(self, value: ArrayLike) -> Any:
        """Return the probability of more than `value`."""
        return apply_elementwise(self._compute_sf, value, "value")

    def ppf(self, q: ArrayLike) -> Any:
        """Return the smallest value whose `cdf` is at least `q`; for 0, the support's minimum."""
        return apply_elementwise(self._compute_quantiles, q, "q")

    def prob(self, **threshold: Unpack[Threshold]) -> float:
        """Return the probability `above`, `at_least`, `below` or `at_most` one bound, or two."""
        bounds = require_bounds(parse_bounds(threshold, validation.check_number))
        return float(self._batch.compute_probability(bounds)[0])

    def median(self) -> float:
        """Return the 50% quantile."""
        return float(self.ppf(0.5))

    def interval(self, level: float = DEFAULT_LEVEL) -> Interval:
        """Return the equal-tailed interval with probability `level`."""
        levels = get_equal_tailed_levels(validation.check_level(level))
        return Interval(*self._compute_quantiles(levels).tolist())

    def __repr__(self) -> str:
        arm = self._arm._abbreviate_text(_MAX_REPR_LENGTH)
        baseline = self._baseline._abbreviate_text(_MAX_REPR_LENGTH)
        return f"<Contrast: {self._kind} of {arm} against {baseline}>"

    @cached_property
    def _batch(self) -> ContrastBatch:
        return ContrastBatch([self._arm], [self._baseline], self._kind)

    def _compute_cdf(self, values: Floats) -> Floats:
        cdf: Floats = self._batch.compute_tails(values)[0, 0]
        return cdf

    def _compute_sf(self, values: Floats) -> Floats:
        sf: Floats = self._batch.compute_tails(values)[1, 0]
        return sf

    @ignore_float_errors
    def _compute_quantiles(self, levels: Floats) -> Floats:
        levels = validation.check_probabilities(levels, "q")
        minimum, maximum = self._compute_support()
        quantiles: Floats = np.where(levels > 0, maximum, minimum)
        interior_indices = (levels % 1).nonzero()[0]
        quantiles[interior_indices] = self._batch.compute_quantiles(levels[interior_indices])[0]
        return quantiles

    def _compute_support(self) -> Floats:
        """Return the minimum and the maximum of the contrast."""
        transform = _TRANSFORMS[self._kind]
        arm_ends, baseline_ends = self._arm._batch.support(), self._baseline._batch.support()
        arm_shifts = transform_rates(Rate.from_probability(arm_ends), transform.scale)
        baseline_shifts = transform_rates(Rate.from_probability(baseline_ends), transform.scale)
        shifts: Floats = arm_shifts - baseline_shifts[::-1]
        is_undefined: Bools = np.isnan(shifts)
        if is_undefined.any():
            # ∞ − ∞: one rate is certainly at an infinite end of the scale, and the other may be.
            can_tie = self._arm.pmf(arm_ends) * self._baseline.pmf(arm_ends) > 0
            limits: Floats = np.where(can_tie, 0.0, [np.inf, -np.inf])
            shifts = np.where(is_undefined, limits, shifts)
        return transform.from_shift(shifts)


class ContrastBatch:
    """The contrast of each of `arms` with the element of `baselines` at the same index.

    Pairs that have the same point masses are integrated in one call of the engine.
    """

    def __init__(
        self, arms: Sequence[Distribution], baselines: Sequence[Distribution], kind: ContrastKind
    ) -> None:
        self.kind = kind
        self._arms, self._baselines = arms, baselines

    def to_kind(self, kind: ContrastKind) -> ContrastBatch:
        """Return another contrast of the same pairs, which shares this one's cached integrals."""
        if kind == self.kind:
            return self
        batch = copy.copy(self)
        batch.kind = kind
        return batch

    @ignore_float_errors
    def compute_tails(self, values: Floats, *, inclusive: bool = True) -> Floats:
        """Return P(X ≤ v) and P(X > v) for each v in `values`, with shape (2, pairs, values).

        Without `inclusive`, they are P(X < v) and P(X ≥ v).
        """
        transform = _TRANSFORMS[self.kind]
        min_value = transform.min_value
        limits: Floats = np.empty((2, len(values)))  # the tails of values that are out of range
        limits[0], limits[1] = values > min_value, values <= min_value
        tails: Floats = limits[:, None].repeat(len(self._arms), axis=1)
        is_in_range: Bools = np.isfinite(values) & (values >= min_value)
        value_indices = is_in_range.nonzero()[0]
        shifts = transform.to_shift(values[value_indices])
        for pair_indices, pairs, tiled_shifts in self._broadcast_pairs(shifts):
            result = compute_contrast_cdf(pairs, transform.scale, tiled_shifts, inclusive=inclusive)
            shape = 2, len(pair_indices), -1
            tails[:, pair_indices[:, None], value_indices] = np.reshape(result[:2], shape)
        return tails

    def compute_probability(self, bounds: Bounds) -> Floats:
        """Return each pair's probability of a contrast within `bounds`."""
        lower, upper = np.array([bounds.lower]), np.array([bounds.upper])
        lower_cdf, lower_sf = self.compute_tails(lower, inclusive=not bounds.includes_lower)
        upper_cdf, upper_sf = self.compute_tails(upper, inclusive=bounds.includes_upper)
        # Subtract the smaller pair of tails, which loses less precision.
        prob: Floats = np.where(upper_cdf < lower_sf, upper_cdf - lower_cdf, lower_sf - upper_sf)
        prob = prob[:, 0]
        return np.maximum(prob, 0.0)

    @ignore_float_errors
    def compute_quantiles(self, levels: Floats) -> Floats:
        """Return the quantiles at 0 < `levels` < 1, with shape (pairs, levels)."""
        _check_quantile_work([*self._arms, *self._baselines])
        transform = _TRANSFORMS[self.kind]
        shifts = np.empty((len(self._arms), len(levels)))
        for pair_indices, pairs, tiled_levels in self._broadcast_pairs(levels):
            quantiles = compute_contrast_quantiles(pairs, transform.scale, tiled_levels)
            shifts[pair_indices] = quantiles.reshape(len(pair_indices), -1)
        return transform.from_shift(shifts)

    @cached_property
    def _pair_groups(self) -> list[tuple[Ints, ArmPairs]]:
        """The indices of each group of pairs with the same structure, and the engine's input."""
        indices_by_structure: dict[tuple[object, object], list[int]] = {}
        for index, (arm, baseline) in enumerate(zip(self._arms, self._baselines, strict=True)):
            key = _get_structure_key(arm), _get_structure_key(baseline)
            indices_by_structure.setdefault(key, []).append(index)
        groups = []
        for (arm_key, baseline_key), indices in indices_by_structure.items():
            arms = [self._arms[index] for index in indices]
            baselines = [self._baselines[index] for index in indices]
            if arm_key == baseline_key:  # one batch integrates both the arms and the baselines
                batch, rows = _stack_distributions([*arms, *baselines])
                pairs = ArmPairs(batch, batch, *np.split(rows, 2))
            else:
                arm_batch, arm_rows = _stack_distributions(arms)
                baseline_batch, baseline_rows = _stack_distributions(baselines)
                pairs = ArmPairs(arm_batch, baseline_batch, arm_rows, baseline_rows)
            groups.append((np.array(indices), pairs))
        return groups

    def _broadcast_pairs(self, values: Floats) -> Iterator[tuple[Ints, ArmPairs, Floats]]:
        """Yield each group's pair indices, and the flat product of its pairs and `values`."""
        if not len(values):
            return
        for pair_indices, pairs in self._pair_groups:
            repeated_indices = np.arange(len(pair_indices)).repeat(len(values))
            yield pair_indices, pairs.take(repeated_indices), np.tile(values, len(pair_indices))


def _get_structure_key(distribution: Distribution) -> tuple[bytes, bool]:
    """Return what distributions in one batch must share: the points, and whether that is all."""
    measure = distribution._measure
    return measure.points.tobytes(), not measure.count_pieces()


def _check_quantile_work(distributions: Sequence[Distribution]) -> None:
    """Raise `InputError` if the quantiles for `distributions` would exceed the work budget.

    Counting the pieces computes them, so this raises at the first partial sum over a limit.
    """
    task, advice = "Contrast quantiles", "Use a coarser prior or fewer arms."
    piece_count = overlap_count = 0
    for distribution in distributions:
        cost = distribution._measure.estimate_integration_cost()
        piece_count += cost
        overlap_count += min(cost, int(distribution._measure.count_overlaps().max()))
        check_work(
            task, piece_count, "or more density pieces", unit_cost=_PIECE_COST, advice=advice
        )
        check_work(
            task, overlap_count, "or more components", unit_cost=_OVERLAP_COST, advice=advice
        )


def _stack_distributions(distributions: Sequence[Distribution]) -> tuple[DistributionRows, Ints]:
    """Return one batch for `distributions`, which have the same points, and each one's row."""
    measure_by_id = {id(distribution): distribution._measure for distribution in distributions}
    row_by_id = {key: row for row, key in enumerate(measure_by_id)}
    batch: DistributionRows
    if len(row_by_id) == 1:
        batch = distributions[0]._batch
    else:
        batch = DistributionRows.from_measures(list(measure_by_id.values()))
    return batch, np.array([row_by_id[id(distribution)] for distribution in distributions])
