"""`Sheet`, which every workbook library's output converts to, and the formatting of its values."""

import datetime
from typing import NamedTuple

from kofn.core.diagnostics import Diagnostic
from kofn.core.limits import check_size
from kofn.readers.source import ERROR_PREFIX

type Cells = dict[int, dict[int, object]]
"""Values by row index, then column index, both from 0. Empty cells are not stored."""

MAX_CELLS = 5_000_000
"""The limit on the cells that are loaded from a sheet. Each takes about 150 bytes and 1.5 µs.

With calamine, the empty cells between a sheet's first cell and its last count too.
"""

USED_RANGE_ADVICE = "If Ctrl+End goes far beyond the table, delete the rows and columns there."

_SIGNIFICANT_DIGITS = 12  # few enough to hide the rounding error of a formula


class MergedRange(NamedTuple):
    """A range of merged cells, as inclusive row and column indices."""

    top: int
    left: int
    bottom: int
    right: int


class Sheet(NamedTuple):
    """A worksheet. Where a number format changes a value's meaning, the value is formatted text."""

    cells: Cells
    merged_ranges: list[MergedRange]
    hidden_rows: set[int]
    diagnostics: tuple[Diagnostic, ...] = ()


def check_cell_count(cell_count: int) -> None:
    """Raise `InputError` if `cell_count` is above `MAX_CELLS`."""
    advice = f"{USED_RANGE_ADVICE} Otherwise save the table as CSV, which may be of any size."
    check_size("A sheet", cell_count, MAX_CELLS, "cells or more", advice=advice)


def format_value(value: object) -> str | None:
    """Format a cell's `value` as it would be in a text file, with dates in ISO form."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.{_SIGNIFICANT_DIGITS}g}"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime.timedelta):
        return format_duration(value)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def format_duration(duration: datetime.timedelta) -> str:
    """Format `duration` in hours, minutes and seconds, as a spreadsheet displays it.

    >>> format_duration(datetime.timedelta(days=1.5, seconds=1.25))
    '36:00:01.25'
    """
    minutes, seconds = divmod(round(abs(duration.total_seconds()), 3), 60)
    sign = "-" if duration < datetime.timedelta() else ""
    seconds_text = f"{seconds:06.3f}".rstrip("0").rstrip(".")
    return f"{sign}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds_text}"


def format_percentage(value: float) -> str:
    """Format a proportion as a percentage, keeping the digits that the cell's format may hide."""
    return f"{value * 100:.{_SIGNIFICANT_DIGITS}g}%"


def make_error_value(error_text: str) -> str:
    """Return the value of a cell that displays `error_text`, such as #DIV/0!."""
    return f"{ERROR_PREFIX}{error_text}"
