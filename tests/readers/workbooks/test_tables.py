"""Selection of sheets, and location of the table on a sheet."""

import pytest

from tests.readers.workbooks.builders import EXPECTED_GROUPS, TABLE, make_xlsx
from tests.support import get_diagnostic, raises_code


def make_merge_edit(*ranges):
    """Return an `edit` that merges each pair of a range, such as "A1:C1", and its value."""

    def merge_ranges(workbook, sheet):
        for reference, value in ranges:
            sheet.merge_range(reference, value)

    return merge_ranges


def make_selection_workbook():
    """Return an xlsx file whose first two sheets have no table."""
    return make_xlsx(Empty=[], About=[["Hello"]], May=TABLE, June=[["k", "n"], [1, 2]])


def make_stacking_workbook():
    """Return an xlsx file with two tables whose columns differ, and two sheets with none."""
    return make_xlsx(About=[["Hello"]], May=TABLE, June=[["n", "k"], [2, 1]], Empty=[])


@pytest.mark.usefixtures("_small_and_large_sheets")
def test_table_may_start_anywhere_on_the_sheet(tally_text, list_groups):
    assert (
        list_groups(tally_text(make_xlsx((3, 2), Lots=[["Title"], [], *TABLE]))) == EXPECTED_GROUPS
    )


def test_column_numbers_count_from_column_a(tally_text, list_groups):
    content = make_xlsx((2, 1), Lots=TABLE[1:])
    assert list_groups(tally_text(content, header=False, successes=3, trials=4)) == EXPECTED_GROUPS


def test_column_numbers_select_the_header_below_a_title(tally_text, list_groups):
    content = make_xlsx(Lots=[["Trial 4"], [], ["lot", "dish", "up", "sown"], ["A", 1, 4, 9]])
    assert list_groups(tally_text(content, successes=3, trials=4, by=1)) == [("A", 4, 9)]


def test_unnamed_column_labels_rows_and_an_unlabelled_total_is_excluded(tally_text, list_groups):
    content = make_xlsx(Lots=[[None, "k", "n"], ["A", 1, 9], ["B", 2, 9], [None, 3, 18]])
    assert (
        list_groups(tally_text(content))
        == list_groups(tally_text(content, by=1))
        == [("A", 1, 9), ("B", 2, 9)]
    )


def test_two_row_header_is_read_and_a_dash_is_a_blank_count(tally_text, list_groups):
    rows = [["Lot", "Seedlings"], [None, "R1", "R2"], ["A", 48, 47], ["B", 44, "-"]]
    options = {"successes": ["R1", "R2"], "out_of": 50, "pool_columns": True, "by": "Lot"}
    with raises_code("blank-count", column="R2", fixes=[{"blank": "skip"}, {"blank": "zero"}]):
        tally_text(make_xlsx(Lots=rows), **options)
    counts = tally_text(make_xlsx(Lots=rows), **options, blank="skip")
    assert list_groups(counts) == [("A", 95, 100), ("B", 44, 50)]


@pytest.mark.usefixtures("_small_and_large_sheets")
def test_merged_labels_and_column_names_fill_their_ranges(tally_text, list_groups):
    rows = [["Trial"], [], [None, "k", "n"], *([None, k, 50] for k in (47, 31, 34, 46))]
    edit = make_merge_edit(
        ("A1:C1", "Trial"), ("A2:A3", "lot"), ("B2:C2", "Seeds"), ("A4:A5", "L1"), ("A6:A7", 2)
    )
    counts = tally_text(make_xlsx(edit=edit, Lots=rows), by="lot")
    assert list_groups(counts) == [("L1", 78, 100), ("2", 80, 100)]


def test_merged_count_is_counted_once_or_raises_if_ambiguous(tally_text, list_groups):
    header_row = ["dish", "k", "n"]
    merge_both = make_merge_edit(("B2:B3", 7), ("C2:C3", 9))
    both_merged = make_xlsx(edit=merge_both, Lots=[header_row, ["A"], ["B"]])
    assert list_groups(tally_text(both_merged, overall=True)) == [(7, 9)]
    with raises_code("merged-count", row=3, column="k"):
        tally_text(both_merged, outcome="k", success=7)
    merge_trials = make_merge_edit(("C2:C3", 9))
    with raises_code("merged-count", row=3, column="n"):
        tally_text(
            make_xlsx(edit=merge_trials, Lots=[header_row, ["A", 1], ["B", 2]]), blank="skip"
        )


def test_sheet_is_selected_by_columns_name_or_number(tally_text, list_groups):
    content = make_selection_workbook()
    assert list_groups(tally_text(content)) == EXPECTED_GROUPS
    assert get_diagnostic(tally_text(content), "default-sheet").values == ("May",)
    for sheet in ("june", 4, "4"):
        assert list_groups(tally_text(content, sheet=sheet)) == [(1, 2)]


def test_unknown_sheet_name_or_number_raises(tally_text):
    content = make_selection_workbook()
    with raises_code("unknown-sheet", values=["Juni"], fixes=[{"sheet": "June"}]):
        tally_text(content, sheet="Juni")
    with raises_code("unknown-sheet", values=["0"], fixes=[]):
        tally_text(content, sheet=0)


def test_selected_sheet_without_the_table_raises(tally_text):
    content = make_selection_workbook()
    with raises_code("empty-table"):
        tally_text(content, sheet=1)
    with raises_code("unknown-column", column="k") as caught:
        tally_text(content, sheet=2)
    assert "'Hello'" in str(caught.value)


def test_hidden_sheet_is_read_only_by_name(tally_text, list_groups):
    def hide_first_sheet(workbook, sheet):
        workbook.worksheets()[1].activate()
        sheet.hide()

    sheets = {"Draft": [["k", "n"], [5, 50]], "Final": [["k", "n"], [45, 50]]}
    content = make_xlsx(edit=hide_first_sheet, **sheets)
    for options in ({}, {"sheet": 1}, {"all_sheets": True, "overall": True}):
        assert list_groups(tally_text(content, **options)) == [(45, 50)]
    assert tally_text(content).notes == ()
    assert list_groups(tally_text(content, sheet="draft")) == [(5, 50)]


def test_several_sheets_are_stacked(tally_text, list_groups):
    content = make_stacking_workbook()
    counts = tally_text(content, all_sheets=True, by="sheet")
    assert list_groups(counts) == [("May", 1205, 2010), ("June", 1, 2)]
    assert get_diagnostic(counts, "skipped-sheets").values == (1,)
    assert list_groups(tally_text(content, sheet=["June", 2], overall=True)) == [(1206, 2012)]


def test_default_sheet_note_names_no_other_sheet(tally_text):
    content = make_stacking_workbook()
    assert not any(name in note for note in tally_text(content).notes for name in ("June", "About"))


def test_selecting_a_sheet_twice_raises(tally_text):
    content = make_stacking_workbook()
    with raises_code("duplicate-input", values=["May"], fixes=[{"sheet": "May"}]):
        tally_text(content, sheet=["May", 2])


def test_errors_name_the_sheet(tally_text):
    content = make_xlsx(May=TABLE, June=[["k", "n"], [3, 2]])
    with raises_code("unknown-column", column="lot") as caught:
        tally_text(content, all_sheets=True, by="lot")
    assert "sheet 'June'" in str(caught.value)
    with raises_code("successes-exceed-trials", row=2) as caught:
        tally_text(content, all_sheets=True)
    assert "row 2 of sheet 'June'" in str(caught.value)
