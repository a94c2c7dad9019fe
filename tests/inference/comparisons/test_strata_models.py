"""The fixed and sampled models of strata, and arms that share only some strata."""

import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable

from kofn import compare, tally
from tests.inference.comparisons.test_strata import make_stratified_counts
from tests.support import get_codes, get_diagnostic, raises_code

# Tuberculosis in 13 trials of the BCG vaccine (Colditz et al. 1994): controls, then vaccinated.
BCG = make_stratified_counts(
    [
        [11, 29, 11, 248, 47, 372, 10, 499, 45, 65, 141, 3, 29],
        [4, 6, 3, 62, 33, 180, 8, 505, 29, 17, 186, 5, 27],
    ],
    [
        [139, 303, 220, 12867, 5808, 1451, 629, 88391, 7277, 1665, 27338, 2341, 17854],
        [123, 306, 231, 13598, 5069, 1541, 2545, 88391, 7499, 1716, 50634, 2498, 16913],
    ],
)


def simulate_table(stratum_count, seed, arm_count=2, difference_sd=0.0):
    """Return k and n, of shape (arms, strata), with 400 trials in each cell."""
    rng = np.random.default_rng(seed)
    shifts = rng.normal(0, difference_sd, (arm_count, stratum_count))
    n = np.full((arm_count, stratum_count), 400)
    return rng.binomial(n, rng.uniform(0.3, 0.6, stratum_count) + shifts), n


def estimate_sd(contrast):
    lower, upper = contrast.interval()
    return (upper - lower) / (2 * stats.norm.ppf(0.975))


def make_partial_outcomes():
    """Return three models' outcomes on 300 questions. The third has only 60 easy ones."""
    baseline = np.r_[np.ones(58), np.zeros(2), np.ones(86), np.zeros(154)]
    new = np.r_[np.ones(56), np.zeros(4), np.zeros(57), np.ones(50), np.zeros(133)]
    return np.array([baseline, new, np.r_[baseline[:60], np.full(240, np.nan)]])


def make_ragged_counts(outcomes):
    return make_stratified_counts(np.nan_to_num(outcomes).astype(int), 1 - np.isnan(outcomes))


def test_two_segments_keep_the_power_of_the_cochran_mantel_haenszel_test():
    result = compare(make_stratified_counts([[174, 988], [192, 1110]], 5809))
    assert result.prob_best["b"] == approx(0.999, abs=2e-4)
    assert result.difference().interval() == approx((0.0044, 0.0197), abs=5e-5)
    assert result._arms.strata_model == "fixed"
    assert not result.diagnostics


def test_bcg_trials_give_the_mantel_haenszel_risk_ratio_and_a_note():
    result = compare(BCG)
    assert result.ratio().median() == approx(0.635, abs=1e-3)
    assert result.ratio().interval() == approx((0.588, 0.686), abs=1e-3)
    note = get_diagnostic(result, "heterogeneous-strata")
    assert (note.column, note.values) == ("site", ("b",))
    (fix,) = note.fixes
    assert (fix.call, fix.options) == ("compare", {"strata_model": "sampled"})
    sampled = compare(BCG, **fix.options)
    assert not sampled.diagnostics
    assert estimate_sd(sampled.difference()) > 5 * estimate_sd(result.difference())


@pytest.mark.parametrize("seed", range(20))
def test_fixed_strata_agree_with_statsmodels(seed):
    """The test takes its variance under the null hypothesis, so z differs by up to 0.02 + 3%."""
    rng = np.random.default_rng(seed)
    n = rng.integers(200, 2000, (2, rng.integers(2, 31)))
    k = rng.binomial(n, np.outer([1, rng.uniform(0.9, 1.1)], rng.uniform(0.05, 0.7, n.shape[1])))
    expected = StratifiedTable(np.array([[k[1], n[1] - k[1]], [k[0], n[0] - k[0]]]))
    result = compare(make_stratified_counts(k, n), strata_model="fixed")
    assert result.ratio().median() == approx(expected.riskratio_pooled, rel=5e-4)
    z_score = stats.norm.isf(min(result.prob_best.values()))
    assert z_score == approx(
        np.sqrt(expected.test_null_odds().statistic), abs=0.02 + 0.03 * z_score
    )


@pytest.mark.parametrize("stratum_count", [5, 15, 40])
def test_sampled_strata_of_one_size_give_the_paired_t_interval(stratum_count):
    k, n = simulate_table(stratum_count, 0, difference_sd=0.04)
    expected = stats.ttest_rel(k[1] / n[1], k[0] / n[0]).confidence_interval()
    result = compare(make_stratified_counts(k, n), strata_model="sampled")
    assert result.difference().interval() == approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [([100] * 14, "fixed"), ([100] * 15, "sampled"), ([3000] + [100] * 19, "fixed")],
)
def test_auto_follows_the_effective_number_of_strata(sizes, expected):
    n = np.array([sizes, sizes])
    counts = make_stratified_counts(np.random.default_rng(0).binomial(n, 0.3), n)
    result = compare(counts)
    assert result._arms.strata_model == expected
    assert result.prob_best == compare(counts, strata_model=expected).prob_best
    assert f"strata are {expected}" in " ".join(str(result.report()).split())


def test_sampled_strata_raise_for_a_single_stratum():
    with raises_code("too-few-strata"):
        compare(make_stratified_counts([[3], [9]], 20), strata_model="sampled")


def test_sampled_strata_that_agree_exactly_get_a_note():
    counts = make_stratified_counts([[10] * 20, [11] * 20], 100)
    assert get_codes(compare(counts)) == ["underdispersed-strata"]
    assert not compare(counts, strata_model="fixed").diagnostics


def test_clusters_that_span_sampled_strata_still_widen_the_interval():
    """Each user has the same propensity on all 20 days, which their scatter can't show."""
    rng = np.random.default_rng(0)
    outcomes = rng.random((2, 100, 20)) < rng.beta(0.5, 0.5, (2, 100, 1))
    arm, user, day = np.indices(outcomes.shape).reshape(3, -1)
    log = pl.DataFrame({"arm": arm, "user": 100 * arm + user, "day": day, "y": outcomes.ravel()})
    result = compare(tally(log, outcome="y", by="arm", cluster="user", within="day"))
    expected = np.sqrt(outcomes.mean(axis=2).var(axis=1, ddof=1).sum() / 100)
    assert estimate_sd(result.difference()) == approx(expected, rel=0.1)


def test_pairs_within_fixed_blocks_have_the_stratified_paired_variance():
    rng = np.random.default_rng(0)
    outcomes = (rng.random((2, 3, 400)) < [[[0.5], [0.5], [0.5]], [[0.2], [0.5], [0.9]]]) * 1
    wide = {"topic": np.arange(3).repeat(400), "a": outcomes[0].ravel(), "b": outcomes[1].ravel()}
    result = compare(tally(pl.DataFrame(wide), outcome=["a", "b"], within="topic"))
    expected = np.sqrt((outcomes[1] - outcomes[0]).var(axis=1, ddof=1).sum() / 400) / 3
    assert estimate_sd(result.difference()) == approx(expected, rel=0.01)
    assert get_codes(result) == ["heterogeneous-strata"]


def test_an_arm_with_few_questions_does_not_cut_the_others():
    result = compare(make_ragged_counts(make_partial_outcomes()))
    assert result.difference("b").median() == approx(-0.126, abs=1e-3)
    assert result.difference("b").interval() == approx((-0.183, -0.069), abs=2e-3)
    table = result.table()
    assert (table["k"].tolist(), table["n"].tolist()) == ([144, 106, 58], [300, 300, 60])
    # On their shared questions, c equals a.
    assert table["mean"] == approx([0.48, 0.353, 0.48], abs=2e-3)
    assert table["prob_best"] == approx([0.5, 0, 0.5], abs=0.01)
    assert get_diagnostic(result, "incomplete-arms").values == ("c",)


def test_a_blank_in_a_third_column_does_not_cut_the_other_pairs():
    outcomes = make_partial_outcomes()
    wide = pl.DataFrame(dict(zip("abc", outcomes, strict=True)), nan_to_null=True).cast(pl.Int64)
    actual = compare(tally(wide, outcome=list("abc"), blank="skip")).table()
    expected = compare(make_ragged_counts(outcomes)).table()
    for column in expected.columns[1:]:
        assert actual[column] == approx(expected[column], nan_ok=True)


def test_a_leader_with_few_questions_does_not_revive_a_beaten_arm():
    outcomes = make_partial_outcomes()
    outcomes[2] = np.nan
    outcomes[2, 50:60] = 1
    result = compare(make_ragged_counts(outcomes))
    assert result.prob_best["b"] < 1e-4
    assert result.prob_best["c"] == approx(result.difference("c").sf(0), abs=0.05)


@pytest.mark.parametrize("model", ["auto", "fixed", "sampled"])
@pytest.mark.parametrize("seed", range(4))
def test_each_contrast_equals_that_of_its_two_arms_alone(seed, model):
    k, n = simulate_table(25, seed, arm_count=3, difference_sd=0.02)
    is_present = np.random.default_rng(seed).random(n.shape) < [[0.9], [0.9], [0.3]]
    k, n = k * is_present, n * is_present
    result = compare(make_stratified_counts(k, n), strata_model=model)
    for index, name in ((1, "b"), (2, "c")):
        alone = compare(make_stratified_counts(k[[0, index]], n[[0, index]]), strata_model=model)
        assert result.difference(name).interval() == approx(alone.difference().interval())
    reversed_counts = make_stratified_counts(k[::-1, ::-1], n[::-1, ::-1], "cba")
    reordered = compare(reversed_counts, baseline="a", strata_model=model)
    assert reordered.prob_best == approx(result.prob_best)


def test_arms_that_share_strata_only_with_the_baseline_are_ranked_through_it():
    k, n = [[100, 500], [150, 0], [0, 520]], [[1000, 1000], [1000, 0], [0, 1000]]
    result = compare(make_stratified_counts(k, n))
    z_score = 0.03 / np.hypot(
        estimate_sd(result.difference("b")), estimate_sd(result.difference("c"))
    )
    assert result.prob_best["b"] == approx(stats.norm.cdf(z_score), abs=0.02)
    assert "Within each site" in str(result.report())
    with raises_code("no-shared-strata", values=["c"]):
        compare(make_stratified_counts(k, n), baseline="b")
