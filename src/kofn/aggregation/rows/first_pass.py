"""The first pass over a table: filter its rows, validate them, and drop a final total."""

from typing import NamedTuple, Self

import narwhals as nw
import polars as pl

from kofn.aggregation.error_collector import ErrorCollector
from kofn.aggregation.options import TallyOptions
from kofn.aggregation.rows import blanks, merged_cells, totals
from kofn.aggregation.rows.counts import CountRowReader
from kofn.aggregation.rows.faults import diagnose_faults
from kofn.aggregation.rows.filters import combine_filters
from kofn.aggregation.rows.labels import (
    SIMILAR_LABEL_FIXES,
    find_similar_labels,
    is_blank_label,
    normalise_labels,
)
from kofn.aggregation.rows.outcomes import OutcomeRowReader
from kofn.aggregation.rows.reader import RowReader
from kofn.aggregation.rows.repeats import drop_repeated_rows
from kofn.aggregation.rows.sampling import FirstPassSampler
from kofn.aggregation.rows.shares import ShareRowReader
from kofn.aggregation.rows.sums import sum_rows
from kofn.aggregation.rows.where import select_rows
from kofn.core.diagnostics import Diagnostic
from kofn.core.errors import InputError
from kofn.core.messages import Private, quote_value, quote_values
from kofn.readers.backends import add_row_ids
from kofn.readers.source import ROW, LazyFrame, Source, get_internal_name

_MIN_IDENTIFIER_COUNT = 1000  # so many labels are ids, among which aB3 and Ab3 occur by chance
_MAX_LISTED_LABELS = 6  # in one message


class CheckedRows(NamedTuple):
    """The validated rows of a table, and the results of the first pass over them.

    Attributes:
        reader: The reader, whose source holds the selected rows.
        rows: The result of `reader.read_rows`.
        sums: The sums of `rows` by raw group label, `status` and `reader.review_columns`.
        notes: How the rows were read.
        replacements: For each column, the label that replaces each of its merged variants.
        sampler: It may hold the rows that a second pass would otherwise read again.
    """

    reader: RowReader
    rows: LazyFrame
    sums: pl.DataFrame
    notes: list[Diagnostic]
    replacements: dict[str, dict[str, str]]
    sampler: FirstPassSampler

    @property
    def is_counted(self) -> nw.Expr:
        """Whether a row of `rows` or `sums` is counted, as opposed to skipped as blank."""
        return nw.col("status") <= self.reader.last_counted_status.value

    @property
    def counted_sums(self) -> pl.DataFrame:
        """The `sums` of the rows that are counted."""
        return self.sums.filter(pl.col("status") <= self.reader.last_counted_status)

    @property
    def has_single_trials(self) -> bool:
        """Whether each row, or else each unit, is one trial."""
        reader = self.reader
        return bool(reader.options.has_outcomes or reader.unit or (self.sums["max_n"] <= 1).all())

    def resolve_similar_labels(self, sums: pl.DataFrame, columns: list[str]) -> Self:
        """Return a copy that applies `alike` to the normalised labels in `columns` of `sums`.

        Raises:
            InputError: Under `alike="auto"`, for each column that has similar labels.
        """
        policy = self.reader.options.alike
        if policy == "keep":
            return self
        notes, replacements, errors = list(self.notes), dict(self.replacements), []
        for column in columns:
            if not (label_sets := find_similar_labels(sums, column)):
                continue
            name = self.reader.column_names[column]
            labels = [label for label_set in label_sets for label in label_set]
            subject = f"These values of {quote_value(name)}"
            listing, values = quote_values(labels, _MAX_LISTED_LABELS), labels[:_MAX_LISTED_LABELS]
            note_subject = Private(subject, f"Some values of {quote_value(name)}")
            note_listing = Private(f": {listing}")
            if policy == "merge":
                message = t"{note_subject} look alike, and were merged{note_listing}."
                notes.append(
                    Diagnostic("similar-labels-merged", message, column=name, values=values)
                )
                replacements[column] = {
                    variant: label for label, *variants in label_sets for variant in variants
                }
            elif sums[column].n_unique() >= _MIN_IDENTIFIER_COUNT:
                message = t"{note_subject} look alike but were kept apart{note_listing}."
                notes.append(Diagnostic("similar-labels-kept", message, column=name, values=values))
            else:
                errors.append(
                    Diagnostic(
                        "similar-labels",
                        f"{subject} differ only in case, width or full stops: {listing}. They may "
                        "be one label, or differ as AA and Aa can.",
                        fixes=SIMILAR_LABEL_FIXES,
                        column=name,
                        values=values,
                    )
                )
        if errors:
            raise InputError.from_diagnostics(errors)
        return self._replace(notes=notes, replacements=replacements)

    def read_counted_rows(self) -> LazyFrame:
        """Return the counted rows individually, with their cells, `ROW`, `k` and `n`."""
        return self.reader.read_individual_rows(self.sums).filter(self.is_counted)

    def canonicalise_labels(self, table: pl.DataFrame) -> pl.DataFrame:
        """Normalise the labels in `table`, and apply `replacements`."""
        labels = [column for column in table.columns if column in self.reader.column_names]
        return normalise_labels(table, labels).with_columns(
            pl.col(column).replace(replacements)
            for column, replacements in self.replacements.items()
            if column in table
        )

    def sort_groups(self, groups: pl.DataFrame) -> pl.DataFrame:
        """Sort `groups` by first appearance or, if rows are unordered, by their labels.

        The measures of a wide table come in the order in which the options name them.
        """
        reader, measure_label = self.reader, self.reader.measure_label
        present = set(groups.columns) - {measure_label}
        columns = dict.fromkeys((*reader.by, *reader.column_names))
        labels = [column for column in columns if column in present]
        keys = [pl.col(ROW)] if reader.source.numbering else list(map(pl.col, labels))
        if measure_label is None or measure_label not in groups:
            return groups.sort(*keys, "n", "k", nulls_last=True)
        if reader.source.numbering and reader.options.combines_rows:
            keys = [pl.min(ROW).over(labels)] if labels else []
        index_by_name = {name: index for index, name in enumerate(reader.measure_names)}
        measure_index = pl.col(measure_label).replace_strict(index_by_name)
        return groups.sort(*keys, measure_index, "n", "k", nulls_last=True)


def check_rows(source: Source, options: TallyOptions) -> CheckedRows:
    """Select the rows of `source` that `options` asks for, and validate them.

    Raises:
        InputError: With every problem that the pass finds: faulty cells in row order, then summary
            rows, merged cells, misread measures and similar labels.
    """
    reader = _create_reader(source, options)
    if options.fill_down:
        reader.replace_frame(merged_cells.fill_labels_down(reader))
    unfiltered_rows = reader.source.frame
    filters, filter_notes = select_rows(reader.source, options)
    if filters:
        reader.replace_frame(unfiltered_rows.filter(combine_filters(filters)))
    filter_notes = [*filter_notes, *drop_repeated_rows(reader)]
    source.check_cell_errors(reader.source.frame, [*reader.measure_columns, *reader.key_columns])
    if options.pool_columns and not (options.names_groups or options.has_outcomes):
        _group_by_row(reader)

    sampler = FirstPassSampler(reader)
    rows, sums = _read_and_sum(reader, sampler.frame)
    # A row that `=` selects is intended, but other conditions may keep a total and drop its terms.
    equalities = [row_filter for row_filter in filters if row_filter.condition.operator == "="]
    context_rows = None
    if len(equalities) < len(filters):
        context_rows = unfiltered_rows.filter(combine_filters(equalities))
    summary_rows = totals.find_summary_rows(reader, sums, context_rows)
    if summary_rows.excluded_row_ids:
        is_kept = ~nw.col(ROW).is_in(summary_rows.excluded_row_ids)
        unfiltered_rows = unfiltered_rows.filter(is_kept)
        reader.replace_frame(reader.source.frame.filter(is_kept))
        rows, sums = _read_and_sum(reader, reader.source.frame)

    errors, faults = ErrorCollector(), diagnose_faults(reader, sums)
    errors.diagnostics += faults
    if summary_rows.error:
        errors.diagnostics.append(summary_rows.error)
    notes = [*source.diagnostics, *filter_notes, *summary_rows.notes]
    notes += blanks.diagnose_blank_measures(reader, sums)
    checked = CheckedRows(reader, rows, sums, notes, {}, sampler)
    counted_sums = normalise_labels(checked.counted_sums, reader.by)
    with errors.capture_errors():
        merged_cells.check_merged_cells(reader, unfiltered_rows, filters, counted_sums)
    if len(counted_sums) and not faults:  # these checks assume that every cell was parsed
        with errors.capture_errors():
            reader.check_blank_rows(sums)
        with errors.capture_errors():
            checked.notes.extend(reader.review_sums(counted_sums))
        checked.notes.extend(blanks.diagnose_blank_labels(reader, counted_sums))
    with errors.capture_errors():
        group_columns = [column for column in reader.by if column in reader.key_columns]
        checked = checked.resolve_similar_labels(counted_sums, group_columns)
    errors.raise_errors()
    return checked


def _create_reader(source: Source, options: TallyOptions) -> RowReader:
    if options.has_outcomes:
        return OutcomeRowReader(source, options)
    return (ShareRowReader if options.has_shares else CountRowReader)(source, options)


def _read_and_sum(reader: RowReader, frame: LazyFrame) -> tuple[LazyFrame, pl.DataFrame]:
    """Return the `rows` and `sums` of `CheckedRows`, reading `frame` once."""
    source = reader.source
    rows = totals.add_summary_flag(reader, reader.read_rows(frame))
    keys = [*reader.by, *reader.review_columns, "status", totals.MAY_BE_SUMMARY]
    if not reader.options.combines_rows:  # each row is a group, so they are all collected now
        columns = dict.fromkeys([*reader.labels, *keys, ROW, "k", "n", "rows"])
        rows = nw.from_native(source.collect(rows.select(*columns)).lazy())
    return rows, source.collect(sum_rows(rows, keys))


def _group_by_row(reader: RowReader) -> None:
    """Set `reader.by` so that each row is a group: its labels and, if they repeat, its number."""
    source = reader.source
    rows = source.frame.filter(merged_cells.has_measure(reader))
    labels = normalise_labels(source.collect(rows.select(ROW, *reader.labels)), reader.labels)
    reader.by = [column for column in reader.labels if not is_blank_label(labels[column]).all()]
    if len(labels) > 1 and (not reader.by or labels.select(reader.by).is_duplicated().any()):
        number_column = get_internal_name(len(reader.column_names))
        reader.replace_frame(add_row_ids(source, number_column))
        reader.column_names[number_column] = "row"
        reader.by.append(number_column)
