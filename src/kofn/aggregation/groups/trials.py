"""Conversion of rows to trials: assigned to strata, reduced to units, or summed by cluster."""

from collections.abc import Mapping

import narwhals as nw
import polars as pl

from kofn.aggregation.groups.candidates import (
    DependenceCandidates,
    get_mixed_id_flag,
    get_period_column,
    get_sampled_id_column,
)
from kofn.aggregation.groups.times import TimeColumn
from kofn.aggregation.locations import add_cell_location
from kofn.aggregation.rows.first_pass import CheckedRows
from kofn.aggregation.rows.merged_cells import suggest_fill_down
from kofn.aggregation.rows.reader import RowReader
from kofn.aggregation.rows.sums import aggregate_by
from kofn.core.diagnostics import Diagnostic
from kofn.core.errors import InputError
from kofn.core.messages import Option, quote_values
from kofn.readers import cells
from kofn.readers.source import ROW, LazyFrame


def read_keyed_rows(checked: CheckedRows, time_columns: Mapping[str, TimeColumn]) -> LazyFrame:
    """Return the counted rows, with strata, units and clusters in the form used to group them.

    Group labels are usually canonicalised after summing. With units or clusters that is done here,
    or one whose rows spell its group in two ways would be counted twice.
    """
    reader, rows = checked.reader, checked.read_counted_rows()
    strata_times = {
        column: time_columns[column] for column in reader.within if column in time_columns
    }
    for column, time in strata_times.items():
        if time.sort_key is not None:
            rows = rows.with_columns(time.sort_key.alias(_get_sort_key_column(column)))
    for column in reader.key_columns:
        if column in reader.by:
            continue
        if column in strata_times and strata_times[column].is_fine_grained:
            rows = rows.with_columns(strata_times[column].day.alias(column))
        elif cells.is_text(reader.schema[column]):
            rows = rows.with_columns(cells.to_trimmed_text(nw.col(column)))
    if not (reader.unit or reader.cluster):
        return rows
    for column in reader.by:
        raw_labels = checked.sums.select(column).unique()
        canonical_labels = checked.canonicalise_labels(raw_labels)[column]
        if canonical_labels.dtype == pl.String and canonical_labels.is_duplicated().any():
            raw_texts = raw_labels[column].cast(pl.String).fill_null("")
            replacements = dict(zip(raw_texts, canonical_labels, strict=True))
            text = nw.col(column).cast(nw.String).fill_null("")
            rows = rows.with_columns(text.replace_strict(replacements, return_dtype=nw.String()))
    return rows


def reduce_to_units(
    reader: RowReader, rows: LazyFrame, unit: str, candidates: DependenceCandidates
) -> LazyFrame:
    """Return one trial for each `unit` in each group: a success if any of its rows has one.

    A unit takes its first stratum, cluster and period. It keeps each candidate id, with a flag
    for whether its rows differ in that id.
    """
    keys = list(dict.fromkeys([*reader.by, unit]))
    design_columns = [
        column
        for column in dict.fromkeys([*reader.within, reader.cluster])
        if column and column not in keys
    ]
    sort_keys = [key for key in map(_get_sort_key_column, design_columns) if key in rows.columns]
    order = [*sort_keys, ROW, *design_columns]
    periods = map(get_period_column, candidates.periods)
    aggregations = [nw.col("k").max(), nw.col(ROW, *periods).min()]
    if design_columns and rows.implementation.is_spark_like():  # it lacks `first`, so rank the rows
        rows = rows.with_columns(rank=nw.col(ROW).cum_count().over(keys, order_by=order))
        is_first = nw.col("rank") == 1
        rows = rows.with_columns(
            nw.when(is_first).then(name).alias(name) for name in design_columns
        )
        aggregations.append(nw.col(design_columns).min())
    else:
        aggregations += [nw.col(column).first(order_by=order) for column in design_columns]
    if not reader.options.has_outcomes:
        rows = rows.filter(nw.col("n") > 0)

    one = nw.lit(1).cast(nw.Float64)
    derived = {"k": (nw.col("k") > 0).cast(nw.Float64), "n": one, "rows": one}
    flags = [*candidates.sample_flags, *map(get_mixed_id_flag, candidates.identifiers)]
    derived |= {flag: nw.col(flag) > 0 for flag in flags}
    for column in candidates.identifiers:
        sampled_id, mixed_flag = nw.col(get_sampled_id_column(column)), get_mixed_id_flag(column)
        rows = rows.with_columns(sampled_id.is_null().alias(mixed_flag))
        aggregations += [sampled_id.max(), sampled_id.min().alias(f"{column}_min")]
        derived[mixed_flag] |= sampled_id != nw.col(f"{column}_min")
    if flags:
        rows = rows.with_columns(nw.col(flags).cast(nw.Int8))
        aggregations.append(nw.col(flags).max())
    return materialise_table(
        reader, aggregate_by(rows, keys, *aggregations).with_columns(**derived)
    )


def sum_counts_by(rows: LazyFrame, keys: list[str]) -> LazyFrame:
    """Return `k`, `n`, `rows` and the first `ROW` for each value of `keys`."""
    return aggregate_by(rows, keys, nw.col("k", "n", "rows").sum(), nw.col(ROW).min())


def materialise_table(reader: RowReader, table: LazyFrame) -> LazyFrame:
    """Collect a Polars `table` that several queries will read. Other engines recompute theirs."""
    if not table.implementation.is_polars():
        return table
    return nw.from_native(reader.source.collect(table).lazy())


def check_ids_present(reader: RowReader, table: LazyFrame, column: str, option: str) -> None:
    """Raise `InputError` if some trials have a blank id, or a missing marker such as "-".

    Args:
        reader: The reader of the selected rows.
        table: A row for each unit or cluster.
        column: The column of ids.
        option: The option that names it: "unit" or "cluster".
    """
    counted, dtype = table.filter(nw.col("n") > 0), reader.schema[column]
    if cells.is_text(dtype):
        markers = _find_missing_markers(reader, counted, column)
        if not markers:
            return
        is_missing = cells.to_raw_text(nw.col(column)).is_in(markers)
    else:
        markers, is_missing = [""], cells.is_empty(nw.col(column), dtype)
    if row := reader.source.find_first_row(counted.filter(is_missing).select(ROW, column)):
        texts = [marker for marker in markers if marker]
        remark = f" These markers mean missing: {quote_values(texts)}." if texts else ""
        exclusions = [(column, marker) for marker in markers]
        error = Diagnostic(
            "blank-identifier",
            t"The column given as {Option(option)} must have a value in every counted row.{remark}",
            fixes=[
                *reader.suggest_exclusion("Leave out such rows", exclusions),
                *([] if texts else suggest_fill_down(reader, column)),
            ],
        )
        raise InputError.from_diagnostics(
            [
                add_cell_location(
                    error, reader.source, row[ROW], column, row[column] if texts else None
                )
            ]
        )


def _find_missing_markers(reader: RowReader, table: LazyFrame, column: str) -> list[str]:
    """Return the missing markers among the trimmed ids in `column`, with "" for a blank.

    NA is a value among other two-letter codes, where it may be Namibia or North America.
    """
    texts = table.select(cells.to_raw_text(nw.col(column)))
    matches = texts.filter(nw.col(column).str.contains(f"{cells.MISSING_MARKER}|^[A-Z]{{2}}$"))
    values = reader.source.collect(matches.unique())[column].sort()
    is_marker = values.str.contains(cells.MISSING_MARKER)
    return [marker for marker in values.filter(is_marker) if marker != "NA" or is_marker.all()]


def count_shared_units(reader: RowReader, units: LazyFrame, unit: str) -> tuple[int, int]:
    """Return the number of distinct units that are in several groups, and the number in all."""
    group_counts = aggregate_by(units, [unit], nw.len().alias("group_count"))
    is_shared = (nw.col("group_count") > 1).cast(nw.Int64)
    totals = reader.source.collect(group_counts.select(is_shared.sum(), nw.len()))
    shared_count, unit_count = totals.fill_null(0).row(0)
    return int(shared_count), int(unit_count)


def _get_sort_key_column(column: str) -> str:
    return f"{column}_sort_key"
