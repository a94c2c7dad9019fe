"""Each fast path for large batches is taken, and its results match the oracle."""

from functools import cache

import numpy as np
import pytest

import kofn
from kofn.engine.batches import summaries
from tests.reference import oracle, random_cases
from tests.reference.tolerances import (
    HDI_TOLERANCE,
    compute_location_error,
    compute_row_errors,
    find_tolerance_failures,
)

BETA_PRIORS = ["uniform", "jeffreys", "beta(30, 1000)"]
SMOOTH_PRIORS = ["truncate(0.1*normal(0.5,1) + 0.9*normal(0.5,0.035))", "logitnormal(-1, 1)"]
SAMPLES = [(370, 2120), (999, 200_000_000), (4 * 10**11 + 7, 10**12), (10**9 - 600, 10**9)]

make_exact_posterior = cache(oracle.Posterior)


@pytest.fixture
def integrated_counts(monkeypatch):
    """A list that records each (successes, failures) pair that is integrated directly."""
    pairs, original_batch = [], summaries.Batch

    def make_recorded_batch(prior, k, m):
        pairs.extend(zip(k, m, strict=True))
        return original_batch(prior, k, m)

    monkeypatch.setattr(summaries, "Batch", make_recorded_batch)
    return pairs


def make_counts_with_neighbours(k, n):
    """Return k of n as the first row, followed by enough nearby rows to trigger interpolation."""
    steps = np.indices((41, 41)).reshape(2, -1) - 20
    pair = np.array([[k], [n - k]])
    successes, failures = np.append(pair, pair + steps * np.maximum(pair // 2000, 1), axis=1)
    trials = successes + failures
    is_valid = trials <= 10**12
    return kofn.Counts(successes[is_valid], trials[is_valid])


@cache
def make_exact_case(text, k, n):
    return random_cases.make_case(make_exact_posterior(text, k, n), 0.5)


def find_first_row_failures(table, text, k, n, threshold=0.5):
    """Return the columns of the first row that miss their tolerances. "prob" may be absent."""
    prob_above = float(make_exact_posterior(text, k, n).prob_above(threshold))
    case = make_exact_case(text, k, n) | {"threshold": threshold, "prob_above": prob_above}
    row = {"prob": prob_above} | {name: table[name][0] for name in table}
    return find_tolerance_failures(compute_row_errors(row, case))


@pytest.mark.parametrize(("k", "n"), SAMPLES)
@pytest.mark.parametrize("text", BETA_PRIORS + SMOOTH_PRIORS)
def test_interpolated_row_matches_oracle(text, k, n, integrated_counts):
    table = kofn.estimate(make_counts_with_neighbours(k, n), prior=[text])
    assert (k, n - k) not in integrated_counts
    assert not find_first_row_failures(table, text, k, n)


@pytest.mark.parametrize(("k", "n"), SAMPLES[:3])
@pytest.mark.parametrize("text", [BETA_PRIORS[1], SMOOTH_PRIORS[1]])
def test_interpolated_hdi_matches_oracle(text, k, n, integrated_counts):
    row = kofn.estimate(make_counts_with_neighbours(k, n), prior=text, hdi=True).to_dicts()[0]
    assert (k, n - k) not in integrated_counts
    exact = make_exact_posterior(text, k, n)
    (interval,) = exact.hdi()
    for actual, expected in zip((row["lower"], row["upper"]), interval, strict=True):
        assert compute_location_error(actual, float(expected), float(exact.sd), HDI_TOLERANCE) <= 1


@pytest.mark.parametrize(("k", "n"), SAMPLES)
@pytest.mark.parametrize("text", BETA_PRIORS)
def test_beta_closed_forms_match_oracle(text, k, n, monkeypatch):
    threshold = kofn.prior(text).update(k, n).ppf(0.99999)
    monkeypatch.setattr(summaries, "Batch", None)  # makes direct integration fail
    table = kofn.estimate(make_counts_with_neighbours(k, n), prior=[text], above=threshold)
    assert not find_first_row_failures(table, text, k, n, threshold)


@pytest.mark.parametrize("repeat_count", [50, 20_000], ids=["by sorting", "by table"])
@pytest.mark.parametrize(("k", "n"), [(7, 10), (1200, 2000)])
def test_duplicate_counts_share_one_integrated_result(k, n, repeat_count, integrated_counts):
    text = "0.5*point(0.5) + 0.5*uniform"
    counts = kofn.Counts(*np.tile([[k, 0], [n, 3]], repeat_count))
    table = kofn.estimate(counts, prior=[text], above=0.5)
    assert sorted(integrated_counts) == [(0, 3), (k, n - k)]
    assert not find_first_row_failures(table, text, k, n)
    assert (table["mean"][::2] == table["mean"][0]).all()
