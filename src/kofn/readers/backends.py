"""The operations that Narwhals lacks, implemented for each dataframe engine."""

from collections.abc import Mapping

import narwhals as nw
import polars as pl

from kofn.readers.source import ROW, LazyFrame, Source, get_internal_name


def rename_to_internal(frame: LazyFrame) -> LazyFrame:
    """Give the columns their internal names.

    Spark and DuckDB columns are selected by position, since a dot in a name would be read as a
    path into a struct.
    """
    names = [get_internal_name(index) for index in range(len(frame.columns))]
    if frame.implementation.is_spark_like():
        renamed: LazyFrame = nw.from_native(frame.to_native().toDF(*names))
        return renamed
    if frame.implementation.is_duckdb():
        return _select_sql(frame, *(f"#{number} AS {name}" for number, name in enumerate(names, 1)))
    return frame.rename(dict(zip(frame.columns, names, strict=True)))


def add_row_ids(source: Source, id_column: str) -> LazyFrame:
    """Return `source.frame` with a unique integer in `id_column`, even if rows have no order."""
    frame = source.frame
    if source.numbering:
        return frame.with_columns(nw.col(ROW).alias(id_column))
    if frame.implementation.is_spark_like():
        return _select_sql(frame, "*", f"monotonically_increasing_id() AS {id_column}")
    if frame.implementation.is_duckdb():
        return _select_sql(frame, "*", f"row_number() OVER () AS {id_column}")
    return frame.with_row_index(id_column, order_by=frame.columns)


def is_sampled(column: str, step: int) -> pl.Expr:
    """Return an expression that is true for one in `step` of the distinct values of `column`.

    The sample for a larger `step` is a subset of that for a smaller one.
    """
    return pl.col(column).hash() < 2**64 // step


def add_sample_flags(rows: LazyFrame, column_by_flag: Mapping[str, str], step: int) -> LazyFrame:
    """Add Boolean columns, each true for one in `step` of another column's values, by their hash.

    Args:
        rows: The frame to extend. In an engine with no known hash function, every flag is true.
        column_by_flag: For each new column, the column to sample. DuckDB and Spark don't number
            rows, so there `ROW` selects a random sample of rows.
        step: The reciprocal of the sampling fraction.
    """
    engine = rows.implementation
    if step > 1 and engine.is_polars():
        flags = {flag: is_sampled(column, step) for flag, column in column_by_flag.items()}
        flagged: LazyFrame = nw.from_native(rows.to_native().with_columns(**flags))
        return flagged
    if step > 1 and (engine.is_duckdb() or engine.is_spark_like()):
        hash_function = "hash" if engine.is_duckdb() else "xxhash64"
        random_call = "random()" if engine.is_duckdb() else "rand(0)"
        predicates = {
            column: f"{hash_function}({column}) % {step} = 0" for column in column_by_flag.values()
        }
        predicates[ROW] = f"{random_call} * {step} < 1"
        selections = (f"{predicates[column]} AS {flag}" for flag, column in column_by_flag.items())
        return _select_sql(rows, "*", *selections)
    return rows.with_columns(**dict.fromkeys(column_by_flag, nw.lit(True)))


def _select_sql(frame: LazyFrame, *expressions: str) -> LazyFrame:
    """Select SQL `expressions` in DuckDB or Spark. They must contain none of the user's text."""
    native, is_duckdb = frame.to_native(), frame.implementation.is_duckdb()
    selected: LazyFrame = nw.from_native(
        native.project(", ".join(expressions)) if is_duckdb else native.selectExpr(*expressions)
    )
    return selected
