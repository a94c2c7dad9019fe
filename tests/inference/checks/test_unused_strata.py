import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

from kofn import compare, tally
from tests.inference.datasets import INPUTS, LOG_COLUMNS, RAMP, expand_to_trials, make_answer_log
from tests.support import get_codes, get_diagnostic, get_fix_options, raises_code

COLUMNS = {"outcome": "right", "by": "model"}


def test_compare_raises_on_unused_pairing(compare_counts):
    log = make_answer_log(18, 3, 380, 99)
    fixes = [{"within": "question"}, {"rows": "sum"}]
    with raises_code("unused-pairing", column="question", fixes=fixes):
        compare_counts(tally(log, **COLUMNS))
    assert compare_counts(tally(log, within="question", **COLUMNS)).prob_best["new"] > 0.999
    unpaired = compare_counts(tally(log, rows="sum", **COLUMNS))
    assert unpaired.prob_best["new"] == approx(0.874, abs=1e-3)


def test_unused_pairing_by_the_cluster_column_is_only_a_note(compare_counts):
    result = compare_counts(tally(make_answer_log(18, 3, 380, 99), cluster="question", **COLUMNS))
    note = get_diagnostic(result, "cluster-not-paired")
    assert get_fix_options(note) == [{"within": "question", "cluster": None}]


@pytest.mark.parametrize("question_count", [20, 50, 300])
def test_unused_pairing_is_detected_in_small_benchmarks(question_count):
    table = np.array([1, 1, 11, 7]) * question_count // 20
    with raises_code("unused-pairing"):
        compare(tally(make_answer_log(*table), **COLUMNS), prior="uniform")


def test_subject_numbers_that_agree_by_chance_do_not_raise():
    """Two of these five unrelated arms agree on all but one of their ten subjects."""
    outcomes = "1111100000", "1111000000", "0101010101", "0010011011", "1000101110"
    arm, subject = np.divmod(range(50), 10)
    data = {"arm": arm, "subject": subject, "cured": list(map(int, "".join(outcomes)))}
    assert len(compare(tally(data, outcome="cured", by="arm"), prior="uniform").arms) == 5


def test_balanced_centres_run_with_a_note_that_offers_within():
    result = compare(tally(INPUTS / "multicentre.csv", outcome="y", by="arm"))
    note = get_diagnostic(result, "available-strata")
    assert get_fix_options(note) == [{"within": "SITEID"}]
    assert result.prob_best["drug"] == approx(stats.beta(73, 72).expect(stats.beta(79, 80).sf))


def test_balanced_strata_raise_if_matching_would_narrow_the_difference_by_a_fifth(convert_frame):
    arm, centre, trial = np.indices((2, 4, 100)).reshape(3, -1)
    log = pl.DataFrame({"x": centre, "arm": arm, "bought": trial < np.where(centre % 2, 90, 10)})
    fixes = [{"within": "x"}, {"ignore": "unused-strata"}]
    with raises_code("unused-strata", column="x", fixes=fixes) as caught:
        compare(tally(convert_frame(log), **LOG_COLUMNS))
    assert caught.value.diagnostics[0].values == approx([1 - np.sqrt(0.09 / 0.25)], abs=0.01)


def test_unbalanced_strata_that_bias_the_difference_raise():
    log = expand_to_trials(RAMP).select("arm", "bought", x=pl.format("site {}", "day"))
    with raises_code("unused-strata", column="x") as caught:
        compare(tally(log, **LOG_COLUMNS))
    assert caught.value.diagnostics[0].values == approx((1400 / 11000 - 3200 / 29000, 0))


def test_columns_that_the_arm_or_the_outcome_sets_are_not_strata():
    rng = np.random.default_rng(0)
    arm = rng.integers(0, 2, 4000)
    round_count = rng.poisson(rng.gamma(1, 10 + 5 * arm))
    bought = rng.random(4000) < 1 / (1 + np.exp(5 - round_count / 3))
    has_cart = bought | (rng.random(4000) < 0.05)
    columns = {
        "rounds": round_count,
        "has_cart": has_cart,
        "last_page": np.where(has_cart, "cart", rng.choice(["home", "item"], 4000)),
        "status": np.where(bought, rng.choice([200, 201], 4000), rng.choice([402, 500], 4000)),
        "price": bought * (10 + 2 * arm),
    }
    assert get_codes(compare(tally({"arm": arm, "bought": bought} | columns, **LOG_COLUMNS))) == []


def test_pairing_is_offered_if_a_third_arm_has_few_of_the_questions():
    log = make_answer_log(18, 3, 180, 99)
    third = log.filter(pl.col("question") % 5 == 0, model="old").with_columns(model=pl.lit("third"))
    with raises_code("unused-pairing", column="question"):
        compare(tally(pl.concat([log, third]), **COLUMNS))
