"""The posteriors of one prior under many samples. A single distribution is a batch of one."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from kofn.engine.posterior.beta import make_beta_densities
from kofn.engine.posterior.log_weights import DECIMAL_CONTEXT, LogWeights, subtract_maximum
from kofn.engine.posterior.measure import Measure
from kofn.engine.posterior.rows import DistributionRows
from kofn.engine.posterior.smooth import SmoothDensities
from kofn.numerics.arrays import Floats, Ints, ignore_float_errors
from kofn.numerics.special import log_beta_binomial, log_binomial_peak, normalise_log_weights

_ZERO_COUNTS = np.zeros(1)


class Batch(DistributionRows):
    """The normalised products prior × p^k·q^m, with one row for each sample (k, m)."""

    @ignore_float_errors
    def __init__(
        self,
        prior: Measure,
        k: Floats = _ZERO_COUNTS,
        m: Floats = _ZERO_COUNTS,
        *,
        strict: bool = True,
    ) -> None:
        """Update `prior` with each sample, and integrate the results.

        Args:
            prior: The prior, which need not be normalised.
            k: The successes of each sample. Every sample must satisfy `prior.allows_counts`.
            m: The failures of each sample.
            strict: Whether to run `LogWeights.check_rounding`. Without it, the components may have
                inaccurate weights in rows whose evidence is nearly 0.

        Raises:
            AccuracyError: If a row depends on a rounded prior weight or on a poorly fitted density.
        """
        self._beta_shapes, self._counts = prior.beta_shapes, (k, m)
        if self._beta_shapes:  # conjugate, with no components to weight
            a, b = self._beta_shapes
            super().__init__(make_beta_densities(a + k, b + m))
            return
        piece_count, pieces, smooth = prior.count_pieces(), None, None
        if prior.pieces:
            flat_index: Ints = np.arange(len(k) * piece_count)
            row, piece = np.divmod(flat_index, piece_count)
            pieces = prior.pieces.take(piece).multiply_by_likelihood(k[row], m[row])
        self._joint = LogWeights(prior, pieces, k, m)
        if strict:
            self._joint.check_rounding()
        piece_logs: Floats = self._joint.relative[:, :piece_count]
        point_logs: Floats = self._joint.relative[:, piece_count:]
        if pieces:
            smooth = SmoothDensities(pieces._replace(log_at_anchor=piece_logs.ravel()), row)
            smooth.check_fit_error()
        smooth_logs: Floats = smooth.log_mass if smooth else np.full(len(k), -np.inf)
        log_weights: Floats = np.concatenate([point_logs, smooth_logs[:, None]], axis=1)
        super().__init__(smooth, prior, log_weights)

    @ignore_float_errors
    def compute_log_evidence(self) -> Floats:
        """Return each row's log ∫ C(k + m, k)·p^k·q^m d(prior): with no data, the log mass."""
        if self._beta_shapes:
            shapes: Floats = np.array(self._beta_shapes)[:, None]
            return log_beta_binomial(*self._counts, *shapes)
        maximum = self._joint.maximum
        log_mass: Floats = np.where(maximum > -np.inf, maximum + self._log_total, maximum)
        return log_mass + log_binomial_peak(*self._counts)

    @ignore_float_errors
    def compute_exact_log_mass(self, log_scale: float) -> Decimal:
        """Return log_scale + log ∫ p^k·q^m d(prior) for the first row, as a decimal.

        The prior must have no `beta_shapes`.
        """
        largest_component = int(self._joint.relative[0].argmax())
        largest_log_weight = self._joint.compute_exact_log_weight(0, largest_component)
        return DECIMAL_CONTEXT.add(largest_log_weight, Decimal(self._log_total[0] + log_scale))


@ignore_float_errors
def update_component_log_weights(
    components: Sequence[Measure], log_weights: Floats, k: float = 0, m: float = 0
) -> Floats:
    """Return a mixture's normalised log weights after k successes and m failures.

    Each weight is multiplied by ∫ p^k·q^m d(component). With no data that is the component's mass,
    which reweights truncated components. The logs can be too large to subtract as floats, so they
    are subtracted as decimals.
    """
    counts: Floats = np.array([[k], [m]], dtype=np.float64)

    def compute_log_mass(component: Measure, log_weight: float) -> Decimal:
        if not component.allows_counts(k, m):
            return Decimal("-inf")
        without_beta_shapes = Measure(component.pieces, component.points, component.log_weights)
        return Batch(without_beta_shapes, *counts).compute_exact_log_mass(log_weight)

    log_masses = list(map(compute_log_mass, components, log_weights, strict=True))
    return normalise_log_weights(subtract_maximum(log_masses))[0]
