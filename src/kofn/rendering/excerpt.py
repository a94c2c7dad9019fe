"""The displayed rows of a table, as rounded text."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

from kofn.core import rounding
from kofn.rendering.chart import VERDICTS
from kofn.rendering.text import (
    MAX_NAME_LENGTH,
    escape_control_characters,
    get_cell_width,
    shorten_names,
)

MAX_DOCUMENT_ROWS = 10_000
"""A document with this many rows is still small enough to email and to open."""

MAX_UNWRAPPED_WIDTH = 16
"""In terminal cells. A wider text cell may wrap in HTML."""

_MAX_DOCUMENT_CELL_LENGTH = 300  # longer than in a terminal, since a document wraps its cells


class ColumnHeader(NamedTuple):
    """The header of a displayed column, and the column's properties that renderers need.

    Attributes:
        text: The text in the header row.
        is_text: Whether the cells are text, which is left-aligned and may be shortened.
        description: A sentence that defines the column.
        optional: Whether a terminal that is too narrow may omit the column.
    """

    text: str
    is_text: bool = False
    description: str = ""
    optional: bool = False


@dataclass(frozen=True)
class Excerpt:
    """The first and last rows of a table, or its most probable rows, as rounded text.

    Attributes:
        headers: One for each column.
        rows: The text of each row's cells, unescaped.
        total_row_count: The number of rows in the whole table.
        weight: The total probability of `rows` if they were selected by probability, or None.
        recommended_suffix: The suffix of a file format to recommend for the whole table, or "".
    """

    headers: Sequence[ColumnHeader]
    rows: Sequence[Sequence[str]]
    total_row_count: int
    weight: float | None = None
    recommended_suffix: str = ""

    def to_html(self, notes: Sequence[str] = ()) -> str:
        """Render an escaped HTML table, followed by `notes`."""
        header_row, *body_rows = zip(*self._format_columns(), strict=True)
        header = self._render_html_row("th", header_row)
        body = "\n".join(self._render_html_row("td", row) for row in body_rows)
        footnotes = "".join(f"<p>{escape(note)}</p>" for note in self._format_footnotes(notes))
        return (
            # The ignore classes prevent notebooks from reading text between dollar signs as TeX.
            '<div class="kofn-table tex2jax_ignore mathjax_ignore"><div tabindex="0"><table>\n'
            f"<thead>{header}</thead>\n<tbody>\n{body}\n</tbody>"
            f"</table></div>{footnotes}</div>"
        )

    @property
    def _head_row_count(self) -> int:
        """The number of rows that come from the start of the table."""
        return len(self.rows) - len(self.rows) // 2

    def _format_columns(self, max_length: int = _MAX_DOCUMENT_CELL_LENGTH) -> list[list[str]]:
        """Return the header and cells of each column, with "..." in place of omitted rows.

        Control characters are escaped, and text cells are shortened to `max_length` characters.
        """
        has_gap = len(self.rows) < self.total_row_count and self.weight is None
        header_texts = shorten_names(
            (escape_control_characters(header.text) for header in self.headers),
            max(max_length, MAX_NAME_LENGTH),
        )
        columns = []
        for index, header in enumerate(self.headers):
            cells = [escape_control_characters(row[index]) for row in self.rows]
            if header.is_text:
                cells = shorten_names(cells, max_length)
            if has_gap:
                cells.insert(self._head_row_count, "...")
            columns.append([header_texts[index], *cells])
        return columns

    def _format_footnotes(self, notes: Sequence[str] = ()) -> list[str]:
        """Return a line that describes the selection, if rows are omitted, and then `notes`."""
        lines = [f"Note: {escape_control_characters(note)}" for note in notes]
        row_count, total = len(self.rows), self.total_row_count
        if row_count == total:
            return lines
        if self.weight is None:
            selection = (
                f"first {self._head_row_count:,} and the last {row_count // 2:,} of {total:,} rows"
            )
        else:
            percentage = rounding.format_percent_probability(self.weight)
            selection = f"likeliest {row_count:,} of {total:,} rows ({percentage} in all)"
        advice = (
            f" Save as {self.recommended_suffix} for all of them."
            if self.recommended_suffix
            else ""
        )
        return [f"Showing the {selection}.{advice}", *lines]

    def _render_html_row(self, tag: str, row: Sequence[str]) -> str:
        cells = (
            f"<{tag}{_format_cell_attributes(cell, header.is_text)}>{escape(cell)}</{tag}>"
            for cell, header in zip(row, self.headers, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"


def _format_cell_attributes(cell: str, is_text: bool) -> str:
    """Return a cell's HTML attributes. Alignment is inline, since notebooks lack kofn's CSS."""
    alignment = ' style="text-align:left"' if is_text else ""
    if cell in VERDICTS:
        return f'{alignment} class="{cell}"'
    if is_text and get_cell_width(cell) > MAX_UNWRAPPED_WIDTH:
        return f'{alignment} class="long"'
    return alignment
