"""Rendering of a page state's report as the figure and HTML fragments of the page."""

from kofn.rendering.chart import Chart, ChartGrid
from kofn.rendering.figures import figure
from kofn.rendering.report import Report
from kofn.reports.distributions.prior_comparison import build_prior_comparison_report
from kofn.web import snippets
from kofn.web.diagnostics import encode_diagnostic
from kofn.web.html_templates import render_template
from kofn.web.state import PageState

_MAX_BAYES_TABLE_ROWS = 101  # so that a grid in steps of 0.01 is shown whole


def build_page_report(state: PageState) -> Report:
    """Report the prior, likelihood and posterior or, if one is pinned, both posteriors."""
    return build_prior_comparison_report(state.posteriors, state.summary_options)


def build_page_chart(report: Report) -> Chart:
    """Build the only chart of the page's report."""
    assert report.build_figure
    return ChartGrid.from_figure(report.build_figure()).charts[0]


def render_view(state: PageState, width: int, height: int) -> dict[str, object]:
    """Render the response to `/view`.

    Returns:
        "figure", an SVG of `width` by `height` pixels; "description", its alternative text; and
        "parts", the HTML of each result element by its id.
    """
    report = build_page_report(state)
    description = " ".join(report.build_sentences(report.units))
    highlights = report.build_highlights(report.units)
    headline_rows = {
        label: {name: highlight.statistics[name] for name in ("mean", "sd")}
        | dict(highlight.estimates)
        for label, highlight in zip(state.posteriors, highlights, strict=True)
    }
    parts = {
        "headline": render_template("headline.html", rows=headline_rows),
        "notes": render_template("notes.html", notes=map(encode_diagnostic, report.diagnostics)),
        "details": render_template(
            "details.html",
            sentence=description,
            posterior=state.current.posterior._abbreviate_text(),
            summary=report.table.excerpt().to_html(),
            bayes_table="".join(
                table.excerpt(_MAX_BAYES_TABLE_ROWS).to_html()
                for table in report.extra_tables.values()
            ),
            snippets={
                "Python": snippets.build_python_snippet(state),
                "Command": snippets.build_command_snippet(state),
            },
        ),
    }
    svg = figure.render_quick_svg(build_page_chart(report), width=width, height=height)
    return {"figure": svg, "description": description, "parts": parts}
