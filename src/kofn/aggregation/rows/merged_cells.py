"""Labels that are written once for several rows, as merged cells are when exported as text."""

import narwhals as nw
import polars as pl

from kofn.aggregation.locations import add_cell_location
from kofn.aggregation.rows.filters import RowFilter, combine_filters
from kofn.aggregation.rows.labels import is_blank_label
from kofn.aggregation.rows.reader import RowReader
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.messages import Option
from kofn.readers import cells
from kofn.readers.source import PART_INDEX, ROW, LazyFrame

_FILL_DOWN_FIX = Fix("Give such rows the label above", "tally", {"fill_down": True})

_LAYOUT_SAMPLE_SIZE = 1000  # rows; a sheet's layout is evident well within these
_MIN_BLANK_FRACTION = 0.2  # of rows; among labels that never repeat, fewer blanks are omissions


def is_originally_empty(reader: RowReader, column: str) -> nw.Expr:
    """Return whether a cell of `column` was empty before `fill_labels_down`."""
    if f"{column}_was_empty" in reader.source.frame.columns:
        return nw.col(f"{column}_was_empty")
    return cells.is_empty(nw.col(column), reader.schema[column])


def has_measure(reader: RowReader) -> nw.Expr:
    """Return whether a row has any count or outcome."""
    are_filled = (~is_originally_empty(reader, column) for column in reader.measure_columns)
    return nw.any_horizontal(*are_filled, ignore_nulls=True)


def fill_labels_down(reader: RowReader) -> LazyFrame:
    """Return the rows with each empty label replaced by the one above it in the same table.

    The key columns are filled, and the leading labels that don't start empty. Any other column is
    assumed to hold remarks.
    """
    source = reader.source
    if source.numbering is None:
        raise InputError(
            "unordered-rows",
            t"{Option('fill_down')} needs ordered rows, and this engine's are unordered. "
            t"Fill the labels in the engine.",
            fixes=[Fix("Leave blank labels as they are", "tally", {"fill_down": None})],
        )
    first_row = source.frame.filter(has_measure(reader)).head(1)
    empty_flags = (is_originally_empty(reader, column) for column in reader.leading_labels)
    starts_empty = source.collect(first_row.select(ROW, *empty_flags))
    columns = {column for column in reader.leading_labels if not starts_empty[column].any()}
    columns.update(reader.key_columns)
    flags = {f"{column}_was_empty": is_originally_empty(reader, column) for column in columns}
    flagged = source.frame.with_columns(part=PART_INDEX, **flags).to_native()
    labels = (pl.when(~pl.col(f"{column}_was_empty")).then(column) for column in columns)
    filled = flagged.with_columns(label.forward_fill().over("part") for label in labels)
    frame: LazyFrame = nw.from_native(filled.drop("part"))
    return frame


def suggest_fill_down(reader: RowReader, column: str) -> list[Fix]:
    """Return the `fill_down` fix if it would leave no blank in `column`.

    That is so if the first data row of each stacked table has a label.
    """
    source = reader.source
    if source.numbering is None or reader.options.fill_down:
        return []
    rows = source.frame.filter(has_measure(reader))
    flags = rows.select(ROW, part=PART_INDEX, is_empty=is_originally_empty(reader, column))
    first_rows = flags.unique("part", keep="first", order_by=ROW) if source.parts else flags.head(1)
    return [] if source.collect(first_rows)["is_empty"].any() else [_FILL_DOWN_FIX]


def check_merged_cells(
    reader: RowReader, unfiltered_rows: LazyFrame, filters: list[RowFilter], sums: pl.DataFrame
) -> None:
    """Raise `InputError` if blank labels that affect grouping or filtering look like merged cells.

    Args:
        reader: The reader of the filtered rows.
        unfiltered_rows: The source's rows before `filters`.
        filters: The conditions of `where`. One that tests for a blank exempts its column.
        sums: The sums of the counted rows, with normalised labels.
    """
    source = reader.source
    if source.numbering is None or reader.options.fill_down:
        return
    filtered_columns = [item.column for item in filters if item.column in reader.leading_labels]
    exempt_columns = {item.column for item in filters if not item.condition.value}
    key_columns = [
        column
        for column in reader.key_columns
        if column not in sums or is_blank_label(sums[column]).any()
    ]
    errors = []
    for column in dict.fromkeys([*key_columns, *filtered_columns]):
        if column in exempt_columns:
            continue
        is_empty = is_originally_empty(reader, column)
        meets_other_filters = combine_filters(item for item in filters if item.column != column)
        rows = unfiltered_rows.head(_LAYOUT_SAMPLE_SIZE).filter(has_measure(reader) | ~is_empty)
        label = nw.when(~is_empty).then(cells.to_trimmed_text(nw.col(column)))
        sample = source.collect(
            rows.select(ROW, label=label, is_affected=is_empty & meets_other_filters)
        )
        if sample["is_affected"].any() and _has_merged_layout(
            sample["label"], column in key_columns
        ):
            error = Diagnostic(
                "merged-labels",
                "Each label in that column starts a block of blanks, as when merged cells are "
                "exported.",
                fixes=[
                    _FILL_DOWN_FIX,
                    *reader.suggest_exclusion("Leave out such rows", [(column, "")]),
                ],
            )
            row_id = sample.filter("is_affected")[ROW][0]
            errors.append(add_cell_location(error, source, row_id, column, None))
    if errors:
        raise InputError.from_diagnostics(errors)


def _has_merged_layout(labels: pl.Series, is_key_column: bool) -> bool:
    """Return whether `labels`, which are null where blank, occur only at the start of blocks.

    In a log, by contrast, a label often follows itself, and blanks are few.
    """
    present = labels.drop_nulls()
    if labels[0] is None or (present == present.shift()).any():
        return False
    # If no key repeats, only the blanks could give a group more rows. A single one is an omission.
    has_many_blanks = labels.null_count() >= max(2, _MIN_BLANK_FRACTION * len(labels))
    if is_key_column and present.is_unique().all() and has_many_blanks:
        return True
    starts_block = labels.is_not_null() & labels.shift(-1, fill_value="").is_null()
    return 2 * starts_block.sum() > len(present)
