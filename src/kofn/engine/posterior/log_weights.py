"""The posterior weights of a prior's components, in decimal arithmetic where floats cancel."""

from collections.abc import Sequence
from decimal import Context, Decimal, localcontext

import numpy as np

from kofn.core.errors import AccuracyError
from kofn.engine.posterior.measure import Measure
from kofn.engine.posterior.pieces import Pieces
from kofn.numerics.arrays import Bools, Floats, Ints
from kofn.numerics.rates import Rate
from kofn.numerics.special import log_relative_likelihood

DECIMAL_CONTEXT = Context(prec=40, traps=[])
"""A logarithm of 1e13 needs 25 digits to be accurate to 1e-12."""

_MAX_FLOAT_LOG = 3e4  # a logarithm of this magnitude has a rounding error near 1e-11
# A component's depth is how far its log weight is below the largest in its row.
_MAX_DEPTH_FOR_MEAN = 20.0  # a component of greater depth can't affect nine digits of a mean
_MAX_DEPTH_FOR_TAIL = 260.0  # one of greater depth can't affect a tail probability of 1e-100
_MAX_PRIOR_LOG_FOR_MEAN = 4e6  # a log weight of this magnitude is rounded by about 1e-9
_MAX_PRIOR_LOG_FOR_TAIL = 4e8  # a log weight of this magnitude is rounded by about 1e-7


class LogWeights:
    """The log of prior × likelihood for each sample and each component of the prior.

    The components are the pieces, each evaluated at its posterior peak, and then the points. The
    likelihood is p^k·q^m over its maximum. Data that are far from every component make all the
    logs huge, so that their differences lose digits. Those rows are recomputed as decimals.
    """

    relative: Floats
    """Shape (sample, component). Each log weight minus its row's `maximum`."""
    maximum: Floats
    """Shape (sample,). The largest log weight."""

    def __init__(self, prior: Measure, peaks: Pieces | None, k: Floats, m: Floats) -> None:
        """Weight the components of `prior`.

        Args:
            prior: The prior.
            peaks: The result of `Pieces.multiply_by_likelihood` for every sample and piece,
                flattened in that order. None if the prior has no pieces.
            k: The successes of each sample.
            m: The failures of each sample.
        """
        self._prior, self._counts = prior, (k, m)
        self._piece_count = piece_count = prior.count_pieces()
        self._exact_log_cache: dict[tuple[int, float, float], tuple[Decimal, Decimal, Decimal]] = {}
        # The log prior, p and q, each as (sample, component).
        table: Floats = np.empty((3, len(k), piece_count + len(prior.points)))
        if len(prior.points):
            at_points: Floats = np.array([prior.log_weights, *Rate.from_probability(prior.points)])
            table[:, :, piece_count:] = at_points[:, None]
        if peaks:
            at_peaks: Floats = np.array([peaks.log_at_anchor, *peaks.anchor])
            table[:, :, :piece_count] = at_peaks.reshape(3, len(k), piece_count)
        self._rates = Rate(table[1], table[2])
        self.relative = table[0] + log_relative_likelihood(k[:, None], m[:, None], self._rates)
        self.maximum = self.relative.max(axis=1)
        self.relative -= self.maximum[:, None]
        if table.shape[2] > 1 and self.maximum.min() < -_MAX_FLOAT_LOG:
            self._recompute_as_decimals()

    def check_rounding(self) -> None:
        """Raise `AccuracyError` if the result depends on a prior weight with too few digits.

        A log weight is a float, so its absolute error is 1e-16 of its magnitude. That matters if
        the data make a component with a tiny prior weight comparable to another. A fitted density
        is exempt, since the values of the user's function are taken as exact.
        """
        pieces = self._prior.pieces
        log_priors: Floats = np.append(
            pieces.log_at_anchor if pieces else [], self._prior.log_weights
        )
        if len(log_priors) == 1 or log_priors.min() > -_MAX_PRIOR_LOG_FOR_MEAN:
            return
        if pieces and pieces.is_fitted():
            return
        for max_depth, max_magnitude in (
            (_MAX_DEPTH_FOR_MEAN, _MAX_PRIOR_LOG_FOR_MEAN),
            (_MAX_DEPTH_FOR_TAIL, _MAX_PRIOR_LOG_FOR_TAIL),
        ):
            is_significant: Bools = self.relative > -max_depth
            is_rounded: Bools = is_significant & (log_priors < -max_magnitude)
            has_several: Bools = is_significant.sum(axis=1) > 1
            if (has_several & is_rounded.any(axis=1)).any():
                raise AccuracyError(
                    "accuracy-not-reached",
                    "The posterior depends on a prior component whose log weight is below "
                    f"{-max_magnitude:g}, which a float can't hold to nine digits. If the prior is "
                    "an earlier posterior, add its counts to the new ones. If it is truncated, "
                    "move the bounds nearer to its components.",
                    values=[-max_magnitude],
                )

    def compute_exact_log_weight(self, row: int, component: int) -> Decimal:
        """Return log prior + k·log p + m·log q for one component, as a decimal.

        Unlike `relative` and `maximum`, it is not divided by the likelihood's maximum.
        """
        key = component, float(self._rates.p[row, component]), float(self._rates.q[row, component])
        with localcontext(DECIMAL_CONTEXT):
            if key not in self._exact_log_cache:  # points and bounds recur in every row
                self._exact_log_cache[key] = self._compute_exact_logs(*key)
            log_weight, *log_p_and_q = self._exact_log_cache[key]
            for counts, log_rate in zip(self._counts, log_p_and_q, strict=True):
                if count := Decimal(counts[row]):  # 0·log 0 is 0
                    log_weight += count * log_rate
            return log_weight

    def _recompute_as_decimals(self) -> None:
        """Correct `relative` in rows where several significant components have huge logs."""
        is_significant: Bools = self.relative > -_MAX_DEPTH_FOR_TAIL
        has_several: Bools = is_significant.sum(axis=1) > 1
        rows: Ints = ((self.maximum < -_MAX_FLOAT_LOG) & has_several).nonzero()[0]
        for row in rows:
            components = is_significant[row].nonzero()[0].tolist()
            exact_logs = [self.compute_exact_log_weight(row, component) for component in components]
            self.relative[row, components] = subtract_maximum(exact_logs)

    def _compute_exact_logs(
        self, component: int, p: float, q: float
    ) -> tuple[Decimal, Decimal, Decimal]:
        """Return the log of the component's prior density or mass at p, log p and log q."""
        rate, pieces = Rate(np.array([p]), np.array([q])), self._prior.pieces
        if pieces and component < self._piece_count:
            log_prior = pieces.take(np.array([component])).compute_exact_log_density(rate)
        else:
            log_prior = Decimal(self._prior.log_weights[component - self._piece_count])
        exact_p, exact_q = rate.to_decimals()
        return log_prior, exact_p.ln(), exact_q.ln()


def subtract_maximum(logs: Sequence[Decimal]) -> Floats:
    """Return `logs` minus their maximum, as floats, which hold the small differences accurately."""
    maximum = max(logs)
    return np.array([float(DECIMAL_CONTEXT.subtract(log, maximum)) for log in logs])
