"""Priors given as functions, checked against the oracle on the equivalent prior text."""

import math

import numpy as np
import pytest
from scipy import stats

import kofn
from kofn import AccuracyError, Density
from tests.reference import oracle, random_cases, tolerances
from tests.support import get_diagnostic, raises_code


def evaluate_gaussian(p, centre, sd):
    return np.exp(-0.5 * ((p - centre) / sd) ** 2) / sd


PRIOR_FACTORIES = {
    "uniform": lambda: Density(lambda p: 3),
    "beta(3, 2)": lambda: Density(lambda p: p * p - p**3),
    "jeffreys": lambda: Density(lambda p: 1 / math.sqrt(p * (1 - p))),
    "beta(0.05, 0.2)": lambda: Density(lambda p: p**-0.95 * (1 - p) ** -0.8),
    "normal(0.5, 0.001)": lambda: Density(logpdf=lambda p: -0.5 * ((p - 0.5) / 0.001) ** 2),
    "histogram([0, 0.3, 0.6, 1], [0.3, 0, 0.8])": lambda: Density(
        lambda p: 1 if p < 0.3 else 2 * (p > 0.6)
    ),
    "triangular(0.1, 0.37, 0.9)": lambda: Density(
        lambda p: np.interp(p, [0.1, 0.37, 0.9], [0, 1, 0])
    ),
    "truncate(0.1*normal(0.5,1) + 0.9*normal(0.5,0.035))": lambda: Density(
        lambda p: 0.1 * evaluate_gaussian(p, 0.5, 1) + 0.9 * evaluate_gaussian(p, 0.5, 0.035)
    ),
    "truncate(1*normal(0.5,1) + 0.01*normal(0.41372,1e-5))": lambda: Density(
        lambda p: evaluate_gaussian(p, 0.5, 1) + 0.01 * evaluate_gaussian(p, 0.41372, 1e-5)
    ),
    "truncate(1*normal(0.5,1) + 1*normal(0.3,1e-7))": lambda: Density(
        lambda p: evaluate_gaussian(p, 0.5, 1) + evaluate_gaussian(p, 0.3, 1e-7), breakpoints=[0.3]
    ),
    "triangular(0.2, 0.4, 0.6)": lambda: kofn.prior(stats.triang(0.5, loc=0.2, scale=0.4)),
    "normal(0.2, 0.05)": lambda: kofn.prior(stats.Normal(mu=0.2, sigma=0.05)),
    "truncate(normal(0.3, 0.1), 0.2, 0.5)": lambda: kofn.prior(stats.truncnorm(-1, 2, 0.3, 0.1)),
    "beta(0.5, 1)": lambda: kofn.prior(stats.powerlaw(0.5)),
}


@pytest.mark.parametrize("text", PRIOR_FACTORIES)
def test_function_matches_the_oracle_for_its_family(text):
    prior = PRIOR_FACTORIES[text]()
    for k, n in [(0, 0), (7, 10), (0, 1000), (4137, 10_000), (10**6, 10**6), (35 * 10**8, 10**10)]:
        if n > 10**6 and text.startswith("histogram"):
            continue  # the mass concentrates at a jump, which sampling locates only to one ulp
        exact = oracle.Posterior(text, k, n)
        case = random_cases.make_case(exact, min(float(exact.mean + exact.sd), 1))
        assert not tolerances.find_tolerance_failures(
            tolerances.compute_posterior_errors(prior.update(k, n), case)
        ), (k, n)


def test_function_with_cancellation_near_the_ends_is_accurate():
    prior = Density(lambda p: 1 - np.cos(2 * np.pi * p))
    assert prior.var() == pytest.approx(1 / 12 - 1 / (2 * np.pi**2), rel=1e-9, abs=0)
    assert prior.mode() == pytest.approx(0.5, abs=1e-9)
    assert len(prior.update(7, 10).hdi().intervals) == 1


def test_update_raises_only_where_the_function_underflows():
    prior = Density(lambda p: evaluate_gaussian(p, 0.5, 0.001))
    assert prior.update(60, 100).std() == pytest.approx(0.001, rel=1e-3, abs=0)
    with raises_code("accuracy-not-reached", AccuracyError):
        prior.update(0, 100_000).mean()


@pytest.mark.parametrize(
    ("function", "expected_fault"),
    [
        (lambda p: p - 0.5, "negative"),
        (lambda p: np.sqrt(p - 0.5), "NaN"),
        (lambda p: math.log(p - 0.5), "ValueError"),
    ],
)
def test_invalid_value_raises_with_its_fault_and_rate(function, expected_fault):
    with raises_code("invalid-prior") as caught:
        Density(function)
    actual_fault, rate = get_diagnostic(caught.value, "invalid-prior").values
    assert actual_fault == expected_fault
    assert 0 <= rate < 0.5


@pytest.mark.parametrize(
    ("call", "code", "expected"),
    [
        (lambda: Density(lambda p: 1 / p), "invalid-prior", {}),
        (lambda: Density(lambda p: 1 / (p * (1 - p))), "invalid-prior", {}),
        (lambda: Density(lambda p: (1 - p) ** -1.5), "invalid-prior", {}),
        (lambda: Density(lambda p: 1 / abs(p - 0.3)), "invalid-prior", {}),
        (lambda: Density(lambda p: 1 / abs(p * p - 0.5)), "invalid-prior", {}),
        (lambda: Density(lambda p: 0 * p), "invalid-prior", {}),
        (lambda: Density(lambda p: "high"), "invalid-type", {}),
        (lambda: Density(), "invalid-prior", {}),
        (lambda: Density(np.exp, logpdf=np.exp), "invalid-prior", {}),
    ],
)
def test_invalid_density_raises(call, code, expected):
    with raises_code(code, **expected):
        call()


def test_noisy_function_raises():
    with raises_code("accuracy-not-reached", AccuracyError):
        Density(lambda p: 1 + np.random.default_rng(0).random(np.shape(p)))


@pytest.mark.parametrize(
    ("function", "expected_variance"),
    [(lambda p: abs(p - 0.5), 1 / 8), (lambda p: (p - 0.5) ** 2, 3 / 20)],
)
@pytest.mark.parametrize("breakpoints", [(), (0.3, 0.5)])
def test_function_with_an_interior_zero_is_accurate(function, expected_variance, breakpoints):
    prior = Density(function, breakpoints=breakpoints)
    assert (prior.mean(), prior.var()) == pytest.approx((0.5, expected_variance), rel=1e-9)
    assert prior.update(500_000, 10**6).mean() == pytest.approx(0.5, abs=1e-12)


@pytest.mark.parametrize(
    ("make_prior", "expected_mode"),
    [
        (lambda: kofn.prior(stats.halfnorm(0, 0.1)), 0),
        (lambda: Density(lambda p: 1 - p**2), 0),
        (lambda: Density(lambda p: 1 - (1 - p) ** 2), 1),
        (lambda: Density(lambda p: p**p * (1 - p) ** (1 - p)), math.nan),
        (lambda: Density(lambda p: 2.0), math.nan),
        (lambda: Density(lambda p: np.minimum(p, 0.5)), math.nan),
        (lambda: kofn.prior(stats.laplace(0.3, 0.1)), 0.3),
    ],
)
def test_mode_of_a_fitted_density_is_the_unique_maximum_or_nan(make_prior, expected_mode):
    assert make_prior().mode() == pytest.approx(expected_mode, abs=1e-9, nan_ok=True)
