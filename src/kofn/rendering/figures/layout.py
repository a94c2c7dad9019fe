"""The size of a figure and the placement of its charts. Lengths are in points."""

import copy
from typing import Literal

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from kofn.rendering import axis_ranges
from kofn.rendering.chart import Chart, ChartGrid, Forest
from kofn.rendering.figures import fonts, forest
from kofn.rendering.figures.legend import LegendEntry, LegendLayout
from kofn.rendering.figures.subplot import Margins, Subplot
from kofn.rendering.figures.text_fitting import wrap_to_width

type Medium = Literal["page", "phone", "slide"]

POINTS_PER_INCH = 72

_SLIDE_SIZE = (960.0, 540.0)  # the default 16:9 slide of presentation programs

# The width and height of one chart, at the default font size.
_SINGLE_COLUMN_CHART_SIZE = (500.0, 300.0)
_GRID_CHART_SIZE = (290.0, 220.0)
_PHONE_CHART_SIZE = (290.0, 310.0)

_SINGLE_ROW_HEIGHT = 260.0  # one row of charts would otherwise be a thin strip
_FOREST_ROW_HEIGHT = 1.4  # in ems: one line of text and a gap
_FOREST_FIXED_HEIGHT = 13  # in ems: the title, the legend and the x axis
_MIN_FOREST_HEIGHT = 25  # in ems: a few rows under a long legend
_DENSE_FOREST_HEIGHT_SCALE = 1.3  # gives each drawn row about one pixel
_PADDING = 6.0  # around each chart

_ASSUMED_MARGINS = Margins(left=56, right=16, top=28, bottom=38)
"""The free space that is assumed around one of several axes in a user's figure."""


def draw_grid(figure: Figure, grid: ChartGrid, medium: Medium = "page") -> Figure:
    """Resize the empty `figure` for `medium`, draw `grid` on it, and return it."""
    if medium == "phone":
        grid = copy.replace(grid, columns=1)
    row_count, column_count = grid.shape
    width, height = _compute_figure_size(grid, medium)
    figure.set_size_inches(width / POINTS_PER_INCH, height / POINTS_PER_INCH)
    padding_inches = _PADDING * fonts.compute_graphics_scale() / POINTS_PER_INCH
    figure.set_layout_engine("constrained", w_pad=padding_inches, h_pad=padding_inches)
    max_text_width = width - 4 * _PADDING
    title_font_size = fonts.get_font_size("figure.titlesize")
    if title := wrap_to_width(grid.title, max_text_width, title_font_size):
        figure.suptitle(title, **fonts.make_literal_text_properties(title))
        height -= len(title.splitlines()) * title_font_size * fonts.LINE_HEIGHT
    subplots = [
        Subplot(
            chart,
            figure.add_subplot(row_count, column_count, number),
            width / column_count,
            height / row_count,
            is_only_column=column_count == 1,
        )
        for number, chart in enumerate(_apply_shared_ranges(grid), start=1)
    ]
    if shared_entries := _extract_shared_entries(subplots):
        # At the top, matplotlib would draw the legend over the title.
        location = "outside lower center" if title else "outside upper center"
        LegendLayout(shared_entries, max_text_width, height).add_to(figure, loc=location)
    _equalise_axes_widths(subplots, column_count, width)
    legend_height = max(subplot.build_legend().height for subplot in subplots)
    for subplot in subplots:
        subplot.add_labels(min_legend_height=legend_height)
    return figure


def draw_on_axes(chart: Chart, ax: Axes) -> None:
    """Draw `chart` on an existing `ax`, and shrink `ax` if its labels need larger margins.

    `ax` keeps its position if it already has data or its figure has a layout engine.
    """
    points_per_pixel = POINTS_PER_INCH / ax.figure.dpi
    width, height = points_per_pixel * ax.bbox.width, points_per_pixel * ax.bbox.height
    is_only_axes = len(ax.figure.axes) == 1
    available = _ASSUMED_MARGINS
    if is_only_axes:
        edges = zip(ax.figure.bbox.extents, ax.bbox.extents, strict=True)
        left, bottom, right, top = (points_per_pixel * abs(outer - inner) for outer, inner in edges)
        available = Margins(left, right, top, bottom)
    is_position_fixed = ax.has_data() or ax.figure.figure.get_layout_engine() is not None
    subplot = Subplot(
        chart,
        ax,
        width + available.left + available.right,
        height + available.top + available.bottom,
        is_only_column=is_only_axes,
    )
    subplot.widen_margins(left=available.left, right=available.right)
    if is_position_fixed:
        subplot.add_labels()
        return
    subplot.add_labels(title_overhang=max(min(available.left, available.right) - _PADDING, 0))
    shortfalls = (
        max(required - free, 0) for required, free in zip(subplot.margins, available, strict=True)
    )
    _shrink_axes(ax, Margins(*shortfalls), width, height)


def _shrink_axes(ax: Axes, insets: Margins, width: float, height: float) -> None:
    """Move each side of `ax`, of `width` by `height`, inward by `insets`, if any area remains."""
    if insets.left + insets.right >= width or insets.top + insets.bottom >= height:
        return
    position = ax.get_position()
    x_scale, y_scale = position.width / width, position.height / height  # to figure fractions
    ax.set_position(
        (
            position.x0 + insets.left * x_scale,
            position.y0 + insets.bottom * y_scale,
            position.width - (insets.left + insets.right) * x_scale,
            position.height - (insets.top + insets.bottom) * y_scale,
        )
    )
    ax.set_in_layout(True)  # set_position excludes the axes from a later tight_layout


def _equalise_axes_widths(subplots: list[Subplot], column_count: int, figure_width: float) -> None:
    """Anticipate the constrained layout, which aligns each column and makes all axes one width."""
    for index, subplot in enumerate(subplots):
        for neighbour in subplots[index % column_count :: column_count]:
            subplot.widen_margins(left=neighbour.margins.left, right=neighbour.margins.right)
    first_row = subplots[:column_count]
    total_margin = sum(subplot.margins.left + subplot.margins.right for subplot in first_row)
    total_padding = 2 * _PADDING * (column_count - 1)
    for subplot in subplots:
        subplot.assume_axes_width((figure_width - total_margin - total_padding) / column_count)


def _extract_shared_entries(subplots: list[Subplot]) -> list[LegendEntry]:
    """Remove and return the legend entries common to several `subplots` with the same styles."""
    key_sets = [
        {(entry.label, entry.style_key) for entry in subplot.legend_entries if entry.label}
        for subplot in subplots
    ]
    style_sets = {frozenset(style_key for _, style_key in keys) for keys in key_sets}
    if len(subplots) == 1 or len(style_sets) > 1:
        return []
    shared_keys = set.intersection(*key_sets)

    def is_shared(entry: LegendEntry) -> bool:
        return (entry.label, entry.style_key) in shared_keys

    shared_entries = list(filter(is_shared, subplots[0].legend_entries))
    for subplot in subplots:
        subplot.legend_entries = [entry for entry in subplot.legend_entries if not is_shared(entry)]
    return shared_entries


def _compute_figure_size(grid: ChartGrid, medium: Medium) -> tuple[float, float]:
    """Return the width and height of the figure for `grid`."""
    if medium == "slide":
        return _SLIDE_SIZE
    row_count, column_count = grid.shape
    if medium == "phone":
        width, height = _PHONE_CHART_SIZE
    elif column_count == 1:
        width, height = _SINGLE_COLUMN_CHART_SIZE
    else:
        width, height = _GRID_CHART_SIZE
        if row_count == 1:
            height = _SINGLE_ROW_HEIGHT
    scale = fonts.compute_graphics_scale()
    row_height = max(_compute_chart_height(chart, scale * height) for chart in grid.charts)
    return scale * column_count * width, row_count * row_height


def _compute_chart_height(chart: Chart, default_height: float) -> float:
    """Return the height that a forest plot's rows need, or `default_height` for other charts."""
    if row_count := forest.count_labelled_rows(chart):
        em = max(fonts.get_font_size(), fonts.get_font_size("ytick.labelsize"))
        min_height = _MIN_FOREST_HEIGHT / fonts.compute_graphics_scale()
        return em * max(_FOREST_FIXED_HEIGHT + _FOREST_ROW_HEIGHT * row_count, min_height)
    if chart.get_marks(Forest):
        return _DENSE_FOREST_HEIGHT_SCALE * default_height
    return default_height


def _apply_shared_ranges(grid: ChartGrid) -> list[Chart]:
    """Return the charts of `grid`, with one common range on each shared axis."""
    charts = list(grid.charts)
    if grid.share_x:
        x_range = axis_ranges.merge_ranges(map(axis_ranges.compute_x_range, charts))
        charts = [copy.replace(chart, x_range=x_range) for chart in charts]
    if grid.share_y:
        y_range = axis_ranges.merge_ranges(map(axis_ranges.compute_y_range, charts))
        charts = [copy.replace(chart, y_range=y_range) for chart in charts]
    return charts
