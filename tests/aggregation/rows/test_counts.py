"""Parsing and validation of cells that hold counts."""

import pytest

from kofn import InputError, tally
from kofn.aggregation.error_collector import MAX_DIAGNOSTICS
from tests.aggregation.support import sum_counts_after_fixes
from tests.support import get_codes, raises_code


def list_locations(diagnostics):
    return [(diagnostic.code, diagnostic.row, diagnostic.column) for diagnostic in diagnostics]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *((cell, 1200) for cell in ("1,200", "1.200", "1 200", "1\u202f200", "1'200", "1.2e3")),
        *((cell, 1200) for cell in ("1,200.00", "1.200,0", "1200.000", " +1200 ", "01200")),
        *((cell, 12) for cell in ("12.0", "12,0", "12.", "12.0000")),
        ("1,000", 1000),
        ("1.000.000", 10**6),
        ("1,20,000", 120_000),
        ("0.000", 0),
        ("1000000000000", 10**12),
    ],
)
def test_count_formats_are_parsed(tally_text, cell, expected):
    assert tally_text(f"k\tn\n0\t{cell}\n").n.tolist() == [expected]


@pytest.mark.parametrize(("row", "expected"), [("950;1.000", (950, 1000)), ("2.000;50", (2, 50))])
def test_ambiguous_count_is_resolved_if_only_one_reading_fits(
    tally_text, list_groups, row, expected
):
    assert list_groups(tally_text(f"k;n\n{row}\n")) == [expected]


@pytest.mark.parametrize(
    ("row", "code", "column", "values"),
    [
        ("11;10", "successes-exceed-trials", "k", [11, 10]),
        ("2.5;10", "fractional-count", "k", ["2.5"]),
        ("0,125;1000", "fractional-count", "k", ["0,125"]),
        ("1,20;1000", "fractional-count", "k", ["1,20"]),
        ("70%;100", "invalid-count", "k", ["70%"]),
        ("1;ten", "invalid-count", "n", ["ten"]),
        ("1;inf", "invalid-count", "n", ["inf"]),
        ("-1;10", "out-of-range", "k", ["-1"]),
        ("1;1e99", "out-of-range", "n", ["1e99"]),
        ("5;10.000", "ambiguous-count", "n", ["10.000"]),
        ("5;10,000", "ambiguous-count", "n", ["10,000"]),
        ("60.000;50.000", "ambiguous-count", "k", ["60.000"]),
        ("x;", "invalid-count", "k", ["x"]),
    ],
)
@pytest.mark.parametrize("options", [{}, {"overall": True, "blank": "skip"}])
def test_first_faulty_cell_is_reported_first(tally_text, row, code, column, values, options):
    with raises_code(code, row=5, column=column, values=values) as caught:
        tally_text(f"Title\nk;n\n1;2\n\n{row}\n9;1\n", **options)
    assert get_codes(caught.value)[0] == code


def test_each_kind_of_fault_in_each_column_is_reported_once_in_row_order(tally_text):
    text = "lot,k,n\nA,1,9\nB,x,ten\nC,2.5,9\nD,y,9\nE,,9\na,1,9\nF,11,9\nG,3.5,-1\n"
    with pytest.raises(InputError) as caught:
        tally_text(text, by="lot")
    assert list_locations(caught.value.diagnostics) == [
        ("invalid-count", 3, "k"),
        ("invalid-count", 3, "n"),
        ("fractional-count", 4, "k"),
        ("blank-count", 6, "k"),
        ("successes-exceed-trials", 8, "k"),
        ("out-of-range", 9, "n"),
        ("similar-labels", None, "lot"),
    ]


def test_faults_are_reported_together_in_each_engine(make_frame):
    data = {"lot": [*"ABCD"], "k": [1.0, 2.5, None, 12.0], "n": ["9", "9", "9", "x"]}
    with pytest.raises(InputError) as caught:
        tally(make_frame(data), successes="k", trials="n")
    assert {(error.code, error.column, error.values) for error in caught.value.diagnostics} == {
        ("fractional-count", "k", (2.5,)),
        ("blank-count", "k", ()),
        ("invalid-count", "n", ("x",)),
    }


def test_number_of_reported_faults_is_bounded():
    data = {f"dish {number}": ["1", "x", "2.5"] for number in range(30)}
    with pytest.raises(InputError) as caught:
        tally(data, successes=list(data), out_of=9)
    assert get_codes(caught.value) == ["invalid-count"] * MAX_DIAGNOSTICS


def test_sum_of_successes_and_failures_above_the_limit_raises(tally_text):
    with raises_code("out-of-range", row=2, values=[1.8e12]):
        tally_text("k,f\n9e11,9e11\n", successes="k", failures="f")


def test_faulty_cell_late_in_a_long_file_is_located(tally_text):
    with raises_code("invalid-count", row=50_000, column="k", values=["x"]):
        tally_text("lot,k,n\n" + "A,1,2\n" * 49_998 + "A,x,2\n" + "A,1,2\n" * 9, by="lot")


@pytest.mark.parametrize("blank", ["", " ", "NA", "n/a"])
def test_blank_count_raises_until_a_policy_is_chosen(tally_text, list_groups, blank):
    text = f"lot,k,n\nA,1,10\nB,{blank},{blank}\nA,{blank},10\n"
    with raises_code(
        "blank-count", row=4, column="k", fixes=[{"blank": "skip"}, {"blank": "zero"}]
    ):
        tally_text(text)
    skipped, zeroed = tally_text(text, blank="skip"), tally_text(text, blank="zero", by="lot")
    assert (list_groups(skipped), list_groups(zeroed)) == ([("A", 1, 10)], [("A", 1, 20)])
    assert [(note.code, note.row, note.values) for note in skipped.diagnostics] == [
        ("blank-rows-skipped", 3, (1,)),
        ("blank-rows-skipped", 4, (1,)),
    ]
    note = zeroed.diagnostics[1]
    assert (note.code, note.row, note.values) == ("blanks-read-as-zero", 4, (1,))


def test_blank_trials_can_be_skipped_but_not_read_as_zero(tally_text):
    assert sum_counts_after_fixes("blank-count", tally_text, "k,n\n1,9\n3,\n") == [(1, 9)]
    with raises_code("successes-exceed-trials", row=3, values=[3, 0]):
        tally_text("k,n\n1,9\n3,\n", blank="zero")


def test_skipping_is_not_offered_if_every_row_has_a_blank(tally_text):
    with raises_code("blank-count", fixes=[{"blank": "zero"}]):
        tally_text("lot,k,n\nA,,9\nB,,9\n")


def test_table_with_no_counts_raises(tally_text):
    with raises_code("empty-table", column="k"):
        tally_text("lot,k,n\nA,,\n")
