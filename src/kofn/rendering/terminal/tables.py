"""Rendering of a table as aligned lines that fit a terminal.

`rich.table` is not used: to fit a width, it wraps and truncates numbers, and it is much slower.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kofn.rendering.excerpt import Excerpt
from kofn.rendering.text import DEFAULT_LINE_WIDTH, get_cell_width, pad_text, wrap_text

_TEXT_LENGTHS = 70, 60, 50, 40, 34, 28, 24, 20, 16
"""Limits on text cells, tried in order. The first fits a mixture prior, and the last a name."""

_PREFERRED_TEXT_LENGTH = 40  # optional columns are dropped before text gets shorter than this
_MAX_HEADER_LINES = 3  # a taller header is hard to read
_COLUMN_GAP = "  "


class _TextColumn(NamedTuple):
    """A column whose header is wrapped and whose cells are shortened."""

    header_lines: list[str]
    cells: list[str]
    is_text: bool

    @property
    def width(self) -> int:
        return max(map(get_cell_width, [*self.header_lines, *self.cells]))

    def render_lines(self, header_height: int) -> list[str]:
        """Return padded lines, with the header at the bottom of the first `header_height`."""
        blank_lines = [""] * (header_height - len(self.header_lines))
        width = self.width
        return [
            pad_text(text, width, align_left=self.is_text)
            for text in [*blank_lines, *self.header_lines, *self.cells]
        ]


def render_table(
    excerpt: Excerpt, notes: Sequence[str] = (), *, width: int = DEFAULT_LINE_WIDTH
) -> str:
    """Render `excerpt`, followed by `notes`, with control characters escaped.

    To fit `width`, this wraps headers, drops optional columns and shortens text. If that is not
    enough, it splits the columns into blocks, each of which repeats the label columns.

    >>> from kofn.rendering.excerpt import ColumnHeader
    >>> print(render_table(Excerpt([ColumnHeader("k")], [["1"], ["9"]], total_row_count=9)))
      k
      1
    ...
      9
    Showing the first 1 and the last 1 of 9 rows.
    """
    for columns in _generate_layouts(excerpt, width):
        if _get_total_width(columns) <= width:
            break
    table = "\n\n".join(map(_render_block, _split_into_blocks(columns, width)))
    footnotes = (wrap_text(note, width) for note in excerpt._format_footnotes(notes))
    return "\n".join([table, *footnotes])


def _generate_layouts(excerpt: Excerpt, width: int) -> Iterator[list[_TextColumn]]:
    """Yield successively narrower layouts, and finally one with all columns to split in blocks."""
    optional_indices = [index for index, header in enumerate(excerpt.headers) if header.optional]
    dropped_indices: set[int] = set()

    def build_layout(max_length: int, header_height: int = _MAX_HEADER_LINES) -> list[_TextColumn]:
        return [
            _TextColumn(
                _wrap_header(header, cells, header_height), cells, excerpt.headers[index].is_text
            )
            for index, (header, *cells) in enumerate(excerpt._format_columns(max_length))
            if index not in dropped_indices
        ]

    for header_height in range(1, _MAX_HEADER_LINES):
        yield build_layout(_TEXT_LENGTHS[0], header_height)
    for max_length in _TEXT_LENGTHS:
        yield build_layout(max_length)
        while max_length == _PREFERRED_TEXT_LENGTH and optional_indices:
            dropped_indices.add(optional_indices.pop())
            yield build_layout(max_length)
    dropped_indices.clear()
    yield build_layout(_PREFERRED_TEXT_LENGTH if width >= DEFAULT_LINE_WIDTH else _TEXT_LENGTHS[-1])


def _wrap_header(header: str, cells: list[str], max_lines: int) -> list[str]:
    """Wrap `header` between words into at most `max_lines`, as near the cells' width as it can."""
    min_width = max(map(get_cell_width, [" ", *cells, *header.split()]))
    extra_width = 0 if header.isascii() else 1  # `wrap_text` reserves a cell for wide characters
    for width in range(min_width, get_cell_width(header)):
        lines = wrap_text(header, width + extra_width).split("\n")
        if len(lines) <= max_lines:
            return lines
    return [header]


def _split_into_blocks(columns: list[_TextColumn], width: int) -> list[list[_TextColumn]]:
    """Split `columns` into blocks that fit `width` and that all start with the label columns.

    Those are the first column, and the text columns after it that fit a third of `width`.
    """
    label_columns = columns[:1]
    for column in columns[1:]:
        if not column.is_text or _get_total_width([*label_columns, column]) > width // 3:
            break
        label_columns.append(column)
    blocks = [list(label_columns)]
    for column in columns[len(label_columns) :]:
        has_values = len(blocks[-1]) > len(label_columns)
        if has_values and _get_total_width([*blocks[-1], column]) > width:
            blocks.append(list(label_columns))
        blocks[-1].append(column)
    return blocks


def _get_total_width(columns: list[_TextColumn]) -> int:
    return sum(column.width + len(_COLUMN_GAP) for column in columns) - len(_COLUMN_GAP)


def _render_block(columns: list[_TextColumn]) -> str:
    header_height = max((len(column.header_lines) for column in columns), default=0)
    rows = zip(*(column.render_lines(header_height) for column in columns), strict=True)
    return "\n".join(_COLUMN_GAP.join(row).rstrip() for row in rows)
