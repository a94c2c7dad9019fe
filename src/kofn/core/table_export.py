"""Conversion of a table's columns to Python values, Polars and JSON, at full precision."""

import io
import math
import sys
from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import polars as pl

_POLARS_TYPES = frozenset({str, int, float, bool, Decimal, date, datetime, time})
_JSON_CHUNK_ROWS = 50_000  # encoding copies the text several times, so whole tables are avoided


def to_python_values(column: NDArray[Any]) -> list[Any]:
    """Convert `column` to a list that holds no NumPy scalars."""
    if column.dtype == object:
        return [value.item() if isinstance(value, np.generic) else value for value in column]
    if column.dtype == "datetime64[ns]":  # `tolist` would give integers
        column = column.astype("datetime64[us]")
    return list(column.tolist())


def to_polars_series(column: NDArray[Any]) -> pl.Series:
    """Convert `column` to Polars. Values of mixed or unsupported types become text."""
    if column.dtype.kind in "fiub":
        return pl.Series(column)
    if set(map(type, column)) == {str}:
        return pl.Series(column.tolist(), dtype=pl.String)
    # Among objects, NaN means missing, and Polars would turn it into the text "NaN".
    values = [
        None if isinstance(value, float) and math.isnan(value) else value
        for value in to_python_values(column)
    ]
    value_types = set(map(type, values)) - {type(None)}
    if value_types == {int, float}:
        return pl.Series(values, dtype=pl.Float64, strict=False)
    if len(value_types) == 1 and value_types <= _POLARS_TYPES:
        series = pl.Series(values, strict=False)
        if series.null_count() == values.count(None):  # or else an integer overflowed
            return series
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)


def encode_json_chunks(frame: pl.DataFrame) -> Iterator[bytes]:
    """Yield `frame` as a UTF-8 JSON array with one row object on each line.

    JSON has no infinity. The largest float replaces it, which every parser reads and which,
    unlike null, still compares and sorts correctly.
    """
    finite_floats = pl.col(pl.Float64).clip(-sys.float_info.max, sys.float_info.max)
    separator = b"[\n"
    for chunk in frame.iter_slices(_JSON_CHUNK_ROWS):
        buffer = io.BytesIO()
        chunk.with_columns(finite_floats).write_ndjson(buffer)
        yield separator + buffer.getvalue()[:-1].replace(b"\n", b",\n")
        separator = b",\n"
    yield b"\n]\n" if len(frame) else b"[]\n"
