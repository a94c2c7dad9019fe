"""The errors for faulty cells, with a further fix for those in summary rows."""

import copy
from functools import cache

import narwhals as nw
import polars as pl

from kofn.aggregation.error_collector import MAX_DIAGNOSTICS
from kofn.aggregation.rows import summary_labels
from kofn.aggregation.rows.reader import Fault, RowReader, RowStatus
from kofn.aggregation.rows.totals import MAX_ROW_WISE_ROWS
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.messages import quote_values
from kofn.readers import cells
from kofn.readers.source import ROW


def diagnose_faults(reader: RowReader, sums: pl.DataFrame) -> list[Diagnostic]:
    """Return an error for the first cell with each kind of fault in each column.

    Args:
        reader: The reader of the selected rows, which is queried only if some are faulty.
        sums: The sums of the first pass over those rows.
    """
    if not (sums["status"] == RowStatus.FAULTY).any():
        return []
    fault_by_kind: dict[tuple[str, str | None], Fault] = {}
    for fault in reader.find_faults(sums):
        fault_by_kind.setdefault((fault.diagnostic.code, fault.diagnostic.column), fault)
    if not fault_by_kind:
        return [Diagnostic("data-changed", "The data changed between two reads of it.")]
    return _add_summary_row_fixes(reader, list(fault_by_kind.values())[:MAX_DIAGNOSTICS])


def _add_summary_row_fixes(reader: RowReader, faults: list[Fault]) -> list[Diagnostic]:
    """Return the errors of `faults`, offering to drop any row that is labelled as a summary."""
    source = reader.source
    if source.numbering is None:
        return [fault.diagnostic for fault in faults]
    columns = list(dict.fromkeys([*reader.leading_labels, *reader.key_columns]))
    row_ids = [fault.row_id for fault in faults if fault.row_id is not None]
    rows = source.collect(source.frame.filter(nw.col(ROW).is_in(row_ids)).select(ROW, *columns))
    label_by_row = {
        row[ROW]: summary_labels.find_summary_label(row, columns)
        for row in rows.iter_rows(named=True)
    }

    @cache
    def suggest_exclusion(column: str, label: str) -> list[Fix]:
        labels = _list_related_labels(reader, column, label)
        description = f"Leave out the rows labelled {quote_values(labels)}"
        return reader.suggest_exclusion(description, [(column, text) for text in labels])

    return [
        copy.replace(diagnostic, fixes=(*suggest_exclusion(*label), *diagnostic.fixes))
        if (label := label_by_row.get(row_id))
        else diagnostic
        for row_id, diagnostic in faults
    ]


def _list_related_labels(reader: RowReader, column: str, label: str) -> list[str]:
    """Return `label` and, if it names a mean or a statistic, the other summaries in `column`."""
    if not summary_labels.matches_pattern(
        label, f"{summary_labels.MEAN}|{summary_labels.STATISTIC}"
    ):
        return [label]
    query = reader.source.frame.head(MAX_ROW_WISE_ROWS).select(
        cells.to_trimmed_text(nw.col(column))
    )
    labels = reader.source.collect(query)[column]
    pattern = f"{summary_labels.UNAMBIGUOUS_SUMMARY}|{summary_labels.STATISTIC}"
    return list(dict.fromkeys([label, *labels.filter(labels.str.contains(pattern))]))
