"""The writer of a report as an Excel workbook, with a sheet for each table and one for notes."""

import io
import math
import re
from typing import Any, BinaryIO
lazy import tempfile

lazy import polars as pl
lazy from xlsxwriter import Workbook
lazy from xlsxwriter.exceptions import FileCreateError
lazy from xlsxwriter.worksheet import Worksheet

from kofn.core.limits import check_size, check_work
from kofn.core.messages import quote_value
from kofn.core.table import Table
from kofn.rendering.report import Fact, Report
from kofn.rendering.text import escape_control_characters

# Limits of Excel.
_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CELL_LENGTH = 32_767
_MAX_SHEET_NAME_LENGTH = 31
_MAX_EXACT_INTEGER = 10**15
_INVALID_SHEET_NAME_CHARACTER = re.compile(r"[\[\]:*?/\\']")

_CELL_COST = 5e-6  # seconds for XlsxWriter to write one cell of any table
_MAX_TOTAL_BYTES = 100_000_000  # of the values of all tables; the file is assembled in memory
_MIN_COLUMN_WIDTH = 12  # in characters; Excel then shows about nine digits
_MAX_COLUMN_WIDTH = 60  # in characters; about a third of a screen
_WIDTH_SAMPLE_ROWS = 100  # more than the first screen
_SIZE_ADVICE = "Save as .csv or .parquet instead."


class _FullPrecisionFloat(float):
    """A float that ignores XlsxWriter's 16-digit format, which would lose its last bit."""

    def __format__(self, _spec: str) -> str:
        return repr(self)


def write_xlsx(report: Report, file: BinaryIO) -> None:
    """Write the workbook. Text is never a formula or a link, NaN is blank and infinity is text."""
    frames = _convert_tables(_get_tables_by_sheet_name(report))
    buffer = io.BytesIO()
    try:
        # A dedicated directory ensures that the sheets' temporary files are removed on failure.
        with tempfile.TemporaryDirectory(prefix="kofn-", ignore_cleanup_errors=True) as directory:
            workbook = Workbook(buffer, {"constant_memory": True, "tmpdir": directory})
            for name, frame in frames.items():
                _add_table_sheet(workbook, name, frame)
            _add_notes_sheet(workbook, report)
            workbook.close()
    except FileCreateError as error:  # wraps the OSError from a temporary file
        raise error.args[0] from None
    file.write(buffer.getbuffer())


def _get_tables_by_sheet_name(report: Report) -> dict[str, Table]:
    """Return all tables of `report`. A leading number keeps truncated sheet names unique."""
    tables = {"Results": report.table}
    extra_tables = {**report.extra_tables, **report.build_workbook_tables()}
    for sheet_number, (title, table) in enumerate(extra_tables.items(), start=2):
        valid_title = _INVALID_SHEET_NAME_CHARACTER.sub(" ", escape_control_characters(title))
        tables[f"{sheet_number} {valid_title}"[:_MAX_SHEET_NAME_LENGTH]] = table
    return tables


def _convert_tables(tables: dict[str, Table]) -> dict[str, pl.DataFrame]:
    """Convert `tables` to dataframes, or raise `InputError` if they don't fit a workbook."""
    for name, table in tables.items():
        subject = f"The Excel sheet {quote_value(name)}"
        check_size(subject, len(table), _MAX_ROWS - 1, "data rows", advice=_SIZE_ADVICE)
        check_size(subject, len(table.columns), _MAX_COLUMNS, "columns", advice=_SIZE_ADVICE)
    cell_count = sum(len(table) * len(table.columns) for table in tables.values())
    check_work("The workbook", cell_count, "cells", unit_cost=_CELL_COST, advice=_SIZE_ADVICE)
    frames = {name: table.to_polars() for name, table in tables.items()}
    byte_count = sum(int(frame.estimated_size()) for frame in frames.values())
    check_size("The workbook", byte_count, _MAX_TOTAL_BYTES, "bytes", advice=_SIZE_ADVICE)
    for frame in frames.values():
        for column in frame:
            subject = f"An Excel cell in the column {quote_value(column.name)}"
            length = _get_max_text_length(column)
            check_size(subject, length, _MAX_CELL_LENGTH, "characters", advice=_SIZE_ADVICE)
    return frames


def _get_max_text_length(column: pl.Series) -> int:
    """Return the length of the longest string among the name and the values of `column`."""
    if column.dtype != pl.String:
        return len(column.name)
    lengths = column.alias("").str.len_chars().fill_null(0)
    return int(lengths.to_numpy().max(initial=len(column.name)))


def _add_table_sheet(workbook: Workbook, name: str, frame: pl.DataFrame) -> None:
    sheet = workbook.add_worksheet(name)
    sheet.freeze_panes(1, 0)
    sheet.set_row(0, None, workbook.add_format({"bold": True}))
    for column, sample in enumerate(frame.head(_WIDTH_SAMPLE_ROWS)):
        # Floats are skipped, since Excel rounds them to fit.
        lengths = (len(str(cell)) for cell in (sample.name, *sample) if not isinstance(cell, float))
        width = min(max(_MIN_COLUMN_WIDTH, *lengths) + 2, _MAX_COLUMN_WIDTH)
        sheet.set_column(column, column, width)
        _write_text(sheet, 0, column, sample.name)
    for row, values in enumerate(frame.fill_nan(None).iter_rows(), start=1):
        for column, value in enumerate(values):
            _write_cell(sheet, row, column, value)


def _add_notes_sheet(workbook: Workbook, report: Report) -> None:
    facts = [Fact("Title", report.figure_title)] if report.figure_title else []
    facts += [
        *report.subject,
        *report._all_facts,
        *(Fact("Note", message) for message in report._warning_messages),
        *report._small_print,
    ]
    sheet = workbook.add_worksheet("Notes")
    name_format = workbook.add_format({"bold": True, "valign": "top"})
    sheet.set_column(0, 0, 2 * _MIN_COLUMN_WIDTH, name_format)
    sheet.set_column(1, 1, 2 * _MAX_COLUMN_WIDTH, workbook.add_format({"text_wrap": True}))
    for row, fact in enumerate(facts):
        _write_text(sheet, row, 0, fact.name)
        # The text of a large prior continues in further cells.
        for column, start in enumerate(range(0, len(fact.text), _MAX_CELL_LENGTH), start=1):
            _write_text(sheet, row, column, fact.text[start : start + _MAX_CELL_LENGTH])


def _write_cell(sheet: Worksheet, row: int, column: int, value: Any) -> None:
    """Write `value` as a number or boolean if Excel holds it exactly, and otherwise as text."""
    if isinstance(value, float) and math.isfinite(value):
        sheet.write_number(row, column, _FullPrecisionFloat(value))
    elif isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, int) and abs(value) < _MAX_EXACT_INTEGER:
        sheet.write_number(row, column, value)
    elif value is not None:
        _write_text(sheet, row, column, str(value))


def _write_text(sheet: Worksheet, row: int, column: int, text: str) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter treats such a string as rich-text XML, but escapes it if given in fragments.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)
