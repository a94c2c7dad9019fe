import io
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import nbclient
import nbformat
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

from kofn.rendering.chart import MAX_PANELS, Chart, ChartGrid, Curve, ReferenceLine, UnitAwareLabel
from kofn.rendering.figures.figure import draw_figure, render_image, render_quick_svg
from kofn.rendering.units import Units
from tests.rendering.figures.helpers import get_svg_texts
from tests.rendering.samples import CHARTS, MARKUP_LABEL, POSTERIOR_GRID
from tests.support import raises_code

TWO_PANELS = ChartGrid(POSTERIOR_GRID.charts[:2])


def test_usetex_setting_never_runs_tex(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with matplotlib.rc_context({"text.usetex": True}):
        for spec in (CHARTS["curves and masses"], CHARTS["small forest"], TWO_PANELS):
            assert render_image(spec, "pdf", title="5% & more").startswith(b"%PDF")


def test_percent_changes_only_the_labels_of_rates_and_differences():
    label = UnitAwareLabel.from_formatter(lambda units: f"aim {units.format_exact(0.4)}")
    rates = Chart((Curve([0, 1], [0, 3]), ReferenceLine(0.4, label=label)), x_quantity="rate")
    differences = Chart((Curve([0, 0.07], [0, 3]),), x_label="Gap", x_quantity="difference")
    rate_texts = get_svg_texts(render_image(rates, "svg", units=Units(percent=True)))
    difference_texts = get_svg_texts(render_image(differences, "svg", units=Units(percent=True)))
    assert {"aim 40%", "0%", "100%", "3"} <= set(rate_texts)
    assert {"Gap (points)", "7"} <= set(difference_texts)
    assert "aim 0.4" in get_svg_texts(render_image(rates, "svg"))


@pytest.mark.parametrize("spec", [CHARTS["posterior"], TWO_PANELS])
def test_title_option_keeps_the_chart_title(spec):
    texts = get_svg_texts(render_image(spec, "svg", title="$5 a go$"))
    assert {"$5 a go$", ChartGrid.from_figure(spec).charts[0].title} <= set(texts)


def test_image_format_and_size_ignore_rc_params():
    rc_params = {"savefig.format": "ps", "savefig.dpi": 10, "figure.autolayout": True}
    with matplotlib.rc_context(rc_params):
        image = render_image(CHARTS["one point"], "png", slide=True)
    assert imread(io.BytesIO(image)).shape[:2] == (1080, 1920)


def test_invalid_grids_raise():
    with raises_code("size-limit", values=[37, 36]):
        ChartGrid((Chart(()),) * (MAX_PANELS + 1))
    with raises_code("no-figure"):
        ChartGrid(())
    with raises_code("out-of-range", values=[0]):
        ChartGrid((Chart(()),), columns=0)


def test_invalid_ax_raises():
    with raises_code("invalid-type"):
        draw_figure(Chart(()), Figure())
    with raises_code("conflicting-options"):
        draw_figure(TWO_PANELS, Figure().add_subplot())


def test_quick_svg_is_thread_safe_keeps_text_literal_and_restores_rc_params():
    labels = [MARKUP_LABEL, "_x", "種子", r"$\bad{$"]
    marks = tuple(Curve([0, 1], [0, 1], label=label) for label in [*labels, "\x00"])
    chart = Chart(marks, title="$a$", x_label="$b$", y_label="$c$")
    original_rc_params = matplotlib.rcParams.copy()
    with ThreadPoolExecutor(3) as pool:
        (svg,) = set(pool.map(lambda _: render_quick_svg(chart, width=360, height=400), range(3)))
    root = ElementTree.fromstring(svg)
    assert {*labels, r"\x00", "$a$", "$b$", "$c$"} <= set(root.itertext())
    assert (root.get("width"), root.get("height")) == ("270pt", "300pt")
    assert dict.items(matplotlib.rcParams) == dict.items(original_rc_params)


def test_notebook_displays_each_figure_once(monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    setup_source = """
import sys
from kofn.rendering.chart import Chart, ChartGrid, Curve
from kofn.rendering.figures.figure import draw_figure, render_image, render_quick_svg
chart = Chart((Curve([0, 1], [0, 1]),))
render_image(chart, "png"), render_quick_svg(chart)
assert "matplotlib.pyplot" not in sys.modules
"""
    sources = [
        "draw_figure(ChartGrid((chart, chart)))",
        "draw_figure(chart)",
        "figure = draw_figure(ChartGrid((chart,)))",
        "figure",
        "import matplotlib.pyplot as plt; draw_figure(chart); plt.show()",
    ]
    cells = [nbformat.v4.new_code_cell(source) for source in [setup_source, *sources]]
    notebook = nbformat.v4.new_notebook(cells=cells)
    nbclient.execute(notebook)
    image_counts = [
        sum("image/png" in output.get("data", ()) for output in cell.outputs)
        for cell in notebook.cells
    ]
    assert image_counts == [0] + [1] * len(sources)
