"""The options of `tally`, declared once and checked before any data is read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from kofn.core.diagnostics import Fix
from kofn.core.errors import InputError
from kofn.core.ignore import parse_ignore
from kofn.core.limits import check_size
from kofn.core.messages import Option, join_messages
from kofn.core.options import OptionSet, declare_option, iterate_options, to_tuple
from kofn.readers.conditions import parse_condition_candidates
from kofn.readers.options import COLUMN_ROLES_ADVICE, FileOptions, TableRequest

type ColumnName = str | int
type ColumnNames = ColumnName | Iterable[ColumnName] | None
type RowMode = Literal["auto", "sum", "replicates"]
type BlankPolicy = Literal["error", "skip", "zero"]
type SimilarLabelPolicy = Literal["auto", "merge", "keep"]
type TotalsPolicy = Literal["auto", "keep"]

MAX_MEASURE_COLUMNS = 1000
"""Columns of counts or outcomes: as many as there may be arms."""

MAX_MATCHED_VALUES = 500
"""Values of `where`, and of `success`. Each is matched by its own query."""

COLUMN_LABEL = "column"
"""The label that names the groups when each has a column of its own."""

_MEASURE_ROLES = ("successes", "percents", "proportions", "outcome", "trials", "failures")
_VALID_LAYOUTS = (
    {"outcome"},
    {"successes", "failures"},
    *({k, n} for k in ("successes", "percents", "proportions") for n in ("trials", "out_of")),
)

COMMON_SECTION = "Columns and rows"
_DESIGN_SECTION = "Trials that belong together"
_SHAPE_SECTION = "Other shapes of table"
_CLEANING_SECTION = "Untidy tables"


@dataclass(frozen=True, kw_only=True)
class ColumnRoles(OptionSet):
    """The options that say what each column holds."""

    successes: tuple[str, ...] = declare_option(
        "columns", COMMON_SECTION, "The column that counts successes, or one for each group."
    )
    trials: tuple[str, ...] = declare_option(
        "columns", COMMON_SECTION, "The column that counts trials."
    )
    outcome: tuple[str, ...] = declare_option(
        "columns",
        COMMON_SECTION,
        "The column with one trial's result in each row (0/1, true/false, yes/no or pass/fail), "
        "or one for each group.",
    )
    success: tuple[str, ...] = declare_option(
        "texts",
        COMMON_SECTION,
        'The outcome that counts as a success, or a cutoff such as ">=100".',
        metavar="VALUE",
    )
    by: tuple[str, ...] = declare_option("columns", COMMON_SECTION, "Group rows by this column.")
    overall: bool = declare_option("flag", COMMON_SECTION, "Make one group of all the rows.")
    failures: tuple[str, ...] = declare_option(
        "columns", _SHAPE_SECTION, "The column that counts failures, in place of trials."
    )
    out_of: int | None = declare_option(
        "count", _SHAPE_SECTION, "The number of trials in every row, in place of a column."
    )
    percents: tuple[str, ...] = declare_option(
        "columns", _SHAPE_SECTION, "A column of percentages, in place of successes."
    )
    proportions: tuple[str, ...] = declare_option(
        "columns", _SHAPE_SECTION, "A column of shares from 0 to 1, in place of successes."
    )
    pool_columns: bool = declare_option(
        "flag", _SHAPE_SECTION, "The repeated columns are replicates of one group."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.by and self.overall:
            raise InputError(
                "conflicting-options",
                t"Give {Option('by')} or {Option('overall')}, not both.",
                fixes=[
                    Fix("Keep the groups", "tally", {"overall": None}),
                    Fix("Make one group", "tally", {"by": None}),
                ],
            )
        self._check_layout()
        self._check_column_counts()
        _check_value_count(self.success, "success")

    @cached_property
    def roles(self) -> frozendict[str, tuple[str, ...]]:
        """The columns of each measure role that is in use, such as "successes" and "trials"."""
        return frozendict(
            (role, names) for role in _MEASURE_ROLES if (names := getattr(self, role))
        )

    @property
    def has_outcomes(self) -> bool:
        """Whether each row is one trial, as opposed to a pair of counts."""
        return bool(self.outcome)

    @property
    def has_shares(self) -> bool:
        """Whether successes are given as percentages or proportions."""
        return bool(self.percents or self.proportions)

    @property
    def is_wide(self) -> bool:
        """Whether each group or replicate has a column of its own."""
        return any(len(names) > 1 for names in self.roles.values())

    @property
    def _layout(self) -> list[str]:
        """The names of the options that supply the successes and the trials."""
        return [*self.roles, *(() if self.out_of is None else ("out_of",))]

    def _check_layout(self) -> None:
        """Raise if the measure options are not all or part of one valid layout."""
        if not any(layout >= set(self._layout) for layout in _VALID_LAYOUTS):
            given = join_messages(" and ", map(Option, self._layout))
            raise InputError(
                "conflicting-options", t"{given} can't be used together. {COLUMN_ROLES_ADVICE}"
            )
        if self.success and not self.has_outcomes:
            raise InputError(
                "missing-option",
                t"{Option('success')} names a value in the {Option('outcome')} column. "
                t"For a column that counts successes, use {Option('successes')}.",
            )
        if self.pool_columns and not self.is_wide:
            raise InputError(
                "missing-option",
                t"{Option('pool_columns')} needs several columns of {Option('successes')} or "
                t"{Option('outcome')}.",
                fixes=[Fix("Count the one column", "tally", {"pool_columns": None})],
            )

    def _check_column_counts(self) -> None:
        """Raise if there are too many measure columns, or if they don't pair up."""
        column_counts = [len(names) for names in self.roles.values()]
        check_size(
            "The tally",
            max(column_counts, default=0),
            MAX_MEASURE_COLUMNS,
            "columns to count",
            advice=t"Give the table a row for each, and name the groups with {Option('by')}.",
        )
        if len(column_counts) == 2 and column_counts[1] not in (1, column_counts[0]):
            numerator, denominator = map(Option, self.roles)
            raise InputError(
                "shape-mismatch",
                t"{denominator} has {column_counts[1]} columns and {numerator} has "
                t"{column_counts[0]}. Give one column of {denominator}, or one for each.",
            )


@dataclass(frozen=True, kw_only=True)
class RowOptions(OptionSet):
    """The options that select rows and clean their cells."""

    where: tuple[str, ...] = declare_option(
        "texts",
        COMMON_SECTION,
        'Keep the rows that meet a condition, such as visit=16 or "dose>=5".',
        metavar="COL=VALUE",
    )
    blank: BlankPolicy = declare_option(
        "choice",
        _CLEANING_SECTION,
        "What a blank outcome, or a blank count beside a filled one, means.",
        default="error",
        choices=get_args(BlankPolicy.__value__),
    )
    fill_down: bool = declare_option(
        "flag", _CLEANING_SECTION, "A blank label takes the one above."
    )
    alike: SimilarLabelPolicy = declare_option(
        "choice",
        _CLEANING_SECTION,
        "What to do with labels like Control and control; auto stops to ask.",
        default="auto",
        choices=get_args(SimilarLabelPolicy.__value__),
    )
    totals: TotalsPolicy = declare_option(
        "choice",
        _CLEANING_SECTION,
        "Rows that look like totals: auto leaves one out at the foot, and stops at others.",
        default="auto",
        choices=get_args(TotalsPolicy.__value__),
    )
    cumulative: str | None = declare_option(
        "column",
        _SHAPE_SECTION,
        "The counts are running totals: keep each group's rows at its last value of this column.",
    )
    distinct: bool = declare_option(
        "flag", _CLEANING_SECTION, "Count identical rows of counts once."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_value_count(self.where, "where")
        for condition in self.where:
            parse_condition_candidates(condition)


@dataclass(frozen=True, kw_only=True)
class SamplingDesign(OptionSet):
    """The options that say which trials are dependent."""

    unit: str | None = declare_option(
        "column",
        _DESIGN_SECTION,
        "Count each value of this column once, as a success if any of its rows is one.",
    )
    cluster: str | None = declare_option(
        "column", _DESIGN_SECTION, "Rows that share a value of this column are one replicate."
    )
    within: tuple[str, ...] = declare_option(
        "columns", _DESIGN_SECTION, "Compare like with like: the column of days, centres or pairs."
    )
    rows: RowMode = declare_option(
        "choice",
        _DESIGN_SECTION,
        "How a group's rows combine: auto widens the group if they disagree, and sum says that "
        "all trials are independent.",
        default="auto",
        choices=get_args(RowMode.__value__),
    )
    ignore: tuple[str, ...] = declare_option(
        "texts",
        _DESIGN_SECTION,
        "Dismiss a statistical check, such as allocation-drift. The report says so.",
        metavar="CODE",
        convert=parse_ignore,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.unit is not None and self.unit == self.cluster:
            raise InputError(
                "conflicting-options",
                t"{Option('unit')} and {Option('cluster')} must be different columns.",
                fixes=[
                    Fix("Count each value once", "tally", {"cluster": None}),
                    Fix("Keep every trial, in clusters", "tally", {"unit": None}),
                ],
                column=self.unit,
            )


@dataclass(frozen=True, kw_only=True)
class TallyOptions(FileOptions, RowOptions, SamplingDesign, ColumnRoles):
    """All the options of `tally`.

    Attributes:
        may_be_compared: Whether to gather the breakdowns that only `compare` checks. A caller
            that knows that it won't compare saves that work.
    """

    may_be_compared: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.distinct and self.has_outcomes:
            raise InputError(
                "conflicting-options",
                t"{Option('distinct')} applies to rows of counts, since different trials often "
                t"have the same {Option('outcome')}. To count each subject once, use "
                t"{Option('unit')}.",
                fixes=[Fix("Count every row", "tally", {"distinct": None})],
            )

    @property
    def has_replicate_columns(self) -> bool:
        """Whether each column of outcomes is a replicate, as no unit or cluster is named."""
        return self.pool_columns and self.has_outcomes and not (self.unit or self.cluster)

    @property
    def combines_rows(self) -> bool:
        """Whether rows are summed, as opposed to each being its own group."""
        return self.names_groups or self.pool_columns or self.has_outcomes

    @property
    def names_groups(self) -> bool:
        """Whether any option says which rows belong together."""
        return bool(self.by or self._label_columns or self.overall)

    @cached_property
    def table_request(self) -> TableRequest:
        """The columns that these options name, by which a reader finds the header and sheet."""
        return TableRequest(
            **{
                option.name: getattr(self, option.name)
                for option, _ in iterate_options(FileOptions)
            },
            measure_columns=tuple(name for names in self.roles.values() for name in names),
            label_columns=(*self._label_columns, *filter(None, [self.cumulative])),
            where=self.where,
            column_options=frozendict(
                (name, tuple(map(str, to_tuple(getattr(self, name)))))
                for name in (*self.roles, "by", "within", "unit", "cluster", "cumulative", "where")
            ),
            is_complete=set(self._layout) in _VALID_LAYOUTS,
            has_outcomes=self.has_outcomes,
            has_units=self.unit is not None,
            combines_rows=self.combines_rows,
            checks_independence=self.rows != "sum",
        )

    @property
    def _label_columns(self) -> tuple[str, ...]:
        """The table's columns that `by`, `within`, `unit` and `cluster` name."""
        adds_label = self.is_wide and not self.pool_columns
        by = (name for name in self.by if not (adds_label and name.lower() == COLUMN_LABEL))
        return (*by, *self.within, *filter(None, (self.unit, self.cluster)))


def to_option_value(values: Sequence[str]) -> str | list[str]:
    """Return `values` as a user would write them: one by itself, and several as a list."""
    return values[0] if len(values) == 1 else list(values)


def _check_value_count(values: Sequence[str], name: str) -> None:
    advice = "Use a cutoff, or a column that marks the rows."
    check_size(t"{Option(name)}", len(values), MAX_MATCHED_VALUES, "values", advice=advice)
