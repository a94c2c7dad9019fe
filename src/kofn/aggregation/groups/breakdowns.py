"""Each group's counts broken down by a further column, for the checks of independence.

A breakdown is a table with the columns `row` (the group's index), `value` (the further column's
value, numbered from 0), `k`, `n` and `rows`.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import narwhals as nw
import polars as pl

from kofn.aggregation.groups.candidates import (
    IN_TRIAL_SAMPLE,
    DependenceCandidates,
    get_id_sample_flag,
    get_mixed_id_flag,
    get_period_column,
    get_sampled_id_column,
)
from kofn.aggregation.rows.first_pass import CheckedRows
from kofn.aggregation.rows.sampling import SAMPLED_ROWS
from kofn.aggregation.rows.sums import aggregate_by
from kofn.readers import cells
from kofn.readers.source import LazyFrame

# Of trials. A date that more of them lack, such as a purchase's, depends on the outcome.
_MAX_UNDATED_FRACTION = 0.01
# Of units. An id that varies within more of them doesn't group units.
_MAX_MIXED_FRACTION = 0.1
# Of one outcome's trials, and of a value's own, for that value to encode the outcome.
_MIN_OUTCOME_PURITY = 0.99
# Fewer successes than this may all be in one stratum by chance.
_MIN_RECORDED_OUTCOMES = 20
_MAX_STRATUM_COLUMNS = 6
# Of all trials. A value that is so common is not one subject.
_MIN_COMMON_FRACTION = 0.25


class IdentifierSamples(NamedTuple):
    """An identifier's breakdown in a sample of its values, and in a sample of trials.

    Attributes:
        by_value: The sample of values, or None if the column has none.
        by_trial: The sample of trials, or None if `by_value` holds every row.
        step: Each sample holds one in `step`.
        is_numeric: Whether the values are numbers, which are then ranked in numeric order.
        present_fraction: The fraction of the trials whose value is not missing.
    """

    by_value: pl.DataFrame | None
    by_trial: pl.DataFrame | None
    step: int
    is_numeric: bool
    present_fraction: float


class Breakdowns(NamedTuple):
    """The breakdowns of a table.

    Attributes:
        identifiers: For each identifier, by the user's column name.
        periods: For each column of times, likewise.
        strata: For rows of counts, by each candidate stratum column, and by all of them together.
        matched: For several columns of outcomes, the breakdown by each row's pattern of outcomes.
    """

    identifiers: Mapping[str, IdentifierSamples]
    periods: Mapping[str, pl.DataFrame]
    strata: Mapping[tuple[str, ...], pl.DataFrame]
    matched: pl.DataFrame | None


NO_BREAKDOWNS = Breakdowns(frozendict(), frozendict(), frozendict(), None)


def break_down_by_periods(
    checked: CheckedRows, trials: LazyFrame, candidates: DependenceCandidates, groups: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    """Return `Breakdowns.periods`, from one pass over `trials`.

    Args:
        checked: The result of the first pass.
        trials: The counted rows or units, with the columns of `add_period_columns`.
        candidates: The columns to break down by. Those that prove uninformative are omitted.
        groups: The canonical labels of each group, in their final order.
    """
    reader, keys = checked.reader, list(map(get_period_column, candidates.periods))
    if len(keys) > 1:  # stacked, since nearly every row may have its own combination of dates
        kept = [*reader.by, *reader.within, "k", "n"]
        texts = trials.select(*kept, nw.col(keys).cast(nw.String))
        stacked = texts.unpivot(keys, index=kept, variable_name="key", value_name="period")
        sums = _sum_by_group_and_keys(checked, stacked, groups, ["key", "period"])
        tables = [sums.filter(key=key).rename({"period": key}) for key in keys]
    else:
        tables = [_sum_by_group_and_keys(checked, trials, groups, keys) for _ in keys]
    return {
        reader.column_names[column]: _to_breakdown(table, [key])
        for column, key, table in zip(candidates.periods, keys, tables, strict=True)
        if _count_trials(_drop_missing(table, key))
        >= (1 - _MAX_UNDATED_FRACTION) * _count_trials(table)
    }


def break_down_by_identifiers(
    checked: CheckedRows, trials: LazyFrame, candidates: DependenceCandidates, groups: pl.DataFrame
) -> dict[str, IdentifierSamples]:
    """Return `Breakdowns.identifiers`, from one pass over the sampled rows of `trials`.

    The arguments are those of `break_down_by_periods`, with the columns of `add_sampled_ids`.
    """
    if not candidates.identifiers:
        return {}
    reader, flags = checked.reader, candidates.sample_flags
    keys = [*flags, *map(get_sampled_id_column, candidates.identifiers)]
    if reader.unit:
        keys += map(get_mixed_id_flag, candidates.identifiers)
    trials = trials.filter(nw.any_horizontal(*flags, ignore_nulls=True))
    row_count_keys = []
    if not checked.has_single_trials:  # rows of counts are combined only if they are equal
        row_count_keys = ["k_of_row", "n_of_row"]
        trials = trials.with_columns(k_of_row=nw.col("k"), n_of_row=nw.col("n"))
    sums = _sum_by_group_and_keys(checked, trials, groups, keys + row_count_keys)
    samples = {
        reader.column_names[column]: _extract_samples(
            checked, sums, column, candidates, row_count_keys
        )
        for column in candidates.identifiers
    }
    return {name: sample for name, sample in samples.items() if sample is not None}


def break_down_by_strata(
    checked: CheckedRows, trials: LazyFrame, columns: Sequence[str], groups: pl.DataFrame
) -> dict[tuple[str, ...], pl.DataFrame]:
    """Return `Breakdowns.strata` for the candidate `columns`, unless the table is long."""
    columns = [column for column in columns if column in trials.columns][:_MAX_STRATUM_COLUMNS]
    if not columns or checked.sums["rows"].sum() > SAMPLED_ROWS:
        return {}
    sums = _sum_by_group_and_keys(checked, trials, groups, columns)
    return {
        tuple(checked.reader.column_names[key] for key in keys): _to_breakdown(sums, keys)
        for keys in (*([column] for column in columns), columns)
    }


def _extract_samples(
    checked: CheckedRows,
    sums: pl.DataFrame,
    column: str,
    candidates: DependenceCandidates,
    row_count_keys: list[str],
) -> IdentifierSamples | None:
    """Return one identifier's samples from the `sums` of all, or None if it can't be a subject."""
    sampled_id, step = get_sampled_id_column(column), candidates.step
    if not _has_repeated_values(sums, sampled_id):
        return None
    value_flag = get_id_sample_flag(column) if column in candidates.hashed else None
    keys = dict.fromkeys(
        [sampled_id, IN_TRIAL_SAMPLE, value_flag or IN_TRIAL_SAMPLE, *row_count_keys]
    )
    if checked.reader.unit:
        keys[get_mixed_id_flag(column)] = None
    present = sums.select("row", "k", "n", "rows", *keys).drop_nulls(sampled_id)
    present = _drop_missing(present.group_by("row", *keys).sum(), sampled_id)
    if checked.reader.unit and _varies_within_units(present, column):
        return None
    trial_sample = present.filter(IN_TRIAL_SAMPLE)
    if trial_sample.is_empty() or _is_boolean(trial_sample, sampled_id):
        return None
    if _records_outcome(trial_sample, sampled_id):
        return None
    present, is_numeric = _parse_numbers(present, sampled_id)

    def break_down(flag: str) -> pl.DataFrame | None:
        rows = present.filter(flag)
        return _to_breakdown(rows, [sampled_id], row_count_keys) if len(rows) else None

    present_fraction = _count_trials(trial_sample) / float(
        sums["n"].filter(sums[IN_TRIAL_SAMPLE]).sum()
    )
    if step == 1:
        return IdentifierSamples(break_down(IN_TRIAL_SAMPLE), None, 1, is_numeric, present_fraction)
    by_value = break_down(value_flag) if value_flag else None
    return IdentifierSamples(
        by_value, break_down(IN_TRIAL_SAMPLE), step, is_numeric, present_fraction
    )


def _parse_numbers(sums: pl.DataFrame, column: str) -> tuple[pl.DataFrame, bool]:
    """Return `sums` with `column` as numbers if it holds distinct ones, and whether it does."""
    values = sums[column]
    if values.dtype != pl.String:
        return sums, values.dtype.is_numeric()
    numbers = values.cast(pl.Float64, strict=False)
    if numbers.has_nulls() or numbers.n_unique() < values.n_unique():
        return sums, False
    return sums.with_columns(numbers), True


def _has_repeated_values(sums: pl.DataFrame, column: str) -> bool:
    """Return whether any value of `column` is in more than one row, in any groups."""
    present = sums.select(column, "rows").drop_nulls()
    return bool(present[column].n_unique() < present["rows"].sum())


def _varies_within_units(sums: pl.DataFrame, column: str) -> bool:
    """Return whether over `_MAX_MIXED_FRACTION` of units have several values of an id."""
    mixed_count = _count_trials(sums.filter(get_mixed_id_flag(column)))
    return mixed_count > _MAX_MIXED_FRACTION * _count_trials(sums)


def _is_boolean(sums: pl.DataFrame, column: str) -> bool:
    """Return whether `column` is a flag, which is as likely another outcome as a stratum."""
    values, booleans = sums[column].unique(), {*cells.TRUE_VALUES, *cells.FALSE_VALUES}
    return len(values) == 2 and {str(value).lower() for value in values} <= booleans


def _records_outcome(sums: pl.DataFrame, column: str) -> bool:
    """Return whether `column` is constant among the failures or the successes, as a price is.

    The value must be too common to be a subject: it is in several groups, or has a quarter of the
    trials, or each group has one such value.
    """
    k, n = pl.col("k"), pl.col("n")
    by_group = sums.group_by("row", column).agg(pl.sum("k", "n"))
    values = by_group.group_by(column).agg(pl.sum("k", "n"), is_shared=pl.len() > 1)
    is_shared, is_common = pl.col("is_shared"), n >= _MIN_COMMON_FRACTION * n.sum()
    group_count = sums["row"].n_unique()
    for count in (k, n - k):
        is_pure, is_numerous = count >= _MIN_OUTCOME_PURITY * n, count >= _MIN_RECORDED_OUTCOMES
        is_marker = ((is_shared | is_common) & is_pure) | (is_shared & is_numerous)
        if len(values.filter(count >= _MIN_OUTCOME_PURITY * count.sum(), is_marker)):
            return True
        holds_all = count >= _MIN_OUTCOME_PURITY * count.sum().over("row")
        if 1 < group_count == len(by_group.filter(holds_all, is_pure, is_numerous)):
            return True
    return False


def break_down_by_pattern(
    checked: CheckedRows, trials: LazyFrame, groups: pl.DataFrame
) -> pl.DataFrame | None:
    """Return `Breakdowns.matched`, or None unless columns of outcomes may be compared by row."""
    reader = checked.reader
    if reader.row_id_column is None or reader.unit or not reader.options.may_be_compared:
        return None
    keys = reader.pairing_columns
    labels = [column for column in (*reader.by, *reader.within) if column != reader.measure_label]
    return _to_breakdown(_sum_by_group_and_keys(checked, trials, groups, keys), [*labels, *keys])


def _sum_by_group_and_keys(
    checked: CheckedRows, trials: LazyFrame, groups: pl.DataFrame, keys: list[str]
) -> pl.DataFrame:
    """Return `k`, `n` and `rows` by group and `keys`, with the index in `groups` as `row`."""
    reader = checked.reader
    labels = [*reader.by, *reader.within]
    aggregations = nw.col("k", "n").sum(), nw.len().alias("rows")
    query = aggregate_by(trials.filter(nw.col("n") > 0), labels + keys, *aggregations)
    sums = reader.source.collect(query)
    if not labels:
        return sums.with_columns(row=pl.lit(0))
    sums = sums.with_columns(checked.canonicalise_labels(sums.select(labels)))
    return sums.join(groups.select(labels).with_row_index("row"), on=labels, nulls_equal=True)


def _count_trials(sums: pl.DataFrame) -> float:
    return float(sums["n"].sum())


def _drop_missing(sums: pl.DataFrame, column: str) -> pl.DataFrame:
    is_missing = cells.to_trimmed_text(nw.col(column)).str.contains(cells.MISSING_MARKER)
    return nw.from_native(sums).filter(~is_missing).to_native()


def _to_breakdown(
    sums: pl.DataFrame, value_keys: list[str], extra_keys: Sequence[str] = ()
) -> pl.DataFrame:
    """Aggregate `sums` by group, `extra_keys` and `value`, the dense rank of `value_keys`."""
    needs_struct = len(value_keys) > 1 or sums[value_keys[0]].has_nulls()  # a null has no rank
    values = pl.struct(value_keys) if needs_struct else pl.col(value_keys[0])
    equal_values = sums.group_by("row", *extra_keys, value=values.rank("dense") - 1)
    breakdown = equal_values.agg(pl.sum("k", "n", "rows"))
    return breakdown.with_columns(pl.col("row", "value").cast(pl.Int64)).sort("row", "value")
