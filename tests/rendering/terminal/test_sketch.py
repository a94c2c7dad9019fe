import pytest

from kofn.rendering.chart import Chart, Curve, Masses
from kofn.rendering.terminal.sketch import render_sketch
from tests.rendering.samples import CHARTS


@pytest.mark.parametrize("name", CHARTS)
def test_sketch_fits_the_width_and_falls_back_to_ascii(name):
    text = render_sketch(CHARTS[name], width=40, encoding="cp1252")
    assert text.isascii()
    assert all(len(line) <= 40 for line in text.splitlines())


def test_peak_narrower_than_a_column_is_drawn_above_its_tick():
    curve = Curve([0, 0.4003, 0.4004, 0.4005, 1], [0, 0, 9, 0, 0])
    top_line, *_, axis_line, label_line = render_sketch(Chart((curve,)), width=51).splitlines()
    assert top_line == " " * 20 + "█"
    assert (axis_line[20], label_line[19:22]) == ("+", "0.4")


def test_point_masses_keep_their_relative_heights():
    chart = Chart((Masses([0, 0.5, 1], [0.01, 0.66, 0.33]),))
    assert render_sketch(chart, width=5, height=1).splitlines()[0] == "▁ █ ▄"


def test_point_mass_beside_a_curve_is_a_stem():
    assert render_sketch(CHARTS["curves and masses"], width=61).splitlines()[0][30] == "|"


def test_narrow_x_range_has_distinct_tick_labels():
    label_line = render_sketch(CHARTS["narrow peak"]).splitlines()[-1]
    assert label_line.split() == ["0.299999", "0.3", "0.300001"]
