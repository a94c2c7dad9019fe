"""Rendering of a report as text for a terminal."""

import copy
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kofn.core.text import shorten
from kofn.rendering import axis_ranges
from kofn.rendering.chart import Chart
from kofn.rendering.report import Fact, Highlight, Report
from kofn.rendering.terminal import sketch
from kofn.rendering.terminal.tables import render_table
from kofn.rendering.text import (
    DEFAULT_LINE_WIDTH,
    escape_control_characters,
    get_cell_width,
    pad_text,
    shorten_names,
    wrap_text,
)
from kofn.rendering.units import Units

_MAX_TABLE_ROWS = 100  # a few screens of scrolling
_MAX_SPARKLINES = 24  # one screen
_MAX_FACT_LENGTH = 400  # five lines
_MAX_PROSE_WIDTH = 100  # longer lines are hard to read
_MAX_SPARKLINE_WIDTH = 51  # over [0, 1], each multiple of 0.02 then has its own column
_MIN_SKETCH_WIDTH = 20  # enough for two tick labels
_INDENT = "  "
_COLUMN_GAP = "   "


class Terminal(NamedTuple):
    """An output stream's `width` in terminal cells, and its `encoding`."""

    width: int = DEFAULT_LINE_WIDTH
    encoding: str = "utf-8"

    def render_report(self, report: Report) -> str:
        """Render the sentences, tables and facts of `report`. The caller prints its notes."""
        units = report.units
        highlights = report.build_highlights(units)
        (_, main_excerpt), *extra_excerpts = report._build_excerpts(_MAX_TABLE_ROWS)
        extra_tables = [
            f"{wrap_text(title, self.width)}\n{render_table(excerpt, width=self.width)}"
            for title, excerpt in extra_excerpts
        ]
        blocks = [self._render_sentences([report.figure_title])]
        if len(highlights) == 1:
            blocks += [*self._render_highlight(highlights[0], units), *extra_tables]
        else:
            blocks.append(self._render_sentences(report.build_sentences(units)))
            if report.build_sketch:
                blocks.append(self._render_sketch(report.build_sketch().convert_units(units)))
            blocks.append(render_table(main_excerpt, width=self.width))
            if 0 < len(highlights) <= _MAX_SPARKLINES:
                blocks.append(self._render_sparklines(highlights, units))
            blocks += [*extra_tables, self._render_facts(report._all_facts)]
        return "\n\n".join(block for block in blocks if block)

    def _render_sentences(self, sentences: Iterable[str]) -> str:
        width = min(self.width, _MAX_PROSE_WIDTH)
        return "\n".join(wrap_text(sentence, width) for sentence in sentences)

    def _render_facts(self, facts: Sequence[Fact]) -> str:
        """Render the names and texts of `facts` in two columns. Verbatim text stays pasteable."""
        indent = max((get_cell_width(fact.name) for fact in facts), default=0) + len(_COLUMN_GAP)
        lines = []
        for name, text, is_verbatim in facts:
            label = pad_text(name if name.isupper() else name[:1].lower() + name[1:], indent)
            if is_verbatim and indent + len(text) > self.width:
                lines.append(_wrap_verbatim_text(escape_control_characters(label + text), indent))
            else:
                short_text = text if is_verbatim else shorten(text, _MAX_FACT_LENGTH)
                lines.append(wrap_text(label + short_text, self.width, indent))
        return "\n".join(lines)

    def _render_highlight(self, highlight: Highlight, units: Units) -> list[str]:
        """Return the text blocks for a single distribution: its title, numbers and sketch."""
        available_width = self.width - len(_INDENT)
        lines = [f"{name} {text}" for name, text in highlight.statistics.items()]
        if len(single_line := _COLUMN_GAP.join(lines)) <= available_width:
            lines = [single_line]
        for line in _align_pairs(highlight.estimates.items()):
            lines.append(wrap_text(line, available_width, len(_INDENT)))
        return [
            wrap_text(highlight.title, self.width, len(_INDENT)),
            textwrap.indent("\n".join(lines), _INDENT),
            textwrap.indent(
                self._render_sketch(highlight.build_chart().convert_units(units)), _INDENT
            ),
        ]

    def _render_sparklines(self, highlights: Sequence[Highlight], units: Units) -> str:
        """Render one line for each distribution, over a shared axis if their scales allow."""
        charts = [highlight.build_chart().convert_units(units) for highlight in highlights]
        share_x = axis_ranges.build_aligned_grid(charts).share_x
        if share_x:
            x_range = axis_ranges.merge_ranges(map(axis_ranges.compute_x_range, charts))
            charts = [copy.replace(chart, x_range=x_range) for chart in charts]
        names = shorten_names(
            (escape_control_characters(highlight.name) for highlight in highlights), self.width // 2
        )
        available_width = self.width - max(map(get_cell_width, names)) - len(_COLUMN_GAP)
        width = min(_MAX_SPARKLINE_WIDTH, available_width)
        rows = []
        for name, chart in zip(names, charts, strict=True):
            sparkline, *axis_lines = self._render_sketch(chart, width, height=1).split("\n")
            rows.append((name, sparkline))
            if not share_x or chart is charts[-1]:
                rows += [("", line) for line in axis_lines]
        return "\n".join(_align_pairs(rows))

    def _render_sketch(
        self, chart: Chart, width: int = sketch.DEFAULT_WIDTH, height: int = sketch.DEFAULT_HEIGHT
    ) -> str:
        """Render `chart` in characters, reducing `width` to fit the terminal."""
        width = max(min(width, self.width - 2 * len(_INDENT)), _MIN_SKETCH_WIDTH)
        return sketch.render_sketch(chart, width=width, height=height, encoding=self.encoding)


def _wrap_verbatim_text(text: str, indent: int) -> str:
    """Break a command before each option, with shell continuations, or a sum after each term."""
    if " --" in text:
        return text.replace(" --", " \\\n" + " " * indent + "--")
    return text.replace(" + ", " +\n" + " " * indent)


def _align_pairs(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """Return a line for each name and value, aligned in two columns."""
    rows = list(pairs)
    width = max((get_cell_width(name) for name, _ in rows), default=0)
    return [f"{pad_text(name, width)}{_COLUMN_GAP}{text}".rstrip() for name, text in rows]
