"""Drawing of forest plots. Lengths are in points.

Rows are labelled if the labels fit. Otherwise the plot is dense: its rows are sorted, unlabelled
and, if very many, sampled.
"""

import copy
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.axes import Axes

from kofn.core import rounding
from kofn.numerics.arrays import Floats
from kofn.rendering.chart import VERDICTS, Chart, Forest, MarkStyle, Series
from kofn.rendering.figures import fonts, palette
from kofn.rendering.figures.legend import LegendEntry
from kofn.rendering.figures.marks import BACKGROUND_ZORDER, MARKER_SIZE, join_segments
from kofn.rendering.figures.text_fitting import shorten_names_to_width
from kofn.rendering.text import isolate_direction

_MAX_LABELLED_ROWS = 80  # a figure tall enough to label more doesn't fit a page
_MAX_NUMBERED_ROWS = 30  # rows whose only label is a number don't justify a tall figure
_MAX_DENSE_ROWS = 400  # about one for each pixel of height; more would only enlarge the file
_MIN_FONT_SIZE = 7  # smaller labels are illegible
_MIN_ROW_HEIGHT = 1.15  # in ems; labels would touch below this
_MAX_LABEL_WIDTH_FRACTION = 0.36  # of the chart's width, which leaves most of it for the intervals
_POPULATION_HEIGHT_FRACTION = 0.97  # of the axes, so that the peak stays inside them


class _Category(NamedTuple):
    """The rows that share a colour and a legend entry."""

    label: str
    style: MarkStyle
    row_indices: NDArray[np.intp]


def count_labelled_rows(chart: Chart) -> int:
    """Return the number of forest rows in `chart` that need a line of text each."""
    forests = [forest for forest in chart.get_marks(Forest) if not _is_always_dense(forest)]
    return max((len(_get_row_range(forest)) for forest in forests), default=0)


def split_chart(chart: Chart, part_count: int) -> list[Chart]:
    """Return `part_count` copies of `chart` that divide its labelled rows, if any, in order."""
    row_count = count_labelled_rows(chart)
    if not row_count:
        return [chart] * part_count
    rows_per_part = math.ceil(row_count / part_count)
    parts = []
    for start in range(0, part_count * rows_per_part, rows_per_part):
        row_range = range(row_count)[start : start + rows_per_part]
        marks = (
            copy.replace(mark, row_range=row_range) if isinstance(mark, Forest) else mark
            for mark in chart.marks
        )
        parts.append(copy.replace(chart, marks=tuple(marks)))
    return parts


def label_rows(forest: Forest, ax: Axes, chart_width: float, axes_height: float) -> float | None:
    """Set the y tick labels of `ax` and return their width, or None if the plot must be dense."""
    row_range = _get_row_range(forest)
    max_font_size = axes_height / max(len(row_range), 1) / _MIN_ROW_HEIGHT
    font_size = min(fonts.get_tick_font_size(ax.yaxis), max_font_size)
    if _is_always_dense(forest) or font_size < _MIN_FONT_SIZE:
        ax.set_yticks([])
        return None
    # All rows are shortened together, so that the parts of a split forest are consistent.
    labels = [_format_row_label(forest, row) for row in range(len(forest.point))]
    labels = shorten_names_to_width(labels, _MAX_LABEL_WIDTH_FRACTION * chart_width, font_size)
    properties = fonts.make_literal_text_properties("".join(labels))
    ax.set_yticks(row_range, [labels[row] for row in row_range], size=font_size, **properties)
    ax.tick_params(axis="y", length=0)
    return max((fonts.measure_width(label, font_size) for label in labels), default=0)


def format_dense_axis_label(forest: Forest, axes_height: float) -> str:
    """Return the y label of a dense plot. It mentions sampling if that fits `axes_height`."""
    short_label = f"{rounding.format_count(len(forest.point))} rows, sorted"
    long_label = f"{short_label} (about {_MAX_DENSE_ROWS} drawn)"
    is_sampled = len(forest.point) > _MAX_DENSE_ROWS
    if is_sampled and fonts.measure_width(long_label, fonts.get_font_size()) <= axes_height:
        return long_label
    return short_label


def draw_forest(forest: Forest, ax: Axes, *, is_labelled: bool) -> list[LegendEntry]:
    """Draw rows from the top down: in order if `is_labelled`, or else by category and estimate."""
    row_count, scale = len(forest.point), fonts.compute_graphics_scale()
    if is_labelled:
        row_range, y_padding = _get_row_range(forest), 0.1
        marker_size = scale * MARKER_SIZE
    else:
        row_range, y_padding = range(row_count), row_count / 100
        marker_size = scale * (3.5 if row_count <= _MAX_LABELLED_ROWS else 2)
    ax.set_ylim(row_range.stop - 0.5 + y_padding, row_range.start - 0.5 - y_padding)
    entries = []
    observed_entries = []
    category_offset = 0
    for label, style, row_indices in _group_rows_by_category(forest):
        if is_labelled:
            rows = row_indices[(row_range.start <= row_indices) & (row_indices < row_range.stop)]
            y = rows.astype(float)
        else:
            rows, ranks = _sample_sorted_rows(forest, row_indices)
            y = (category_offset + ranks).astype(float)
        category_offset += len(row_indices)
        color, _, marker, _ = palette.get_appearance(style)
        ax.plot(
            *join_segments(forest.lower[rows], y, forest.upper[rows], y),
            color=color,
            linewidth=2 * scale if is_labelled else 1,
            alpha=1 if is_labelled else 0.45,
            solid_capstyle="butt",
        )
        (markers,) = ax.plot(forest.point[rows], y, marker, color=color, markersize=marker_size)
        entries.append(LegendEntry(label, style, markers))
        if forest.observed is not None:
            observed_entries.append(_draw_observed_rates(ax, forest.observed[rows], y, marker_size))
    entries += observed_entries[:1]
    if forest.population is not None:
        entries.append(_draw_population(forest.population, ax))
    return entries


def _is_always_dense(forest: Forest) -> bool:
    """Return whether `forest` has too many rows to label at any figure height."""
    return len(forest.point) > (_MAX_LABELLED_ROWS if forest.labels else _MAX_NUMBERED_ROWS)


def _get_row_range(forest: Forest) -> range:
    return forest.row_range or range(len(forest.point))


def _draw_observed_rates(ax: Axes, x: Floats, y: Floats, marker_size: float) -> LegendEntry:
    """Draw hollow markers that are slightly larger than the estimates' `marker_size`."""
    (markers,) = ax.plot(x, y, "o", fillstyle="none", markeredgewidth=marker_size / 6)
    markers.set(color=palette.FOREGROUND_COLOR, markersize=marker_size + 1)
    return LegendEntry("observed", "observed", markers)


def _draw_population(density: Series, ax: Axes) -> LegendEntry:
    """Shade `density` behind the rows, scaled to the height of `ax`."""
    finite_y: Floats = density.y[np.isfinite(density.y)]
    max_density = float(finite_y.max(initial=0)) or 1
    relative_heights: Floats = density.y / max_density
    relative_heights = np.minimum(relative_heights, 1)
    area = ax.fill_between(
        density.x,
        _POPULATION_HEIGHT_FRACTION * relative_heights,
        transform=ax.get_xaxis_transform(),
        zorder=BACKGROUND_ZORDER,
    )
    area.set(color=palette.get_appearance("prior").color, alpha=0.2, linewidth=0)
    return LegendEntry(density.label, "population", area)


def _format_row_label(forest: Forest, row: int) -> str:
    """Join the label cells of `row`, or return its number from 1 if it has no label."""
    cells = (column[row] for column in forest.labels)
    label = ", ".join(isolate_direction("-" if cell is None else str(cell)) for cell in cells)
    return label or str(row + 1)


def _group_rows_by_category(forest: Forest) -> list[_Category]:
    """Group the rows. Verdicts get fixed colours and counts, and are sorted by mean estimate."""
    if forest.categories is None:
        return [_Category(forest.label, "posterior", np.arange(len(forest.point)))]
    names = np.asarray(forest.categories)
    rows_by_name = {name: np.flatnonzero(names == name) for name in dict.fromkeys(names.tolist())}
    if not rows_by_name.keys() <= set(VERDICTS):
        return [
            _Category(str(name), index, rows)
            for index, (name, rows) in enumerate(rows_by_name.items())
        ]
    categories = [
        _Category(f"{verdict} ({rounding.format_count(len(rows))})", verdict, rows)
        for verdict in VERDICTS
        if (rows := rows_by_name.get(verdict)) is not None
    ]
    return sorted(categories, key=lambda category: -forest.point[category.row_indices].mean())


def _sample_sorted_rows(
    forest: Forest, row_indices: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Sample one category's `row_indices` at evenly spaced ranks, including both extremes.

    Returns:
        The sampled row indices, and their ranks from 0 in descending order of the estimate.
    """
    sample_size = max(int(_MAX_DENSE_ROWS * len(row_indices) / len(forest.point)), 2)
    positions: Floats = np.linspace(0, len(row_indices) - 1, sample_size)
    ranks: NDArray[np.intp] = positions.round().astype(np.intp)
    ranks = np.unique(ranks)
    descending_order: NDArray[np.intp] = np.argsort(-forest.point[row_indices])
    return row_indices[descending_order[ranks]], ranks
