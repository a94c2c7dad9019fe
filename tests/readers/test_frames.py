"""Dataframes of every engine, and dicts of columns."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from kofn import estimate, tally
from tests.support import get_diagnostic, raises_code

COLUMNS = {"successes": "k", "trials": "n"}
UNORDERED_ENGINES = ("duckdb", "spark")


def test_counts_are_summed_by_group(make_frame, list_groups, order_rows):
    data = make_frame(
        {"lot": ["B", "A", "B ", "C"], "k": [10, 3, 90, None], "n": [100, 9, 100, None]}
    )
    counts = tally(data, **COLUMNS, by="lot")
    assert list_groups(counts) == order_rows([("B", 100, 200), ("A", 3, 9)])
    assert counts.design_effect.max() > 50  # rows of 10% and 90% are worth about two trials
    assert get_diagnostic(counts, "blank-rows-skipped").values == (1,)
    assert list_groups(tally(data, **COLUMNS)) == order_rows(
        [("B", 10, 100), ("A", 3, 9), ("B", 90, 100)]
    )
    assert list_groups(tally(data, **COLUMNS, overall=True)) == [(103, 209)]


def test_text_counts_may_have_separators_and_blanks(make_frame, list_groups):
    data = make_frame(
        {"k": ["1,200", "\u00a07.0 ", "NA", "950"], "n": ["1 500", "1e1", "", "1.000"]}
    )
    assert list_groups(tally(data, **COLUMNS, overall=True)) == [(2157, 2510)]


@pytest.mark.parametrize(
    "outcomes",
    [[1, 0, 1, None], [True, False, True, None], [1.0, 0.0, 1.0, np.nan], ["Yes", "no", "1", ""]],
)
def test_outcomes_may_have_any_scalar_dtype(make_frame, list_groups, order_rows, outcomes):
    counts = tally(make_frame({"arm": [2, 2, 1, 1], "ok": outcomes}), outcome="ok", by="arm")
    assert list_groups(counts) == order_rows([(2, 1, 2), (1, 1, 1)])


def test_int32_sums_do_not_overflow(make_frame, list_groups):
    max_values = np.full(3, 2**31 - 1, dtype=np.int32)
    counts = tally(make_frame({"k": max_values - 1, "n": max_values}), **COLUMNS, overall=True)
    assert list_groups(counts) == [(3 * (2**31 - 2), 3 * (2**31 - 1))]


def test_column_names_are_not_parsed_as_regex_or_sql(make_frame, list_groups):
    names = ["^a.*$", "*", 'a.b "c"; --', "row", "column_0"]
    data = make_frame(dict(zip(names, [[1], [2], ["x"], ["y"], ["z"]], strict=True)))
    counts = tally(data, successes=names[0], trials=names[1], by=names[2:])
    assert (list_groups(counts), list(counts.labels)) == ([("x", "y", "z", 1, 2)], names[2:])


@pytest.mark.parametrize(
    ("k", "code"),
    [
        ([1, 11], "successes-exceed-trials"),
        ([1.0, 2.5], "fractional-count"),
        ([1.0, np.inf], "out-of-range"),
        ([1, None], "blank-count"),
        (["1", "x"], "invalid-count"),
    ],
)
def test_invalid_count_raises_with_its_position_if_rows_are_ordered(make_frame, engine, k, code):
    with raises_code(code, row=None if engine in UNORDERED_ENGINES else 1, column="k"):
        tally(make_frame({"k": k, "n": [10, 10]}), **COLUMNS, overall=True)


def test_total_row_is_excluded_or_raises(make_frame, engine):
    data = make_frame({"lot": ["A", "B", "Total"], "k": [1, 2, 3], "n": [9, 9, 18]})
    if engine in UNORDERED_ENGINES:
        with raises_code("summary-row"):
            tally(data, **COLUMNS, overall=True)
    else:
        assert tally(data, **COLUMNS, overall=True).n.tolist() == [18]


def test_labels_keep_their_types(make_frame, list_groups):
    day = datetime.date(2024, 1, 2)
    data = {"day": [day], "dose": [0.5], "tags": [[1, 2]], "k": [Decimal(1)], "n": [2]}
    assert list_groups(tally(make_frame(data), **COLUMNS)) == [(day, 0.5, 1, 2)]


def test_pandas_index_and_extension_dtypes_become_labels(list_groups):
    data = pd.DataFrame(
        {
            "kind": pd.Categorical(["x", "y", None]),
            "mixed": [1, "b", None],
            "bin": pd.cut([1, 2, 2], [0, 1, 2]),
            "k": [1, "2", 0.0],
            7: pd.array([9, 8, 5], dtype="Int8"),
        },
        index=pd.Index(pd.array([5, None, 6]), name="lot"),
    )
    assert list_groups(tally(data, successes="k", trials=7)) == [
        (5, "x", "1", "(0, 1]", 1, 9),
        (None, "y", "b", "(1, 2]", 2, 8),
        (6, "", "", "(1, 2]", 0, 5),
    ]


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (None, "invalid-type"),
        ([1, 2], "invalid-type"),
        ({}, "empty-table"),
        ({"k": 1, "n": 2}, "invalid-type"),
        ({"k": [1], "n": [2, 3]}, "shape-mismatch"),
        ({"k": [], "n": []}, "empty-table"),
        ({"k": [[1]], "n": [2]}, "invalid-column-type"),
        ({"k": [1], "n": [10**50]}, "out-of-range"),
        (pd.DataFrame([[1, 2, 3]], columns=["k", "n", "n"]), "ambiguous-column"),
        (pa.table([[1], [2], [3]], names=["k", "n", "n"]), "ambiguous-column"),
    ],
)
def test_invalid_data_raises(data, code):
    with raises_code(code):
        tally(data, **COLUMNS)


@pytest.mark.parametrize("label", ["All", None])
def test_leading_rollup_row_raises(make_frame, label):
    rollup = make_frame({"lot": [label, "A", "B"], "k": [3, 1, 2], "n": [10, 5, 5]})
    with raises_code("summary-row"):
        tally(rollup, **COLUMNS, overall=True)


def test_float_in_a_mixed_column_is_not_read_as_thousands():
    with raises_code("fractional-count"):
        tally(pd.DataFrame({"k": [1.234, "12"], "n": [5000, 50]}), **COLUMNS)
    assert tally({"k": ["1.234", 12], "n": [5000, 50]}, **COLUMNS).k.tolist() == [1234, 12]


def test_unnamed_text_index_labels_the_rows(list_groups):
    lots = pd.DataFrame({"k": [1, 2], "n": [5, 5]}, index=["A", "B"])
    lots.loc["Total"] = lots.sum()
    assert list_groups(tally(lots, **COLUMNS)) == [("A", 1, 5), ("B", 2, 5)]


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_timestamp_labels_keep_their_type_and_time_zone(zone, tmp_path):
    days = pd.date_range("2024-01-01", periods=2, tz=zone, unit="ns")
    table = estimate(tally(pd.DataFrame({"day": days, "k": 1, "n": 5}), **COLUMNS, by="day"))
    assert list(table.posteriors) == list(days)
    assert "2024-01-01 00:00:00" in str(table)
    for suffix in (".csv", ".json"):
        table.save(tmp_path / f"days{suffix}")
        assert "2024-01-01" in (tmp_path / f"days{suffix}").read_text()
        assert "2023" not in (tmp_path / f"days{suffix}").read_text()


def test_series_are_paired_by_index(list_groups):
    k, n = pd.Series({"A": 1, "B": 8}), pd.Series({"B": 10, "A": 20})
    assert list_groups(tally({"k": k, "n": n}, **COLUMNS)) == [(1, 20), (8, 10)]
    with raises_code("index-mismatch"):
        tally({"k": k, "n": n.rename({"A": "C"})}, **COLUMNS)


@pytest.mark.parametrize(
    "labels",
    [
        [
            datetime.date(2024, 1, 2),
            datetime.datetime(2024, 1, 2, 9),
            datetime.datetime(2024, 1, 2, 17),
        ],
        [datetime.datetime(2024, 1, 2, 9), 12, datetime.time(9)],
        [datetime.date(2024, 1, 2), 12, 13],
        [pd.Timestamp("2024-01-02 09:00"), pd.Timestamp("2024-01-02 09:00", tz="UTC")],
        [2.5, True, 1],
    ],
)
def test_labels_of_mixed_types_stay_distinct(labels):
    data = pd.DataFrame({"time": pd.Series(labels, dtype=object), "k": 1, "n": 9})
    counts = tally(data, **COLUMNS, by="time")
    assert counts.labels["time"].tolist() == list(map(str, labels))


@pytest.mark.parametrize("frequency", ["Y", "Q-MAR", "M", "W", "W-WED", "D", "h", "min", "s"])
def test_periods_are_labelled_as_pandas_prints_them(frequency, tmp_path):
    periods = pd.PeriodIndex(["1969-02-03", "2024-01-01"], freq=frequency)
    data = pd.DataFrame({"time": periods, "k": 1, "n": 9})
    data.to_parquet(tmp_path / "periods.parquet")
    for source in (data, tmp_path / "periods.parquet"):
        assert tally(source, **COLUMNS, by="time").labels["time"].tolist() == list(
            map(str, periods)
        )


def test_durations_become_text_labels(make_frame, engine):
    durations = [datetime.timedelta(hours=hours) for hours in (1, 36, 1)]
    counts = tally(
        make_frame({"soak": durations, "k": [1, 2, 1], "n": [9, 9, 9]}), **COLUMNS, by="soak"
    )
    assert sorted(counts.n.tolist()) == [9, 18]
    assert engine in UNORDERED_ENGINES or counts.labels["soak"].tolist() == ["1h", "1d 12h"]


def test_columns_can_be_selected_by_number(make_frame, list_groups):
    assert list_groups(
        tally(make_frame({"a": ["x", "x"], "b": [0, 0], "c": [1, 0]}), outcome=3)
    ) == [(1, 2)]
