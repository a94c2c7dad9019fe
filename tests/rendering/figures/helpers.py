"""Inspection of matplotlib figures and SVG documents."""

from xml.etree import ElementTree

from kofn.rendering.figures.figure import build_figure
from tests.rendering.samples import CHARTS


def draw_sample(name):
    """Draw the sample chart `name` on a new figure, and return its axes."""
    return build_figure(CHARTS[name]).axes[0]


def find_artist(ax, label):
    return next(artist for artist in ax.get_children() if artist.get_label() == label)


def get_legend_texts(legend):
    return [text.get_text() for text in legend.get_texts()]


def get_tick_labels(axis):
    """Return the `Text` objects of the ticks within the limits of `axis`."""
    low, high = sorted(axis.get_view_interval())
    ticks = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)
    return [label for position, label in ticks if low <= position <= high]


def get_svg_texts(svg):
    elements = ElementTree.fromstring(svg).findall(".//{*}text")
    return ["".join(element.itertext()) for element in elements]
