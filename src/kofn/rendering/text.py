"""Escaping, shortening, wrapping and padding of text that may come from a user's data."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from string import digits

lazy from rich.cells import cell_len

from kofn.core.text import shorten

DEFAULT_LINE_WIDTH = 80

MAX_NAME_LENGTH = 40
"""Half a line, so that a sentence that holds a name stays readable."""

_CONTROL_CHARACTER = re.compile(
    r"[\x00-\x1f\x7f-\x9f"  # C0 and C1 controls, which start every escape sequence
    r"\u2028-\u202e\u2066-\u2069"  # line separators and bidirectional overrides
    r"\ud800-\udfff\ufffe\uffff]"  # code points that UTF-8 or XML can't encode
)
_RIGHT_TO_LEFT_CHARACTER = re.compile(
    r"[\u0590-\u08ff\u200f\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
)
_LEFT_TO_RIGHT_MARK = "\u200e"
_ELLIPSIS = "..."
_FILLER = "\0"  # never occurs in escaped text


def escape_control_characters(text: str) -> str:
    r"""Replace control characters and line breaks in `text` with backslash escapes.

    >>> print(escape_control_characters("lot\x1b[31m 7\n"))
    lot\x1b[31m 7\n
    """
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten_names(names: Iterable[str], length: int = MAX_NAME_LENGTH) -> list[str]:
    """Shorten `names` to at most `length` characters, keeping distinct names distinct.

    Names that still collide get a numeric suffix. Each result passes through `isolate_direction`.

    >>> shorten_names([f"Greenhouse {wing} wing, tray 12" for wing in ("North", "South")], 24)
    ['Greenhouse North w... 12', 'Greenhouse South w... 12']
    """
    names = [name.strip(_LEFT_TO_RIGHT_MARK) for name in names]
    names_by_abbreviation = defaultdict(list)
    for name in dict.fromkeys(names):
        names_by_abbreviation[_shorten_keeping_numbers(name, length)].append(name)
    result_by_name = {name: name for name in names if len(name) <= length}
    used_results = set(result_by_name)
    for abbreviation, group in names_by_abbreviation.items():
        results = _shorten_around_difference(group, length) if len(group) > 1 else [abbreviation]
        for name, result in zip(group, results, strict=True):
            if name in result_by_name:
                continue
            if result in used_results:
                suffix = f" #{len(used_results) + 1}"
                result = shorten(result, length - len(suffix)) + suffix
            result_by_name[name] = result
            used_results.add(result)
    return [isolate_direction(result_by_name[name]) for name in names]


def isolate_direction(name: str) -> str:
    """Enclose a right-to-left `name` in left-to-right marks, so it can't reorder nearby numbers."""
    mark = _LEFT_TO_RIGHT_MARK if _RIGHT_TO_LEFT_CHARACTER.search(name) else ""
    return f"{mark}{name}{mark}"


def wrap_text(text: str, width: int = DEFAULT_LINE_WIDTH, indent: int = 0) -> str:
    """Escape `text` and wrap it to `width` terminal cells, with a hanging `indent`."""
    # textwrap counts characters, so a filler precedes each character that takes two cells.
    filled_text = "".join(
        _FILLER + character if get_cell_width(character) == 2 else character
        for character in escape_control_characters(text)
    )
    if _FILLER in filled_text:
        width -= 1  # a line may break between a filler and its character
    lines = textwrap.fill(
        filled_text, width, subsequent_indent=" " * indent, break_on_hyphens=False
    )
    return lines.replace(_FILLER, "")


def pad_text(text: str, width: int, *, align_left: bool = True) -> str:
    """Pad `text` with spaces to `width` terminal cells."""
    padding = " " * (width - get_cell_width(text))
    return text + padding if align_left else padding + text


def get_cell_width(text: str) -> int:
    """Return the number of terminal cells that `text`, without control characters, occupies.

    >>> get_cell_width("種子 7")
    6
    """
    return len(text) if text.isascii() else cell_len(text)  # ASCII output never imports rich


def _shorten_keeping_numbers(name: str, length: int) -> str:
    """Shorten `name` without splitting a number, so that "tray 12" never becomes "tray ...2"."""
    if len(name) <= length:
        return name
    kept_length = max(length - len(_ELLIPSIS), 2)
    tail_start = len(name) - kept_length // 2
    while (
        name[tail_start - 1 : tail_start + 1].isdigit() and len(name) - tail_start < kept_length - 1
    ):
        tail_start -= 1
    tail = name[tail_start:]
    head = name[: kept_length - len(tail)]
    if name[len(head)].isdigit():
        head = head.rstrip(digits)
    return head + _ELLIPSIS + tail


def _shorten_around_difference(names: list[str], length: int) -> list[str]:
    """Shorten distinct `names`, keeping both ends and the word in which they first differ."""
    context_length = length // 8
    prefix_length = _get_common_prefix_length(names)
    word_start = names[0].rfind(" ", 0, prefix_length) + 1
    start = max(word_start, prefix_length - 2 * context_length)
    head = names[0][:start] if start <= length // 2 else names[0][: 2 * context_length] + _ELLIPSIS
    max_tail_length = length - len(head)
    leading_length = max(max_tail_length - context_length - len(_ELLIPSIS), 1)
    tails = [name[start:] for name in names]
    short_tails = [
        tail
        if len(tail) <= max_tail_length
        else tail[:leading_length] + _ELLIPSIS + tail[len(tail) - context_length :]
        for tail in tails
    ]
    if len(set(short_tails)) < len(short_tails):  # some differ only at a later position
        suffix_length = _get_common_prefix_length([tail[::-1] for tail in tails])
        ending = _ELLIPSIS if suffix_length else ""
        short_tails = [
            shorten(tail[: len(tail) - suffix_length], max_tail_length - len(_ELLIPSIS)) + ending
            for tail in tails
        ]
    # At a small `length`, the two ellipses alone can make a result too long.
    return [shorten(head + tail, length) for tail in short_tails]


def _get_common_prefix_length(texts: list[str]) -> int:
    first, last = min(texts), max(texts)  # the prefix that these share is shared by all
    mismatches = (index for index, character in enumerate(first) if character != last[index])
    return next(mismatches, len(first))
