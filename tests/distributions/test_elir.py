"""The effective sample size as the expected local information ratio."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import kofn
from kofn import Beta
from tests.support import raises_code

HISTORICAL_PRIOR = (
    "0.4612914*beta(33.9513487, 103.0146367) + 0.1917812*beta(19.4400089, 41.5205219)"
    " + 0.1893896*beta(12.269231, 55.9202833) + 0.1575378*beta(2.2521243, 5.4812202)"
)


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        ("beta(0.3, 7)", 7.3),
        ("0.5*beta(0.1, 0.2) + 0.5*beta(0.1, 0.2)", 0.3),
        (HISTORICAL_PRIOR, 37.6136),
        (f"0.8*({HISTORICAL_PRIOR}) + 0.2*uniform", 26.9020),
        ("logitnormal(-1, 3)", (2 + 2 * math.exp(4.5) * math.cosh(1)) / 9),
        ("triangular(0, 0.3, 1)", 5),
        (kofn.Density(lambda p: p**3 * (1 - p) ** 7), 12),
        (kofn.Density(lambda p: np.minimum(p / 0.3, (1 - p) / 0.7)), 5),
    ],
)
def test_elir_matches_known_values(prior, expected):
    assert kofn.prior(prior).effective_n("elir") == approx(expected, rel=2e-6)


@pytest.mark.parametrize(
    "text", ["truncnormal(0.1, 0.3)", "0.5*triangular(0.1, 0.3, 0.8) + 0.5*uniform"]
)
def test_elir_grows_on_average_by_the_number_of_trials(text):
    prior = kofn.prior(text)
    posterior_sizes = [prior.update(k, 4).effective_n("elir") for k in range(5)]
    assert prior.predict(4).pmf(range(5)) @ posterior_sizes == approx(prior.effective_n("elir") + 4)


@pytest.mark.parametrize(
    ("text", "expected_cause"),
    [
        ("0.5*point(0.5) + 0.5*uniform", "point-mass"),
        ("uniform(0.2, 0.6)", "jump"),
        ("histogram([0, 0.5, 1], [1, 2])", "jump"),
        ("triangular(0.1, 0.3, 0.8)", "linear-zero"),
        ("0.5*jeffreys + 0.5*uniform", "divergent-tail"),
    ],
)
def test_undefined_elir_raises_with_its_cause(text, expected_cause):
    with raises_code("elir-undefined", values=[expected_cause], fixes=[{"method": "moments"}]):
        kofn.prior(text).effective_n("elir")


def test_unknown_method_raises():
    with raises_code("invalid-choice"):
        Beta(1, 1).effective_n("morita")
