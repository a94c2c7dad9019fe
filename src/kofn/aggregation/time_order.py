"""The chronological order of a column's values: numbers, dates, times and numbered periods."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from kofn.aggregation import dates
from kofn.readers.cells import WHITESPACE
from kofn.readers.column_hints import is_period

_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")
_INTEGER = re.compile(r"\d+")
_ISO_TIMESTAMP = r"^\d{4}-\d\d-\d\d( \d\d:\d\d[0-9:.]*)?$"  # its text order is chronological
_MONTH_OR_WEEK_OR_TIME = r"^((19|20)\d\d-[WQ]?\d\d?|\d\d?:\d\d(:\d\d)?( ?[AaPp][Mm])?)$"
_COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d$"
_UNIX_TIME = r"^[1-3]\d{9}(\d{3}){0,3}(\.\d+)?$"  # from 2001 to 2096, in seconds to nanoseconds
_YEAR_LENGTH = 4
_FORMAT_SAMPLE_SIZE = 200  # values, from which a column's format is inferred


def is_time_column(values: pl.Series, column_name: str) -> bool:
    """Return whether `values` are dates or times, or `column_name` is that of a period."""
    if values.dtype.is_temporal() or is_period(column_name):
        return True
    texts = _to_trimmed_texts(values.drop_nulls().head(_FORMAT_SAMPLE_SIZE))
    texts = texts.filter(texts != "")
    if texts.is_empty():
        return False
    is_time = texts.str.contains(f"{_MONTH_OR_WEEK_OR_TIME}|{_COMPACT_DATE}|{_UNIX_TIME}")
    return is_time.all() or dates.has_only_dates(texts)


def rank_times(values: pl.Series) -> pl.Series:
    """Return the dense chronological rank of each of `values`, or null where it has none.

    >>> rank_times(pl.Series(["Day 10", "Day 9", "Total", "Day 10"])).to_list()
    [2, 1, None, 2]
    """
    if values.dtype.is_numeric() or values.dtype.is_temporal():
        return (values.fill_nan(None) if values.dtype.is_float() else values).rank("dense")
    texts = _to_trimmed_texts(values)
    distinct = texts.drop_nulls().unique().sort()
    if distinct.str.contains(_ISO_TIMESTAMP).all():
        return texts.rank("dense")
    parsers = dates.parse_timestamps, _parse_numbers, _parse_numbered_periods
    key_by_text: Mapping[str, Any] = {}
    for parse_texts in parsers:
        key_by_text = max(key_by_text, parse_texts(distinct.to_list()), key=len)
        if len(key_by_text) == len(distinct):
            break
    rank_by_key = {key: rank for rank, key in enumerate(sorted(set(key_by_text.values())), 1)}
    ranks = [rank_by_key[key] for key in key_by_text.values()]
    return texts.replace_strict(list(key_by_text), ranks, default=None, return_dtype=pl.UInt32)


def _to_trimmed_texts(values: pl.Series) -> pl.Series:
    return values.cast(pl.String).str.strip_chars(WHITESPACE)


def _parse_numbers(texts: list[str]) -> dict[str, float]:
    return {text: float(text.replace(",", ".")) for text in texts if _NUMBER.fullmatch(text)}


def _parse_numbered_periods(texts: list[str]) -> dict[str, tuple[int, ...]]:
    """Parse the `texts` in the most common format with one number, or with a year and a number.

    Examples are "Day 7", "2024-W05" and "Q1 2024".
    """
    keys, templates = {}, {}
    for text in texts:
        numbers = sorted(_INTEGER.findall(text), key=len, reverse=True)
        if len(numbers) == 1 or (len(numbers) == 2 and len(numbers[0]) == _YEAR_LENGTH):
            keys[text] = tuple(map(int, numbers))
            templates[text] = _INTEGER.sub("0", text).casefold().replace(" ", "").removesuffix("s")
    common_templates = dict(Counter(templates.values()).most_common(1))
    return {text: key for text, key in keys.items() if templates[text] in common_templates}
