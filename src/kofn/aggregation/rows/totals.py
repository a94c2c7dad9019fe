"""The queries that find summary rows in a source, and the diagnostics for them."""

from itertools import product
from typing import NamedTuple

import narwhals as nw
import polars as pl

from kofn.aggregation.options import MAX_MATCHED_VALUES
from kofn.aggregation.rows import matching, summary_labels
from kofn.aggregation.rows.filters import MAX_EXCLUDED_VALUES, ColumnValue, make_exclusion_fix
from kofn.aggregation.rows.merged_cells import is_originally_empty
from kofn.aggregation.rows.reader import MAX_SCANNED_LABELS, MEASURE_INDEX, RowReader, RowStatus
from kofn.aggregation.rows.summary_rows import SummaryDetector
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.messages import Option, Text, quote_value
from kofn.readers import cells
from kofn.readers.conditions import parse_cutoff
from kofn.readers.source import PART_INDEX, ROW, LazyFrame, get_internal_name

MAY_BE_SUMMARY = "may_be_summary"
"""The column that `add_summary_flag` adds, which the first pass must group by."""

MAX_ROW_WISE_ROWS = 50_000
"""A longer table is machine-written, and is checked by its sums and not row by row."""

_PERCENT_ROUNDING = 0.01  # of the trials: the error in summed successes from whole percentages
_MIN_ROLLUP_RATIO = 1.5  # of a row's trials to the mean, as when one row of three sums the others
_TOTAL_HINT_OR_MEAN = f"{summary_labels.TOTAL_HINT}|{summary_labels.MEAN}"
_KEEP_TOTALS_FIX = Fix("Count every row", "tally", {"totals": "keep"})


class SummaryRows(NamedTuple):
    """The result of the search for summary rows.

    Attributes:
        excluded_row_ids: The `ROW` of each labelled, exact total in the last row of a table.
        notes: On those, and on last rows that are exact totals with no such label.
        error: The diagnostic for any other suspected summary.
    """

    excluded_row_ids: tuple[int, ...] = ()
    notes: tuple[Diagnostic, ...] = ()
    error: Diagnostic | None = None


def add_summary_flag(reader: RowReader, rows: LazyFrame) -> LazyFrame:
    """Add `MAY_BE_SUMMARY`: whether a row of counts has a blank title, or a summary's label."""
    if reader.options.has_outcomes:
        return rows.with_columns(nw.lit(False).alias(MAY_BE_SUMMARY))
    titles, remarks = reader.scanned_labels
    flags = [is_originally_empty(reader, column) for column in titles]
    flags.append(_match_labels(reader, titles + remarks, _TOTAL_HINT_OR_MEAN))
    return rows.with_columns(nw.any_horizontal(*flags, ignore_nulls=True).alias(MAY_BE_SUMMARY))


def find_summary_rows(
    reader: RowReader, sums: pl.DataFrame, context_rows: LazyFrame | None
) -> SummaryRows:
    """Find the totals and means among the reader's rows.

    Args:
        reader: The reader of the selected rows.
        sums: The sums of the first pass over them.
        context_rows: Those rows and others that `where` dropped, which a total may include; or
            None if there are no others to consider.
    """
    if reader.options.totals == "keep":
        return SummaryRows()
    if reader.options.has_outcomes:
        error = _diagnose_outcome_labels(reader, sums)
        return SummaryRows(error=error or _diagnose_mean_measurements(reader, context_rows))
    return _find_count_summaries(reader, sums, context_rows)


def _find_count_summaries(
    reader: RowReader, sums: pl.DataFrame, context_rows: LazyFrame | None
) -> SummaryRows:
    """Apply `SummaryDetector` to rows of counts, unless `sums` rules out any summary."""
    source = reader.source
    is_short = sums["rows"].sum() <= MAX_ROW_WISE_ROWS * len(reader.measures)
    is_ordered = bool(source.numbering) and is_short
    if not is_ordered:
        context_rows = None
    if not (
        sums[MAY_BE_SUMMARY].any() or context_rows is not None or _has_large_row(sums, is_ordered)
    ):
        return SummaryRows()
    entries = (
        _collect_row_entries(reader, source.frame)
        if is_ordered
        else _collect_grouped_entries(reader)
    )
    tables = [entries]
    if context_rows is not None:
        tables.append(_collect_row_entries(reader, context_rows.head(MAX_ROW_WISE_ROWS)))

    is_labelled_by_row: dict[int, bool] = {}  # for each final total
    suspect_ids: list[int] = []
    for table in filter(len, tables):
        parts = [_create_detector(reader, part) for part in table.partition_by("part")]
        if source.numbering:
            is_labelled_by_row |= filter(None, (part.find_final_total() for part in parts))
        labelled_rows = [
            row_id for row_id, is_labelled in is_labelled_by_row.items() if is_labelled
        ]
        detector = _create_detector(reader, table.filter(~pl.col(ROW).is_in(labelled_rows)))
        is_suspect = detector.find_suspects(is_ordered=is_ordered)
        suspect_ids.extend(detector.table["entry_id"].filter(is_suspect))
        for part in parts if source.parts else ():
            suspect_ids.extend(part.table["entry_id"].filter(part.find_hinted_rollups()))

    final_rows = sorted(is_labelled_by_row.keys() & set(entries[ROW]))
    excluded_rows = [row_id for row_id in final_rows if is_labelled_by_row[row_id]]
    notes = [_note_excluded_total(reader, row_id) for row_id in excluded_rows]
    if reader.options.out_of is None:
        counted_rows = (row_id for row_id in final_rows if not is_labelled_by_row[row_id])
        notes += [_note_counted_total(reader, row_id) for row_id in counted_rows]
    entries = entries.filter(~pl.col(ROW).is_in(excluded_rows))
    error = _diagnose_suspects(reader, entries, suspect_ids, _list_entry_columns(reader))
    return SummaryRows(tuple(excluded_rows), tuple(notes), error)


def _note_excluded_total(reader: RowReader, row_id: int) -> Diagnostic:
    return Diagnostic(
        "total-row-excluded",
        t"Left out {reader.source.describe_row(row_id)}, which is the total of the rows above it.",
        fixes=[_KEEP_TOTALS_FIX],
        row=reader.source.get_row_number(row_id),
    )


def _note_counted_total(reader: RowReader, row_id: int) -> Diagnostic:
    return Diagnostic(
        "possible-total-counted",
        t"Counted {reader.source.describe_row(row_id)}, though it equals the sum of the rows "
        t"above it. Check that it should.",
        row=reader.source.get_row_number(row_id),
    )


def _has_large_row(sums: pl.DataFrame, is_ordered: bool) -> bool:
    """Return whether a row has enough trials to sum two others or, if unordered, to be a rollup."""
    max_n, total_n, row_count = sums.select(pl.max("max_n"), pl.sum("n", "rows")).row(0)
    if not total_n:
        return False
    if is_ordered:
        min_n_bound = total_n - (row_count - 1) * max_n
        return bool(max_n >= 2 * min_n_bound)
    return bool(max_n >= _MIN_ROLLUP_RATIO * total_n / row_count)


def _match_labels(reader: RowReader, columns: list[str], pattern: str) -> nw.Expr:
    """Return whether a row has a text cell in `columns` that matches `pattern`."""
    matches = (
        nw.col(column).cast(nw.String).str.contains(pattern)
        for column in columns
        if cells.is_text(reader.schema[column])
    )
    always_false = nw.col(ROW) < 0  # gives the expression a column when none holds text
    return nw.any_horizontal(always_false, *matches, ignore_nulls=True)


def _list_entry_columns(reader: RowReader) -> list[str]:
    """Return the columns that may distinguish a suspect from other rows, the best first."""
    titles, remarks = reader.scanned_labels
    return [*titles, *remarks, *reversed(reader.measures[0].values())]


def _create_detector(reader: RowReader, entries: pl.DataFrame) -> SummaryDetector:
    k_tolerance = _PERCENT_ROUNDING * pl.col("n") + 1 if reader.options.has_shares else pl.lit(0.0)
    table = entries.with_columns(k_tolerance=k_tolerance, mean_tolerance=len(reader.measures) / 2)
    return SummaryDetector(table, *reader.scanned_labels, has_trials=reader.options.out_of is None)


def _select_entries(reader: RowReader, rows: LazyFrame) -> LazyFrame:
    """Convert the result of `reader.read_rows` to entries for `SummaryDetector`."""
    titles, remarks = reader.scanned_labels
    return rows.filter(nw.col("status") != RowStatus.BLANK.value).select(
        ROW,
        "rows",
        *(cells.to_trimmed_text(nw.col(column)) for column in _list_entry_columns(reader)),
        *(is_originally_empty(reader, name).alias(f"{name}_is_empty") for name in titles + remarks),
        k=nw.col("k").clip(lower_bound=0),
        n=nw.col("n" if reader.options.out_of is None else "k").clip(lower_bound=0),
        part=PART_INDEX,
    )


def _collect_row_entries(reader: RowReader, frame: LazyFrame) -> pl.DataFrame:
    """Return an entry for each row of `frame`, in order. A wide table's measures are summed."""
    entries = reader.source.collect(_select_entries(reader, reader.read_rows(frame)))
    if reader.options.is_wide:
        entries = entries.with_columns(pl.sum("k", "n").over(ROW)).unique(ROW)
    return entries.sort(ROW).with_columns(entry_id=ROW)


def _collect_grouped_entries(reader: RowReader) -> pl.DataFrame:
    """Aggregate any number of rows into few entries. A wide table's first measure stands for all.

    Rows are grouped only by cells that are blank, have a summary's label, or equal the cell of the
    row with the most trials.
    """
    source, columns = reader.source, _list_entry_columns(reader)
    first_measure = reader.read_rows(source.frame).filter(nw.col(MEASURE_INDEX) == 0)
    rows = _select_entries(reader, first_measure)
    largest_row = source.collect(rows.top_k(1, by="n").select(columns))

    def mask_ordinary_cells(column: str) -> nw.Expr:
        cell = nw.col(column)
        has_summary_label = cell.str.contains(summary_labels.ANY_SUMMARY)
        return nw.when(cell.is_in(["", *largest_row[column]]) | has_summary_label).then(cell)

    keys = [column for column in rows.columns if column not in ("k", "n", "rows", ROW)]
    groups = rows.with_columns(*map(mask_ordinary_cells, columns)).group_by(keys)
    entries = source.collect(groups.agg(nw.col("k", "n", "rows").sum(), nw.col(ROW).max()))
    return entries.sort(ROW, *columns, nulls_last=True).with_row_index("entry_id")


def _diagnose_outcome_labels(reader: RowReader, sums: pl.DataFrame) -> Diagnostic | None:
    """Find a summary by its label, in `by` or a sheet's first column, as outcomes have no sums."""
    source = reader.source
    group_columns = [column for column in reader.key_columns if column in sums]
    observed = sums.filter(pl.col("status") != RowStatus.BLANK)
    tables = [observed.select(ROW, column).cast({column: pl.String}) for column in group_columns]
    first_column, outcome = get_internal_name(source.part_label_count), reader.measure_columns[0]
    has_role = first_column in (*reader.measure_columns, *group_columns)
    if source.numbering == "spreadsheet" and not has_role:
        rows = source.collect(
            source.frame.head(MAX_ROW_WISE_ROWS).select(ROW, first_column, outcome)
        )
        if rows[first_column].cast(pl.String).str.contains(_TOTAL_HINT_OR_MEAN).any():
            is_blank = cells.is_blank(cells.to_trimmed_text(nw.col(outcome)))
            label = cells.to_raw_text(nw.col(first_column))
            tables.append(nw.from_native(rows).filter(~is_blank).select(ROW, label).to_native())
    # Under a cutoff the outcomes are measurements, whose mean would be counted as one more.
    pattern = summary_labels.UNAMBIGUOUS_SUMMARY if _has_cutoff(reader) else summary_labels.TOTAL
    for table in tables:
        column = table.columns[1]
        entries = table.sort(ROW).with_columns(
            pl.col(column).str.strip_chars(cells.WHITESPACE), entry_id=ROW
        )
        labels = entries[column]
        is_suspect = labels.str.contains(pattern)
        if labels.filter(is_suspect).str.contains(summary_labels.MEAN).any():
            is_suspect |= labels.str.contains(summary_labels.STATISTIC)
        suspect_ids = entries[ROW].filter(is_suspect).to_list()
        if error := _diagnose_suspects(reader, entries, suspect_ids, [column]):
            return error
    return None


def _diagnose_mean_measurements(
    reader: RowReader, context_rows: LazyFrame | None
) -> Diagnostic | None:
    """Under a cutoff, find a row labelled as a mean whose measurement agrees with the others."""
    source, labels = reader.source, reader.leading_labels[:MAX_SCANNED_LABELS]
    if not (source.numbering and _has_cutoff(reader)):
        return None
    rows = (source.frame if context_rows is None else context_rows).head(MAX_ROW_WISE_ROWS)
    if not source.find_first_row(rows.filter(_match_labels(reader, labels, summary_labels.MEAN))):
        return None
    outcome = reader.measure_columns[0]
    decimals = cells.to_trimmed_text(nw.col(outcome)).str.replace_all("^[^.,]*[.,]?", "")
    measurements = rows.select(
        ROW,
        *(cells.to_trimmed_text(nw.col(column)) for column in labels),
        k=matching.parse_numbers(source, outcome),
        mean_tolerance=0.5 / 10.0 ** decimals.str.len_chars().cast(nw.Float64),
    )
    entries = source.collect(measurements.drop_nulls()).with_columns(
        entry_id=ROW, rows=1, n=1, k_tolerance=0, part=0
    )
    is_mean = SummaryDetector(entries, labels, [], has_trials=False).find_means(is_ordered=True)
    selected_rows = source.collect(source.frame.head(MAX_ROW_WISE_ROWS).select(ROW))
    selected_entries = entries.join(selected_rows, on=ROW).sort(ROW)
    return _diagnose_suspects(
        reader, selected_entries, entries[ROW].filter(is_mean).to_list(), labels
    )


def _has_cutoff(reader: RowReader) -> bool:
    return any(map(parse_cutoff, reader.options.success))


def _diagnose_suspects(
    reader: RowReader, entries: pl.DataFrame, suspect_ids: list[int], columns: list[str]
) -> Diagnostic | None:
    """Return the error for the first suspect, unless none or all of `entries` are suspects.

    Args:
        reader: The reader of the selected rows.
        entries: A table with `ROW`, `entry_id` and `columns`, in row order.
        suspect_ids: The `entry_id` of each suspected summary.
        columns: The text columns on which a condition might exclude the suspects.
    """
    entries = entries.with_columns(is_suspect=pl.col("entry_id").is_in(suspect_ids))
    if entries["is_suspect"].n_unique() < 2:
        return None
    source, suspect = reader.source, entries.filter("is_suspect").row(0, named=True)
    blank_titles = (
        name for name in reader.scanned_labels.titles if suspect.get(f"{name}_is_empty")
    )
    kind, evidence, values = "a total", "its counts are the sum of other rows", []
    if summary_label := summary_labels.find_summary_label(suspect, columns):
        column: str | None = summary_label[0]
        label = summary_label[1]
        evidence, values = f"it is labelled {quote_value(label)}", [label]
        if summary_labels.matches_pattern(label, summary_labels.STATISTIC):
            kind = "a summary statistic"
        elif summary_labels.matches_pattern(label, summary_labels.MEAN):
            kind = "a mean"
    elif column := next(blank_titles, None):
        evidence = "its label is blank"
    fixes = _suggest_suspect_exclusion(reader, entries, columns)
    advice: Text = "" if fixes else t" Delete it, or exclude it with {Option('where')}."
    return Diagnostic(
        "summary-row",
        t"Counting {source.describe_row(suspect[ROW])} could count other rows twice. It appears "
        t"to be {kind}, because {evidence}.{advice}",
        fixes=[*fixes, _KEEP_TOTALS_FIX],
        row=source.get_row_number(suspect[ROW]),
        column=column and reader.column_names[column],
        values=values,
    )


def _suggest_suspect_exclusion(
    reader: RowReader, entries: pl.DataFrame, columns: list[str]
) -> list[Fix]:
    """Return a fix that excludes every suspect in `entries` and leaves other rows, if one exists.

    A few conditions on labels are preferred, and then any number that also use the counts.
    """
    labels = [column for column in columns if column not in reader.measure_columns]
    max_count = MAX_MATCHED_VALUES - len(reader.options.where)
    searches = (labels, min(MAX_EXCLUDED_VALUES, max_count)), (columns, max_count)
    for (candidates, limit), allow_shared_labels in product(searches, (True, False)):
        if values := _cover_suspects(entries, candidates, limit, allow_shared_labels):
            description = "Leave out the summary rows"
            return [make_exclusion_fix(reader.source, reader.options, description, values)]
    return []


def _cover_suspects(
    entries: pl.DataFrame, columns: list[str], max_count: int, allow_shared_labels: bool
) -> list[ColumnValue]:
    """Choose cell values, by greedy set cover, so that every suspect has one of them.

    Args:
        entries: A table with `is_suspect` and the text `columns`.
        columns: The columns to choose from, the best first.
        max_count: The most values to choose.
        allow_shared_labels: Whether a label such as "Total" may be chosen although some entries
            that aren't suspects have it too. No other such value is chosen.

    Returns:
        The values, or none if `max_count` is too few or every entry would have one.
    """
    if not columns:
        return []
    normalised = nw.from_native(entries).select(
        cells.normalise_for_matching(nw.col(column)) for column in columns
    )
    all_cells = pl.concat(
        entries.select(
            "is_suspect", column=pl.lit(name), value=name, key=normalised[name].to_native()
        )
        .with_row_index("index")
        .drop_nulls("value")
        for name in columns
    ).with_columns(is_summary=pl.col("value").str.contains(summary_labels.ANY_SUMMARY))
    is_eligible = pl.col("is_suspect").all().over("column", "key")
    if allow_shared_labels:
        is_eligible |= pl.col("value").str.contains(summary_labels.UNAMBIGUOUS_SUMMARY)
    candidates = all_cells.filter("is_suspect", is_eligible)
    uncovered_count = entries["is_suspect"].sum()
    chosen: list[pl.DataFrame] = []
    while len(candidates) and len(chosen) < max_count:
        equal_cells = candidates.group_by("column", "key", maintain_order=True)
        coverage = equal_cells.agg("index", pl.first("value", "is_summary"), pl.len())
        best = coverage.sort("len", "is_summary", descending=True, maintain_order=True).head(1)
        chosen.append(best.select("column", "key", "value"))
        candidates = candidates.filter(~pl.col("index").is_in(best["index"][0].to_list()))
        uncovered_count -= best["len"][0]
    if uncovered_count:
        return []
    values = pl.concat(chosen)
    excluded_cells = all_cells.join(values, on=["column", "key"], how="semi")
    if excluded_cells["index"].n_unique() == len(entries):
        return []
    return list(zip(values["column"], values["value"], strict=True))
