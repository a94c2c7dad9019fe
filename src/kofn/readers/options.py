"""The options for opening a file, and the request that tells a reader which columns to find."""

import copy
from dataclasses import dataclass

from kofn.core.diagnostics import Fix
from kofn.core.errors import InputError
from kofn.core.messages import Message, Option
from kofn.core.options import OptionSet, declare_option
from kofn.readers.conditions import parse_condition_candidates

COLUMN_ROLES_ADVICE = Message(
    t"Name the column of {Option('successes')} with that of {Option('trials')} or "
    t"{Option('failures')}, or else the {Option('outcome')} column if each row is one trial. If "
    t"every row has the same number of trials, give that as {Option('out_of')}."
)

_SECTION = "Sheets and text"


@dataclass(frozen=True, kw_only=True)
class FileOptions(OptionSet):
    """The options of `tally` that say how to open a file."""

    sheet: tuple[str, ...] = declare_option(
        "texts", _SECTION, "The sheet of a workbook, by name or number.", metavar="NAME"
    )
    all_sheets: bool = declare_option(
        "flag", _SECTION, "Stack all the sheets, with the label sheet."
    )
    header: bool = declare_option(
        "flag", _SECTION, "Without a header row, the columns are named 1, 2, ...", default=True
    )
    encoding: str | None = declare_option(
        "text",
        _SECTION,
        "The encoding of text that isn't recognised, such as cp1250.",
        metavar="NAME",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sheet and self.all_sheets:
            raise InputError(
                "conflicting-options",
                t"Give {Option('sheet')} or {Option('all_sheets')}, not both.",
                fixes=[
                    Fix("Read the named sheets", "tally", {"all_sheets": None}),
                    Fix("Read every sheet", "tally", {"sheet": None}),
                ],
            )


@dataclass(frozen=True, kw_only=True)
class TableRequest(FileOptions):
    """The file options, and the columns by which a reader finds the header and picks its types.

    Attributes:
        measure_columns: The columns of counts, shares or outcomes.
        label_columns: The columns that name groups, strata, units and clusters.
        where: The filter conditions, as typed.
        column_options: The values of each option that names columns, `where` included, from which
            a fix for a misspelled name is built. If it is empty, no such fix is offered.
        is_complete: Whether enough columns are named to give counts. The error for too few lists
            the table's columns, so it is raised only after the header is read.
        has_outcomes: Whether the measures are single trials, as opposed to counts.
        has_units: Whether several rows may make one trial.
        combines_rows: Whether rows are summed, as opposed to each being its own group.
        checks_independence: Whether unnamed columns are needed for the checks of independence.
    """

    measure_columns: tuple[str, ...] = ()
    label_columns: tuple[str, ...] = ()
    where: tuple[str, ...] = ()
    column_options: frozendict[str, tuple[str, ...]] = frozendict()
    is_complete: bool = False
    has_outcomes: bool = False
    has_units: bool = False
    combines_rows: bool = False
    checks_independence: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the header must hold."""
        return (*self.measure_columns, *self.label_columns)

    @property
    def where_columns(self) -> tuple[str, ...]:
        """Every column name that `where` could mean, since a name may contain an operator."""
        return tuple(
            condition.column
            for text in self.where
            for condition in parse_condition_candidates(text)
        )

    def copy_without_rename_fixes(self) -> TableRequest:
        """Return a copy for reading the tables after the first of a stack.

        The first table had the requested names, so renaming a column would only move the error.
        """
        return copy.replace(self, column_options=frozendict())
