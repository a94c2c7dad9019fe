"""Default axis ranges of charts, and the choice of which axes a grid shares."""

from collections.abc import Iterable, Sequence

import numpy as np

from kofn.numerics.arrays import Floats
from kofn.rendering.chart import AxisRange, Chart, ChartGrid, Forest, Masses, ReferenceLine, Series

MAX_ZOOM = 30.0
"""The largest ratio of an axis range to a peak's width at which the peak has a visible shape."""

_MAX_SHARED_HEIGHT_RATIO = 3.0  # beyond this, a shared y axis would flatten the lowest panel
_TOP_PADDING = 0.06  # a fraction of the y range, which fits a marker on the highest point


def compute_x_range(chart: Chart) -> AxisRange:
    """Return `chart.x_range` or the extent of the marks, widened if it is a single point."""
    x_arrays = [series.x for series in chart.get_marks(Series)]
    for line in chart.get_marks(ReferenceLine):
        if not line.horizontal:
            x_arrays.append(np.array([line.position]))
    for forest in chart.get_marks(Forest):
        x_arrays += [forest.point, forest.lower, forest.upper]
        if forest.observed is not None:
            x_arrays.append(forest.observed)
        if forest.population is not None:
            x_arrays.append(forest.population.x)
    low, high = chart.x_range or _compute_finite_extent(x_arrays)
    if low < high:
        return low, high
    radius = 0.5 if chart.integer_x_ticks else min(abs(low), abs(1 - low))
    return (low - radius, high + radius) if radius else (0.0, 1.0)


def compute_y_range(chart: Chart) -> AxisRange:
    """Return `chart.y_range`, or a range for the left axis that holds 0 and all visible marks."""
    if chart.y_range:
        return chart.y_range
    left_axis_series = [
        series
        for series in chart.get_marks(Series)
        if not (chart.has_mass_axis and isinstance(series, Masses))
    ]
    line_heights = [line.position for line in chart.get_marks(ReferenceLine) if line.horizontal]
    return compute_series_y_range(left_axis_series, compute_x_range(chart), line_heights)


def compute_series_y_range(
    marks: Iterable[Series], x_range: AxisRange, extra_values: Iterable[float] = ()
) -> AxisRange:
    """Return a padded range of 0, `extra_values` and the finite y of `marks` within `x_range`."""
    y_arrays: list[Floats] = [np.array([0.0, *extra_values])]
    for series in marks:
        y_arrays.append(select_points_in_range(series, x_range)[1])
        if series.x.size and not isinstance(series, Masses):
            y_at_ends: Floats = np.interp(x_range, series.x, series.y, left=0, right=0)
            y_arrays.append(y_at_ends)
    low, high = _compute_finite_extent(y_arrays)
    return (low, high + _TOP_PADDING * (high - low)) if low < high else (0.0, 1.0)


def select_points_in_range(series: Series, x_range: AxisRange) -> tuple[Floats, Floats]:
    """Return the x and y of the points of `series` that lie in `x_range`."""
    is_inside = (series.x >= x_range[0]) & (series.x <= x_range[1])
    return series.x[is_inside], series.y[is_inside]


def merge_ranges(ranges: Iterable[AxisRange]) -> AxisRange:
    """Return the smallest range that contains all of `ranges`."""
    return _compute_finite_extent([np.array(axis_range) for axis_range in ranges])


def build_aligned_grid(charts: Sequence[Chart], columns: int | None = None) -> ChartGrid:
    """Arrange `charts` in a grid that shares each axis with one label and a similar scale."""
    x_ranges = [compute_x_range(chart) for chart in charts]
    y_maxima = [compute_y_range(chart)[1] for chart in charts]
    share_x = len({chart.x_label for chart in charts}) == 1
    share_x &= bool(np.ptp(x_ranges) <= MAX_ZOOM * np.diff(x_ranges).min())
    share_y = len({chart.y_label for chart in charts}) == 1
    share_y &= max(y_maxima) <= _MAX_SHARED_HEIGHT_RATIO * min(y_maxima)
    return ChartGrid(tuple(charts), columns=columns, share_x=share_x, share_y=share_y)


def _compute_finite_extent(arrays: Iterable[Floats]) -> AxisRange:
    """Return the minimum and maximum of the finite values in `arrays`, or (0, 1) if none is."""
    values: Floats = np.concatenate([np.empty(0), *arrays])
    finite_values = values[np.isfinite(values)]
    if not finite_values.size:
        return 0.0, 1.0
    return float(finite_values.min()), float(finite_values.max())
