"""Rates with full relative accuracy near both 0 and 1, and steps between them in log odds."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kofn.numerics.arrays import Bools, Floats, Index

MAX_LOGIT = 700.0
"""The bound on log odds x wherever exp(x) and exp(−x) must both be normal floats."""


class Rate(NamedTuple):
    """An array of rates p, with their complements q = 1 − p.

    Floats next to 1 are 1e-16 apart, so p alone can't represent 1 − 1e-20. Of each pair, the
    smaller is taken as exact and the larger as rounded.

    >>> rate = Rate.from_logit(np.array([50.0]))
    >>> rate.p, rate.q, rate.logit()
    (array([1.]), array([1.92874985e-22]), array([50.]))
    """

    p: Floats
    q: Floats

    @classmethod
    def from_probability(cls, p: ArrayLike) -> Rate:
        """Create rates from `p` alone. The complement 1 − p is exact where it is the smaller."""
        p = np.asarray(p, dtype=np.float64)
        return cls(p, 1 - p)

    @classmethod
    def from_logit(cls, x: Floats) -> Rate:
        """Create the rates whose log odds are `x`."""
        inverse_odds: Floats = np.exp(-x)
        odds: Floats = np.exp(x)
        return cls(1 / (1 + inverse_odds), 1 / (1 + odds))

    @classmethod
    def from_odds(cls, a: Floats, b: Floats) -> Rate:
        """Create the rates a/(a + b)."""
        total = a + b
        return cls(a / total, b / total)

    @classmethod
    def concatenate(cls, parts: Sequence[Rate]) -> Rate:
        """Concatenate one-dimensional `parts`."""
        return cls(*np.concatenate(parts, axis=1))

    def logit(self) -> Floats:
        """Return the log odds, log p − log q."""
        log_p: Floats = np.log(self.p)
        log_q: Floats = np.log(self.q)
        return log_p - log_q

    def to_decimals(self) -> tuple[Decimal, Decimal]:
        """Return p and q of a single rate, summing to 1 in the current decimal context."""
        p, q = Decimal(self.p.item()), Decimal(self.q.item())
        return (p, 1 - p) if p <= q else (1 - q, q)

    def take(self, index: Index) -> Rate:
        """Return the rates at `index`."""
        return Rate(self.p[index], self.q[index])

    def to_column(self) -> Rate:
        """Return the rates with shape (rate, 1), to broadcast against a row."""
        return Rate(self.p[:, None], self.q[:, None])

    def replace_where(self, mask: Bools, other: Rate) -> Rate:
        """Return `other` where `mask` is true, and these rates elsewhere."""
        p: Floats = np.where(mask, other.p, self.p)
        q: Floats = np.where(mask, other.q, self.q)
        return Rate(p, q)

    def subtract(self, other: Rate) -> Floats:
        """Return self.p − other.p, computed from the complements where those are the smaller."""
        is_near_one: Bools = self.p + other.p > 1
        from_q: Floats = other.q - self.q
        from_p: Floats = self.p - other.p
        return np.where(is_near_one, from_q, from_p)

    def logit_distance_to(self, other: Rate) -> Floats:
        """Return other.logit() − self.logit(), with full relative accuracy however small it is.

        With `other` as (p′, q′), the odds ratio p′q/(pq′) is 1 + (p′ − p)/(pq′). So the magnitude
        is log1p(|p′ − p|/min(pq′, p′q)). Where that overflows, the plain difference is used.
        """
        difference = other.subtract(self)
        denominator: Floats = self.p * other.q
        cross_product: Floats = self.q * other.p
        denominator = np.minimum(denominator, cross_product)
        excess_ratio: Floats = np.abs(difference) / denominator
        magnitude: Floats = np.log1p(excess_ratio)
        step: Floats = np.copysign(magnitude, difference)
        has_overflowed: Bools = np.isinf(step)
        if np.count_nonzero(has_overflowed):
            return np.where(has_overflowed, other.logit() - self.logit(), step)
        return step

    def compute_offset(self, step: Floats) -> Floats:
        """Return the change in p over `step` in log odds: q·g/(1 + g), with g = p·expm1(step).

        `step` must be short enough that g neither overflows nor cancels against 1.
        """
        growth: Floats = self.p * np.expm1(step)
        return self.q * growth / (1 + growth)

    def shift_logit(self, step: Floats) -> Rate:
        """Return the rates whose log odds are higher by `step`.

        A step of magnitude up to 1 is applied as an offset to p, which keeps the last digit that a
        round trip through the log odds would lose.
        """
        offset = self.compute_offset(step)
        shifted = Rate(self.p + offset, self.q - offset)
        is_long: Bools = np.abs(step) > 1
        if is_long.any():
            shifted = shifted.replace_where(is_long, Rate.from_logit(self.logit() + step))
        return shifted.normalise()

    def normalise(self) -> Rate:
        """Return the same rates, with p recomputed as 1 − q wherever q < p."""
        p: Floats = np.where(self.q < self.p, 1 - self.q, self.p)
        return Rate(p, self.q)
