import copy
import io
import re

import numpy as np
import pytest
from pypdf import PdfReader

import kofn
from benchmarks.explorer import find_browser, launch_browser
from kofn.core.diagnostics import Diagnostic
from kofn.core.table import Table
from kofn.rendering.report import Fact, Report
from kofn.rendering.saving import save_report
from tests.rendering.samples import CHARTS, MARKUP_LABEL
from tests.web.browsing import DESKTOP, PHONE

GROUP_COUNT = 500


@pytest.fixture(scope="module")
def chromium():
    if not find_browser():
        pytest.skip("needs Chromium")
    with launch_browser() as chromium:
        yield chromium


@pytest.fixture(scope="module")
def tab(chromium):
    return chromium.new_page()


@pytest.fixture(scope="module")
def long_report_path(tmp_path_factory):
    """The path of an HTML report on groups whose counts rise from 1 to 500 of 1,000."""
    names = [f"Northern district hospital {number}" for number in range(1, GROUP_COUNT + 1)]
    counts = kofn.Counts(np.arange(1, GROUP_COUNT + 1), 1000, labels={"hospital": names})
    path = tmp_path_factory.mktemp("page") / "report.html"
    kofn.estimate(counts, below=0.4, certainty=0.95).save(path)
    return path


def load_report(tab, path, viewport=DESKTOP):
    """Load `path` in `tab` with the default media type, and return `tab`."""
    tab.set_viewport_size(viewport)
    tab.emulate_media(media="null")
    tab.goto(path.as_uri())
    return tab


def test_truncated_table_states_which_rows_are_shown(tmp_path):
    Table({"k": np.arange(100_000)}).save(tmp_path / "t.html")
    html = (tmp_path / "t.html").read_text(encoding="utf-8")
    assert "first 5,000 and the last 5,000 of 100,000 rows. Save as .csv" in html


def test_sections_are_in_order_and_every_column_is_described(long_report_path):
    html = long_report_path.read_text(encoding="utf-8")
    markers = (
        "Of 500 groups",
        "<svg",
        "<table",
        "<dt>Verdict",
        "<dt>Prior",
        "<dt>Method",
        "<dt>Date",
    )
    positions = [html.index(marker) for marker in markers]
    assert positions == sorted(positions)
    _, *headers = re.findall(r"<th(?: [^>]*)?>(.*?)</th>", html)
    assert len(headers) == 6
    assert all(f"<dt>{header}</dt>" in html for header in headers)


def test_report_fits_each_viewport_escapes_text_and_makes_no_requests(tab, tmp_path):
    columns = {MARKUP_LABEL: [MARKUP_LABEL] * 30, **{f"k{i}": np.arange(30) for i in range(8)}}
    report = Report(
        title=MARKUP_LABEL,
        table=Table(columns, diagnostics=[Diagnostic("example", MARKUP_LABEL)]),
        build_figure=lambda: CHARTS["small forest"],
        build_sentences=lambda units: [MARKUP_LABEL],
        facts=[Fact(MARKUP_LABEL, "x" * 500)],
        extra_tables={MARKUP_LABEL: Table({"p": [0.5]})},
        command=MARKUP_LABEL * 20,
    )
    save_report(report, path := tmp_path / "report.html")
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    page = load_report(tab, path)
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("svg:visible").count() == 1
    for selector in ("h1", ".lead", ".note", "dt", "th", "td"):
        assert page.locator(selector).first.inner_text() == MARKUP_LABEL
    assert page.locator("b").count() == 0
    assert requests == [path.as_uri()]


def test_first_column_stays_visible_while_scrolling_on_a_phone(tab, long_report_path):
    page = load_report(tab, long_report_path, PHONE)
    cells = page.locator("tbody tr").nth(300).locator("td")
    for cell in (cells.nth(1), cells.last):
        cell.scroll_into_view_if_needed()
        name_box, cell_box = cells.first.bounding_box(), cell.bounding_box()
        assert name_box["x"] >= 0
        assert name_box["x"] + name_box["width"] <= cell_box["x"] + 1
        assert cell_box["x"] + cell_box["width"] <= PHONE["width"]
    assert page.get_by_role("status").inner_text() == "500 rows"


def test_long_table_filters_and_sorts(tab, long_report_path):
    page = load_report(tab, long_report_path)
    names = page.locator("tbody tr:visible td:first-child")
    page.get_by_label("Filter rows").fill("FAIL 49")
    expected_numbers = [449, *range(490, 500)]
    assert [int(name.split()[-1]) for name in names.all_inner_texts()] == expected_numbers
    assert page.get_by_role("status").inner_text().startswith("11 of 500 rows")
    page.get_by_label("Filter rows").fill("")
    for header in ("Observed", "hospital"):
        for expected_start in ([1, 2], [500, 499]):
            page.locator("th button", has_text=header).click()
            assert [
                int(names.nth(row).inner_text().split()[-1]) for row in (0, 1)
            ] == expected_start


def test_without_javascript_all_rows_show_and_no_controls_do(chromium, long_report_path):
    page = load_report(chromium.new_page(java_script_enabled=False), long_report_path)
    assert page.locator("tbody tr:visible").count() == GROUP_COUNT
    assert page.locator("input, button").count() == 0


def print_to_text(page, paper_size):
    """Print `page` to PDF, and return its text without whitespace, since a cell may wrap."""
    pdf_pages = PdfReader(io.BytesIO(page.pdf(format=paper_size))).pages
    return "".join("".join(pdf_page.extract_text().split()) for pdf_page in pdf_pages)


def test_printed_report_contains_every_column_and_row(tab, tmp_path):
    labels = {
        column_name: [f"{column_name.upper()}_{number}_WITH_A_LONG_NAME" for number in range(25)]
        for column_name in ("site", "house", "bench", "species", "batch", "tray")
    }
    counts = kofn.Counts(np.arange(25) * 400_001, 10**7, labels=labels, design_effect=[2] * 25)
    report = kofn.estimate(counts, above=0.5, certainty=0.95).report()
    wide_table = Table({f"number_{i}": [1_000_000_007 + i] for i in range(16)})
    report = copy.replace(report, build_figure=None, extra_tables={"Wide": wide_table})
    save_report(report, tmp_path / "wide.html")
    page = load_report(tab, tmp_path / "wide.html")
    texts = [print_to_text(page, paper_size) for paper_size in ("A4", "Letter")]
    for _, excerpt in report._build_excerpts(25):
        for row in excerpt.rows:
            assert all("".join("".join(row).split()) in text for text in texts)


def test_tall_figure_prints_in_parts_that_each_fit_a_page(tab, tmp_path):
    counts = kofn.Counts(range(78), 80, labels={"lot": [f"lot {number}" for number in range(78)]})
    kofn.estimate(counts).save(tmp_path / "tall.html")
    page = load_report(tab, tmp_path / "tall.html")
    page.emulate_media(media="print")
    heights = [svg.bounding_box()["height"] for svg in page.locator("svg:visible").all()]
    assert len(heights) == 2
    assert max(heights) < (11 - 2 * 15 / 25.4) * 96  # Letter, less its margins, in pixels
