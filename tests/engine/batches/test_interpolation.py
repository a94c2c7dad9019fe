"""Interpolated summaries of large random batches, against direct integration."""

import numpy as np
import pytest

import kofn
from tests.reference.tolerances import compute_location_error, compute_tail_error


@pytest.mark.parametrize("hdi", [False, True])
@pytest.mark.parametrize(
    ("text", "level"), [("uniform", 0.95), ("jeffreys", 0.5), ("beta(2.5, 0.3)", 0.999)]
)
def test_interpolation_under_beta_prior_matches_single_posteriors(text, level, hdi):
    rng = np.random.default_rng(3)
    n = np.exp(rng.uniform(0, 27.6, 12_000)).astype(int)
    # Half of the rows have about four successes, and some of all rows are then reflected.
    rates = np.where(rng.random(len(n)) < 0.5, rng.random(len(n)), np.minimum(4 / n, 1))
    k = rng.binomial(n, rates)
    k = np.where(rng.random(len(n)) < 0.3, n - k, k)
    bounds = {"above": 0.3, "at_most": 0.6}
    table = kofn.estimate(kofn.Counts(k, n), prior=text, level=level, hdi=hdi, **bounds)
    for row in rng.choice(len(n), 40):
        posterior = kofn.prior(text).update(k[row], n[row])
        intervals = posterior.hdi(level).intervals if hdi else [posterior.interval(level)]
        expected = {
            "median": posterior.median(),
            "lower": intervals[0][0],
            "upper": intervals[-1][1],
        }
        for name, value in expected.items():
            assert compute_location_error(table[name][row], value, posterior.std()) <= 1
        assert compute_tail_error(table["prob"][row], posterior.prob(**bounds)) <= 1


@pytest.mark.parametrize(
    ("text", "hdi"),
    [
        ("truncate(0.1*normal(0.5,1) + 0.9*normal(0.5,0.035))", False),
        ("logitnormal(-1, 1)", True),
        ("1e-4*truncnormal(0.4137, 1e-5) + 1*beta(2, 2)", False),
    ],
)
def test_interpolation_under_smooth_prior_resolves_narrow_peaks(text, hdi):
    rng = np.random.default_rng(4)
    n = np.exp(rng.uniform(12, 22, 30_000)).astype(int)
    k = rng.binomial(n, np.append(np.full(10, 0.4137), rng.random(len(n) - 10)))
    table = kofn.estimate(kofn.Counts(k, n), prior=[text], hdi=hdi)
    rows = np.append(np.arange(10), rng.choice(len(n), 300))  # too few to be interpolated
    expected = kofn.estimate(kofn.Counts(k[rows], n[rows]), prior=[text], hdi=hdi)
    for name in ("mean", "sd", "median", "lower", "upper"):
        assert (np.abs(table[name][rows] - expected[name]) <= 1e-9 * expected["sd"]).all()
    assert table["log_evidence"][rows] == pytest.approx(expected["log_evidence"], rel=1e-9)
