"""The appearance of each mark style, in the colour-blind-safe palette of Okabe and Ito."""

from typing import NamedTuple

from kofn.rendering.chart import MarkStyle, Role

FOREGROUND_COLOR = "#333333"
GRID_COLOR = "#e6e6e6"
REFERENCE_LINE_STYLES = ("--", ":", "-.", "-")

_BLUE = "#0072b2"
_ORANGE = "#e69f00"
_GREEN = "#009e73"
_VERMILION = "#d55e00"
_PURPLE = "#cc79a7"
_SKY_BLUE = "#56b4e9"
_GREY = "#777777"


class Appearance(NamedTuple):
    """A matplotlib colour, and the line style, marker and hatch that identify it in greyscale."""

    color: str
    line_style: str
    marker: str
    hatch: str = ""


_APPEARANCE_BY_ROLE: frozendict[Role, Appearance] = frozendict(
    {
        "prior": Appearance(_ORANGE, "--", "s", "///"),
        "likelihood": Appearance(_PURPLE, ":", "^", "xxx"),
        "posterior": Appearance(_BLUE, "-", "o"),
        "exact": Appearance(_BLUE, "-", "o"),
        "simulated": Appearance(_ORANGE, "--", "s", "///"),
        "pass": Appearance(_BLUE, "-", "o"),
        "fail": Appearance(_VERMILION, "--", "X"),
        "undecided": Appearance(_GREY, ":", "D"),
    }
)

# The lengths 7, 4 and 5 are coprime, so a combination repeats as late as possible.
_COLORS = (_BLUE, _ORANGE, _GREEN, _VERMILION, _PURPLE, _SKY_BLUE, FOREGROUND_COLOR)
_LINE_STYLES = ("-", "--", "-.", ":")
_MARKERS = ("o", "s", "^", "D", "v")
_HATCHES = ("", "///", "xxx", "---")


def get_appearance(style: MarkStyle) -> Appearance:
    """Return the appearance of a role, or of the series at an index in an overlay.

    >>> get_appearance("prior").line_style, get_appearance(2).line_style
    ('--', '-.')
    """
    if isinstance(style, str):
        return _APPEARANCE_BY_ROLE[style]
    cycles = _COLORS, _LINE_STYLES, _MARKERS, _HATCHES
    return Appearance(*(cycle[style % len(cycle)] for cycle in cycles))
