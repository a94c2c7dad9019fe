"""The check for running totals, and the option `cumulative`."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from kofn import compare, tally
from tests.support import get_codes, raises_code

COUNTS = {"successes": "k", "trials": "n"}
IGNORE = {"ignore": "cumulative-counts"}
SEEDS = {
    "lot": list("AAABBB"),
    "day": [3, 7, 14] * 2,
    "k": [40, 43, 45, 34, 36, 38],
    "n": [50] * 6,
}
EXPORT_TOTALS = {"control": 1366, "new": 1436}


def make_export(format_day=str, name="date"):
    """Return 14 days of running totals across a month's end, in a shuffled order."""
    rng, rows = np.random.default_rng(0), []
    for arm, total in EXPORT_TOTALS.items():
        daily = rng.multivariate_hypergeometric([1000] * 14, total)
        for index, k in enumerate(daily.cumsum().tolist()):
            day = format_day(date(2026, 10, 25) + timedelta(index))
            rows.append({name: day, "arm": arm, "k": k, "n": 1000 * (index + 1)})
    return pl.DataFrame(rows).sample(fraction=1, shuffle=True, seed=1)


def make_series(*series, n=50):
    rows = [(lot, day, k, n) for lot, values in enumerate(series) for day, k in enumerate(values)]
    return pl.DataFrame(rows, ["lot", "day", "k", "n"], orient="row")


def test_export_raises_and_its_fix_keeps_the_last_day(make_frame, list_groups):
    frame = make_frame(make_export().to_dict(as_series=False))
    with raises_code("cumulative-counts", column="date", fixes=[{"cumulative": "date"}, IGNORE]):
        tally(frame, **COUNTS, by="arm")
    counts = tally(frame, **COUNTS, by="arm", cumulative="date")
    assert sorted(list_groups(counts)) == [("control", 1366, 14000), ("new", 1436, 14000)]
    assert compare(counts).prob_best["new"] == pytest.approx(0.918, abs=0.001)


@pytest.mark.parametrize(
    "format_day",
    [
        lambda day: day,
        lambda day: f"{day:%d/%m/%Y}",
        lambda day: f"{day:%b %d, %Y} 1:30 PM",
        lambda day: int(f"{day:%Y%m%d}"),
        lambda day: 86_400 * (day - date(1970, 1, 1)).days,
    ],
)
def test_dates_are_found_under_any_name(format_day):
    export = make_export(format_day, "Stichtag")
    with raises_code("cumulative-counts", column="Stichtag"):
        tally(export, **COUNTS, by="arm")
    assert sorted(tally(export, **COUNTS, by="arm", cumulative="Stichtag").k) == [1366, 1436]


@pytest.mark.parametrize(
    "times",
    [
        ["3", "7", "14"],
        ["Day 3", "day 7", "Day 14"],
        ["Q4 2025", "Q1 2026", "Q2 2026"],
        ["Nov 2025", "Jan 2026", "Feb 2026"],
        ["9:30", "10:00", "13:00"],
        ["1/2/26 12:10 AM", "1/2/26 9:00 AM", "1/2/26 1:00 PM"],
    ],
)
def test_periods_are_ordered_chronologically(times, list_groups):
    seeds = SEEDS | {"day": times * 2}
    with raises_code("cumulative-counts", column="day"):
        tally(seeds, **COUNTS, by="lot")
    counts = tally(seeds, **COUNTS, by="lot", cumulative="day")
    assert list_groups(counts) == [("A", 45, 50), ("B", 38, 50)]


@pytest.mark.parametrize(
    ("series", "is_raised"),
    [
        ([(40, 43, 45)], False),  # 1/6
        ([(40, 42, 43, 45)], True),  # 1/24
        ([(40, 43, 43), (34, 36, 38)], False),  # 1/18
        ([(40, 43, 43, 43, 45)], False),  # exactly 1/20
        ([(40, 42, 43, 45), (30, 30, 30, 30)], False),  # 1/24, but one group doesn't rise
        ([(1, 2, 3, 4, 5, 6, 7), (0,) * 7], True),  # 1/5,040
        ([(1, 2, 3, 4, 5, 6, 7), (1, 2, 3, 4, 5, 7, 6)], False),
    ],
)
def test_rule_follows_the_exact_probability(series, is_raised):
    counts = tally(make_series(*series), **COUNTS, by="lot", **IGNORE)
    assert ("check-ignored" in get_codes(counts)) == is_raised


def test_other_numbers_and_single_times_are_not_checked():
    assert tally(pl.DataFrame(SEEDS).rename({"day": "dose"}), **COUNTS, by="lot").n.sum() == 300
    assert tally(SEEDS, **COUNTS, by=["lot", "day"]).n.sum() == 300
    assert tally(SEEDS, **COUNTS).n.sum() == 300


def test_growing_traffic_is_summed():
    n = (100_000 * 1.1 ** np.arange(14)).astype(int)
    k = np.random.default_rng(0).binomial(n, 0.1)
    assert (np.diff(k) > 0).all()
    assert tally({"day": range(14), "k": k, "n": n}, **COUNTS, overall=True).k == k.sum()


def test_series_that_ends_early_is_kept_by_the_fix():
    dishes = make_series((30, 35, 40, 45), (31, 36, 41))
    fix = {"cumulative": "day", "cluster": "lot"}
    with raises_code("cumulative-counts", fixes=[fix, IGNORE]):
        tally(dishes, **COUNTS, overall=True)
    assert tally(dishes, **COUNTS, overall=True, **fix).k == 45 + 41


def test_fix_names_the_finest_time_and_removes_it_from_the_strata():
    export = make_export(lambda day: day).with_columns(week=pl.col("date").dt.week())
    with raises_code("cumulative-counts", fixes=[{"cumulative": "date", "within": None}, IGNORE]):
        tally(export, **COUNTS, by="arm", within="date")


def test_long_table_is_checked_in_full():
    lot, day = np.divmod(np.arange(60_000), 4)
    table = {"lot": lot, "day": day, "k": 10 + day + lot % 7, "n": np.full(len(day), 50)}
    with raises_code("cumulative-counts"):
        tally(table, **COUNTS, by="lot")
    table["k"][-1] = 0
    assert tally(table, **COUNTS, by="lot").n.sum() == 3_000_000


def test_total_row_has_a_fix(tally_text):
    with raises_code("unordered-time", fixes=[{"where": "day!=Total"}]):
        tally_text("day,k,n\n1,3,9\n2,5,9\nTotal,8,18\n", cumulative="day")


@pytest.mark.parametrize("store_count", [9000, 30_000])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_long_table_of_stores_raises_in_any_order(store_count, is_shuffled):
    day, store = np.divmod(np.arange(10 * store_count), store_count)
    table = pl.DataFrame(
        {"day": day, "store": store, "k": (1 + day) * (1 + store % 3), "n": 10 + 10 * day}
    )
    with raises_code("cumulative-counts"):
        tally(table.sample(fraction=1, shuffle=is_shuffled, seed=0), **COUNTS, overall=True)


def test_columns_of_counts_are_separate_series(list_groups):
    table = {"day": [3, 7, 14], "a": [40, 43, 45], "b": [34, 36, 38]}
    options = {"successes": ["a", "b"], "out_of": 50, "by": "column"}
    with raises_code("cumulative-counts"):
        tally(table, **options)
    assert list_groups(tally(table, **options, cumulative="day")) == [("a", 45, 50), ("b", 38, 50)]


def test_cumulative_applies_after_where_and_the_cleaning_of_labels(tally_text, list_groups):
    table = "lot,day,k,n\nA,3,40,50\n,7,43,50\na,14,45,50\nB,3,34,50\n,7,36,50\n,14,,50\n"
    options = {"by": "lot", "cumulative": "day", "fill_down": True, "alike": "merge"}
    assert tally_text(table, **options, blank="skip").k.tolist() == [45, 36]
    assert list_groups(tally_text(table, **options, where="day<7")) == [
        ("A", 40, 50),
        ("B", 34, 50),
    ]
    with raises_code("blank-count"):
        tally_text(table, **options)


def test_each_stratum_keeps_its_own_last_row(make_frame):
    table = SEEDS | {"day": [3, 7, 14, 1, 2, 3]}
    assert tally(make_frame(table), **COUNTS, within="lot", cumulative="day").k.tolist() == [45, 38]


@pytest.mark.parametrize("times", [["3", "7", "final"], ["1/2/2026", "2/1/2026", "3/1/2026"]])
def test_times_without_an_order_raise(times):
    with raises_code("unordered-time", column="day", fixes=[]):
        tally(SEEDS | {"day": times * 2}, **COUNTS, by="lot", cumulative="day")
