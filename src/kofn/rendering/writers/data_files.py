"""Writers of a report's main table as CSV, JSON or Parquet."""

import codecs
import io
from typing import BinaryIO

lazy import polars as pl

from kofn.core.csv_escaping import FORMULA_START_PATTERN
from kofn.core.table_export import encode_json_chunks
from kofn.rendering.report import Report

_SIGNED_NUMBER_PATTERN = r"^[+\-][0-9.,]*([eE][+\-]?[0-9]+)?%?$"
"""A signed number or a sign alone, which a spreadsheet does not evaluate as a formula."""


def write_csv(report: Report, file: BinaryIO) -> None:
    """Write UTF-8 CSV, with NaN blank and a `'` before text that would run as a formula.

    A file with non-ASCII text starts with a byte-order mark, which Excel needs to decode it.
    """
    body = report.table.to_polars().fill_nan(None)
    header = pl.DataFrame([body.columns], orient="row")  # escaped like any other row
    frames = header, body
    text_columns = (column for frame in frames for column in frame if column.dtype == pl.String)
    if any(column.str.contains(r"[^\x00-\x7f]").any() for column in text_columns):
        file.write(codecs.BOM_UTF8)
    text = pl.col(pl.String)
    is_signed_number = text.str.contains(_SIGNED_NUMBER_PATTERN)
    is_formula = text.str.contains(f"^{FORMULA_START_PATTERN}") & ~is_signed_number
    escaped_text = pl.when(is_formula).then("'" + text).otherwise(text).name.keep()
    for frame in frames:
        frame.with_columns(escaped_text).write_csv(file, include_header=False)


def write_parquet(report: Report, file: BinaryIO) -> None:
    """Write Parquet through a buffer, since Polars would wrap an `OSError` in its own type."""
    buffer = io.BytesIO()
    report.table.to_polars().write_parquet(buffer)
    file.write(buffer.getbuffer())


def write_json(report: Report, file: BinaryIO) -> None:
    """Write the text of `Table.to_json`."""
    file.writelines(encode_json_chunks(report.table.to_polars()))
