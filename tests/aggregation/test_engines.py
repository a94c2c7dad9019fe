"""Queries that must give the same result in each lazy engine."""

import duckdb
import polars as pl
import pyarrow as pa
import pytest

from kofn import tally
from tests.aggregation.support import sum_counts_after_fixes
from tests.support import raises_code


@pytest.fixture(params=["polars", "duckdb", pytest.param("spark", marks=pytest.mark.spark)])
def make_lazy_frame(request):
    """A function that converts a dict of columns to the engine's lazy frame."""
    if request.param == "spark":
        return lambda data: request.getfixturevalue("spark").createDataFrame(pa.table(data))
    if request.param == "duckdb":
        return lambda data: duckdb.from_arrow(pa.table(data))
    return pl.LazyFrame


def test_filters_and_cutoffs_are_applied(make_lazy_frame, list_groups):
    data = {
        "herd": ["A", "a", "A", "B", "B", "B", "C"],
        "day": [f"2024-03-0{day} 10:00" for day in range(1, 8)],
        "age": [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0],
        "titre": ["250", "1,000", "<10", "99.5", ">640", "ND", "lost"],
    }
    where = ["herd!=c", "day>2024-03-01 10:00", "age<7"]
    options = {"outcome": "titre", "by": "herd", "where": where}
    counts = tally(make_lazy_frame(data), **options, success=[">=100", "!=ND"], alike="merge")
    assert [(herd.upper(), k, n) for herd, k, n in list_groups(counts)] == [
        ("A", 1, 2),
        ("B", 1, 3),
    ]
    where = ["age=1", "age=2.0"]
    counts = tally(make_lazy_frame(data), outcome="titre", success=["nd", "250"], where=where)
    assert list_groups(counts) == [(1, 2)]


def test_wide_tables_are_counted(make_lazy_frame, list_groups):
    lots = make_lazy_frame({"lot": ["A", "B"], "x": [90.0, 50.0], "y": ["80%", "60%"]})
    counts = tally(lots, percents=["x", "y"], out_of=10, pool_columns=True)
    assert list_groups(counts) == [("A", 17, 20), ("B", 11, 20)]
    models = make_lazy_frame({"old": [1, 1, 0, None], "new": ["Y", "Y", "Y", "N"]})
    assert list_groups(tally(models, outcome=["old", "new"])) == [("old", 2, 3), ("new", 3, 4)]


def test_totals_are_detected(make_lazy_frame, list_groups):
    data = {"ward": list("EWHT"), "k": [120, 300, 80, 502], "n": [1000, 2000, 1000, 4010]}
    wards, options = make_lazy_frame(data), {"successes": "k", "trials": "n", "overall": True}
    with raises_code("summary-row", fixes=[{"where": "ward!=T"}, {"totals": "keep"}]):
        tally(wards, **options)
    assert list_groups(tally(wards, **options, where="ward!=T")) == [(500, 4000)]


@pytest.mark.parametrize(
    ("code", "options", "expected"),
    [
        ("incomparable-value", {"outcome": "ok", "where": "dose>1"}, [(1, 2)]),
        ("incomparable-value", {"outcome": "dose", "success": ">2"}, [(1, 3), (2, 3), (1, 2)]),
        ("blank-identifier", {"outcome": "ok", "unit": "user"}, [(1, 1)]),
        ("fractional-count", {"successes": "rate", "out_of": 10}, [(6, 30)]),
    ],
)
def test_fixes_that_query_the_data_work(make_lazy_frame, code, options, expected):
    data = {"user": [None, "a", "a"], "dose": ["2", "5", "high"], "ok": [1, 0, 1]}
    frame = make_lazy_frame(data | {"rate": [10.5, 20.0, 30.0]})
    assert sum_counts_after_fixes(code, tally, frame, **options) == expected
