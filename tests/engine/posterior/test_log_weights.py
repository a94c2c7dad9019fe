"""The weights of components whose log likelihoods are too large to subtract as floats."""

import pytest

import kofn
from tests.reference import oracle, random_cases
from tests.reference.tolerances import compute_posterior_errors, find_tolerance_failures
from tests.support import raises_code


@pytest.mark.parametrize(
    ("text", "k", "n"),
    [
        ("discrete([0.4, 0.6], [1, 2])", 5 * 10**11, 10**12),
        ("discrete([0.3, 0.4], [1, 1])", 348_897_013_000, 10**12),
        ("histogram([0, 0.4, 0.6, 1], [1, 0, 2])", 5 * 10**11 + 1, 10**12),
        ("0.5*point(0.25) + 0.5*uniform(0.75, 1)", 500_000_009, 10**9),
    ],
)
def test_posterior_is_accurate_when_data_fall_between_components(text, k, n):
    case = random_cases.make_case(oracle.Posterior(text, k, n), 0.5)
    posterior = kofn.prior(text).update(k, n)
    assert not find_tolerance_failures(compute_posterior_errors(posterior, case))


@pytest.mark.parametrize(
    ("text", "k", "n"),
    [
        ("0.5*beta(1e8, 3e8) + 0.5*beta(3e8, 1e8)", 500_000_001, 10**9),
        ("0.5*beta(102798944512, 344152988150) + 0.5*point(0.68)", 25938826176, 56934408387),
        ("0.5*beta(11e10, 89e10) + 0.5*truncnormal(0.62, 4.85e-07)", 150310916250, 444912056938),
        ("0.5*beta(123197367, 316793228) + 0.5*logitnormal(0.663, 1.01e-4)", 173804301, 372581045),
        ("0.5*logitnormal(-1, 3e-6) + 0.5*logitnormal(1, 3e-6)", 5 * 10**11 + 1, 10**12),
        (
            "0.5*beta(310621647633, 602971433641) + 0.5*triangular(0.67, 0.68, 0.69)",
            90235106396,
            175839892428,
        ),
        ("truncate(0.5*beta(1e11, 3e11) + 0.5*beta(300000000001, 1e11), 0.375, 0.625)", 3, 10),
    ],
)
def test_weights_are_accurate_for_narrow_components_with_similar_evidence(text, k, n):
    case = random_cases.make_case(oracle.Posterior(text, k, n), 0.5)
    assert 0.001 < case["prob_above"] < 0.999
    posterior = kofn.prior(text).update(k, n)
    assert not find_tolerance_failures(compute_posterior_errors(posterior, case))
    assert posterior.distribution.weights[1] == pytest.approx(case["prob_above"], abs=1e-10)


@pytest.mark.parametrize(
    "text", ["discrete([0.25, 0.75], [1, 3])", "0.25*beta(1e11, 3e11) + 0.75*beta(3e11, 1e11)"]
)
def test_chained_update_restores_underflowed_weight(text):
    after_failures = kofn.prior(text).update(0, 10**11).distribution
    balanced = after_failures.update(10**11, 10**11)
    assert balanced.prob(above=0.5) == pytest.approx(0.75, abs=1e-10)
    assert balanced.table()["posterior"] == pytest.approx([0.25, 0.75], abs=1e-10)


def compute_mean_by_estimate(prior, k, n):
    return kofn.estimate(kofn.Counts([k], n), prior=prior)["mean"][0]


def compute_mean_in_mixture(prior, k, n):
    return kofn.Mixture([prior, "point(0)"]).update(k, n).mean()


@pytest.mark.parametrize("compute_mean", [compute_mean_by_estimate, compute_mean_in_mixture])
def test_update_raises_only_when_rounded_prior_weight_affects_result(compute_mean):
    prior = kofn.Discrete([0.25, 0.75], [1, 3]).update(0, 10**11)
    with raises_code("accuracy-not-reached", kofn.AccuracyError, values=[-4e6]):
        compute_mean(prior, 10**11, 10**11)
    assert compute_mean(prior, 5, 10) == 0.25
    assert compute_mean(prior, 10**12 // 2, 10**12 // 2) == 0.75
