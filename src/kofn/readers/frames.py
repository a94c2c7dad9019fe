"""The reader of dataframes and of dicts of columns."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from contextlib import suppress
from itertools import islice
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from kofn.core.errors import InputError
from kofn.core.messages import quote_value, quote_values
from kofn.readers import header, pandas_periods
from kofn.readers.alignment import align_by_index
from kofn.readers.backends import rename_to_internal
from kofn.readers.cells import is_scalar, pad_three_decimals
from kofn.readers.column_screening import MAX_SCREENED_COLUMNS, SCREENED_ROWS, screen_columns
from kofn.readers.options import TableRequest
from kofn.readers.source import ROW, LazyFrame, Source, get_internal_name, to_source_frame


def read_frame(data: Any, request: TableRequest) -> Source:
    """Read a dataframe or a dict. A lazy frame stays in its engine; others convert to Polars."""
    header.check_header_is_enabled(request)
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        names = header.get_column_names(data.collect_schema().names())
        header.require_columns(names, request)
        return _make_polars_source(data.lazy(), names)
    if isinstance(data, Mapping):
        columns = align_by_index(list(data.values()))
        return _read_columns(list(zip(data, columns, strict=True)), request)
    if nw.dependencies.is_pandas_dataframe(data):
        return _read_columns([*_get_index_columns(data), *data.items()], request)
    frame = _to_narwhals(data)
    if isinstance(frame, nw.DataFrame):
        return _read_columns(list(frame.to_dict().items()), request)
    names, rows = header.get_column_names(frame.columns), rename_to_internal(frame)
    header.require_columns(names, request)
    duration_texts = (
        nw.col(name).cast(nw.String)
        for name, dtype in rows.collect_schema().items()
        if dtype == nw.Duration
    )
    return Source(rows.with_columns(*duration_texts, nw.lit(0).alias(ROW)), names, None)


def _make_polars_source(frame: pl.LazyFrame, names: tuple[str, ...]) -> Source:
    """Wrap `frame`, with durations and pandas periods as the text that their library prints."""
    rows = to_source_frame(frame, 0).to_native()
    for name, dtype in rows.collect_schema().items():
        if dtype == pl.Duration:
            rows = rows.with_columns(pl.col(name).dt.to_string("polars"))
        elif pandas_periods.is_period_dtype(dtype):
            rows = rows.with_columns(pandas_periods.format_periods(pl.col(name), dtype).alias(name))
    return Source(nw.from_native(rows), names, "position")


def _get_index_columns(pandas_frame: Any) -> list[tuple[object, Any]]:
    """Return each index level with its name under `reset_index`, except unnamed integer levels."""
    level_count = pandas_frame.index.nlevels
    columns = []
    for level_index in range(level_count):
        level = pandas_frame.index.get_level_values(level_index)
        default_name = "index" if level_count == 1 else f"level_{level_index}"
        name = default_name if level.name is None else level.name
        is_row_numbers = level.name is None and level.dtype.kind in "iu"
        if not is_row_numbers and name not in pandas_frame:
            columns.append((name, level.to_series()))
    return columns


def _to_narwhals(data: Any) -> nw.DataFrame[Any] | LazyFrame:
    """Wrap `data`, or raise `InputError` if Narwhals doesn't accept it."""
    try:
        frame: nw.DataFrame[Any] | LazyFrame = nw.from_native(data)
    except nw.exceptions.DuplicateError:
        message = "Two columns have the same name. Give them different names."
        raise InputError("ambiguous-column", message) from None
    except TypeError:
        raise InputError(
            "invalid-type",
            "data must be a file's path, an open file, a dataframe, a dict of columns or a list "
            f"of those, not {quote_value(data)}.",
        ) from None
    return frame


def _read_columns(columns: Sequence[tuple[object, Any]], request: TableRequest) -> Source:
    """Convert pairs of a name and its values to Polars. Columns that aren't needed become null."""
    if not columns:
        raise InputError("empty-table", "The data has no columns.")
    names = header.get_column_names([str(name) for name, _ in columns])
    header.require_columns(names, request)
    count_indices = header.find_count_indices(names, request)
    requested_indices = header.find_requested_columns(names, request).keys()
    series_by_index = {
        index: _to_series(values, names[index], _format_count if index in count_indices else str)
        for index, (_, values) in enumerate(columns)
        # With outcomes, most other columns are never read, and they may be large.
        if index in requested_indices or not request.has_outcomes
    }
    lengths = [len(series) for series in series_by_index.values()]
    if len(set(lengths)) > 1:
        raise InputError(
            "shape-mismatch",
            f"The columns {quote_values([names[index] for index in series_by_index])} must have "
            f"equal lengths, but have {quote_values(lengths)} values.",
            values=lengths,
        )
    row_count = lengths[0]
    if request.checks_independence and request.has_outcomes:
        unused = {
            index: values
            for index, (_, values) in enumerate(columns)
            if index not in series_by_index
            and isinstance(values, Sized)
            and len(values) == row_count
        }
        if row_count > SCREENED_ROWS:
            arm_series = [
                series_by_index[index]
                for index in requested_indices
                if names[index] in request.column_options.get("by", ())
            ]
            unused = _screen_unused_columns(unused, names, arm_series)
        series_by_index |= _convert_scalar_columns(unused, names)
    nulls = pl.repeat(None, row_count, eager=True)
    frame = pl.LazyFrame(
        {get_internal_name(index): series_by_index.get(index, nulls) for index in range(len(names))}
    )
    return _make_polars_source(frame, names)


def _screen_unused_columns(
    values_by_index: Mapping[int, Any], names: Sequence[str], arm_series: Sequence[pl.Series]
) -> dict[int, Any]:
    """Return the columns that the checks of independence examine, converting only their heads."""
    heads = {}
    for index, values in islice(values_by_index.items(), MAX_SCREENED_COLUMNS):
        with suppress(TypeError, KeyError):  # it can't be sliced, so it is not a column
            heads[index] = getattr(values, "iloc", values)[:SCREENED_ROWS]
    samples = {str(index): head for index, head in _convert_scalar_columns(heads, names).items()}
    arms = {f"arm_{index}": series.head(SCREENED_ROWS) for index, series in enumerate(arm_series)}
    column_names = {column: names[int(column)] for column in samples}
    fine, coarse, times, _ = screen_columns(pl.DataFrame(samples | arms), column_names, list(arms))
    return {int(column): values_by_index[int(column)] for column in (*fine, *coarse, *times)}


def _convert_scalar_columns(
    values_by_index: Mapping[int, Any], names: Sequence[str]
) -> dict[int, pl.Series]:
    """Convert columns to Polars, and omit those that are not flat sequences of scalars."""
    series_by_index = {}
    for index, values in values_by_index.items():
        with suppress(InputError, pl.exceptions.PolarsError):
            series = _to_series(values, names[index], str)
            if is_scalar(nw.from_native(series, series_only=True).dtype):
                series_by_index[index] = series
    return series_by_index


def _to_series(values: Any, name: str, format_value: Callable[[Any], str]) -> pl.Series:
    """Convert the column `name` to Polars. Values of mixed types become text by `format_value`."""
    values = nw.from_native(values, series_only=True, pass_through=True)
    is_flat = isinstance(values, Iterable) and getattr(values, "ndim", 1) == 1
    if not is_flat or isinstance(values, str | bytes | Mapping | set):
        raise InputError(
            "invalid-type",
            f"The column {quote_value(name)} must be a sequence, not {quote_value(values)}.",
            column=name,
        )
    if isinstance(values, nw.Series):
        # Arrow would coerce mixed objects to the first one's type. pandas may lack pyarrow.
        with suppress(ImportError, OverflowError, TypeError, ValueError, NotImplementedError):
            if values.dtype != nw.Object:
                series = values.to_polars()
                # The intervals of `pandas.cut`, for example, are an extension type.
                is_opaque = isinstance(series.dtype, pl.Object | pl.BaseExtension)
                if pandas_periods.is_period_dtype(series.dtype) or not is_opaque:
                    return series
        pairs = zip(values.to_list(), values.is_null().to_list(), strict=True)
        values = [None if is_null else value for value, is_null in pairs]
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "biufU":
            return pl.Series(values)
        values = values.tolist()
    return _convert_objects(values, format_value)


def _convert_objects(values: Iterable[Any], format_value: Callable[[Any], str]) -> pl.Series:
    """Convert Python objects to a typed series if they share a type and time zone, else to text."""
    cells = [value.item() if isinstance(value, np.generic) else value for value in values]
    cells = [None if isinstance(cell, float) and cell != cell else cell for cell in cells]  # NaN
    cell_types = set(map(type, cells)) - {type(None)}
    time_zones = {getattr(cell, "tzinfo", None) for cell in cells if cell is not None}
    if (len(cell_types) == 1 and len(time_zones) == 1) or cell_types == {int, float}:
        with suppress(OverflowError, TypeError):  # such as integers too large for any dtype
            series = pl.Series(cells, dtype=pl.Float64 if float in cell_types else None)
            if series.dtype != pl.Object:
                return series
    texts = [None if cell is None else format_value(cell) for cell in cells]
    return pl.Series(texts, dtype=pl.String)


def _format_count(cell: object) -> str:
    """Format `cell` so that a number's decimal point can't be read as a thousands separator."""
    return str(cell) if isinstance(cell, str) else pad_three_decimals(str(cell))
