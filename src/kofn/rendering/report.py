"""`Report`: a result as plain data, with everything that a terminal, page or file shows."""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple
lazy from importlib.metadata import version

from kofn.core.diagnostics import Diagnostic
from kofn.core.provenance import STANDARD_INPUT
from kofn.core.result import Result
from kofn.core.table import Table
from kofn.core.text import shorten
from kofn.rendering.chart import Chart, FigureSpec
from kofn.rendering.display_table import build_excerpt
from kofn.rendering.excerpt import MAX_DOCUMENT_ROWS, Excerpt
from kofn.rendering.units import PROPORTIONS, Units

_MAX_DOCUMENT_FACT_LENGTH = 2000  # the text of a prior can list thousands of points


class Fact(NamedTuple):
    """A named input or detail of a result, such as its data, prior or method.

    Attributes:
        name: The label, such as "Prior".
        text: The value.
        is_verbatim: Whether `text` is meant to be pasted, so that a terminal never shortens it.
    """

    name: str
    text: str
    is_verbatim: bool = False


class Highlight(NamedTuple):
    """The main numbers of one distribution, rounded for display.

    Attributes:
        name: A short name that distinguishes it from the report's other highlights.
        title: Its full description.
        statistics: The mean, median, mode and sd, by name.
        estimates: The interval and any other requested quantities, by name.
        build_chart: Builds a chart of this distribution alone.
    """

    name: str
    title: str
    statistics: Mapping[str, str]
    estimates: Mapping[str, str]
    build_chart: Callable[[], Chart]


def _build_no_items(_units: Units) -> tuple[()]:
    """Return an empty section. This default builder pickles, which a lambda would not."""
    return ()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(Result):
    """The content that `save` writes.

    Expensive parts are `build_*` functions, which only the formats that show them call. They must
    pickle, so they are module-level functions or partials of those.

    Attributes:
        title: The title of a document.
        table: The main result, and the only content of .csv, .parquet and .json files.
        display_table: Displayed instead of `table`, if readers need other rows or values.
        build_figure: Builds the figure. None if there is no figure.
        build_sketch: Builds a chart that is simple enough to draw in a terminal.
        build_sentences: Builds the answer in plain words, which comes first.
        build_highlights: Builds the main numbers of each distribution, if there are only a few.
        facts: The inputs, such as the data and the prior.
        prior_files: The input files that contributed only to a prior.
        subject: What was analysed, for a document's reader, who has not seen the call.
        build_details: Builds the small print, such as the method. Terminals omit it.
        verdicts: Each "pass", "fail" or "undecided". None if no verdict was requested.
        extra_tables: Further tables, by title.
        build_workbook_tables: Builds further tables, by title, that only a workbook includes.
        extra_diagnostics: Notes in addition to those of the tables.
        command: The command line, without directories or the values that `!=` excludes.
        units: The display units of rates, which renderers pass to the `build_*` functions.
        figure_title: A title that the user gave, which is also added to the figure.
        slide: Whether images are drawn at 16:9, in a large font.
    """

    title: str
    table: Table
    display_table: Table | None = None
    build_figure: Callable[[], FigureSpec] | None = None
    build_sketch: Callable[[], Chart] | None = None
    build_sentences: Callable[[Units], Sequence[str]] = _build_no_items
    build_highlights: Callable[[Units], Sequence[Highlight]] = _build_no_items
    facts: Sequence[Fact] = ()
    prior_files: Collection[Path] = ()
    subject: Sequence[Fact] = ()
    build_details: Callable[[Units], Sequence[Fact]] = _build_no_items
    verdicts: Collection[str] | None = None
    extra_tables: Mapping[str, Table] = frozendict()
    build_workbook_tables: Callable[[], Mapping[str, Table]] = dict
    extra_diagnostics: Sequence[Diagnostic] = ()
    command: str = ""
    units: Units = PROPORTIONS
    figure_title: str = ""
    slide: bool = False

    def _diagnose(self) -> list[Diagnostic]:
        tables = (self.table, *self.extra_tables.values())
        return [*(note for table in tables for note in table.diagnostics), *self.extra_diagnostics]

    def _with_style(self, title: str | None, percent: bool, slide: bool) -> Report:
        """Return a copy with the display options of `Result.save`."""
        report = copy.replace(self, units=Units(bool(percent)), slide=bool(slide))
        return copy.replace(report, title=str(title), figure_title=str(title)) if title else report

    def _build_excerpts(self, max_rows: int) -> list[tuple[str, Excerpt]]:
        """Return the title and at most `max_rows` rows of each table, the main table first.

        The extra tables share `MAX_DOCUMENT_ROWS` equally.
        """
        main_table = self.table if self.display_table is None else self.display_table
        excerpt = build_excerpt(main_table, max_rows, self.units)
        excerpts = [("Results", copy.replace(excerpt, recommended_suffix=".csv"))]
        for title, table in self.extra_tables.items():
            max_extra_rows = min(max_rows, MAX_DOCUMENT_ROWS // len(self.extra_tables))
            excerpt = build_excerpt(table, max_extra_rows, self.units)
            excerpts.append((title, copy.replace(excerpt, recommended_suffix=".xlsx")))
        return excerpts

    def _build_embedded_excerpts(self) -> list[tuple[str, Excerpt]]:
        """Return the excerpts for Markdown and LaTeX. The main one's title is `figure_title`."""
        (_, main_excerpt), *extra_excerpts = self._build_excerpts(MAX_DOCUMENT_ROWS)
        return [(self.figure_title, main_excerpt), *extra_excerpts]

    @property
    def _footnotes(self) -> list[str]:
        """The lines under embedded tables: the subject, the facts and the warnings."""
        facts = (f"{fact.name}: {fact.text}" for fact in (*self.subject, *self._shortened_facts))
        return [*facts, *(f"Note: {message}" for message in self._warning_messages)]

    @property
    def _input_files(self) -> tuple[Path, ...]:
        """The files that the result came from, which `save` never replaces."""
        return self.table._provenance.files

    @property
    def _all_facts(self) -> list[Fact]:
        """The names of the input files, followed by `facts`."""
        names_by_role: dict[str, list[str]] = {}
        for file in self._input_files:
            role = "Prior from" if file in self.prior_files else "File"
            name = "standard input" if file == STANDARD_INPUT else file.name
            names_by_role.setdefault(role, []).append(name)
        file_facts = (Fact(role, ", ".join(names)) for role, names in names_by_role.items())
        return [*file_facts, *self.facts]

    @property
    def _shortened_facts(self) -> list[Fact]:
        """The input files and `facts`, shortened for a document."""
        return [
            Fact(fact.name, shorten(fact.text, _MAX_DOCUMENT_FACT_LENGTH))
            for fact in self._all_facts
        ]

    @property
    def _warning_messages(self) -> list[str]:
        """The distinct messages of the diagnostics that are not informational.

        Documents omit private parts, and also advice and fixes, because their reader runs nothing.
        """
        messages = (note.message.redact() for note in self.diagnostics if not note.is_informational)
        return list(dict.fromkeys(messages))

    @property
    def _small_print(self) -> list[Fact]:
        """The details, the informational notes, today's date, kofn's version and the command."""
        notes = (note for note in self.diagnostics if note.is_informational)
        facts = [
            *self.build_details(self.units),
            *(Fact("Note", note.message.redact()) for note in notes),
            Fact("Date", date.today().isoformat()),
            Fact("Made with", f"kofn {version('kofn')}"),
        ]
        if self.command:
            facts.append(Fact("Command", self.command))
        return facts
