"""The query for a table of counts in which every row has copies."""

from typing import NamedTuple

import narwhals as nw
import numpy as np
import polars as pl

from kofn.aggregation.rows.first_pass import CheckedRows
from kofn.aggregation.rows.reader import MEASURE_INDEX
from kofn.aggregation.rows.repeats import list_row_labels
from kofn.aggregation.rows.sampling import SAMPLED_ROWS
from kofn.aggregation.rows.sums import aggregate_by
from kofn.numerics.arrays import Floats
from kofn.readers.source import LazyFrame


class RowCopies(NamedTuple):
    """A table that repeats whole. A cell is the set of rows with equal labels and trials.

    Attributes:
        copy_count: The greatest common divisor of the rows' multiplicities, at least 2.
        has_ties: Whether one copy of the table would still have identical rows.
        row_count: Each cell's number of rows.
        mean_k: Each cell's mean successes in a row.
        n: Each cell's trials in a row.
    """

    copy_count: int
    has_ties: bool
    row_count: Floats
    mean_k: Floats
    n: Floats


def find_row_copies(checked: CheckedRows) -> RowCopies | None:
    """Return the copies if the multiplicities of the counted rows have a common divisor.

    That divisor also divides every sum of the first pass, so most tables need no query.
    """
    reader, source, sums = checked.reader, checked.reader.source, checked.counted_sums
    if _compute_gcd(pl.concat([sums["rows"], sums["k"], sums["n"]])) < 2:
        return None
    rows = reader.read_rows(source.frame).filter(checked.is_counted)
    labels = [column for column in list_row_labels(reader) if column in rows.columns]
    cell_keys = [*labels, MEASURE_INDEX, "n"]
    row_keys = [*cell_keys, "k", *(f"{role}_cell" for role in reader.options.roles)]

    def count_copies(subset: LazyFrame) -> LazyFrame:
        return aggregate_by(subset, row_keys, nw.len().alias("copies"))

    def list_multiplicities(subset: LazyFrame) -> pl.Series:
        return source.collect(count_copies(subset).select("copies").unique())["copies"]

    if sums["rows"].sum() > SAMPLED_ROWS:  # the rows with one pair of counts usually rule it out
        k, n = source.collect(rows.select("k", "n").head(1)).row(0)
        if _compute_gcd(list_multiplicities(rows.filter(nw.col("k") == k, nw.col("n") == n))) < 2:
            return None
    multiplicities = list_multiplicities(rows)
    copy_count = _compute_gcd(multiplicities)
    if copy_count < 2:
        return None
    aggregations = nw.col("rows").sum(), nw.col("k").mean()
    cells = source.collect(aggregate_by(rows, cell_keys, *aggregations).select("rows", "k", "n"))
    row_count, mean_k, trials = cells.cast(pl.Float64).to_numpy().T
    return RowCopies(
        copy_count, bool((multiplicities > copy_count).any()), row_count, mean_k, trials
    )


def _compute_gcd(values: pl.Series) -> int:
    """Return the greatest common divisor of whole `values`. Those that overflow are skipped."""
    return int(np.gcd.reduce(values.cast(pl.Int64, strict=False).drop_nulls().to_numpy()))
