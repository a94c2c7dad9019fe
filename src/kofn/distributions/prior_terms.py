"""Terms of prior text, and sums of them.

A normal curve has mass outside [0, 1], so a sum that holds one has two readings: add the curves and
then truncate once, or truncate each curve and then mix. A term tracks both.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from kofn.core.errors import InputError
from kofn.distributions.base import Distribution
from kofn.distributions.normal import TruncNormal
from kofn.distributions.serialization import format_call, format_truncation, format_weighted_sum
from kofn.distributions.weights import normalise_weights
from kofn.numerics.arrays import Floats
from kofn.numerics.special import normalise_log_weights

_LOG_WEIGHT_TOLERANCE = 1e-9  # readings whose log weights are this close are the same


class MixtureClass(Protocol):
    """The two constructors of `Mixture`, which itself parses prior text and can't be imported."""

    def __call__(self, components: Sequence[Distribution], weights: Floats, /) -> Distribution:
        """Validate the arguments, and create a mixture."""

    def _from_log_weights(
        self, components: Sequence[Distribution], log_weights: Floats, /
    ) -> Distribution: ...


class Term(NamedTuple):
    """A parsed part of prior text, which may not have been truncated to [0, 1] yet.

    Attributes:
        truncated_sum: The reading that adds the curves, and then truncates.
        sum_of_truncated: The reading that truncates each curve, and then mixes.
        log_mass: The log of the term's mass within [0, 1].
        untruncated_text: The term's prior text if it holds a `normal`, and otherwise "".
        is_normal_sum: Whether the term is a sum that holds a `normal`.
        is_ambiguous: Whether the two readings differ.
    """

    truncated_sum: Distribution
    sum_of_truncated: Distribution
    log_mass: float = 0.0
    untruncated_text: str = ""
    is_normal_sum: bool = False
    is_ambiguous: bool = False

    @classmethod
    def from_distribution(cls, distribution: Distribution) -> Self:
        """Create the term of a distribution, which has no mass outside [0, 1]."""
        return cls(distribution, distribution)

    @classmethod
    def from_normal(cls, mu: float, sigma: float) -> Self:
        """Create the term of an untruncated normal curve."""
        normal = TruncNormal(mu, sigma)
        log_mass = float(normal._batch.compute_log_evidence()[0])
        return cls(normal, normal, log_mass, format_call("normal", normal.mu, normal.sigma))

    def to_distribution(self) -> Distribution:
        """Return the term truncated to [0, 1], or raise `InputError` if its readings differ.

        The error's values are the prior texts of the two readings.
        """
        if self.is_ambiguous:
            readings = format_truncation(self.untruncated_text, 0, 1), str(self.sum_of_truncated)
            raise InputError(
                "ambiguous-normal-sum",
                "A normal curve has mass outside 0 to 1, so this sum has two readings.\n"
                "To add the curves and then truncate once, as grid code does:\n"
                f"  {readings[0]}\n"
                "To truncate each curve and then mix, so that the weights are probabilities:\n"
                f"  {readings[1]}",
                values=readings,
            )
        return self.sum_of_truncated

    def truncate(self, lower: float, upper: float) -> Distribution:
        """Evaluate `truncate(term, lower, upper)`, which selects the reading that adds first."""
        distribution = self.truncated_sum
        if not self.is_normal_sum:
            return distribution.truncate(lower, upper)
        if (lower, upper) != (0, 1):
            distribution = distribution.truncate(lower, upper)
        return distribution._with_prior_text(format_truncation(self.untruncated_text, lower, upper))


def add_terms(weights: Floats, terms: Sequence[Term], mixture_class: MixtureClass) -> Term:
    """Return the sum of `terms`, with one of the relative `weights` for each."""
    sum_of_truncated = mixture_class([term.sum_of_truncated for term in terms], weights)
    if not any(term.untruncated_text for term in terms):
        return Term.from_distribution(sum_of_truncated)
    _, log_weights = normalise_weights(weights, len(terms), "components")
    # When the sum is truncated as a whole, each term loses the weight that lies outside [0, 1].
    log_masses = [term.log_mass for term in terms]
    inside_log_weights, log_mass = normalise_log_weights(log_weights + log_masses)
    components = [term.truncated_sum for term in terms]
    has_weight = log_weights > -math.inf
    shifts: Floats = np.abs(inside_log_weights[has_weight] - log_weights[has_weight])
    has_same_weights = bool((shifts <= _LOG_WEIGHT_TOLERANCE).all())
    texts = (term.untruncated_text or str(term.sum_of_truncated) for term in terms)
    return Term(
        mixture_class._from_log_weights(components, inside_log_weights),
        sum_of_truncated,
        float(log_mass),
        format_weighted_sum(weights, texts),
        is_normal_sum=True,
        is_ambiguous=not has_same_weights or any(term.is_ambiguous for term in terms),
    )
