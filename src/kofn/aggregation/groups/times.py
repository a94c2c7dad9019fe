"""Detection of columns that hold times, and expressions on them that any engine can run."""

import copy
from typing import NamedTuple

import narwhals as nw
import polars as pl

from kofn.aggregation import dates
from kofn.aggregation.groups.roles import make_stratum_removal_fix
from kofn.aggregation.rows.reader import RowReader
from kofn.core.errors import InputError
from kofn.readers import cells
from kofn.readers.column_hints import is_identifier, is_period, is_timestamp_candidate
from kofn.readers.column_screening import SCREENED_ROWS

_MAX_CHECKED_COLUMNS = 6  # of times, beside the strata
_COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$"
_MONTH_OR_WEEK = r"^(19|20)\d\d-(0[1-9]|1[0-2]|W[0-5]\d)$"
_SORTABLE_DATE = r"^\d{4}[-/.]\d\d[-/.]\d\d"  # its text order is chronological
_SORTABLE_DATE_LENGTH = len("2024-03-01")
_OFF_THE_HOUR = r"[T ]\d\d?:(00:)?(0[1-9]|[1-5]\d)"
_NUMBER = r"^[0-9]+(\.[0-9]+)?$"
_SECONDS_PER_DAY = 86_400
_UNIX_TIME_RANGE = 1e9, 4e9  # seconds, from 2001 to 2096
# In seconds. Under any name, ten-digit numbers are times if they span at most five years, and are
# too sparse to be serial numbers.
_MAX_UNIX_TIME_SPAN = 5 * 365 * _SECONDS_PER_DAY
_MIN_TICKS_PER_VALUE = 2
_TICKS_PER_SECOND = 1, 10**3, 10**6, 10**9


class TimeColumn(NamedTuple):
    """The expressions that truncate and sort a column of times.

    Attributes:
        day: The column without any time of day.
        is_fine_grained: Whether it is too fine for strata, as the timestamp of each event is.
        sort_key: Sorts the column chronologically, if anything does.
        day_sort_key: The same for `day`.
        needs_parsing: Whether it holds dates that must be parsed to be sorted, as 03/14/2024 must.
    """

    day: nw.Expr
    is_fine_grained: bool = False
    sort_key: nw.Expr | None = None
    day_sort_key: nw.Expr | None = None
    needs_parsing: bool = False


def find_time_columns(reader: RowReader) -> dict[str, TimeColumn]:
    """Return the strata that hold times and, for a comparison, any other columns that do.

    Raises:
        InputError: If units must be assigned to their earliest stratum, and its dates don't sort.
    """
    samples = []
    if reader.within:
        head = reader.source.frame.select(reader.within).head(SCREENED_ROWS)
        samples += reader.source.collect(head).get_columns()
    if reader.by and reader.options.may_be_compared:
        screened = reader.screened_columns
        samples += [screened.sample[column] for column in screened.times if column not in reader.by]
    time_columns: dict[str, TimeColumn] = {}
    for sample in samples:
        column = sample.name
        if len(time_columns.keys() - reader.within) == _MAX_CHECKED_COLUMNS:
            break
        if time_column := _infer_time_column(sample, reader.column_names[column]):
            if time_column.needs_parsing and reader.unit not in (None, column):
                time_column = _add_parsed_sort_keys(reader, column, time_column)
            time_columns[column] = time_column
    return time_columns


def _add_parsed_sort_keys(reader: RowReader, column: str, time_column: TimeColumn) -> TimeColumn:
    """Add the sort keys that find a unit's first day. Only a stratum is required to have them."""
    try:
        keys = dates.build_sort_keys(reader.source, column)
    except InputError as error:
        if column not in reader.within:
            return time_column
        fix = make_stratum_removal_fix(reader, column, "Do without these strata")
        raise InputError.from_diagnostics(
            copy.replace(diagnostic, fixes=(fix,)) for diagnostic in error.diagnostics
        ) from None
    return time_column._replace(sort_key=keys.timestamp, day_sort_key=keys.day)


def _infer_time_column(sample: pl.Series, column_name: str) -> TimeColumn | None:
    """Infer a column's expressions from `sample`, its first cells; None if it holds no times."""
    time_column = _infer_from_format(sample, column_name)
    # Times that all repeat identify runs or shifts. The last may repeat just beyond the sample.
    if time_column and not sample.is_unique().head(-1).any():
        return time_column._replace(is_fine_grained=False)
    return time_column


def _infer_from_format(sample: pl.Series, column_name: str) -> TimeColumn | None:
    """Recognise temporal types, dates as text, numeric times, and periods named by the column."""
    cell, dtype = nw.col(sample.name), sample.dtype
    if dtype == pl.Date:
        return TimeColumn(cell, sort_key=cell, day_sort_key=cell)
    if dtype == pl.Datetime:
        is_fine_grained = (sample != sample.dt.truncate("1h")).any()
        return TimeColumn(cell.dt.date(), is_fine_grained, cell, cell.dt.date())
    texts = dates.get_present_texts(sample)
    if texts.is_empty():
        return None
    if dates.has_only_dates(texts):
        return _infer_from_date_texts(cell, texts)
    if texts.str.contains(f"{_COMPACT_DATE}|{_MONTH_OR_WEEK}").all():
        text = cells.to_trimmed_text(cell)
        return TimeColumn(cell, sort_key=text, day_sort_key=text)
    if texts.str.contains(_NUMBER).all():
        text = cells.to_trimmed_text(cell)
        number = cell if dtype.is_numeric() else nw.when(text.str.contains(_NUMBER)).then(text)
        return _infer_from_numbers(
            cell, number.cast(nw.Float64), texts.cast(pl.Float64), column_name
        )
    return TimeColumn(cell) if is_period(column_name) else None


def _infer_from_date_texts(cell: nw.Expr, sample: pl.Series) -> TimeColumn:
    """Handle dates as text, which sort without parsing only if the year comes first."""
    text = cells.to_trimmed_text(cell)
    is_fine_grained = sample.str.contains(_OFF_THE_HOUR).any()
    has_time = sample.str.contains(dates.TIME_SUFFIX).any()
    if not sample.str.contains(_SORTABLE_DATE).all():
        day = text.str.replace_all(dates.TIME_SUFFIX, "") if has_time else cell
        return TimeColumn(day, is_fine_grained, needs_parsing=True)
    day = text.str.slice(0, _SORTABLE_DATE_LENGTH) if has_time else cell.cast(nw.String)
    return TimeColumn(day, is_fine_grained, text, day)


def _infer_from_numbers(
    cell: nw.Expr, number: nw.Expr, sample: pl.Series, column_name: str
) -> TimeColumn | None:
    """Handle Unix times and numbered periods. A fraction is a time of day, as in spreadsheets."""
    for ticks_per_second in _TICKS_PER_SECOND:
        if _holds_unix_times(sample, ticks_per_second, column_name):
            ticks_per_day = _SECONDS_PER_DAY * ticks_per_second
            day = (number / ticks_per_day).floor().cast(nw.Int64) * ticks_per_day
            return TimeColumn(day, is_fine_grained=True, sort_key=number, day_sort_key=day)
    if not is_period(column_name):
        return None
    if ((sample * 24).round(6) % 1 == 0).all():  # whole hours
        return TimeColumn(cell, sort_key=number, day_sort_key=number)
    day = number.floor()
    return TimeColumn(day.cast(nw.Int64), is_fine_grained=True, sort_key=number, day_sort_key=day)


def _holds_unix_times(sample: pl.Series, ticks_per_second: int, column_name: str) -> bool:
    """Return whether the numbers in `sample` are Unix times, as opposed to long identifiers."""
    if not (sample / ticks_per_second).is_between(*_UNIX_TIME_RANGE).all():
        return False
    if is_timestamp_candidate(column_name):
        return True
    values = sample.unique().sort()
    span = float(values[-1] - values[0])
    is_sparse = span >= _MIN_TICKS_PER_VALUE * len(values)
    return (
        is_sparse
        and span <= _MAX_UNIX_TIME_SPAN * ticks_per_second
        and not is_identifier(column_name)
    )
