"""Selection of the sheets of a workbook whose tables are read."""

import copy
from collections.abc import Sequence

from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError, prefix_errors
from kofn.core.messages import Message, Option, find_closest, quote_value, quote_values
from kofn.core.text import pluralise
from kofn.readers import header
from kofn.readers.content import Content, TemporaryStorage
from kofn.readers.header import Row
from kofn.readers.options import TableRequest
from kofn.readers.source import Source
from kofn.readers.workbooks.sheet_table import (
    check_where_columns_are_calculated,
    format_top_rows,
    read_table,
)
from kofn.readers.workbooks.workbook import Workbook


def read_workbook(
    content: Content, request: TableRequest, storage: TemporaryStorage
) -> dict[str, Source]:
    """Read the tables on the requested sheets, or else on the first with the requested columns.

    `request.all_sheets` reads the visible sheets, and skips those that neither have the table nor
    name a measure column. Raises `InputError` if no table is found, or if a sheet that is named or
    can't be skipped lacks the requested columns.

    Returns:
        Each table, keyed by the name of its sheet.
    """
    workbook = Workbook(content, storage)
    named_sheets = _resolve_sheet_names(workbook, request.sheet)
    has_other_sheets = len(workbook.visible_sheets) + len(workbook.hidden_sheets) > 1
    tables: dict[str, Source] = {}
    searched_rows: list[Row] = []
    skipped_count = 0
    for name in named_sheets or workbook.visible_sheets:
        sheet = workbook.read_sheet(name)
        top_rows = format_top_rows(sheet)
        sheet_request = request.copy_without_rename_fixes() if tables else request
        with prefix_errors(f"In sheet {quote_value(name)}: " if has_other_sheets else ""):
            table = read_table(sheet, top_rows, sheet_request)
            if table is None and (
                named_sheets or (request.all_sheets and _has_measure_name(top_rows, request))
            ):
                raise _make_no_table_error(top_rows, sheet_request, workbook)
        if table is None:
            searched_rows += top_rows
            skipped_count += not header.is_empty(top_rows)
            continue
        check_where_columns_are_calculated(table, request)
        if not named_sheets and not request.all_sheets:
            is_only_sheet = len(workbook.visible_sheets) == 1
            return {
                name: table if is_only_sheet else _add_note(table, _diagnose_default_sheet(name))
            }
        tables[name] = table
    if not tables:
        raise _make_no_table_error(searched_rows, request, workbook)
    if skipped_count:
        note = Diagnostic(
            "skipped-sheets",
            f"Left out {pluralise(skipped_count, 'sheet')} with no counts or outcomes under these "
            "headings.",
            values=[skipped_count],
        )
        tables = {name: _add_note(table, note) for name, table in tables.items()}
    return tables


def _add_note(table: Source, note: Diagnostic) -> Source:
    """Return a copy of `table` with `note` before its other notes."""
    return copy.replace(table, diagnostics=(note, *table.diagnostics))


def _diagnose_default_sheet(sheet_name: str) -> Diagnostic:
    """Return a note that names the sheet that was read.

    It omits the names of the other sheets, which a shared report would disclose.
    """
    return Diagnostic(
        "default-sheet",
        f"The table is from the sheet {quote_value(sheet_name)}.",
        advice=t"For others, use the option {Option('sheet')} or {Option('all_sheets', True)}.",
        values=[sheet_name],
        is_informational=True,
    )


def _resolve_sheet_names(workbook: Workbook, selectors: Sequence[str]) -> list[str]:
    """Return the sheet name for each selector: a name, or a visible sheet's number from 1.

    Raises `InputError` if a selector matches no sheet, or two select the same one.
    """
    name_by_key = {str(number): name for number, name in enumerate(workbook.visible_sheets, 1)}
    for name in (*workbook.hidden_sheets, *workbook.visible_sheets):
        name_by_key[header.normalise_name(name)] = name
    names, unknown_selectors = [], []
    for selector in selectors:
        key = header.normalise_name(selector)
        if key not in name_by_key:
            unknown_selectors.append(selector)
        names.append(name_by_key.get(key) or find_closest(selector, workbook.visible_sheets))
    distinct_names = [name for name in dict.fromkeys(names) if name]
    value = distinct_names[0] if len(distinct_names) == 1 else distinct_names
    fix = Fix(f"Read {quote_values(distinct_names)}", "tally", {"sheet": value})
    if unknown_selectors:
        noun = "sheet" if len(unknown_selectors) == 1 else "sheets"
        raise InputError(
            "unknown-sheet",
            t"The workbook lacks the {noun} {quote_values(unknown_selectors)}. "
            t"{_describe_sheets(workbook)}",
            fixes=[fix] if all(names) else [],
            values=unknown_selectors,
        )
    if len(distinct_names) < len(names):
        raise InputError(
            "duplicate-input",
            t"{Option('sheet')} names one sheet twice, so its rows would count twice.",
            fixes=[fix],
            values=[name for name in distinct_names if names.count(name) > 1],
        )
    return distinct_names


def _describe_sheets(workbook: Workbook) -> Message:
    """Return the sentences that list the sheets of `workbook`, and say how to choose one."""
    visible, hidden = quote_values(workbook.visible_sheets), quote_values(workbook.hidden_sheets)
    return Message(
        t"Choose from {visible} with {Option('sheet')}, by name or by number from 1.",
        f" Hidden, and read only by name: {hidden}." if hidden else "",
    )


def _make_no_table_error(
    rows: Sequence[Row], request: TableRequest, workbook: Workbook
) -> InputError:
    """Create the error for searched `rows` of which none is a header with the requested columns."""
    if header.is_empty(rows):
        diagnostics = [Diagnostic("empty-table", "The sheet is empty.")]
    else:
        diagnostics = header.diagnose_missing_header(rows, request)
    if len(workbook.visible_sheets) + len(workbook.hidden_sheets) > 1:
        diagnostics = header.append_advice(diagnostics, _describe_sheets(workbook))
    return InputError.from_diagnostics(diagnostics)


def _has_measure_name(rows: Sequence[Row], request: TableRequest) -> bool:
    """Return whether any cell of `rows` is the name of a requested measure column."""
    names = set(map(header.normalise_name, request.measure_columns))
    return any(header.normalise_name(cell) in names for row in rows for cell in row if cell)
