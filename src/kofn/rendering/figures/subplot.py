"""Drawing of one chart on one matplotlib `Axes`: its limits, ticks, labels and marks.

Lengths are in points. Font sizes come from the user's rc parameters, so lengths that depend on
them are given in ems.
"""

from functools import partial
from typing import NamedTuple

lazy from matplotlib.axes import Axes
lazy from matplotlib.axis import Axis
lazy from matplotlib.ticker import MaxNLocator

from kofn.rendering import axis_ranges
from kofn.rendering.chart import AxisRange, Chart, Dots, Forest, Masses, Quantity, ReferenceLine
from kofn.rendering.figures import fonts, forest, marks, palette
from kofn.rendering.figures.fonts import LINE_HEIGHT, make_literal_text_properties
from kofn.rendering.figures.legend import LegendEntry, LegendLayout
from kofn.rendering.figures.text_fitting import shorten_to_width, wrap_to_width

_EDGE_PADDING = 6  # keeps text off the edge of the figure
_TICK_ALLOWANCE = 12  # the margin that an axis needs besides its text: tick marks and gaps
_MIN_TICK_LABEL_WIDTH = 2.3  # in ems; fits most labels, so the axes stay still as data change
_TICK_LABEL_PADDING = 0.35  # in ems, from the x axis; keeps large labels apart at the origin
_TICK_LABEL_GAP = 2.0  # in ems, between neighbouring tick labels
_MAX_X_TICK_INTERVALS = 10  # a tick at each tenth of [0, 1]
_MAX_Y_TICK_INTERVALS = 5  # fewer, since each has a grid line
_DEFAULT_HEADER_HEIGHT = 3.5  # in ems: a title and one legend row
_SUBTITLE_FONT_SCALE = 0.92  # just smaller than the axis labels
_MAX_X_PADDING_FRACTION = 0.1  # of the x range, at each end, so that markers can't squeeze the data


class Margins(NamedTuple):
    """The space on each side of the axes."""

    left: float
    right: float
    top: float
    bottom: float


class Subplot:
    """A chart drawn on `ax` in two steps: the marks on construction, and the text by `add_labels`.

    matplotlib can't wrap a title or arrange a legend to the width of the axes, so the margins are
    estimated here. Between the steps, a grid may widen them or take over legend entries.

    Args:
        chart: The chart.
        ax: The axes. If they already have data, the chart is overlaid on it.
        width: The width of the axes and their margins together.
        height: The height of the axes and their margins together.
        is_only_column: Whether no other axes are beside `ax`.
    """

    def __init__(
        self, chart: Chart, ax: Axes, width: float, height: float, *, is_only_column: bool
    ) -> None:
        self._chart = chart
        self._ax = ax
        self._width = width
        self._height = height
        self._is_only_column = is_only_column
        self._is_overlay = ax.has_data()
        self._y_label_by_axes: dict[Axes, str] = {}
        self._header_height = _DEFAULT_HEADER_HEIGHT * fonts.get_font_size()
        self.margins = _estimate_initial_margins(ax)
        self.legend_entries = [
            LegendEntry(label, None, artist)
            for artist, label in zip(*ax.get_legend_handles_labels(), strict=True)
        ]
        self._x_range = _compute_padded_x_range(chart, self._axes_width)
        if self._is_overlay:
            self._x_range = axis_ranges.merge_ranges([self._x_range, ax.get_xlim()])
        ax.set_xlim(self._x_range)
        ax.spines[["top", "right"]].set_visible(False)
        ax.set_axisbelow(True)
        if fonts.compute_graphics_scale() > 1:
            ax.tick_params(axis="x", pad=_TICK_LABEL_PADDING * fonts.get_tick_font_size(ax.xaxis))
        self._draw_marks()

    def widen_margins(self, **minimums: float) -> None:
        """Increase each named margin to at least its value in `minimums`."""
        widths = {side: max(width, getattr(self.margins, side)) for side, width in minimums.items()}
        self.margins = self.margins._replace(**widths)

    def assume_axes_width(self, axes_width: float) -> None:
        """Fit text to `axes_width`, which the layout engine will give to the axes."""
        self._width = axes_width + self.margins.left + self.margins.right

    def build_legend(self) -> LegendLayout:
        """Lay out the chart's own legend. Without neighbours, it may overhang the left margin."""
        overhang: float = -_EDGE_PADDING
        if self._is_only_column:
            overhang = max(self.margins.left - 3 * _EDGE_PADDING, 0)
        return LegendLayout(self.legend_entries, self._axes_width + overhang, self._height)

    def add_labels(self, *, min_legend_height: float = 0, title_overhang: float = 0) -> None:
        """Add the x ticks, the axis labels, the legend, the subtitle and the title.

        Args:
            min_legend_height: The space to reserve for a legend, which aligns a grid's titles.
            title_overhang: How far the title may extend past each end of the axes.
        """
        chart, ax = self._chart, self._ax
        label_width = self._set_ticks(ax.xaxis, chart.x_quantity, integer=chart.integer_x_ticks)
        self.widen_margins(right=label_width / 2 + _EDGE_PADDING)
        _set_axis_label(ax.xaxis, chart.x_label, self._axes_width)
        legend = self.build_legend()
        side = "left" if legend.width + fonts.get_font_size() <= self._axes_width else "right"
        legend.add_to(ax, loc=f"lower {side}", bbox_to_anchor=(0, 1, 1, 0))
        title_offset = self._add_subtitle(max(legend.height, min_legend_height))
        self._add_title(title_offset, self._axes_width + 2 * title_overhang)
        has_tall_header = self.margins.top > self._header_height + fonts.get_font_size()
        if has_tall_header and not chart.get_marks(Forest):  # fewer y ticks may fit now
            self._header_height = self.margins.top
            self._set_ticks(ax.yaxis, chart.y_quantity, integer=chart.integer_y_ticks)
        max_label_length = self._height - self.margins.top - self.margins.bottom + _EDGE_PADDING
        for labelled_ax, label in self._y_label_by_axes.items():
            _set_axis_label(labelled_ax.yaxis, label, max_label_length)

    @property
    def _axes_width(self) -> float:
        return max(self._width - self.margins.left - self.margins.right, self._width / 4)

    @property
    def _axes_height(self) -> float:
        return self._height - self.margins.bottom - self._header_height - _EDGE_PADDING

    def _add_subtitle(self, offset: float) -> float:
        """Add the subtitle at `offset` above the axes, and return the offset of its top."""
        font_size = _SUBTITLE_FONT_SCALE * fonts.get_font_size()
        if subtitle := wrap_to_width(self._chart.subtitle, self._axes_width, font_size):
            self._ax.annotate(
                subtitle,
                (0.5, 1),
                (0, offset + _EDGE_PADDING / 2),
                xycoords="axes fraction",
                textcoords="offset points",
                ha="center",
                va="bottom",
                color=palette.FOREGROUND_COLOR,
                fontsize=font_size,
                **make_literal_text_properties(subtitle),
            )
        return offset + len(subtitle.splitlines()) * font_size * LINE_HEIGHT

    def _add_title(self, offset: float, max_width: float) -> None:
        """Add the title at `offset` above the axes, and widen the top margin to hold it."""
        font_size = fonts.get_font_size("axes.titlesize")
        if title := wrap_to_width(self._chart.title, max_width, font_size):
            # An explicit y disables matplotlib's search for the title's position at every draw.
            properties = make_literal_text_properties(title)
            self._ax.set_title(title, y=1, pad=offset + font_size / 2, **properties)
        title_height = len(title.splitlines()) * font_size * LINE_HEIGHT
        self.widen_margins(top=_EDGE_PADDING + offset + title_height + font_size / 3)

    def _draw_marks(self) -> None:
        """Set up the y axes, draw all marks, and record their legend entries in chart order."""
        chart = self._chart
        entries = [entry for mark in chart.get_marks(Forest) for entry in self._draw_forest(mark)]
        if not chart.get_marks(Forest):
            self._configure_y_axis()
        mass_ax = self._add_mass_axis() if chart.has_mass_axis else self._ax
        entries += marks.draw_masses(chart, mass_ax, self._x_range, self._axes_width)
        entries += marks.draw_overlay_marks(chart, self._ax)
        for entry in entries:
            entry.artist.set_label(entry.label)
        labels = [mark.label for mark in chart.marks]
        entries.sort(key=lambda entry: labels.index(entry.label) if entry.label in labels else 0)
        self.legend_entries += entries

    def _configure_y_axis(self) -> None:
        """Set the limits, ticks and grid lines of the left axis, and reserve its margin."""
        chart, ax = self._chart, self._ax
        y_range = axis_ranges.compute_y_range(chart)
        if self._is_overlay:
            y_range = axis_ranges.merge_ranges([y_range, ax.get_ylim()])
        ax.set_ylim(y_range)
        label_width = self._set_ticks(ax.yaxis, chart.y_quantity, integer=chart.integer_y_ticks)
        self.widen_margins(left=label_width + _get_axis_label_margin(ax.yaxis))
        self._y_label_by_axes[ax] = chart.y_label
        ax.grid(axis="y", color=palette.GRID_COLOR)

    def _add_mass_axis(self) -> Axes:
        """Add and return twin axes, with a y axis on the right for point masses."""
        mass_ax = self._ax.twinx()
        mass_ax.spines[["top", "left", "bottom"]].set_visible(False)
        masses = self._chart.get_marks(Masses)
        mass_ax.set_ylim(axis_ranges.compute_series_y_range(masses, self._x_range))
        label_width = self._set_ticks(mass_ax.yaxis)
        self.widen_margins(right=label_width + _get_axis_label_margin(mass_ax.yaxis))
        self._y_label_by_axes[mass_ax] = "Point probability"
        return mass_ax

    def _draw_forest(self, mark: Forest) -> list[LegendEntry]:
        """Draw `mark` with its row labels, and reserve the left margin for them."""
        ax = self._ax
        label_width = forest.label_rows(mark, ax, self._width, self._axes_height)
        y_label = self._chart.y_label
        if label_width is None:
            y_label = forest.format_dense_axis_label(mark, self._axes_height)
        self._y_label_by_axes[ax] = y_label
        extra_margin = _get_axis_label_margin(ax.yaxis) if y_label else _TICK_ALLOWANCE
        self.widen_margins(left=(label_width or 0) + extra_margin)
        ax.grid(axis="x", color=palette.GRID_COLOR)
        return forest.draw_forest(mark, ax, is_labelled=label_width is not None)

    def _set_ticks(
        self, axis: Axis, quantity: Quantity = "number", *, integer: bool = False
    ) -> float:
        """Give `axis` as many ticks as its labels allow, and return the widest label's width."""
        format_label = partial(_format_tick_label, self._chart, quantity, axis)
        low, high = axis.get_view_interval()
        font_size = fonts.get_tick_font_size(axis)
        gap = _TICK_LABEL_GAP * font_size
        is_x_axis = axis is self._ax.xaxis
        axis_length = self._axes_width if is_x_axis else self._axes_height
        max_intervals = _MAX_X_TICK_INTERVALS if is_x_axis else _MAX_Y_TICK_INTERVALS
        min_ticks = 1 if integer else 2  # MaxNLocator would use fractions to reach 2
        for interval_count in range(max_intervals, 0, -1):
            locator = MaxNLocator(
                interval_count + 1, steps=[1, 2, 5, 10], integer=integer, min_n_ticks=min_ticks
            )
            values = [value for value in locator.tick_values(low, high) if low <= value <= high]
            widths = (fonts.measure_width(format_label(value), font_size) for value in values)
            label_width = max(widths, default=0)
            min_spacing = label_width + gap if is_x_axis else gap
            if len(values) * min_spacing <= axis_length + gap:
                break
        axis.set_major_locator(locator)
        axis.set_major_formatter(format_label)
        for tick in axis.majorTicks:  # ticks that are created later copy the first
            tick.label1.set_usetex(False)
            tick.label2.set_usetex(False)
        return label_width


def _estimate_initial_margins(ax: Axes) -> Margins:
    """Return the margins for typical tick labels and axis labels, without a title or a legend."""
    x_font_size = fonts.get_tick_font_size(ax.xaxis)
    y_font_size = fonts.get_tick_font_size(ax.yaxis)
    large_font_padding = _EDGE_PADDING * (fonts.compute_graphics_scale() - 1)
    return Margins(
        left=_MIN_TICK_LABEL_WIDTH * y_font_size + _get_axis_label_margin(ax.yaxis),
        right=x_font_size + _EDGE_PADDING,
        top=_EDGE_PADDING,
        bottom=LINE_HEIGHT * x_font_size + _get_axis_label_margin(ax.xaxis) + large_font_padding,
    )


def _format_tick_label(
    chart: Chart, quantity: Quantity, axis: Axis, value: float, _tick_index: int = 0
) -> str:
    """Format the tick at `value` for the current limits of `axis`, so labels follow a zoom."""
    low, high = axis.get_view_interval()
    return chart.format_tick(quantity, value, abs(high - low))


def _get_axis_label_margin(axis: Axis) -> float:
    """Return the margin that `axis` needs in addition to its tick labels."""
    return LINE_HEIGHT * float(axis.label.get_fontsize()) + _TICK_ALLOWANCE


def _set_axis_label(axis: Axis, label: str, max_width: float) -> None:
    text = shorten_to_width(label, max_width, float(axis.label.get_fontsize()))
    axis.set_label_text(text, **make_literal_text_properties(text))


def _compute_padded_x_range(chart: Chart, axes_width: float) -> AxisRange:
    """Return the x range, widened so that no marker, bar or reference line at a limit is cut."""
    low, high = x_range = axis_ranges.compute_x_range(chart)
    has_markers = any(isinstance(mark, Masses | Dots | Forest) for mark in chart.marks)
    has_line_at_limit = any(
        line.position in (low, high) and not line.horizontal
        for line in chart.get_marks(ReferenceLine)
    )
    padding = 0.0
    if has_markers or has_line_at_limit:
        fraction = min(marks.compute_marker_padding(chart) / axes_width, _MAX_X_PADDING_FRACTION)
        padding = fraction * (high - low)
    if bars := [mark for mark in chart.get_marks(Masses) if mark.bars]:
        padding = max(padding, marks.compute_min_spacing(bars, x_range) / 2)
    return low - padding, high + padding
