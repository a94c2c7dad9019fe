"""Rendering of a report as a self-contained HTML page, or as a fragment for a notebook."""

import re
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import BinaryIO

lazy import jinja2

from kofn.rendering.excerpt import MAX_DOCUMENT_ROWS, MAX_UNWRAPPED_WIDTH, Excerpt
from kofn.rendering.figures import figure
from kofn.rendering.report import Fact, Report
from kofn.rendering.text import escape_control_characters, get_cell_width

_MAX_NOTEBOOK_ROWS = 30  # about one screen
_MAX_STATIC_TABLE_ROWS = 20  # a longer table gets a filter and sorting
_CELL_PADDING = 2  # in characters

_HYPHENATED_TOKEN = re.compile(r"(?<!\S)(?=\S*\d)(?=\S*-)\S{,24}(?!\S)")
"""A short word with a digit and a hyphen, such as a lot number, a date or a negative number."""


def load_stylesheet() -> str:
    """Return the CSS that saved reports and the web app share.

    >>> ".kofn-table" in load_stylesheet()
    True
    """
    return _read_asset("page.css")


def write_html(report: Report, file: BinaryIO) -> None:
    """Write the page. It holds the figure twice, laid out for a desktop and for a phone."""
    template = jinja2.Template(
        _read_asset("report.html"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    svg_by_layout = {}
    if report.build_figure:
        spec = report.build_figure()
        svg_by_layout["wide"] = figure.render_inline_svg(spec, units=report.units)
        svg_by_layout["narrow"] = figure.render_inline_svg(spec, units=report.units, narrow=True)
    excerpts = report._build_excerpts(MAX_DOCUMENT_ROWS)
    headers = (header for _, excerpt in excerpts for header in excerpt.headers)
    descriptions = (Fact(header.text, header.description) for header in headers)
    html = template.render(
        title=report.title,
        subject=report.subject,
        sentences=report.build_sentences(report.units),
        notes=report._warning_messages,
        svg_by_layout=svg_by_layout,
        excerpts=excerpts,
        column_descriptions=dict.fromkeys(fact for fact in descriptions if fact.text),
        details=report._shortened_facts + report._small_print,
        stylesheet=load_stylesheet() + _read_asset("report.css"),
        script=_read_asset("report.js"),
        max_static_table_rows=_MAX_STATIC_TABLE_ROWS,
        escape_controls=escape_control_characters,
        estimate_table_width=_estimate_table_width,
        render_sentence=_render_sentence,
    )
    file.write(html.encode())


def render_notebook_html(report: Report) -> str:
    """Render the sentences, the main table with its notes, and the facts."""
    (_, excerpt), *_ = report._build_excerpts(_MAX_NOTEBOOK_ROWS)
    facts = [f"{fact.name}: {fact.text}" for fact in report._shortened_facts]
    sentences = report.build_sentences(report.units)
    return _render_paragraphs(sentences) + excerpt.to_html(report.notes) + _render_paragraphs(facts)


def _estimate_table_width(excerpt: Excerpt) -> int:
    """Estimate the width of the table in characters, with headers and long text wrapped."""
    total_width = 0
    for index, header in enumerate(excerpt.headers):
        cell_width = max((get_cell_width(row[index]) for row in excerpt.rows), default=0)
        if header.is_text:
            cell_width = min(cell_width, MAX_UNWRAPPED_WIDTH)
        total_width += max([cell_width, *map(get_cell_width, header.text.split())]) + _CELL_PADDING
    return total_width


def _render_sentence(text: str) -> str:
    """Escape `text` as HTML, with a non-breaking `<span>` around each token such as "L-2408"."""
    html = escape(escape_control_characters(text), quote=False)
    return _HYPHENATED_TOKEN.sub(r"<span>\g<0></span>", html)


def _render_paragraphs(lines: Sequence[str]) -> str:
    """Render each of `lines` as a paragraph that a notebook won't interpret as TeX."""
    html = "".join(f"<p>{escape(escape_control_characters(line))}</p>" for line in lines)
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>' if html else ""


def _read_asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
