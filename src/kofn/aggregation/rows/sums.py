"""Aggregation queries, which run inside whichever engine holds the rows."""

from collections.abc import Sequence

import narwhals as nw

from kofn.readers.source import ROW, LazyFrame

SUM_COLUMNS = ("k", "n", "rows", "replicates", "k_squared", "k_times_f", "f_squared", "n_cubed")
"""The statistics that add across rows, where k, f and n are successes, failures and trials."""


def sum_rows(rows: LazyFrame, keys: Sequence[str]) -> LazyFrame:
    """Return each group's `SUM_COLUMNS`, `max_n` and first `ROW`, in one pass.

    Args:
        rows: A frame with the columns `k`, `n`, `rows` and `ROW`.
        keys: The columns to group by.
    """
    k, n = nw.col("k"), nw.col("n")
    terms = rows.with_columns(
        replicates=(n > 0).cast(nw.Float64),
        k_squared=k * k,
        k_times_f=k * (n - k),
        f_squared=(n - k) * (n - k),
        n_cubed=n * n * n,
        max_n=n,
    )
    return merge_sums(terms, keys)


def merge_sums(sums: LazyFrame, keys: Sequence[str]) -> LazyFrame:
    """Combine the result of `sum_rows` into that for the coarser groups defined by `keys`."""
    aggregations = nw.col(*SUM_COLUMNS).sum(), nw.col(ROW).min(), nw.col("max_n").max()
    return aggregate_by(sums, keys, *aggregations)


def aggregate_by(rows: LazyFrame, keys: Sequence[str], *aggregations: nw.Expr) -> LazyFrame:
    """Group `rows` by `keys`, which may repeat. With no keys, all rows are one group."""
    if keys:
        return rows.group_by(*dict.fromkeys(keys)).agg(*aggregations)
    return rows.with_columns(all=nw.lit(0)).group_by("all").agg(*aggregations).drop("all")
