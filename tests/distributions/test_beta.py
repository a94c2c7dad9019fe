"""The parameterisations of a Beta: mean, mode, sd and quantiles."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

import kofn
from kofn import Beta
from tests.support import raises_code


def test_mode_or_sd_gives_the_expected_shapes():
    assert str(kofn.prior("beta(mode=0.8, n=20)")) == "beta(15.4, 4.6)"
    assert str(kofn.prior("beta(mean=0.3, sd=0.1)")) == "beta(6, 14)"
    beta = kofn.prior("beta(mode=0.8, quantiles={0.05: 0.6})")
    assert beta._beta_shapes == approx((14.8442, 4.4611), abs=5e-5)
    assert kofn.prior(str(beta)) == beta
    assert Beta.from_mode(1, quantiles={0.25: 0.5}) == Beta(2, 1)


def test_from_mode_matches_random_modes_and_quantiles():
    rng = np.random.default_rng(2)
    for a, b in 1 + 10 ** rng.uniform(-1, 5, (20, 2)):
        mode, level = (a - 1) / (a + b - 2), rng.choice([0.01, 0.05, 0.3, 0.5, 0.9, 0.975])
        rate = stats.beta.ppf(level, a, b)
        fitted = Beta.from_mode(mode, quantiles={level: rate})
        assert (fitted.mode(), stats.beta.cdf(rate, fitted.a, fitted.b)) == approx((mode, level))
        assert fitted.a > a * (1 - 1e-6)


@pytest.mark.parametrize(
    "quantiles",
    [
        {0.5: 1e-9, 0.9: 3e-9},
        {0.025: 0.4999999, 0.975: 0.5000001},
        {0.05: 1e-12, 0.95: 0.9},
        {0.4: 0.001, 0.6: 0.999},
        {0.9: 0.999999, 0.1: 0.99999},
        {0.5: 1e-15, 0.51: 1.001e-15},
        {1e-6: 0.2, 0.999999: 0.3},
        {0.9: 0.01, 0.99: 0.9},
    ],
)
def test_from_quantiles_matches_extreme_quantiles(quantiles):
    fitted = Beta.from_quantiles(quantiles)
    assert fitted.cdf(list(quantiles.values())) == approx(list(quantiles), rel=1e-7, abs=0)


def test_round_arguments_give_round_shapes():
    assert str(Beta.from_mean(0.95, 20)) == "beta(19, 1)"
    for level in (0.05, 0.25):
        flat = Beta.from_quantiles({level: level, 1 - level: 1 - level})
        assert np.ravel(flat.hdi().intervals).tolist() == approx([0.025, 0.975])


@pytest.mark.parametrize(
    ("call", "code", "expected"),
    [
        (lambda: Beta(0, 1), "out-of-range", {"values": [0]}),
        (lambda: Beta(1e30, 1e30), "out-of-range", {"values": [1e30, 1e30]}),
        (lambda: Beta.from_mean(0.5), "missing-option", {}),
        (lambda: Beta.from_mean(0.5, 10, sd=0.1), "conflicting-options", {}),
        (
            lambda: Beta.from_quantiles({0.5: 0.5, 0.9: 0.3}),
            "invalid-quantiles",
            {"values": [0.5, 0.3]},
        ),
        (lambda: Beta.from_quantiles({0.5: 0.5}), "invalid-quantiles", {}),
        (
            lambda: Beta.from_quantiles({5e-324: 1e-10, 1e-6: 1e-4}),
            "out-of-range",
            {"values": [5e-324]},
        ),
        (lambda: Beta.from_quantiles({0.1: 0.5, 0.9: 0.5 + 1e-15}), "no-matching-beta", {}),
        (lambda: kofn.prior("beta(mean=0.5, sd=0.5)"), "no-matching-beta", {"values": [0.5, 0.5]}),
        (
            lambda: kofn.prior("beta(mean=0.5, sd=1e-300)"),
            "no-matching-beta",
            {"values": [0.5, 1e-300]},
        ),
        (lambda: kofn.prior("beta(mode=0.5, n=2)"), "no-matching-beta", {"values": [0.5, 2]}),
        (
            lambda: kofn.prior("beta(mode=0.8, quantiles={0.05: 0.9})"),
            "no-matching-beta",
            {"values": [0.8, 0.05, 0.9]},
        ),
        (
            lambda: kofn.prior("beta(mode=0.8, quantiles={0.7: 0.6})"),
            "no-matching-beta",
            {"values": [0.8, 0.7, 0.6]},
        ),
        (
            lambda: kofn.prior("beta(mode=0.5, quantiles={0.5: 0.5})"),
            "invalid-quantiles",
            {"values": [0.5, 0.5, 0.5]},
        ),
        (
            lambda: kofn.prior("beta(mode=0.5, mean=0.5)"),
            "invalid-prior-text",
            {"values": ["mean", "mode"]},
        ),
    ],
)
def test_invalid_parameters_raise(call, code, expected):
    with raises_code(code, **expected):
        call()
