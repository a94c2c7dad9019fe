import polars as pl

from kofn import compare, tally
from tests.inference.datasets import LOG_COLUMNS
from tests.support import get_codes, get_diagnostic, raises_code


def tally_users(shared_count):
    """Tally 100 users in two arms, of whom `shared_count` are in both."""
    users = [*range(50), *range(50 - shared_count, 100)]
    log = pl.DataFrame({"user": users, "arm": ["a"] * 50 + ["b"] * (50 + shared_count)})
    return tally(log.with_columns(bought=pl.col("user") % 3 == 0), **LOG_COLUMNS, unit="user")


def test_units_that_stay_in_one_arm_get_no_warning():
    assert get_codes(compare(tally_users(0))) == ["units-as-trials"]


def test_a_tenth_of_units_in_several_arms_get_a_note():
    result = compare(tally_users(10))
    assert get_codes(result) == ["units-as-trials", "units-counted-twice"]
    assert get_diagnostic(result, "units-counted-twice").values == (10, 100)


def test_over_a_tenth_of_units_in_several_arms_raise():
    fixes = [{"within": "user"}, {"rows": "sum"}]
    with raises_code("shared-units", column="user", values=[11, 100], fixes=fixes):
        compare(tally_users(11))
