"""The base class that converts rows of counts, shares or outcomes to one summable form."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import narwhals as nw
import polars as pl

from kofn.aggregation import dates
from kofn.aggregation.locations import get_column_names
from kofn.aggregation.options import COLUMN_LABEL, TallyOptions
from kofn.aggregation.rows.filters import ColumnValue, has_rows, make_exclusion_fix, preview_fix
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.messages import Option, join_messages, quote_value
from kofn.readers import cells
from kofn.readers.column_hints import is_identifier, is_period
from kofn.readers.column_screening import (
    MAX_SCREENED_COLUMNS,
    SCREENED_ROWS,
    ScreenedColumns,
    screen_columns,
)
from kofn.readers.header import describe_columns, find_column_index, normalise_name, require_columns
from kofn.readers.source import LazyFrame, Source, get_internal_name

type Measure = dict[str, str]
"""The columns that give one pair of successes and trials, by role, such as "successes"."""

MEASURE_INDEX = "measure_index"
"""The column that holds the index in `RowReader.measures` that a row was read from."""

MAX_SCANNED_LABELS = 12
"""The most label columns that are searched for signs of a summary row, to bound the time."""

_MAX_PATTERN_COLUMNS = 8  # with more, few rows share a pattern, and numbering rows is cheaper


class RowStatus(IntEnum):
    """The validity of a row. The order matters: `blank` selects the last status that counts."""

    VALID = 0
    PARTLY_BLANK = 1
    BLANK = 2
    FAULTY = 3


class Fault(NamedTuple):
    """The error for a faulty cell with its `ROW`, or for a whole column with None."""

    row_id: int | None
    diagnostic: Diagnostic


class ScannedLabels(NamedTuple):
    """The label columns that are searched for signs of a summary row.

    Attributes:
        titles: Those that name a row.
        remarks: The others, in which "total" may mean something else, such as a total loss.
    """

    titles: list[str]
    remarks: list[str]


def build_case_expression(*cases: tuple[nw.Expr, IntEnum], default: IntEnum) -> nw.Expr:
    """Return the value of the first of `cases` whose condition is true, or else `default`."""
    result = nw.lit(default.value)
    for condition, value in reversed(cases):
        result = nw.when(condition).then(nw.lit(value.value)).otherwise(result)
    return result


class RowReader(ABC):
    """Converts the cells of a source to successes and trials. Columns go by internal name.

    Attributes:
        source: The table, whose frame holds the rows that are currently selected.
        column_names: The user's name for each column, added ones included.
        measures: One `Measure`, or one for each group or replicate of a wide table.
        measure_columns: The distinct columns in `measures`.
        by: The columns to group by. `within`, `unit` and `cluster` likewise follow `options`.
        key_columns: The source's own columns among `by`, `within`, `unit` and `cluster`.
        labels: The columns that are kept with a row that is its own group.
        leading_labels: The labels before the first measure column, which name a row. Later ones
            hold remarks.
        measure_label: The added column that names each of `measures`, if they are groups.
        row_id_column: The added column that identifies a source row, if its outcomes are matched.
    """

    review_columns: tuple[str, ...] = ()
    """Columns of `read_rows` that the first pass must group by, for `review_sums` to use."""

    def __init__(self, source: Source, options: TallyOptions) -> None:
        self.source, self.options = source, options
        # Cached, because building the query takes longer than reading a small sheet.
        self._cached_rows: LazyFrame | None = None
        self._unfiltered_frame = source.frame
        self.schema = source.frame.collect_schema()
        self.column_names = get_column_names(source)
        self.measures = self._resolve_measures()
        self.measure_columns = list(
            dict.fromkeys(column for measure in self.measures for column in measure.values())
        )
        columns = list(self.column_names)
        self.labels = [
            column
            for column in columns
            if column not in self.measure_columns and cells.is_scalar(self.schema[column])
        ]
        first_measure_index = min(map(columns.index, self.measure_columns))
        self.leading_labels = [
            column for column in columns[:first_measure_index] if column in self.labels
        ]

        has_group_per_measure = options.is_wide and not options.pool_columns
        self.measure_label = get_internal_name(len(source.names)) if has_group_per_measure else None
        self.row_id_column = "row_id" if has_group_per_measure and options.has_outcomes else None
        self.by = list(dict.fromkeys(map(self.resolve_group_column, options.by)))
        self.within = list(dict.fromkeys(map(self.resolve_column, options.within)))
        self.unit = None if options.unit is None else self.resolve_column(options.unit)
        self.cluster = None if options.cluster is None else self.resolve_column(options.cluster)
        keys = dict.fromkeys([*self.by, *self.within, self.unit, self.cluster])
        self.key_columns = [column for column in keys if column and column != self.measure_label]
        if self.measure_label:
            self.column_names[self.measure_label] = COLUMN_LABEL
            self.labels.append(self.measure_label)
            self.by = list(dict.fromkeys([*self.by, self.measure_label]))
        if options.has_outcomes:
            self.labels = self.by

    @cached_property
    def screened_columns(self) -> ScreenedColumns:
        """The columns with no role that the checks of independence examine, by their first rows.

        There are none under `rows="sum"`, which skips those checks, or if no rows are combined.
        """
        names = {
            column: name
            for column, name in self.column_names.items()
            if column in self.schema and cells.is_scalar(self.schema[column])
            if not self.has_role(column)
        }
        if not names or self.options.rows == "sum" or not self.options.combines_rows:
            return ScreenedColumns([], [], [], pl.DataFrame())
        names = dict(list(names.items())[:MAX_SCREENED_COLUMNS])
        arm_columns = [column for column in self.by if column in self.schema]
        head = self._unfiltered_frame.select(*names, *arm_columns).head(SCREENED_ROWS)
        return screen_columns(self.source.collect(head), names, arm_columns)

    @cached_property
    def identifier_columns(self) -> list[str]:
        """The columns that may identify subjects or strata. Under `cluster`, that one alone."""
        if self.cluster:
            is_checked = self.options.rows != "sum" and not self.has_role(self.cluster)
            return [self.cluster] if is_checked else []
        fine, coarse, times, sample = self.screened_columns
        columns = []
        for column in (*fine, *coarse):
            name = self.column_names[column]
            is_time = column in times and (is_period(name) or dates.holds_dates(sample[column]))
            # Without arms, a column needs such a name, or else to be fine enough for second rows.
            if is_identifier(name) or (not is_time and (self.by or column in fine)):
                columns.append(column)
        return columns

    @property
    def hashed_columns(self) -> list[str]:
        """The `identifier_columns` whose values are sampled whole, by their hash."""
        if self.cluster:
            return self.identifier_columns
        return [name for name in self.identifier_columns if name in self.screened_columns.fine]

    @property
    def scanned_labels(self) -> ScannedLabels:
        """Up to `MAX_SCANNED_LABELS` label columns, those that name a row first."""
        labels = [column for column in self.labels if column != self.measure_label]
        part_labels = list(self.column_names)[: self.source.part_label_count]
        candidates = dict.fromkeys([*self.key_columns, *self.leading_labels])
        titles = [column for column in candidates if column in labels]
        if set(titles) <= set(part_labels):
            titles = labels
        titles = titles[:MAX_SCANNED_LABELS]
        remarks = [column for column in labels if column not in titles]
        return ScannedLabels(titles, remarks[: MAX_SCANNED_LABELS - len(titles)])

    @property
    def pairing_columns(self) -> list[str]:
        """The columns that match up a row's outcomes: the outcomes themselves, or the row's id."""
        if self.row_id_column is None:
            return []
        has_few_measures = len(self.measures) <= _MAX_PATTERN_COLUMNS
        return self.measure_columns if has_few_measures else [self.row_id_column]

    @property
    def numerator_columns(self) -> list[str]:
        """The column of successes, shares or outcomes in each of `measures`."""
        return [next(iter(measure.values())) for measure in self.measures]

    @property
    def measure_names(self) -> list[str]:
        """The user's name for each of `numerator_columns`."""
        return [self.column_names[column] for column in self.numerator_columns]

    @property
    def last_counted_status(self) -> RowStatus:
        """The highest status of a row that is counted."""
        return RowStatus.PARTLY_BLANK if self.options.blank == "zero" else RowStatus.VALID

    def resolve_column(self, name: str) -> str:
        """Return the internal name of the column `name`, or raise if it doesn't hold scalars."""
        column = get_internal_name(find_column_index(name, self.source.names))
        if not cells.is_scalar(self.schema[column]):
            raise InputError(
                "invalid-column-type",
                f"Column {quote_value(self.column_names[column])} has the type "
                f"{self.schema[column]}. Convert it to text or numbers.",
                column=self.column_names[column],
            )
        return column

    def resolve_group_column(self, name: str) -> str:
        """Resolve a value of `by`, which may also name the `measure_label`."""
        is_in_source = COLUMN_LABEL in map(normalise_name, self.source.names)
        if self.measure_label and normalise_name(name) == COLUMN_LABEL and not is_in_source:
            return self.measure_label
        return self.resolve_column(name)

    def has_role(self, column: str) -> bool:
        """Return whether `column` is a measure, or identifies the groups, strata or units."""
        return column in (*self.measure_columns, *self.by, *self.within, self.unit)

    def replace_frame(self, frame: LazyFrame) -> None:
        """Make `frame` the rows of `source`."""
        self.source = replace(self.source, frame=frame)
        self._cached_rows = None

    def read_rows(self, frame: LazyFrame) -> LazyFrame:
        """Return each row of `frame` once for each of `measures`. Equal rows may be combined.

        Returns:
            The labels, `ROW`, `MEASURE_INDEX`, `review_columns` and these columns. `k` and `n` are
            the successes and trials, with a blank as zero; as floats, they hold every allowed
            count exactly and can't overflow. `rows` is the number of rows combined, and `status`
            is a `RowStatus`.
        """
        if frame is not self.source.frame:
            return self._add_measure_label(self._parse_rows(frame))
        if self._cached_rows is None:
            self._cached_rows = self._add_measure_label(self._parse_rows(frame))
        return self._cached_rows

    def read_individual_rows(self, sums: pl.DataFrame) -> LazyFrame:
        """Read all rows like `read_rows`, but uncombined and with their other cells.

        Args:
            sums: The sums of the first pass, which must have no faulty row.
        """
        return self.read_rows(self.source.frame)

    def suggest_exclusion(self, description: str, values: Sequence[ColumnValue]) -> list[Fix]:
        """Return the fix that drops the rows with any of `values`, if it leaves a valid trial."""
        fix = make_exclusion_fix(self.source, self.options, description, values)
        # The frame is filtered already, so the existing conditions only repeat themselves.
        remaining = preview_fix(self.source, self.options, fix)
        if remaining is None:
            return []
        is_counted = nw.col("status") <= self.last_counted_status.value
        counted = self.read_rows(remaining).filter(is_counted, nw.col("n") > 0)
        return [fix] if has_rows(self.source, counted) else []

    def check_blank_rows(self, sums: pl.DataFrame) -> None:  # noqa: B027
        """Raise `InputError` if the rows that would be skipped as blank may be failures."""

    @abstractmethod
    def find_faults(self, sums: pl.DataFrame) -> list[Fault]:
        """Return at least the first fault of each kind in each column, the most important first.

        Args:
            sums: The sums of the first pass, which include some faulty rows.
        """

    @abstractmethod
    def review_sums(self, sums: pl.DataFrame) -> list[Diagnostic]:
        """Return notes on how cells were read, or raise `InputError` if they seem misread.

        Args:
            sums: The sums of the first pass, for the counted rows only.
        """

    @abstractmethod
    def _parse_rows(self, frame: LazyFrame) -> LazyFrame:
        """Return the result of `read_rows`, without the `measure_label`."""

    def _resolve_measures(self) -> list[Measure]:
        """Pair each column of successes, shares or outcomes with its trials or failures."""
        require_columns(self.source.names, self.options.table_request)
        columns_by_role = {
            role: list(map(self.resolve_column, names))
            for role, names in self.options.roles.items()
        }
        numerators, *denominators = columns_by_role.values()
        if len(set(numerators).difference(*denominators)) < len(numerators):
            roles = join_messages(" and ", map(Option, columns_by_role))
            raise InputError(
                "conflicting-options",
                t"{roles} must name different columns. {describe_columns(self.source.names)}",
            )
        return [
            {role: columns[index % len(columns)] for role, columns in columns_by_role.items()}
            for index in range(len(numerators))
        ]

    def _stack_measures(
        self, frame: LazyFrame, columns_by_measure: Sequence[Mapping[str, nw.Expr]]
    ) -> LazyFrame:
        """Repeat each row for each measure, adding `MEASURE_INDEX` and that measure's columns.

        The source is scanned once, however many measures there are.
        """
        added = [
            {MEASURE_INDEX: nw.lit(index), **columns}
            for index, columns in enumerate(columns_by_measure)
        ]
        if len(added) == 1:
            return frame.with_columns(**added[0])
        structs = {f"measure_{index}": nw.struct(**columns) for index, columns in enumerate(added)}
        unused = self._find_unused_columns()  # Polars would copy them for each measure
        kept = [column for column in frame.columns if column not in unused]
        rows = frame.select(*kept, **structs).unpivot(list(structs), index=kept)
        fields = (nw.col("value").struct.field(name).alias(name) for name in added[0])
        return rows.with_columns(fields).drop("variable", "value")

    def _find_unused_columns(self) -> set[str]:
        """Return the source's columns that no step after `_stack_measures` reads."""
        titles, remarks = self.scanned_labels
        used = {*self.by, *self.key_columns, *titles, *remarks}
        used.update(self.measures[0].values(), self.pairing_columns)
        if not self.options.combines_rows:
            used.update(self.labels)
        used.update(self.identifier_columns, self.screened_columns.times)
        return self.column_names.keys() - used

    def _add_measure_label(self, rows: LazyFrame) -> LazyFrame:
        """Add the `measure_label`, if there is one, to `rows` that have `MEASURE_INDEX`."""
        if self.measure_label is None:
            return rows
        names = dict(enumerate(self.measure_names))
        label = nw.col(MEASURE_INDEX).replace_strict(names, default="", return_dtype=nw.String)
        return rows.with_columns(label.alias(self.measure_label))
