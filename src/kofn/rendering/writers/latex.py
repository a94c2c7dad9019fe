"""The writer of a report's displayed tables as a LaTeX fragment."""

import re
import textwrap
from collections.abc import Sequence
from typing import BinaryIO

from kofn.rendering.excerpt import Excerpt
from kofn.rendering.report import Report
from kofn.rendering.text import escape_control_characters

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # or `\\` takes them as arguments
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",  # an active character in some languages; some fonts lack it
    }
)
_LIGATURE = re.compile(r"([-',])(?=\1)")
_MAX_FLOAT_ROWS = 35  # one page, since a float can't break across pages
_HEADER_WRAP_LENGTH = 10  # in characters, so that eight columns fit a page
_MAX_UNWRAPPED_LENGTH = 24  # a column with longer text becomes a paragraph column
_COMPACT_STYLE = r"\footnotesize\setlength{\tabcolsep}{4pt}"


def write_latex(report: Report, file: BinaryIO) -> None:
    r"""Write tables for `\input`. Only a table longer than a page needs a package, longtable."""
    tables = []
    for index, (title, excerpt) in enumerate(report._build_embedded_excerpts()):
        footnotes = excerpt._format_footnotes()
        if index == 0:
            footnotes += report._footnotes
        tables.append("\n".join(_render_table(title, excerpt, footnotes)))
    file.write(("\n\n".join(tables) + "\n").encode())


def _escape_latex(text: str) -> str:
    r"""Escape the special characters and ligatures in `text`.

    >>> print(_escape_latex("50% of R&D_1 --x"))
    50\% of R\&D\_1 -{}-x
    """
    return _LIGATURE.sub(r"\1{}", escape_control_characters(text).translate(_LATEX_ESCAPES))


def _render_table(title: str, excerpt: Excerpt, footnotes: Sequence[str]) -> list[str]:
    """Return the lines of a `table` float, or of a `longtable` if `excerpt` exceeds a page."""
    columns = excerpt._format_columns()
    column_spec = ""
    header_cells = []
    for header, (header_text, *cells) in zip(excerpt.headers, columns, strict=True):
        alignment = "l" if header.is_text else "r"
        is_long = header.is_text and max(map(len, cells), default=0) > _MAX_UNWRAPPED_LENGTH
        column_spec += r"p{0.15\linewidth}" if is_long else alignment
        header_cells.append(_render_header_cell(header_text, alignment))
    header_lines = [r"\hline", " & ".join(header_cells) + r" \\", r"\hline"]
    rows = [" & ".join(map(_escape_latex, row)) + r" \\" for row in zip(*columns, strict=True)][1:]
    caption_lines = [rf"\caption{{{_escape_latex(title)}}}"] if title else []
    footnote_lines = [
        rf"\par\noindent{{\footnotesize {_escape_latex(footnote)}}}" for footnote in footnotes
    ]
    if len(rows) > _MAX_FLOAT_ROWS:
        return [
            r"% Needs \usepackage{longtable}",
            "{" + _COMPACT_STYLE,
            rf"\begin{{longtable}}{{{column_spec}}}",
            *(line + r" \\" for line in caption_lines),
            *header_lines,
            r"\endfirsthead",
            *header_lines,
            r"\endhead",
            *rows,
            r"\hline",
            r"\end{longtable}}",
            *footnote_lines,
        ]
    return [
        r"\begin{table}[htbp]",
        _COMPACT_STYLE,
        *caption_lines,
        r"\smallskip\centerline{",  # a table wider than the text overhangs both margins equally
        rf"\begin{{tabular}}{{{column_spec}}}",
        *header_lines,
        *rows,
        r"\hline",
        r"\end{tabular}",
        r"}\smallskip",
        *footnote_lines,
        r"\end{table}",
    ]


def _render_header_cell(text: str, alignment: str) -> str:
    """Escape and wrap `text`. Several lines form a nested `tabular` with the given `alignment`."""
    lines = textwrap.wrap(text, _HEADER_WRAP_LENGTH, break_long_words=False)
    content = r" \\ ".join(map(_escape_latex, lines))
    if len(lines) <= 1:
        return content
    return rf"\begin{{tabular}}[b]{{@{{}}{alignment}@{{}}}}{content}\end{{tabular}}"
