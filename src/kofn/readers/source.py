"""`Source`: the form in which every reader returns a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import narwhals as nw
import polars as pl

from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.messages import Message, Private, quote_value
from kofn.readers import cells

type LazyFrame = nw.LazyFrame[Any]
type Numbering = Literal["spreadsheet", "line", "record", "position"]

ROW = "row"
"""The column of row numbers. It is 0 throughout in an engine that has no row order."""

ROWS_PER_PART = 2**40
"""In stacked tables, `ROW` is a row's own number plus this for each table before its own."""

PART_INDEX = nw.col(ROW).cast(nw.Int64) // ROWS_PER_PART
"""The index, from 0, of the stacked table that a row is from."""

ERROR_PREFIX = "\0"
"""Starts the text of a workbook cell that has no usable value. No workbook can contain NUL."""

UNCALCULATED = f"{ERROR_PREFIX}(not calculated)"
MERGED = f"{ERROR_PREFIX}(merged)"

_ROW_NOUNS: frozendict[Numbering | None, str] = frozendict(
    {"line": "line", "record": "record", "position": "the row at position"}
)
_MAX_EXCLUDED_ERRORS = 20  # distinct error values in one fix; Excel has fewer kinds than this


def get_internal_name(index: int) -> str:
    """Return the name that queries use for the column at `index`.

    Users' names stay out of queries, where they could be taken for a regex, for SQL or for one of
    kofn's own columns.
    """
    return f"column_{index}"


def to_source_frame(frame: pl.LazyFrame, first_row_number: int) -> LazyFrame:
    """Give the columns of `frame` their internal names, and add `ROW`."""
    internal_names = {
        name: get_internal_name(index) for index, name in enumerate(frame.collect_schema())
    }
    return nw.from_native(frame.rename(internal_names).with_row_index(ROW, first_row_number))


@dataclass(frozen=True)
class Source:
    """A lazy table of the rows below a header.

    Attributes:
        frame: The columns, named by `get_internal_name`, and `ROW`.
        names: The user's name for each column.
        numbering: What `ROW` counts: spreadsheet rows, JSON lines or JSON records from 1, or
            positions from 0. None if the engine has no row order.
        diagnostics: Notes on how the table was located and decoded.
        decimal_marks: The characters after which three zeros may be decimals, as in 12.000.
        parts: For stacked tables, each one's description in messages, such as "sheet 'May'", and
            its numbering.
        part_label_count: The number of leading columns that were added to label the `parts`.
        has_error_cells: Whether any cell starts with `ERROR_PREFIX`.
        estimated_row_count: For text, which each query parses again, roughly how many rows it has.
        where: The request's conditions, which a fix that excludes error cells extends.
    """

    frame: LazyFrame
    names: tuple[str, ...]
    numbering: Numbering | None
    diagnostics: tuple[Diagnostic, ...] = ()
    decimal_marks: str = "."
    parts: tuple[tuple[str, Numbering | None], ...] = ()
    part_label_count: int = 0
    has_error_cells: bool = False
    estimated_row_count: int = 0
    where: tuple[str, ...] = ()

    def describe_row(self, row: int) -> Message:
        """Return a phrase for a value of `ROW`, such as "row 3 of sheet 'May'".

        If the engine has no row order, the phrase is "one row".
        """
        if self.numbering is None:
            return Message("one row")
        part_index, row_number = divmod(row, ROWS_PER_PART)
        part_name, numbering = self.parts[part_index] if self.parts else ("", self.numbering)
        # A part's name is a label that a report may not show, or a path with a directory.
        suffix = Private(f" of {part_name}", " of one of the tables") if part_name else ""
        return Message(f"{_ROW_NOUNS.get(numbering, 'row')} {row_number}", suffix)

    def get_row_number(self, row: int) -> int | None:
        """Return the row number within its own table for a value of `ROW`, or None if unordered."""
        return None if self.numbering is None else row % ROWS_PER_PART

    def collect(self, query: LazyFrame) -> pl.DataFrame:
        """Run `query` in the table's own engine, and fetch the result."""
        if not query.implementation.is_polars():
            return query.collect(backend="polars").to_polars()
        native = cast("pl.LazyFrame", query.to_native())
        return native.collect(engine="streaming")

    def find_first_row(self, query: LazyFrame) -> dict[str, Any] | None:
        """Return the row of `query` with the lowest `ROW`, or None if it has no rows."""
        return next(self.collect(query.sort(ROW).head(1)).iter_rows(named=True), None)

    def list_distinct_values(self, column: str, max_count: int) -> list[str]:
        """Return the first `max_count` distinct values of `column` as trimmed text, sorted."""
        distinct = self.frame.select(cells.to_trimmed_text(nw.col(column))).unique().sort(column)
        return self.collect(distinct.head(max_count))[column].to_list()

    def check_cell_errors(self, rows: LazyFrame, columns: Sequence[str]) -> None:
        """Raise `InputError` for the first error cell in each of `columns`, among `rows`.

        Args:
            rows: A subset of the rows of `frame`.
            columns: Internal names. Those that are not columns of the table are skipped.
        """
        if not self.has_error_cells:
            return
        index_by_column = {get_internal_name(index): index for index in range(len(self.names))}
        diagnostics = [
            self._diagnose_error_cell(rows, row, index_by_column[column])
            for column in dict.fromkeys(columns)
            if column in index_by_column
            and (row := self.find_first_row(rows.filter(_is_error_cell(column))))
        ]
        if diagnostics:
            raise InputError.from_diagnostics(diagnostics)

    def _diagnose_error_cell(self, rows: LazyFrame, row: dict[str, Any], index: int) -> Diagnostic:
        """Describe the error cell in the column at `index` of `row`, which is one of `rows`."""
        cell, name = row[get_internal_name(index)], self.names[index]
        location = f"In {self.describe_row(row[ROW])}, column {quote_value(name)}"
        row_number = self.get_row_number(row[ROW])
        if cell == UNCALCULATED:
            message = (
                f"{location} holds a formula that was never calculated. Open the workbook in a "
                "spreadsheet and save it. In LibreOffice, first press Ctrl+Shift+F9."
            )
            return Diagnostic("uncalculated-formula", message, row=row_number, column=name)
        if cell == MERGED:
            message = (
                f"{location} is merged with the cell above, so it could count once or in each "
                "row. Unmerge the cells, and give each row its own value."
            )
            return Diagnostic("merged-count", message, row=row_number, column=name)
        error = cell.removeprefix(ERROR_PREFIX)
        return Diagnostic(
            "error-cell",
            f"{location} holds the error {quote_value(error)}. Correct the cell.",
            fixes=self._make_exclusion_fixes(rows, index),
            row=row_number,
            column=name,
            values=[error],
        )

    def _make_exclusion_fixes(self, rows: LazyFrame, index: int) -> list[Fix]:
        """Return a fix that excludes the errors in column `index`, or [] if no row would remain."""
        column, name = get_internal_name(index), self.names[index]
        if self.find_first_row(rows.filter(~_is_error_cell(column))) is None:
            return []
        if self.names.count(name) > 1:
            name = str(index + 1 - self.part_label_count)
        errors = rows.filter(_is_error_cell(column)).select(column).unique().sort(column)
        conditions = [
            f"{name}!={error.removeprefix(ERROR_PREFIX)}"
            for error in self.collect(errors.head(_MAX_EXCLUDED_ERRORS))[column]
            if error not in (UNCALCULATED, MERGED)
        ]
        return [Fix("Leave out those rows", "tally", {"where": [*self.where, *conditions]})]


def _is_error_cell(column: str) -> nw.Expr:
    return nw.col(column).cast(nw.String).str.starts_with(ERROR_PREFIX)
