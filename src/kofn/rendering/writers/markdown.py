"""The writer of a report's displayed tables as Markdown."""

import re
from typing import BinaryIO

from kofn.rendering.excerpt import Excerpt
from kofn.rendering.report import Report
from kofn.rendering.text import escape_control_characters, get_cell_width, pad_text

_MARKDOWN_SYNTAX = re.compile(
    r"[\\`*\[\]|#&~$^{}@]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # an underscore inside a word is literal
    r"|<(?![0-9])|:(?=[^\s0-9])|(?<=www)\."  # tags, emoji and links
    r"|^[-+](?![0-9])|^>(?![0-9])",  # lists and block quotes
    re.IGNORECASE,
)
_MIN_COLUMN_WIDTH = 3  # some parsers require this of the delimiter row


def write_markdown(report: Report, file: BinaryIO) -> None:
    """Write pipe tables, followed by a list of the facts and notes."""
    blocks = []
    for title, excerpt in report._build_embedded_excerpts():
        if title:
            blocks.append(f"## {_escape_markdown(title)}")
        blocks.append(_render_pipe_table(excerpt))
        blocks += map(_escape_markdown, excerpt._format_footnotes())
    blocks.append("\n".join(f"- {_escape_markdown(line)}" for line in report._footnotes))
    file.write(("\n\n".join(block for block in blocks if block) + "\n").encode())


def _escape_markdown(text: str) -> str:
    r"""Put a backslash before each character of `text` that Markdown would interpret.

    >>> print(_escape_markdown("*a* | <b> lot_1 <0.1%"))
    \*a\* \| \<b> lot_1 <0.1%
    """
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", escape_control_characters(text))


def _render_pipe_table(excerpt: Excerpt) -> str:
    columns = []
    for header, cells in zip(excerpt.headers, excerpt._format_columns(), strict=True):
        texts = list(map(_escape_markdown, cells))
        width = max(_MIN_COLUMN_WIDTH, *map(get_cell_width, texts))
        delimiter = ":".ljust(width, "-") if header.is_text else ":".rjust(width, "-")
        texts.insert(1, delimiter)
        columns.append([pad_text(text, width, align_left=header.is_text) for text in texts])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
