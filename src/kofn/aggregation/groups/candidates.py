"""Columns that no option names, but that may reveal dependence between trials.

Identifiers are sampled, so that their breakdowns stay small however long the log is.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import narwhals as nw

from kofn.aggregation.groups.times import TimeColumn
from kofn.aggregation.rows.first_pass import CheckedRows
from kofn.aggregation.rows.sampling import SAMPLED_ROWS
from kofn.readers.backends import add_sample_flags
from kofn.readers.source import ROW, LazyFrame

IN_TRIAL_SAMPLE = "in_trial_sample"
"""The column that flags the rows in the sample of trials."""


class DependenceCandidates(NamedTuple):
    """The columns to break the counts down by.

    Attributes:
        identifiers: The columns that may identify subjects or strata.
        hashed: The `identifiers` that have a sample of their own values.
        periods: For each column of times, its days or longer periods.
        step: Each sample holds one in `step` ids or trials.
    """

    identifiers: list[str]
    hashed: list[str]
    periods: dict[str, nw.Expr]
    step: int

    @property
    def sample_flags(self) -> list[str]:
        """The columns that flag the rows in each sample."""
        return [IN_TRIAL_SAMPLE, *map(get_id_sample_flag, self.hashed)] if self.identifiers else []


def get_sampled_id_column(column: str) -> str:
    """Return the name of the column that holds an id in either sample, and is null elsewhere."""
    return f"{column}_sampled"


def get_id_sample_flag(column: str) -> str:
    """Return the name of the column that flags the rows whose id is in the sample of ids."""
    return f"{column}_in_id_sample"


def get_mixed_id_flag(column: str) -> str:
    """Return the name of the column that flags the units whose rows differ in an id."""
    return f"{column}_mixed"


def get_period_column(column: str) -> str:
    """Return the name of the column that holds the period of a time."""
    return f"{column}_period"


def find_candidates(
    checked: CheckedRows, time_columns: Mapping[str, TimeColumn]
) -> DependenceCandidates:
    """Return the identifiers and times that have no role; none under `rows="sum"`."""
    reader = checked.reader
    if reader.options.rows == "sum":
        return DependenceCandidates([], [], {}, 1)
    # A unit belongs to its earliest period, so its periods must sort chronologically.
    periods = {
        column: time.day if reader.unit is None or time.day_sort_key is None else time.day_sort_key
        for column, time in time_columns.items()
        if not reader.has_role(column)
    }
    step = math.ceil(checked.sums["rows"].sum() / SAMPLED_ROWS)
    return DependenceCandidates(reader.identifier_columns, reader.hashed_columns, periods, step)


def add_period_columns(rows: LazyFrame, candidates: DependenceCandidates) -> LazyFrame:
    """Add the period of each column of times."""
    for column, period in candidates.periods.items():
        rows = rows.with_columns(period.alias(get_period_column(column)))
    return rows


def add_sampled_ids(
    rows: LazyFrame, candidates: DependenceCandidates, unit: str | None
) -> LazyFrame:
    """Add each identifier's sampled id and flag, and `IN_TRIAL_SAMPLE`.

    The sample of ids has all the rows of each, wherever they are in the log. It can miss a few ids
    that hold many rows, which the sample of trials finds. Under `unit`, the trials are the units.
    A column that is not hashed has only the sample of trials.
    """
    if not candidates.identifiers:
        return rows
    hashed_column_by_flag = {get_id_sample_flag(column): column for column in candidates.hashed}
    hashed_column_by_flag[IN_TRIAL_SAMPLE] = unit or ROW
    rows = add_sample_flags(rows, hashed_column_by_flag, candidates.step)
    sampled_ids = []
    for column in candidates.identifiers:
        is_sampled = nw.col(IN_TRIAL_SAMPLE)
        if column in candidates.hashed:
            is_sampled |= nw.col(get_id_sample_flag(column))
        sampled_ids.append(nw.when(is_sampled).then(column).alias(get_sampled_id_column(column)))
    return rows.with_columns(sampled_ids)
