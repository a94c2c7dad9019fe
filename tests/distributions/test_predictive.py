"""The predictive distribution of counts, by summation and by integration."""

import math
from fractions import Fraction

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

import kofn
from tests.support import raises_code


@pytest.mark.parametrize("n", [50, 10**5, 10**12])
def test_flat_prior_makes_every_count_equally_probable(n):
    predictive, k = kofn.Uniform().predict(n), np.array([0, 3, n // 3, n - 1])
    assert predictive.pmf(k) == approx(1 / (n + 1), rel=1e-9, abs=0)
    assert predictive.cdf(k) == approx((k + 1) / (n + 1), rel=1e-8, abs=0)
    assert predictive.sf(k) == approx((n - k) / (n + 1), rel=1e-8, abs=0)
    assert predictive.interval(0.9) == approx(
        [math.ceil(q * (n + 1)) - 1 for q in (0.05, 0.95)], rel=1e-9, abs=0
    )
    assert predictive.prob(above=2, at_most=9) == approx(7 / (n + 1), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "text",
    [
        "point(0.3)",
        "beta(300, 700)",
        "beta(0.01, 0.01)",
        "truncnormal(0.3, 1e-6)",
        "truncate(beta(2, 2), 0, 0.28)",
        "histogram([0, 0.25, 0.35, 1], [1, 0, 1e-30])",
        "0.3*point(0) + 0.3*point(0.31) + 0.4*logitnormal(-1, 0.1)",
    ],
)
def test_integrated_tails_equal_sums_of_the_pmf(text):
    predictive = kofn.prior(text).predict(20_000)
    counts = [0, 4500, 5700, 6000, 6300, 7500, 19_999]
    below, above = [predictive.cdf(k) for k in counts], [predictive.sf(k) for k in counts]
    quantiles = [predictive.ppf(q) for q in (0.001, 0.45, 0.9)]
    pmf = predictive.pmf(np.arange(20_001))
    assert below == approx([pmf[: k + 1].sum() for k in counts], rel=1e-7, abs=1e-200)
    assert above == approx([pmf[k + 1 :].sum() for k in counts], rel=1e-7, abs=1e-200)
    assert quantiles == pmf.cumsum().searchsorted([0.001, 0.45, 0.9]).tolist()


def test_binomial_tails_match_exact_fractions():
    predictive = kofn.Binomial(300, 0.25)
    pmf = [
        math.comb(300, k) * Fraction(1, 4) ** k * Fraction(3, 4) ** (300 - k) for k in range(301)
    ]
    assert predictive.sf(250) == approx(float(sum(pmf[251:])), rel=1e-11, abs=0)
    assert predictive.prob(at_least=70, below=80.5) == approx(
        float(sum(pmf[70:81])), rel=1e-12, abs=0
    )


def test_binomial_moments_and_values_outside_the_support_are_exact():
    predictive = kofn.Binomial(300, 0.25)
    assert (
        predictive.mean(),
        predictive.var(),
        predictive.pmf(2.5),
        predictive.cdf(-1),
        predictive.cdf(300),
    ) == (75, 56.25, 0, 0, 1)


def test_quantile_at_a_step_of_the_cdf_is_that_count():
    assert kofn.Binomial(3, 0.5).ppf([0, 0.125, 0.5, 0.51, 1]).tolist() == [0, 0, 1, 2, 3]


@pytest.mark.parametrize("n", [10, 10**9])
def test_rates_of_0_and_1_give_one_count(n):
    assert kofn.Binomial(n, 0).interval() == (0, 0)
    assert kofn.Binomial(n, 1).interval() == (n, n)
    assert kofn.Binomial(n, 1).rvs(2).tolist() == [n, n]


def test_conflict_is_accurate_at_max_trials():
    assert kofn.Beta(2, 1).update(10**10, 10**12).conflict == approx(2e-4, rel=1e-7, abs=0)


def test_conflict_with_fractional_counts_lies_between_its_neighbours():
    conflict = kofn.prior("posterior(beta(10, 10), 2.5, 20)").conflict
    assert (
        kofn.Beta(10, 10).update(2, 20).conflict
        < conflict
        < kofn.Beta(10, 10).update(3, 20).conflict
    )


def test_quantile_tolerance_is_relative_to_the_smaller_tail():
    assert kofn.Binomial(10_000, 4e-5).ppf(1 - 1e-15) == 12
    assert kofn.Binomial(10**6, 4e-7).ppf(1 - 1e-15) == 12
    assert kofn.Beta(2, 500).predict(333).ppf([1 - 1e-13, 1 - 1e-15]).tolist() == [34, 39]
    for predictive in (kofn.Binomial(30, 0.1), kofn.Binomial(10**7, 3e-7)):
        assert predictive.ppf(predictive.cdf(range(22))).tolist() == list(range(22))


def test_pruned_sum_over_a_fine_grid_equals_the_full_sum():
    rng = np.random.default_rng(3)
    points, weights = np.linspace(0, 1, 2001), np.exp(rng.uniform(-300, 0, 2001))
    counts = rng.permutation(3001)[:300]
    expected = stats.binom.pmf(counts[:, None], 3000, points) @ weights / weights.sum()
    assert kofn.Discrete(points, weights).predict(3000).pmf(counts) == approx(
        expected, rel=1e-9, abs=0
    )


@pytest.mark.parametrize(
    ("call", "code", "expected"),
    [
        (
            lambda: kofn.Binomial(100, 0.5).table(simulate=10**8),
            "size-limit",
            {"values": [10**8, 2 * 10**7]},
        ),
        (
            lambda: kofn.Binomial(10, 0.5).table(simulate=10**11),
            "size-limit",
            {"values": [10**11, 2 * 10**7]},
        ),
        (
            lambda: kofn.TruncNormal(0.5, 0.1).rvs(3 * 10**7),
            "size-limit",
            {"values": [3 * 10**7, 5 * 10**6]},
        ),
        (lambda: kofn.Uniform().predict(10**10).table(), "size-limit", {"values": [10**10, 10**7]}),
        (
            lambda: kofn.Uniform().on_grid(100_001).predict(10**7).table(),
            "work-limit",
            {"values": [10**7, 111_108]},
        ),
        (
            lambda: kofn.TruncNormal(0.5, 0.1).predict(10**7).table(),
            "work-limit",
            {"values": [10**7, 3 * 10**6]},
        ),
    ],
)
def test_oversized_table_or_simulation_raises(call, code, expected):
    with raises_code(code, **expected):
        call()


def test_any_row_of_mixture_draws_follows_the_mixture():
    distribution = kofn.prior("0.3*truncnormal(0.2, 0.05) + 0.7*beta(30, 10)").update(1, 2)
    assert stats.kstest(distribution.rvs((2, 70_000), rng=1)[0], distribution.cdf).pvalue > 0.01


@pytest.mark.parametrize("n", [10**9, 10**12])
@pytest.mark.parametrize("width", [2001, 10**5, 10**8])
def test_narrow_range_among_many_trials_keeps_relative_accuracy(n, width):
    first = 3 * n // 10
    last, bounds = first + width, {"above": first, "at_most": first + width}
    assert kofn.Uniform().predict(n).prob(**bounds) == pytest.approx(width / (n + 1), 1e-7, 0)
    expected = ((last + 1) * (last + 2) - (first + 1) * (first + 2)) / ((n + 1) * (n + 2))
    assert kofn.Beta(2, 1).predict(n).prob(**bounds) == pytest.approx(expected, 1e-7, 0)


def test_range_between_two_point_masses_keeps_relative_accuracy():
    counts = np.arange(4001, 7001)
    expected = stats.binom.pmf(counts[:, None], 10_000, [0.35, 0.75]).sum() / 2
    actual = kofn.Discrete([0.35, 0.75]).predict(10_000).prob(above=4000, at_most=7000)
    assert actual == pytest.approx(expected, 1e-7, 0)
