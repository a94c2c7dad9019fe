"""Reference values for the examples in docs/germination.md, restaurant.md and coin.md."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import kofn
from tests.support import get_diagnostic, raises_code

SAMPLES = [(3, 4), (6, 8), (12, 16), (24, 32), (300, 400), (3000, 4000)]
WIDE_PRIOR = "truncate(0.1*normal(0.5,1) + 0.9*normal(0.5,0.035))"
NARROW_PRIOR = "truncate(0.1*normal(0.5,0.1) + 0.9*normal(0.5,0.035))"
# The same rates, as literals and with the rounding errors of `np.arange`.
RESTAURANT_POINT_LISTS = [[0.3, 0.4, 0.5, 0.6, 0.7, 0.8], np.arange(0.3, 0.85, 0.1)]
COIN_GRID = np.arange(1, 100) / 100


def test_simulated_frequencies_match_the_binomial_pmf():
    table = kofn.Binomial(10, 0.5).table(simulate=10_000, rng=1)
    assert table["probability"][[5, 0]] == approx([0.24609375, 0.0009765625], rel=1e-14, abs=0)
    assert table["simulated"].sum() == approx(1)
    probabilities = table["probability"]
    assert (np.abs(table["simulated"] - probabilities) < 4 * np.sqrt(probabilities / 10_000)).all()


def test_likelihoods_narrow_around_the_same_mle():
    assert kofn.Likelihood(7, 10).mle == kofn.Likelihood(700, 1000).mle == 0.7
    assert kofn.Likelihood(7, 10).interval() == approx((0.393461, 0.915441), abs=5e-7)
    likelihoods = [kofn.Likelihood(*sample) for sample in SAMPLES]
    assert {likelihood.mle for likelihood in likelihoods} == {0.75}
    assert (np.diff([np.ptp(likelihood.interval()) for likelihood in likelihoods]) < 0).all()


def test_grid_posterior_mode_is_the_point_nearest_the_mle():
    assert kofn.Uniform().on_grid(100).update(7, 10).mode() == approx(0.697, abs=5e-4)


def test_beta_priors_have_closed_form_moments():
    assert (kofn.Beta(1, 1).mean(), kofn.Beta(1, 1).var()) == approx((0.5, 1 / 12))
    assert (kofn.Beta(10, 10).mean(), kofn.Beta(10, 10).var()) == approx((0.5, 1 / 84))


@pytest.mark.parametrize("a", [1, 10])
@pytest.mark.parametrize(("k", "n"), SAMPLES)
def test_exact_and_grid_posterior_means_match_the_formula(a, k, n):
    assert kofn.Beta(a, a).update(k, n).mean() == (k + a) / (n + 2 * a)
    on_grid = kofn.Beta(a, a).on_grid(1000).update(k, n)
    assert on_grid.distribution.weights.sum() == approx(1, abs=1e-14)
    assert on_grid.mean() == approx((k + a) / (n + 2 * a), abs=1e-6)


def test_grid_posterior_mean_matches_the_reference_value():
    assert kofn.Beta(1, 1).on_grid(1000).update(3, 4).mean() == approx(0.666666109998, abs=5e-13)


def test_posterior_means_approach_the_observed_rate():
    means = [kofn.Beta(a, a).update(k, 10 * k).mean() for a in (1, 10) for k in (1, 10, 100)]
    assert means == approx([0.1667, 0.1078, 0.1008, 0.3667, 0.1667, 0.1078], abs=5e-5)


def test_conflict_of_data_far_from_the_prior_matches_the_reference_value():
    assert kofn.Beta(10, 10).update(100, 1000).conflict == approx(1.16385e-5, abs=5e-11)


@pytest.mark.parametrize("points", RESTAURANT_POINT_LISTS)
def test_restaurant_bayes_table_matches_reference_values(points):
    posterior = kofn.Discrete(points, [1, 1, 2, 2, 1, 1]).update(12, 20)
    table = posterior.table()
    assert table.columns == ("p", "prior", "likelihood", "product", "posterior")
    assert table["prior"].tolist() == [0.125, 0.125, 0.25, 0.25, 0.125, 0.125]
    expected_likelihoods = [0.0038593, 0.0354974, 0.1201344, 0.1797058, 0.1143967, 0.0221609]
    expected_weights = [0.0049759, 0.0457680, 0.3097865, 0.4634013, 0.1474955, 0.0285728]
    assert table["likelihood"] == approx(expected_likelihoods, abs=5e-8)
    assert table["posterior"] == approx(expected_weights, abs=5e-8)
    assert [table["product"].sum(), math.exp(posterior.log_evidence)] == approx(
        [0.0969493] * 2, abs=5e-8
    )


@pytest.mark.parametrize("points", RESTAURANT_POINT_LISTS)
def test_restaurant_thresholds_and_truncation_match_points_within_rounding(points):
    posterior = kofn.Discrete(points, [1, 1, 2, 2, 1, 1]).update(12, 20)
    assert [posterior.prob(above=0.5), posterior.prob(above=0.6)] == approx(
        [0.6394696, 0.1760683], abs=5e-8
    )
    assert [posterior.sf(0.6), posterior.pmf(0.6)] == approx([0.1760683, 0.4634013], abs=5e-8)
    assert posterior.prob(at_least=0.6) == approx(0.6394696, abs=5e-8)
    assert posterior.truncate(0.4, 0.6).points == approx([0.4, 0.5, 0.6])


@pytest.mark.parametrize(
    (
        "prior",
        "k",
        "n",
        "expected_mean",
        "expected_prob",
        "expected_hdi",
        "expected_grid_mean",
        "expected_conflict",
    ),
    [
        (WIDE_PRIOR, 60, 100, 0.5345879, 0.8772795, [0.4741, 0.5936], 0.5345879, 0.146887),
        (WIDE_PRIOR, 99, 100, 0.9803039, 1, [0.9535, 0.9996], 0.9786855, 0.00149673),
        (WIDE_PRIOR, 100, 100, 0.9901506, 1, [0.9706, 1], 0.9843798, None),
        (
            WIDE_PRIOR,
            10,
            10,
            0.8180604,
            0.9388108,
            [0.4604, 0.5881, 0.7553, 1],
            0.8106778,
            0.00938527,
        ),
        (NARROW_PRIOR, 10, 10, 0.5585533, 0.8085075, [0.4449, 0.7484], 0.5585509, 0.00295809),
    ],
)
def test_coin_posteriors_match_reference_values(
    prior, k, n, expected_mean, expected_prob, expected_hdi, expected_grid_mean, expected_conflict
):
    posterior = kofn.prior(prior).update(k, n)
    assert [posterior.mean(), posterior.prob(above=0.5)] == approx(
        [expected_mean, expected_prob], abs=5e-8
    )
    assert np.ravel(posterior.hdi().intervals) == approx(expected_hdi, abs=5e-5)
    assert kofn.prior(prior).on_grid(COIN_GRID).update(k, n).mean() == approx(
        expected_grid_mean, abs=5e-8
    )
    assert expected_conflict is None or posterior.conflict == approx(
        expected_conflict, rel=4e-6, abs=0
    )


def test_coin_prior_depends_on_the_order_of_truncation_and_mixing():
    assert kofn.prior(WIDE_PRIOR).weights[0] == approx(0.0408, abs=5e-5)
    sum_of_truncated = kofn.prior("0.1*truncnormal(0.5,1) + 0.9*truncnormal(0.5,0.035)")
    assert sum_of_truncated.update(10, 10).mean() == approx(0.871, abs=5e-4)


def test_grid_note_states_the_error_and_the_mass_outside_the_grid():
    grid = kofn.prior(WIDE_PRIOR).on_grid(COIN_GRID)
    error, outside_mass = get_diagnostic(grid.update(100, 100).summary(), "grid-error").values
    assert error == approx(0.9901506 - 0.9843798, abs=1e-7)
    assert outside_mass == approx(0.64, abs=5e-3)


def test_grid_posterior_does_not_underflow_at_large_counts():
    grid = kofn.prior(WIDE_PRIOR).on_grid(COIN_GRID)
    assert grid.update(1200, 2000).mean() == approx(
        kofn.prior(WIDE_PRIOR).update(1200, 2000).mean(), abs=1e-8
    )


@pytest.mark.parametrize(
    ("k", "n", "above", "expected_verdict"),
    [
        (48, 50, 0.8, "pass"),
        (38, 50, 0.8, "undecided"),
        (30, 50, 0.8, "fail"),
        (0, 0, 0.01, "undecided"),
    ],
)
def test_posterior_verdict_matches_estimate(k, n, above, expected_verdict):
    posterior, options = kofn.Uniform().update(k, n), {"above": above, "certainty": 0.95}
    assert posterior.summary(**options)["verdict"].item() == expected_verdict
    assert list(posterior.report(**options).verdicts) == [expected_verdict]
    assert (
        kofn.estimate(kofn.Counts(k, n), prior="uniform", **options)["verdict"].item()
        == expected_verdict
    )


@pytest.mark.parametrize(("k", "n"), [(48, 50), (38, 50), (30, 50), (0, 0)])
def test_certainty_without_a_threshold_raises(k, n):
    posterior = kofn.Uniform().update(k, n)
    with raises_code("missing-option"):
        posterior.summary(certainty=0.95)
