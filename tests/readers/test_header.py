"""Detection of the header row, and the diagnostics for columns that can't be resolved."""

import pytest

from kofn import tally
from kofn.core.messages import Option
from tests.support import get_codes, get_diagnostic, raises_code

SEEDS = "variety,day,germinated,sown\nA,1,7,10\nB,2,8,10\n"
SEED_COUNTS = {"successes": "germinated", "trials": "sown"}


def test_columns_are_numbered_without_a_header(tally_text, list_groups):
    text = "# From the counter\nA;5;10\nB;3;20\n"
    counts = tally_text(text, header=False, successes=2, trials="3", by=1)
    assert list_groups(counts) == [("A", 5, 10), ("B", 3, 20)]
    assert list_groups(tally_text("0\n1\n1\n", header=False, outcome="1")) == [(2, 3)]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("A,5,10\nB,2,3\nC,1,7\n", {"successes": 2, "trials": 3}),
        ("0\n0\n1\n0\n1\n", {"outcome": "1"}),
        ("yes\nno\nno\n", {"outcome": 1}),
    ],
)
def test_first_row_of_data_is_not_taken_for_a_header(tally_text, text, options):
    with raises_code("missing-header", fixes=[{"header": False}]):
        tally_text(text, **options)


def test_column_number_under_an_apparent_header_offers_the_name(tally_text):
    with raises_code("missing-header", fixes=[{"outcome": "result"}]):
        tally_text("result\nyes\nno\n", outcome=1)


def test_unknown_column_above_numbers_mentions_the_header_option(tally_text):
    with raises_code("unknown-column", column="ok") as caught:
        tally_text("A,5,10\nB,2,3\nC,1,7\n", outcome="ok")
    assert "--no-header" in caught.value.diagnostics[0].message.render(Option.to_flag)


def test_title_that_equals_the_outcome_name_is_skipped(tally_text):
    counts = tally_text("Germinated,,\nseed,lot,germinated\n1,A,1\n2,A,0\n", outcome="germinated")
    assert (counts.k.tolist(), counts.n.tolist()) == ([1], [2])


def test_rows_of_counts_above_the_header_are_noted(tally_text):
    note = get_diagnostic(tally_text("A,1,9\nB,2,9\nlot,k,n\nZ,3,9\n"), "rows-above-header")
    assert (note.row, note.values) == (3, (2,))


def test_repeated_names_are_selected_by_number(tally_text, list_groups):
    text = "Trial\nlot,up,sown,up,sown\nA,1,10,7,20\n"
    fixes = [{"successes": "2"}, {"successes": "4"}]
    with raises_code("ambiguous-column", column="up", values=[2, 4], fixes=fixes):
        tally_text(text, successes="up", trials=3)
    assert list_groups(tally_text(text, successes=4, trials=5, by="lot")) == [("A", 7, 20)]
    assert list_groups(tally_text(text, successes=4, trials=5, overall=True)) == [(7, 20)]
    assert list_groups(tally_text("ok,ok\nyes,no\nyes,yes\n", outcome=2)) == [(1, 2)]


def test_numeric_names_disable_selection_by_number(tally_text):
    with raises_code("unknown-column", column="2"):
        tally_text("lot,3,7,sown\nA,1,5,10\n", successes=2, trials="sown")


def test_incomplete_options_list_the_columns(tally_text):
    with raises_code("missing-option", values=["variety", "day", "germinated", "sown"]):
        tally_text(SEEDS, successes="germinated")


def test_short_name_suggests_a_name_with_one_more_character(tally_text):
    with raises_code("unknown-column", column="k", fixes=[{"successes": "kk"}]) as caught:
        tally_text("lot;kk;n\nA;1,5;2\n")
    assert "'lot', 'kk', 'n'" in str(caught.value)


def test_prefix_of_a_long_name_is_preferred_to_a_similar_name(tally_text):
    name = "Enraizamiento (0 = sin raíz, 1 = con raíz al día 30)"
    with raises_code("unknown-column", column="Enraizamiento", fixes=[{"outcome": name}]):
        tally_text(f'Tratamiento,"{name}"\nA,1\nA,0\n', outcome="Enraizamiento")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"by": ["day", "varity"]}, {"by": ("day", "variety")}),
        ({"within": "varity"}, {"within": "variety"}),
        ({"unit": "varity"}, {"unit": "variety"}),
        ({"cluster": "varity"}, {"cluster": "variety"}),
        ({"where": ["day>0", "varity != B"]}, {"where": ("day>0", "variety != B")}),
        ({"by": "varity", "where": "varity=A"}, {"by": "variety", "where": "variety=A"}),
    ],
)
def test_fix_replaces_the_name_in_each_option_that_has_it(tally_text, options, expected):
    with raises_code("unknown-column", column="varity", fixes=[expected]):
        tally_text(SEEDS, **SEED_COUNTS, **options)


def test_all_unknown_columns_are_reported_together(tally_text):
    fixes = [{"successes": "germinated", "trials": "sown"}]
    with raises_code("unknown-column", fixes=fixes) as caught:
        tally_text(SEEDS, successes="germ", trials="sowm", by="plot", where="site=1")
    assert get_codes(caught.value) == ["unknown-column"] * 4
    has_fix = {item.column: bool(item.fixes) for item in caught.value.diagnostics}
    assert has_fix == {"germ": True, "sowm": True, "plot": False, "site": False}


def test_column_that_has_another_role_is_not_suggested(tally_text):
    with raises_code("unknown-column", column="seeds1", fixes=[]):
        tally_text("seeds2,lot\n5,A\n", successes="seeds1", trials="seeds2")


def test_header_option_is_rejected_for_a_dataframe():
    with raises_code("inapplicable-option", fixes=[{"header": None}]):
        tally({"ok": [1]}, outcome="ok", header=False)
