"""Validation of the conditions of `where` against the data, and notes on their effect."""

from collections.abc import Iterable
from typing import NamedTuple

import narwhals as nw

from kofn.aggregation.error_collector import MAX_DIAGNOSTICS, ErrorCollector
from kofn.aggregation.locations import add_cell_location, get_column_names
from kofn.aggregation.options import TallyOptions, to_option_value
from kofn.aggregation.rows.filters import (
    MAX_EXCLUDED_VALUES,
    RowFilter,
    build_filters,
    combine_filters,
    group_into_clauses,
    has_rows,
    make_exclusion_fix,
    preview_fix,
)
from kofn.aggregation.rows.labels import SIMILAR_LABEL_FIXES
from kofn.aggregation.rows.matching import COMPARISON_RULE, diagnose_variants
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.messages import (
    Message,
    Option,
    Private,
    find_closest,
    quote_value,
    quote_values,
    suggest_closest,
)
from kofn.core.text import join_with_and, pluralise
from kofn.readers import cells
from kofn.readers.source import ROW, Source

_MAX_LISTED_VALUES = 12  # of a column, in one message
_MAX_SEARCHED_VALUES = 1000  # of a column, for one close to a mistyped value


class RowSelection(NamedTuple):
    """The validated filters of `where`, and notes on the rows that they drop."""

    filters: list[RowFilter]
    notes: list[Diagnostic]


def select_rows(source: Source, options: TallyOptions) -> RowSelection:
    """Build the filters of `options.where`, and check them against `source`.

    Raises:
        InputError: If a condition is invalid or ambiguous, an `=` matches no cell, a cell can't be
            compared, or no row meets all the conditions.
    """
    if not options.where:
        return RowSelection([], [])
    filters = build_filters(source, options)
    errors = ErrorCollector()
    errors.diagnostics += _diagnose_unmatched_values(source, options, filters, "=")
    errors.diagnostics += _diagnose_ambiguous_values(source, options, filters)
    notes = _diagnose_unmatched_values(source, options, filters, "!=")
    for row_filter in filters:
        if row_filter.spellings is None:
            with errors.capture_errors():
                notes += _check_cells_comparable(source, options, row_filter, filters)
    errors.raise_errors()
    if not has_rows(source, source.frame.filter(combine_filters(filters))):
        raise InputError(
            "no-matching-rows",
            t"No row meets {Option('where', to_option_value(options.where))}. All conditions must "
            t"hold together, except that several = on one column are alternatives.",
            values=options.where,
        )
    return RowSelection(filters, [_describe_filters(source, filters), *notes])


def _describe_filters(source: Source, filters: list[RowFilter]) -> Diagnostic:
    """Return the note that records the conditions.

    A saved report has a column and a row count in place of the values that `!=` excludes. The
    note's `values` are the conditions, each a `Message` that is redacted in the same way.
    """
    names = get_column_names(source)
    selections = [row_filter for row_filter in filters if not row_filter.is_exclusion]
    row_counts = {
        column: pluralise(row_count, "row")
        for column, row_count in _count_excluded_rows(source, filters).items()
    }
    public_sentences = [_format_conditions(selections)] if selections else []
    if row_counts:
        exclusions = [
            f"{row_count} by the value of {quote_value(names[column])}"
            for column, row_count in row_counts.items()
        ]
        public_sentences.append(f"Left out {join_with_and(exclusions)}.")
    conditions = [
        Private(row_filter.text, f"{names[row_filter.column]}!=<{row_counts[row_filter.column]}>")
        if row_filter.is_exclusion
        else row_filter.text
        for row_filter in filters
    ]
    return Diagnostic(
        "rows-filtered",
        Message(Private(_format_conditions(filters), " ".join(public_sentences))),
        values=map(Message, conditions),
    )


def _format_conditions(filters: list[RowFilter]) -> str:
    clauses = (
        " or ".join(quote_value("".join(row_filter.condition)) for row_filter in clause)
        for clause in group_into_clauses(filters)
    )
    return f"Only rows with {', and with '.join(clauses)} were counted."


def _count_excluded_rows(source: Source, filters: list[RowFilter]) -> dict[str, int]:
    """Count the rows that `!=` drops, by column, among those that no other operator rejects."""
    exclusions: dict[str, list[RowFilter]] = {}
    selections = []
    for row_filter in filters:
        if row_filter.is_exclusion:
            exclusions.setdefault(row_filter.column, []).append(row_filter)
        else:
            selections.append(row_filter._replace(predicate=row_filter.predicate.fill_null(True)))
    if not exclusions:
        return {}
    is_excluded = {
        column: (~combine_filters(column_filters)).cast(nw.Int64)
        for column, column_filters in exclusions.items()
    }
    rows = source.frame.filter(combine_filters(selections)).select(**is_excluded)
    sums = source.collect(rows.select(nw.all().sum()))
    return {column: int(sums[column].item()) for column in exclusions}


def _select_viable_fixes(source: Source, options: TallyOptions, fixes: Iterable[Fix]) -> list[Fix]:
    """Return the `fixes` after which `where` is valid and keeps some row."""
    return [
        fix
        for fix in fixes
        if (rows := preview_fix(source, options, fix)) is not None and has_rows(source, rows)
    ]


def _diagnose_unmatched_values(
    source: Source, options: TallyOptions, filters: list[RowFilter], operator: str
) -> list[Diagnostic]:
    """Diagnose each filter with `operator` that matches no cell: an error for =, a note for !=."""
    unmatched = [
        row_filter
        for row_filter in filters
        if row_filter.condition.operator == operator
        if row_filter.spellings and not row_filter.spellings.matches
    ]
    diagnostics = []
    for text, column, condition, _, _ in unmatched[: MAX_DIAGNOSTICS if operator == "=" else None]:
        values = source.list_distinct_values(column, _MAX_SEARCHED_VALUES)
        listing = quote_values(values[:_MAX_LISTED_VALUES]) or "none"
        if len(values) > _MAX_LISTED_VALUES:
            listing += " and more"
        message = (
            f"No row has {quote_value(condition.value)} in column {quote_value(condition.column)}."
            f"{suggest_closest(condition.value, values)} Its values are {listing}."
        )
        fixes = []
        # Several absent values suggest a list of ids, whose close matches are other ids.
        if len(unmatched) == 1 and (closest := find_closest(condition.value, values)):
            corrected = f"{condition.column}{operator}{closest}"
            conditions = [corrected if other == text else other for other in options.where]
            fix = Fix(
                f"Use {quote_value(closest)}", "tally", {"where": to_option_value(conditions)}
            )
            fixes = _select_viable_fixes(source, options, [fix])
        column_name, absent = get_column_names(source)[column], [condition.value]
        if operator == "=":
            diagnostic = Diagnostic(
                "unmatched-value",
                t"{Option('where', text)} matches nothing. {message}",
                fixes=fixes,
                column=column_name,
                values=absent,
            )
        else:
            public_message = f"A condition on {quote_value(column_name)} left out nothing."
            diagnostic = Diagnostic(
                "unused-condition",
                Message(
                    Private(f"{quote_value(text)} left out nothing. {message}", public_message)
                ),
                fixes=fixes,
                column=column_name,
                values=absent,
            )
        diagnostics.append(diagnostic)
    return diagnostics


def _diagnose_ambiguous_values(
    source: Source, options: TallyOptions, filters: list[RowFilter]
) -> list[Diagnostic]:
    """Return an error for each filter whose value has similar labels that `alike` must settle."""
    values_by_test: dict[tuple[str, str], set[str]] = {}
    for _, column, condition, _, _ in filters:
        values_by_test.setdefault((column, condition.operator), set()).add(condition.value)
    ambiguous = []
    for _, column, condition, _, spellings in filters:
        given_values = values_by_test[column, condition.operator]
        if spellings and (
            variants := spellings.list_ambiguous_variants(options.alike, given_values)
        ):
            ambiguous.append((condition.value, variants, get_column_names(source)[column]))
    if not ambiguous:
        return []
    fixes = _select_viable_fixes(source, options, SIMILAR_LABEL_FIXES)
    return [diagnose_variants(value, variants, name, fixes) for value, variants, name in ambiguous]


def _check_cells_comparable(
    source: Source, options: TallyOptions, inequality: RowFilter, filters: list[RowFilter]
) -> list[Diagnostic]:
    """Raise `InputError` if `inequality` can't be evaluated on a cell that is not blank.

    Rows that another of `filters` drops are exempt.

    Returns:
        A note on the rows that are dropped because the cell is blank, if there are any.
    """
    other_filters = [
        row_filter._replace(predicate=row_filter.predicate.fill_null(True))
        for row_filter in filters
        if row_filter is not inequality
    ]
    rows = source.frame.filter(combine_filters(other_filters), inequality.predicate.is_null())
    texts = rows.select(ROW, value=cells.to_trimmed_text(nw.col(inequality.column)))
    is_blank = cells.is_blank(nw.col("value"))
    counts = source.collect(
        texts.with_columns(is_blank=is_blank).group_by("is_blank").agg(nw.len())
    )
    if counts["is_blank"].all():
        return [
            Diagnostic(
                "blank-rows-filtered",
                f"Left out {pluralise(row_count, 'row')} in which "
                f"{quote_value(inequality.condition.column)} is blank.",
                column=get_column_names(source)[inequality.column],
                values=[row_count],
            )
            for row_count in counts["len"]
        ]
    distinct = texts.filter(~is_blank).group_by("value").agg(nw.col(ROW).min())
    examples = source.collect(distinct.sort(ROW, "value").head(MAX_EXCLUDED_VALUES + 1))
    values = examples["value"].to_list()
    fixes = []
    if len(values) <= MAX_EXCLUDED_VALUES:
        excluded = [(inequality.column, value) for value in values]
        fix = make_exclusion_fix(source, options, "Leave out such rows", excluded)
        fixes = _select_viable_fixes(source, options, [fix])
    diagnostic = Diagnostic(
        "incomparable-value",
        t"It can't be compared with {Option('where', inequality.text)}. {COMPARISON_RULE}",
        fixes=fixes,
        values=values[:MAX_EXCLUDED_VALUES],
    )
    raise InputError.from_diagnostics(
        [add_cell_location(diagnostic, source, examples[ROW][0], inequality.column, values[0])]
    )
