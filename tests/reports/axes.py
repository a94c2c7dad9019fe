"""Readers of the artists on matplotlib axes, by their legend labels."""

import numpy as np


def find_artists(ax, label):
    return [artist for artist in ax.get_children() if artist.get_label() == label]


def get_line_data(ax, label):
    """Return the x and y of a curve or of markers, within the x limits."""
    (line,) = find_artists(ax, label)
    x, y = line.get_xydata().T
    x_min, x_max = ax.get_xlim()
    is_visible = (x >= x_min) & (x <= x_max)
    return x[is_visible], y[is_visible]


def get_bounding_boxes(ax, label):
    """Return the bounding box of each bar, band or shaded area."""
    return [path.get_extents() for shape in find_artists(ax, label) for path in shape.get_paths()]


def get_x_ranges(ax, label):
    """Return the x range of each bar, band or shaded area, with the shape (count, 2)."""
    return np.array([box.intervalx for box in get_bounding_boxes(ax, label)])


def compute_shaded_area(ax, label):
    outlines = [path.vertices.T for shape in find_artists(ax, label) for path in shape.get_paths()]
    return sum(abs(np.trapezoid(y, x)) for x, y in outlines)


def get_legend_labels(ax):
    """Return the labels in the legend of `ax`, or else in that of its figure."""
    return [text.get_text() for text in (ax.get_legend() or ax.figure.legends[0]).get_texts()]
