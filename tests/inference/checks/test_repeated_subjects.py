import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

from kofn import compare, estimate, shrink, tally
from kofn.aggregation.counts import Breakdown
from kofn.aggregation.groups import candidates
from kofn.inference.checks.identifier_correlation import detect_design_effect
from kofn.readers import column_hints
from tests.inference.datasets import LOG_COLUMNS, simulate_attempts, simulate_events
from tests.support import get_codes, get_fix_options, raises_code


def raises_for_identifier(column, is_shared=False):
    """Expect "repeated-subjects" for `column`, with a `within` fix only if the arms share it."""
    pairing = [{"within": column}] if is_shared else []
    fixes = [*pairing, {"unit": column}, {"cluster": column}, {"rows": "sum"}]
    return raises_code("repeated-subjects", column=column, fixes=fixes)


def simulate_daily_counts(is_correlated):
    """Simulate six overdispersed rows of counts for each of 300 users.

    If `is_correlated`, all of a user's rows have one rate.
    """
    rng, user = np.random.default_rng(6), np.arange(300).repeat(6)
    rate, n = rng.beta(1, 3, len(user)), rng.integers(1, 30, len(user))
    k = rng.binomial(n, rate[user] if is_correlated else rate)
    days = [*range(6)] * 300
    return pl.DataFrame({"user_id": user, "day": days, "arm": user % 2, "k": k, "n": n})


@pytest.mark.parametrize("sample_size", [10**6, 1000])
def test_tally_raises_on_repeated_users(convert_frame, sample_size, monkeypatch):
    monkeypatch.setattr(candidates, "SAMPLED_ROWS", sample_size)
    log = convert_frame(simulate_events(user_count=3000))
    with raises_for_identifier("user_id") as caught:
        tally(log, **LOG_COLUMNS)
    (design_effect,) = caught.value.diagnostics[0].values
    assert 2 <= np.sqrt(design_effect) < 2.95
    assert tally(log, **LOG_COLUMNS, rows="sum").diagnostics == ()


@pytest.mark.parametrize("pattern", ["one bot", "few subjects"])
def test_few_identifiers_with_many_rows_are_detected_in_a_sample(pattern, monkeypatch):
    monkeypatch.setattr(candidates, "SAMPLED_ROWS", 2000)
    rng, row = np.random.default_rng(1), np.arange(100_000)
    user = np.maximum(row, 2000) if pattern == "one bot" else row // 20_000
    bought = rng.random(len(row)) < np.where(user == user[0], 0.9, 0.2)
    with raises_for_identifier("user"):
        tally({"user": user, "bought": bought}, outcome="bought")


def test_questions_that_models_share_are_offered_as_strata():
    columns, attempts = {"outcome": "right", "by": "model"}, simulate_attempts()
    counts = tally(attempts, **columns)
    for analyse in (estimate, shrink):
        with raises_for_identifier("question", is_shared=True):
            analyse(counts)
    assert get_codes(estimate(counts, ignore="repeated-subjects")) == ["check-ignored"]
    with raises_code("unused-pairing", column="question"):
        compare(counts)
    paired = tally(attempts, **columns, within="question")
    assert (len(paired), paired.design_effect.max()) == (600, 1)
    assert paired._structure.identifier_breakdowns == ()
    single_attempts = tally(attempts.unique(["question", "model"]), **columns)
    (cells,) = single_attempts._structure.identifier_breakdowns
    assert (cells.column, len(cells.k), cells.value_index.max()) == ("question", 600, 299)


def test_dishes_numbered_in_each_arm_are_not_offered_as_strata():
    arm, dish, seed = np.indices((2, 4, 50)).reshape(3, -1)
    germinated = seed < np.array([[10, 45, 20, 40], [42, 15, 25, 48]])[arm, dish]
    with raises_for_identifier("dish"):
        tally({"arm": arm, "dish": dish, "up": germinated}, outcome="up", by="arm")


def test_repeated_users_are_detected_across_strata():
    with raises_for_identifier("user_id"):
        tally(simulate_events(), **LOG_COLUMNS, within="day")


def test_identifiers_in_a_pandas_index_are_checked():
    frame = pd.DataFrame(simulate_events().to_dict(as_series=False)).set_index("user_id")
    with raises_for_identifier("user_id"):
        tally(frame, **LOG_COLUMNS)


def test_identifiers_that_resemble_dates_are_checked(tally_text):
    rows = "".join(f"10-01-{number},{number % 2}\n" * 8 for number in range(10, 30))
    with raises_for_identifier("subject"):
        tally_text(f"subject,y\n{rows}", outcome="y")


def test_identifiers_in_rows_of_counts_are_checked(convert_frame):
    columns = {"successes": "k", "trials": "n", "by": "arm"}
    with raises_for_identifier("user_id"):
        tally(convert_frame(simulate_daily_counts(is_correlated=True)), **columns, within="day")
    counts = tally(convert_frame(simulate_daily_counts(is_correlated=False)), **columns)
    assert counts._structure.candidate_strata == ("day",)
    assert counts._outcome_description == "k out of n"


def test_counts_of_one_trial_are_checked_like_outcomes():
    with raises_for_identifier("user_id"):
        tally(simulate_events(), successes="bought", out_of=1, by="arm")
    answers = simulate_attempts().unique(["question", "model"]).cast({"right": int})
    counts = tally(answers, successes="right", out_of=1, by="model")
    assert counts._structure.identifier_breakdowns[0].n.sum() == 600


def test_rows_of_counts_from_four_plates_raise_only_if_the_plates_differ():
    k = np.add.outer([10, 20, 30, 40], [-1, 0, 1]).ravel()
    options = {"successes": "k", "out_of": 50, "overall": True}
    with raises_for_identifier("plate"):
        tally({"plate": np.repeat([1, 2, 3, 4], 3), "k": k}, **options)
    assert tally({"plate": np.tile([1, 2, 3], 4), "k": k}, **options).k.tolist() == [300]


def test_unique_constant_and_outcome_dependent_columns_do_not_raise(convert_frame):
    log = simulate_events(is_correlated=False).with_row_index("event_id")
    log = log.with_columns(
        pl.col("event_id").cast(pl.Int64),
        country=pl.col("bought") * 2 + pl.col("user_id") % 2,
        revenue=pl.col("bought") * 9.5,
        variant_id=pl.col("user_id") % 2,
        store_id=7,
        order_id=pl.when(pl.col("bought") == 1).then(pl.col("event_id").cast(pl.String)),
        account_id=pl.when(pl.col("bought") == 1).then("event_id").otherwise(pl.lit("NA")),
    )
    assert tally(convert_frame(log), **LOG_COLUMNS).n.sum() == len(log)
    assert tally(convert_frame(log), **LOG_COLUMNS, unit="user_id").n.sum() == 600


def test_an_identifier_that_encodes_the_outcome_does_not_raise():
    bought, row = pl.col("bought"), pl.int_range(pl.len())
    log = simulate_events(is_correlated=False).with_columns(
        transaction_id=bought * row, step_id=pl.when(bought == 1).then(9).otherwise(row % 3)
    )
    assert tally(log, **LOG_COLUMNS).n.sum() == len(log)


@pytest.mark.parametrize(
    ("subject_count", "row_count", "rate"), [(4, 50, 0.5), (30, 4, 0.3), (2000, 2, 0.004)]
)
def test_independent_trials_rarely_give_a_false_positive(subject_count, row_count, rate):
    rng, subjects = np.random.default_rng(2), np.arange(subject_count)
    n = np.full(subject_count, float(row_count))
    studies = (
        Breakdown("id", np.zeros_like(subjects), subjects, k.astype(float), n)
        for k in rng.binomial(row_count, rate, (600, subject_count))
    )
    assert sum(detect_design_effect(cells, np.arange(1)) > 1 for cells in studies) <= 4


def test_a_small_design_effect_does_not_raise():
    rng, user = np.random.default_rng(3), np.arange(20_000).repeat(2)
    bought = rng.random(len(user)) < rng.beta(4.5, 4.5, 20_000)[user]  # a design effect of 1.1
    assert tally({"user": user, "bought": bought}, outcome="bought").n == [40_000]


def test_uncorrelated_repeats_get_a_note():
    log = simulate_events(is_correlated=False)
    (note,) = tally(log, **LOG_COLUMNS).diagnostics
    assert (note.code, get_fix_options(note)) == ("repeated-identifier", [{"unit": "user_id"}])
    assert tally(log.unique("user_id"), **LOG_COLUMNS).diagnostics == ()


@pytest.mark.parametrize(
    ("predicate", "accepted_names", "rejected_names"),
    [
        (
            column_hints.is_identifier,
            "user_id,customerId,UserID,userid,ID,id_client,Subject,Patient no.,task,question_idx,"
            "dish,Plate no.,patid,MRN,test_case,segmentId,source_id",
            "country,country_id,revenue,paid,valid,new_user,user_type,users,variant_id,date_id,"
            "channel_id,plan_id,userSegmentId,traffic source id",
        ),
        (
            column_hints.is_period,
            "day,Date,eventDate,week_start,Week no.,day_of_week,day of test",
            "days,birth_date,visits_per_day,retained_day_7,returned_next_day,update",
        ),
    ],
)
def test_checked_columns_are_recognised_by_name(predicate, accepted_names, rejected_names):
    assert [name for name in accepted_names.split(",") if not predicate(name)] == []
    assert [name for name in rejected_names.split(",") if predicate(name)] == []


def make_constant_subjects(column):
    """Return ten equal rows for each of 20 subjects an arm, of whom 5 and 10 succeed."""
    arm, subject, _ = np.indices((2, 20, 10)).reshape(3, -1)
    names = [f"u{number}" for number in 2 * subject + arm]
    return pl.DataFrame({column: names, "arm": arm, "bought": subject < np.where(arm, 10, 5)})


@pytest.mark.parametrize("column", ["name", "store", "hospital", "device_hash", "Kunde"])
def test_subjects_within_arms_are_detected_under_any_name(column):
    log = make_constant_subjects(column)
    with raises_for_identifier(column):
        tally(log, **LOG_COLUMNS)
    # Each subject is one trial: P(Beta(11, 11) > Beta(6, 16)), which is 94%.
    expected = stats.beta(6, 16).expect(stats.beta(11, 11).sf)
    result = compare(tally(log, **LOG_COLUMNS, cluster=column))
    assert max(result.prob_best.values()) == approx(expected, abs=1e-3)


def test_subjects_are_detected_in_a_long_wide_log(convert_frame, monkeypatch):
    monkeypatch.setattr(candidates, "SAMPLED_ROWS", 2000)
    log, rng = simulate_events(user_count=1500).rename({"user_id": "x"}), np.random.default_rng(0)
    noise = {f"c{index}": rng.integers(0, 10 ** (1 + index % 4), len(log)) for index in range(12)}
    with raises_for_identifier("x"):
        tally(convert_frame(pl.DataFrame(noise).hstack(log)), **LOG_COLUMNS)


@pytest.mark.parametrize("store_count", [4, 100])
def test_subjects_are_detected_in_a_long_sorted_log(store_count, monkeypatch):
    monkeypatch.setattr(candidates, "SAMPLED_ROWS", 5000)
    store = np.arange(40_000) * store_count // 40_000
    bought = np.random.default_rng(0).random(len(store)) < np.where(store % 4 < 2, 0.2, 0.5)
    with raises_for_identifier("x"):
        tally({"x": store, "arm": store % 2, "bought": bought}, **LOG_COLUMNS)


def test_one_id_for_all_guests_does_not_hide_the_subjects():
    log = simulate_events().with_columns(
        user_id=pl.when(pl.col("user_id") < 300).then(pl.lit("guest")).otherwise("user_id")
    )
    with raises_for_identifier("x"):
        tally(log.rename({"user_id": "x"}), **LOG_COLUMNS)


def test_subjects_are_detected_if_they_cross_a_second_by_column():
    log = simulate_events().select("arm", "bought", x="user_id", page=pl.int_range(pl.len()) % 4)
    with raises_code("repeated-subjects", column="x"):
        tally(log, outcome="bought", by=["arm", "page"])


def test_subjects_numbered_in_each_arm_are_detected_under_any_name():
    log = simulate_events().select("arm", "bought", x=pl.col("user_id") // 2)
    with raises_for_identifier("x"):
        tally(log, **LOG_COLUMNS)


def test_an_effect_that_differs_by_platform_is_not_a_subject():
    arm, platform, trial = np.indices((2, 3, 1000)).reshape(3, -1)
    bought = trial < 200 + 150 * arm * (platform == 0)
    log = {"x": np.array(list("pqr"))[platform], "arm": arm, "bought": bought}
    assert tally(log, **LOG_COLUMNS).k.tolist() == [600, 750]


def test_without_arms_only_a_name_marks_a_subject():
    log = make_constant_subjects("x").drop("arm")
    assert tally(log, outcome="bought").diagnostics == ()
    with raises_for_identifier("user"):
        tally(log.rename({"x": "user"}), outcome="bought")


@pytest.mark.parametrize("by", ["arm", None])
def test_a_success_that_is_a_second_row_raises(convert_frame, by):
    user = np.r_[0:1140, 0:168, 600:778]
    events = {"x": user, "arm": user >= 600, "event": ["seen"] * 1140 + ["tap"] * 346}
    log, options = convert_frame(pl.DataFrame(events)), {"outcome": "event", "success": "tap"}
    with raises_code("repeated-subjects", column="x", fixes=[{"unit": "x"}]):
        tally(log, **options, by=by)
    counts = tally(log, **options, by=by, unit="x")
    expected = [(168, 600), (178, 540)] if by else [(346, 1140)]
    assert sorted(zip(counts.k, counts.n, strict=True)) == expected


def test_independent_repeats_are_not_second_rows():
    rng = np.random.default_rng(0)
    for rate in (0.002, 0.05, 0.3):
        log = {"x": rng.integers(0, 4000, 3000), "bought": rng.random(3000) < rate}
        assert tally(log, outcome="bought").diagnostics == ()


@pytest.mark.parametrize("marker", ["-", "NA", "?", "null"])
def test_a_missing_marker_is_not_a_subject(marker):
    plates = [f"R{row // 20}" for row in range(200)] + [marker] * 200
    log = {"plate ID": plates, "positive": [row < 200 and row % 4 == 0 for row in range(400)]}
    counts = tally(log, outcome="positive")
    assert (counts.k, counts.n, counts.diagnostics) == ([50], [400], ())


def test_other_counts_and_percentages_beside_counts_are_not_subjects():
    k = np.array([90, 90, 84, 84, 96, 96, 60, 60, 70, 70, 50, 50] * 2)
    lots = {
        "lot": k > 80,
        "number": range(24),
        "k": k,
        "dead": 100 - k,
        "share": [f"{value}%" for value in k],
    }
    assert tally(lots, successes="k", out_of=100, by="lot").n.tolist() == [1200, 1200]


def test_subjects_with_the_form_of_a_date_are_detected_under_any_name():
    log = make_constant_subjects("x").with_columns(
        x=pl.format("01-10-{}", 1000 + pl.col("x").rank("dense"))
    )
    with raises_for_identifier("x"):
        tally(log, **LOG_COLUMNS)
