"""Unimodal pieces of smooth density, held as parallel arrays."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kofn.engine.posterior.factors import Factor, PolynomialKernel
from kofn.numerics.arrays import Bools, Floats, Ints
from kofn.numerics.rates import MAX_LOGIT, Rate
from kofn.numerics.roots import find_roots
from kofn.numerics.special import log_beta_peak

# The distance from the peak, in sds, at which the last Newton step starts. An anchor only needs to
# be near the peak.
_PEAK_RESIDUAL = 0.3
_PEAK_STEP_TOLERANCE = 1e-25  # in log odds; so small that only the residual ends the search
_MAX_PEAK_LOGIT = 640.0  # leaves a margin below MAX_LOGIT for the peak's own width
# Added to the prior's precision, so that with a flat prior and no data the guessed peak is the
# anchor.
_MIN_PRIOR_PRECISION = 1e-9
_MIN_CURVATURE = 1e-200  # replaces a zero or negative curvature


class Pieces(NamedTuple):
    """Densities of the log odds, each proportional to p^a·q^b·∏factors on [lower, upper].

    Since dp = p·q·d(log odds), a piece with no factors is Beta(a, b). A piece is stored as its log
    density at an `anchor`, and is evaluated as a ratio to that. With the anchor at the peak, the
    logs of the relevant ratios are small, however many or unlikely the data are.

    Every array has shape (piece,).
    """

    lower: Rate
    upper: Rate
    anchor: Rate
    log_at_anchor: Floats
    a: Floats
    b: Floats
    factors: tuple[Factor, ...]
    """At most one of each type."""

    @classmethod
    def from_anchors(
        cls,
        anchor: Rate,
        log_density: Floats,
        *,
        a: ArrayLike = 1.0,
        b: ArrayLike = 1.0,
        lower: ArrayLike = 0.0,
        upper: ArrayLike = 1.0,
        factor: Factor | None = None,
    ) -> Pieces:
        """Create pieces with the given `log_density` at `anchor`, broadcasting scalar arguments.

        `lower` and `upper` are in p. The defaults give pieces that are uniform in p on [0, 1].
        """
        columns: Floats = np.empty((4, len(log_density)))
        columns[0], columns[1], columns[2], columns[3] = lower, upper, a, b
        bounds = Rate.from_probability(columns[0]), Rate.from_probability(columns[1])
        factors = (factor,) if factor else ()
        return cls(*bounds, anchor, log_density, columns[2], columns[3], factors)

    @classmethod
    def concatenate(cls, parts: Sequence[Pieces]) -> Pieces:
        """Concatenate `parts`. A piece that lacks another's type of factor gets the constant 1."""
        table: Floats = np.concatenate([part._get_arrays() for part in parts], axis=1)
        factors: dict[type[Factor], Factor] = {}
        start = 0
        for part in parts:
            stop = start + len(part.log_at_anchor)
            for factor in part.factors:
                factor_type = type(factor)
                if factor_type not in factors:
                    shape = len(factor.parameters), table.shape[1]
                    factors[factor_type] = factor_type(np.zeros(shape))
                factors[factor_type].parameters[:, start:stop] = factor.parameters
            start = stop
        lower, upper, anchor = Rate(*table[:2]), Rate(*table[2:4]), Rate(*table[4:6])
        return cls(lower, upper, anchor, table[6], table[7], table[8], tuple(factors.values()))

    def is_fitted(self) -> bool:
        """Return whether any piece was fitted to a user's function."""
        return any(isinstance(factor, PolynomialKernel) for factor in self.factors)

    def is_bounded(self) -> bool:
        """Return whether any piece has a bound inside (0, 1), where its density may jump."""
        return bool(np.count_nonzero(self.lower.p) or np.count_nonzero(self.upper.q))

    def take(self, index: Ints) -> Pieces:
        """Return the pieces at `index`."""
        factors = tuple(factor.take(index) for factor in self.factors)
        rates = self.lower.take(index), self.upper.take(index), self.anchor.take(index)
        return Pieces(*rates, self.log_at_anchor[index], self.a[index], self.b[index], factors)

    def scale(self, log_scale: Floats | float) -> Pieces:
        """Return the pieces with their densities multiplied by exp(`log_scale`)."""
        return self._replace(log_at_anchor=self.log_at_anchor + log_scale)

    def restrict(self, lower: Rate, upper: Rate) -> tuple[Pieces, Ints]:
        """Intersect each piece with [lower, upper], without moving its anchor.

        Returns:
            The pieces that are not empty, and their original indices.
        """
        lower = self.lower.replace_where(lower.subtract(self.lower) > 0, lower)
        upper = self.upper.replace_where(upper.subtract(self.upper) < 0, upper)
        kept: Ints = (upper.subtract(lower) > 0).nonzero()[0]
        return self._replace(lower=lower, upper=upper).take(kept), kept

    def multiply_by_likelihood(self, k: Floats, m: Floats) -> Pieces:
        """Return the pieces with `k` added to a and `m` to b, anchored at their new peaks.

        `log_at_anchor` becomes the prior's log density there. The caller must add the likelihood's
        term, from `log_relative_likelihood`.
        """
        product = self._replace(a=self.a + k, b=self.b + m)
        peak = product._find_peak(self._guess_posterior_peak(k, m) if self.factors else None)
        log_prior = self._compute_log_density_at_rate(peak)
        return product._replace(anchor=peak, log_at_anchor=log_prior)

    def reanchor(self) -> Pieces:
        """Return the same densities, anchored at their peaks."""
        peak = self._find_peak(self.anchor.logit())
        return self._replace(anchor=peak, log_at_anchor=self._compute_log_density_at_rate(peak))

    def to_rate_densities(self) -> Pieces:
        """Divide by p·q, which turns densities of the log odds into densities of p."""
        log_jacobian: Floats = np.log(self.anchor.p * self.anchor.q)
        log_density = self.log_at_anchor - log_jacobian
        return self._replace(log_at_anchor=log_density, a=self.a - 1, b=self.b - 1)

    def compute_log_density(self, step: Floats) -> Floats:
        """Return the log density at `step`, of shape (..., piece), ignoring the bounds."""
        return self.log_at_anchor + self.compute_log_change(step)[0]

    def compute_log_change(self, step: Floats) -> tuple[Floats, Floats]:
        """Return the changes in log density and in p over `step` from the anchor (p, q).

        With g = p·expm1(step), the new rate has the complement q/(1 + g). So, before the factors,

            change in log density = a·step − (a + b)·log1p(g)
            change in p           = q·g/(1 + g)

        A piece with p > q is reflected, swapping p with q and a with b and negating `step`, because
        the two terms of the first line cancel least when p is the smaller.

        Args:
            step: Shape (..., piece), in log odds. Both results have this shape.
        """
        # This is the innermost loop of the engine, so arrays are reused in place.
        p, q = self.anchor
        is_reflected: Bools = p > q
        direction: Floats = np.where(is_reflected, -1.0, 1.0)
        change: Floats = step * direction
        would_overflow = change.max(initial=0.0) > MAX_LOGIT
        capped: Floats = change
        if would_overflow:
            capped = np.minimum(change, MAX_LOGIT)
        growth: Floats = np.expm1(capped)
        smaller: Floats = np.minimum(p, q)
        growth *= smaller
        log_term: Floats = np.log1p(growth)
        if would_overflow:  # beyond the cap, log1p(g) rises with a slope of 1
            log_term += change - capped
        log_term *= self.a + self.b
        exponent: Floats = np.where(is_reflected, self.b, self.a)
        change *= exponent
        change -= log_term

        denominator: Floats = np.add(growth, 1.0, out=log_term)
        offset: Floats = np.divide(growth, denominator, out=growth)
        larger: Floats = np.maximum(p, q)
        offset *= direction * larger
        for factor in self.factors:
            change += factor.compute_log_change(self.anchor, step, offset)
        return change, offset

    def compute_slope_and_curvature(self, rate: Rate) -> tuple[Floats, Floats]:
        """Return the first and the negated second derivative of the log density by the log odds.

        They are a·q − b·p and (a + b)·p·q, plus those of the factors.
        """
        slope: Floats = self.a * rate.q - self.b * rate.p
        curvature: Floats = (self.a + self.b) * rate.p * rate.q
        for factor in self.factors:
            factor_slope, factor_curvature = factor.compute_slope_and_curvature(rate)
            slope, curvature = slope + factor_slope, curvature + factor_curvature
        return slope, curvature

    def compute_exact_log_density(self, rate: Rate) -> Decimal:
        """Return the log density of a single piece at `rate`, in the current decimal context."""
        p, q = rate.to_decimals()
        anchor_p, anchor_q = self.anchor.to_decimals()
        a, b = Decimal(self.a.item()), Decimal(self.b.item())
        log_density = Decimal(self.log_at_anchor.item())
        log_density += a * (p / anchor_p).ln() + b * (q / anchor_q).ln()
        for factor in self.factors:
            log_density += factor.compute_exact_log_ratio(self.anchor, rate)
        return log_density

    def _compute_log_density_at_rate(self, rate: Rate) -> Floats:
        """Return the log density at `rate`, which the factors get exactly and not as a step."""
        step = self.anchor.logit_distance_to(rate)
        log_density = self._replace(factors=()).compute_log_density(step)
        for factor in self.factors:
            log_density += factor.compute_log_ratio(self.anchor, rate, step)
        return log_density

    def _guess_posterior_peak(self, k: Floats, m: Floats) -> Floats:
        """Return the precision-weighted mean of the anchor's and the data's log odds."""
        curvature: Floats = np.maximum(self.compute_slope_and_curvature(self.anchor)[1], 0.0)
        prior_precision: Floats = curvature + _MIN_PRIOR_PRECISION
        data_precision: Floats = (k + 0.5) * (m + 0.5) / (k + m + 1) * (k + m > 0)
        data_logit: Floats = np.log((k + 0.5) / (m + 0.5))
        weighted_sum: Floats = prior_precision * self.anchor.logit() + data_precision * data_logit
        return weighted_sum / (prior_precision + data_precision)

    def _find_peak(self, guess: Floats | None) -> Rate:
        """Return the mode of each piece within its bounds.

        With no factors it is a/(a + b). Otherwise Newton's method, from the log odds `guess`, finds
        the zero of the slope to within a fraction of a standard deviation.
        """
        lower, upper = self.lower.logit(), self.upper.logit()
        if self.factors and guess is not None:

            def compute_z_score(log_odds: Floats, active: Ints) -> tuple[Floats, Floats]:
                """Return the distance from the peak in sds, −slope/√curvature, and √curvature."""
                pieces = self if len(active) == len(guess) else self.take(active)
                slope, curvature = pieces.compute_slope_and_curvature(Rate.from_logit(log_odds))
                # Where the curvature is not positive, the Newton step reaches the bracket's end.
                curvature = np.maximum(curvature, _MIN_CURVATURE)
                inverse_sd: Floats = np.sqrt(curvature)
                return -slope / inverse_sd, inverse_sd

            search_lower: Floats = np.maximum(lower, -_MAX_PEAK_LOGIT)
            search_lower = np.minimum(search_lower, upper)
            search_upper: Floats = np.minimum(upper, _MAX_PEAK_LOGIT)
            search_upper = np.maximum(search_upper, lower)
            log_odds = find_roots(
                compute_z_score,
                guess,
                search_lower,
                search_upper,
                tolerance=_PEAK_STEP_TOLERANCE,
                residual=_PEAK_RESIDUAL,
            )
        else:
            log_a: Floats = np.log(self.a)
            log_odds = log_a - np.log(self.b)
        peak = Rate.from_logit(log_odds).replace_where(log_odds >= upper, self.upper)
        return peak.replace_where(log_odds <= lower, self.lower)

    def _get_arrays(self) -> tuple[Floats, ...]:
        """Return the nine arrays other than the factors', in field order."""
        return (*self.lower, *self.upper, *self.anchor, self.log_at_anchor, self.a, self.b)


def make_beta_pieces(a: Floats, b: Floats) -> Pieces:
    """Return one normalised piece for each Beta(a, b)."""
    return make_unnormalised_beta_pieces(a, b).scale(log_beta_peak(a, b))


def make_unnormalised_beta_pieces(a: Floats, b: Floats) -> Pieces:
    """Return one piece for each Beta(a, b), with a density of 1 at its peak."""
    return Pieces.from_anchors(Rate.from_odds(a, b), np.zeros(len(a)), a=a, b=b)
