"""Comparisons within strata and pairs."""

import pickle

import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013

import kofn
from kofn import Counts, compare, tally
from tests.inference.datasets import make_paired_outcomes
from tests.support import get_codes, get_diagnostic, raises_code

# Admissions to Berkeley's six largest departments in 1973 (Bickel, Hammel and O'Connell 1975).
BERKELEY = Counts(
    [512, 89, 353, 17, 120, 202, 138, 131, 53, 94, 22, 24],
    [825, 108, 560, 25, 325, 593, 417, 375, 191, 393, 373, 341],
    labels={"gender": ["male", "female"] * 6, "dept": np.repeat(list("ABCDEF"), 2)},
    within="dept",
)


def make_stratified_counts(k, n, arm_names="abc", **options):
    """Create `Counts` from `k`, of shape (arms, strata), and `n`, which is broadcast to it."""
    arm, stratum = np.indices(np.shape(k))
    labels = {"arm": np.array(list(arm_names))[arm.ravel()], "site": stratum.ravel()}
    n = np.broadcast_to(n, arm.shape)
    return Counts(np.ravel(k), n.ravel(), labels=labels, within="site", **options)


def test_berkeley_admissions_give_the_mantel_haenszel_difference():
    result = compare(BERKELEY)
    k, n = BERKELEY.k.reshape(6, 2), BERKELEY.n.reshape(6, 2)
    mantel_haenszel = np.average(np.diff(k / n).ravel(), weights=n.prod(1) / n.sum(1))
    assert result.difference().median() == approx(mantel_haenszel, abs=2e-4)
    assert mantel_haenszel == approx(0.02, abs=0.002)
    assert np.diff(result.table()["observed"]) == approx(-0.14, abs=0.002)


def test_each_stratum_has_its_own_comparison():
    result = compare(BERKELEY)
    assert list(result.strata) == list("ABCDEF")
    expected = compare([kofn.Beta(513, 314), kofn.Beta(90, 20)]).difference().interval()
    assert result.strata["A"].difference().interval() == approx(expected)
    assert pickle.loads(pickle.dumps(result)).strata["B"].table()["n"].tolist() == [560, 25]


@pytest.mark.parametrize(
    ("table", "expected", "tolerance"),
    [((18, 3, 380, 99), 0.99957, 5e-4), ((7, 1, 8, 5), 0.98047, 2e-3)],
)
def test_pairs_approximate_the_dirichlet_posterior(table, expected, tolerance):
    """The exact answer is P(Beta(only new + 1, only old + 1) > 1/2)."""
    result = compare(make_stratified_counts(make_paired_outcomes(*table), 1))
    assert result.prob_best["b"] == approx(expected, abs=tolerance)


def test_one_stratum_equals_an_unstratified_comparison():
    expected = compare(Counts([3, 19], [40, 90]), prior="jeffreys").table()
    actual = compare(make_stratified_counts([[3], [19]], [[40], [90]]), prior="jeffreys").table()
    for column in expected.columns[1:]:
        assert actual[column] == approx(expected[column], rel=1e-9, nan_ok=True)


def test_one_stratum_ranks_four_arms_as_unstratified_counts_do():
    k, n, options = [0, 3, 0, 0], [1, 21, 11, 45], {"prior": "uniform", "lower_is_better": True}
    actual = compare(make_stratified_counts(np.c_[k], np.c_[n], "ABCD"), **options).prob_best
    expected = compare(Counts(k, n, labels={"arm": list("ABCD")}), **options).prob_best
    assert actual == approx(expected, abs=1e-9)


def test_a_contrast_depends_only_on_its_two_arms():
    rng = np.random.default_rng(0)
    n = rng.integers(5, 200, (3, 12))
    k = rng.binomial(n, rng.uniform(0.2, 0.6, 12))
    three_arms = compare(make_stratified_counts(k, n))
    two_arms = compare(make_stratified_counts(k[:2], n[:2]))
    expected = two_arms.difference().interval()
    assert three_arms.difference("b").interval() == approx(expected, rel=1e-12)
    assert three_arms.table()["ratio_upper"][1] == approx(two_arms.ratio().interval()[1])


@pytest.mark.parametrize("seed", range(4))
def test_prob_best_with_two_correlated_arms_matches_the_bayesian_bootstrap(seed):
    rng = np.random.default_rng(seed)
    first, third, fourth = rng.random((3, 600)) < [[0.7], [0.69], [0.66]]
    second = first ^ (rng.random(600) < 0.04)
    outcomes = np.array([first, second, third, fourth]).astype(int)
    draws = rng.exponential(size=(4000, 600)) @ outcomes.T
    expected = np.bincount(draws.argmax(axis=1), minlength=4) / 4000
    actual = compare(make_stratified_counts(outcomes, 1, "abcd")).prob_best
    assert list(actual.values()) == approx(expected, abs=0.06)


@pytest.mark.parametrize("seed", range(8))
def test_swapping_outcomes_and_reversing_strata_mirrors_the_result(seed):
    rng = np.random.default_rng(seed)
    arm_count = rng.integers(2, 4)
    n = rng.integers(1, rng.choice([2, 8, 500]), (arm_count, rng.integers(2, 30)))
    k = rng.binomial(n, rng.choice([0, 0.02, 0.5, 1], (arm_count, 1)))
    result = compare(make_stratified_counts(k, n), prior="uniform")
    mirrored_counts = make_stratified_counts((n - k)[:, ::-1], n[:, ::-1])
    mirrored = compare(mirrored_counts, prior="uniform", lower_is_better=True)
    assert mirrored.prob_best == approx(result.prob_best, abs=1e-9)
    assert mirrored.difference("b").median() == approx(-result.difference("b").median(), abs=1e-9)
    if arm_count == 2:
        assert result.prob_best["b"] == approx(result.difference().sf(0), abs=1e-9)


def test_design_effects_apply_within_strata():
    halved = compare(make_stratified_counts([[10, 30], [14, 35]], 50))
    doubled = compare(make_stratified_counts([[20, 60], [28, 70]], 100, design_effect=2))
    assert doubled.prob_best == approx(halved.prob_best)


def test_strata_that_lack_an_arm_are_excluded():
    k, n = [[10, 30, 90], [14, 35, 0]], [[50, 50, 100], [50, 50, 0]]
    result = compare(make_stratified_counts(k, n))
    expected = compare(make_stratified_counts([[10, 30], [14, 35]], 50))
    assert result.prob_best == approx(expected.prob_best)
    note = get_diagnostic(result, "incomplete-strata")
    assert (note.column, note.values) == ("site", (1, 100, "2"))  # strata, trials, names
    assert list(result.strata) == [0, 1]
    with pytest.raises(KeyError):
        result.strata[2]


def test_compare_raises_if_no_stratum_has_two_arms():
    with raises_code("no-shared-strata", column="site", values=["b"]):
        compare(make_stratified_counts([[1, 0], [0, 1]], [[5, 0], [0, 5]]))


def test_prior_sensitivity_in_one_stratum_is_only_a_note():
    counts = make_stratified_counts([[200, 200], [240, 0]], [[40000, 40000], [40000, 40]])
    result = compare(counts)
    assert not result.diagnostics
    assert get_codes(result.strata[1]) == ["default-prior-sensitivity"]
    assert get_diagnostic(result.report(), "stratum-prior-sensitivity").values == ("1",)
    ignored = compare(counts, ignore="stratum-prior-sensitivity")
    assert get_codes(ignored.report()) == ["check-ignored"]


def test_outcome_columns_are_matched_by_row():
    old, new = make_paired_outcomes(18, 3, 380, 99)
    wide = pl.DataFrame({"old": [*old, None, 1], "new": [*new, 1, None]})
    result = compare(tally(wide, outcome=["old", "new"], blank="skip"))
    expected = compare(make_stratified_counts([old, new], 1))
    assert result.difference().interval() == approx(expected.difference().interval())
    assert result.table()["n"].tolist() == [500, 500]
    assert get_diagnostic(result, "unmatched-rows").values == (2,)
    assert not result.strata


def test_compare_raises_if_no_row_has_every_outcome():
    wide = pl.DataFrame({"old": [1, 0, None, None], "new": [None, None, 1, 0]})
    with raises_code("no-matched-rows"):
        compare(tally(wide, outcome=["old", "new"], blank="skip"))


def test_matched_rows_within_questions_equal_their_sums_by_question():
    rng = np.random.default_rng(1)
    outcomes = (rng.random((2, 60, 8)) < rng.beta(0.4, 0.4, (2, 60, 1))).astype(int)
    wide = {"question": np.arange(60).repeat(8), "a": outcomes[0].ravel(), "b": outcomes[1].ravel()}
    result = compare(tally(pl.DataFrame(wide), outcome=["a", "b"], within="question"))
    expected = compare(make_stratified_counts(outcomes.sum(axis=2), 8))
    assert result.difference().interval() == approx(expected.difference().interval())
    assert result.strata[3].table()["k"].tolist() == outcomes[:, 3].sum(axis=1).tolist()


def test_counts_estimates_and_posteriors_give_the_same_comparison():
    estimates = kofn.estimate(BERKELEY, prior="beta(4, 6)")
    expected = compare(BERKELEY, prior="beta(4, 6)").prob_best
    assert compare(estimates).prob_best == compare(estimates.posteriors).prob_best == expected


def test_strata_can_be_looked_up_by_their_text():
    days = np.array(["2026-03-01", "2026-03-02"], "datetime64[ns]").repeat(2)
    labels = {"arm": list("abab"), "day": days}
    strata = compare(Counts([1, 2, 3, 4], 5, labels=labels, within="day")).strata
    assert list(map(str, strata)) == ["2026-03-01", "2026-03-02"]
    assert strata["2026-03-02"].table()["k"].tolist() == [3, 4]
