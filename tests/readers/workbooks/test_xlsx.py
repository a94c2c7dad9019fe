"""Values, number formats, formulas, hidden rows and limits in xlsx files."""

import datetime
import io
import re

import openpyxl
import pytest

from kofn.core.limits import WORK_BUDGET
from tests.readers.workbooks.builders import EXPECTED_GROUPS, TABLE, make_xlsx, rewrite_members
from tests.support import get_diagnostic, raises_code

ONE_ROW_TABLE = [["label", "k", "n"], [None, 1, 2]]


def make_format_edit(value, code):
    """Return an `edit` that writes `value` to cell A2 with the number format `code`."""
    return lambda workbook, sheet: sheet.write(
        "A2", value, workbook.add_format({"num_format": code})
    )


def remove_recalculation_flag(xml):
    return xml.replace(b' fullCalcOnLoad="1"', b"")


@pytest.mark.usefixtures("_small_and_large_sheets")
def test_date_becomes_an_iso_label(tally_text, list_groups):
    content = make_xlsx(Lots=[["day", "k", "n"], [datetime.date(2024, 1, 2), 1, 9]])
    assert list_groups(tally_text(content)) == [("2024-01-02", 1, 9)]


def test_time_of_day_has_no_date(tally_text):
    content = make_xlsx(Runs=[["time", "k", "n"], [datetime.time(10, 30), 1, 20]])
    assert tally_text(content).labels["time"].tolist() == ["10:30:00"]


def test_1904_date_system_is_honoured(tally_text):
    workbook = openpyxl.Workbook()
    workbook.epoch = datetime.datetime(1904, 1, 1)
    workbook.active.append(["day", "k", "n"])
    workbook.active.append([datetime.date(2024, 1, 2), 1, 9])
    workbook.save(buffer := io.BytesIO())
    assert tally_text(buffer.getvalue()).labels["day"].tolist() == ["2024-01-02"]


@pytest.mark.usefixtures("_small_and_large_sheets")
def test_three_decimals_are_not_read_as_thousands(tally_text):
    with raises_code("fractional-count", row=7, column="k") as caught:
        tally_text(make_xlsx((3, 0), Lots=[*TABLE, ["C", 2.125, 5000]]))
    assert "2.125" in str(caught.value)


def test_small_numbers_stay_distinct_labels(tally_text):
    doses = [0, 1e-12, 1e-10, 1.5e-9, 1e-4, "0.0001000"]
    content = make_xlsx(Doses=[["dose", "k", "n"], *([dose, 1, 20] for dose in doses)])
    labels = tally_text(content, by="dose").labels["dose"].tolist()
    assert labels == ["0", "1e-12", "1e-10", "1.5e-09", "0.0001", "0.0001000"]


@pytest.mark.parametrize(
    ("value", "code", "expected"),
    [
        (1.5, "[hh]:mm:ss", "36:00:00"),
        (0.4375, "hh:mm:ss", "10:30:00"),
        (0.4375, "hh:mm", "10:30"),
        (45293.5, "yyyy-mm-dd hh:mm", "2024-01-02 12:00:00"),
        (45293, 31, "2024-01-02"),  # a built-in East Asian date format
        (-5, "yyyy-mm-dd", "1899-12-25"),
        (7, "000", "007"),
        (0.07, "0%", "7%"),
        (0.4525, "0.0%", "45.25%"),
        (45, '0"%"', "45"),
        (0.1 + 0.2, "General", "0.3"),
        (True, "General", "true"),
        ("well_x0041_1", "General", "well_x0041_1"),  # resembles the escape of "A"
    ],
)
def test_label_follows_the_number_format(tally_text, value, code, expected):
    content = make_xlsx(edit=make_format_edit(value, code), Lots=ONE_ROW_TABLE)
    assert tally_text(content).labels["label"].tolist() == [expected]


@pytest.mark.usefixtures("_small_and_large_sheets")
@pytest.mark.parametrize("role", ["percents", "proportions"])
def test_percentage_cell_is_accepted_as_percents_or_proportions(tally_text, list_groups, role):
    content = make_xlsx(edit=make_format_edit(0.45, "0%"), Poll=[["agree", "n"], [None, 200]])
    assert list_groups(tally_text(content, **{role: "agree"}, trials="n", successes=None)) == [
        (90, 200)
    ]


def test_formats_apply_to_cells_without_references(tally_text, list_groups):
    content = make_xlsx(edit=make_format_edit(0.45, "0%"), Lots=ONE_ROW_TABLE)
    content = rewrite_members(content, lambda xml: re.sub(rb' r="[A-Z]*\d+"', b"", xml))
    assert list_groups(tally_text(content)) == [("45%", 1, 2)]


@pytest.mark.usefixtures("_small_and_large_sheets")
def test_hidden_rows_are_counted_and_noted(tally_text, list_groups):
    counts = tally_text(
        make_xlsx(edit=lambda _, sheet: sheet.set_row(2, options={"hidden": 1}), Lots=TABLE)
    )
    assert list_groups(counts) == EXPECTED_GROUPS
    note = get_diagnostic(counts, "hidden-rows")
    assert (note.row, note.values) == (3, (1,))


@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A"])
def test_error_cell_is_neither_zero_nor_blank(tally_text, list_groups, error):
    content = make_xlsx(
        edit=lambda _, sheet: sheet.write_formula("B4", "=1/0", None, error),
        Lots=[*TABLE, ["C", None, 9]],
    )
    fixes = [{"where": (f"k!={error}",)}]
    for options in ({"blank": "zero"}, {"outcome": "k", "success": "5"}):
        with raises_code("error-cell", row=4, column="k", values=[error], fixes=fixes):
            tally_text(content, **options)
    assert list_groups(tally_text(content, where=f"k!={error}")) == EXPECTED_GROUPS


def test_error_cell_has_no_fix_if_no_row_would_remain(tally_text):
    content = make_xlsx(
        edit=lambda _, sheet: sheet.write_formula("A2", "=1/0", None, "#N/A"),
        Lots=[["k", "n"], [None, 9]],
    )
    with raises_code("error-cell", fixes=[]):
        tally_text(content)


@pytest.mark.usefixtures("_small_and_large_sheets")
def test_unusable_cells_raise_only_in_columns_that_are_used(tally_text, list_groups):
    workbook = openpyxl.Workbook()
    workbook.active.append(["lot", "k", "n", "rate", "more"])
    workbook.active.append(["A", 1, 2, "=B2/C2", "#SPILL!"])
    workbook.active["E2"].data_type = "e"
    workbook.save(buffer := io.BytesIO())
    assert list_groups(tally_text(buffer.getvalue(), by="lot")) == [("A", 1, 2)]
    for options in ({"by": "rate"}, {"where": "rate!=1"}):
        with raises_code("uncalculated-formula", row=2, column="rate"):
            tally_text(buffer.getvalue(), **options)


@pytest.mark.usefixtures("_small_and_large_sheets")
def test_column_of_placeholder_results_raises(tally_text):
    rows = [["k", "n", "dead"], [20, 50, "=B2-A2"], [50, 50, "=B3-A3"]]
    with raises_code("uncalculated-formula", row=2, column="dead"):
        tally_text(make_xlsx(Lots=rows), successes="k", failures="dead")


@pytest.mark.usefixtures("_small_and_large_sheets")
def test_column_with_a_nonzero_result_counts_as_calculated(tally_text):
    rows = [["k", "n", "dead"], [20, 50, "=B2-A2"], [50, 50, "=B3-A3"]]
    with_result = make_xlsx(
        edit=lambda _, sheet: sheet.write_formula("C2", "=B2-A2", None, 30), Lots=rows
    )
    assert tally_text(with_result, successes="k", failures="dead").n.tolist() == [50, 50]


def test_calculated_formula_may_be_zero(tally_text):
    content = make_xlsx(Lots=[["k", "dead"], [50, "=50-A2"]])
    content = rewrite_members(content, remove_recalculation_flag)
    assert tally_text(content, successes="k", failures="dead").n.tolist() == [50]


@pytest.mark.usefixtures("_small_and_large_sheets")
@pytest.mark.parametrize("reference", ["XFD1048576", "XFD1"])
def test_whitespace_cell_far_from_the_table_is_ignored(tally_text, list_groups, reference):
    content = make_xlsx(edit=lambda _, sheet: sheet.write(reference, " "), Lots=TABLE)
    assert list_groups(tally_text(content)) == EXPECTED_GROUPS


def test_sparse_sheet_keeps_formats_merges_and_errors(tally_text, list_groups):
    def edit_sheet(workbook, sheet):
        sheet.merge_range("A2:A3", 0.45, workbook.add_format({"num_format": "0%"}))
        sheet.write_formula("B4", "=1/0", None, "#N/A")
        sheet.write("XFD100000", " ")

    content = make_xlsx(edit=edit_sheet, Lots=[TABLE[0], [None, 1, 9], [None, 2, 9], ["C", 0, 9]])
    with raises_code("error-cell", row=4, values=["#N/A"]):
        tally_text(content)
    assert list_groups(tally_text(content, by="lot", where="k!=#N/A")) == [("45%", 3, 18)]


def test_sheet_too_large_to_scan_gives_only_values(tally_text, list_groups, monkeypatch):
    monkeypatch.setattr("kofn.readers.workbooks.xlsx.SCAN_SECONDS_PER_BYTE", WORK_BUDGET)
    counts = tally_text(make_xlsx(edit=make_format_edit(0.5, "0%"), Lots=ONE_ROW_TABLE))
    assert list_groups(counts) == [("0.5", 1, 2)]
    get_diagnostic(counts, "values-only")


def test_sheet_too_large_to_scan_raises_if_formulas_may_be_uncalculated(tally_text, monkeypatch):
    monkeypatch.setattr("kofn.readers.workbooks.xlsx.SCAN_SECONDS_PER_BYTE", WORK_BUDGET)
    with raises_code("uncalculated-formula"):
        tally_text(make_xlsx(Lots=[["k", "n"], ["=1", 2]]))


def test_sheet_too_large_to_scan_raises_if_it_declares_too_many_cells(tally_text, monkeypatch):
    monkeypatch.setattr("kofn.readers.workbooks.xlsx.SCAN_SECONDS_PER_BYTE", WORK_BUDGET)
    with raises_code("size-limit"):
        tally_text(make_xlsx(edit=lambda _, sheet: sheet.write("XFD1048576", " "), Lots=TABLE))


def test_sheet_too_large_to_read_raises(tally_text, monkeypatch):
    cost_name = "kofn.readers.workbooks.archive.CALAMINE_SECONDS_PER_BYTE"
    monkeypatch.setattr(cost_name, WORK_BUDGET / 100)
    with raises_code("work-limit"):
        tally_text(make_xlsx(Lots=TABLE))
