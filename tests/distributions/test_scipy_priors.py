"""Priors given as continuous scipy.stats distributions."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

import kofn
from tests.reference import oracle, random_cases, tolerances
from tests.support import raises_code


def test_known_families_get_prior_text():
    specs = [stats.beta(2, b=3), stats.norm(0.3, 0.1), stats.uniform(0.2, 2)]
    assert [str(kofn.prior(spec)) for spec in specs] == [
        "beta(2, 3)",
        "truncnormal(0.3, 0.1)",
        "uniform(0.2, 1)",
    ]


def test_distribution_with_a_tiny_scale_has_an_accurate_mean():
    assert kofn.prior(stats.expon(scale=1e-9)).mean() == pytest.approx(1e-9, rel=1e-9, abs=0)


@pytest.mark.parametrize("name", ["uniform", "beta", "norm"])
def test_family_is_identified_by_class_and_not_by_name(name):
    class LinearDistribution(stats.rv_continuous):
        def _pdf(self, x):
            return 2 * x

        def _ppf(self, q):
            return np.sqrt(q)

    assert kofn.prior(LinearDistribution(a=0, b=1, name=name)()).mean() == approx(2 / 3)


@pytest.mark.parametrize(
    ("spec", "k", "n"),
    [
        (stats.beta(2, 5, 0, 0.5), 500, 1000),
        (stats.beta(2, 5, 0, 0.5), 100, 100),
        (stats.gamma(5, 0.2, 0.1), 10, 100),
        (stats.gumbel_r(0.5, 0.02), 7, 10),
        (stats.weibull_min(10, scale=0.05), 7, 100),
        (stats.gompertz(1, scale=0.02), 3, 100),
        (stats.lognorm(1, scale=0.01), 3, 100),
        (stats.cauchy(0.2, 0.01), 70, 100),
    ],
    ids=lambda value: getattr(getattr(value, "dist", None), "name", None),
)
def test_posterior_mean_matches_a_dense_grid(spec, k, n):
    rates = (np.arange(10**6) + 0.5) / 10**6
    with np.errstate(over="ignore"):
        weights = np.exp(spec.logpdf(rates)) * stats.binom.pmf(k, n, rates)
    posterior = kofn.prior(spec).update(k, n)
    assert posterior.mean() == pytest.approx(
        rates @ weights / weights.sum(), abs=1e-9 * posterior.std()
    )


@pytest.mark.parametrize(
    ("scipy_prior", "shape"),
    [(stats.semicircular(loc=0.5, scale=0.5), 1.5), (stats.rdist(1.6, loc=0.5, scale=0.5), 0.8)],
)
@pytest.mark.parametrize(("k", "n"), [(0, 0), (7, 10), (0, 1000)])
def test_logpdf_that_loses_precision_at_the_ends_matches_the_oracle(scipy_prior, shape, k, n):
    case = random_cases.make_case(oracle.Posterior(f"beta({shape}, {shape})", k, n), 0.5)
    posterior = kofn.prior(scipy_prior).update(k, n)
    assert not tolerances.find_tolerance_failures(
        tolerances.compute_posterior_errors(posterior, case)
    )


@pytest.mark.parametrize(
    "spec", [stats.invweibull(10, scale=0.2), stats.norminvgauss(1.25, 0.5, loc=0.35, scale=0.13)]
)
def test_scipy_failures_in_far_tails_are_tolerated(spec):
    inside_mass = spec.cdf(1) - spec.cdf(0)
    assert kofn.prior(spec).cdf(0.3) == pytest.approx(
        (spec.cdf(0.3) - spec.cdf(0)) / inside_mass, rel=1e-6
    )


@pytest.mark.parametrize(
    ("call", "code", "expected"),
    [
        (lambda: kofn.prior(stats.uniform(2, 1)), "no-prior-mass", {"values": [2, 3]}),
        (lambda: kofn.prior(stats.binom(10, 0.5)), "invalid-prior", {}),
        (lambda: kofn.prior(stats.beta), "invalid-prior", {}),
        (lambda: kofn.prior(stats.beta(-1, 2)), "invalid-prior", {}),
    ],
)
def test_invalid_scipy_distribution_raises(call, code, expected):
    with raises_code(code, **expected):
        call()
