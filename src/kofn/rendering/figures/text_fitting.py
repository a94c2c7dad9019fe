"""Shortening and wrapping of labels to a maximum width. Widths and font sizes are in points."""

import textwrap
from bisect import bisect_left
from collections.abc import Sequence

from kofn.core.text import shorten
from kofn.rendering.figures.fonts import measure_width
from kofn.rendering.text import escape_control_characters, isolate_direction, shorten_names

_MIN_NAME_LENGTH = 8  # fewer characters can't distinguish names
_MAX_LABEL_LENGTH = 400  # no figure fits more characters, so more need not be measured


def shorten_to_width(text: str, max_width: float, font_size: float) -> str:
    """Escape `text` and shorten it to one line that fits `max_width`."""
    text = escape_control_characters(shorten(text, _MAX_LABEL_LENGTH))
    for length in range(len(text), 0, -1):
        line = shorten(text, length)
        if measure_width(line, font_size) <= max_width:
            return line
    return shorten(text, 1)


def shorten_names_to_width(names: Sequence[str], max_width: float, font_size: float) -> list[str]:
    """Escape `names` and shorten them to fit `max_width`, keeping distinct names distinct.

    A short prefix, as in "now: text", is kept whole and doesn't count as a difference.

    >>> names = [f"{prefix}: mixture of two normals, {prefix} sd, cut" for prefix in "ab"]
    >>> shorten_names_to_width(names, 15, 1)
    ['a: mixtur...a sd, cut', 'b: mixtur...b sd, cut']
    """
    prefixes, bodies = [], []
    for name in map(escape_control_characters, names):
        prefix, separator, body = name.partition(": ")
        has_prefix = bool(body) and measure_width(prefix, font_size) < max_width / 3
        prefixes.append(isolate_direction(prefix) + separator if has_prefix else "")
        bodies.append(body if has_prefix else name)

    def shorten_to_length(length: int) -> list[str]:
        short_bodies = shorten_names(bodies, length)
        return [prefix + body for prefix, body in zip(prefixes, short_bodies, strict=True)]

    def is_too_wide(length: int) -> bool:
        return any(measure_width(name, font_size) > max_width for name in shorten_to_length(length))

    lengths = range(_MIN_NAME_LENGTH, _MAX_LABEL_LENGTH)
    if not is_too_wide(lengths[-1]):
        return shorten_to_length(lengths[-1])
    first_too_wide_index = bisect_left(lengths, True, key=is_too_wide)
    return shorten_to_length(lengths[max(first_too_wide_index - 1, 0)])


def wrap_to_width(text: str, max_width: float, font_size: float, *, max_lines: int = 2) -> str:
    """Escape `text` and wrap it to `max_width`, shortening the last of `max_lines` if needed."""
    paragraphs = list(map(escape_control_characters, shorten(text, _MAX_LABEL_LENGTH).split("\n")))
    lines: list[str] = []
    for length in range(max(map(len, paragraphs)), 0, -1):
        lines = [line for paragraph in paragraphs for line in textwrap.wrap(paragraph, length)]
        if all(measure_width(line, font_size) <= max_width for line in lines):
            break
    if len(lines) == 2 and [" ".join(lines)] == paragraphs:  # one paragraph, broken at a space
        lines = _split_into_balanced_lines(paragraphs[0], max_width, font_size)
    if len(lines) > max_lines:
        overflow = " ".join(lines[max_lines - 1 :])
        lines[max_lines - 1 :] = [shorten_to_width(overflow, max_width, font_size)]
    return "\n".join(lines)


def _split_into_balanced_lines(text: str, max_width: float, font_size: float) -> list[str]:
    """Split `text` at a space, preferring lines that fit, then few open brackets, then balance."""

    def compute_penalty(lines: list[str]) -> tuple[bool, int, float]:
        width = max(measure_width(line, font_size) for line in lines)
        return width > max_width, lines[0].count("(") - lines[0].count(")"), width

    space_indices = (index for index, character in enumerate(text) if character == " ")
    return min(([text[:index], text[index + 1 :]] for index in space_indices), key=compute_penalty)
