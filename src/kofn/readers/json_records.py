"""The reader of JSON Lines and of JSON arrays of records. A nested field is named with dots."""

import codecs
import json
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import narwhals as nw
import polars as pl

from kofn.core.errors import InputError
from kofn.core.limits import check_size
from kofn.core.messages import quote_value
from kofn.readers import header
from kofn.readers.cells import THREE_DECIMALS
from kofn.readers.content import (
    Content,
    TemporaryStorage,
    get_byte_count,
    iterate_blocks,
    read_prefix,
)
from kofn.readers.options import TableRequest
from kofn.readers.source import ROW, Numbering, Source, get_internal_name

type KeyPath = tuple[str, ...]
"""The keys that lead from a record to one of its values."""

type NumberedLine = tuple[int, bytes]

MAX_ARRAY_BYTES = 200 * 10**6
"""The size limit of a JSON array, which is parsed in memory. JSON Lines has no limit."""

_MAX_UNREQUESTED_FIELDS = 200  # limits the columns, since records may use ids as their keys
_MAX_SEARCHED_LINES = 200_000  # lines parsed in the search for each missing field: 1 to 2 seconds
_BLOCKS_PER_BATCH = 32  # enough for Polars to use several cores
_SIGNATURE_BYTES = 1000  # read by `is_json`; enough to skip a few lines of comments
_ERROR_CONTEXT_LENGTH = 30  # characters quoted on each side of a syntax error
_FORMAT_ADVICE = (
    'Give one record, such as {"lot": "A", "ok": true}, on each line, or an array of them.'
)


def is_json(content: Content) -> bool:
    """Return whether `content` starts like a record or an array of records, after any comments."""
    prefix = read_prefix(content, _SIGNATURE_BYTES).removeprefix(codecs.BOM_UTF8)
    return re.match(rb'\s*((#|//|```).*\s*)*+(\{\s*["}]|\[\s*[\[{\]])', prefix) is not None


def read_records(content: Content, request: TableRequest, storage: TemporaryStorage) -> Source:
    """Read the records in UTF-8 text, numbered by line, or else by their order in the array."""
    header.check_header_is_enabled(request)
    numbering: Numbering = "line"
    if not _is_json_lines(content):
        content = storage.store_chunks(_convert_to_json_lines(content))
        numbering = "record"
    paths = _find_key_paths(content, request, numbering)
    names = tuple(dict.fromkeys(map(".".join, paths)))
    try:
        header.require_columns(names, request)
    except InputError as error:
        if len(list(islice(_iterate_lines(content), 2))) > 1:
            raise
        # A single record may be a wrapper around the real ones.
        diagnostics = header.append_advice(error.diagnostics, _FORMAT_ADVICE)
        raise InputError.from_diagnostics(diagnostics) from None

    # Each line is parsed once. Later passes read these columns, which is many times faster.
    batches = (
        _parse_batch(batch, first_line_number, paths, numbering)
        for first_line_number, batch in _iterate_batches(content)
    )
    frames = [next(batches).lazy()]
    for batch_frame in batches:
        batch_frame.write_ipc(ipc_path := storage.make_path(), compression="lz4")
        frames.append(pl.scan_ipc(ipc_path, glob=False))
    count_columns = list(map(get_internal_name, header.find_count_indices(names, request)))
    padded_counts = pl.col(count_columns).str.replace(THREE_DECIMALS, "${0}0")
    return Source(nw.from_native(pl.concat(frames).with_columns(padded_counts)), names, numbering)


def _is_json_lines(content: Content) -> bool:
    """Return whether the first non-blank line opens neither an array nor an indented record."""
    first_line = next(_iterate_lines(content))[1].strip()
    return first_line != b"{" and not first_line.startswith(b"[")


def _convert_to_json_lines(content: Content) -> Iterator[bytes]:
    """Yield a line for each record of an array, or of a sequence of multi-line records.

    Raises `InputError` if `content` is invalid JSON or larger than `MAX_ARRAY_BYTES`.
    """
    advice = "Save it as JSON Lines, with one record on each line, which may be of any size."
    byte_count = get_byte_count(content)
    check_size("The JSON array", byte_count, MAX_ARRAY_BYTES, "bytes", advice=advice)
    text = read_prefix(content, byte_count).decode("utf-8-sig").rstrip()
    decode_value, delimiter = json.JSONDecoder().raw_decode, re.compile(r"\s*,?\s*")
    is_array = text.lstrip().startswith("[")
    offset = text.index("[") + 1 if is_array else 0
    try:
        while match := delimiter.match(text, offset):  # always matches, if only ""
            offset = match.end()
            is_closed = offset == len(text) - 1 and text[offset] == "]"
            is_at_end = is_closed if is_array else offset == len(text)
            if is_at_end:
                return
            start, offset = offset, decode_value(text, offset)[1]
            yield text[start:offset].replace("\n", " ").encode() + b"\n"
    except (ValueError, RecursionError) as error:
        line_number = text.count("\n", 0, getattr(error, "pos", offset)) + 1
        raise _make_syntax_error("line", line_number, error) from None


def _make_syntax_error(numbering: Numbering, number: int, error: Exception) -> InputError:
    """Create the error for the line or record `number`, on which `json` raised `error`."""
    reason = "nested too deeply, or a number too long"
    if isinstance(error, json.JSONDecodeError):
        start = max(error.pos - _ERROR_CONTEXT_LENGTH, 0)
        context = error.doc[start : error.pos + _ERROR_CONTEXT_LENGTH].strip()
        reason = f"near {quote_value(context)}: {error.msg}, column {error.colno}"
    return InputError(
        "invalid-json",
        f"{numbering.capitalize()} {number} is not valid JSON ({reason}). "
        "Correct it, or check that the file is not truncated.",
        row=number,
    )


def _iterate_batches(content: Content) -> Iterator[tuple[int, bytes]]:
    """Yield batches of whole lines, each with the number of its first line."""
    line_number, blocks = 1, iterate_blocks(content)
    while batch := b"".join(islice(blocks, _BLOCKS_PER_BATCH)):
        yield line_number, batch.removeprefix(codecs.BOM_UTF8)
        line_number += batch.count(b"\n")


def _split_lines(batch: bytes, first_line_number: int) -> Iterator[NumberedLine]:
    """Yield the non-blank lines of `batch`, with their numbers."""
    lines = enumerate(batch.split(b"\n"), first_line_number)
    return ((number, line) for number, line in lines if line.strip())


def _iterate_lines(content: Content) -> Iterator[NumberedLine]:
    """Yield the non-blank lines of `content`, with their numbers."""
    for first_line_number, batch in _iterate_batches(content):
        yield from _split_lines(batch, first_line_number)


def _iterate_candidate_lines(content: Content, name: str) -> Iterator[NumberedLine]:
    """Yield the lines that contain each key of the dotted `name`, without parsing them.

    A non-ASCII key can be escaped in many ways, so it excludes no line.
    """
    quoted_keys = [f'"{key}"'.encode() for key in name.split(".") if key.isascii()]

    def has_keys(text: bytes) -> bool:
        searchable_text = text.lower().replace(b".", b'"')  # so that "a.b" has the keys a and b
        return all(map(searchable_text.__contains__, quoted_keys))

    for first_line_number, batch in _iterate_batches(content):
        if has_keys(batch):
            lines = _split_lines(batch, first_line_number)
            yield from ((number, line) for number, line in lines if has_keys(line))


def _find_key_paths(content: Content, request: TableRequest, numbering: Numbering) -> list[KeyPath]:
    """Return the fields of the first records, and requested fields that first appear later.

    Unless `request.combines_rows`, every record is read. After the first `_MAX_UNREQUESTED_FIELDS`
    fields, only requested ones are kept. Raises `InputError` if no record has a field.
    """

    def collect_paths(lines: Iterable[NumberedLine]) -> dict[KeyPath, None]:
        records = (_parse_record(number, line, numbering) for number, line in lines)
        return dict.fromkeys(chain.from_iterable(records))

    # If each record is its own group, every field is a label, so all lines are searched.
    line_count = header.MAX_SEARCHED_ROWS if request.combines_rows else None
    paths = collect_paths(islice(_iterate_lines(content), line_count))
    if not paths:
        raise InputError("empty-table", f"The file holds no records. {_FORMAT_ADVICE}")
    requested_names = set(map(header.normalise_name, (*request.columns, *request.where_columns)))
    for name in sorted(requested_names - set(map(_normalise_path, paths))):
        for line in islice(_iterate_candidate_lines(content, name), _MAX_SEARCHED_LINES):
            if matches := [path for path in collect_paths([line]) if _normalise_path(path) == name]:
                paths |= dict.fromkeys(matches)
                break
    return [
        path
        for index, path in enumerate(paths)
        if index < _MAX_UNREQUESTED_FIELDS or _normalise_path(path) in requested_names
    ]


def _normalise_path(path: KeyPath) -> str:
    """Return the normalised column name of `path`."""
    return header.normalise_name(".".join(path))


def _parse_record(number: int, line: bytes, numbering: Numbering) -> dict[KeyPath, Any]:
    """Parse `line` into its leaf values, or raise `InputError` if it is not a JSON object."""
    try:
        record = json.loads(line)
        if isinstance(record, dict):
            return dict(_flatten_record(record, ()))
    except (ValueError, RecursionError) as error:
        raise _make_syntax_error(numbering, number, error) from None
    raise InputError(
        "invalid-record",
        f"{numbering.capitalize()} {number} is {quote_value(record)}, which is not a record. "
        f"{_FORMAT_ADVICE}",
        row=number,
    )


def _flatten_record(record: dict[str, Any], prefix: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten_record(value, (*prefix, key))
        else:
            yield (*prefix, key), value


def _parse_batch(
    batch: bytes, first_line_number: int, paths: list[KeyPath], numbering: Numbering
) -> pl.DataFrame:
    """Parse `batch` into `ROW` and text columns, so that types may vary between records."""
    try:
        nested_frame = pl.read_ndjson(batch, schema=_make_schema(paths))
        columns = [_extract_column(nested_frame, path) for path in paths]
    except pl.exceptions.PolarsError:
        columns = _parse_lines_in_python(_split_lines(batch, first_line_number), paths, numbering)
    column_by_name: dict[str, pl.Series] = {}
    for name, column in zip(map(".".join, paths), columns, strict=True):
        if name in column_by_name:  # {"a.b": 1} and {"a": {"b": 1}} are one column
            column = column.zip_with(column.is_not_null(), column_by_name[name])
        column_by_name[name] = column
    frame = pl.DataFrame(
        {get_internal_name(index): column for index, column in enumerate(column_by_name.values())}
    )
    if frame.height == batch.count(b"\n", 0, -1) + 1:  # no blank lines
        return frame.with_row_index(ROW, first_line_number)
    line_numbers = [number for number, _ in _split_lines(batch, first_line_number)]
    return frame.insert_column(0, pl.Series(ROW, line_numbers, dtype=pl.get_index_type()))


def _parse_lines_in_python(
    lines: Iterable[NumberedLine], paths: list[KeyPath], numbering: Numbering
) -> list[pl.Series]:
    """Return a text column for each path. Unlike Polars, `json` reads NaN and locates errors."""
    flat_lines = []
    for number, line in lines:
        record = _parse_record(number, line, numbering)
        values = {
            str(index): _stringify_unsupported_value(record.get(path))
            for index, path in enumerate(paths)
        }
        flat_lines.append(json.dumps(values, ensure_ascii=False))
    # Polars converts the values to text, so that both parsers format them identically.
    text = "\n".join(flat_lines).encode(errors="replace")
    schema = {str(index): pl.String for index in range(len(paths))}
    return pl.read_ndjson(text, schema=schema).get_columns()


def _make_schema(paths: list[KeyPath]) -> dict[str, Any]:
    """Return a Polars schema of nested structs, with a string at the end of each path."""
    subpaths_by_key: dict[str, list[KeyPath]] = {path[0]: [] for path in paths}
    for key, *subpath in paths:
        if subpath:
            subpaths_by_key[key].append(tuple(subpath))
    return {
        key: pl.Struct(_make_schema(subpaths)) if subpaths else pl.String
        for key, subpaths in subpaths_by_key.items()
    }


def _extract_column(frame: pl.DataFrame, path: KeyPath) -> pl.Series:
    """Return the text column at `path`, or nulls if it is a struct.

    `pl.col` is avoided because it interprets some names as regexes.
    """
    column = frame.get_column(path[0])
    if path[1:]:
        return _extract_column(column.struct.unnest(), path[1:])
    if column.dtype == pl.String:
        return column
    return pl.Series(dtype=pl.String).extend_constant(None, len(column))


def _stringify_unsupported_value(value: object) -> object:
    """Convert to text the values that Polars can't parse: NaN, infinity, lists, huge integers."""
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, list) or (isinstance(value, int) and value.bit_length() > 63):
        return json.dumps(value, ensure_ascii=False)
    return value
