"""Differences and ratios of two rates, against closed forms and dense numerical integration."""

import numpy as np
import pytest
from scipy import integrate, stats

import kofn
from kofn.inference.contrast import ContrastBatch
from tests.support import raises_code

LEVELS = np.array([0.025, 0.5, 0.975])
# For each kind of contrast, the arm's rate given the baseline's rate p and the contrast's value.
ARM_RATE_BY_KIND = {
    "difference": lambda p, value: p + value,
    "ratio": lambda p, value: p * value,
    "lift": lambda p, value: p * (1 + value),
    "odds ratio": lambda p, value: value * p / (1 - p + value * p),
}


def test_ratio_of_narrow_arm_to_uniform_baseline_matches_closed_form():
    """P(A/B ≤ r) = E[(0.6 − A/r)⁺]/0.4, to which the arm's tail beyond 0.6·r adds 1.5e-8."""
    a, b, r = 1001, 999_001, 0.0019249961500077
    mean, cutoff = a / (a + b), 0.6 * r
    expected_excess = mean * stats.beta.sf(cutoff, a + 1, b) - cutoff * stats.beta.sf(cutoff, a, b)
    ratio = kofn.compare([kofn.Uniform(0.2, 0.6), kofn.Beta(a, b)]).ratio()
    assert ratio.cdf(r) == pytest.approx((0.6 - (mean - expected_excess) / r) / 0.4, abs=1e-12)


@pytest.mark.parametrize("kind", ARM_RATE_BY_KIND)
def test_batched_quantiles_have_their_levels_by_simpsons_rule(kind):
    rng = np.random.default_rng(7)
    n = np.exp(rng.uniform(1, 9, (2, 12))).astype(int)
    k = rng.binomial(n, rng.uniform(0.02, 0.9, 12))
    arm_shapes, baseline_shapes = np.array([k + 2.0, n - k + 2.0]).transpose(1, 2, 0)
    arms = [kofn.Beta(a, b) for a, b in arm_shapes]
    baselines = [kofn.Beta(a, b) for a, b in baseline_shapes]
    quantiles = ContrastBatch(arms, baselines, kind).compute_quantiles(LEVELS)
    for arm, baseline, values in zip(arm_shapes, baseline_shapes, quantiles, strict=True):
        p = np.linspace(*stats.beta.ppf([1e-14, 1 - 1e-14], *baseline), 20_001)[:, None]
        arm_cdf = stats.beta.cdf(ARM_RATE_BY_KIND[kind](p, values), *arm)
        integrand = stats.beta.pdf(p, *baseline) * arm_cdf
        assert integrate.simpson(integrand, p[:, 0], axis=0) == pytest.approx(LEVELS, abs=1e-10)


def test_batch_keeps_order_of_pairs_with_and_without_point_masses():
    uniform, point, discrete = kofn.Uniform(), kofn.Point(0.5), kofn.Discrete([0.1, 0.6, 0.9])
    arms, baselines = (
        [point, uniform, discrete, kofn.Beta(2, 1)],
        [uniform, uniform, point, uniform],
    )
    _, upper_tails = ContrastBatch(arms, baselines, "difference").compute_tails(np.array([0.0]))
    assert upper_tails[:, 0] == pytest.approx([1 / 2, 1 / 2, 2 / 3, 2 / 3])


@pytest.mark.parametrize("prior", ["0.6*point(0.3) + 0.4*uniform", "discrete([0, 0.2, 0.3, 0.5])"])
@pytest.mark.parametrize("kind", ["difference", "ratio"])
def test_quantile_with_point_masses_is_smallest_value_reaching_level(prior, kind):
    arms = [kofn.prior(prior).update(k, 12) for k in (0, 3, 4, 9)]
    batch = ContrastBatch(arms, arms[1:] + arms[:1], kind)
    for row, values in enumerate(batch.compute_quantiles(LEVELS)):
        is_finite = np.isfinite(values)
        assert (batch.compute_tails(values)[0, row] >= LEVELS - 1e-10).all()
        assert (batch.compute_tails(values - 1e-7)[0, row] < LEVELS)[is_finite].all()


def test_compare_raises_work_limit_on_fine_grids():
    grid = kofn.Uniform().on_grid(200_000)
    with raises_code("work-limit"):
        kofn.compare([grid, grid]).table()


def test_compare_raises_work_limit_on_many_large_mixtures():
    mixture = kofn.Mixture([kofn.Beta(a, 50) for a in range(20, 120)])
    with raises_code("work-limit"):
        kofn.compare([mixture] * 22).table()
