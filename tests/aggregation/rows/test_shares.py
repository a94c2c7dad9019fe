"""Columns of percentages and proportions, and their confusion with counts."""

from functools import partial

import pytest

from kofn import InputError, tally
from tests.aggregation.support import sum_counts_after_fixes
from tests.support import get_codes, raises_code

POLLS = "poll,agree %,asked\nspring,41,1200\nsummer,55,800\n"


@pytest.fixture
def read_shares(tally_text):
    """Like `read`, but with no default column of successes."""
    return partial(tally_text, successes=None)


def test_successes_named_like_percentages_raises_with_both_readings(
    tally_text, read_shares, list_groups
):
    options = {"successes": "agree %", "trials": "asked"}
    fixes = [{"successes": None, "percents": "agree %"}, {"successes": "2"}]
    with raises_code("percent-column", column="agree %", fixes=fixes):
        tally_text(POLLS, **options)
    counts = read_shares(POLLS, percents="agree %", trials="asked")
    assert (list_groups(counts), counts.notes) == (
        [("spring", 492, 1200), ("summer", 440, 800)],
        (),
    )
    assert tally_text(POLLS, successes=2, trials="asked").k.tolist() == [41, 55]
    assert tally_text(POLLS, successes="agree %", out_of=100).k.tolist() == [41, 55]
    assert tally_text("over 50% cover,n\n4,9\n", successes="over 50% cover", trials="n").k == 4


@pytest.mark.parametrize("name", ["% up", "day 7 %", "Q1%", "up (%)", "pct_up", "Percentage"])
def test_percent_column_names_are_recognised(name):
    with raises_code("percent-column", column=name):
        tally({name: [40]}, successes=name, out_of=50)


def test_percent_column_is_reported_before_the_faults_that_it_explains():
    with pytest.raises(InputError) as caught:
        tally({"up %": [40.5, 90]}, successes="up %", out_of=50)
    assert get_codes(caught.value) == [
        "percent-column",
        "fractional-count",
        "successes-exceed-trials",
    ]


def test_percents_is_not_offered_beside_failures(tally_text):
    with raises_code("percent-column", fixes=[{"successes": "2"}]):
        tally_text(POLLS, successes="agree %", failures="asked")


def test_shares_give_the_nearest_count(read_shares):
    counts = read_shares("p;n\n33,3;3\n12.5 %;4\n0,5%;1000\n100;7\n", percents="p", trials="n")
    assert counts.k.tolist() == [1, 1, 5, 7]
    note = counts.diagnostics[0]
    assert (note.code, note.row, note.values) == ("successes-rounded", 2, (2,))
    assert read_shares("p\n0.29\n45%\n", proportions="p", out_of=100).k.tolist() == [29, 45]


@pytest.mark.parametrize("name", ["p", "pct", "up %"])
def test_percents_that_never_exceed_one_raise_with_both_readings(read_shares, name):
    options = {"percents": name, "out_of": 2000}
    fixes = [{"percents": None, "proportions": name}, {"percents": "1"}]
    with raises_code("ambiguous-percent-scale", column=name, fixes=fixes):
        tally({name: [0.45, 0.9]}, **options)
    text = f"{name}\n0.45\n0.9\n"
    results = sum_counts_after_fixes("ambiguous-percent-scale", read_shares, text, **options)
    assert results == [(2700, 4000), (27, 4000)]


def test_percents_given_by_number_may_be_under_one(read_shares):
    counts = read_shares("p\n0.45\n0.9\n", percents=1, out_of=2000)
    assert (counts.k.tolist(), get_codes(counts)[0]) == ([9, 18], "small-percentages")


def test_column_number_is_not_offered_where_it_would_name_another_column():
    with raises_code("ambiguous-percent-scale", fixes=[{"percents": None, "proportions": "p"}]):
        tally({"p": [0.45], "1": [30]}, percents="p", out_of=2000)


@pytest.mark.parametrize(
    ("cell", "role", "code", "fixes"),
    [
        ("101", "percents", "invalid-share", []),
        ("<1", "percents", "invalid-share", []),
        ("45", "proportions", "invalid-share", [{"proportions": None, "percents": "p"}]),
        ("145", "proportions", "invalid-share", []),
        ("45.5", "successes", "fractional-count", [{"successes": None, "percents": "p"}]),
        *(
            (
                cell,
                "successes",
                code,
                [{"successes": None, "proportions": "p"}, {"successes": None, "percents": "1"}],
            )
            for cell, code in (("45%", "invalid-count"), ("0.45", "fractional-count"))
        ),
        ("51", "successes", "successes-exceed-trials", []),
    ],
)
def test_invalid_cell_offers_the_roles_that_fit_its_column(tally_text, cell, role, code, fixes):
    text, options = f"p\n1\n{cell}\n", {"successes": None, role: "p", "out_of": 50}
    with raises_code(code, row=3, column="p", fixes=fixes):
        tally_text(text, **options)
    assert all(n == 100 for _, n in sum_counts_after_fixes(code, tally_text, text, **options))
