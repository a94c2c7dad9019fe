"""Detection of the separator, the header and the first data row of delimited text."""

import codecs
import csv
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import takewhile

from kofn.core.csv_escaping import ESCAPED_FORMULA_PATTERN
from kofn.core.diagnostics import Diagnostic
from kofn.core.errors import InputError
from kofn.readers import header
from kofn.readers.header import Row
from kofn.readers.options import TableRequest

_SEPARATORS = "\t;|,"  # those least likely to occur within a value come first
_ROW_NAMES_NOTE = Diagnostic(
    "row-names",
    "The header is one field short, so the first field of each row was read as the row's name, "
    "as R writes it.",
)


@dataclass(frozen=True)
class Layout:
    """The structure of a delimited file.

    Attributes:
        separator: The character between fields.
        names: The column names.
        field_count: The fields in a row. It exceeds `len(names)` if every row ends in empty ones.
        preamble_row_count: The number of rows above the data, the header included.
        data_offset: The number of bytes above the data.
        sample_rows: The first rows of data.
        diagnostics: Notes on how the header was interpreted.
    """

    separator: str
    names: tuple[str, ...]
    field_count: int
    preamble_row_count: int
    data_offset: int
    sample_rows: list[Row]
    diagnostics: tuple[Diagnostic, ...] = ()


class _ParsedSample:
    """The first `lines` of a file, parsed into `rows` with one candidate `separator`."""

    def __init__(self, byte_order_mark: bytes, lines: list[str], separator: str) -> None:
        self.byte_order_mark, self.lines, self.separator = byte_order_mark, lines, separator
        self.rows: list[Row] = []
        self.row_starts = [0]  # indices into `lines`
        reader = csv.reader(self.lines, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):  # the error is reported when the whole file is read
            for row in reader:
                self.rows.append(unescape_formulas(row))
                self.row_starts.append(reader.line_num)

    def make_layout(
        self,
        names: tuple[str, ...],
        field_count: int,
        data_index: int,
        diagnostics: tuple[Diagnostic, ...] = (),
    ) -> Layout:
        """Return the layout whose first row of data is `rows[data_index]`."""
        preamble = "".join(self.lines[: self.row_starts[data_index]])
        offset = len(self.byte_order_mark + preamble.encode())
        data_rows = self.rows[data_index:]
        return Layout(
            self.separator, names, field_count, data_index, offset, data_rows, diagnostics
        )

    def is_multi_column(self) -> bool:
        """Return whether most rows have several fields, ignoring comments and empty lines."""
        field_counts = [len(row) for row in self.rows if row and not _is_comment(row)]
        return 2 * sum(count > 1 for count in field_counts) > len(field_counts)


def detect_layout(prefix: bytes, request: TableRequest) -> Layout:
    """Return the layout of the text that starts with `prefix`.

    The separator is the first one under which some row has the requested columns. If
    `request.header` is false, it is the first that splits most rows, or else a comma. Raises
    `InputError` if the text is empty or a required header is not found.
    """
    byte_order_mark = codecs.BOM_UTF8 if prefix.startswith(codecs.BOM_UTF8) else b""
    raw_lines = prefix.removeprefix(byte_order_mark).splitlines(keepends=True)
    # The last line may end within a character.
    lines = [line.decode(errors="ignore") for line in raw_lines[: header.MAX_SEARCHED_ROWS]]
    text = "".join(lines)
    parse_sample = cache(partial(_ParsedSample, byte_order_mark, lines))
    samples = (parse_sample(separator) for separator in f"{_SEPARATORS} " if separator in text)
    best_sample = next(filter(_ParsedSample.is_multi_column, samples), None) or parse_sample(",")
    if header.is_empty(best_sample.rows):
        raise InputError("empty-table", "The file is empty. Check that it was saved in full.")
    if not request.header:
        return _make_headerless_layout(best_sample)
    # A space is tried only if it splits most rows, since it would turn any title into a header.
    for sample in map(parse_sample, dict.fromkeys(best_sample.separator + _SEPARATORS[::-1])):
        header_index = header.find_header_index(sample.rows, request)
        if header_index is not None:
            layout = _make_layout_below_header(sample, header_index, request)
            if sample.separator != " " or len(layout.names) > 1:  # one column may hold phrases
                return layout
    raise InputError.from_diagnostics(header.diagnose_missing_header(best_sample.rows, request))


def unescape_formulas(row: Row) -> Row:
    """Remove from each cell the apostrophe that stops a spreadsheet evaluating it, as in '+N."""
    return [re.sub(ESCAPED_FORMULA_PATTERN, r"\1", cell) if "'" in cell else cell for cell in row]


def _is_comment(row: Row) -> bool:
    return row[0].startswith("# ")


def _make_headerless_layout(sample: _ParsedSample) -> Layout:
    """Return a layout that skips leading comments, with the modal number of columns."""
    data_index = len(list(takewhile(lambda row: not row or _is_comment(row), sample.rows)))
    field_counts = [len(row) for row in sample.rows[data_index:] if row]
    modal_count = max(sorted(set(field_counts)), key=field_counts.count, default=1)
    return sample.make_layout(header.make_numbered_names(modal_count), modal_count, data_index)


def _make_layout_below_header(
    sample: _ParsedSample, header_index: int, request: TableRequest
) -> Layout:
    """Return the layout whose header is `sample.rows[header_index]`.

    If the rows start with R's row names, an unnamed first column is added, with a note.
    """
    header_row, data_index = header.build_header_row(sample.rows, header_index), header_index + 1
    data_rows = [row for row in sample.rows[data_index:] if not header.is_empty([row])]
    data_lines = sample.lines[sample.row_starts[data_index] :]
    diagnostics = header.diagnose_rows_above_header(sample.rows, header_index, request)
    if _has_row_names(header_row, data_rows, data_lines) and not _is_aligned_with_header(
        sample, header_index, request
    ):
        header_row = ["", *header_row]
        diagnostics = (*diagnostics, _ROW_NAMES_NOTE)
    field_count = max(len(header_row), min(map(len, data_rows), default=0))
    names = header.get_column_names(header_row)
    return sample.make_layout(names, field_count, data_index, diagnostics)


def _is_aligned_with_header(
    sample: _ParsedSample, header_index: int, request: TableRequest
) -> bool:
    """Return whether the fields match the header's columns, which rules out R's row names.

    That requires comma-separated text with no quotes, and integers in every measure column.
    """
    text = "".join(sample.lines[sample.row_starts[header_index] :])
    if sample.separator != "," or '"' in text:
        return False
    names = header.get_column_names(header.build_header_row(sample.rows, header_index))
    indices = header.find_measure_indices(names, request)
    return all(header.has_integers(row, indices) for row in sample.rows[header_index + 1 :] if row)


def _has_row_names(header_row: Row, data_rows: list[Row], data_lines: list[str]) -> bool:
    """Return whether each row starts with a name that the header omits, as in R's `write.table`.

    R's row names are quoted or numeric. Otherwise, the extra field could equally be the last.
    """
    return (
        {len(row) for row in data_rows} == {len(header_row) + 1}
        and any(row[-1].strip() for row in data_rows)
        and len({row[0] for row in data_rows}) == len(data_rows)
        and (data_lines[0].startswith('"') or all(row[0].isdigit() for row in data_rows))
    )
