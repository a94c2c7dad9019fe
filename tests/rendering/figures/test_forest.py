import copy
import re
from xml.etree import ElementTree

import numpy as np

from kofn.rendering.chart import Chart, Curve, Forest
from kofn.rendering.figures.figure import build_figure, build_slide, render_image, render_inline_svg
from tests.rendering.figures.helpers import (
    draw_sample,
    find_artist,
    get_legend_texts,
    get_svg_texts,
    get_tick_labels,
)
from tests.rendering.samples import CHARTS, make_forest_chart


def test_right_to_left_name_is_isolated_from_the_following_number():
    (label,) = get_tick_labels(build_figure(make_forest_chart(1, name="חלקה")).axes[0].yaxis)
    assert label.get_text().strip("\u200e") == "חלקה\u200e, 0"


def test_tall_forest_is_split_into_svgs_that_each_fit_a_page():
    svgs = re.findall("<svg.*?</svg>", render_inline_svg(make_forest_chart(78)), flags=re.DOTALL)
    heights = [float(ElementTree.fromstring(svg).get("height").removesuffix("pt")) for svg in svgs]
    assert all(height < 700 for height in heights)
    labels = [text for svg in svgs for text in get_svg_texts(svg) if text.startswith("lot")]
    assert labels == [f"lot, {row}" for row in range(78)]


def test_population_density_is_shaded_behind_the_rows():
    density = Curve([0.4, 0.8, 1], [0, 5, 0], label="population")
    forest = copy.replace(make_forest_chart(5).marks[0], population=density)
    ax = build_figure(Chart((forest,))).axes[0]
    assert "population" in get_legend_texts(ax.get_legend())
    x, y = find_artist(ax, "population").get_paths()[0].vertices.T
    assert (x.min(), x[y.argmax()], x.max()) == (0.4, 0.8, 1)
    assert ax.get_xlim()[0] < 0.4


def test_dense_forest_label_mentions_sampling_only_if_that_fits():
    assert build_slide(CHARTS["dense forest"]).axes[0].get_ylabel() == "100,000 rows, sorted"
    assert draw_sample("dense forest").get_ylabel() == "100,000 rows, sorted (about 400 drawn)"


def test_rows_are_drawn_in_order_with_their_observed_rates():
    ax, forest = draw_sample("observed forest"), CHARTS["observed forest"].marks[0]
    labels = [label.get_text() for label in get_tick_labels(ax.yaxis)]
    assert labels == [f"lot, {row}" for row in range(25)]
    assert ax.yaxis_inverted()
    observed_points = find_artist(ax, "observed").get_xydata()
    assert np.array_equal(observed_points, np.c_[forest.observed, range(25)])
    assert np.array_equal(ax.lines[0].get_xdata()[1::3], forest.upper)


def test_million_rows_give_a_small_file_that_keeps_a_single_failure():
    estimates = np.random.default_rng(0).uniform(0.5, 0.9, 10**6)
    verdicts = np.full(10**6, "pass", dtype=object)
    verdicts[77] = "fail"
    forest = Forest(estimates, estimates - 0.1, estimates + 0.1, categories=verdicts)
    svg = render_image(Chart((forest,)), "svg")
    assert len(svg) < 150_000
    assert all(text in svg for text in (b"fail (1)", b"pass (999,999)", b"1,000,000 rows, sorted"))
