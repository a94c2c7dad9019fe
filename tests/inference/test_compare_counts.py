"""Comparisons of counts: their priors, baseline, thresholds and verdicts."""

import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

import kofn
from kofn import compare, tally
from tests.inference.datasets import LOG_COLUMNS, make_arm_counts
from tests.support import get_codes, get_fix_options, raises_code

SMALL_TRIAL = make_arm_counts(placebo=(1, 6), active=(14, 24))


@pytest.mark.parametrize("seed", range(5))
def test_a_log_of_independent_trials_passes_every_check(seed):
    """It has a unique id, a country, revenue, a trend, and subject numbers that each arm reuses."""
    rng, row_count = np.random.default_rng(seed), 4000
    day, arm = rng.integers(0, 14, row_count), rng.integers(0, 2, row_count)
    bought = rng.random(row_count) < 0.05 + 0.02 * day
    log = pl.DataFrame({"user_id": np.arange(row_count), "day": day, "arm": arm, "bought": bought})
    log = log.with_columns(
        country=rng.choice(["fr", "de"], row_count),
        revenue=bought * 9.5,
        subject=pl.int_range(pl.len()).over("arm"),
    )
    result = compare(tally(log, **LOG_COLUMNS))
    assert result.table()["k"].sum() == bought.sum()
    assert not result.diagnostics


@pytest.mark.parametrize(
    "prior",
    [
        {"placebo": "beta(11,32)", "dose=2 (mg)": kofn.Beta(2, 2)},
        ["placebo=beta(11,32)", "dose=2 (mg)=beta(mean=0.5, n=4)"],
        ["beta(mean=0.5, n=4)", " placebo = beta(11,32)"],
    ],
)
def test_each_arm_takes_its_own_prior(prior):
    result = compare(make_arm_counts(**{"dose=2 (mg)": (14, 24), "placebo": (1, 6)}), prior=prior)
    assert [arm._beta_shapes for arm in result.arms.values()] == [(16, 12), (12, 37)]
    assert (result.baseline, result.diagnostics) == ("placebo", ())


def test_a_shared_prior_that_biases_one_arm_gets_a_note():
    (note,) = compare(SMALL_TRIAL, prior="beta(11,32)").diagnostics
    assert note.code == "shared-prior-conflict"
    assert note.values == ("active", approx(14 / 24), approx(25 / 67))


@pytest.mark.parametrize(
    ("options", "code", "expected"),
    [
        ({"prior": {"palcebo": "uniform"}}, "unknown-arm", {"values": ["palcebo"]}),
        ({"prior": ["uniform", "jeffreys"]}, "too-many-priors", {"values": []}),
        (
            {"prior": ["placebo=uniform", "placebo=jeffreys"]},
            "too-many-priors",
            {"values": ["placebo"]},
        ),
        ({"prior": "beta(mean=0.3"}, "invalid-prior-text", {}),
        ({"relative": True, "above": -10}, "out-of-range", {"fixes": [{"above": -0.1}]}),
        ({"certainty": 0.2}, "out-of-range", {"values": [0.2]}),
    ],
)
def test_invalid_options_raise(options, code, expected):
    with raises_code(code, **expected):
        compare(SMALL_TRIAL, **options)


def test_arms_with_one_name_raise():
    with raises_code("duplicate-arms", values=["a"]):
        compare(kofn.Counts([1, 2], 5, labels={"arm": ["a", "a"]}))


def test_a_prior_for_distributions_raises():
    with raises_code("conflicting-options", fixes=[{"prior": None}]):
        compare([kofn.Uniform()] * 2, prior="jeffreys")


def test_a_relative_threshold_applies_to_the_lift():
    result = compare(make_arm_counts(old=(50, 500), new=(65, 500)), above=0.1, relative=True)
    assert result.table()["prob"][1] == approx(0.8253, abs=5e-5)
    assert result.lift().sf(0.1) == approx(result.ratio().sf(1.1))


@pytest.mark.parametrize(
    ("names", "expected"), [("x CONTROL", "CONTROL"), ("x Placebo", "Placebo"), ("x controls", "x")]
)
def test_the_default_baseline_is_a_control_or_else_the_first_arm(names, expected):
    assert compare(dict.fromkeys(names.split(), "uniform")).baseline == expected


def test_a_default_baseline_gets_a_note_only_if_a_verdict_depends_on_it():
    counts = make_arm_counts(treatment=(620, 10000), original=(500, 10000))
    (note,) = compare(counts, certainty=0.95).diagnostics
    assert (note.code, note.values) == ("default-baseline", ("treatment",))
    assert get_fix_options(note) == [{"baseline": "treatment"}, {"baseline": "original"}]
    assert not compare(counts).diagnostics
    assert not compare(counts, certainty=0.95, baseline="treatment").diagnostics


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["pass", "undecided", "fail"]),
        ({"lower_is_better": True}, ["fail", "undecided", "pass"]),
        ({"above": -0.04}, ["pass", "pass", "undecided"]),
        ({"above": 0.5, "relative": True}, ["fail", "fail", "fail"]),
    ],
)
def test_verdicts_follow_the_threshold_and_direction(options, expected):
    counts = make_arm_counts(
        control=(300, 1000), up=(360, 1000), same=(305, 1000), down=(240, 1000)
    )
    assert compare(counts, certainty=0.95, **options).table()["verdict"].tolist() == [
        None,
        *expected,
    ]


@pytest.mark.parametrize("k", range(4))
def test_a_verdict_from_the_default_prior_needs_fishers_test(k):
    counts = make_arm_counts(control=(10, 40000), winner=(20000, 40000), small=(k, 300))
    result = compare(counts, certainty=0.9)
    assert result.table()["prob_beats_baseline"][2] > 0.9
    p_value = stats.fisher_exact([[k, 300 - k], [10, 39990]], alternative="greater").pvalue
    assert result.table()["verdict"][2] == ("pass" if p_value <= 0.1 else "undecided")
    withheld = [note.values for note in result.diagnostics if note.code == "verdict-withheld"]
    assert withheld == ([("small",)] if p_value > 0.1 else [])
    assert compare(counts, certainty=0.9, prior="uniform").table()["verdict"][2] == "pass"


def test_an_arm_with_no_trials_is_undecided():
    counts = make_arm_counts(a=(5, 10), b=(0, 0))
    result = compare(counts, above=-0.9, certainty=0.9, prior="uniform")
    assert result.table()["verdict"][1] == "undecided"


def test_a_verdict_from_three_trials_is_withheld():
    table = compare(make_arm_counts(a=(1, 2), b=(0, 1)), above=-0.8, certainty=0.95).table()
    assert table["prob"][1] > 0.95
    assert (table["verdict"][1], get_codes(table)) == ("undecided", ["verdict-withheld"])
