"""Translation between the conditions of `where` and expressions that filter rows."""

import copy
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import narwhals as nw

from kofn.aggregation import dates
from kofn.aggregation.error_collector import ErrorCollector
from kofn.aggregation.locations import get_column_names
from kofn.aggregation.options import TallyOptions, to_option_value
from kofn.aggregation.rows import matching
from kofn.core.diagnostics import Fix
from kofn.core.errors import InputError
from kofn.core.messages import Option, quote_value
from kofn.readers import cells
from kofn.readers.conditions import Condition, parse_condition_candidates
from kofn.readers.header import find_column_index
from kofn.readers.source import ROW, LazyFrame, Source, get_internal_name

MAX_EXCLUDED_VALUES = 12
"""The most `!=` conditions that a fix can add and still be readable."""

_MAX_LOOKUP_VALUES = 1000  # distinct cells; up to here, a lookup is faster than parsing each row
_EQUALITY_OPERATORS = ("=", "!=")

type ColumnValue = tuple[str, str]
"""The internal name of a column, and the trimmed text of a cell in it."""


class RowFilter(NamedTuple):
    """One condition of `where`, resolved against a source.

    Attributes:
        text: The condition as given.
        column: The internal name of the column that it tests.
        condition: The parsed `text`.
        predicate: Whether a row meets it, or null if the cell can't be compared.
        spellings: The cells that equal its value, or None for an inequality.
    """

    text: str
    column: str
    condition: Condition
    predicate: nw.Expr
    spellings: matching.Spellings | None = None

    @property
    def is_exclusion(self) -> bool:
        """Whether the operator is `!=`, whose value saved reports omit."""
        return self.condition.operator == "!="


def build_filters(source: Source, options: TallyOptions) -> list[RowFilter]:
    """Return a filter for each distinct condition in `options.where`.

    Raises:
        InputError: With a diagnostic for each condition that can't be evaluated.
    """
    errors = ErrorCollector()
    resolved: dict[str, tuple[str, Condition]] = {}
    values_by_column: dict[str, list[str]] = {}
    for text in options.where:
        with errors.capture_errors():
            column, condition = resolved[text] = _resolve_condition(source, text)
            if condition.operator in _EQUALITY_OPERATORS:
                values_by_column.setdefault(column, []).append(condition.value)
    prefiltered = {
        column: matching.prefilter_cells(source, column, values)
        for column, values in values_by_column.items()
    }
    filters = []
    for text, (column, condition) in resolved.items():
        with errors.capture_errors():
            if condition.operator in _EQUALITY_OPERATORS:
                spellings = matching.find_spellings(prefiltered[column], column, condition.value)
                matches = spellings.select_matches(options.alike)
                is_match = cells.is_one_of(cells.to_raw_text(nw.col(column)), matches)
                predicate = is_match if condition.operator == "=" else ~is_match
            else:
                spellings, predicate = None, _build_inequality(source, column, condition)
            filters.append(RowFilter(text, column, condition, predicate, spellings))
    errors.raise_errors()
    return filters


def combine_filters(filters: Iterable[RowFilter]) -> nw.Expr:
    """Return whether `filters` keep each row. A null predicate drops it."""
    clauses = (
        nw.any_horizontal(*(row_filter.predicate for row_filter in clause), ignore_nulls=False)
        for clause in group_into_clauses(filters)
    )
    always_true = nw.col(ROW) >= 0  # gives the expression a column when there are no filters
    return nw.all_horizontal(always_true, *clauses, ignore_nulls=False).fill_null(False)


def group_into_clauses(filters: Iterable[RowFilter]) -> Iterable[list[RowFilter]]:
    """Group `filters` into disjunctions: all the `=` on one column, or any other filter alone."""
    clauses: dict[str | int, list[RowFilter]] = {}
    for index, row_filter in enumerate(filters):
        key = row_filter.column if row_filter.condition.operator == "=" else index
        clauses.setdefault(key, []).append(row_filter)
    return clauses.values()


def has_rows(source: Source, query: LazyFrame) -> bool:
    """Return whether `query` gives at least one row."""
    return not source.collect(query.select(ROW).head(1)).is_empty()


def preview_fix(source: Source, options: TallyOptions, fix: Fix) -> LazyFrame | None:
    """Return the rows of `source` that `where` keeps after `fix`, or None if it is then invalid."""
    try:
        filters = build_filters(source, copy.replace(options, **fix.options))
    except InputError:
        return None
    return source.frame.filter(combine_filters(filters))


def make_exclusion_fix(
    source: Source, options: TallyOptions, description: str, values: Iterable[ColumnValue]
) -> Fix:
    """Create the fix that adds a `!=` condition for each of `values` to `options.where`.

    The caller must check that it leaves some rows.
    """
    added = [f"{_get_column_reference(source, column)}!={value}" for column, value in values]
    conditions = list(dict.fromkeys([*options.where, *added]))
    return Fix(description, "tally", {"where": to_option_value(conditions)})


def _get_column_reference(source: Source, column: str) -> str:
    """Return the name of `column`, or its number if the name is repeated or unprintable."""
    index = list(get_column_names(source)).index(column)
    name = source.names[index]
    with suppress(InputError):
        if name.isprintable() and find_column_index(name, source.names) == index:
            return name
    return str(index + 1 - source.part_label_count)


def _resolve_condition(source: Source, text: str) -> tuple[str, Condition]:
    """Parse `text`, and return the internal name of its column with the condition."""
    column, condition = _choose_candidate(parse_condition_candidates(text), source.names)
    dtype = source.frame.collect_schema()[column]
    column_name = get_column_names(source)[column]
    if not cells.is_scalar(dtype):
        raise InputError(
            "invalid-column-type",
            t"{Option('where', text)} can't be evaluated on a column of the type {dtype}.",
            column=column_name,
        )
    if not (condition.operator in _EQUALITY_OPERATORS or matching.is_inequality(condition)):
        raise InputError(
            "invalid-condition",
            t"In {Option('where', text)}, {condition.operator} needs a number or a date like "
            t"2024-03-31, not {quote_value(condition.value)}. For text, use = or !=.",
            column=column_name,
            values=[text],
        )
    return column, condition


def _choose_candidate(candidates: list[Condition], names: Sequence[str]) -> tuple[str, Condition]:
    """Return the internal column name and the candidate that names the longest of `names`."""
    shortest, *others = candidates
    for candidate in reversed(others):
        with suppress(InputError):
            return get_internal_name(find_column_index(candidate.column, names)), candidate
    return get_internal_name(find_column_index(shortest.column, names)), shortest


def _build_inequality(source: Source, column: str, condition: Condition) -> nw.Expr:
    """Return the predicate of an inequality, as a lookup if the column has few distinct texts."""
    cell = nw.col(column)
    if source.frame.collect_schema()[column] != nw.String:
        return matching.evaluate_inequality(source, column, condition)
    distinct = source.collect(source.frame.select(cell).unique().head(_MAX_LOOKUP_VALUES + 1))
    if len(distinct) > _MAX_LOOKUP_VALUES:
        return matching.evaluate_inequality(source, column, condition)
    distinct_source = replace(source, frame=nw.from_native(distinct.lazy()))
    # The decimal mark depends on the column's first cells, while dates need only distinct ones.
    format_source = distinct_source if dates.is_iso_date(condition.value) else source
    predicate = matching.evaluate_inequality(format_source, column, condition)
    text = cells.to_raw_text(cell)
    results = source.collect(distinct_source.frame.select(text, result=predicate))
    passing = results.filter(result=True)[column].to_list()
    failing = results.filter(result=False)[column].to_list()
    return nw.when(cells.is_one_of(text, passing + failing)).then(cells.is_one_of(text, passing))
