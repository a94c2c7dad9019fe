"""String helpers for messages and reports."""

from collections.abc import Sequence

from kofn.core import rounding


def shorten(text: str, length: int) -> str:
    """Cut `text` to `length` characters, keeping both ends, since labels often differ at one.

    >>> shorten("greenhouse north, tray 12", 17)
    'greenho...tray 12'
    """
    if len(text) <= length:
        return text
    kept_length = max(length - 3, 2)
    return f"{text[: kept_length - kept_length // 2]}...{text[-(kept_length // 2) :]}"


def pluralise(count: float, noun: str) -> str:
    """Format `count` with a regular `noun`, as in "1 row" or "1,200 rows"."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def join_with_and(items: Sequence[str]) -> str:
    """Join `items` as in "a, b and c"."""
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def format_level(level: float) -> str:
    """Format a probability that the user gave as a percentage, such as "97.5%"."""
    return f"{rounding.format_exact(100 * level)}%"
