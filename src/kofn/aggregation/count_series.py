"""Rows of counts arranged as time series, to find those that never fall."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import narwhals as nw
import polars as pl

from kofn.aggregation.rows.first_pass import CheckedRows
from kofn.aggregation.rows.reader import MEASURE_INDEX
from kofn.aggregation.rows.sampling import SAMPLED_ROWS
from kofn.aggregation.rows.sums import aggregate_by
from kofn.aggregation.time_order import is_time_column, rank_times
from kofn.numerics.arrays import Floats, Ints

_FORMAT_SAMPLE_ROWS = 200  # first rows, in which columns of times are recognised
_MIN_SAMPLED_TIMES = 3  # with fewer, a sample can't show which labels identify a series
# Of its group's times, the mean share at which a series has a row. A label that gives shorter
# series, such as a rate or a remark, describes rows and doesn't identify a series.
_MIN_SERIES_COVERAGE = 0.6


class CountSeries(NamedTuple):
    """Time series of counts. The arrays are sorted by series, then by time.

    Attributes:
        time_column: The internal name of the column of times.
        series_columns: The labels that no option names, but that split a group into series.
        has_early_end: Whether some series ends before the last time of its group.
        series_index: Each point's series, numbered from 0. Every series has two points or more.
        k: Each point's successes.
        n: Each point's trials.
    """

    time_column: str
    series_columns: list[str]
    has_early_end: bool
    series_index: Ints
    k: Floats
    n: Floats


def iterate_monotonic_series(checked: CheckedRows) -> Iterator[CountSeries]:
    """Yield the series by each column of times along which no successes or trials ever fall.

    The finest column comes first. One that it determines, as a date does its week, is skipped.
    """
    reader, source = checked.reader, checked.reader.source
    labels = [column for column in reader.labels if column not in reader.by]
    if not labels:
        return
    first_rows = source.collect(source.frame.select(labels).head(_FORMAT_SAMPLE_ROWS))
    times = [name for name in labels if is_time_column(first_rows[name], reader.column_names[name])]
    if not times:
        return
    rows = checked.rows.filter(checked.is_counted)
    labels = [column for column in labels if column in rows.columns]
    rows = rows.select(*reader.by, *labels, MEASURE_INDEX, "k", "n")
    sample = checked.canonicalise_labels(source.collect(rows.head(SAMPLED_ROWS)))
    times = sorted(set(times) & set(labels), key=lambda name: (-sample[name].n_unique(), name))
    for index, time in enumerate(times):
        if any(_determines(sample, finer, time) for finer in times[:index]):
            continue
        keys = [MEASURE_INDEX, *(key for key in reader.key_columns if key != time)]
        unused = [column for column in labels if column not in (*keys, time)]
        is_long = len(sample) == SAMPLED_ROWS
        if is_long and 2 * sample.n_unique([*keys, *unused, time]) < len(sample):
            continue  # no labels say whose running totals these would be, so save a second pass
        has_times = not is_long or sample[time].n_unique() >= _MIN_SAMPLED_TIMES
        series_columns = _find_series_columns(sample, keys, time, unused) if has_times else []
        series_keys, table = [*keys, *series_columns], sample
        if is_long:
            # A fall in a sample is a fall in the table, unless the sample holds partial sums.
            is_summed = sample.n_unique([*series_keys, time]) < len(sample)
            if not is_summed and _has_fall(_sum_by_time(sample, series_keys, time)):
                continue
            sums = aggregate_by(rows, [*series_keys, time], nw.col("k", "n").sum())
            table = checked.canonicalise_labels(source.collect(sums))
        points = _sum_by_time(table, series_keys, time)
        repeated = points.filter(pl.len().over("series") > 1)
        if repeated.is_empty() or _has_fall(repeated):
            continue
        ends_early = pl.max("time").over("series") < pl.max("time").over(keys)
        yield CountSeries(
            time,
            series_columns,
            points.select(ends_early.any()).item(),
            (repeated["series"].rank("dense").cast(pl.Int64) - 1).to_numpy(),
            repeated["k"].to_numpy(),
            repeated["n"].to_numpy(),
        )


def _determines(table: pl.DataFrame, column: str, other_column: str) -> bool:
    """Return whether each value of `column` occurs with one value of `other_column`."""
    return table.n_unique([column, other_column]) == table[column].n_unique()


def _find_series_columns(
    table: pl.DataFrame, keys: Sequence[str], time: str, candidates: Sequence[str]
) -> list[str]:
    """Return the `candidates`, such as a dish, that tell apart a group's rows at one time."""
    selected: list[str] = []
    point_count = table.n_unique([*keys, time])
    min_length = _MIN_SERIES_COVERAGE * point_count / table.n_unique(keys)
    if point_count == len(table):
        return selected
    for column in sorted(candidates, key=lambda name: table[name].n_unique()):
        series_keys = [*keys, *selected, column]
        split_count = table.n_unique([*series_keys, time])
        if split_count > point_count and split_count > min_length * table.n_unique(series_keys):
            selected.append(column)
            point_count = split_count
    return selected


def _sum_by_time(table: pl.DataFrame, series_keys: Sequence[str], time: str) -> pl.DataFrame:
    """Return `k` and `n` by `series` and `time`, both ranks, sorted. Undated rows are omitted."""
    dated = table.with_columns(time=rank_times(table[time])).drop_nulls("time")
    sums = dated.group_by(*series_keys, "time").agg(pl.sum("k", "n"))
    return sums.with_columns(series=pl.struct(series_keys).rank("dense")).sort("series", "time")


def _has_fall(points: pl.DataFrame) -> bool:
    """Return whether `k` or `n` decreases within a series, in the result of `_sum_by_time`."""
    is_lower = (pl.col("k").diff() < 0) | (pl.col("n").diff() < 0)
    is_same_series = pl.col("series") == pl.col("series").shift()
    return bool(points.select((is_lower & is_same_series).any()).item())
