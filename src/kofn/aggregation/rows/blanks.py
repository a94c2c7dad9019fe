"""Notes on the rows whose counts, outcomes or labels are blank."""

import polars as pl

from kofn.aggregation.options import MAX_MATCHED_VALUES
from kofn.aggregation.rows.filters import make_exclusion_fix
from kofn.aggregation.rows.labels import is_blank_label
from kofn.aggregation.rows.merged_cells import suggest_fill_down
from kofn.aggregation.rows.reader import RowReader, RowStatus
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.messages import Message, Text, quote_value
from kofn.core.text import pluralise
from kofn.readers.source import ROW

BLANK_AS_FAILURE_FIX = Fix("Count a blank as a failure", "tally", {"blank": "zero"})


def diagnose_blank_measures(reader: RowReader, sums: pl.DataFrame) -> list[Diagnostic]:
    """Return notes on the rows in `sums` that were skipped as blank, or read as zero."""
    options, notes = reader.options, []
    if len(blank := sums.filter(status=RowStatus.BLANK)):
        reason = "no outcome" if options.has_outcomes else "no counts"
        may_be_failures = options.has_outcomes and options.blank == "error"
        fixes = [BLANK_AS_FAILURE_FIX] if may_be_failures else []
        notes.append(_note_skipped_rows(reader, blank, reason, fixes))
    partly_blank = sums.filter(status=RowStatus.PARTLY_BLANK)
    if len(partly_blank) and options.blank == "zero":
        reading = "outcome as a failure" if options.has_outcomes else "count as zero"
        notes.append(
            Diagnostic(
                "blanks-read-as-zero",
                t"Read a blank {reading} in {describe_rows(reader, partly_blank)}.",
                row=get_first_row_number(reader, partly_blank),
                values=[count_rows(partly_blank)],
            )
        )
    elif len(partly_blank):
        notes.append(_note_skipped_rows(reader, partly_blank, "a blank count", []))
    return notes


def diagnose_blank_labels(reader: RowReader, sums: pl.DataFrame) -> list[Diagnostic]:
    """Return a note for each key column that is blank in some of `sums`, the counted rows."""
    source, options, notes = reader.source, reader.options, []
    for column in reader.key_columns:
        if column not in sums or not (is_blank := is_blank_label(sums[column])).any():
            continue
        name, blank = reader.column_names[column], sums.filter(is_blank)
        fixes = suggest_fill_down(reader, column)
        if sums.filter(~is_blank)["n"].sum() > 0 and len(options.where) < MAX_MATCHED_VALUES:
            fixes.append(make_exclusion_fix(source, options, "Leave out such rows", [(column, "")]))
        notes.append(
            Diagnostic(
                "blank-label",
                t"{quote_value(name)} is blank in {describe_rows(reader, blank)}. "
                t"Blank is treated as a label of its own.",
                fixes=fixes,
                row=get_first_row_number(reader, blank),
                column=name,
                values=[count_rows(blank)],
            )
        )
    return notes


def describe_rows(reader: RowReader, sums: pl.DataFrame) -> Message:
    """Describe the rows aggregated in `sums`, as in "3 rows (the first is row 7)"."""
    return Message(_format_row_count(reader, sums), _format_first_row(reader, sums))


def count_rows(sums: pl.DataFrame) -> int:
    """Return the number of rows aggregated in `sums`; in a wide table, the number of cells."""
    return int(sums["rows"].sum())


def get_first_row_number(reader: RowReader, sums: pl.DataFrame) -> int | None:
    """Return the number of the first row aggregated in `sums`, or None if rows are unordered."""
    return reader.source.get_row_number(sums.select(pl.min(ROW)).item())


def _note_skipped_rows(
    reader: RowReader, sums: pl.DataFrame, reason: str, fixes: list[Fix]
) -> Diagnostic:
    row_count, location = _format_row_count(reader, sums), _format_first_row(reader, sums)
    return Diagnostic(
        "blank-rows-skipped",
        t"Skipped {row_count} with {reason}{location}.",
        fixes=fixes,
        row=get_first_row_number(reader, sums),
        values=[count_rows(sums)],
    )


def _format_row_count(reader: RowReader, sums: pl.DataFrame) -> str:
    return pluralise(count_rows(sums), "cell" if reader.options.is_wide else "row")


def _format_first_row(reader: RowReader, sums: pl.DataFrame) -> Text:
    """Return a suffix such as " (the first is row 7)", or "" if rows are unordered."""
    if reader.source.numbering is None:
        return ""
    location = reader.source.describe_row(sums.select(pl.min(ROW)).item())
    if reader.options.is_wide:
        location = Message("in ", location)
    return t" ({location})" if count_rows(sums) == 1 else t" (the first is {location})"
