"""Selection, from a table's first rows, of the columns that the checks of independence examine.

A column is dropped only for a property that doesn't depend on the order of the rows, or where a
table has more candidates than the limits allow.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from kofn.readers import cells
from kofn.readers.column_hints import is_identifier, is_period

SCREENED_ROWS = 5000
"""The number of first rows from which the columns are classified."""

MAX_SCREENED_COLUMNS = 200
"""The number of unused columns, from the left, that are classified."""

# Each fine column adds its own sample of rows; all coarse columns share one.
_MAX_FINE_COLUMNS = 6
_MAX_COARSE_COLUMNS = 12
_MAX_SHORT_TABLE_COLUMNS = 50  # for a table of fewer than `SCREENED_ROWS` rows
_MAX_COARSE_VALUES = 250  # distinct, if they are interleaved
_MAX_SORTED_COARSE_VALUES = 5  # distinct, if they come in runs
_MIN_RECURRING_FRACTION = 0.9  # of the values, in both halves of the sample, to be interleaved
_MIN_CONFINEMENT_Z = 3.0  # a lower score ranks no higher than no evidence

_BOOLEANS = (*cells.TRUE_VALUES, *cells.FALSE_VALUES, "0.0", "1.0")
_NUMBER = r"^[+-]?[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?$"
_FRACTIONAL_NUMBER = r"^[+-]?[0-9]*(\.[0-9]*[1-9][0-9]*|,(0?[1-9]|[1-9][0-9]))$"
# A superset of the dates, months, weeks and Unix times that `aggregation.groups.times` reads.
_POSSIBLE_TIME = (
    r"^(\S+ )?\w+\.?[-/., ]+\w+\.?[-/., ]+[0-9]{1,4}|^[0-9]{4}-W?[0-9]{2}$"
    r"|^[1-3][0-9]{7}([0-9]{2}([0-9]{3}){0,3})?(\.[0-9]+)?$"
)


class ScreenedColumns(NamedTuple):
    """The columns that may reveal dependence between trials.

    Attributes:
        fine: Those that may have few rows for each value, so that a sample must take whole values.
        coarse: Those with so many rows for each value that a sample of rows represents them.
        times: Those that may hold dates or times. They may also be among the others.
        sample: The rows that were screened.
    """

    fine: list[str]
    coarse: list[str]
    times: list[str]
    sample: pl.DataFrame


def screen_columns(
    sample: pl.DataFrame, column_names: Mapping[str, str], arm_columns: Sequence[str]
) -> ScreenedColumns:
    """Classify columns by their values in `sample`. Booleans and fractional numbers are dropped.

    Over the limits, the columns whose values stay within one arm are kept first, then those named
    like identifiers, then those with the most distinct values.

    Args:
        sample: Up to `SCREENED_ROWS` first rows. With fewer, it is the whole table.
        column_names: The user's name for each column of `sample` to classify.
        arm_columns: The columns of `sample` that name the arms.
    """
    is_whole_table = len(sample) < SCREENED_ROWS
    fine, coarse, times = [], [], []
    for column, name in column_names.items():
        texts = sample[column].cast(pl.String).str.strip_chars(cells.WHITESPACE)
        texts = texts.filter(~texts.str.contains(cells.MISSING_MARKER))
        values = texts.unique()
        if is_period(name) or (len(values) and values.str.contains(_POSSIBLE_TIME).all()):
            times.append(column)
        if _is_fractional(values) and not is_identifier(name):
            continue
        is_interleaved = 1 < len(values) <= _MAX_COARSE_VALUES and _is_interleaved(texts)
        if (is_whole_table or is_interleaved) and _is_boolean(values):
            continue
        if is_whole_table:
            if 1 < len(values) < len(texts):
                fine.append(column)
        elif is_interleaved or (len(values) <= _MAX_SORTED_COARSE_VALUES < len(texts)):
            coarse.append(column)
        else:
            fine.append(column)

    def get_priority(column: str) -> tuple[float, bool, int]:
        score = _score_confinement(sample, column, arm_columns)
        return score, is_identifier(column_names[column]), sample[column].n_unique()

    def select_best(columns: list[str], max_count: int) -> list[str]:
        if len(columns) <= max_count:
            return columns
        return sorted(columns, key=get_priority, reverse=True)[:max_count]

    max_fine_count = _MAX_SHORT_TABLE_COLUMNS if is_whole_table else _MAX_FINE_COLUMNS
    return ScreenedColumns(
        select_best(fine, max_fine_count), select_best(coarse, _MAX_COARSE_COLUMNS), times, sample
    )


def _is_boolean(values: pl.Series) -> bool:
    return values.str.to_lowercase().is_in(_BOOLEANS).all()


def _is_fractional(values: pl.Series) -> bool:
    """Return whether `values` are all numbers, and most are not integers."""
    fractional_count = values.str.contains(_FRACTIONAL_NUMBER).sum()
    return 2 * fractional_count > len(values) and values.str.contains(_NUMBER).all()


def _is_interleaved(texts: pl.Series) -> bool:
    """Return whether nearly every distinct value is in both halves of `texts`."""
    first, second = set(texts[: len(texts) // 2].unique()), set(texts[len(texts) // 2 :].unique())
    return len(first & second) >= _MIN_RECURRING_FRACTION * len(first | second)


def _score_confinement(sample: pl.DataFrame, column: str, arm_columns: Sequence[str]) -> float:
    """Return the z-score of the repeats of a value that are in its first arm, or 0 if it is low."""
    if not arm_columns:
        return 0.0
    rows = sample.select(value=column, arm=pl.struct(arm_columns).hash())
    probability = float(((rows["arm"].unique_counts() / len(rows)) ** 2).sum())
    rows = rows.drop_nulls("value").with_columns(first_arm=pl.first("arm").over("value"))
    repeats = rows.filter(~pl.col("value").is_first_distinct())
    expected = len(repeats) * probability
    variance = expected * (1 - probability)
    excess = float((repeats["arm"] == repeats["first_arm"]).sum()) - expected
    z_score = excess / math.sqrt(variance) if variance > 0 else 0.0
    return z_score if z_score >= _MIN_CONFINEMENT_Z else 0.0
