"""Translation of internal row ids and column names into those that a diagnostic reports."""

import copy

from kofn.core.diagnostics import Diagnostic
from kofn.core.messages import Message, quote_value
from kofn.readers.source import Source, get_internal_name


def get_column_names(source: Source) -> dict[str, str]:
    """Return the user's name for each column of `source`, by internal name and in order."""
    return {get_internal_name(index): name for index, name in enumerate(source.names)}


def add_cell_location(
    diagnostic: Diagnostic, source: Source, row_id: int, column: str, value: object
) -> Diagnostic:
    """Return `diagnostic` with a cell's row, column and value in its message and attributes.

    Args:
        diagnostic: The problem with the cell. Its `values` are kept, if it has any.
        source: The table that holds the cell.
        row_id: The cell's `ROW`.
        column: The internal name of its column.
        value: Its content. None and "" are reported as blank.
    """
    column_name, is_empty = get_column_names(source)[column], value in (None, "")
    prefix = (
        f"In {source.describe_row(row_id)}, column {quote_value(column_name)} is "
        f"{'blank' if is_empty else quote_value(value)}. "
    )
    return copy.replace(
        diagnostic,
        message=Message(prefix, diagnostic.message),
        row=source.get_row_number(row_id),
        column=column_name,
        values=diagnostic.values or (() if is_empty else (value,)),
    )
