import pickle
import warnings

import matplotlib
import pytest
from matplotlib.figure import Figure

from kofn.rendering.chart import Chart, Curve
from kofn.rendering.figures.figure import (
    draw_figure,
    render_image,
    render_inline_svg,
    render_quick_svg,
)
from kofn.rendering.figures.fonts import measure_width
from kofn.rendering.figures.warnings import MissingGlyphWarning
from tests.rendering.samples import make_forest_chart

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

UNASSIGNED = "\u0378\u0379"  # code points that no font covers
CHART = Chart((Curve([0, 1], [0, 1], label=f"é {UNASSIGNED[0]}"),), title=UNASSIGNED * 2)


@pytest.mark.parametrize("chart", [CHART, make_forest_chart(3, name=UNASSIGNED)])
@pytest.mark.parametrize("image_format", ["png", "pdf"])
def test_missing_glyphs_emit_one_warning(chart, image_format):
    with warnings.catch_warnings(record=True, action="always") as records:
        render_image(chart, image_format)
    (record,) = records
    assert (record.category, record.filename) == (MissingGlyphWarning, __file__)
    diagnostic = record.message.diagnostic
    assert (diagnostic.code, diagnostic.values) == ("missing-glyphs", tuple(UNASSIGNED))


def test_drawing_on_axes_warns_about_missing_glyphs():
    with pytest.warns(MissingGlyphWarning):
        draw_figure(CHART, Figure().add_subplot())


def test_svg_keeps_missing_characters_without_a_warning():
    for svg in (render_image(CHART, "svg").decode(), render_inline_svg(CHART)):
        assert UNASSIGNED in svg


def test_reused_figure_keeps_no_fallback_font():
    ascii_chart = Chart((), title="a", x_label="b")
    expected = render_quick_svg(ascii_chart)
    render_quick_svg(Chart((), title=UNASSIGNED, x_label=UNASSIGNED))
    assert render_quick_svg(ascii_chart) == expected


def test_character_missing_from_the_configured_font_uses_a_fallback():
    with matplotlib.rc_context({"font.family": "STIXGeneral"}):  # bundled, and has no Hebrew
        assert render_image(Chart((), title="שלום"), "png").startswith(b"\x89PNG")


def test_combining_mark_has_no_width():
    assert measure_width("e\u0301", 10) == measure_width("e", 10) > 0


def test_warning_pickles():
    warning = MissingGlyphWarning("種子")
    assert pickle.loads(pickle.dumps(warning)).diagnostic == warning.diagnostic
