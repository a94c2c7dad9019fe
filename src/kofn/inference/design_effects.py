"""Design effects from the dispersion of a group's replicates. docs/dependence.md derives them."""

from typing import NamedTuple

import numpy as np
lazy from scipy import special

from kofn.numerics.arrays import Bools, Floats

DISAGREEMENT_P_VALUE = 0.025
"""A group's own rows disagree below this, the level of the tolerance tables for seed tests."""
_POOL_REJECTION_P_VALUE = 0.001
"""Strict, since rejecting groups that share the others' correlation biases the pool downwards."""
_MIN_UNPOOLED_DF = 30
"""From here a group's own estimate is precise enough: (t/z)² is under 1.1."""
_OVERDISPERSION_P_VALUE = 0.005
"""Strict, since `compare` may raise on it. The design effects don't depend on it."""
_UPPER_LEVEL = 0.975
"""The upper end of a 95% interval, at which t and z are compared."""
_MAX_T_INFLATION = 3.0
"""(t/z)² is 42 on 1 degree of freedom. This cap balances two rows' coverage against their width."""


class RowSums(NamedTuple):
    """Sums over each group's rows of k successes and f failures in n trials, as arrays by group.

    `replicates` counts the rows that have any trials.
    """

    k: Floats
    n: Floats
    replicates: Floats
    k_squared: Floats
    k_times_f: Floats
    f_squared: Floats
    n_cubed: Floats

    @property
    def n_squared(self) -> Floats:
        """Σn², as Σ(k + f)²."""
        return self.k_squared + 2 * self.k_times_f + self.f_squared


class DesignEffectEstimate(NamedTuple):
    """Each group's design effect, and the findings that the notes report.

    Attributes:
        design_effect: For each group, 1 or more.
        is_outlier: For each group, whether its own rows are overdispersed (p < 0.025).
        is_overdispersed: Whether the overdispersion is significant.
        has_replicates: Whether any group has rows from which to estimate a dispersion.
    """

    design_effect: Floats
    is_outlier: Bools
    is_overdispersed: bool
    has_replicates: bool


class _Dispersion(NamedTuple):
    """A dispersion statistic for each group. All three fields are additive over groups.

    Attributes:
        statistic: About χ² for independent trials. For rows of one size it is Pearson's X².
        df: Its degrees of freedom.
        slope: The increase in its mean for each unit of correlation within a row.
    """

    statistic: Floats
    df: Floats
    slope: Floats

    def pool_groups(self, mask: Bools) -> _Dispersion:
        """Return the sum over the groups in `mask`."""
        return _Dispersion(*(np.asarray(values[mask].sum()) for values in self))

    def compute_p_value(self) -> Floats:
        """Return the p-value for one rate in all of a group's rows, which is 1 without any df."""
        p_value: Floats = special.chdtrc(self.df, self.statistic)
        return np.where(self.df > 0, p_value, 1)

    def estimate_correlation(self) -> Floats:
        """Return the method-of-moments estimate, which is 0 without overdispersion."""
        excess: Floats = self.statistic - self.df
        return _divide_or_zero(np.maximum(excess, 0), self.slope)


def compute_t_inflation(df: Floats, max_inflation: float | Floats = _MAX_T_INFLATION) -> Floats:
    """Return (t/z)², the factor for a variance estimated on `df`, capped at `max_inflation`."""
    t = special.stdtrit(np.maximum(df, 1), _UPPER_LEVEL)
    inflation: Floats = (t / special.ndtri(_UPPER_LEVEL)) ** 2
    capped: Floats = np.minimum(max_inflation, inflation)
    return capped


def estimate_design_effects(sums: RowSums) -> DesignEffectEstimate:
    """Estimate 1 + ρ(s − 1) for each group, where s = Σn²/Σn.

    The correlation ρ within a row is pooled over the groups, unless a group has enough rows for
    its own estimate. A group whose own rows are overdispersed never gets less than its own
    estimate, which is what it would get alone.
    """
    row_size = _divide_or_zero(sums.n_squared, sums.n)
    dispersion = _compute_dispersion(sums, row_size)
    if not dispersion.slope.any():
        return DesignEffectEstimate(
            np.ones_like(row_size), dispersion.slope > 0, False, has_replicates=False
        )
    correlation = _estimate_pooled_correlation(dispersion, (sums.k + 0.5) / (sums.n + 1))
    own = dispersion.estimate_correlation()
    is_outlier: Bools = dispersion.compute_p_value() < DISAGREEMENT_P_VALUE
    # Among few rows, an estimate above 1 is sampling error.
    floor = _inflate_correlation(own[is_outlier].clip(max=1), dispersion.df[is_outlier])
    correlation[is_outlier] = correlation[is_outlier].clip(min=floor)
    # Among many rows that do differ, the largest few determine the estimate, which limits its df.
    own_df: Floats = np.minimum(dispersion.df, _divide_or_zero(sums.n_squared**3, sums.n_cubed**2))
    is_unpooled: Bools = dispersion.df >= _MIN_UNPOOLED_DF
    correlation[is_unpooled] = _inflate_correlation(own[is_unpooled], own_df[is_unpooled])

    max_effect: Floats = np.maximum(sums.n, 1)
    design_effect: Floats = np.clip(1 + correlation * (row_size - 1), 1, max_effect)
    return DesignEffectEstimate(
        design_effect, is_outlier, _is_overdispersed(dispersion), has_replicates=True
    )


def _compute_dispersion(sums: RowSums, row_size: Floats) -> _Dispersion:
    """Compute each group's dispersion from the residuals k − p·n of the ratio estimator.

    Σ(k − p·n)²/(p·q) has the mean `linear` + ρ·(`quadratic` − `linear`) at a correlation ρ, and the
    variance 2·`quadratic` at ρ = 0. Satterthwaite's method scales it to match a χ².
    """
    p, q = _divide_or_zero(sums.k, sums.n), _divide_or_zero(sums.n - sums.k, sums.n)
    # The residual is q·k − p·f, whose square doesn't cancel when either outcome is rare.
    squares: Floats = q * q * sums.k_squared - 2 * p * q * sums.k_times_f + p * p * sums.f_squared
    variance: Floats = p * q * _divide_or_zero(sums.n, sums.n - 1)
    linear: Floats = sums.n - row_size
    quadratic: Floats = sums.n_squared - 2 * _divide_or_zero(sums.n_cubed, sums.n) + row_size**2
    quadratic = np.maximum(quadratic, 1)
    # These bounds hold in exact arithmetic, but `quadratic` cancels where one row dominates.
    max_df: Floats = np.maximum(sums.replicates - 1, 1)
    df: Floats = np.clip(_divide_or_zero(linear**2, quadratic), 1, max_df)
    statistic: Floats = _divide_or_zero(squares, variance * linear) * df
    # A single row has no dispersion, nor have rows of one trial each or with one kind of outcome.
    is_informative: Bools = (sums.replicates > 1) & (sums.n > sums.replicates) & (variance > 0)

    def mask_uninformative(values: Floats) -> Floats:
        non_negative: Floats = np.maximum(values, 0)
        return np.where(is_informative, non_negative, 0)

    return _Dispersion(*map(mask_uninformative, (statistic, df, linear - df)))


def _estimate_pooled_correlation(dispersion: _Dispersion, rate: Floats) -> Floats:
    """Return each group's correlation from the summed statistics of the groups.

    This is a reweighted estimate: groups that are far more dispersed than the median group are
    left out, so that one faulty row doesn't widen the other groups.

    Args:
        dispersion: Each group's dispersion. At least one has a positive slope.
        rate: Each group's rate, strictly between 0 and 1.
    """
    # Rates near 0 or 1 can vary little, so the parameter that groups share is ρ/√(p·q).
    trial_sd: Floats = np.sqrt(rate * (1 - rate))
    scaled = dispersion._replace(slope=dispersion.slope * trial_sd)
    median_correlation: Floats = _estimate_median_correlation(scaled) * trial_sd
    expected: Floats = dispersion.df + median_correlation.clip(max=1) * dispersion.slope
    ratio = _divide_or_zero(dispersion.statistic, expected)
    p_value = dispersion._replace(statistic=ratio * dispersion.df).compute_p_value()
    pool = scaled.pool_groups(p_value >= _POOL_REJECTION_P_VALUE)
    correlation: Floats = pool.estimate_correlation() * trial_sd
    return _inflate_correlation(correlation.clip(max=1), pool.df)


def _estimate_median_correlation(dispersion: _Dispersion) -> float:
    """Return the low median of the groups' median-unbiased estimates: of two, the smaller."""
    statistic, df, slope = (values[dispersion.slope > 0] for values in dispersion)
    distinct_df, inverse = np.unique(df, return_inverse=True)  # quantiles of χ² are slow
    chi_squared_median: Floats = special.chdtri(distinct_df, 0.5)[inverse]
    unbiased = _Dispersion(statistic * df / chi_squared_median, df, slope)
    return float(np.quantile(unbiased.estimate_correlation(), 0.5, method="lower"))


def _is_overdispersed(dispersion: _Dispersion) -> bool:
    """Return whether the pooled test, or any group's Bonferroni-corrected test, is significant."""
    is_tested: Bools = dispersion.df > 0
    group_p_values = dispersion.compute_p_value()[is_tested]
    pooled_p_value = float(dispersion.pool_groups(is_tested).compute_p_value())
    corrected_p_value = float(group_p_values.min()) * len(group_p_values)
    return min(pooled_p_value, corrected_p_value) < _OVERDISPERSION_P_VALUE


def _inflate_correlation(correlation: Floats, df: Floats) -> Floats:
    """Multiply `correlation` by (t/z)² on `df` degrees of freedom, capped at 1.

    At 1 each row already counts as a single trial. An estimate above 1, which occurs where the
    largest rows have the rarer outcome, is returned unchanged.
    """
    inflated: Floats = correlation * compute_t_inflation(df)
    return np.maximum(correlation, inflated.clip(max=1))


def _divide_or_zero(numerator: Floats, denominator: Floats) -> Floats:
    """Return the quotient, or 0 where `denominator` is not positive."""
    quotient: Floats = np.zeros(np.shape(numerator))
    np.divide(numerator, denominator, out=quotient, where=denominator > 0)
    return quotient
