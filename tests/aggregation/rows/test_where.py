"""The conditions of `where`."""

import datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kofn import InputError, tally
from kofn.readers.conditions import parse_condition_candidates
from tests.aggregation.support import get_error, sum_counts_after_fixes
from tests.support import get_codes, get_diagnostic, get_fix_options, raises_code

VISITS = (
    "person,arm,visit,clear\n1,drug,early,N\n1,drug,late,Y\n2,drug,early,N\n2,drug,late,Y\n"
    "3,dummy,early,N\n3,dummy,late,N\n4,dummy,early,N\n4,dummy,late,Y\n"
)


def select_indices(cells, *where, column_name="x"):
    """Return the indices of the `cells` that meet the conditions."""
    data = {column_name: cells, "index": range(len(cells)), "ok": [1] * len(cells)}
    return tally(data, outcome="ok", by="index", where=where).labels["index"].tolist()


def test_condition_selects_rows_and_is_noted(tally_text, list_groups):
    counts = tally_text(VISITS, outcome="clear", by="arm", where="Visit = LATE")
    assert list_groups(counts) == [("drug", 2, 2), ("dummy", 1, 2)]
    (note,) = counts.diagnostics
    assert (note.code, note.values) == ("rows-filtered", ("Visit = LATE",))


@pytest.mark.parametrize(
    ("cells", "where", "expected_indices"),
    [
        (["a", "b", " C", ""], ["x=a", "x==c"], [0, 2]),
        (["a", "b", "c", None], ["x!=a", "x<>b"], [2, 3]),
        (["a", " ", "NA", None], ["x!="], [0, 2]),
        (["Be\u0301", "Be"], ["x=bé"], [0]),
        (["Be\u0301", "Bé"], ["x=Bé"], [0, 1]),
        (["a.*", "abc", "'; --"], ["x=a.*", "x='; --"], [0, 2]),
        (["<18", "18", ">=65"], ["x=<18", "x=>=65"], [0, 2]),
        (["16", "16.0", "1.6e1", "160"], ["x=16"], [0, 1, 2]),
        (["16", "16."], ["x=16"], [0, 1]),
        (["0,5", "0.50", "5"], ["x=0.5"], [0, 1]),
        (["007", "7"], ["x=7"], [1]),
        (["007", "7"], ["x=007"], [0]),
        (["03", "11"], ["x=3"], [0]),
        ([2**60, 2**60 + 1], [f"x={2**60}"], [0]),
        (["1", "Y"], ["x=Y"], [1]),
        ([True, False], ["x=yes"], [0]),
        (["9", "10", "100", "NA"], ["x>9", "x≤100"], [1, 2]),
        (["1.250", "1,250", "$2.50"], ["x>2"], [1, 2]),
        (["1.250", "1,250", "2,5"], ["x>2"], [0, 2]),
        (["45%", "5 %"], ["x>=10%"], [0]),
        ([0.5, float("nan"), -1.0], ["x>=-1"], [0, 2]),
        (pl.Series([0.1, 0.2], dtype=pl.Float32), ["x<=0.1"], [0]),
        (["5", "high", "7"], ["x>6", "x!=high"], [2]),
        (["2024-03-01 23:59", "2024-03-02", "2024/2/9"], ["x<=2024-03-01"], [0, 2]),
        (["2024-03-01T09:30:00Z", "2024-03-01 9:05"], ["x>2024-03-01 09:10"], [0]),
        (["13/02/2024", "01/03/2024"], ["x>=2024-02-20"], [1]),
        (["2/13/24", "3/1/24", "Jan 5, 2024"], ["x<2024-02-20"], [0, 2]),
        ([datetime.datetime(2024, 3, day, 12) for day in (1, 2)], ["x=2024-03-02"], [1]),
    ],
)
def test_conditions_select_expected_rows(cells, where, expected_indices):
    assert select_indices(cells, *where) == expected_indices


def test_column_name_may_contain_an_operator():
    assert select_indices(["yes", "no"], "age>=65=no", column_name="age>=65") == [1]


def test_excluded_rows_are_not_validated(tally_text, list_groups):
    assert list_groups(tally_text("lot,k,n\nA,1,9\nB,lost,\nC,11,9\n", where="lot=A")) == [
        ("A", 1, 9)
    ]
    survey = "id,liked,again\n,Response,Response\n7,Yes,No\n8,No,No\n"
    counts = tally_text(survey, outcome="liked", success="Yes", where="liked!=Response")
    assert list_groups(counts) == [(1, 2)]


def test_unused_condition_and_dropped_blanks_are_noted():
    counts = tally({"x": [1, None, 3], "ok": [1, 1, 0]}, outcome="ok", where=["x>0", "x!=2"])
    _, unused, blanks = counts.diagnostics
    assert (unused.code, unused.column, unused.values) == ("unused-condition", "x", ("2",))
    assert (blanks.code, blanks.column, blanks.values) == ("blank-rows-filtered", "x", (1,))


@pytest.mark.parametrize(
    ("cells", "where", "code", "expected"),
    [
        (["a"], ["x"], "invalid-condition", {}),
        (["a"], ["x=\udce9"], "invalid-condition", {}),
        (["a"], ["=a"], "invalid-condition", {}),
        (["a"], ["xx=a"], "unknown-column", {}),
        (
            ["late", "early"],
            ["x=early", "x=lat"],
            "unmatched-value",
            {"column": "x", "values": ["lat"], "fixes": [{"where": ("x=early", "x=late")}]},
        ),
        (["late", "early"], ["x!=late", "x=lat"], "unmatched-value", {"fixes": []}),
        (["1", "2"], ["x>1", "x<2"], "no-matching-rows", {"values": ["x>1", "x<2"]}),
        (["a"], ["x>a"], "invalid-condition", {"column": "x"}),
        (["1"], ["x>2024-13-01"], "invalid-condition", {"values": ["x>2024-13-01"]}),
        (
            ["1", "5 mg", "high"],
            ["x>0"],
            "incomparable-value",
            {
                "row": 1,
                "column": "x",
                "values": ["5 mg", "high"],
                "fixes": [{"where": ("x>0", "x!=5 mg", "x!=high")}],
            },
        ),
        (
            ["45%", "0.7"],
            ["x>0.5"],
            "incomparable-value",
            {"fixes": [{"where": ("x>0.5", "x!=45%")}]},
        ),
        (["45%"], ["x>0.5"], "incomparable-value", {"values": ["45%"], "fixes": []}),
        (["01/02/2024", "03/02/2024"], ["x>2024-02-01"], "ambiguous-date", {"column": "x"}),
        ([[1]], ["x=1"], "invalid-column-type", {"column": "x"}),
    ],
)
def test_invalid_condition_raises(cells, where, code, expected):
    with raises_code(code, **expected):
        select_indices(cells, *where)


def test_problems_with_several_conditions_are_raised_together(tally_text):
    with pytest.raises(InputError) as caught:
        tally_text(VISITS, outcome="clear", where=["arm>drug", "visit<late"])
    assert get_codes(caught.value) == ["invalid-condition", "invalid-condition"]
    with pytest.raises(InputError) as caught:
        tally_text(VISITS, outcome="clear", where=["arm=placebo", "visit=last"])
    assert [error.column for error in caught.value.diagnostics] == ["arm", "visit"]


OPERATORS = st.sampled_from(["=", "!=", "<", "<=", ">", ">="])
OPERANDS = st.text(st.characters(codec="utf-8", exclude_characters="=!<>≠≤≥"))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(OPERANDS.filter(str.strip), OPERATORS, OPERANDS)
def test_condition_parses_into_its_parts(column, operator, value):
    expected = [(column.strip(), operator, value.strip())]
    assert parse_condition_candidates(f"{column}{operator}{value}") == expected


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.sampled_from(["x", "", "X ", "1"]),
    OPERATORS,
    st.text() | st.text("0129.,-e%<=: ", max_size=9),
)
def test_any_condition_selects_some_rows_or_raises_input_error(column, operator, value):
    try:
        indices = select_indices(["1", "2", "", "-0.5"], f"{column}{operator}{value}")
    except InputError:
        return
    assert indices
    assert set(indices) <= {0, 1, 2, 3}


@pytest.mark.parametrize("cells", [["3.10", "3.1", "3.9"], ["AA", "Aa", "Bb"]])
def test_value_with_similar_label_raises_with_both_policies(cells):
    data, options = {"x": cells, "k": [1, 2, 4]}, {"successes": "k", "out_of": 9, "overall": True}
    results = sum_counts_after_fixes(
        "similar-labels", tally, data, **options, where=f"x={cells[0]}"
    )
    assert results == [(3, 18), (1, 9)]
    assert tally(data, **options, where=f"x!={cells[0]}", alike="keep").k == 6


def test_merging_is_not_offered_if_it_would_exclude_every_row():
    error = get_error(
        "similar-labels", tally, {"x": ["AA", "Aa"], "ok": [1, 0]}, outcome="ok", where="x!=AA"
    )
    assert get_fix_options(error) == [{"alike": "keep"}]


def test_similar_labels_that_are_all_given_need_no_policy():
    systems = ["iOS", "ios", "Android"]
    assert select_indices(systems, "x=iOS", "x=ios") == [0, 1]
    assert select_indices(systems, "x!=iOS", "x!=ios") == [2]
    assert tally({"os": systems}, outcome="os", success=["iOS", "ios"]).k.tolist() == [2]
    with raises_code("similar-labels", values=["iOS", "ios"]):
        select_indices(systems, "x=iOS", "x!=ios")


def test_many_conditions_are_accepted_up_to_the_limit():
    table = {"lot": [f" L{index}" for index in range(60)], "k": list(range(60)), "n": [100] * 60}
    options = {"successes": "k", "trials": "n", "overall": True, "rows": "sum"}
    for operator, expected in (("=", sum(range(20))), ("!=", sum(range(20, 60)))):
        where = [f"lot{operator}l{index}" for index in range(20)]
        assert tally(table, where=where, **options).k.tolist() == [expected]
    with raises_code("size-limit", values=[501, 500]):
        tally(table, where=[f"lot!={index}" for index in range(501)], **options)


def test_decimal_mark_follows_most_cells_not_most_distinct_values():
    doses = ["1.5"] * 5 + ["2,5", "3,5", "1,250"]
    table = {"dose": doses, "cured": [1] * len(doses)}
    assert tally(table, outcome="cured", where="dose>2").n.tolist() == [3]


def test_redacted_note_counts_excluded_rows_by_column(make_frame):
    data = {
        "id": ["a", "a", "b", None, "c", "a"],
        "dose": ["5", "6", "n.d.", "7", "8", "1"],
        "ok": [1, 0, 1, 0, 1, 1],
    }
    conditions = ["id!=a", "dose>=5", "dose!=n.d.", "id!="]
    counts = tally(make_frame(data), outcome="ok", where=conditions)
    note = get_diagnostic(counts, "rows-filtered")
    assert counts.n.tolist() == [1]
    redacted = [condition.redact() for condition in note.values]
    assert redacted == ["id!=<3 rows>", "dose>=5", "dose!=<1 row>", "id!=<3 rows>"]
