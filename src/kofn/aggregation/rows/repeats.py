"""The options that drop rows which count the same trials again: `distinct` and `cumulative`."""

import narwhals as nw
import polars as pl

from kofn.aggregation.locations import add_cell_location
from kofn.aggregation.rows import summary_labels
from kofn.aggregation.rows.labels import compute_similarity_keys, normalise_labels
from kofn.aggregation.rows.reader import RowReader
from kofn.aggregation.rows.sums import aggregate_by
from kofn.aggregation.time_order import rank_times
from kofn.core.diagnostics import Diagnostic
from kofn.core.errors import InputError
from kofn.core.messages import Option, quote_value
from kofn.core.text import join_with_and
from kofn.readers import cells
from kofn.readers.source import ROW, LazyFrame

_TIME_KEY = "time_key"


def drop_repeated_rows(reader: RowReader) -> list[Diagnostic]:
    """Apply `distinct` and then `cumulative` to the reader's rows, and return a note for each.

    Raises:
        InputError: If a row has a value of `cumulative` that can't be ordered.
    """
    options, notes = reader.options, []
    if options.distinct:
        columns = [*list_row_labels(reader), *reader.measure_columns]
        rows = reader.source.frame.unique(columns, keep="first", order_by=[ROW])
        reader.replace_frame(_restore_order(reader, rows))
        notes.append(Diagnostic("distinct-rows", "Identical rows were counted once."))
    if options.cumulative is not None:
        column = reader.resolve_column(options.cumulative)
        keys = [key for key in reader.key_columns if key != column]
        reader.replace_frame(_restore_order(reader, _select_last_rows(reader, column, keys)))
        name = reader.column_names[column]
        key_names = join_with_and([quote_value(reader.column_names[key]) for key in keys] or [""])
        message = (
            f"The counts are cumulative, so only the rows at the last {quote_value(name)} "
            f"{f'of each {key_names}' if keys else 'in the table'} were counted."
        )
        notes.append(Diagnostic("last-rows-counted", message, column=name))
    return notes


def list_row_labels(reader: RowReader) -> list[str]:
    """Return the labels that tell rows of counts apart. A file or sheet does so only as a key."""
    origins = set(list(reader.column_names)[: reader.source.part_label_count])
    excluded = {reader.measure_label, *origins.difference(reader.key_columns)}
    return [column for column in reader.labels if column not in excluded]


def _restore_order(reader: RowReader, rows: LazyFrame) -> LazyFrame:
    return rows.sort(ROW) if reader.source.numbering else rows


def _select_last_rows(reader: RowReader, column: str, keys: list[str]) -> LazyFrame:
    """Return the rows at the last value of `column` that has counts, for each value of `keys`."""
    source = reader.source
    rows = source.frame.filter(_is_reported(reader))
    source.check_cell_errors(rows, [column, *keys])
    group_keys = {f"{key}_key": _build_group_key(reader, key) for key in keys}
    rows = rows.with_columns(_build_time_key(reader, rows, column).alias(_TIME_KEY), **group_keys)
    last_times = aggregate_by(rows, list(group_keys), nw.col(_TIME_KEY).max())
    if rows.implementation.is_polars():  # so that later queries scan the source once
        last_times = nw.from_native(source.collect(last_times).lazy())
    join_keys = [*group_keys, _TIME_KEY]
    return rows.join(last_times, on=join_keys, how="semi").drop(join_keys)


def _is_reported(reader: RowReader) -> nw.Expr:
    """Return whether a row would be counted or be an error, as opposed to skipped as blank."""
    options = reader.options
    if options.has_outcomes and options.blank == "zero":
        return nw.col(ROW) >= 0
    is_blank = cells.is_blank if options.has_outcomes else cells.is_blank_count
    combine_roles = nw.all_horizontal if options.blank == "skip" else nw.any_horizontal
    flags_by_measure = (
        [~is_blank(cells.to_trimmed_text(nw.col(column))) for column in measure.values()]
        for measure in reader.measures
    )
    return nw.any_horizontal(
        *(combine_roles(*flags, ignore_nulls=True) for flags in flags_by_measure), ignore_nulls=True
    )


def _build_group_key(reader: RowReader, column: str) -> nw.Expr:
    """Return text that is never null, and is equal for the cells of `column` that are one label."""
    text = cells.to_trimmed_text(nw.col(column))
    if column not in (*reader.by, *reader.within):
        return text
    distinct = reader.source.collect(reader.source.frame.select(label=text).unique())
    labels = normalise_labels(distinct, ["label"])["label"]
    if reader.options.alike == "merge":
        labels = compute_similarity_keys(labels)
    if not labels.is_duplicated().any():
        return text
    label_by_text = dict(zip(distinct["label"], labels, strict=True))
    return text.replace_strict(label_by_text, default="", return_dtype=nw.String())


def _build_time_key(reader: RowReader, rows: LazyFrame, column: str) -> nw.Expr:
    """Return an expression that sorts `column` chronologically, or raise if a cell has no order."""
    source, cell, dtype = reader.source, nw.col(column), reader.schema[column]
    if dtype.is_numeric() or dtype.is_temporal():
        if row := source.find_first_row(rows.filter(cells.is_empty(cell, dtype)).select(ROW)):
            raise _make_unordered_error(reader, row[ROW], column, "")
        return cell
    text = cells.to_trimmed_text(cell)
    distinct = source.collect(
        rows.select(ROW, text=text).group_by("text").agg(nw.col(ROW).min())
    ).sort(ROW, "text")
    ranked = distinct.with_columns(rank=rank_times(distinct["text"]))
    for row in ranked.filter(pl.col("rank").is_null()).head(1).iter_rows(named=True):
        raise _make_unordered_error(reader, row[ROW], column, row["text"])
    rank_by_text = {"": 0} | dict(zip(ranked["text"], ranked["rank"], strict=True))
    return text.replace_strict(rank_by_text, default=0, return_dtype=nw.Int64())


def _make_unordered_error(reader: RowReader, row_id: int, column: str, text: str) -> InputError:
    # Any other text, such as "final", may name the very rows to keep.
    is_excludable = not text or summary_labels.matches_pattern(text, summary_labels.TOTAL)
    fixes = (
        reader.suggest_exclusion("Leave out such rows", [(column, text)]) if is_excludable else []
    )
    diagnostic = Diagnostic(
        "unordered-time",
        t"{Option('cumulative')} needs a number, a time or an unambiguous date such as 2024-03-31 "
        t"in every counted row, all in one format.",
        fixes=fixes,
    )
    located = add_cell_location(diagnostic, reader.source, row_id, column, text)
    return InputError.from_diagnostics([located])
