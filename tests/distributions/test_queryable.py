"""Edge cases of densities, probabilities, quantiles, modes and HDIs."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import kofn
from kofn import Beta, Discrete, Histogram, Uniform
from tests.support import raises_code

JEFFREYS_HDI_END = math.sin(0.475 * math.pi / 2) ** 2


def flatten_intervals(region):
    return np.ravel(region.intervals).tolist()


@pytest.mark.parametrize(
    ("text", "expected_mode"),
    [
        ("beta(0.5, 3)", 0),
        ("beta(3, 0.5)", 1),
        ("beta(1, 3)", 0),
        ("beta(0.5, 1)", 0),
        ("beta(0.3, 0.6)", math.nan),
        ("uniform", math.nan),
        ("uniform(0.2, 0.4)", math.nan),
        ("truncate(beta(0.5, 3), 0, 0.5)", 0),
        ("truncate(beta(5, 2), 0, 0.5)", 0.5),
        ("truncate(beta(5, 2), 0.9, 1)", 0.9),
        ("truncate(beta(3, 1), 0.1, 1)", 1),
        ("truncate(beta(5, 2), 0.1, 1)", 0.8),
        ("truncate(jeffreys, 0.1, 0.9)", math.nan),
        ("normal(0.3, 0.1)", 0.3),
        ("normal(0.3, 100)", 0.3),
        ("normal(0, 0.1)", 0),
        ("normal(1.2, 0.1)", 1),
        ("logitnormal(0, 1)", 0.5),
        ("logitnormal(0, 3)", math.nan),
        ("0.5*beta(20, 80) + 0.5*beta(80, 20)", math.nan),
        ("0.5*uniform + 0.5*triangular(0.3, 0.45, 0.5)", 0.45),
        ("histogram([0, 0.5, 1], [1, 2])", math.nan),
        ("posterior(histogram([0, 0.5, 1], [1, 2]), 1, 2)", 0.5),
        ("0.01*point(0.1) + 0.99*beta(9, 2)", 0.1),
        ("discrete([0.1, 0.2, 0.3], [2, 1, 2])", math.nan),
        ("posterior(discrete([0.25, 0.75]), 5, 10)", math.nan),
    ],
)
def test_mode_is_the_unique_maximum_or_nan(text, expected_mode):
    assert kofn.prior(text).mode() == approx(expected_mode, abs=1e-9, nan_ok=True)


@pytest.mark.parametrize(
    ("text", "level", "expected_ends"),
    [
        ("uniform", 0.95, [0.025, 0.975]),
        ("uniform(0.2, 0.6)", 0.5, [0.3, 0.5]),
        ("jeffreys", 0.95, [0, JEFFREYS_HDI_END, 1 - JEFFREYS_HDI_END, 1]),
        ("beta(0.5, 1)", 0.9, [0, 0.81]),
        ("beta(1, 2)", 1 - 1e-8, [0, 1 - 1e-4]),
        ("triangular(0, 0.5, 1)", 0.75, [0.25, 0.75]),
        ("triangular(0.2, 0.2, 0.7)", 1 - 1e-6, [0.2, 0.6995]),
        ("triangular(0.49, 0.49, 0.8)", 1 - 1e-6, [0.49, 0.79969]),
        ("triangular(0, 0.5, 1)", 0.0199, [0.495, 0.505]),
        ("histogram([0, 0.5, 1], [3, 1])", 0.9, [0, 0.8]),
        ("histogram([0, 0.4, 0.6, 1], [1, 0, 1])", 0.5, [0.2, 0.4, 0.6, 0.8]),
        ("0.5*uniform + 0.5*truncnormal(0.5, 0.01)", 0.9, [0.1, 0.9]),
        ("0.5*point(0.1) + 0.5*beta(2, 1)", 0.875, [0.1, 0.1, 0.5, 1]),
        ("0.5*point(0.7) + 0.5*beta(2, 1)", 0.875, [0.5, 1]),
        ("0.96*point(0.3) + 0.04*uniform", 0.95, [0.3, 0.3]),
        ("discrete([0.1, 0.2, 0.3, 0.4], [4, 3, 1, 2])", 0.9, [0.1, 0.2, 0.4, 0.4]),
        ("grid(uniform, 11)", 0.8, [0.1, 0.9]),
    ],
)
def test_hdi_matches_closed_forms(text, level, expected_ends):
    assert flatten_intervals(kofn.prior(text).hdi(level)) == approx(expected_ends, abs=1e-9)


def test_intervals_end_at_0_or_1_when_k_is_0_or_n():
    assert flatten_intervals(Uniform().update(0, 9).hdi()) == approx([0, 1 - 0.05**0.1], abs=1e-12)
    assert flatten_intervals(Uniform().update(9, 9).hdi()) == approx([0.05**0.1, 1], abs=1e-12)
    assert kofn.Likelihood(0, 10).interval() == approx((0, 1 - math.exp(-1.920729410347062 / 10)))
    assert kofn.Likelihood(10, 10).interval() == approx((math.exp(-1.920729410347062 / 10), 1))


@pytest.mark.parametrize(("k", "n"), [(10**12 - 1, 10**12), (4 * 10**11, 10**12), (7, 10)])
def test_hdi_converges_to_the_mode_as_level_vanishes(k, n):
    posterior = Uniform().update(k, n)
    assert flatten_intervals(posterior.hdi(1e-9)) == approx(
        [k / n] * 2, abs=1e-5 * posterior.std() + 2e-16
    )


def test_region_supports_membership_but_not_unpacking():
    region = Beta(0.5, 0.5).hdi()
    assert (0.1 in region, 0.5 in region, region.mass) == (True, False, 0.95)
    with pytest.raises(TypeError):
        _lower, _upper = region


def test_pdf_at_an_end_of_the_support_is_its_limit():
    assert Beta(0.5, 1).pdf([0, 1]).tolist() == [math.inf, approx(0.5)]
    assert Beta(2, 1).pdf([0, 1]).tolist() == [0, approx(2)]
    assert kofn.LogitNormal(0, 2).pdf([0, 1]).tolist() == [0, 0]
    assert Uniform(0.25, 0.5).pdf([0.2, 0.25, 0.5, 0.6]) == approx([0, 4, 4, 0])
    assert Histogram([0, 0.5, 1], [1, 3]).pdf([0, 0.5, 1]) == approx([0.5, 1.5, 1.5])


def test_logpdf_is_accurate_where_the_pdf_underflows():
    assert Beta(5000, 5000).logpdf(0.01) == approx(
        4999 * math.log(0.0099) + math.lgamma(1e4) - 2 * math.lgamma(5e3)
    )


def test_quantile_at_a_gap_is_its_lower_edge():
    assert Histogram([0, 0.4, 0.6, 1], [1, 0, 1]).ppf([0.25, 0.5, 0.75]) == approx([0.2, 0.4, 0.8])
    assert Discrete([0.1, 0.2, 0.3], [0.1, 0.2, 0.7]).ppf([0.1, 0.1 + 0.2, 0.3001]).tolist() == [
        0.1,
        0.2,
        0.3,
    ]


def test_strict_thresholds_exclude_a_point_mass():
    distribution = kofn.prior("0.5*point(0.3) + 0.5*uniform")
    actual = [
        distribution.prob(**{bound: 0.1 + 0.2})
        for bound in ("above", "at_least", "below", "at_most")
    ]
    assert actual == approx([0.35, 0.85, 0.15, 0.65])
    assert distribution.prob(at_least=0.3, at_most=0.3) == approx(0.5)


def test_triangular_tails_keep_relative_accuracy_near_the_ends():
    rate = 0.75 - 2.0**-38
    assert kofn.Triangular(0.25, 0.5, 0.75).sf(rate) == approx(8 * 2.0**-76, rel=1e-7, abs=0)
    assert kofn.Triangular(0, 0.5, 1).pdf(1e-20) == approx(4e-20, rel=1e-12, abs=0)


def test_unknown_keyword_raises_type_error():
    with pytest.raises(TypeError, match="above"):
        Uniform().summary(abve=0.5)


@pytest.mark.parametrize(
    ("call", "code", "expected"),
    [
        (lambda: Uniform().interval(95), "out-of-range", {"values": [95]}),
        (lambda: Uniform().hdi(1), "out-of-range", {"values": [1]}),
        (lambda: Uniform().ppf(1.5), "out-of-range", {"values": [1.5]}),
        (lambda: Uniform().cdf("half"), "invalid-type", {}),
        (lambda: Uniform().prob(), "missing-option", {}),
        (lambda: Uniform().prob(above=80), "out-of-range", {"values": [80]}),
        (lambda: Uniform().prob(above=0.1, at_least=0.2), "conflicting-options", {}),
        (lambda: Uniform().prob(above=0.6, below=0.2), "conflicting-options", {}),
        (lambda: Uniform().rvs(10**11), "size-limit", {"values": [10**11, 10**8]}),
        (lambda: Uniform().rvs(3, rng=-1), "invalid-type", {}),
    ],
)
def test_invalid_query_raises(call, code, expected):
    with raises_code(code, **expected):
        call()
