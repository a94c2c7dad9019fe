"""The reader of delimited text.

Polars splits the rows. It is fast, but correct only on regular text: it would keep the quotes in
`A, "yes"`, and accept a row with too many fields. So every block of the file is first checked
against one grammar, and an irregular block is rewritten by the `csv` module or rejected.
"""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, pairwise

import numpy as np
import polars as pl

from kofn.core.csv_escaping import ESCAPED_FORMULA_PATTERN
from kofn.core.digit_grouping import make_grouped_pattern
from kofn.core.errors import InputError
from kofn.core.messages import quote_values
from kofn.readers import cells
from kofn.readers.content import (
    Content,
    TemporaryStorage,
    get_byte_count,
    iterate_blocks,
    read_prefix,
)
from kofn.readers.delimited_layout import Layout, detect_layout, unescape_formulas
from kofn.readers.field_counts import has_uniform_field_count
from kofn.readers.header import Row, find_measure_indices
from kofn.readers.options import TableRequest
from kofn.readers.source import Source, get_internal_name, to_source_frame

_SAMPLE_BYTES = 2**20  # enough for the title lines and the header of even a very wide table
_MAX_FIELD_LENGTH = 2**26  # characters; a transcript can exceed the default limit of `csv`
_UNANCHORED_ESCAPE_PATTERN = ESCAPED_FORMULA_PATTERN.removeprefix("^").encode()
_COMMA_GROUPED_INTEGER = re.compile(make_grouped_pattern(","))


def read_delimited(content: Content, request: TableRequest, storage: TemporaryStorage) -> Source:
    """Return the table in the UTF-8 text `content` as a lazy `Source` of text columns.

    Every row is validated first, so a missing header or an ambiguous row raises `InputError` here.
    Text that Polars would misread is rewritten to `storage`.
    """
    with _allow_long_fields():
        sample = _read_sample(content)
        layout = detect_layout(sample, request)
        preamble = read_prefix(content, layout.data_offset)
        # Polars skips lines by counting \n, and takes a leading x^ for the signature of zlib.
        can_skip_preamble = not (_has_bare_carriage_return(preamble) or preamble.startswith(b"x^"))
        blocks = iterate_blocks(content, layout.data_offset)
        if not (can_skip_preamble and all(_is_regular(block, layout) for block in blocks)):
            preamble = b"\n"
            regular_blocks = _regularise_blocks(content, layout, request)
            content = storage.store_chunks(chain([preamble], regular_blocks))
    # Every cell is text: inferring types would turn the label 007 into 7, and 1.200 into 1.2.
    frame = pl.scan_csv(
        content,
        has_header=False,
        separator=layout.separator,
        skip_lines=len(preamble.splitlines()),
        schema={get_internal_name(index): pl.String for index in range(len(layout.names))},
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
        glob=False,
    )
    return Source(
        to_source_frame(frame, layout.preamble_row_count + 1),
        layout.names,
        "spreadsheet",
        layout.diagnostics,
        # Semicolons suggest a locale whose decimal mark is the comma.
        decimal_marks=".," if layout.separator == ";" else ".",
        estimated_row_count=get_byte_count(content) * sample.count(b"\n") // len(sample),
    )


@contextmanager
def _allow_long_fields() -> Iterator[None]:
    """Increase the `csv` module's limit on the length of a field, within the `with` block."""
    previous_limit = csv.field_size_limit(_MAX_FIELD_LENGTH)
    try:
        yield
    finally:
        csv.field_size_limit(previous_limit)


def _read_sample(content: Content) -> bytes:
    """Return the whole lines in the first `_SAMPLE_BYTES`, or all those bytes if there are none."""
    sample = read_prefix(content, _SAMPLE_BYTES)
    if len(sample) < _SAMPLE_BYTES:
        return sample
    return sample[: max(sample.rfind(b"\n"), sample.rfind(b"\r")) + 1] or sample


def _is_regular(block: bytes, layout: Layout) -> bool:
    """Return whether Polars reads `block` correctly.

    Each line must be one row, with no more fields than the header, and quotes only around fields.
    """
    separator, column_count = layout.separator.encode(), len(layout.names)
    if layout.field_count > column_count:
        padding = separator * (layout.field_count - column_count)
        block = block.replace(padding + b"\n", b"\n").replace(padding + b"\r\n", b"\n")
    if _has_bare_carriage_return(block):
        return False
    if b"'" in block and re.search(_UNANCHORED_ESCAPE_PATTERN, block):
        return False
    if separator == b" " and re.search(rb"^ |\n |  ", block):  # a run of spaces is one separator
        return False
    if b'"' not in block and has_uniform_field_count(block, separator, column_count):  # fast path
        return True
    delimiters = block.translate(None, bytes(set(range(256)) - set(separator + b'"\n')))
    if b'"' in delimiters:
        terminators = f"\\x{separator.hex()}\\n"
        field_pattern = f'(?:[^"{terminators}]*|"(?:[^"\\n]|"")*")'
        block_pattern = rf"\A(?:{field_pattern}\r?[{terminators}])*{field_pattern}\z"
        if not pl.Series([block.decode()]).str.contains(block_pattern).item():
            return False
        delimiters = re.sub(rb'"[^"]*"', b"", delimiters.replace(b'""', b""))
    return separator * column_count not in delimiters


def _has_bare_carriage_return(text: bytes) -> bool:
    """Return whether `text` has a CR that no LF follows. NumPy is ten times as fast as a regex."""
    if b"\r" not in text:
        return False
    if text.endswith(b"\r"):
        return True
    codes = np.frombuffer(text, np.uint8)
    is_bare = (codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))
    return bool(is_bare.any())


def _regularise_blocks(content: Content, layout: Layout, request: TableRequest) -> Iterator[bytes]:
    """Yield the blocks below the header, rewriting those that are not regular.

    Raises `InputError` at the first row that has an unbalanced quote or extra fields.
    """
    blocks = iterate_blocks(content, layout.data_offset)
    row_number = layout.preamble_row_count
    validator = _RowValidator(layout, request)
    for block in blocks:
        if _is_regular(block, layout):
            row_number += block.count(b"\n")
            yield block
            continue
        output = io.StringIO()
        write_row = csv.writer(output, delimiter=layout.separator).writerow
        try:
            for row, is_single_line in _parse_rows(block, blocks, layout.separator):
                row_number += 1
                if len(row) > len(layout.names):
                    validator.check_extra_fields(row, row_number)
                if not is_single_line:
                    validator.check_multiline_row(row, row_number)
                write_row(unescape_formulas(row))
        except csv.Error as error:
            raise InputError(
                "unbalanced-quote",
                f"Row {row_number + 1} can't be parsed ({error}). Check that each quoted value is "
                "closed, with nothing between its closing quote and the separator.",
                row=row_number + 1,
            ) from None
        yield output.getvalue().encode()


def _parse_rows(
    block: bytes, later_blocks: Iterator[bytes], separator: str
) -> Iterator[tuple[Row, bool]]:
    """Yield each row of `block`, and whether it is a single line.

    Since a quoted field may continue past the end of `block`, this also consumes `later_blocks`.
    """
    pending_lines = deque(block.splitlines(keepends=True))

    def iterate_lines() -> Iterator[str]:
        while pending_lines:
            yield pending_lines.popleft().decode()
            if not pending_lines:
                pending_lines.extend(next(later_blocks, b"").splitlines(keepends=True))

    reader = csv.reader(iterate_lines(), delimiter=separator, skipinitialspace=True, strict=True)
    while pending_lines:
        previous_line_number = reader.line_num
        yield next(reader), reader.line_num == previous_line_number + 1


class _RowValidator:
    """The checks that reject a row whose fields are ambiguous."""

    def __init__(self, layout: Layout, request: TableRequest) -> None:
        self.layout = layout
        self.column_count = len(layout.names)
        self.measure_indices = find_measure_indices(layout.names, request)
        sampled_values = (
            row[index].strip().lower()
            for row in layout.sample_rows
            for index in self.measure_indices
            if index < len(row)
        )
        self.known_values = {*cells.TRUE_VALUES, *cells.FALSE_VALUES, *sampled_values}

    def check_extra_fields(self, row: Row, row_number: int) -> None:
        """Raise `InputError` unless the fields of `row` beyond the header are only padding."""
        separator = self.layout.separator
        # An unquoted 1,200 shifts the later fields right. If the last column is not a measure, it
        # may be empty, and the extra field then looks like padding.
        may_shift = separator == "," and self.column_count - 1 not in self.measure_indices
        is_shifted = may_shift and len(row) > self.layout.field_count and _has_split_number(row)
        if is_shifted or "".join(row[self.column_count :]).strip():
            raise InputError(
                "extra-fields",
                f"Row {row_number} has {len(row)} fields, but the table has {self.column_count} "
                f"columns: {quote_values(row)}. Quote each value that contains {separator!r}, "
                "or name every column in the header.",
                row=row_number,
                values=row,
            )

    def check_multiline_row(self, row: Row, row_number: int) -> None:
        """Raise `InputError` if a quoted field contains rows of data, as between ditto marks."""
        separator = self.layout.separator
        lines = separator.join(row).splitlines()
        if sum(self._is_data_row(line.split(separator)) for line in lines) > 1:
            raise InputError(
                "unbalanced-quote",
                f'Row {row_number} has a quote (") that is closed only in a later row, so the rows '
                "between would be read as one value. Remove the quote, or if it is a ditto mark, "
                "write the value out.",
                row=row_number,
            )

    def _is_data_row(self, row: Row) -> bool:
        """Return whether `row` has every column, and a count or known outcome in each measure."""
        values = (row[index].strip().lower() for index in self.measure_indices)
        return len(row) == self.column_count and all(
            value.isdigit() or value in self.known_values for value in values
        )


def _has_split_number(row: Row) -> bool:
    """Return whether two adjacent fields could be one number, such as 1,200."""
    pairs = (",".join(pair) for pair in pairwise(row))
    return any(pair.count(",") == 1 and _COMMA_GROUPED_INTEGER.fullmatch(pair) for pair in pairs)
