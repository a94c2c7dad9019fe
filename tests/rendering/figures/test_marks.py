import numpy as np
import pytest

from kofn.rendering.chart import Chart, Curve, Masses
from kofn.rendering.figures.figure import build_figure
from tests.rendering.figures.helpers import (
    draw_sample,
    find_artist,
    get_legend_texts,
    get_tick_labels,
)
from tests.rendering.samples import CHARTS


def test_coincident_stems_keep_their_position_and_differ_in_marker_size():
    roles = ("prior", "likelihood", "posterior")
    marks = tuple(Masses([0.5], [1], label=role, style=role) for role in roles)
    ax = build_figure(Chart(marks, x_range=(0, 1))).axes[0]
    assert {x for line in ax.lines for x in line.get_xdata() if not np.isnan(x)} == {0.5}
    assert len({find_artist(ax, role).get_markersize() for role in roles}) == 3


def test_curves_and_areas_are_drawn_from_their_data():
    ax = draw_sample("posterior")
    *_, curve, area = CHARTS["posterior"].marks
    assert np.array_equal(find_artist(ax, "posterior").get_xydata(), np.c_[curve.x, curve.y])
    x, y = find_artist(ax, area.label).get_paths()[0].vertices.T
    assert abs(np.trapezoid(y, x)) == pytest.approx(0.95, abs=1e-4)
    assert len({(line.get_color(), line.get_linestyle()) for line in ax.lines}) == 3
    assert curve.y.max() < ax.get_ylim()[1] < 1.1 * curve.y.max()


@pytest.mark.parametrize("name", ["near zero", "near one", "narrow peak", "simulation"])
def test_tick_labels_match_their_positions(name):
    ax = draw_sample(name)
    labels = get_tick_labels(ax.xaxis)
    assert len(labels) >= 3
    for label in labels:
        error = float(label.get_text()) - label.get_position()[0]
        assert abs(error) < 1e-6 * np.ptp(ax.get_xlim())


def test_infinite_density_is_clipped_above_the_y_limit():
    ax = draw_sample("unbounded density")
    assert ax.get_ylim() == (0, 4)
    assert 4 < ax.lines[0].get_ydata()[0] < np.inf


def test_point_masses_beside_a_curve_have_their_own_axis():
    density_ax, mass_ax = build_figure(CHARTS["curves and masses"]).axes
    assert (density_ax.get_ylabel(), mass_ax.get_ylabel()) == ("Density", "Point probability")
    assert list(find_artist(mass_ax, "prior").get_ydata()) == [0.1, 0.4]
    assert density_ax.get_ylim()[0] == mass_ax.get_ylim()[0] == 0
    assert get_legend_texts(density_ax.get_legend()) == ["prior", "posterior"]


def test_bars_are_side_by_side_and_within_the_x_limits():
    ax = draw_sample("simulation")
    exact_bars = find_artist(ax, "exact").get_paths()
    simulated_bars = find_artist(ax, "simulated").get_paths()
    left, right = exact_bars[5].get_extents(), simulated_bars[5].get_extents()
    assert (left.x1, right.x0, left.height) == pytest.approx((5, 5, 0.24609375))
    assert ax.get_xlim()[0] < exact_bars[0].get_extents().x0
    assert [label.get_text() for label in get_tick_labels(ax.xaxis)] == [str(k) for k in range(11)]


def test_downsampled_masses_keep_an_isolated_maximum():
    weights = np.full(100_000, 5e-6)
    weights[31_415] = 0.5
    chart = Chart((Masses(np.linspace(0, 1, 100_000), weights, label="prior"),))
    y = find_artist(build_figure(chart).axes[0], "prior").get_ydata()
    assert len(y) < 1000
    assert y.max() == 0.5


def test_downsampled_curve_keeps_its_ends_and_isolated_extremes():
    heights = np.ones(100_000)
    heights[[31_415, 77_777]] = 5, 0
    chart = Chart((Curve(np.linspace(0, 1, 100_000), heights, label="prior"),))
    x, y = find_artist(build_figure(chart).axes[0], "prior").get_xydata().T
    assert len(x) < 2000
    assert (x[0], x[-1], y.min(), y.max()) == (0, 1, 0, 5)
