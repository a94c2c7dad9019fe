import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013

from kofn import compare, tally
from tests.inference.datasets import DAILY_COLUMNS, INPUTS, LOG_COLUMNS, RAMP, expand_to_trials
from tests.support import get_codes, get_diagnostic, raises_code


@pytest.mark.parametrize("is_log", [False, True])
def test_compare_raises_on_allocation_drift(compare_counts, is_log):
    data, columns = (expand_to_trials(RAMP), LOG_COLUMNS) if is_log else (RAMP, DAILY_COLUMNS)
    with raises_code("allocation-drift", column="day", fixes=[{"within": "day"}]) as caught:
        compare_counts(tally(data, **columns))
    assert get_codes(caught.value) == ["allocation-drift"]  # so no fix offers rows="sum"
    pooled_difference = 1400 / 11000 - 3200 / 29000
    assert caught.value.diagnostics[0].values == approx((pooled_difference, 0))
    stratified = compare_counts(tally(data, within="day", **columns))
    assert stratified.prob_best["new"] == approx(0.5, abs=0.005)
    summed = compare_counts(tally(data, rows="sum", **columns))
    assert summed.prob_best["new"] == approx(0.9999987, abs=1e-7)


def test_allocation_drift_under_a_constant_rate_passes():
    constant_rate = RAMP.with_columns(bought=pl.col("visitors") // 10)
    assert compare(tally(constant_rate, **DAILY_COLUMNS)).prob_best["new"] == approx(0.5, abs=0.01)


def test_within_is_not_offered_if_no_period_has_every_arm():
    late_arm = pl.DataFrame({"day": [5], "arm": ["late"], "bought": [100], "visitors": [1000]})
    with raises_code("allocation-drift", column="day", fixes=[]):
        compare(tally(pl.concat([RAMP, late_arm]), **DAILY_COLUMNS))


def test_arms_that_share_no_period_get_a_note():
    before_and_after = expand_to_trials(RAMP[[2, 5]])
    result = compare(tally(before_and_after, **LOG_COLUMNS), split="observed")
    assert get_codes(result) == ["arms-not-concurrent"]
    note = get_diagnostic(result, "arms-not-concurrent")
    assert (note.column, note.values) == ("day", ("new",))


def make_timed_ramp():
    """Return a tenth of `RAMP` as a log, with a distinct time of day in each row of `time`."""
    log = expand_to_trials(RAMP.with_columns(pl.col("bought", "visitors") // 10))
    time = pl.datetime(2026, 3, "day") + pl.duration(seconds=pl.int_range(pl.len()) * 17)
    return log.select("arm", "bought", time=time)


@pytest.mark.parametrize(
    ("column", "times"),
    [
        ("first_exposure", pl.col("time")),
        ("cohort", pl.col("time").dt.date()),
        ("x", pl.col("time").dt.to_string("%d.%m.%Y %H:%M:%S")),
        ("x", pl.col("time").dt.to_string("%Y%m%d").cast(int)),
        ("x", pl.col("time").dt.to_string("2026-W%d")),
        ("x", pl.col("time").dt.epoch("s")),
        ("x", pl.col("time").dt.epoch("ms")),
    ],
)
def test_drift_is_detected_in_any_column_of_times(column, times):
    log = make_timed_ramp().select("arm", "bought", times.alias(column))
    with raises_code("allocation-drift", column=column, fixes=[{"within": column}]) as caught:
        compare(tally(log, **LOG_COLUMNS))
    assert get_codes(caught.value) == ["allocation-drift"]
    counts = tally(log, **LOG_COLUMNS, within=column)
    assert (len(counts), compare(counts).prob_best["new"]) == (8, approx(0.5, abs=0.02))


def test_each_of_several_columns_of_times_is_checked(convert_frame):
    steady = pl.date(1990, 1, 1 + pl.int_range(pl.len()) % 25)
    log = make_timed_ramp().select("arm", "bought", a=steady, b="time")
    with raises_code("allocation-drift", column="b") as caught:
        compare(tally(convert_frame(log), **LOG_COLUMNS))
    assert get_codes(caught.value) == ["allocation-drift"]


@pytest.mark.parametrize("step", [1, 9_000_000])
def test_ten_digit_ids_are_not_truncated_like_unix_times(step):
    ids = [1_000_000_000 + step * (row // 2) for row in range(200)]
    log = {"x": ids, "arm": [0, 1] * 100, "bought": [0, 1, 1, 1] * 50}
    assert len(tally(pl.DataFrame(log).sort("arm").head(150), **LOG_COLUMNS, within="x")) == 150


def test_a_date_that_the_outcome_may_have_set_gets_both_readings():
    counts = tally(INPUTS / "date_of_outcome.csv", outcome="fate", success="pupa", by="diet")
    fixes = [{"ignore": "allocation-drift"}, {"within": "end_date"}]
    with raises_code("allocation-drift", column="end_date", fixes=fixes):
        compare(counts)
    assert (counts.k.tolist(), counts.n.tolist()) == ([24, 56], [60, 60])
    assert compare(counts, **fixes[0]).prob_best["control"] > 0.9999


def test_a_ramp_is_reported_without_a_date_that_the_outcome_set():
    end = pl.date(2026, 4, 1 + 10 * pl.col("bought") + (pl.int_range(pl.len()) % 2))
    with raises_code("allocation-drift", column="time") as caught:
        compare(tally(make_timed_ramp().with_columns(end=end), **LOG_COLUMNS))
    assert get_codes(caught.value) == ["allocation-drift"]


def test_dates_on_which_subjects_signed_up_are_not_drift():
    rng, user = np.random.default_rng(0), np.arange(300).repeat(10)
    for _ in range(15):
        dates = np.datetime64("2026-01-01") + rng.integers(0, 40, 300).astype("m8[D]")
        bought = rng.random(3000) < rng.beta(1, 2, 300)[user]
        log = {"u": user, "x": dates[user], "arm": user % 2, "bought": bought}
        assert "intervals-widened" in get_codes(compare(tally(log, **LOG_COLUMNS, cluster="u")))


def test_a_ramp_is_detected_among_clusters():
    log = make_timed_ramp().with_columns(u=pl.format("{}{}", "arm", pl.int_range(pl.len()) // 3))
    with raises_code("allocation-drift", column="time"):
        compare(tally(log, **LOG_COLUMNS, cluster="u"))
