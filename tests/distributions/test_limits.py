"""Priors of very many parts: accurate within the limits, and rejected beyond them."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import kofn
from kofn.engine.posterior.smooth import SmoothDensities
from kofn.inference.updates import Updates
from tests.support import raises_code


def make_random_histogram(bin_count):
    """Return a histogram with random weights, and its exact cdf as a function."""
    edges = np.linspace(0, 1, bin_count + 1)
    weights = np.random.default_rng(bin_count).uniform(1, 2, bin_count)
    cdf_at_edges = np.append(0, weights.cumsum()) / weights.sum()
    return kofn.Histogram(edges, weights), lambda p: np.interp(p, edges, cdf_at_edges)


def make_beta_mixture(component_count):
    return kofn.Mixture([kofn.Beta(2, 3)] * component_count)


def test_lookup_in_overlapping_histograms_is_exact_and_visits_few_pieces():
    (fine, fine_cdf), (coarse, coarse_cdf) = make_random_histogram(3000), make_random_histogram(7)
    mixture = kofn.Mixture([fine, coarse, "uniform(0.3, 0.6)", "beta(2, 1)"])
    p = np.random.default_rng(0).random(300)
    cdfs = fine_cdf(p), coarse_cdf(p), np.clip((p - 0.3) / 0.3, 0, 1), p * p
    assert mixture.cdf(p) == approx(np.mean(cdfs, axis=0), abs=1e-12)
    assert mixture.sf(p) == approx(1 - np.mean(cdfs, axis=0), abs=1e-12)
    heights = (
        component.weights[(p * len(component.weights)).astype(int)] * len(component.weights)
        for component in (fine, coarse)
    )
    assert 4 * mixture.pdf(p) == approx(
        sum(heights) + (abs(p - 0.45) < 0.15) / 0.3 + 2 * p, rel=1e-10
    )
    assert (
        mixture._batch.smooth._piece_index.find_pieces(np.zeros(1, int), np.zeros(1))[0].size <= 6
    )


def test_quantiles_among_fine_bins_take_few_cdf_evaluations(monkeypatch):
    (fine, cdf), levels, evaluated_positions = (
        make_random_histogram(30_000),
        np.linspace(0.01, 0.99, 200),
        [],
    )
    compute_cdf = SmoothDensities.compute_cdf

    def record_and_compute_cdf(smooth, rows, x):
        evaluated_positions.extend(x)
        return compute_cdf(smooth, rows, x)

    monkeypatch.setattr(SmoothDensities, "compute_cdf", record_and_compute_cdf)
    assert cdf(fine.ppf(levels)) == approx(levels, abs=1e-11)
    assert len(evaluated_positions) < 10 * len(levels)


def test_ppf_of_many_levels_is_accurate_in_both_tails():
    levels = np.concatenate([np.geomspace(1e-60, 0.5, 9000), 1 - np.geomspace(1e-12, 0.5, 9000)])
    assert kofn.Beta(3, 1).ppf(levels) == approx(np.cbrt(levels), rel=1e-10, abs=0)
    assert kofn.Beta(1, 3).ppf(levels) == approx(-np.expm1(np.log1p(-levels) / 3), rel=1e-10, abs=0)


def test_draws_among_many_bins_preserve_the_generator_order():
    fine, cdf = make_random_histogram(500)
    assert cdf(fine.rvs(1000, rng=3)) == approx(np.random.default_rng(3).random(1000), abs=1e-11)


def test_ppf_and_hdi_skip_thousands_of_empty_bins():
    """Every other bin is filled, so the cdf rises by 1/20,000 over each."""
    histogram = kofn.Histogram(np.linspace(0, 1, 40_001), np.arange(40_000) % 2)
    levels = np.array([1e-15, 1e-4, 1.25e-4, 0.5, 0.700025])
    assert histogram.ppf(levels) * 40_000 == approx(
        [1 + 2e-11, 4, 5.5, 20_000, 28_001.5], rel=1e-10
    )
    assert sum(b - a for a, b in histogram.hdi(0.9).intervals) == approx(0.45, rel=1e-9)


def test_extreme_quantiles_account_for_tiny_point_masses():
    """The smooth part's cdf is p^100/2, and each point holds 1e-80."""
    mixture = kofn.Mixture(["beta(100, 1)", "discrete([0.1, 0.2, 0.3])", "point(1)"], [1, 6e-80, 1])
    levels = [1e-120, 5e-81, 0.5 * 0.25**100, 0.5 * 0.5**100]
    assert mixture.ppf(levels) == approx([2e-120**0.01, 0.1, 0.25, 0.5], rel=1e-9)


def test_predictive_probability_is_accurate_under_many_bins():
    flat = kofn.Histogram(np.linspace(0, 1, 5001), np.ones(5000))
    assert flat.predict(3000).prob(below=1500) == approx(1500 / 3001, rel=1e-9)


@pytest.mark.parametrize(
    ("call", "code", "expected"),
    [
        (
            lambda: kofn.Mixture([make_random_histogram(1000)[0]] * 1000),
            "size-limit",
            {"values": [10**6, 200_000]},
        ),
        (
            lambda: kofn.Mixture([kofn.Uniform().on_grid(10_000)] * 1000),
            "size-limit",
            {"values": [10**7, 2_000_002]},
        ),
        (
            lambda: kofn.Mixture([make_beta_mixture(100)] * 51),
            "work-limit",
            {"values": [5100, 5000]},
        ),
        (
            lambda: kofn.Mixture([make_random_histogram(30_000)[0], make_beta_mixture(100)]),
            "work-limit",
            {"values": [101 * 30_000, 2 * 10**6]},
        ),
        (
            lambda: kofn.Mixture([kofn.Uniform().on_grid(30_000), make_beta_mixture(1000)]),
            "work-limit",
            {"values": [3 * 10**7, 2 * 10**7]},
        ),
        (
            lambda: make_beta_mixture(1000).on_grid(1_000_001),
            "work-limit",
            {"values": [1_000_001_000, 125 * 10**6]},
        ),
        (
            lambda: kofn.prior("+".join(["grid(uniform, 1e6)"] * 200)),
            "size-limit",
            {"values": [2 * 10**8, 2_000_002]},
        ),
        (
            lambda: kofn.prior("+".join(["beta(quantiles={0.5: 0.3, 0.9: 0.5})"] * 201)),
            "work-limit",
            {"values": [201, 200]},
        ),
        (
            lambda: kofn.prior(f"discrete([{'1,' * 2_100_000}])"),
            "size-limit",
            {"values": [2_100_000, 2_005_002]},
        ),
        (lambda: kofn.prior("1-" * 1_100_000), "size-limit", {"values": [2_200_000, 2_000_000]}),
    ],
)
def test_too_many_parts_raise(call, code, expected):
    with raises_code(code, **expected):
        call()


def test_many_posteriors_under_a_large_prior_raise():
    prior = kofn.Histogram(np.linspace(0, 1, 5001), np.ones(5000))
    counts = kofn.Counts(np.arange(500), 1000)
    with raises_code("work-limit"):
        kofn.estimate(counts, prior=prior)
    with raises_code("work-limit"):
        kofn.compare(counts, prior=prior)
    with raises_code("work-limit"):
        Updates.from_samples([(1, 2)] * 33, [prior])


def test_repeated_counts_under_a_large_prior_are_within_the_work_limit():
    prior = kofn.Histogram(np.linspace(0, 1, 5001), np.ones(5000))
    assert len(kofn.estimate(kofn.Counts(np.arange(500) % 2, 10), prior=prior)) == 500
