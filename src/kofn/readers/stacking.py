"""Concatenation of tables, with labels for the file and the sheet that each row came from."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import narwhals as nw
from narwhals.dtypes import DType

from kofn.core.diagnostics import Diagnostic, add_prefix
from kofn.core.errors import InputError, prefix_errors
from kofn.core.messages import Private, quote_value
from kofn.readers import header
from kofn.readers.cells import to_unambiguous_text
from kofn.readers.options import TableRequest
from kofn.readers.source import ROW, ROWS_PER_PART, LazyFrame, Source, get_internal_name

type _ColumnKey = tuple[str, int]
"""Identifies a column across tables: its name, and the number of earlier columns of that name."""

_REQUESTED = -1  # replaces that number in the key of a column that an option names


class Part(NamedTuple):
    """One table of a stack. For a dataframe, `file` is its number, and `sheet` is empty."""

    file: str
    sheet: str
    source: Source


def stack_parts(parts: Sequence[Part], request: TableRequest) -> Source:
    """Concatenate the rows of `parts`, matching columns by name and not by position.

    Label columns for the file and the sheet come first, if they can vary or an option names them.
    With no such label, the first part's source is returned unchanged. Raises `InputError` if the
    parts use different engines, or one lacks a column that `where` uses.
    """
    labels = _make_origin_labels(parts, request)
    if not labels:
        return parts[0].source
    sources = [part.source for part in parts]
    if len({(source.frame.implementation, source.numbering is None) for source in sources}) > 1:
        raise InputError(
            "mixed-engines",
            "Stacked tables must share one engine. Concatenate lazy frames in their own engine.",
        )
    has_several_files = len({part.file for part in parts}) > 1
    origins = [
        describe_origin(part.file if has_several_files else "", part.sheet) for part in parts
    ]
    part_columns = [_map_column_keys(source.names, request) for source in sources]
    keys = list(dict.fromkeys(key for columns in part_columns for key in columns))
    for source, origin in zip(sources, origins, strict=True):
        with prefix_errors(f"In {origin}: "):
            _require_where_columns(source.names, keys, request)
    # The first table that has a column names it.
    name_by_key = {key: name for columns in reversed(part_columns) for key, name in columns.items()}

    internal_names = list(map(get_internal_name, range(len(labels) + len(keys))))
    frames = _align_columns(sources, part_columns, keys, request, len(labels))
    for part_index, frame in enumerate(frames):
        label_columns = (
            nw.lit(values[part_index]).alias(get_internal_name(index))
            for index, values in enumerate(labels.values())
        )
        row_offset = part_index * ROWS_PER_PART if sources[0].numbering else 0
        labelled_frame = frame.with_columns(*label_columns, nw.col(ROW).cast(nw.Int64) + row_offset)
        frames[part_index] = labelled_frame.select(*internal_names, ROW)
    part_descriptions = zip(origins, (source.numbering for source in sources), strict=True)
    return Source(
        nw.concat(frames),
        (*labels, *(name_by_key[key] for key in keys)),
        sources[0].numbering,
        (*_merge_diagnostics(sources, origins), *_diagnose_renamed_labels(labels)),
        decimal_marks=max((source.decimal_marks for source in sources), key=len),
        parts=tuple(part_descriptions) if len(parts) > 1 else (),
        part_label_count=len(labels),
        has_error_cells=any(source.has_error_cells for source in sources),
        where=request.where,
    )


def describe_origin(file: str, sheet: str) -> str:
    """Return a phrase such as "sheet 'May' in 'lots.xlsx'". Either argument may be empty."""
    phrases = [f"sheet {quote_value(sheet)}"] if sheet else []
    if file:
        phrases.append(f"table {file}" if file.isdigit() else quote_value(file))
    return " in ".join(phrases)


def _make_origin_labels(parts: Sequence[Part], request: TableRequest) -> dict[str, list[str]]:
    """Return each part's file and sheet by label name, if they vary or an option names them."""
    requested = set(map(header.normalise_name, (*request.label_columns, *request.where_columns)))
    existing = {header.normalise_name(name) for part in parts for name in part.source.names}
    files, sheets = [part.file for part in parts], [part.sheet for part in parts]
    labels = {}
    for label, values, may_vary in (
        (header.FILE_LABEL, files, len(set(files)) > 1),
        (header.SHEET_LABEL, sheets, request.all_sheets or len(request.sheet) > 1),
    ):
        name = header.ORIGIN_LABEL_PREFIX + label if label in existing else label
        if any(values) and (may_vary or name in requested):
            labels[name] = values
    return labels


def _map_column_keys(names: Sequence[str], request: TableRequest) -> dict[_ColumnKey, str]:
    """Map the key of each of a table's columns, in order, to its name in the stack.

    A column that an option names is matched by that name, which may be a number.
    """
    requested_names = header.find_requested_columns(names, request)
    columns: dict[_ColumnKey, str] = {}
    name_counts: Counter[str] = Counter()
    for index, name in enumerate(names):
        if index in requested_names:
            requested = requested_names[index]
            columns[requested, _REQUESTED] = requested if requested.isdigit() else name
        else:
            normalised = header.normalise_name(name)
            columns[normalised, name_counts[normalised]] = name
            name_counts[normalised] += 1
    return columns


def _require_where_columns(
    names: Sequence[str], keys: Sequence[_ColumnKey], request: TableRequest
) -> None:
    """Raise `InputError` if `names` lack a column that `where` uses in another table."""
    for column in request.where_columns:
        if (column.strip(), _REQUESTED) in keys:
            header.find_column_index(column, names)


def _align_columns(
    sources: Sequence[Source],
    part_columns: Sequence[dict[_ColumnKey, str]],
    keys: Sequence[_ColumnKey],
    request: TableRequest,
    first_index: int,
) -> list[LazyFrame]:
    """Return each source's frame with `ROW` and a column for each key, all in one schema.

    A missing column becomes null. One whose type differs between tables becomes text, or null in a
    table where its type is nested.

    Args:
        sources: The tables.
        part_columns: The result of `_map_column_keys` for each table.
        keys: Every column of the stack, in order.
        request: Says which columns hold counts.
        first_index: The index of the first key's internal name.
    """
    schemas = [source.frame.collect_schema() for source in sources]
    name_maps = [
        {key: get_internal_name(index) for index, key in enumerate(columns)}
        for columns in part_columns
    ]
    count_names = () if request.has_outcomes else request.measure_columns
    count_keys = {(name.strip(), _REQUESTED) for name in count_names}
    selections: list[list[nw.Expr]] = [[] for _ in sources]
    for index, key in enumerate(keys, first_index):
        dtypes = [
            schema[name_by_key[key]] if key in name_by_key else None
            for schema, name_by_key in zip(schemas, name_maps, strict=True)
        ]
        present_dtypes = [dtype for dtype in dtypes if dtype is not None]
        common_dtype = present_dtypes[0] if len(set(present_dtypes)) == 1 else nw.String()
        for selection, dtype, name_by_key in zip(selections, dtypes, name_maps, strict=True):
            if dtype is None or (dtype != common_dtype and dtype.is_nested()):
                column = nw.lit(None, common_dtype)
            elif dtype == common_dtype:
                column = nw.col(name_by_key[key])
            else:
                column = _cast_to_text(nw.col(name_by_key[key]), dtype, is_count=key in count_keys)
            selection.append(column.alias(get_internal_name(index)))
    return [
        source.frame.select(ROW, *selection)
        for source, selection in zip(sources, selections, strict=True)
    ]


def _cast_to_text(column: nw.Expr, dtype: DType, *, is_count: bool) -> nw.Expr:
    """Cast `column` to the text that a file would hold, so that the label 2.0 matches "2"."""
    if is_count:
        return to_unambiguous_text(column, dtype)
    text = column.cast(nw.String)
    return text.str.replace_all(r"\.0$", "") if dtype.is_float() else text


def _merge_diagnostics(sources: Sequence[Source], origins: Sequence[str]) -> list[Diagnostic]:
    """Return the notes of `sources`: once if all have it, or else prefixed with its origin."""
    shared = set.intersection(*(set(source.diagnostics) for source in sources))
    private_origins = (Private(origin, "one of the tables") for origin in origins)
    diagnostics = (
        diagnostic if diagnostic in shared else add_prefix(diagnostic, t"In {origin}: ")
        for source, origin in zip(sources, private_origins, strict=True)
        for diagnostic in source.diagnostics
    )
    return list(dict.fromkeys(diagnostics))


def _diagnose_renamed_labels(label_names: Iterable[str]) -> list[Diagnostic]:
    """Return a note for each origin label that was prefixed because a column has its name."""
    return [
        Diagnostic(
            "renamed-label",
            f"The table has a column {quote_value(column)}, so the label of each row's {column} "
            f"is {quote_value(name)}.",
            column=column,
            values=[name],
        )
        for name in label_names
        if (column := name.removeprefix(header.ORIGIN_LABEL_PREFIX)) != name
    ]
