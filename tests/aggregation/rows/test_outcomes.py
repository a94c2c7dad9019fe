"""Parsing and validation of cells that hold the outcome of one trial."""

import pytest

from kofn import InputError, tally
from tests.aggregation.support import sum_counts_after_fixes
from tests.support import get_diagnostic, get_fix_options, raises_code

BLANK_POLICIES = [{"blank": "zero"}, {"blank": "skip"}]
EVENTS = "u,arm,ev\n1,A,\n1,A,buy\n2,A,\n\n3,A,\n"


def test_boolean_formats_are_parsed_and_blanks_are_skipped(tally_text, list_groups):
    text = "arm,ok\nB,1\nA,TRUE\nB , Yes \nA,1.0\nB,0E+00\nA,\nA,No\nB,false\nA,NA\nC,\n"
    counts = tally_text(text, outcome="ok", by="arm")
    assert list_groups(counts) == [("B", 2, 4), ("A", 2, 3)]
    (note,) = counts.diagnostics
    assert (note.code, note.row, note.values) == ("blank-rows-skipped", 7, (3,))
    assert get_fix_options(note) == [{"blank": "zero"}]
    assert list_groups(tally_text(text, outcome="ok")) == [(4, 7)]


@pytest.mark.parametrize("value", ["2", "0.5", "maybe"])
def test_non_boolean_outcome_raises(tally_text, value):
    with raises_code("invalid-outcome", row=4, column="ok", values=[value, "7"], fixes=[]):
        tally_text(f"ok\n1\n0\n{value}\n7\n{value}\n", outcome="ok")


def test_either_of_two_outcomes_is_offered_as_the_success(tally_text):
    text = "event\nview\nbuy\nview\n"
    with raises_code("invalid-outcome", values=["view", "buy"]):
        tally_text(text, outcome="event")
    assert sum_counts_after_fixes("invalid-outcome", tally_text, text, outcome="event") == [
        (1, 3),
        (2, 3),
    ]


def test_invalid_outcomes_in_several_columns_are_reported_together(tally_text):
    with pytest.raises(InputError) as caught:
        tally_text("a,b,c\n1,0,1\n0,1,x\n2,1,y\n", outcome=["a", "b", "c"])
    assert [(error.row, error.column) for error in caught.value.diagnostics] == [(3, "c"), (4, "a")]


@pytest.mark.parametrize(
    ("values", "success"),
    [
        (["Alive", "dead", "alive "], "ALIVE"),
        ([2.0, 1.0, 2.0], 2),
        ([False, True, False], 0),
        ([0, 1, 0], "false"),
        (["a.*", "abc", "a.*"], "a.*"),
    ],
)
def test_success_names_the_value_to_count(list_groups, values, success):
    counts = tally({"end": [*values, None]}, outcome="end", success=success)
    assert list_groups(counts) == [(2, 3)]


def test_several_failure_values_are_noted(tally_text):
    (note,) = tally_text("end\nalive\ndead\nalvie\n", outcome="end", success="alive").diagnostics
    assert (note.code, note.values) == ("several-failure-values", ("alvie", "dead"))


def test_absent_success_raises_unless_all_outcomes_are_equal(tally_text, list_groups):
    with raises_code("unmatched-value", values=["alvie"], fixes=[{"success": "alive"}]):
        tally_text("end\nalive\ndead\n", outcome="end", success="alvie")
    counts = tally_text("end\ndead\ndead\n", outcome="end", success="alive")
    (note,) = counts.diagnostics
    assert (list_groups(counts), note.code, note.values) == ([(0, 2)], "absent-success", ("alive",))


def test_outcomes_have_no_design_effect_as_replicates(tally_text):
    assert tally_text("ok\n1\n0\n1\n", outcome="ok", rows="replicates").design_effect.tolist() == [
        1
    ]


@pytest.mark.parametrize("values", [["Y", "n", "y"], ["PASS", "fail", "Passed"]])
def test_boolean_words_need_no_success_option(list_groups, values):
    assert list_groups(tally({"end": values}, outcome="end")) == [(2, 3)]


def test_several_success_values(list_groups):
    data = {"end": ["full", "Part", "none", "worse"]}
    assert list_groups(tally(data, outcome="end", success=["full", "part"])) == [(2, 4)]
    counts = tally(data, outcome="end", success=["full", "cured"])
    assert get_diagnostic(counts, "absent-success").values == ("cured",)
    fixes = [{"success": ("full", "part")}, {"success": "full"}]
    with raises_code("unmatched-value", values=["prat"], fixes=fixes):
        tally(data, outcome="end", success=["full", "prat"])


def test_cutoffs_classify_measurements(tally_text, list_groups):
    text = "herd,titre\nA,250\nA,100\nA,12.5\nB,99\nB,7\nB,400\nB,\n"
    counts = tally_text(text, outcome="titre", success=">=100", by="herd")
    assert list_groups(counts) == [("A", 2, 3), ("B", 1, 3)]
    assert list_groups(tally_text(text, outcome="titre", success=[">10", "<100"])) == [(2, 6)]
    with raises_code("disjoint-cutoffs", values=["<10", ">100"]):
        tally_text(text, outcome="titre", success=["<10", ">100"])


@pytest.mark.parametrize(
    ("cell", "success", "expected_k"),
    [
        ("<10", ">=10", 0),
        ("<10", "<10", 1),
        ("<=10", ">10", 0),
        (">10", ">10", 1),
        ("≥10", ">=10", 1),
        (">640", "<=100", 0),
        (">50K", ">50K", 1),
    ],
)
def test_censored_reading_counts_if_it_determines_the_cutoff(cell, success, expected_k):
    assert tally({"x": [cell]}, outcome="x", success=success).k == expected_k


@pytest.mark.parametrize(
    ("cell", "success"), [("<=10", ">=10"), (">10", ">=100"), ("<10", "<5"), ("ND", ">1")]
)
def test_reading_that_does_not_determine_the_cutoff_raises(cell, success):
    with raises_code("incomparable-value", row=0, column="x", values=[cell]) as caught:
        tally({"x": [cell]}, outcome="x", success=success)
    failure_fix, *other_fixes = get_fix_options(caught.value.diagnostics[0])
    assert failure_fix == {"success": (success, f"!={cell}")}
    assert tally({"x": [cell]}, outcome="x", **failure_fix).k == 0
    assert not any("where" in options for options in other_fixes)  # it would leave no row


def test_incomparable_readings_may_be_failures_successes_or_excluded():
    data, options = {"x": ["5", "50", "ND", "TNTC"]}, {"outcome": "x", "success": ">10"}
    results = sum_counts_after_fixes("incomparable-value", tally, data, **options)
    assert results == [(1, 4), (3, 4), (1, 2)]


def test_blank_policy_decides_whether_a_blank_is_a_failure(tally_text, list_groups):
    options = {"outcome": "ev", "success": "buy"}
    assert list_groups(tally_text(EVENTS, **options, blank="zero")) == [(1, 4)]
    assert list_groups(tally_text(EVENTS, **options, blank="zero", unit="u")) == [(1, 3)]
    assert list_groups(tally_text(EVENTS, **options, blank="skip", unit="u")) == [(1, 1)]
    sales = {"u": [1, 1, 2, 3], "spent": [None, 9.5, None, 0]}
    assert list_groups(tally(sales, outcome="spent", success=">0", unit="u", blank="zero")) == [
        (1, 3)
    ]


def test_blanks_that_may_be_the_failures_raise(tally_text, list_groups):
    with raises_code("blank-outcome", row=2, column="ev", fixes=BLANK_POLICIES):
        tally_text(EVENTS, outcome="ev", success="buy")
    with raises_code("blank-outcome", row=4, column="ev", fixes=BLANK_POLICIES):
        tally_text(EVENTS + "3,A,view\n", outcome="ev", success="buy", unit="u")
    assert list_groups(tally_text("u,ok\n1,1\n\n2,1\n", outcome="ok")) == [(2, 2)]


def test_success_with_similar_label_raises_with_both_policies():
    genes, options = {"g": ["AA", "Aa", "aa", "Aa"]}, {"outcome": "g", "success": "aa"}
    with raises_code("similar-labels", column="g", values=["aa", "AA", "Aa"]):
        tally(genes, **options)
    assert sum_counts_after_fixes("similar-labels", tally, genes, **options) == [(4, 4), (1, 4)]
    assert tally({"g": ["Yes", "yes", "YES", "no"]}, outcome="g", success="yes").k == 3
