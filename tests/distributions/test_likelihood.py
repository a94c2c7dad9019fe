"""Confidence intervals and the exact binomial test."""

import math
from fractions import Fraction
from statistics import NormalDist

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import kofn
from kofn import Likelihood
from tests.reference import oracle
from tests.support import raises_code

METHODS = "wald", "wilson", "clopper-pearson", "likelihood"
Z = NormalDist().inv_cdf(0.975)


def test_intervals_and_p_value_match_textbook_values():
    ends = [end for method in METHODS[:3] for end in Likelihood(7, 10).interval(method=method)]
    assert ends == approx([0.415974, 0.984026, 0.396778, 0.892209, 0.347547, 0.933260], abs=5e-7)
    assert Likelihood(7, 10).p_value(0.5) == approx(0.34375, rel=1e-14)


@pytest.mark.parametrize("n", [1, 20, 10**12])
def test_intervals_have_closed_forms_at_extreme_counts(n):
    expected_uppers = (
        0,
        Z * Z / (n + Z * Z),
        -math.expm1(math.log(0.025) / n),
        -math.expm1(-Z * Z / 2 / n),
    )
    for method, upper in zip(METHODS, expected_uppers, strict=True):
        assert Likelihood(0, n).interval(method=method) == approx((0, upper), rel=1e-9, abs=0)
        assert Likelihood(n, n).interval(method=method) == approx((1 - upper, 1), rel=1e-12)
        assert Likelihood(0, 0).interval(method=method) == (0, 1)


@pytest.mark.parametrize(("k", "n"), [(999, 200_000_000), (1000, 10**12), (3 * 10**11, 10**12)])
def test_clopper_pearson_tails_are_exact_at_large_n(k, n):
    lower, upper = Likelihood(k, n).interval(method="clopper-pearson")
    # A binomial tail is that of a Beta. scipy 1.15 has only five digits of it at 1e12 trials.
    below, above = (oracle.Posterior("uniform", count, n - 1) for count in (k - 1, k))
    tails = 1 - float(below.prob_above(lower)), float(above.prob_above(upper))
    assert tails == approx((0.025, 0.025), rel=1e-8)


def test_p_values_match_exact_sums():
    rng = np.random.default_rng(1)
    for _ in range(150):
        n, null = int(rng.integers(40)), Fraction(int(rng.integers(21)), 20)
        k = int(rng.integers(n + 1))
        terms = [math.comb(n, j) * null**j * (1 - null) ** (n - j) for j in range(n + 1)]
        expected = (
            sum(term for term in terms if term <= terms[k]),
            sum(terms[k:]),
            sum(terms[: k + 1]),
        )
        for alternative, p in zip(("two-sided", "greater", "less"), expected, strict=True):
            actual = Likelihood(k, n).p_value(float(null), alternative=alternative)
            assert actual == approx(float(p), rel=1e-11, abs=0), (k, n, null, alternative)


@pytest.mark.parametrize("z", [-3, 0.2, 15])
@pytest.mark.parametrize(("n", "null"), [(5000, 0.002), (4 * 10**8, 0.6), (10**10, 0.3)])
def test_one_sided_p_values_match_beta_tails(n, null, z):
    k = round(n * null + z * math.sqrt(n * null * (1 - null)))
    at_most = float(oracle.Posterior("uniform", k, n - 1).prob_above(null))
    at_least = float(oracle.Posterior("uniform", n - k, n - 1).prob_above(1 - null))
    assert Likelihood(k, n).p_value(null, alternative="less") == approx(at_most, rel=1e-8, abs=0)
    actual = Likelihood(k, n).p_value(null, alternative="greater")
    assert actual == approx(at_least, rel=1e-8, abs=0)


def test_p_values_match_normal_and_poisson_limits_at_max_trials():
    n = 10**12
    normal = math.erfc((10**6 - 0.5) / 500_000 / math.sqrt(2))
    assert Likelihood(n // 2 + 10**6, n).p_value(0.5) == approx(normal, rel=1e-8)
    poisson = math.exp(-3) + 1 - sum(math.exp(-3) * 3**j / math.factorial(j) for j in range(7))
    assert Likelihood(0, n).p_value(3e-12) == approx(poisson, rel=1e-8)


@pytest.mark.parametrize(
    ("call", "code", "expected"),
    [
        (lambda: Likelihood(7, 10).interval(method="wilsen"), "invalid-choice", {}),
        (lambda: Likelihood(7, 10).p_value(0.5, alternative="more"), "invalid-choice", {}),
        (lambda: Likelihood(7, 10).p_value(50), "out-of-range", {"values": [50]}),
        (
            lambda: kofn.prior("posterior(uniform, 5.5, 14)").likelihood.p_value(0.5),
            "fractional-count",
            {"values": [5.5, 14]},
        ),
    ],
)
def test_invalid_arguments_raise(call, code, expected):
    with raises_code(code, **expected):
        call()
