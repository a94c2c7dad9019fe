"""Prior and posterior odds, and Bayes factors."""

import math

import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

import kofn
from kofn import Beta, Point, Uniform
from tests.support import raises_code


def test_odds_match_binomial_tails():
    (row,) = Beta(4, 6).update(14, 100).odds(below=0.2).to_dicts()
    prior_prob, posterior_prob = stats.binom.sf(3, 9, 0.2), stats.binom.sf(17, 109, 0.2)
    assert " ".join(row) == "prior_prob prob prior_odds posterior_odds bayes_factor"
    assert list(row.values())[:4] == approx(
        [
            prior_prob,
            posterior_prob,
            prior_prob / (1 - prior_prob),
            posterior_prob / (1 - posterior_prob),
        ]
    )
    assert row["bayes_factor"] == approx(60.0223, abs=5e-5)


def test_odds_are_accurate_where_a_probability_rounds_to_one():
    assert Beta(1, 1).update(200, 200).odds(above=0.5)["bayes_factor"] == approx(2.0**201, rel=1e-9)
    # Here the prior's own probability underflows. The factor is 0.5^10 within 2^-2000.
    odds = Beta(2000, 1).update(10, 10).odds(below=0.5)
    assert odds["bayes_factor"] == approx(0.5**10, rel=1e-9)


def test_odds_respect_strict_bounds_at_point_masses():
    spike_and_slab = kofn.prior("0.5*point(0.5) + 0.5*uniform").update(20, 60)
    factor = math.comb(60, 20) / 2**60 * 61
    assert spike_and_slab.odds(at_least=0.5, at_most=0.5)["bayes_factor"] == approx(factor)
    discrete = kofn.Discrete([0.25, 0.5, 0.75]).update(1, 1)
    assert discrete.odds(above=0.5)["posterior_odds"] == approx(1)
    assert discrete.odds(at_least=0.5)["posterior_odds"] == approx(5)


def test_bayes_factor_is_0_or_infinite_if_one_hypothesis_excludes_the_data():
    assert kofn.bayes_factor(3, 10, "point(0)", "uniform") == 0
    assert kofn.bayes_factor(3, 10, "uniform", Point(1)) == math.inf


def test_log_bayes_factor_is_finite_where_the_factor_overflows():
    assert kofn.bayes_factor(0, 10**6, "uniform", "point(0.5)", log=True) == approx(
        10**6 * math.log(2) - math.log(10**6 + 1)
    )


def test_bayes_factor_raises_if_both_hypotheses_exclude_the_data():
    with raises_code("impossible-data"):
        kofn.bayes_factor(3, 10, "point(0)", "point(1)")


@pytest.mark.parametrize(
    ("call", "code", "expected"),
    [
        (lambda: Beta(1, 1).update(1, 2).odds(), "missing-option", {}),
        (
            lambda: Beta(1, 1).update(1, 2).odds(at_least=0.5, at_most=0.5),
            "bayes-factor-undefined",
            {"values": [0]},
        ),
        (
            lambda: Uniform(0.2, 0.4).update(1, 2).odds(below=0.5),
            "bayes-factor-undefined",
            {"values": [1]},
        ),
    ],
)
def test_odds_raise_without_an_uncertain_range(call, code, expected):
    with raises_code(code, **expected):
        call()
