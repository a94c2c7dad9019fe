"""Drawing of curves, areas, point masses, dots, bands and reference lines."""

from itertools import cycle

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.artist import Artist
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import PolyCollection

from kofn.numerics.arrays import Floats
from kofn.rendering import axis_ranges
from kofn.rendering.chart import Area, AxisRange, Bands, Chart, Curve, Dots, Masses, ReferenceLine
from kofn.rendering.figures import fonts, palette
from kofn.rendering.figures.legend import LegendEntry
from kofn.rendering.figures.palette import Appearance

MARKER_SIZE = 6.0
"""The diameter of a marker in points, at the default font size."""

BACKGROUND_ZORDER = 0.4
"""Below the grid lines."""

_Y_CLIP_FACTOR = 100  # y is clipped at this multiple of the axis limit; matplotlib skips infinity
_BAR_WIDTH_FRACTION = 0.8  # of the distance between points, which leaves a gap between groups
_MIN_BAR_WIDTH = 2.0  # in points; thinner bars are drawn as stems
_MAX_SPACING_FRACTION = 0.125  # of the x range; a wider bar would be mistaken for an interval
_RING_SIZE_STEP = 3.5  # in points, so that each hollow marker encloses the next if they coincide
_MAX_RINGS = 3  # larger markers would cover their neighbours
_PIXEL_COLUMNS = 500  # about the width of a chart; only the extremes in each column are visible
_MAX_CURVE_POINTS = 10_000  # a longer curve is downsampled, to keep files small


def draw_overlay_marks(chart: Chart, ax: Axes) -> list[LegendEntry]:
    """Draw all marks except point masses and forests. The limits of `ax` must already be set."""
    max_y = _Y_CLIP_FACTOR * abs(ax.get_ylim()[1])
    line_labels = dict.fromkeys(line.label for line in chart.get_marks(ReferenceLine))
    line_style_by_label = dict(zip(line_labels, cycle(palette.REFERENCE_LINE_STYLES), strict=False))
    entries = []
    for mark in chart.marks:
        if isinstance(mark, ReferenceLine):
            line_style = line_style_by_label[mark.label]
            artist = _draw_reference_line(mark, ax, line_style)
            entries.append(LegendEntry(mark.label, line_style, artist))
        elif isinstance(mark, Bands):
            entries.append(LegendEntry(mark.label, mark.style, _draw_bands(mark, ax)))
        elif isinstance(mark, Curve | Area | Dots):
            clipped_y: Floats = np.minimum(mark.y, max_y)
            x, y = _downsample_curve(mark.x, clipped_y, ax.get_xlim())
            entries.append(LegendEntry(mark.label, mark.style, _draw_series(mark, ax, x, y)))
    return entries


def draw_masses(chart: Chart, ax: Axes, x_range: AxisRange, width: float) -> list[LegendEntry]:
    """Draw the point masses of `chart` on axes that show `x_range` across `width` points."""
    marks = chart.get_marks(Masses)
    if not marks:
        return []
    points_per_unit = width / (x_range[1] - x_range[0])
    bar_width = _BAR_WIDTH_FRACTION * compute_min_spacing(marks, x_range) / len(marks)
    can_draw_bars = not chart.has_mass_axis and bar_width * points_per_unit >= _MIN_BAR_WIDTH
    is_crowded = len(_get_visible_positions(marks, x_range)) * MARKER_SIZE > width
    entries = []
    for index, mark in enumerate(marks):
        x, y = axis_ranges.select_points_in_range(mark, x_range)
        appearance = palette.get_appearance(mark.style)
        later_series_count = len(marks) - 1 - index
        if mark.bars and can_draw_bars:
            offset = (index - (len(marks) - 1) / 2) * bar_width
            artist = _draw_bars(ax, x + offset, y, bar_width, appearance)
        elif is_crowded:
            indices = _find_column_maxima(x, y, x_range)
            # Only the last series has stems, since those of several would blend together.
            artist = _draw_crowded_masses(
                ax, x[indices], y[indices], appearance, with_stems=later_series_count == 0
            )
        else:
            ring_level = min(later_series_count, _MAX_RINGS)
            artist = _draw_stems(ax, x, y, appearance, ring_level=ring_level)
        entries.append(LegendEntry(mark.label, mark.style, artist))
    return entries


def compute_marker_padding(chart: Chart) -> float:
    """Return the padding, in points, that fits the largest marker of `chart` at an axis limit."""
    ring_count = min(len(chart.get_marks(Masses)), _MAX_RINGS)
    return fonts.compute_graphics_scale() * (1.5 * MARKER_SIZE + ring_count * _RING_SIZE_STEP / 2)


def compute_min_spacing(marks: list[Masses], x_range: AxisRange) -> float:
    """Return the smallest distance between points in `x_range`, capped at a fraction of it."""
    spacings: Floats = np.diff(_get_visible_positions(marks, x_range))
    return float(spacings.min(initial=_MAX_SPACING_FRACTION * (x_range[1] - x_range[0])))


def join_segments(x0: Floats, y0: Floats, x1: Floats, y1: Floats) -> tuple[Floats, Floats]:
    """Join the segments from (x0, y0) to (x1, y1) into the x and y of one NaN-separated line.

    One such line draws far faster than a line for each segment.
    """
    separators = np.full(len(x0), np.nan)
    x: Floats = np.column_stack([x0, x1, separators])
    y: Floats = np.column_stack([y0, y1, separators])
    return x.ravel(), y.ravel()


def _get_visible_positions(marks: list[Masses], x_range: AxisRange) -> Floats:
    """Return the sorted, distinct x values of `marks` within `x_range`."""
    x_arrays = [axis_ranges.select_points_in_range(mark, x_range)[0] for mark in marks]
    positions: Floats = np.concatenate(x_arrays)
    return np.unique(positions)


def _draw_series(mark: Curve | Area | Dots, ax: Axes, x: Floats, y: Floats) -> Artist:
    """Draw the points `x` and `y` in the form and style of `mark`."""
    appearance = palette.get_appearance(mark.style)
    color, scale = appearance.color, fonts.compute_graphics_scale()
    if isinstance(mark, Area):
        return ax.fill_between(x, y, color=color, alpha=0.22, linewidth=0)
    if isinstance(mark, Dots):
        marker_size = scale * MARKER_SIZE
        return ax.plot(x, y, appearance.marker, color=color, markersize=marker_size, zorder=4)[0]
    (line,) = ax.plot(
        x,
        y,
        color=color,
        linestyle=appearance.line_style,
        linewidth=2.2 * scale,
        zorder=_get_line_zorder(appearance),
    )
    return line


def _draw_reference_line(line: ReferenceLine, ax: Axes, line_style: str) -> Artist:
    draw_line = ax.axhline if line.horizontal else ax.axvline
    return draw_line(
        line.position,
        color=palette.FOREGROUND_COLOR,
        linestyle=line_style,
        linewidth=1.2 * fonts.compute_graphics_scale(),
    )


def _draw_bands(bands: Bands, ax: Axes) -> Artist:
    rectangles = PolyCollection(
        [[(low, 0), (low, 1), (high, 1), (high, 0)] for low, high in bands.ranges],
        transform=ax.get_xaxis_transform(),
        facecolor=palette.get_appearance(bands.style).color,
        alpha=0.13,
        linewidth=0,
        zorder=BACKGROUND_ZORDER,
    )
    return ax.add_collection(rectangles, autolim=False)


def _draw_bars(ax: Axes, x: Floats, y: Floats, width: float, appearance: Appearance) -> Artist:
    """Draw bars of height `y` centred on `x`, with a `width` in data units."""
    left, right = x - width / 2, x + width / 2
    bottom = np.zeros_like(y)
    corners: Floats = np.array([[left, bottom], [left, y], [right, y], [right, bottom]])
    bars = PolyCollection(
        list(corners.transpose(2, 0, 1)),  # (bar, corner, coordinate)
        facecolor=appearance.color,
        edgecolor="white",
        linewidth=0,
        hatch=appearance.hatch,
    )
    return ax.add_collection(bars, autolim=False)


def _draw_stems(
    ax: Axes, x: Floats, y: Floats, appearance: Appearance, *, ring_level: int
) -> Artist:
    """Draw stems with a marker on each. A `ring_level` above 0 makes markers hollow and larger."""
    scale = fonts.compute_graphics_scale()
    ax.plot(
        *join_segments(x, np.zeros_like(y), x, y),
        color=appearance.color,
        linestyle=appearance.line_style,
        linewidth=1.8 * scale,
        solid_capstyle="butt",
        zorder=_get_line_zorder(appearance),
    )
    (markers,) = ax.plot(
        x,
        y,
        appearance.marker,
        color=appearance.color,
        markersize=scale * (MARKER_SIZE + ring_level * _RING_SIZE_STEP),
        markeredgewidth=1.3 * scale,
        fillstyle="none" if ring_level else "full",
        zorder=3,
    )
    return markers


def _draw_crowded_masses(
    ax: Axes, x: Floats, y: Floats, appearance: Appearance, *, with_stems: bool
) -> Artist:
    """Draw small markers, optionally on faint stems, for points whose markers would overlap."""
    color, marker_size = appearance.color, 2.5 * fonts.compute_graphics_scale()
    if with_stems:
        ax.plot(*join_segments(x, np.zeros_like(y), x, y), color=color, linewidth=1, alpha=0.3)
    return ax.plot(x, y, appearance.marker, color=color, markersize=marker_size, zorder=3)[0]


def _get_line_zorder(appearance: Appearance) -> float:
    """Return a z-order that puts dashed lines above solid ones, so both show if they coincide."""
    return 2.6 if appearance.line_style == "-" else 2.7


def _downsample_curve(x: Floats, y: Floats, x_range: AxisRange) -> tuple[Floats, Floats]:
    """Reduce a very long curve to its end points and the extremes in each pixel column."""
    if len(x) <= _MAX_CURVE_POINTS:
        return x, y
    maxima, minima = _find_column_maxima(x, y, x_range), _find_column_maxima(x, -y, x_range)
    indices: NDArray[np.intp] = np.unique([0, *maxima, *minima, len(x) - 1])
    return x[indices], y[indices]


def _find_column_maxima(x: Floats, y: Floats, x_range: AxisRange) -> NDArray[np.intp]:
    """Return the index of the highest point in each pixel column that has points."""
    descending_order: NDArray[np.intp] = np.argsort(-y)
    fractions: Floats = (x[descending_order] - x_range[0]) / (x_range[1] - x_range[0])
    columns: Floats = np.floor(fractions * _PIXEL_COLUMNS)
    _, first_indices = np.unique(columns, return_index=True)
    return descending_order[first_indices]
