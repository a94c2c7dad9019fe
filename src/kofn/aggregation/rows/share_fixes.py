"""Fixes that move the columns of successes between `successes`, `percents` and `proportions`."""

from contextlib import suppress

import narwhals as nw

from kofn.aggregation.locations import get_column_names
from kofn.aggregation.options import to_option_value
from kofn.aggregation.rows.reader import RowReader
from kofn.core.diagnostics import Fix
from kofn.core.errors import InputError
from kofn.readers.header import find_column_index


def is_valid_share(text: nw.Expr, number: nw.Expr, scale: nw.Expr | float) -> nw.Expr:
    """Return whether `number` is in [0, `scale`] and its `text` has no prefix such as < or $."""
    return number.is_between(0, scale) & ~text.str.contains("^[^0-9.,+-]")


def list_column_numbers(reader: RowReader) -> list[str]:
    """Return the number from 1 of each of `reader.numerator_columns`, in its own table."""
    columns = list(get_column_names(reader.source))[reader.source.part_label_count :]
    # A part label has no number of its own, and gets 0.
    numbers = {column: number for number, column in enumerate(columns, 1)}
    return [str(numbers.get(column, 0)) for column in reader.numerator_columns]


def suggest_role(reader: RowReader, role: str, description: str) -> list[Fix]:
    """Return the fix that gives the numerator columns the share `role`, if the layout allows it."""
    current_role, names = next(iter(reader.options.roles.items()))
    if reader.options.failures:
        return []
    return [Fix(description, "tally", {current_role: None, role: to_option_value(names)})]


def suggest_role_by_number(reader: RowReader, role: str, description: str) -> list[Fix]:
    """Return the fix that confirms `role` for the numerator columns by giving their numbers.

    There is none without a header, or if a number would select another column.
    """
    options, numbers = reader.options, list_column_numbers(reader)
    names = reader.source.names[reader.source.part_label_count :]
    with suppress(InputError):
        if options.header and all(
            find_column_index(number, names) == int(number) - 1 for number in numbers
        ):
            current_role = next(iter(options.roles))
            return [Fix(description, "tally", {current_role: None, role: to_option_value(numbers)})]
    return []
