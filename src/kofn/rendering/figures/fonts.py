"""Font sizes, font fallback and the measurement of text. Lengths are in points."""

import math
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal

lazy from matplotlib import rcParams
lazy from matplotlib.artist import Artist
lazy from matplotlib.axis import Axis
lazy from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
lazy from matplotlib.text import Text
lazy from matplotlib.textpath import text_to_path

type _SizeParameter = Literal[
    "font.size", "axes.titlesize", "figure.titlesize", "legend.fontsize", "ytick.labelsize"
]

LINE_HEIGHT = 1.3
"""The distance between baselines, in ems."""

DEFAULT_FONT_SIZE = 10
"""The default of matplotlib's `font.size`, for which the layout's fixed lengths are chosen."""

_SCALE_EXPONENT = 0.6
"""Graphics scale as this power of the font size. At 1 the whole figure would scale with the text,
which would look unchanged; at 0 large text would leave little space for the data."""

_MEASUREMENT_FAMILY = "DejaVu Sans"
"""The font in which all text is measured. It is bundled with matplotlib and wider than most fonts,
so a label that fits in it usually fits in the user's."""

_LAST_RESORT_FAMILY = "Last Resort High-Efficiency"
"""matplotlib's bundled font of placeholder boxes. matplotlib warns about each glyph that it takes
from this font, unless the `Text` lists the font among its families."""


def get_font_size(parameter: _SizeParameter = "font.size") -> float:
    """Return the size that an rc `parameter` sets, resolving relative sizes such as "large"."""
    return FontProperties(size=rcParams[parameter]).get_size_in_points()


def get_tick_font_size(axis: Axis) -> float:
    """Return the font size of the major tick labels of `axis`."""
    return float(axis.majorTicks[0].label1.get_fontsize())


def compute_graphics_scale() -> float:
    """Return the factor on line widths, markers and figure sizes for the current font size."""
    return math.pow(max(get_font_size() / DEFAULT_FONT_SIZE, 1), _SCALE_EXPONENT)


def make_literal_text_properties(text: str) -> dict[str, Any]:
    """Return `Text` properties that draw `text` without TeX, with fallback fonts if needed."""
    properties: dict[str, Any] = {"parse_math": False, "usetex": False}
    families = rcParams["font.family"]
    if fallback_families := _find_fallback_families(text, families):
        properties["fontfamily"] = [*families, *fallback_families]
    return properties


def measure_width(text: str, font_size: float) -> float:
    """Return the width of one line of `text` in `_MEASUREMENT_FAMILY`, without kerning.

    Fitting a label measures hundreds of candidates. Summing cached character widths is about 100
    times faster than having matplotlib lay out each candidate.
    """
    return font_size * sum(map(_measure_character, text))


def find_missing_characters(artist: Artist) -> set[str]:
    """Return the characters that are drawn as boxes in the labels of `artist` and its children.

    Only labels styled by `make_literal_text_properties` are inspected.
    """
    return {
        character
        for label in artist.findobj(Text)
        if _LAST_RESORT_FAMILY in label.get_fontfamily()
        for character in label.get_text()
        if unicodedata.category(character) != "Cf"  # format characters are invisible
        and _LAST_RESORT_FAMILY in _find_fallback_families(character, rcParams["font.family"])
    }


def _find_fallback_families(text: str, families: Iterable[str]) -> list[str]:
    """Return the further font families needed for the characters of `text` that `families` lack."""
    if text.isascii():
        return []
    paths = [findfont(FontProperties(family=[family])) for family in families]
    fallback_families = {
        _find_installed_family(character)
        for character in set(text)
        if not character.isascii() and not any(_has_glyph(path, character) for path in paths)
    }
    # `_LAST_RESORT_FAMILY` has every character, so no font listed after it would be used.
    return sorted(fallback_families, key=lambda family: (family == _LAST_RESORT_FAMILY, family))


@lru_cache(maxsize=4096)
def _find_installed_family(character: str) -> str:
    """Return the family of a regular font that has `character`, or else `_LAST_RESORT_FAMILY`."""
    candidates = sorted(
        fontManager.ttflist,
        key=lambda font: (font.name != _MEASUREMENT_FAMILY, "Sans" not in font.name, font.name),
    )
    for font in candidates:
        is_regular = font.style == "normal" and font.weight in (400, "normal")
        is_last_resort = "lastresort" in font.name.lower().replace(" ", "")  # macOS has its own
        if is_regular and not is_last_resort and _has_glyph(font.fname, character):
            return font.name
    return _LAST_RESORT_FAMILY


def _has_glyph(font_path: str, character: str) -> bool:
    with suppress(OSError, RuntimeError):  # the font was removed or damaged after it was cached
        return bool(get_font(font_path).get_char_index(ord(character)))
    return False


@lru_cache(maxsize=4096)
def _measure_character(character: str) -> float:
    """Return the width of `character` in ems, in `_MEASUREMENT_FAMILY` or its fallback."""
    if unicodedata.category(character) in ("Mn", "Me"):
        return 0.0  # measured alone, a combining mark would have the width of its ink
    font = FontProperties(
        family=[_MEASUREMENT_FAMILY, *_find_fallback_families(character, [_MEASUREMENT_FAMILY])],
        style="normal",
        weight="normal",
        stretch="normal",
        size=1,
    )
    width, _, _ = text_to_path.get_text_width_height_descent(character, font, ismath=False)
    return width
