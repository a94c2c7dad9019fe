"""Invariants that every family must satisfy, as a prior and after every kind of data."""

import copy
import math
import pickle

import numpy as np
import pytest
from scipy import stats

import kofn
from tests.support import raises_code

WIDE_COIN = "truncate(0.1*normal(0.5,1) + 0.9*normal(0.5,0.035))"
PRIOR_TEXTS = [
    "uniform",
    "uniform(0.2, 0.7)",
    "jeffreys",
    "beta(0.01, 0.01)",
    "beta(mean=0.3, n=20)",
    "beta(quantiles={0.5: 0.3, 0.9: 0.5})",
    "normal(0.3, 0.1)",
    "truncnormal(-0.1, 0.05)",
    "logitnormal(-1, 2.5)",
    "triangular(0.1, 0.3, 0.9)",
    "triangular(0, 0, 1)",
    "point(0.4)",
    "discrete([0, 0.3, 0.5, 0.9, 1], [1, 2, 0, 3, 1e-200])",
    "histogram([0, 0.2, 0.5, 0.8, 1], [1, 0, 3, 2])",
    "truncate(beta(2, 5), 0.1, 0.6)",
    "truncate(0.5*point(0.2) + 0.5*uniform, 0.2, 0.6)",
    WIDE_COIN,
    "0.2*point(0) + 0.3*point(0.5) + 0.1*point(1) + 0.4*beta(2, 3)",
    "0.5*beta(20, 80) + 0.5*(1*beta(80, 20) + 3*logitnormal(1, 0.3))",
    "posterior(triangular(0, 0.5, 1), 2.5, 7.25)",
    "grid(jeffreys, 41)",
]
PRIOR_FACTORIES = {
    "density": lambda: kofn.Density(lambda p: 1.2 + np.sin(9 * p)),
    "scipy": lambda: kofn.prior(stats.gamma(2, scale=0.1)),
}
COUNTS = [None, (0, 0), (0, 12), (12, 12), (7, 10), (4100, 10_000), (3, 10**9)]


@pytest.fixture(scope="module", params=[*PRIOR_TEXTS, *PRIOR_FACTORIES])
def prior(request):
    return (
        PRIOR_FACTORIES[request.param]()
        if request.param in PRIOR_FACTORIES
        else kofn.prior(request.param)
    )


@pytest.fixture(scope="module", params=COUNTS, ids=str)
def distribution(request, prior):
    return prior.update(*request.param) if request.param else prior


def test_cdf_and_ppf_invert_each_other(distribution):
    levels = np.array([1e-9, 0.001, 0.025, 0.3, 0.5, 0.77, 0.975, 1 - 1e-6])
    rates = distribution.ppf(levels)
    assert (np.diff(rates) >= 0).all()
    lower, upper = rates - 4 * np.spacing(rates), rates + 4 * np.spacing(rates) + 1e-305
    # Each side is checked where it is small, to its relative accuracy.
    assert (distribution.cdf(lower) - distribution.pmf(rates) <= levels * (1 + 1e-9)).all()
    assert (distribution.cdf(upper) >= levels * (1 - 1e-9)).all()
    assert (distribution.sf(lower) + distribution.pmf(rates) >= (1 - levels) * (1 - 1e-9)).all()
    assert (distribution.sf(upper) <= (1 - levels) * (1 + 1e-9)).all()
    assert distribution.cdf(rates) + distribution.sf(rates) == pytest.approx(1, abs=1e-12)


def test_no_probability_lies_outside_0_to_1(distribution):
    assert (distribution.cdf(-0.1), distribution.sf(1), distribution.pdf(1.5)) == (0, 0, 0)
    assert distribution.cdf(1) == pytest.approx(1, abs=1e-15)


def test_pdf_is_the_derivative_of_the_cdf(distribution):
    rate = distribution.ppf(0.37)
    step = 1e-5 * min(distribution.std(), rate, 1 - rate)
    if step > 1e-10 * rate and not distribution.pmf(rate):
        slope = distribution.prob(above=rate - step, below=rate + step) / (2 * step)
        assert distribution.pdf(rate) == pytest.approx(slope, rel=1e-5, abs=0)
        assert distribution.logpdf(rate) == pytest.approx(math.log(slope), abs=1e-5)
    else:
        assert (
            distribution.prob(
                at_least=rate * (1 - 1e-9), at_most=min(rate * (1 + 1e-9) + 1e-300, 1)
            )
            > 0
        )


def test_chained_updates_equal_one_pooled_update(distribution):
    chained, pooled = distribution.update(2, 5).update(30, 41), distribution.update(32, 46)
    restarted = distribution.update(2, 5).distribution.update(30, 41)
    for other in (chained, restarted):
        assert other.interval() == pytest.approx(pooled.interval(), abs=1e-9 * pooled.std() + 1e-16)
        assert other.std() == pytest.approx(pooled.std(), rel=1e-9, abs=0)
    log_coefficient_ratio = math.log(math.comb(46, 32) / math.comb(5, 2) / math.comb(41, 30))
    summed_log_evidence = chained.prior.log_evidence + chained.log_evidence
    assert summed_log_evidence + log_coefficient_ratio == pytest.approx(
        pooled.log_evidence, rel=1e-9, abs=0
    )


def test_predictive_pmf_sums_to_one_and_matches_its_moments(distribution):
    predictive, k = distribution.predict(15), np.arange(16)
    pmf = predictive.pmf(k)
    assert pmf.sum() == pytest.approx(1, abs=1e-10)
    assert pmf @ k == pytest.approx(predictive.mean(), rel=1e-9, abs=0)
    assert pmf @ (k - predictive.mean()) ** 2 == pytest.approx(predictive.var(), rel=1e-8, abs=0)
    assert pmf[:5].sum() == pytest.approx(predictive.cdf(4), rel=1e-9, abs=0)


def test_hdi_has_its_level_contains_the_mode_and_is_no_longer_than_the_interval(distribution):
    region = distribution.hdi(0.9)
    # An end can be no nearer to 0 or 1 than floats allow.
    pieces = [(max(a - 2e-16 * a, 0), min(b + 2e-16 * b + 1e-305, 1)) for a, b in region.intervals]
    actual_mass = sum(distribution.prob(at_least=a, at_most=b) for a, b in pieces)
    assert region.mass >= 0.9 - 1e-12
    assert actual_mass >= region.mass - 1e-6
    if region.intervals[-1].lower < 1 - 1e-12:
        assert actual_mass == pytest.approx(region.mass, abs=1e-6)
    if not len(distribution._batch.points):
        lower, upper = distribution.interval(0.9)
        assert sum(b - a for a, b in region.intervals) <= (upper - lower) * (1 + 1e-9) + 1e-15
    assert math.isnan(distribution.mode()) or distribution.mode() in region


def test_prior_text_round_trips_unless_it_has_a_density(distribution):
    if "density(" in str(distribution):
        with raises_code("invalid-prior-text", values=["density"]):
            kofn.prior(str(distribution))
        return
    parsed = kofn.prior(str(distribution).upper().replace(",", " , "))
    assert parsed == distribution
    assert hash(parsed) == hash(distribution)
    assert parsed.interval() == pytest.approx(
        distribution.interval(), abs=1e-9 * distribution.std() + 1e-16
    )


def test_draws_are_reproducible_and_match_the_mean(prior):
    draws = prior.rvs(4000, rng=1)
    assert (draws == prior.rvs(4000, rng=np.random.default_rng(1))).all()
    assert abs(draws.mean() - prior.mean()) <= 4 * prior.std() / math.sqrt(4000) + 1e-15


def test_draws_have_the_requested_shape(prior):
    assert prior.rvs((2, 3)).shape == (2, 3)


def test_truncation_is_conditioning(prior):
    truncated = prior.truncate(0.25, 0.55)
    conditional_probability = prior.prob(at_least=0.25, at_most=0.42) / prior.prob(
        at_least=0.25, at_most=0.55
    )
    assert truncated.cdf(0.42) == pytest.approx(conditional_probability, rel=1e-9, abs=0)
    assert truncated.update(3, 9).mean() == pytest.approx(
        prior.update(3, 9).truncate(0.25, 0.55).mean(), rel=1e-9, abs=0
    )


def test_distributions_are_immutable_and_can_be_copied(prior):
    posterior = prior.update(3, 9)
    with pytest.raises(AttributeError):
        posterior.prior = None
    for clone in (pickle.loads(pickle.dumps(posterior)), copy.deepcopy(posterior)):
        assert clone.summary().to_json() == posterior.summary().to_json()


def test_multiplying_a_distribution_by_a_number_raises(prior):
    with pytest.raises(TypeError):
        _ = 0.5 * prior


def test_elementwise_methods_preserve_shape_and_nan(prior):
    rates = np.array([[0.1, np.nan], [0.5, 0.9]])
    for method in (prior.pdf, prior.logpdf, prior.pmf, prior.cdf, prior.sf, prior.ppf):
        actual = method(rates)
        assert np.isnan(actual).tolist() == [[False, True], [False, False]]
        assert type(method(0.9)) is float
        assert actual[1, 1] == pytest.approx(method(0.9), rel=1e-12, abs=0)
        assert method([]).shape == (0,)
