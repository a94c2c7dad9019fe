"""`tally` with units, clusters and strata, and the breakdowns that it records for the checks."""

import pickle
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013

from kofn import estimate, tally
from tests.inference.datasets import LOG_COLUMNS, simulate_attempts, simulate_events
from tests.support import get_codes, get_diagnostic, raises_code

TIMESTAMPS = [datetime(2024, 3, 1, 0, 7, 30) + timedelta(hours=5 * index) for index in range(12)]


def index_by_labels(counts):
    """Map each group's tuple of labels to its (k, n). A date is cut to its first ten characters."""
    columns = ([str(label)[:10] for label in column] for column in counts.labels.values())
    pairs = zip(counts.k.tolist(), counts.n.tolist(), strict=True)
    return dict(zip(zip(*columns, strict=True), pairs, strict=True))


def sum_with_pandas(frame, keys):
    """Compute what `index_by_labels` should give for the column "bought", grouped by `keys`."""
    sums = frame.astype(dict.fromkeys(keys, str)).groupby(keys)["bought"].agg(["sum", "size"])
    return {(key if len(keys) > 1 else (key,)): (k, n) for key, k, n in sums.itertuples()}


def test_a_unit_is_one_trial_in_its_first_stratum(convert_frame):
    log = simulate_events(is_correlated=False)
    users = log.to_pandas().groupby(["arm", "user_id"]).agg({"bought": "max", "day": "min"})
    users = users.reset_index()
    counts = tally(convert_frame(log), **LOG_COLUMNS, unit="user_id")
    assert index_by_labels(counts) == sum_with_pandas(users, ["arm"])
    assert counts._structure.shared_units == ("user_id", 0, 600)
    (days,) = counts._structure.period_breakdowns
    assert sorted(days.n) == sorted(users.groupby(["arm", "day"]).size())
    counts = tally(convert_frame(log), **LOG_COLUMNS, unit="user_id", within="day")
    assert index_by_labels(counts) == sum_with_pandas(users, ["arm", "day"])
    assert (counts.within, counts.key_columns) == (("day",), ("arm", "day"))


def test_clusters_give_the_sandwich_variance_from_a_log_or_from_counts(convert_frame):
    log = simulate_attempts()
    from_log = tally(convert_frame(log), outcome="right", by="model", cluster="question")
    summed = log.group_by("model", "question").agg(k=pl.sum("right"), n=pl.len())
    order = np.argsort(from_log.labels["model"])
    for options in ({}, {"cluster": "question"}):
        from_counts = tally(summed.sort("model"), successes="k", trials="n", by="model", **options)
        assert from_counts.k.tolist() == from_log.k[order].tolist()
        assert from_counts.design_effect == approx(from_log.design_effect[order], rel=1e-12)
    rates = summed.filter(model="new")["k"] / 8
    expected = rates.var() / 300 / (rates.mean() * (1 - rates.mean()) / 2400)
    assert from_log.design_effect[order[0]] == approx(expected, rel=0.01)
    assert from_log._structure.cluster_counts.tolist() == [300, 300]
    assert not from_log._structure.has_unexplained_overdispersion


def test_clusters_that_span_strata_give_each_stratum_the_arms_design_effect(convert_frame):
    log = convert_frame(simulate_events())
    by_arm = tally(log, **LOG_COLUMNS, cluster="user_id")
    by_day = tally(log, **LOG_COLUMNS, cluster="user_id", within="day")
    expected = dict(zip(by_arm.labels["arm"], by_arm.design_effect, strict=True))
    assert by_day.design_effect == approx([expected[arm] for arm in by_day.labels["arm"]])
    assert by_day.design_effect.min() > 5


def test_differences_between_strata_do_not_inflate_nested_clusters():
    school = np.arange(8).repeat(50)
    passed = np.tile(np.arange(50), 8) < np.where(school < 4, 10, 40)
    pupils = {"school": school, "town": school // 4, "passed": passed}
    assert tally(pupils, outcome="passed", cluster="school").design_effect[0] > 10
    by_town = tally(pupils, outcome="passed", cluster="school", within="town")
    assert by_town.design_effect.tolist() == [1, 1]


def test_units_can_be_nested_in_clusters():
    log = simulate_events().with_columns(school_id=pl.col("user_id") // 20)
    log = log.with_columns(bought=pl.col("bought") * (pl.col("school_id") % 3 > 0))
    users = log.group_by("arm", "school_id", "user_id", maintain_order=True).agg(pl.max("bought"))
    counts = tally(log, **LOG_COLUMNS, unit="user_id", cluster="school_id")
    expected = tally(users, **LOG_COLUMNS, cluster="school_id")
    assert index_by_labels(counts) == index_by_labels(expected)
    assert counts.design_effect == approx(expected.design_effect)
    fixes = [{"within": "school_id"}, {"cluster": "school_id"}, {"rows": "sum"}]
    with raises_code("repeated-subjects", column="school_id", fixes=fixes):
        estimate(tally(log, **LOG_COLUMNS, unit="user_id"))
    assigned = log.rename({"school_id": "x"}).with_columns(arm=pl.col("x") % 2)
    with raises_code("repeated-subjects", column="x", fixes=[{"cluster": "x"}, {"rows": "sum"}]):
        tally(assigned, **LOG_COLUMNS, unit="user_id")


def test_unit_ids_are_matched_after_trimming(tally_text, list_groups):
    text = "user,arm,y\nann,A,0\n ann ,A ,1\nbob,A,0\nbob,B,0\ncy,B,1\n"
    counts = tally_text(text, outcome="y", by="arm", unit="user")
    assert list_groups(counts) == [("A", 1, 2), ("B", 1, 2)]
    assert counts._structure.shared_units == ("user", 1, 3)


def test_a_unit_in_rows_of_counts_succeeds_if_any_row_has_a_success(tally_text, list_groups):
    assert list_groups(tally_text("user,k,n\na,0,3\na,2,4\nb,0,9\nc,0,0\n", unit="user")) == [
        (1, 2)
    ]


def test_units_give_equal_arms_a_false_positive_rate_near_five_percent():
    logs = [simulate_events(seed, 200).with_columns(test=seed) for seed in range(400)]
    log = pl.concat(logs).sort("test", "arm")
    estimates = estimate(tally(log, outcome="bought", by=["test", "arm"], unit="user_id"))
    z = np.diff(estimates["mean"])[::2] / np.hypot(estimates["sd"][::2], estimates["sd"][1::2])
    assert 0.02 < np.mean(np.abs(z) > 1.96) < 0.08


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [("day", ["10", "9"], "9"), ("site", ["North", "East"], "North"), ("site", ["2", "1"], "2")],
)
def test_first_stratum_is_the_earliest_or_else_the_first_row(
    tally_text, list_groups, column, values, expected
):
    text = f"user,{column},y\na,{values[0]},1\na,{values[1]},0\n"
    counts = tally_text(text, outcome="y", unit="user", within=column)
    assert list_groups(counts) == [(expected, 1, 1)]
    assert get_diagnostic(counts, "units-as-trials").values == (column,)


@pytest.mark.parametrize("date_format", ["%m/%d/%Y", "%d.%m.%Y %H:%M", "%a, %d %b %Y"])
def test_first_stratum_is_the_earliest_date_in_a_descending_log(convert_frame, date_format):
    dates = [day.strftime(date_format) for day in (datetime(2024, 3, 1), datetime(2024, 2, 28))]
    log = pl.DataFrame({"u": 1, "date": dates, "y": [1, 0]})
    counts = tally(convert_frame(log), outcome="y", unit="u", within="date")
    assert counts.labels["date"].tolist() == [dates[1]]


def test_ambiguous_dates_raise_only_if_their_order_is_ambiguous():
    log, options = {"u": [1, 1], "y": [1, 0]}, {"outcome": "y", "unit": "u", "within": "date"}
    counts = tally(log | {"date": ["03/02/2024", "03/01/2024"]}, **options)
    assert counts.labels["date"].tolist() == ["03/01/2024"]
    with raises_code("ambiguous-date"):
        tally(log | {"date": ["03/02/2024", "02/03/2024"]}, **options)


@pytest.mark.parametrize("option", ["unit", "cluster"])
def test_a_blank_id_raises_unless_its_row_is_filtered_out(tally_text, option):
    text = "user,y\na,1\n,0\n ,1\n"
    fixes = [{"fill_down": True}, {"where": "user!="}]
    with raises_code("merged-labels", row=3, column="user", fixes=fixes):
        tally_text(text, outcome="y", **{option: "user"})
    with raises_code("blank-identifier", row=3, column="user"):
        tally_text("user,y\na,1\n,0\nb,1\nc,0\nd,1\n", outcome="y", **{option: "user"})
    assert tally_text(text, outcome="y", where="user!=", **{option: "user"}).n == [1]


@pytest.mark.parametrize(
    "options", [{"within": "arm"}, {"unit": "bought"}, {"cluster": "user_id", "rows": "sum"}]
)
def test_conflicting_column_roles_raise(options):
    with raises_code("conflicting-options"):
        tally(simulate_events(), **LOG_COLUMNS, **options)


@pytest.mark.parametrize(
    "timestamps",
    [
        TIMESTAMPS,
        [f"{time:%Y-%m-%dT%H:%M:%SZ}" for time in TIMESTAMPS],
        [f"{time:%m/%d/%Y %I:%M %p}" for time in TIMESTAMPS],
        [int((time - datetime(1970, 1, 1)).total_seconds()) * 1000 for time in TIMESTAMPS],
    ],
)
def test_timestamps_are_truncated_to_the_day(convert_frame, timestamps):
    log = convert_frame(pl.DataFrame({"created_at": timestamps, "arm": "A", "bought": 1}))
    counts = tally(log, **LOG_COLUMNS, within="created_at")
    assert (counts.n.tolist(), get_codes(counts)[0]) == ([5, 5, 2], "times-truncated")
    assert tally(log, **LOG_COLUMNS)._structure.period_breakdowns[0].n.tolist() == [5, 5, 2]


def test_timestamps_that_the_arms_share_are_not_truncated(tally_text):
    rows = (f"2024-03-01 {time},{arm},1,9\n" for time in ("09:15", "14:40") for arm in "ab")
    assert len(tally_text("start,arm,k,n\n" + "".join(rows), by="arm", within="start")) == 4


def test_rows_of_counts_are_broken_down_by_period(tally_text):
    text = "day,arm,k,n\n1,a,9,95\n1,b,1,5\n2,a,6,50\n2,b,7,50\n"
    (days,) = pickle.loads(pickle.dumps(tally_text(text, by="arm")))._structure.period_breakdowns
    cells = [values.tolist() for values in (days.group_index, days.value_index, days.k, days.n)]
    assert cells == [[0, 0, 1, 1], [0, 1, 0, 1], [9, 6, 1, 7], [95, 50, 5, 50]]
    assert (days.column, days.row_count) == ("day", 4)
    assert tally_text(text, by="arm", rows="sum")._structure.period_breakdowns == ()


def test_a_date_that_only_successes_have_is_not_a_period():
    log = simulate_events(is_correlated=False).with_columns(
        day=pl.when(pl.col("bought") == 1).then(date(2024, 3, 1)), response_time=1.5
    )
    assert tally(log, **LOG_COLUMNS)._structure.period_breakdowns == ()


@pytest.mark.parametrize("model_count", [3, 12])
def test_outcome_columns_are_broken_down_by_row_pattern(convert_frame, model_count):
    outcomes = np.random.default_rng(5).integers(0, 2, (40, model_count))
    names = [f"m{index}" for index in range(model_count)]
    counts = tally(convert_frame(pl.DataFrame(outcomes, schema=names, orient="row")), outcome=names)
    cells = counts._structure.matched_rows
    patterns = np.zeros((len(cells.multiplicity), model_count))
    patterns[cells.value_index, cells.group_index] = cells.k
    assert (cells.n == 1).all()
    assert ((patterns.T * cells.multiplicity) @ patterns == outcomes.T @ outcomes).all()
