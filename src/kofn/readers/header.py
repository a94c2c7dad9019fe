"""Detection of the header row, and lookup of columns by name or number."""

import copy
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.messages import Message, Option, Text, find_closest, quote_value, quote_values
from kofn.core.text import join_with_and, pluralise
from kofn.readers.cells import FALSE_VALUES, TRUE_VALUES
from kofn.readers.conditions import parse_condition_candidates
from kofn.readers.options import COLUMN_ROLES_ADVICE, TableRequest

type Row = Sequence[str]

MAX_SEARCHED_ROWS = 1000
"""The number of rows searched for a header: more than any title or instrument's preamble."""

FILE_LABEL = "file"
SHEET_LABEL = "sheet"

ORIGIN_LABEL_PREFIX = "source_"
"""Precedes `FILE_LABEL` or `SHEET_LABEL` if the table has a column of that name."""

_ORIGIN_LABELS = frozenset(
    prefix + label for prefix in ("", ORIGIN_LABEL_PREFIX) for label in (FILE_LABEL, SHEET_LABEL)
)
_MIN_UPPER_ROW_NAMES = 2  # in the upper row of a two-row header; a single cell is a title
_NO_HEADER_ADVICE = Message(
    t"If there is no header row, set {Option('header', False)} and name the columns 1, 2, ..."
)


def normalise_name(name: str) -> str:
    """Return `name` in a form that ignores case, spacing and Unicode normalisation."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def get_column_names(header_row: Row) -> tuple[str, ...]:
    """Return the trimmed cells of `header_row`. An empty one becomes its column number, from 1."""
    return tuple(cell.strip() or str(number) for number, cell in enumerate(header_row, 1))


def make_numbered_names(column_count: int) -> tuple[str, ...]:
    """Return "1", "2", ...: the column names of a table that has no header."""
    return get_column_names([""] * column_count)


def is_empty(rows: Sequence[Row]) -> bool:
    """Return whether every cell of `rows` is empty or whitespace."""
    return not any(cell.strip() for row in rows for cell in row)


def has_integers(row: Row, indices: Iterable[int]) -> bool:
    """Return whether the cells at `indices` are all digits, as in a row of counts."""
    return all(index < len(row) and row[index].strip().isdigit() for index in indices)


def find_header_index(rows: Sequence[Row], request: TableRequest) -> int | None:
    """Return the index of the header, normally the first row with all the required columns.

    A title that equals the only required name is skipped if a later row has that name in another
    column. The result is None if no row matches, if `request` is incomplete, or if the columns are
    given by number and the matching row could be data.
    """
    if not request.is_complete:
        return None
    required = set(map(normalise_name, _list_required_names(request)))
    candidates = (
        index
        for index in range(len(rows))
        if required <= _collect_accepted_names(build_header_row(rows, index))
    )
    if _has_only_column_numbers(rows, request):
        # Column numbers alone suggest a file with no header, whose first row must not be lost.
        measure_indices = [int(name) - 1 for name in request.measure_columns]
        for index in candidates:
            if all(_get_cell(rows[index], column) for column in measure_indices):  # not a title
                return index if _is_header(rows[index:], measure_indices, request) else None
        return None
    first_index = next(candidates, None)
    if first_index is not None and is_empty([rows[first_index][1:]]):
        # A title may equal the only required name. The real header has it in a later column.
        title = normalise_name(rows[first_index][0])
        later_indices = (index for index in candidates if normalise_name(rows[index][0]) != title)
        return next(later_indices, first_index)
    return first_index


def build_header_row(rows: Sequence[Row], index: int) -> Row:
    """Return the row at `index`, with empty cells filled from the upper row of a two-row header."""
    row = rows[index]
    upper_row = rows[index - 1] if index else []
    if len(upper_row) != len(row) or _count_filled_cells(upper_row) < _MIN_UPPER_ROW_NAMES:
        return row
    return [cell.strip() or upper_cell for cell, upper_cell in zip(row, upper_row, strict=True)]


def diagnose_rows_above_header(
    rows: Sequence[Row], header_index: int, request: TableRequest
) -> tuple[Diagnostic, ...]:
    """Return a note if rows above the header look like data, as after a sort that included it."""
    names = get_column_names(build_header_row(rows, header_index))
    measure_indices = find_measure_indices(names, request)
    row_count = sum(has_integers(row, measure_indices) for row in rows[:header_index])
    if not row_count:
        return ()
    message = (
        f"Left out {pluralise(row_count, 'row')} of numbers above the header, "
        f"which is row {header_index + 1}."
    )
    return (Diagnostic("rows-above-header", message, row=header_index + 1, values=[row_count]),)


def diagnose_missing_header(rows: Sequence[Row], request: TableRequest) -> list[Diagnostic]:
    """Return the errors that explain why `find_header_index` found no header in `rows`.

    `rows` must not be empty.
    """
    required = _list_required_names(request)
    if request.is_complete and _has_only_column_numbers(rows, request):
        index = _guess_header_index(rows, [])  # a number would match a cell of data
        fixes = _make_missing_header_fixes(rows[index:], request)
        message = Message(
            f"No row is clearly a header for the column numbers {quote_values(required)}. ",
            describe_columns(get_column_names(rows[index])),
            "" if fixes else t" {_NO_HEADER_ADVICE}",
        )
        return [Diagnostic("missing-header", message, fixes=fixes, values=required)]
    index = _guess_header_index(rows, required)
    names = get_column_names(rows[index])
    diagnostics = _diagnose_columns(names, request)
    if not diagnostics:
        text = t"No row has the column names {quote_values(required)}. {_NO_HEADER_ADVICE}"
        return [Diagnostic("missing-header", text, values=required)]
    if any(cell.strip().isdigit() for cell in (*rows[index], *required)):
        return append_advice(diagnostics, _NO_HEADER_ADVICE)
    return diagnostics


def append_advice(diagnostics: Sequence[Diagnostic], advice: Text) -> list[Diagnostic]:
    """Return `diagnostics` with a sentence of `advice` after the message of the last."""
    *others, last = diagnostics
    return [*others, copy.replace(last, message=Message(last.message, " ", advice))]


def check_header_is_enabled(request: TableRequest) -> None:
    """Raise `InputError` on `header=False`, for a format whose columns always have names."""
    if not request.header:
        raise InputError(
            "inapplicable-option",
            t"{Option('header', False)} applies only to delimited text and workbooks. "
            t"These columns have names.",
            fixes=[Fix("Use the column names", "tally", {"header": None})],
        )


def require_columns(names: Sequence[str], request: TableRequest) -> None:
    """Raise `InputError` for each column in `request` that is not exactly one of `names`.

    It also raises if `request` names too few columns to give counts.
    """
    if diagnostics := _diagnose_columns(names, request):
        raise InputError.from_diagnostics(diagnostics)


def find_column_index(name: str, names: Sequence[str]) -> int:
    """Return the index of the column with that name, or else with that number from 1.

    Raises `InputError` if `name` matches no column, or several.
    """
    indices = _match_column(name, names)
    if not indices:
        diagnostic = _diagnose_unknown_column(name, _suggest_column(name, names), [])
        raise InputError.from_diagnostics(append_advice([diagnostic], describe_columns(names)))
    if len(indices) > 1:
        raise InputError.from_diagnostics([_diagnose_ambiguous_column(name, indices, [])])
    return indices[0]


def find_measure_indices(names: Sequence[str], request: TableRequest) -> list[int]:
    """Return the indices of the columns of counts, shares or outcomes.

    Raises `InputError` if one of them matches no column, or several.
    """
    try:
        return [find_column_index(name, names) for name in request.measure_columns]
    except InputError:
        raise InputError.from_diagnostics(_diagnose_columns(names, request)) from None


def find_count_indices(names: Sequence[str], request: TableRequest) -> list[int]:
    """Return the sorted indices of the measure columns, or none if they hold outcomes."""
    return [] if request.has_outcomes else sorted(set(find_measure_indices(names, request)))


def find_requested_columns(names: Sequence[str], request: TableRequest) -> dict[int, str]:
    """Map the index of each column that an option names to the name that the option uses.

    A name that matches no column, or several, is skipped.
    """
    requested_names = {}
    for name in (*request.where_columns, *request.columns):
        with suppress(InputError):
            requested_names[find_column_index(name, names)] = name.strip()
    return requested_names


def describe_columns(names: Sequence[str]) -> str:
    """Return a sentence that lists the column `names`."""
    return f"The columns found are {quote_values(names)}."


def _get_cell(row: Row, index: int) -> str:
    """Return the cell at `index`, or "" if `row` is too short."""
    return row[index] if index < len(row) else ""


def _count_filled_cells(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _list_required_names(request: TableRequest) -> list[str]:
    """Return the measure and label columns, except for the origin labels that stacking adds."""
    labels = (name for name in request.label_columns if normalise_name(name) not in _ORIGIN_LABELS)
    return [*request.measure_columns, *labels]


def _has_only_column_numbers(rows: Sequence[Row], request: TableRequest) -> bool:
    """Return whether every required name is the number of a column of `rows`."""
    numbers = make_numbered_names(max(map(len, rows), default=0))
    return set(map(normalise_name, _list_required_names(request))) <= set(numbers)


def _collect_accepted_names(header_row: Row) -> set[str]:
    """Return every normalised name or number that selects a column under `header_row`."""
    names = get_column_names(header_row)
    return {*map(normalise_name, names), *_list_usable_column_numbers(names)}


def _list_usable_column_numbers(names: Sequence[str]) -> tuple[str, ...]:
    """Return the column numbers, or none if some names are other numbers, such as doses."""
    numbers = make_numbered_names(len(names))
    pairs = zip(names, numbers, strict=True)
    return numbers if all(name == number or not name.isdigit() for name, number in pairs) else ()


def _match_column(name: str, names: Sequence[str]) -> list[int]:
    """Return the indices that `name` selects: exactly, or else normalised, or else by number.

    An exact match takes precedence, so that `n` and `N` can be told apart.
    """
    if indices := [index for index, other in enumerate(names) if other == name.strip()]:
        return indices
    key = normalise_name(name)
    if indices := [index for index, other in enumerate(names) if normalise_name(other) == key]:
        return indices
    return [int(key) - 1] if key in _list_usable_column_numbers(names) else []


def _is_header(rows: Sequence[Row], measure_indices: list[int], request: TableRequest) -> bool:
    """Return whether the first of `rows` can't be data.

    Its measure cells must contain letters, and occur in no later row. If the measures are outcomes,
    a word could be data, so each cell must also be repeated in its row: a duplicate column name is
    a reason to select a column by number.
    """
    first_row, *later_rows = rows
    cells = [_get_cell(first_row, index) for index in measure_indices]
    if not all(any(map(str.isalpha, cell)) for cell in cells):
        return False
    is_repeated = all(first_row.count(cell) > 1 for cell in cells)
    is_distinct = _collect_values(later_rows, measure_indices).isdisjoint(
        map(normalise_name, cells)
    )
    return is_distinct and (is_repeated or not request.has_outcomes)


def _collect_values(rows: Sequence[Row], indices: Sequence[int]) -> set[str]:
    """Return the normalised cells of `rows` in the columns at `indices`."""
    return {normalise_name(row[index]) for row in rows for index in indices if index < len(row)}


def _guess_header_index(rows: Sequence[Row], required_names: Sequence[str]) -> int:
    """Return the index of the row with most `required_names`.

    A tie goes to the first row with about the modal number of non-empty cells.
    """
    required = set(map(normalise_name, required_names))
    filled_counts = [_count_filled_cells(row) for row in rows]
    frequencies = Counter(filter(None, filled_counts))
    modal_count = max(frequencies, key=lambda count: (frequencies[count], count))
    # A header may leave its first column unnamed, while a title usually fills one cell.
    min_count = max(modal_count - 1, min(modal_count, 2))

    def score_row(index: int) -> tuple[int, bool]:
        match_count = len(required & set(map(normalise_name, rows[index])))
        return match_count, filled_counts[index] >= min_count

    return max(range(len(rows)), key=score_row)


def _make_missing_header_fixes(rows: Sequence[Row], request: TableRequest) -> list[Fix]:
    """Return a fix for columns given by number, in a list that is empty if none applies.

    The fix sets `header=False` if `rows[0]` looks like data, and otherwise replaces the numbers
    with the names in that row.
    """
    first_row, *later_rows = rows
    measure_indices = [int(name) - 1 for name in request.measure_columns]
    data_values = {*TRUE_VALUES, *FALSE_VALUES, *_collect_values(later_rows, measure_indices)}
    cells = [normalise_name(_get_cell(first_row, index)) for index in measure_indices]
    if all(cell in data_values or not any(map(str.isalpha, cell)) for cell in cells):
        return [Fix("Read the first row as data", "tally", {"header": False})]
    names = get_column_names(first_row)
    replacements = {
        number: _get_cell(names, int(number) - 1) for number in _list_required_names(request)
    }
    is_usable = all(len(_match_column(name, names)) == 1 for name in replacements.values())
    return _make_rename_fixes(replacements, request) if is_usable else []


def _diagnose_columns(names: Sequence[str], request: TableRequest) -> list[Diagnostic]:
    """Return a diagnostic for each column in `request` that is not exactly one of `names`.

    If `request` is incomplete, the only diagnostic is for the missing options.
    """
    if not request.is_complete:
        message = t"{COLUMN_ROLES_ADVICE} {describe_columns(names)}"
        return [Diagnostic("missing-option", message, values=names)]
    required = _list_required_names(request)
    matches = {
        name: _match_column(name, names)
        for name in (*required, *_find_unresolved_where_columns(names, request))
    }
    used_names = {names[index] for indices in matches.values() for index in indices}
    suggestions = {}
    for name in (name for name, indices in matches.items() if not indices):
        # A condition may test a column that has a role already, but two roles can't share one.
        choices = [other for other in names if other not in used_names or name not in required]
        suggestions[name] = _suggest_column(name, choices)
        if name in required and (closest := suggestions[name]):
            used_names.add(closest)
    # One fix corrects every misspelling, so that applying it once is enough.
    replacements = {
        name: closest
        for name, closest in suggestions.items()
        if closest and names.count(closest) == 1
    }
    rename_fixes = _make_rename_fixes(replacements, request)
    diagnostics = [
        _diagnose_unknown_column(name, closest, rename_fixes if name in replacements else [])
        for name, closest in suggestions.items()
    ]
    if diagnostics:
        diagnostics = append_advice(diagnostics, describe_columns(names))
    for name, indices in matches.items():
        if len(indices) > 1:
            numbers = (
                [str(index + 1) for index in indices] if _list_usable_column_numbers(names) else []
            )
            fixes = [
                fix for number in numbers for fix in _make_rename_fixes({name: number}, request)
            ]
            diagnostics.append(_diagnose_ambiguous_column(name, indices, fixes))
    return diagnostics


def _find_unresolved_where_columns(names: Sequence[str], request: TableRequest) -> list[str]:
    """Return the column of each `where` condition that no split resolves to exactly one column."""
    unresolved = []
    for text in request.where:
        columns = [condition.column for condition in parse_condition_candidates(text)]
        if not any(
            normalise_name(column) in _ORIGIN_LABELS or len(_match_column(column, names)) == 1
            for column in columns
        ):
            unresolved.append(columns[0])
    return unresolved


def _suggest_column(name: str, names: Sequence[str]) -> str | None:
    """Return the one of `names` that `name` probably means, or None.

    Column names such as k and n are too short for `find_closest`, so they also match a name that
    has one more character.
    """
    extensions = (other for other in names if normalise_name(other)[:-1] == normalise_name(name))
    return find_closest(name, names) or next(extensions, None)


def _diagnose_unknown_column(name: str, closest: str | None, fixes: list[Fix]) -> Diagnostic:
    hint = f" Did you mean {quote_value(closest)}?" if closest else ""
    message = f"There is no column {quote_value(name)}.{hint}"
    return Diagnostic("unknown-column", message, fixes=fixes, column=name)


def _diagnose_ambiguous_column(name: str, indices: list[int], fixes: list[Fix]) -> Diagnostic:
    numbers = [index + 1 for index in indices]
    message = (
        f"The name {quote_value(name)} matches more than one column: numbers "
        f"{quote_values(numbers)}. Select the column by its number."
    )
    return Diagnostic("ambiguous-column", message, fixes=fixes, column=name, values=numbers)


def _make_rename_fixes(replacements: Mapping[str, str], request: TableRequest) -> list[Fix]:
    """Return a fix that applies `replacements`, old name to new, in every option that has one.

    The list is empty if no option in `request.column_options` would change.
    """

    def rename_column(option: str, value: str) -> str:
        name = parse_condition_candidates(value)[0].column if option == "where" else value
        return value.replace(name, replacements.get(name, name), 1)

    options: dict[str, object] = {}
    for option, values in request.column_options.items():
        new_values = tuple(rename_column(option, value) for value in values)
        if new_values != values:
            options[option] = new_values[0] if len(new_values) == 1 else new_values
    new_names = join_with_and([quote_value(name) for name in replacements.values()])
    noun = "column" if len(replacements) == 1 else "columns"
    return [Fix(f"Use the {noun} {new_names}", "tally", options)] if options else []
