"""Checks that no column has two incompatible roles, once names are resolved to columns."""

from kofn.aggregation.options import to_option_value
from kofn.aggregation.rows.reader import RowReader
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.messages import Option, quote_value


def check_column_roles(reader: RowReader) -> None:
    """Raise `InputError` if `within`, `unit` or `cluster` conflicts with another option."""
    errors = [*_diagnose_measure_conflicts(reader), *_diagnose_group_conflicts(reader)]
    if reader.cluster and reader.options.rows == "sum":
        errors.append(
            Diagnostic(
                "conflicting-options",
                t"{Option('rows', 'sum')} declares trials independent, and {Option('cluster')} "
                t"declares them dependent.",
                fixes=[
                    Fix("Allow for the clusters", "tally", {"rows": None}),
                    Fix("Treat all trials as independent", "tally", {"cluster": None}),
                ],
            )
        )
    if errors:
        raise InputError.from_diagnostics(errors)


def make_stratum_removal_fix(reader: RowReader, column: str, description: str) -> Fix:
    """Create the fix that removes `column` from `within`."""
    names = [name for name in reader.options.within if reader.resolve_column(name) != column]
    return Fix(description, "tally", {"within": to_option_value(names) or None})


def _diagnose_measure_conflicts(reader: RowReader) -> list[Diagnostic]:
    """Return an error for each measure column that is also a stratum, the unit or the cluster."""
    roles = [("within", column) for column in reader.within]
    errors = []
    for option, column in [*roles, ("unit", reader.unit), ("cluster", reader.cluster)]:
        if column is None or column not in reader.measure_columns:
            continue
        name, description = reader.column_names[column], "Only count the column"
        if option == "within":
            fix = make_stratum_removal_fix(reader, column, description)
        else:
            fix = Fix(description, "tally", {option: None})
        errors.append(
            Diagnostic(
                "conflicting-options",
                t"Column {quote_value(name)} holds the counts or outcomes, so it can't also be "
                t"{Option(option)}, which takes a column of ids or strata.",
                fixes=[fix],
                column=name,
            )
        )
    return errors


def _diagnose_group_conflicts(reader: RowReader) -> list[Diagnostic]:
    """Return an error for each column that is in both `by` and `within`."""
    errors = []
    for column in reader.within:
        if column not in reader.by:
            continue
        by = [name for name in reader.options.by if reader.resolve_group_column(name) != column]
        errors.append(
            Diagnostic(
                "conflicting-options",
                t"Column {quote_value(reader.column_names[column])} is in both {Option('by')}, "
                t"which names the groups, and {Option('within')}, which names the strata that "
                t"they share.",
                fixes=[
                    make_stratum_removal_fix(reader, column, "Use it for the groups"),
                    Fix("Use it for the strata", "tally", {"by": to_option_value(by) or None}),
                ],
                column=reader.column_names[column],
            )
        )
    return errors
