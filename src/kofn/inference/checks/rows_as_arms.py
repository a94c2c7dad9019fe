"""The check that the rows of a table with a column for each arm are not taken for more arms."""

import math

from kofn.aggregation.options import COLUMN_LABEL, to_option_value
from kofn.aggregation.rows.first_pass import CheckedRows
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.messages import quote_value
from kofn.core.text import join_with_and


def check_rows_as_arms(checked: CheckedRows) -> list[Diagnostic]:
    """Diagnose several rows and columns of counts, if no option says how the rows combine.

    It follows from the options and the number of rows, so it has no false alarms.
    """
    reader = checked.reader
    if reader.measure_label is None or reader.options.combines_rows:
        return []
    row_count = math.ceil(checked.counted_sums["rows"].sum() / len(reader.measures))
    if row_count < 2:
        return []
    if names := [reader.column_names[column] for column in _find_stratum_columns(checked)]:
        description = (
            f"Compare the columns within each {join_with_and(list(map(quote_value, names)))}"
        )
        fix = Fix(description, "tally", {"within": to_option_value(names)})
    else:
        fix = Fix("Combine the rows of each column", "tally", {"by": COLUMN_LABEL})
    message = (
        f"The table has {len(reader.measures):,} columns of successes and {row_count:,} rows, so "
        "each row of each column would be ranked as a separate arm."
    )
    return [Diagnostic("rows-as-arms", message, fixes=[fix], values=reader.measure_names)]


def _find_stratum_columns(checked: CheckedRows) -> list[str]:
    """Return the labels before the counts, or else after them, that each tell more rows apart."""
    reader = checked.reader
    labels = [column for column in reader.labels if column != reader.measure_label]
    if not labels:
        return []
    rows = checked.rows.filter(checked.is_counted).select(labels)
    table = checked.canonicalise_labels(reader.source.collect(rows))
    columns: list[str] = []
    value_count = 1
    for column in reader.leading_labels or labels:
        if (split_count := table.n_unique([*columns, column])) > value_count:
            columns.append(column)
            value_count = split_count
    return columns
