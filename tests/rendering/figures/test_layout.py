import copy
import itertools
import re

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from kofn.rendering.chart import Chart, ChartGrid, Curve
from kofn.rendering.figures.figure import build_figure, build_slide, draw_figure
from tests.rendering.figures.helpers import draw_sample, get_legend_texts, get_tick_labels
from tests.rendering.samples import CHARTS, MIXED_GRID, POSTERIOR_GRID, make_forest_chart


def assert_no_overlap_or_clipping(figure):
    """Assert that each label and legend is inside `figure`, and overlaps no axes or other label."""
    FigureCanvasAgg(figure)
    figure.draw_without_rendering()
    texts = []
    for ax in figure.axes:
        texts += [ax.title, *ax.texts, ax.yaxis.label, *get_tick_labels(ax.yaxis)]
        if ax.xaxis.get_visible():
            texts += [ax.xaxis.label, *get_tick_labels(ax.xaxis)]
    artists = [text for text in texts if text.get_text()]
    artists += [*figure.texts, *figure.legends]
    artists += [ax.get_legend() for ax in figure.axes if ax.get_legend()]
    boxes = [(artist, artist.get_window_extent().padded(-0.5)) for artist in artists]
    for artist, box in boxes:
        assert figure.bbox.count_contains(box.corners()) == 4, artist
        assert not any(box.overlaps(ax.bbox) for ax in figure.axes), artist
    for (first, first_box), (second, second_box) in itertools.combinations(boxes, 2):
        assert not first_box.overlaps(second_box), (first, second)


@pytest.mark.parametrize("name", CHARTS)
def test_labels_fit_on_a_page(name):
    assert_no_overlap_or_clipping(build_figure(CHARTS[name]))


@pytest.mark.parametrize(
    "name", ["narrow peak", "curves and masses", "long labels", "small forest", "crowded overlay"]
)
def test_labels_fit_on_a_phone_and_on_existing_axes(name):
    assert_no_overlap_or_clipping(build_figure(CHARTS[name], "phone"))
    figure = Figure()
    ax = figure.add_subplot()
    assert draw_figure(CHARTS[name], ax) is ax
    assert_no_overlap_or_clipping(figure)


@pytest.mark.parametrize("name", ["posterior", "curves and masses", "small forest"])
def test_font_sizes_follow_rc_params_and_labels_still_fit(name):
    with matplotlib.rc_context({"font.size": 24, "xtick.labelsize": "small"}):
        existing_ax = Figure().add_subplot()
        for ax in (draw_sample(name), draw_figure(CHARTS[name], existing_ax)):
            assert_no_overlap_or_clipping(ax.figure)
            assert ax.bbox.height > 0.3 * ax.figure.bbox.height
            assert (ax.xaxis.label.get_size(), ax.title.get_size()) == pytest.approx((24, 28.8))
            assert get_tick_labels(ax.xaxis)[0].get_size() == pytest.approx(20, abs=0.01)
            assert ax.get_legend().get_texts()[0].get_size() > 19


@pytest.mark.parametrize(
    "spec",
    [CHARTS["curves and masses"], POSTERIOR_GRID, make_forest_chart(12), make_forest_chart(50)],
)
def test_slide_is_16_by_9_with_a_large_font(spec):
    figure = build_slide(spec)
    assert_no_overlap_or_clipping(figure)
    assert figure.bbox.width / figure.bbox.height == pytest.approx(16 / 9)
    all_axis_objects = [axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)]
    labels = [label for axis in all_axis_objects for label in get_tick_labels(axis)]
    assert min(label.get_size() for label in labels) >= 16 * figure.get_figheight() / 7.5


@pytest.mark.parametrize("medium", ["page", "phone"])
def test_names_that_differ_in_the_middle_stay_distinct(medium):
    wings = ("North", "South", "East")
    names = [
        f"The long greenhouse by the gate, {wing} wing, on the top shelf, tray 12" for wing in wings
    ]
    forest = copy.replace(make_forest_chart(3).marks[0], labels=(np.array(names),))
    curves = tuple(Curve([0, 1], [0, 1], label=name) for name in names)
    forest_ax, curve_ax = build_figure(ChartGrid((Chart((forest,)), Chart(curves))), medium).axes
    row_labels = [label.get_text() for label in get_tick_labels(forest_ax.yaxis)]
    for labels in (row_labels, get_legend_texts(curve_ax.get_legend())):
        assert all(wing[:3] in label for wing, label in zip(wings, labels, strict=True))


def test_phone_legend_keeps_the_difference_between_two_priors():
    prior = "truncate(0.1*normal(0.5, {}) + 0.9*normal(0.5, 0.035))"
    labels = [f"now: {prior.format(0.25)}", f"pinned: {prior.format(7)}", "95% HDI"]
    chart = Chart(tuple(Curve([0, 1], [0, 1], label=label) for label in labels))
    legend = build_figure(chart, "phone").axes[0].get_legend()
    current_label, pinned_label, _ = get_legend_texts(legend)
    assert re.fullmatch(r"now: .*0\.25\).*", current_label)
    assert re.fullmatch(r"pinned: .*7\).*", pinned_label)


def test_panels_with_the_same_styles_share_a_legend_and_a_y_range():
    figure = build_figure(ChartGrid(POSTERIOR_GRID.charts, share_y=True))
    assert figure.axes[0].get_subplotspec().get_geometry()[:2] == (2, 3)
    assert get_legend_texts(*figure.legends) == ["prior", "likelihood", "posterior", "95% interval"]
    assert len({ax.get_ylim() for ax in figure.axes}) == 1
    assert_no_overlap_or_clipping(figure)


def test_panels_with_different_styles_keep_their_own_legends():
    figure = build_figure(MIXED_GRID)
    assert not figure.legends
    assert_no_overlap_or_clipping(figure)


def test_second_chart_on_the_same_axes_extends_the_limits_and_the_legend():
    ax = Figure().add_subplot()
    draw_figure(Chart((Curve([0, 0.5], [0, 9], label="first"),)), ax)
    draw_figure(Chart((Curve([0.5, 1], [0, 1], label="second", style=1),)), ax)
    assert ax.get_xlim() == (0, 1)
    assert ax.get_ylim()[1] > 9
    assert get_legend_texts(ax.get_legend()) == ["first", "second"]
