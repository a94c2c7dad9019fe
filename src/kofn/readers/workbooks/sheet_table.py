"""Conversion of the table on one sheet to a `Source`."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import pairwise

import narwhals as nw
import polars as pl

from kofn.core.diagnostics import Diagnostic
from kofn.core.messages import Option
from kofn.core.text import pluralise
from kofn.readers import header
from kofn.readers.cells import pad_three_decimals
from kofn.readers.header import Row
from kofn.readers.options import TableRequest
from kofn.readers.source import ERROR_PREFIX, MERGED, ROW, UNCALCULATED, Source, get_internal_name
from kofn.readers.workbooks.sheet import Cells, Sheet, format_value

_MAX_COLUMN_GAP = 50  # cells beyond a wider run of empty columns are not part of the table


def format_top_rows(sheet: Sheet) -> list[Row]:
    """Return, as text, the rows to search for a header. A merged value is in each of its rows."""
    cells = {
        index: dict(row) for index, row in sheet.cells.items() if index < header.MAX_SEARCHED_ROWS
    }
    for merged in sheet.merged_ranges:
        if merged.left in cells.get(merged.top, ()):
            for index in range(merged.top + 1, min(merged.bottom + 1, header.MAX_SEARCHED_ROWS)):
                cells.setdefault(index, {})[merged.left] = cells[merged.top][merged.left]
    column_indices = range(_find_table_width(cells))
    rows = (cells.get(index, {}) for index in range(max(cells, default=-1) + 1))
    return [
        [(format_value(row.get(index)) or "").lstrip(ERROR_PREFIX) for index in column_indices]
        for row in rows
    ]


def read_table(sheet: Sheet, top_rows: Sequence[Row], request: TableRequest) -> Source | None:
    """Return the table on `sheet`, or None if `top_rows` are empty or have no matching header.

    `top_rows` is the result of `format_top_rows`. The merged ranges of `sheet` are filled in place.
    Raises `InputError` if a requested column is ambiguous, or is missing from the table found.
    """
    if header.is_empty(top_rows):
        return None
    diagnostics = list(sheet.diagnostics)
    if not request.header:
        names, data_index = header.make_numbered_names(len(top_rows[0])), 0
    elif (header_index := header.find_header_index(top_rows, request)) is None:
        return None
    else:
        names = header.get_column_names(header.build_header_row(top_rows, header_index))
        diagnostics += header.diagnose_rows_above_header(top_rows, header_index, request)
        measure_indices = header.find_measure_indices(names, request)
        data_index = _find_header_bottom(sheet, header_index, measure_indices) + 1
    header.require_columns(names, request)

    row_indices = [
        index
        for index, row in sorted(sheet.cells.items())
        if index >= data_index and min(row) < len(names)
    ]
    _fill_merged_ranges(sheet, row_indices, names, request)
    if hidden_rows := sorted(sheet.hidden_rows.intersection(row_indices)):
        diagnostics.append(_diagnose_hidden_rows(hidden_rows))
    frame = _build_frame(sheet, row_indices, len(names), header.find_count_indices(names, request))
    return Source(
        nw.from_native(frame.lazy()),
        names,
        "spreadsheet",
        tuple(diagnostics),
        has_error_cells=any(
            column.str.starts_with(ERROR_PREFIX).any() for column in frame.drop(ROW)
        ),
        where=request.where,
    )


def check_where_columns_are_calculated(source: Source, request: TableRequest) -> None:
    """Raise `InputError` if `where` would keep or drop a row by an uncalculated formula."""
    where_names = set(map(header.normalise_name, request.where_columns))
    for index, name in header.find_requested_columns(source.names, request).items():
        if header.normalise_name(name) in where_names:
            column = get_internal_name(index)
            source.check_cell_errors(source.frame.filter(nw.col(column) == UNCALCULATED), [column])


def _find_table_width(cells: Cells) -> int:
    """Return the number of columns from column A to the last before a gap of `_MAX_COLUMN_GAP`."""
    filled_indices = sorted(
        {index for row in cells.values() for index, value in row.items() if str(value).strip()}
    )
    for index, next_index in pairwise(filled_indices):
        if next_index - index > _MAX_COLUMN_GAP:
            return index + 1
    return max(filled_indices, default=-1) + 1


def _find_header_bottom(sheet: Sheet, header_index: int, measure_indices: list[int]) -> int:
    """Return the index of the header's last row, as a measure's name may be merged downward."""
    bottoms = (
        merged.bottom
        for merged in sheet.merged_ranges
        if merged.top <= header_index <= merged.bottom and merged.left in measure_indices
    )
    return max(bottoms, default=header_index)


def _fill_merged_ranges(
    sheet: Sheet, row_indices: list[int], names: Sequence[str], request: TableRequest
) -> None:
    """Copy each merged label to all its cells, in place, and keep a merged count only in its first.

    A row whose counts are all merged with those above it continues the same record. In any other
    row, and for a single trial, a merged measure is ambiguous and becomes `MERGED`.
    """
    measure_indices = header.find_measure_indices(names, request)
    covered_cells = []
    for merged in sheet.merged_ranges:
        if (value := sheet.cells.get(merged.top, {}).get(merged.left)) is None:
            continue
        start, stop = bisect_left(row_indices, merged.top), bisect_right(row_indices, merged.bottom)
        for row_index in row_indices[start:stop]:
            row = sheet.cells[row_index]
            for column_index in range(merged.left, min(merged.right + 1, len(names))):
                if column_index not in measure_indices:
                    row[column_index] = value
                elif (row_index, column_index) != (merged.top, merged.left):
                    row.pop(column_index, None)  # some programs keep the values that are covered
                    if column_index == merged.left:
                        covered_cells.append((row, column_index))
    is_single_trial = request.has_outcomes and not request.has_units
    ambiguous_cells = [
        (row, column_index)
        for row, column_index in covered_cells
        if is_single_trial or row.keys() & measure_indices
    ]
    for row, column_index in ambiguous_cells:
        row[column_index] = MERGED


def _build_frame(
    sheet: Sheet, row_indices: Sequence[int], column_count: int, count_indices: list[int]
) -> pl.DataFrame:
    """Return `ROW` and the cells of `row_indices` as text.

    Each run of missing indices between them becomes one row of nulls.
    """
    gaps = (index + 1 for index, next_index in pairwise(row_indices) if next_index > index + 1)
    row_indices = sorted([*row_indices, *gaps])
    rows = [sheet.cells.get(index, {}) for index in row_indices]
    columns = [pl.Series(ROW, row_indices, dtype=pl.Int64) + 1]
    for index in range(column_count):
        format_cell = _format_count if index in count_indices else format_value
        column = _to_text_series([row.get(index) for row in rows], format_cell)
        columns.append(column.alias(get_internal_name(index)))
    return pl.DataFrame(columns)


def _to_text_series(values: list[object], format_cell: Callable[[object], str | None]) -> pl.Series:
    """Apply `format_cell`, with fast paths for columns of only text or only whole numbers."""
    value_types = set(map(type, values)) - {type(None)}
    if value_types <= {str}:
        return pl.Series(values, dtype=pl.String)
    if value_types == {float}:
        numbers = pl.Series(values, dtype=pl.Float64)
        integers = numbers.cast(pl.Int64, strict=False)
        if numbers.eq_missing(integers).all():
            return integers.cast(pl.String)
    return pl.Series(list(map(format_cell, values)), dtype=pl.String)


def _format_count(value: object) -> str | None:
    """Format `value` so that a number's decimal point can't be read as a thousands separator."""
    text = format_value(value)
    return pad_three_decimals(str(text)) if isinstance(value, float) else text


def _diagnose_hidden_rows(hidden_rows: Sequence[int]) -> Diagnostic:
    """Return the note on the sorted row indices `hidden_rows`."""
    row_count, row_number = len(hidden_rows), hidden_rows[0] + 1
    location = f"row {row_number}" if row_count == 1 else f"the first is row {row_number}"
    return Diagnostic(
        "hidden-rows",
        f"Hidden rows are counted too: {pluralise(row_count, 'row')} ({location}).",
        advice=t"To leave rows out as a filter does, use the option {Option('where')}.",
        row=row_number,
        values=[row_count],
    )
