"""Values, repeats, merges, formulas and hidden rows in ODS files."""

import io

import odfdo
import pytest

from tests.readers.workbooks.builders import EXPECTED_GROUPS, TABLE
from tests.support import get_diagnostic, raises_code

NAMESPACES = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{prefix}:1.0"'
    for prefix in ("office", "table", "text")
)


def save_document(document):
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def make_document(**rows_by_sheet):
    """Return an odfdo spreadsheet with a sheet for each keyword."""
    document = odfdo.Document("spreadsheet")
    document.body.clear()
    for name, rows in rows_by_sheet.items():
        table = odfdo.Table(name)
        table.set_values(rows)
        document.body.append(table)
    return document


def make_ods(*rows):
    """Return an ODS file with the columns lot, k and n, above the XML of `rows`."""
    header_row = make_row(*(make_cell("string", name) for name in ("lot", "k", "n")))
    xml = (
        f'<?xml version="1.0"?><office:document-content {NAMESPACES}><office:body>'
        f'<office:spreadsheet><table:table table:name="Lots">{header_row}{"".join(rows)}'
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    container, buffer = odfdo.Document("spreadsheet").container, io.BytesIO()
    container.set_part("content.xml", xml.encode())
    container.save(buffer)
    return buffer.getvalue()


def make_row(*cells, attributes=""):
    return f"<table:table-row {attributes}>{''.join(cells)}</table:table-row>"


def make_cell(value_type, text, attributes=""):
    value = f'office:value="{text}"' if value_type == "float" else ""
    return (
        f'<table:table-cell office:value-type="{value_type}" {value} {attributes}>'
        f"<text:p>{text}</text:p></table:table-cell>"
    )


def make_empty_cells(count):
    return f'<table:table-cell table:number-columns-repeated="{count}"/>'


DATA_ROW = make_row(make_cell("string", "A"), make_cell("float", 1), make_cell("float", 2))


@pytest.mark.usefixtures("_small_and_large_sheets")
def test_text_and_numbers_are_read(tally_text, list_groups):
    assert list_groups(tally_text(save_document(make_document(Lots=TABLE)))) == EXPECTED_GROUPS


@pytest.mark.usefixtures("_small_and_large_sheets")
def test_hidden_sheet_is_read_only_by_name(tally_text, list_groups):
    document = make_document(Draft=[["k", "n"], [5, 50]], Final=[["k", "n"], [45, 50]])
    document.set_table_displayed("Draft", False)
    content = save_document(document)
    assert list_groups(tally_text(content)) == [(45, 50)]
    assert list_groups(tally_text(content, sheet="Draft")) == [(5, 50)]


def test_label_is_the_displayed_text_of_its_markup(tally_text, list_groups):
    markup = 'a<text:s text:c="2"/><text:span>b</text:span><text:tab/><text:a>c</text:a>d'
    row = make_row(make_cell("string", markup), make_cell("float", 1), make_cell("float", 2))
    assert list_groups(tally_text(make_ods(row))) == [("a  b\tcd", 1, 2)]


def test_whitespace_cell_far_from_the_table_is_ignored(tally_text, list_groups):
    gap = make_empty_cells(16383)
    empty_rows = make_row(gap, attributes='table:number-rows-repeated="1048573"')
    content = make_ods(DATA_ROW, empty_rows, make_row(gap, make_cell("string", " ")))
    assert list_groups(tally_text(content)) == [("A", 1, 2)]


def test_malformed_xml_raises(tally_text):
    with raises_code("corrupt-file"):
        tally_text(make_ods(DATA_ROW, make_row("<unclosed>"), DATA_ROW))


@pytest.mark.usefixtures("_small_and_large_sheets")
def test_repeats_merges_formats_and_hidden_rows_are_read(tally_text, list_groups):
    counts = make_cell("float", 2, 'table:number-columns-repeated="2"')
    percentage = make_cell("percentage", "5 %", 'office:value="0.05"')
    content = make_ods(
        make_row(make_cell("string", "A", 'table:number-rows-spanned="3"'), counts),
        make_row(
            "<table:covered-table-cell/>", counts, attributes='table:number-rows-repeated="2"'
        ),
        make_row(make_cell("time", "36:00", 'office:time-value="PT36H00M00S"'), counts),
        make_row(percentage, counts, attributes='table:visibility="filter"'),
        make_row(make_empty_cells(16384), attributes='table:number-rows-repeated="1048570"'),
    )
    result = tally_text(content, by="lot")
    assert list_groups(result) == [("A", 6, 6), ("36:00", 2, 2), ("5%", 2, 2)]
    note = get_diagnostic(result, "hidden-rows")
    assert (note.row, note.values) == (6, (1,))


@pytest.mark.usefixtures("_small_and_large_sheets")
@pytest.mark.parametrize(
    ("cell", "code"),
    [
        (
            make_cell("float", "#DIV/0!", 'table:formula="of:=1/0"').replace('"#DIV/0!"', '"0"'),
            "error-cell",
        ),
        (
            make_cell("string", "Err:502", 'table:formula="of:=F()" office:string-value=""'),
            "error-cell",
        ),
        ('<table:table-cell table:formula="of:=1+1"/>', "uncalculated-formula"),
    ],
)
def test_formula_without_a_value_raises(tally_text, cell, code):
    content = make_ods(make_row(make_cell("string", "A"), cell, make_cell("float", 9)))
    with raises_code(code, row=2, column="k"):
        tally_text(content, blank="zero")
