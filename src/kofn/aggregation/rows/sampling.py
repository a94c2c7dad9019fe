"""Retention of sampled rows during the first pass, so that a long text file is parsed once."""

import narwhals as nw
import polars as pl

from kofn.aggregation.rows.reader import RowReader
from kofn.readers.backends import is_sampled
from kofn.readers.source import ROW, LazyFrame

SAMPLED_ROWS = 50_000
"""The size of the samples by id and by trial, which gives a design effect to a few hundredths."""

_ROW_COUNT_MARGIN = 1.25  # allows for an overestimate of the number of rows
_MAX_RETAINED_ROWS = 20 * SAMPLED_ROWS  # bounds memory if an id with very many rows is sampled


class FirstPassSampler:
    """Retains the sampled rows of a long text file, for the breakdowns by identifier.

    Attributes:
        frame: The reader's rows. The one query that reads them fills the sample as it streams,
            since Polars would hold all rows in memory to share them between two queries.
    """

    def __init__(self, reader: RowReader) -> None:
        self.frame = reader.source.frame
        self._step = int(reader.source.estimated_row_count / SAMPLED_ROWS / _ROW_COUNT_MARGIN)
        self._batches: list[pl.DataFrame] = []
        if self._step > 1 and not _needs_every_row(reader) and reader.identifier_columns:
            flags = (is_sampled(column, self._step) for column in (*reader.hashed_columns, ROW))
            columns = *reader.by, *reader.measure_columns, *reader.identifier_columns, ROW
            rows = self.frame.to_native().select(
                *dict.fromkeys(columns), is_sampled=pl.any_horizontal(flags)
            )
            self.frame = nw.from_native(
                rows.map_batches(
                    self._retain_sampled_rows,
                    streamable=True,
                    predicate_pushdown=False,
                    projection_pushdown=False,
                )
            )

    def get_sample(self, step: int) -> LazyFrame | None:
        """Return a superset of the sample of one in `step`, or None if it wasn't retained."""
        if not self._batches or self._is_full() or step < self._step:
            return None
        return nw.from_native(pl.concat(self._batches).drop("is_sampled").lazy())

    def _retain_sampled_rows(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Store the sampled rows of `batch`, and return it unchanged."""
        if not self._is_full():
            self._batches.append(batch.filter("is_sampled"))
        return batch

    def _is_full(self) -> bool:
        return sum(map(len, self._batches)) > _MAX_RETAINED_ROWS


def _needs_every_row(reader: RowReader) -> bool:
    """Return whether the groups' sums need a second pass, or the samples need other columns."""
    options = reader.options
    return bool(
        not options.has_outcomes
        or options.is_wide
        or any((reader.unit, reader.cluster, *reader.within))
    )
