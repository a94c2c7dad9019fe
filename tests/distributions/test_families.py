"""Construction, `copy.replace` and the public members of every class."""

import copy

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import kofn
from kofn import (
    Beta,
    Density,
    Discrete,
    Histogram,
    Likelihood,
    Mixture,
    Point,
    Uniform,
)
from tests.support import raises_code

RESULT_MEMBERS = {"diagnostics", "notes", "plot", "report", "save"}
SHARED_QUERIES = {"cdf", "interval", "mean", "pmf", "ppf", "prob", "rvs", "sf", "std", "var"}
PREDICTIVE_MEMBERS = SHARED_QUERIES | {"n", "table"}
DISTRIBUTION_MEMBERS = SHARED_QUERIES | {
    *("effective_n", "hdi", "logpdf", "median", "mode", "pdf", "summary"),
    *("on_grid", "predict", "truncate", "update"),
}


@pytest.mark.parametrize(
    ("call", "code", "expected"),
    [
        (lambda: Uniform(0.5, 0.5), "empty-range", {"values": [0.5, 0.5]}),
        (lambda: kofn.Binomial(10, 50), "out-of-range", {"values": [50]}),
        (lambda: kofn.TruncNormal(0.5, 1e-20), "out-of-range", {"values": [1e-20]}),
        (lambda: kofn.LogitNormal(201, 1), "out-of-range", {"values": [201]}),
        (lambda: kofn.Triangular(0.2, 0.1, 0.5), "out-of-range", {"values": [0.1]}),
        (lambda: Discrete([0.1, 0.2], [1]), "shape-mismatch", {"values": [2, 1]}),
        (lambda: Discrete([0.1, 0.2], [1, -1]), "out-of-range", {"values": [-1]}),
        (lambda: Discrete([0.1, 0.2], [0, 0]), "no-prior-mass", {}),
        (lambda: Discrete([30, 40]), "out-of-range", {"values": [30]}),
        (lambda: Discrete([]), "invalid-type", {}),
        (lambda: Histogram([0, 0.5, 0.4], [1, 1]), "empty-range", {}),
        (lambda: Mixture([]), "invalid-type", {}),
        (lambda: kofn.prior(0.5), "invalid-prior", {}),
    ],
)
def test_invalid_parameters_raise(call, code, expected):
    with raises_code(code, **expected):
        call()


@pytest.mark.parametrize(
    ("text", "changes", "expected_text"),
    [
        ("beta(2, 3)", {"a": 5}, "beta(5, 3)"),
        ("uniform", {"upper": 0.5}, "uniform(0, 0.5)"),
        ("triangular(0, 0.2, 1)", {"mode": 0.7}, "triangular(0, 0.7, 1)"),
        ("triangular(0, 0.2, 1)", {"upper": 0.7}, "triangular(0, 0.2, 0.7)"),
        ("histogram([0, 0.5, 1], [1, 3])", {"weights": [3, 1]}, "histogram([0, 0.5, 1], [3, 1])"),
        ("truncnormal(0.3, 0.1)", {"mu": 0.6}, "truncnormal(0.6, 0.1)"),
        ("logitnormal(1, 1)", {"sigma": 2}, "logitnormal(1, 2)"),
        ("point(0.3)", {"p": 0.6}, "point(0.6)"),
        ("discrete([0.1, 0.2], [1, 3])", {"points": [0.9, 0.4]}, "discrete([0.4, 0.9], [3, 1])"),
        ("grid(uniform, 2)", {"weights": [1, 3]}, "discrete([0, 1], [1, 3])"),
        ("uniform + beta(2, 1)", {"weights": [1, 3]}, "1*uniform + 3*beta(2, 1)"),
        (
            "truncate(point(0.5) + point(0.7))",
            {"components": ["point(0)", "uniform"]},
            "point(0) + uniform",
        ),
        ("posterior(uniform, 3, 4)", {"prior": Beta(2, 2)}, "beta(5, 3)"),
        ("posterior(posterior(uniform, 1, 1), 3, 4)", {"n": 10}, "beta(5, 8)"),
    ],
)
def test_replace_builds_the_changed_distribution_without_stale_caches(text, changes, expected_text):
    original, expected = kofn.prior(text), kofn.prior(expected_text)
    original.summary(hdi=True)  # fills the caches
    assert copy.replace(original) == original
    actual = copy.replace(original, **changes)
    assert actual == expected
    assert (actual.mean(), *actual.interval()) == approx((expected.mean(), *expected.interval()))
    assert np.ravel(actual.hdi().intervals) == approx(np.ravel(expected.hdi().intervals))


def test_replace_builds_the_changed_likelihood_or_predictive():
    assert copy.replace(Likelihood(7, 10), n=20) == Likelihood(7, 20)
    assert copy.replace(Beta(1, 3).predict(4), n=8).mean() == 2
    assert copy.replace(kofn.Binomial(4, 0.5), p=0.25).mean() == 1


@pytest.mark.parametrize(
    ("call", "code", "expected"),
    [
        (lambda: copy.replace(Beta(2, 3), a=-1), "out-of-range", {"values": [-1]}),
        (
            lambda: copy.replace(Beta(2, 3).update(1, 2), k=3),
            "successes-exceed-trials",
            {"values": [3, 2]},
        ),
        (lambda: copy.replace(Beta(2, 3).update(1, 2), prior="uniform"), "invalid-type", {}),
    ],
)
def test_replace_validates_its_changes(call, code, expected):
    with raises_code(code, **expected):
        call()


def test_replace_never_turns_an_underflowed_weight_into_zero():
    underflowed = Discrete([0.2, 0.8]).update(0, 5000).distribution
    assert copy.replace(underflowed).update(5000, 5000).mean() == approx(0.5)
    with raises_code("missing-option"):
        copy.replace(underflowed, points=[0.3, 0.7])
    assert copy.replace(underflowed, weights=[1, 1]).update(1, 1).mean() == approx(0.68)


@pytest.mark.parametrize(
    ("distribution", "changes"),
    [
        (Density(np.exp), {"breakpoints": [0.5]}),
        (Point(0.5), {"points": [0.1]}),
        (Beta(2, 3).truncate(0.1, 0.5), {"lower": 0}),
        (Beta(2, 3).update(1, 2), {"distribution": Uniform()}),
    ],
)
def test_replace_raises_for_an_argument_that_is_not_kept(distribution, changes):
    with pytest.raises(TypeError):
        copy.replace(distribution, **changes)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (Beta(2, 3), DISTRIBUTION_MEMBERS | {"a", "b", "from_mean", "from_mode", "from_quantiles"}),
        (Uniform(), DISTRIBUTION_MEMBERS | {"lower", "upper"}),
        (kofn.Triangular(0, 0.2, 1), DISTRIBUTION_MEMBERS | {"lower", "upper"}),
        (Histogram([0, 1], [1]), DISTRIBUTION_MEMBERS | {"edges", "weights"}),
        (kofn.TruncNormal(0, 1), DISTRIBUTION_MEMBERS | {"mu", "sigma"}),
        (kofn.LogitNormal(0, 1), DISTRIBUTION_MEMBERS | {"mu", "sigma"}),
        (Discrete([0.5]), DISTRIBUTION_MEMBERS | {"points", "weights"}),
        (Point(0.5), DISTRIBUTION_MEMBERS | {"p", "points", "weights"}),
        (Uniform().on_grid(3), DISTRIBUTION_MEMBERS | {"points", "weights"}),
        (Mixture(["uniform"]), DISTRIBUTION_MEMBERS | {"components", "weights"}),
        (Density(np.exp), DISTRIBUTION_MEMBERS),
        (Beta(2, 3).truncate(0.1, 0.5), DISTRIBUTION_MEMBERS),
        (kofn.LogitNormal(0, 1).update(1, 2).distribution, DISTRIBUTION_MEMBERS),
        (
            Uniform().update(1, 2),
            DISTRIBUTION_MEMBERS
            | {"conflict", "distribution", "likelihood", "log_evidence", "odds", "prior", "table"},
        ),
        (Likelihood(1, 2), {"interval", "k", "log", "mle", "n", "p_value"}),
        (Uniform().predict(3), PREDICTIVE_MEMBERS),
        (kofn.Binomial(3, 0.5), PREDICTIVE_MEMBERS | {"p"}),
    ],
)
def test_only_documented_members_are_public_and_none_can_be_set(result, expected):
    assert {name for name in dir(result) if not name.startswith("_")} == RESULT_MEMBERS | expected
    with pytest.raises(AttributeError):
        result.new_attribute = None
