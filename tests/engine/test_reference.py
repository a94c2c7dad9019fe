"""The documented accuracy, against the oracle's stored and randomly drawn cases."""

import numpy as np
import pytest

import kofn
from tests.reference import random_cases
from tests.reference.tolerances import (
    HDI_TOLERANCE,
    compute_comparison_errors,
    compute_location_error,
    compute_posterior_errors,
    compute_row_errors,
    find_tolerance_failures,
    load_cases,
)

POSTERIOR_CASES, COMPARISON_CASES = load_cases("posteriors"), load_cases("comparisons")
HDI_CASES = [case for case in POSTERIOR_CASES if case.get("hdi95")]


def get_case_id(case):
    return case["id"]


@pytest.mark.parametrize("case", POSTERIOR_CASES, ids=get_case_id)
def test_posterior_and_its_parsed_text_match_oracle(case):
    posterior = kofn.prior(case["prior"]).update(case["k"], case["n"])
    assert not find_tolerance_failures(compute_posterior_errors(posterior, case))
    for text in (str(posterior), str(posterior.distribution)):
        parsed = kofn.prior(text).update(0, 0)
        errors = compute_posterior_errors(parsed, case | {"log_evidence": 0})
        assert not find_tolerance_failures(errors)


def make_batch_counts(case):
    """Return the counts of `case`, followed by 20 random rows."""
    rng = np.random.default_rng(0)
    n = np.exp(rng.uniform(0, 20, 20)).astype(int)
    k = rng.binomial(n, rng.random(len(n)) ** 4)
    return kofn.Counts([case["k"], *k], [case["n"], *n])


@pytest.mark.parametrize("case", POSTERIOR_CASES, ids=get_case_id)
def test_row_in_batch_matches_oracle(case):
    counts = make_batch_counts(case)
    table = kofn.estimate(counts, prior=[case["prior"]], above=case["threshold"])
    first_row = {name: table[name][0] for name in table}
    assert not find_tolerance_failures(compute_row_errors(first_row, case))


@pytest.mark.parametrize("case", HDI_CASES, ids=get_case_id)
def test_hdi_of_row_in_batch_matches_oracle(case):
    counts, intervals = make_batch_counts(case), case["hdi95"]
    small_batch = kofn.Counts(counts.k[:5], counts.n[:5])
    row = kofn.estimate(small_batch, prior=case["prior"], hdi=True).to_dicts()[0]
    assert row["pieces"] == len(intervals)
    for name, expected in (("lower", intervals[0][0]), ("upper", intervals[-1][1])):
        assert compute_location_error(row[name], expected, case["sd"], HDI_TOLERANCE) <= 1


@pytest.mark.parametrize("case", COMPARISON_CASES, ids=get_case_id)
def test_comparison_matches_oracle(case):
    arms = [
        kofn.prior(case[f"prior_{arm}"]).update(case[f"k_{arm}"], case[f"n_{arm}"]) for arm in "ab"
    ]
    assert not find_tolerance_failures(compute_comparison_errors(kofn.compare(arms), case))


@pytest.mark.parametrize("seed", range(10_000, 10_020))
def test_random_posterior_matches_oracle(seed):
    label, errors = random_cases.check_posterior(seed)
    assert not find_tolerance_failures(errors), label


@pytest.mark.parametrize("seed", range(10_000, 10_004))
def test_random_comparison_matches_oracle(seed):
    label, errors = random_cases.check_comparison(seed)
    assert not find_tolerance_failures(errors), label
