"""The reader of xlsx workbooks.

calamine reads the values. If a sheet is small, or may have percentages, hidden rows or uncalculated
formulas, its metadata is then applied to them. calamine allocates every empty cell in a sheet's
bounding range, so openpyxl reads the values instead if that range is large and almost all empty.
"""

import datetime
import re
import warnings
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from functools import cached_property, partial
from typing import IO

import openpyxl
from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.utils.escape import unescape

from kofn.core.diagnostics import Diagnostic
from kofn.core.errors import InputError
from kofn.core.limits import get_work_limit
from kofn.readers.source import UNCALCULATED
from kofn.readers.workbooks import xlsx_metadata
from kofn.readers.workbooks.archive import WORKBOOK_MEMBER, Archive
from kofn.readers.workbooks.calamine import CalamineReader
from kofn.readers.workbooks.sheet import (
    MAX_CELLS,
    Cells,
    Sheet,
    check_cell_count,
    format_percentage,
    format_value,
    make_error_value,
)
from kofn.readers.workbooks.xlsx_metadata import STYLES_MEMBER, SheetMetadata

type _Formatter = Callable[[float], object]

SMALL_XML_BYTES = 10**6
"""A sheet of up to this many bytes of XML is always scanned for metadata, in under a second."""

SCAN_SECONDS_PER_BYTE = 2.5e-7
"""The time to read a sheet's metadata and values, per byte of its XML."""

# Cells in the bounding range per non-empty cell; above about this ratio, openpyxl is faster than
# calamine.
_MAX_AREA_PER_CELL = 100
_MAX_TRIVIAL_AREA = 100_000  # cells in a bounding range that calamine allocates in milliseconds

_FORMULA_PATTERN = r"[<:]f[ >/]"
_HIDDEN_ROW_PATTERN = r"""row [^>]*hidden=["'](1|true)"""
_PERCENT_FORMAT_PATTERN = r"""numFmtId=["'](9|10)["']|formatCode="[^"]*%"""
_RECALCULATION_PATTERN = r"""fullCalcOnLoad=["'](1|true)"""
_MAC_EPOCH_PATTERN = r"""date1904=["'](1|true)"""

_VALUES_ONLY_NOTE = Diagnostic(
    "values-only",
    "Only the sheet's values could be read, so any hidden rows are counted, and a cell shown as "
    "45% is 0.45.",
)


class XlsxReader(CalamineReader):
    """An open xlsx file. `open_stream` returns a new stream of the bytes that `archive` holds."""

    def __init__(self, archive: Archive, open_stream: Callable[[], IO[bytes]]) -> None:
        super().__init__(open_stream(), loads_merges=True)
        self._archive, self._open_stream = archive, open_stream
        self._sheet_members = xlsx_metadata.read_sheet_members(archive)
        # A library that writes formulas without evaluating them sets this flag.
        self._needs_recalculation = archive.has_match(WORKBOOK_MEMBER, _RECALCULATION_PATTERN)

    def read_sheet(self, name: str) -> Sheet:
        """Read the sheet `name`, applying number formats, hidden rows and formula status.

        Above `SMALL_XML_BYTES`, that metadata is skipped unless the sheet may have percentages,
        hidden rows or uncalculated formulas, or declares more than `MAX_CELLS`. If scanning it
        would exceed the work budget, only values and merged ranges are read, with a note. Raises
        `InputError` if the sheet is too large for that, or if its unscanned formulas may be
        uncalculated.
        """
        member = self._sheet_members[name]
        self._archive.check_read_time(member)
        xml_size = self._archive.get_size(member)
        declared_area = xlsx_metadata.read_declared_area(self._archive, member)
        may_skip_scan = xml_size > SMALL_XML_BYTES and declared_area <= MAX_CELLS
        if may_skip_scan and not self._has_relevant_metadata(member):
            return super().read_sheet(name)
        if xml_size <= get_work_limit(SCAN_SECONDS_PER_BYTE):
            return self._read_with_metadata(name, member)
        check_cell_count(declared_area)
        if self._needs_recalculation and self._archive.has_match(member, _FORMULA_PATTERN):
            raise InputError(
                "uncalculated-formula",
                "The workbook has formulas that may never have been calculated. "
                "Open it in a spreadsheet and save it.",
            )
        return super().read_sheet(name)._replace(diagnostics=(_VALUES_ONLY_NOTE,))

    def _has_relevant_metadata(self, member: str) -> bool:
        """Return whether a sheet may have percentages, hidden rows or uncalculated formulas."""
        if self._archive.has_match(STYLES_MEMBER, _PERCENT_FORMAT_PATTERN):
            return True
        pattern = _HIDDEN_ROW_PATTERN
        if self._needs_recalculation:
            pattern += f"|{_FORMULA_PATTERN}"
        return self._archive.has_match(member, pattern)

    def _read_with_metadata(self, name: str, member: str) -> Sheet:
        """Read the values of a sheet, apply its number formats and mark uncalculated formulas."""
        with self._archive.open_member(member) as stream:
            metadata = xlsx_metadata.scan_sheet(stream, self._formatters)
        max_dense_area = max(_MAX_TRIVIAL_AREA, _MAX_AREA_PER_CELL * metadata.cell_count)
        if metadata.area > min(max_dense_area, MAX_CELLS):
            cells = _read_sparse_values(self._open_stream(), name, metadata)
        else:
            cells = super().read_sheet(name).cells
        uncalculated_cells = metadata.missing_results
        if self._needs_recalculation:
            uncalculated_cells += _find_placeholder_results(cells, metadata)
        for (row_index, column_index), (style, number) in metadata.styled_numbers.items():
            cells.setdefault(row_index, {})[column_index] = self._formatters[style](number)
        for row_index, column_index in uncalculated_cells:
            cells.setdefault(row_index, {})[column_index] = UNCALCULATED
        return Sheet(cells, metadata.merged_ranges, metadata.hidden_rows)

    @cached_property
    def _formatters(self) -> dict[str, _Formatter]:
        """The formatter of each style whose number format changes the meaning of a number."""
        has_mac_epoch = self._archive.has_match(WORKBOOK_MEMBER, _MAC_EPOCH_PATTERN)
        epoch = MAC_EPOCH if has_mac_epoch else WINDOWS_EPOCH
        return {
            style: formatter
            for style, code in xlsx_metadata.read_number_formats(self._archive).items()
            if (formatter := _make_formatter(code, epoch))
        }


def _read_sparse_values(stream: IO[bytes], name: str, metadata: SheetMetadata) -> Cells:
    """Read the values of the sheet `name` with openpyxl, which spends no memory on empty rows."""
    cells: Cells = {}
    # The warnings are about features that saving the workbook would lose.
    with warnings.catch_warnings(action="ignore"):
        workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        with closing(workbook):
            sheet = workbook[name]
            sheet.reset_dimensions()  # or else every row is padded to the declared width
            for row_index, row in enumerate(sheet.iter_rows(values_only=True)):
                if row:
                    cells[row_index] = {
                        index: unescape(value) if isinstance(value, str) else value
                        for index, value in enumerate(row)
                        if value is not None
                    }
    for row_index, column_index in metadata.error_cells:
        row = cells[row_index]
        row[column_index] = make_error_value(str(row[column_index]))
    return {row_index: row for row_index, row in cells.items() if row}


def _find_placeholder_results(
    cells: Cells, metadata: SheetMetadata
) -> list[xlsx_metadata.CellIndex]:
    """Return the formula cells of each column whose results are all 0 or empty.

    XlsxWriter saves 0 for every formula, unless it is given the results.
    """
    rows_by_column = defaultdict(list)
    for row_index, column_index in metadata.formula_cells:
        rows_by_column[column_index].append(row_index)

    def has_result(row_index: int, column_index: int) -> bool:
        if styled_number := metadata.styled_numbers.get((row_index, column_index)):
            return styled_number[1] != 0  # as a date, 0 has been converted to midnight
        return bool(cells.get(row_index, {}).get(column_index))

    return [
        (row_index, column_index)
        for column_index, row_indices in rows_by_column.items()
        if not any(has_result(row_index, column_index) for row_index in row_indices)
        for row_index in row_indices
    ]


def _make_formatter(code: str, epoch: datetime.datetime) -> _Formatter | None:
    """Return the conversion for numbers with the format `code`, or None if they need none."""
    if is_date_format(code):
        shows_seconds = not re.search(r"h\]?:mm?(?!m|:)", code.lower())
        return partial(_convert_serial_date, epoch, is_timedelta_format(code), shows_seconds)
    if "%" in re.sub(r'"[^"]*"|[\\_*].', "", code):  # outside literal text
        return format_percentage
    if re.fullmatch("00+", code):
        return lambda number: f"{number:0{len(code)}.0f}" if number % 1 == 0 else number
    return None


def _convert_serial_date(
    epoch: datetime.datetime, is_duration: bool, shows_seconds: bool, serial: float
) -> object:
    """Convert `serial`, in days from `epoch`, to a datetime, a time or a duration.

    This replaces calamine's value, which is midnight for every date before the epoch.

    Unless `shows_seconds`, a time or a duration becomes text without ":00" seconds, such as
    "10:30". A `serial` that is out of range becomes an error value.
    """
    try:
        value = from_excel(serial, epoch, timedelta=is_duration)
    except OverflowError, ValueError:
        return make_error_value("########")  # as Excel displays a date that is out of range
    if shows_seconds or isinstance(value, datetime.datetime):
        return value
    return str(format_value(value)).removesuffix(":00")
