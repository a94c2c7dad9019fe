"""Rendering of a chart as a few lines of block characters."""

import math

import numpy as np
from numpy.typing import NDArray

from kofn.numerics.arrays import Floats
from kofn.rendering import axis_ranges
from kofn.rendering.chart import AxisRange, Chart, Curve, MarkStyle, Masses

DEFAULT_WIDTH = 60
DEFAULT_HEIGHT = 3

_UNICODE_BLOCKS = " ▁▂▃▄▅▆▇█"
_ASCII_BLOCKS = " _.:#"
_STEM = "|"
_MAX_TICK_INTERVALS = 6  # more would crowd the default width
_MIN_TICK_LABEL_GAP = 3  # in columns


def render_sketch(
    chart: Chart,
    *,
    width: int = DEFAULT_WIDTH,
    height: int = DEFAULT_HEIGHT,
    encoding: str = "utf-8",
) -> str:
    """Render the primary series of `chart` above an x axis, or return "" if it has none.

    Only curves and point masses are drawn. Point masses beside a curve are stems, on their own
    scale.

    Args:
        chart: The chart.
        width: The number of columns.
        height: The number of lines above the axis.
        encoding: The output encoding. The result is ASCII if that lacks block characters.

    >>> print(render_sketch(Chart((Curve([0, 1], [0, 2]),)), width=17, height=1))
      ▁▂▂▂▃▄▄▄▅▆▆▆▇██
    +-------+-------+
    0      0.5      1
    """
    marks = [mark for mark in chart.marks if isinstance(mark, Curve | Masses)]
    if not marks:
        return ""
    style = _select_primary_style([mark.style for mark in marks])
    x_range = axis_ranges.compute_x_range(chart)
    max_height = chart.y_range[1] if chart.y_range else math.inf
    curve_heights: Floats = np.zeros(width)
    mass_heights: Floats = np.zeros(width)
    for mark in marks:
        if mark.style != style:
            continue
        if isinstance(mark, Curve):
            heights: Floats = np.minimum(_sample_curve(mark, x_range, width), max_height)
            curve_heights = np.fmax(curve_heights, heights)
        else:
            mass_heights = np.fmax(mass_heights, _compute_column_maxima(mark, x_range, width))
    has_blocks = _UNICODE_BLOCKS.encode(encoding, "replace").decode(encoding) == _UNICODE_BLOCKS
    blocks = _UNICODE_BLOCKS if has_blocks else _ASCII_BLOCKS
    rows = _render_rows(curve_heights, mass_heights, height, blocks)
    return "\n".join(line.rstrip() for line in [*rows, *_render_axis(chart, x_range, width)])


def _select_primary_style(styles: list[MarkStyle]) -> MarkStyle:
    """Return "posterior" if present, or else the last style of an overlay, or else the first."""
    if "posterior" in styles:
        return "posterior"
    return styles[-1] if isinstance(styles[0], int) else styles[0]


def _render_rows(
    curve_heights: Floats, mass_heights: Floats, row_count: int, blocks: str
) -> list[str]:
    """Render the heights of each column from the top row down, in `blocks` from empty to full."""
    levels_per_row = len(blocks) - 1
    # Rounding hides negligible masses. The ceiling below then makes every other mass visible.
    masses: Floats = _normalise_heights(mass_heights).round(2)
    levels: Floats
    stem_heights: Floats
    if curve_heights.any():
        levels = np.round(_normalise_heights(curve_heights) * row_count * levels_per_row)
        stem_heights = np.ceil(masses * row_count)
    else:
        levels = np.ceil(masses * row_count * levels_per_row)
        stem_heights = np.zeros_like(masses)
    lines = []
    for row in reversed(range(row_count)):
        characters = []
        for level, stem_height in zip(levels.astype(int), stem_heights, strict=True):
            block_index = min(max(level - row * levels_per_row, 0), levels_per_row)
            characters.append(_STEM if stem_height > row else blocks[block_index])
        lines.append("".join(characters))
    return lines


def _normalise_heights(heights: Floats) -> Floats:
    """Scale `heights` so that the finite maximum is 1, and clip infinity to 1."""
    finite_heights: Floats = heights[np.isfinite(heights)]
    max_height = float(finite_heights.max(initial=0))
    relative_heights: Floats = heights / (max_height or 1)
    return np.minimum(relative_heights, 1)


def _sample_curve(curve: Curve, x_range: AxisRange, width: int) -> Floats:
    """Return the height at each column's centre, or that of a higher peak within the column."""
    centres: Floats = np.linspace(*x_range, width)
    centre_heights: Floats = np.interp(centres, curve.x, curve.y, left=0, right=0)
    y: Floats = curve.y
    padded_y: Floats = np.pad(y, 1)
    is_above_previous = y >= padded_y[:-2]
    is_above_next = y >= padded_y[2:]
    is_peak = is_above_previous & is_above_next
    peak_heights = _compute_column_maxima(Curve(curve.x[is_peak], y[is_peak]), x_range, width)
    return np.fmax(centre_heights, peak_heights)


def _compute_column_maxima(series: Curve | Masses, x_range: AxisRange, width: int) -> Floats:
    """Return the largest y among the points in each of `width` columns, or 0 if there is none."""
    x, y = axis_ranges.select_points_in_range(series, x_range)
    maxima = np.zeros(width)
    np.fmax.at(maxima, _get_column_indices(x, x_range, width), y)
    return maxima


def _get_column_indices(x: Floats, x_range: AxisRange, width: int) -> NDArray[np.intp]:
    positions: Floats = np.interp(x, x_range, (0, width - 1))
    return positions.round().astype(np.intp)


def _render_axis(chart: Chart, x_range: AxisRange, width: int) -> list[str]:
    """Render the axis line and the tick labels, at the smallest round step whose labels fit."""
    span = x_range[1] - x_range[0]
    base_step = 10.0 ** math.floor(math.log10(span / _MAX_TICK_INTERVALS))
    if chart.integer_x_ticks:
        base_step = max(base_step, 1)
    steps = [base_step * multiple for multiple in (1, 2, 5, 10, 20, 50, 100)]
    for step in (step for step in steps if span / step <= _MAX_TICK_INTERVALS):
        range_in_steps: Floats = np.divide(x_range, step)
        first, last = range_in_steps.round(3)
        ticks: Floats = step * np.arange(math.ceil(first), math.floor(last) + 1)
        labels = [chart.format_tick(chart.x_quantity, tick, span) for tick in ticks]
        # A label at the end of the axis is shifted inward by up to half its length.
        min_spacing = max(map(len, labels), default=0) * 1.5 + _MIN_TICK_LABEL_GAP
        if step / span * (width - 1) >= min_spacing:
            break
    axis_line = ["-"] * width
    label_line = ""
    for column, label in zip(_get_column_indices(ticks, x_range, width), labels, strict=True):
        axis_line[column] = "+"
        label_line = label_line.ljust(min(column - len(label) // 2, width - len(label))) + label
    return ["".join(axis_line), label_line]
