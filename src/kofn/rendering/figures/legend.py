"""Legends that fit a given width. They are placed outside the axes, where they cover no data.

matplotlib can't choose a legend's number of columns, and building trial legends to measure them
is slow, so their sizes are computed here.
"""

import math
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.artist import Artist
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.legend_handler import HandlerTuple
lazy from matplotlib.lines import Line2D

from kofn.rendering.figures import fonts
from kofn.rendering.figures.text_fitting import shorten_names_to_width

# Lengths in ems. The gaps are tighter than matplotlib's, to fit more entries in a row.
_HANDLE_LENGTH = 1.8
_HANDLE_GAP = 0.5
_COLUMN_GAP = 1.1
_ROW_GAP = 0.3
_AXES_GAP = 0.55
_MIN_LABEL_WIDTH = 9  # labels are shortened this far to fit another column
_MIN_MARKER_SIZE = 0.5  # the shape of a smaller marker can't be recognised

_MAX_ROWS = 5  # more would leave the chart too little height
_MAX_HEIGHT_FRACTION = 0.22  # of the chart's height; a large font is reduced to stay within it
_FONT_SCALES = (1, 0.9, 0.8, 0.7, 0.6)  # the reductions, tried in order

type _Handle = Artist  # NamedTuple evaluates annotations, which would import matplotlib


class LegendEntry(NamedTuple):
    """A drawn mark. Entries with equal `label` and `style_key` are equivalent in a legend."""

    label: str
    style_key: Hashable
    artist: _Handle


class LegendLayout:
    """Legend entries, merged by label and arranged in the fewest rows that fit.

    Args:
        entries: The drawn marks. Those without a label are skipped.
        max_width: The available width, in points.
        chart_height: The height of the chart, in points.
    """

    def __init__(
        self, entries: Iterable[LegendEntry], max_width: float, chart_height: float
    ) -> None:
        handle_by_label = _merge_handles(entries)
        self._handles: list[Any] = list(handle_by_label.values())
        preferred_size = fonts.get_font_size("legend.fontsize")
        min_size = min(preferred_size, fonts.DEFAULT_FONT_SIZE)
        for scale in _FONT_SCALES:
            self._font_size = max(scale * preferred_size, min_size)
            self._labels, self._row_count = _arrange_labels(
                list(handle_by_label), max_width / self._font_size
            )
            if self.height <= _MAX_HEIGHT_FRACTION * chart_height or self._font_size <= min_size:
                break
        if len(self._labels) < len(self._handles):  # the last label counts the omitted entries
            self._handles[len(self._labels) - 1 :] = [(Line2D([], [], linestyle="none"),)]

    @property
    def height(self) -> float:
        """The height in points, including the gap to the axes."""
        if not self._labels:
            return 0
        return self._font_size * (self._row_count * (fonts.LINE_HEIGHT + _ROW_GAP / 2) + _AXES_GAP)

    @property
    def width(self) -> float:
        """The width in points."""
        if not self._labels:
            return 0
        return self._font_size * _compute_width(self._labels, self._row_count)

    def add_to(self, parent: Axes | Figure, **placement: Any) -> None:
        """Add the legend to `parent`, unless it is empty. `placement` goes to `parent.legend`."""
        if not self._labels:
            return
        # Filled areas are drawn side by side, since overlaid they would blend into a third colour.
        area_handles = (
            handle
            for handle in self._handles
            if not any(isinstance(artist, Line2D) for artist in handle)
        )
        legend = parent.legend(
            self._handles,
            self._labels,
            handler_map=dict.fromkeys(area_handles, HandlerTuple(ndivide=None, pad=0)),
            ncols=math.ceil(len(self._labels) / self._row_count),
            fontsize=self._font_size,
            frameon=False,
            borderpad=0,
            borderaxespad=_AXES_GAP,
            handlelength=_HANDLE_LENGTH,
            handletextpad=_HANDLE_GAP,
            columnspacing=_COLUMN_GAP,
            labelspacing=_ROW_GAP,
            **placement,
        )
        for text in legend.get_texts():
            text.set(**fonts.make_literal_text_properties(text.get_text()))
        for line in legend.findobj(Line2D):
            line.set_markersize(max(line.get_markersize(), _MIN_MARKER_SIZE * self._font_size))


def _merge_handles(entries: Iterable[LegendEntry]) -> dict[str, tuple[Artist, ...]]:
    """Map each label to one artist of each appearance, since a repeated area would look darker."""
    artists_by_label: dict[str, dict[Hashable, Artist]] = {}
    for label, style_key, artist in entries:
        if label:
            marker = str(artist.get_marker()) if isinstance(artist, Line2D) else None
            artists_by_label.setdefault(label, {})[style_key, marker] = artist
    return {label: tuple(artists.values()) for label, artists in artists_by_label.items()}


def _arrange_labels(labels: list[str], max_width: float) -> tuple[list[str], int]:
    """Return the labels shortened to fit `max_width` ems, and the number of rows.

    If there are too many labels, the last one returned counts those that are omitted.
    """
    if not labels:
        return [], 0
    overhead = _HANDLE_LENGTH + _HANDLE_GAP + _COLUMN_GAP
    max_column_count = int(max_width / (_MIN_LABEL_WIDTH + overhead))
    column_count = max(1, min(math.ceil(len(labels) / _MAX_ROWS), max_column_count))
    capacity = column_count * _MAX_ROWS
    if len(labels) > capacity:
        labels = [*labels[: capacity - 1], f"and {len(labels) - capacity + 1:,} more"]
    labels = shorten_names_to_width(labels, max_width / column_count - overhead, 1)
    for row_count in range(1, len(labels)):
        if _compute_width(labels, row_count) <= max_width:
            return labels, row_count
    return labels, len(labels)


def _compute_width(labels: list[str], row_count: int) -> float:
    """Return the legend's width in ems, with columns filled in the same way as by matplotlib."""
    widths = [
        fonts.measure_width(label, 1) + _HANDLE_LENGTH + _HANDLE_GAP + _COLUMN_GAP
        for label in labels
    ]
    columns = np.array_split(widths, math.ceil(len(labels) / row_count))
    return sum(float(column.max()) for column in columns) - _COLUMN_GAP
