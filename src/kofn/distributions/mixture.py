"""Mixtures of any distributions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, override

import numpy as np
from numpy.typing import ArrayLike

from kofn.core import validation
from kofn.core.frozen import set_fields
from kofn.distributions import limits
from kofn.distributions.base import Distribution, Updated
from kofn.distributions.bayes_table import BayesRows, compute_component_rows
from kofn.distributions.likelihood import Likelihood
from kofn.distributions.prior_spec import convert_prior_spec
from kofn.distributions.serialization import format_truncation, format_weighted_sum
from kofn.distributions.weights import (
    check_replace_preserves_weights,
    has_underflow,
    normalise_weights,
)
from kofn.engine.posterior.batch import update_component_log_weights
from kofn.engine.posterior.measure import Measure
from kofn.numerics.arrays import Floats
from kofn.numerics.special import normalise_log_weights


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Mixture(Distribution):
    """A weighted sum of distributions. Point masses and smooth parts can be mixed.

    Attributes:
        components: The distributions. Each may be given as anything that `prior` takes.
        weights: Their probabilities. Relative weights are normalised, and are equal by default.

    >>> fair_or_biased = Mixture(["point(0.5)", "uniform"])
    >>> fair_or_biased.update(20, 60).distribution.weights.round(4).tolist()
    [0.1815, 0.8185]
    """

    components: tuple[Distribution, ...]
    weights: Floats
    _log_weights: Floats = field(init=False)  # finite even where `weights` underflow to 0

    def __init__(self, components: Iterable[object], weights: ArrayLike | None = None) -> None:
        is_collection = isinstance(components, Iterable) and not isinstance(components, str)
        if not is_collection or not (specs := list(components)):
            raise validation.make_type_error("components", "a non-empty list of priors", components)
        limits.check_component_count(len(specs))
        weights, log_weights = normalise_weights(weights, len(specs), "components")
        distributions = tuple(convert_prior_spec(spec, Mixture) for spec in specs)
        set_fields(
            self,
            components=distributions,
            weights=weights,
            _log_weights=log_weights,
            _provenance=self._provenance.merge(*(part._provenance for part in distributions)),
        )
        self._check_limits()

    def __replace__(self, /, **changes: Any) -> Mixture:
        if not changes:
            return self
        check_replace_preserves_weights(self._log_weights, changes)
        arguments: dict[str, Any] = {"components": self.components, "weights": self.weights}
        return Mixture(**arguments | changes)

    @staticmethod
    def _from_log_weights(components: Sequence[Distribution], log_weights: Floats) -> Mixture:
        """Create a mixture of validated `components` from relative weights that may underflow."""
        log_weights = normalise_log_weights(log_weights)[0]
        mixture = object.__new__(Mixture)
        weights = np.exp(log_weights)
        set_fields(mixture, components=tuple(components), weights=weights, _log_weights=log_weights)
        return mixture

    def _check_limits(self) -> None:
        """Raise `InputError` if the components together exceed the size or work limits."""
        measures = [component._measure for component in self.components]
        piece_count = sum(measure.count_pieces() for measure in measures)
        point_count = sum(len(measure.points) for measure in measures)
        limits.check_mixture_size(piece_count, point_count)
        # Fewer parts can't exceed the work budget, so their measure is not built yet.
        if max(piece_count, point_count) > limits.MAX_COMPONENTS:
            limits.check_mixture_work(self._measure, point_count)

    @cached_property
    @override
    def _measure(self) -> Measure:
        measures = [component._measure for component in self.components]
        return Measure.from_mixture(measures, self._log_weights)

    @override
    def _format_prior_text(self) -> str:
        return format_weighted_sum(self.weights, map(str, self.components))

    @override
    def _condition(self, k: float, n: float) -> Mixture:
        measures = [component._measure for component in self.components]
        # A component under which the data are impossible keeps its index, with a weight of 0.
        components = [
            component._simplify()._condition(k, n) if measure.allows_counts(k, n - k) else component
            for component, measure in zip(self.components, measures, strict=True)
        ]
        log_weights = update_component_log_weights(measures, self._log_weights, k, n - k)
        posterior = self._from_log_weights(components, log_weights)
        if has_underflow(posterior._log_weights):
            return posterior._with_origin(Updated(self, k, n))
        return posterior

    @override
    def _restrict(self, lower: float, upper: float) -> Mixture:
        measures = [component._measure.restrict(lower, upper) for component in self.components]
        log_weights = update_component_log_weights(measures, self._log_weights)
        (indices,) = (log_weights > -np.inf).nonzero()
        components = [self.components[index]._restrict(lower, upper) for index in indices]
        truncated = self._from_log_weights(components, log_weights[indices])
        return truncated._with_prior_text(format_truncation(self, lower, upper))

    @override
    def _generate_draws(self, count: int, generator: np.random.Generator) -> Floats:
        draw_counts = generator.multinomial(count, self.weights).tolist()
        draws = [
            component.rvs(draw_count, rng=generator)
            for component, draw_count in zip(self.components, draw_counts, strict=True)
        ]
        return generator.permutation(np.concatenate(draws))

    @override
    def _get_part_weights(self) -> Floats:
        return self.weights

    @override
    def _compute_bayes_rows(self, likelihood: Likelihood) -> BayesRows:
        return compute_component_rows(self.components, self.weights, self._log_weights, likelihood)
