"""`shrink`: partial pooling of many groups under a hierarchical Beta-binomial model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from kofn.aggregation.counts import (
    Counts,
    enforce_rate_checks,
    get_effective_counts,
    require_counts,
)
from kofn.core import validation
from kofn.core.errors import InputError
from kofn.core.frozen import set_fields
from kofn.core.intervals import Interval, get_equal_tailed_levels
from kofn.core.messages import Option
from kofn.core.provenance import Provenance
from kofn.distributions.base import Distribution
from kofn.distributions.beta import Beta
from kofn.distributions.mixture import Mixture
from kofn.engine.hierarchical.groups import summarise_groups
from kofn.engine.hierarchical.hyperposterior import Hyperposterior, fit_hyperposterior
from kofn.engine.hierarchical.likelihood import GroupCounts
from kofn.engine.hierarchical.population import fit_population_mixture
from kofn.engine.summary_options import DEFAULT_LEVEL, SummaryOptions, Threshold
from kofn.inference.group_table import GroupTable
from kofn.numerics.repeats import find_distinct_counts

_MIN_SPREAD_SCALE = 1e-4  # all groups then have practically one rate
_MAX_SPREAD_SCALE = 100.0  # all groups then have rates of practically 0 or 1
_POPULATION_DIGITS = 4  # rounding to these moves the population by under a thousandth of its sd


def shrink(
    counts: Counts,
    *,
    spread: float = 1.0,
    level: float = DEFAULT_LEVEL,
    certainty: float | None = None,
    **threshold: Unpack[Threshold],
) -> Shrinkage:
    """Estimate each group's rate, given that all come from one unknown Beta(a, b) population.

    The population's mean has a uniform prior. It and the spread are integrated out: means and sds
    are accurate to 0.001 sd, and quantiles to 0.01 sd.

    Args:
        counts: Two or more groups.
        spread: The scale of the half-normal prior on √(1/a + 1/b), which is about the sd of the
            groups' log odds.
        level: The probability within each interval.
        certainty: Adds a `verdict` on the threshold, as in `estimate`.
        **threshold: Bounds on the rate. They add the column `prob`.

    >>> result = shrink(Counts([0, 3, 4, 9, 5], 20))
    >>> result["mean"].round(2).tolist()
    [0.07, 0.17, 0.21, 0.38, 0.24]
    """
    counts = enforce_rate_checks(require_counts(counts))
    options = SummaryOptions.from_keywords(level, False, threshold, certainty)
    if len(counts) < 2:
        raise InputError(
            "too-few-groups",
            t"Shrinkage needs 2 or more groups, not {len(counts)}. Check {Option('by')}, or use "
            t"estimate for one group.",
            values=[len(counts)],
        )
    prior_scale = _check_spread_scale(spread)
    successes, failures, distinct_index = find_distinct_counts(*get_effective_counts(counts))
    multiplicity = np.bincount(distinct_index).astype(np.float64)
    hyperposterior = fit_hyperposterior(GroupCounts(successes, failures, multiplicity), prior_scale)
    summaries = summarise_groups(hyperposterior, successes, failures, options)
    results = {name: values[distinct_index] for name, values in summaries.items()}
    return Shrinkage(counts, results, options, Spread(hyperposterior, prior_scale))


@dataclass(frozen=True, eq=False, repr=False)
class Spread:
    """The posterior of √(1/a + 1/b), which is about the sd of the groups' log odds.

    >>> round(shrink(Counts([0, 3, 4, 9, 5], 20)).spread.median(), 2)
    0.91
    """

    _hyperposterior: Hyperposterior
    _prior_scale: float

    def median(self) -> float:
        """Return the 50% quantile."""
        return float(self._hyperposterior.compute_spread_quantiles(np.array([0.5]))[0])

    def interval(self, level: float = DEFAULT_LEVEL) -> Interval:
        """Return the equal-tailed interval with probability `level`."""
        levels = get_equal_tailed_levels(validation.check_level(level))
        return Interval(*self._hyperposterior.compute_spread_quantiles(levels).tolist())

    def __repr__(self) -> str:
        lower, upper = self.interval()
        return f"<Spread: median {self.median():.3g}, 95% interval {lower:.3g} to {upper:.3g}>"


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Shrinkage(GroupTable):
    """The result of `shrink`: a `Table` with a row for each group.

    Attributes:
        spread: The posterior of how much the groups' rates differ.
    """

    spread: Spread

    def __init__(
        self,
        counts: Counts,
        results: Mapping[str, NDArray[Any]],
        options: SummaryOptions,
        spread: Spread,
    ) -> None:
        super().__init__(counts, results, options)
        set_fields(self, spread=spread)

    @cached_property
    def population(self) -> Distribution:
        """The distribution of a new group's rate, rounded so that its text can be pasted."""
        weights, a_values, b_values = fit_population_mixture(self.spread._hyperposterior)
        components = [_make_rounded_beta(a, b) for a, b in zip(a_values, b_values, strict=True)]
        provenance = Provenance(self._provenance.files)
        if len(components) == 1:
            return components[0]._with_provenance(provenance)
        rounded_weights = [_round_significant(weight, _POPULATION_DIGITS) for weight in weights]
        largest = int(weights.argmax())  # absorbs the rounding error, so that the sum is 1
        rounded_weights[largest] = round(
            rounded_weights[largest] + 1 - math.fsum(rounded_weights), 15
        )
        return Mixture(components, rounded_weights)._with_provenance(provenance)


def _check_spread_scale(spread: object) -> float:
    scale = validation.check_positive(spread, "spread")
    if not _MIN_SPREAD_SCALE <= scale <= _MAX_SPREAD_SCALE:
        expected = f"from {_MIN_SPREAD_SCALE:g} to {_MAX_SPREAD_SCALE:g}"
        advice = " It is about the sd of the groups' log odds, so 0.25 to 2 are typical."
        raise validation.make_range_error("spread", expected, scale, advice)
    return scale


def _make_rounded_beta(a: float, b: float) -> Beta:
    """Create Beta(a, b) with rounded shapes. A narrower distribution keeps more digits."""
    digits = _POPULATION_DIGITS + max(round(0.5 * math.log10(min(a, b))), 0)
    return Beta(_round_significant(a, digits), _round_significant(b, digits))


def _round_significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
