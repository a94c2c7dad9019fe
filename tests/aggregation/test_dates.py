"""The one grammar that both recognises and parses dates in cells."""

import polars as pl
import pytest

from kofn import tally
from kofn.aggregation.dates import has_only_dates
from tests.support import raises_code


def count_matches(cell, condition):
    """Return 1 if a table with the one `cell` has a row that meets `condition`."""
    return tally({"x": [cell], "ok": [1]}, outcome="ok", where=condition).n.item()


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-31", "2024/3/31", "2024.03.31", "2024-03-31T09:30:00Z"),
        *("31/3/2024", "31.03.24", "3/31/24", "03-31-2024 1:30 PM"),
        *("31 Mar 2024", "31-MAR-24", "31 March 2024", "Mar. 31, 2024", "Sun, 31 Mar 2024"),
    ],
)
def test_date_formats_are_recognised_and_parsed(cell):
    assert has_only_dates(pl.Series([cell]))
    assert count_matches(cell, "x=2024-03-31") == 1


@pytest.mark.parametrize(("cell", "date"), [("31/12/68", "2068-12-31"), ("31/12/69", "1969-12-31")])
def test_two_digit_years_follow_posix(cell, date):
    assert count_matches(cell, f"x={date}") == 1


@pytest.mark.parametrize("cell", ["31 März 2024", "before 31/3/2024", "31/2/2024", "3.31.2024"])
def test_foreign_qualified_or_impossible_date_is_not_compared(cell):
    with raises_code("incomparable-value", values=[cell]):
        count_matches(cell, "x>2024-01-01")


@pytest.mark.parametrize(
    ("days", "code"),
    [
        (["03/02/2024", "02/03/2024"], "ambiguous-date"),
        (["31/3/2024", "31/2/2024"], "invalid-date"),
    ],
)
def test_unsortable_strata_raise_when_units_need_their_order(days, code):
    log = {"user": ["a", "a"], "day": days, "ok": [0, 1]}
    with raises_code(code, column="day", fixes=[{"within": None}]):
        tally(log, outcome="ok", unit="user", within="day")
