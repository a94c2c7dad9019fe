"""The `ignore` option of `tally`, `estimate` and `compare`."""

import pickle

import polars as pl
import pytest
from pytest import approx  # noqa: PT013

from kofn import Counts, compare, estimate, tally
from kofn.core.ignore import STATISTICAL_CHECKS
from kofn.inference.group_findings import find_prior_conflicts
from tests.inference.datasets import (
    DAILY_COLUMNS,
    LOG_COLUMNS,
    RAMP,
    expand_to_trials,
    make_answer_log,
    make_arm_counts,
    simulate_events,
)
from tests.support import get_codes, raises_code

RAMP_LOG = expand_to_trials(RAMP)
DRIFT = "allocation-drift"


def get_ignored_codes(source):
    """Return the codes that the "check-ignored" notes of `source` record."""
    return [note.values[0] for note in source.diagnostics if note.code == "check-ignored"]


def tally_ramp(**options):
    return tally(RAMP_LOG, **LOG_COLUMNS, **options)


@pytest.mark.parametrize(
    "run_comparison",
    [
        lambda: compare(tally_ramp(), ignore=DRIFT),
        lambda: compare(tally_ramp(ignore=[DRIFT])),
        lambda: compare(pickle.loads(pickle.dumps(tally_ramp(ignore=DRIFT)))),
        lambda: compare(estimate(tally_ramp(ignore=DRIFT))),
        lambda: compare(estimate(tally_ramp(), ignore=DRIFT)),
        lambda: compare(estimate(tally_ramp(), ignore=DRIFT).posteriors, ignore="shared-units"),
    ],
)
def test_ignored_code_reaches_compare_and_changes_no_number(run_comparison):
    result = run_comparison()
    assert result.prob_best == compare(tally_ramp(rows="sum")).prob_best
    assert get_codes(result) == ["check-ignored", "unequal-split"]
    assert get_ignored_codes(result.report()) == [DRIFT]


def test_ignored_drift_in_rows_of_counts_keeps_their_design_effects():
    counts = tally(RAMP, **DAILY_COLUMNS)
    result = compare(counts, ignore=DRIFT)
    assert get_ignored_codes(result) == [DRIFT]
    assert result.prob_best == approx(compare(dict(estimate(counts).posteriors)).prob_best)


def test_ignore_does_not_modify_its_input():
    counts = tally_ramp()
    compare(counts, ignore=DRIFT)
    estimate(counts, ignore=DRIFT)
    with raises_code(DRIFT):
        compare(counts)


def test_failures_are_raised_together_and_ignored_one_by_one():
    log = RAMP_LOG.with_columns(user=pl.int_range(pl.len()).over("arm"))
    counts = tally(log, **LOG_COLUMNS, unit="user")
    with raises_code(DRIFT) as caught:
        compare(counts)
    assert get_codes(caught.value) == ["shared-units", DRIFT]
    with raises_code(DRIFT) as caught:
        compare(counts, ignore="shared-units")
    assert get_codes(caught.value) == [DRIFT]
    result = compare(counts, ignore=[DRIFT, "shared-units"])
    assert get_ignored_codes(result) == ["shared-units", DRIFT]


def test_tally_ignores_repeated_subjects():
    counts = tally(simulate_events(), **LOG_COLUMNS, ignore="repeated-subjects")
    summed = tally(simulate_events(), **LOG_COLUMNS, rows="sum")
    assert estimate(counts).to_dicts() == estimate(summed).to_dicts()
    assert get_ignored_codes(estimate(counts).report()) == ["repeated-subjects"]


@pytest.mark.parametrize(
    ("code", "make_counts"),
    [
        (
            "unused-pairing",
            lambda: tally(make_answer_log(18, 3, 380, 99), outcome="right", by="model"),
        ),
        ("default-prior-sensitivity", lambda: make_arm_counts(a=(200, 40000), b=(0, 40))),
        ("arms-not-concurrent", lambda: tally(expand_to_trials(RAMP[[2, 5]]), **LOG_COLUMNS)),
        (
            "overdispersed-rows",
            lambda: tally(
                {"arm": list("abab"), "k": [10, 30, 40, 20], "species": list("xxyy")},
                successes="k",
                out_of=50,
                by="arm",
            ),
        ),
    ],
)
def test_compare_replaces_an_ignored_diagnostic_with_one_note(code, make_counts):
    report = compare(make_counts(), ignore=code).report()
    assert code not in get_codes(report)
    assert get_ignored_codes(report) == [code]


def test_prior_conflict_can_be_ignored():
    counts, code = Counts([2, 48], 50), "prior-conflict"
    prior = "beta(2, 60)"
    distributions = dict(estimate(counts, prior=prior).posteriors)
    for analyse in (
        lambda **options: compare(counts, prior=prior, **options),
        lambda **options: compare(distributions, **options),
    ):
        assert code in get_codes(analyse().report())
        report = analyse(ignore=code).report()
        assert code not in get_codes(report)
        assert get_ignored_codes(report) == [code]


def test_estimate_ignores_a_prior_conflict():
    counts = Counts([2, 48], 50, labels={"lot": ["A", "B"]})
    assert find_prior_conflicts(estimate(counts, prior="beta(2, 60)"))
    result = estimate(counts, prior="beta(2, 60)", ignore="prior-conflict")
    assert not find_prior_conflicts(result)
    assert get_ignored_codes(result.report()) == ["prior-conflict"]


def test_estimate_ignores_a_note_from_tally():
    dishes = {"lot": list("AAAABBBBCCCC"), "k": [99, 98, 45, 98, 90, 91, 89, 90, 85, 86, 84, 85]}
    counts, code = tally(dishes, successes="k", out_of=100, by="lot"), "replicates-disagree"
    assert code in get_codes(estimate(counts))
    result = estimate(counts, ignore=code)
    assert get_codes(result) == ["check-ignored", "intervals-widened"]
    assert result.to_dicts() == estimate(counts).to_dicts()


def test_ignoring_checks_that_pass_adds_no_note():
    data = {"arm": ["a", "b"], "k": [5, 7]}
    counts = tally(data, successes="k", out_of=20, by="arm", ignore=STATISTICAL_CHECKS)
    estimates = estimate(counts, ignore=STATISTICAL_CHECKS)
    assert compare(estimates, ignore=STATISTICAL_CHECKS).diagnostics == ()


@pytest.mark.parametrize("analyse", [estimate, compare])
@pytest.mark.parametrize("code", ["allocation_drift", "impossible-data", 3])
def test_ignore_takes_only_the_codes_of_statistical_checks(analyse, code):
    with raises_code("invalid-choice"):
        analyse(Counts([1, 2], 5), ignore=code)
