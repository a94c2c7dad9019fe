"""The second pass over a table: from validated rows to the sums of each group."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from kofn.aggregation.groups import breakdowns, trials
from kofn.aggregation.groups.breakdowns import NO_BREAKDOWNS, Breakdowns
from kofn.aggregation.groups.candidates import (
    DependenceCandidates,
    add_period_columns,
    add_sampled_ids,
    find_candidates,
)
from kofn.aggregation.groups.roles import check_column_roles
from kofn.aggregation.groups.times import TimeColumn, find_time_columns
from kofn.aggregation.rows.first_pass import CheckedRows
from kofn.aggregation.rows.labels import is_blank_label, to_label_arrays
from kofn.aggregation.rows.reader import MEASURE_INDEX, RowReader
from kofn.aggregation.rows.sampling import SAMPLED_ROWS
from kofn.aggregation.rows.sums import SUM_COLUMNS, merge_sums, sum_rows
from kofn.core import validation
from kofn.core.diagnostics import Diagnostic
from kofn.core.errors import InputError
from kofn.core.messages import quote_value
from kofn.numerics.arrays import Floats, Ints
from kofn.readers.source import LazyFrame


class GroupSums(NamedTuple):
    """The labels and sums of each group. With strata, a group is one arm in one stratum.

    Columns go by the user's names, and arrays have one element for each group.

    Attributes:
        labels: The label columns, those of the strata last.
        sums: The `SUM_COLUMNS` over the rows, or else over the units or the clusters. Only `k`,
            `n` and `rows` are present if each row is its own group.
        diagnostics: Notes on how the rows were read.
        column_names: The column that was counted, and any for its trials or failures.
        has_single_trials: Whether each row, or else each unit, is one trial.
        arm_indices: A number from 0 that a group shares with the same arm in other strata.
        candidate_strata: Other label columns whose values the groups share.
        stratum_column_count: How many of `labels` name the strata.
        across_strata: If clusters span strata, the sums over whole clusters, by arm index.
        unit: The column of units.
        unit_counts: The number of units that are in several groups, and the number in all.
        cluster: The column of clusters.
        breakdowns: The counts by columns that may reveal dependence between trials.
    """

    labels: dict[str, NDArray[Any]]
    sums: dict[str, Floats]
    diagnostics: list[Diagnostic]
    column_names: list[str]
    has_single_trials: bool
    arm_indices: Ints
    candidate_strata: tuple[str, ...] = ()
    stratum_column_count: int = 0
    across_strata: dict[str, Floats] | None = None
    unit: str | None = None
    unit_counts: tuple[int, int] = (0, 0)
    cluster: str | None = None
    breakdowns: Breakdowns = NO_BREAKDOWNS


def sum_groups(checked: CheckedRows) -> GroupSums:
    """Return the groups in order of first appearance or, if rows are unordered, sorted.

    Raises:
        InputError: If no row is counted, or if the strata, units or clusters are invalid.
    """
    reader = checked.reader
    if checked.counted_sums.is_empty():
        names = [reader.column_names[column] for column in reader.measure_columns]
        raise InputError(
            "empty-table",
            f"No row has a value in {' and '.join(map(quote_value, names))}, so nothing can be "
            "counted.",
            column=names[0],
        )
    if reader.options.combines_rows:
        return _sum_combined_rows(checked)
    rows = reader.source.collect(checked.rows.filter(checked.is_counted))
    groups = checked.sort_groups(checked.canonicalise_labels(rows))
    labels = [column for column in reader.labels if not _is_padding_column(reader, groups[column])]
    return _to_group_sums(checked, groups, labels)


def _sum_combined_rows(checked: CheckedRows) -> GroupSums:
    """Aggregate rows by group and stratum, through any units and clusters."""
    reader, unit, cluster = checked.reader, checked.reader.unit, checked.reader.cluster
    check_column_roles(reader)
    labels, time_columns = [*reader.by, *reader.within], find_time_columns(reader)
    candidates = find_candidates(checked, time_columns)
    rows = add_period_columns(trials.read_keyed_rows(checked, time_columns), candidates)
    unit_counts = 0, 0
    if unit:
        rows = trials.reduce_to_units(
            reader, add_sampled_ids(rows, candidates, unit), unit, candidates
        )
        trials.check_ids_present(reader, rows, unit, "unit")
        if reader.options.may_be_compared:
            unit_counts = trials.count_shared_units(reader, rows, unit)
    replicates = rows
    if cluster:
        replicates = trials.materialise_table(
            reader, trials.sum_counts_by(rows, [*labels, cluster])
        )
        trials.check_ids_present(reader, replicates, cluster, "cluster")
    elif reader.options.has_replicate_columns:
        replicates = trials.sum_counts_by(rows, [*labels, MEASURE_INDEX])

    if unit or reader.within or replicates is not rows:
        sums = reader.source.collect(sum_rows(replicates, labels))
    else:
        sums = checked.counted_sums
    groups = _merge_equal_groups(checked, sums, labels)
    checked = checked.resolve_similar_labels(groups, reader.within)
    if checked.replacements.keys() & reader.within:
        groups = _merge_equal_groups(checked, groups, labels)
    result = _to_group_sums(checked, groups, labels)
    stratum_columns = _find_candidate_strata(checked, len(groups))
    return result._replace(
        diagnostics=result.diagnostics + _diagnose_strata(reader, groups, time_columns),
        stratum_column_count=len(reader.within),
        arm_indices=_index_arms(groups, reader.by) if reader.within else result.arm_indices,
        across_strata=_sum_clusters_across_strata(checked, replicates, groups),
        unit=unit and reader.column_names[unit],
        unit_counts=unit_counts,
        cluster=cluster and reader.column_names[cluster],
        candidate_strata=tuple(reader.column_names[column] for column in stratum_columns),
        breakdowns=_compute_breakdowns(checked, rows, candidates, stratum_columns, groups),
    )


def _compute_breakdowns(
    checked: CheckedRows,
    rows: LazyFrame,
    candidates: DependenceCandidates,
    stratum_columns: Sequence[str],
    groups: pl.DataFrame,
) -> Breakdowns:
    """Break down `groups`, which sum `rows`. Identifiers come from any retained sample."""
    reader = checked.reader
    periods = breakdowns.break_down_by_periods(checked, rows, candidates, groups)
    strata = breakdowns.break_down_by_strata(checked, rows, stratum_columns, groups)
    matched = breakdowns.break_down_by_pattern(checked, rows, groups)
    if (sample := checked.sampler.get_sample(candidates.step)) is not None:
        reader.replace_frame(sample)
        rows = trials.read_keyed_rows(checked, {})
    if not reader.unit:  # units were sampled as they were formed
        rows = add_sampled_ids(rows, candidates, None)
    identifiers = breakdowns.break_down_by_identifiers(checked, rows, candidates, groups)
    return Breakdowns(identifiers, periods, strata, matched)


def _merge_equal_groups(
    checked: CheckedRows, sums: pl.DataFrame, labels: Sequence[str]
) -> pl.DataFrame:
    """Merge the `sums` whose canonical `labels` are equal, and sort the groups.

    Canonicalising after summing processes each distinct label once, and not once per row.
    """
    merged = merge_sums(nw.from_native(checked.canonicalise_labels(sums).lazy()), labels)
    return checked.sort_groups(checked.reader.source.collect(merged))


def _index_arms(groups: pl.DataFrame, by: Sequence[str]) -> Ints:
    """Return the dense rank, from 0, of each group's `by` labels."""
    indices = groups.select(pl.struct(by).rank("dense") - 1) if by else groups.select("n") * 0
    return indices.to_series().cast(pl.Int64).to_numpy()


def _sum_clusters_across_strata(
    checked: CheckedRows, replicates: LazyFrame, groups: pl.DataFrame
) -> dict[str, Floats] | None:
    """Return `GroupSums.across_strata`, given the `replicates` by group, stratum and cluster."""
    reader = checked.reader
    if not (reader.cluster and reader.within):
        return None
    clusters = trials.sum_counts_by(replicates, [*reader.by, reader.cluster])
    sums = reader.source.collect(sum_rows(clusters, reader.by))
    arms = _merge_equal_groups(checked, sums, reader.by)
    if arms["replicates"].sum() == groups["replicates"].sum():
        return None
    order = _index_arms(arms, reader.by).argsort()
    return {name: arms[name].to_numpy()[order] for name in SUM_COLUMNS}


def _to_group_sums(checked: CheckedRows, groups: pl.DataFrame, labels: Sequence[str]) -> GroupSums:
    """Convert `groups` to arrays, or raise `InputError` if one has too many trials."""
    validation.check_effective_count(groups["n"].max() or 0, "The sum of a group's trials")
    names = checked.reader.column_names
    return GroupSums(
        labels=to_label_arrays(groups, {column: names[column] for column in labels}),
        sums={name: groups[name].to_numpy() for name in SUM_COLUMNS if name in groups},
        diagnostics=list(checked.notes),
        column_names=[names[column] for column in checked.reader.measures[0].values()],
        has_single_trials=checked.has_single_trials,
        arm_indices=np.arange(len(groups)),
    )


def _find_candidate_strata(checked: CheckedRows, group_count: int) -> list[str]:
    """Return the unused labels of rows of counts most of whose values are in several groups.

    Those with the fewest values come first.
    """
    reader = checked.reader
    by = [column for column in reader.by if column != reader.measure_label]
    unused = [column for column in reader.labels if column not in (*reader.key_columns, *reader.by)]
    may_compare = group_count > 1 and reader.options.may_be_compared
    if checked.has_single_trials or not (unused and may_compare):
        return []
    sample = reader.source.collect(reader.source.frame.select(*by, *unused).head(SAMPLED_ROWS))

    def is_shared_by_groups(column: str) -> bool:
        group_counts = sample.select(column, *by).unique()[column].drop_nulls().unique_counts()
        value_count = len(group_counts)
        return value_count > 1 and (not by or 2 * (group_counts > 1).sum() > value_count)

    return sorted(filter(is_shared_by_groups, unused), key=lambda column: sample[column].n_unique())


def _diagnose_strata(
    reader: RowReader, groups: pl.DataFrame, time_columns: Mapping[str, TimeColumn]
) -> list[Diagnostic]:
    """Return notes on the strata that were truncated to days, and on blank ones."""
    notes = []
    for column in reader.within:
        name = reader.column_names[column]
        if column in time_columns and time_columns[column].is_fine_grained:
            message = (
                f"The times in {quote_value(name)} were cut to the day, so the strata are days."
            )
            notes.append(Diagnostic("times-truncated", message, column=name))
        if is_blank_label(groups[column]).any():
            message = f"The rows in which {quote_value(name)} is blank make a stratum of their own."
            notes.append(Diagnostic("blank-stratum", message, column=name))
    return notes


def _is_padding_column(reader: RowReader, labels: pl.Series) -> bool:
    """Return whether a column has neither a name of its own nor any value."""
    return reader.column_names[labels.name].isdigit() and is_blank_label(labels).all()
