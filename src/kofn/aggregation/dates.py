"""Dates in text cells: their grammar, comparison with an ISO date, and chronological order."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from typing import Any, NamedTuple

import narwhals as nw
import polars as pl

from kofn.aggregation.locations import get_column_names
from kofn.core.errors import InputError
from kofn.core.messages import quote_value
from kofn.readers import cells
from kofn.readers.source import Source

type Comparison = Callable[[Any, Any], Any]
"""A function such as `operator.lt`, which takes dates as well as expressions."""

type _DateByText = dict[str, date]

TIME_SUFFIX = r"[T, ]+[0-9]{1,2}:[0-9]{2}.*$"
"""Matches the time of day after a date."""

# The one grammar of dates in cells, in Polars' regex syntax. It recognises names of weekdays and
# months in any language, though only English ones can be converted to a `date`.
_NAME = r"\p{L}{3,}\.?"
_DATE = (
    rf"^((?<weekday>{_NAME}),? )?("
    r"(?<iso_year>\d{4})[-/.](?<iso_month>\d\d?)[-/.](?<iso_day>\d\d?)"
    rf"|(?<us_month>{_NAME}) (?<us_day>\d\d?),? (?<us_year>\d{{4}})"
    rf"|(?<day>\d\d?)[-/. ](?<month>\d\d?|{_NAME})[-/. ](?<year>(\d\d){{1,2}})"
    r")"
)
_IMPLAUSIBLE_YEAR = r"\b(0\d|1[0-7]|2[1-9]|[3-9]\d)\d\d\b"
_SEPARATORS = "[-/., ]+"
# A prefilter that any engine can run. A cell that passes it and fails `_DATE` is a malformed date.
_THREE_FIELDS = rf"^(\S+ )?[^-/., ]+{_SEPARATORS}[^-/., ]+{_SEPARATORS}[0-9]+$"
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?")
_DAY_AND_TIME = re.compile(
    r"^(?P<day>[^:]*?)(^|[T, ]+)(?P<hour>\d\d?):(?P<minute>\d\d)(:(?P<second>\d\d(\.\d+)?))?"
    r"\s?((?P<half>[AaPp])\.?[Mm])?.*$"
)
_NAMED_MONTH = re.compile(r"^[A-Za-z]{3,}[ -]\d{4}$")
_ENGLISH_WEEKDAY = re.compile("(?i)(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = frozendict(
    (text, number) for number, name in enumerate(_MONTH_NAMES, 1) for text in (name, name[:3])
)
_CENTURY_PIVOT = 69  # as in POSIX, a two-digit year from here up is in the 1900s

_SORT_ADVICE = "Each unit is counted in its earliest stratum, so the dates must be sortable."


class DateSortKeys(NamedTuple):
    """Text expressions that sort a column of dates chronologically, with and without the time."""

    timestamp: nw.Expr
    day: nw.Expr


def is_iso_date(value: str) -> bool:
    """Return whether `value` is a valid date like 2024-03-31, with or without a time."""
    with suppress(ValueError):
        return bool(_ISO_DATE.fullmatch(value) and datetime.fromisoformat(value))
    return False


def has_only_dates(texts: pl.Series) -> bool:
    """Return whether each of the trimmed `texts` starts with a date."""
    return texts.str.contains(f"{_DATE}([T, ]|$)").all()


def holds_dates(sample: pl.Series) -> bool:
    """Return whether `sample` has a temporal type, or only dates and missing cells."""
    if sample.dtype.is_temporal():
        return True
    days = get_present_texts(sample).str.replace(TIME_SUFFIX, "")
    # Identifiers such as 01-10-1001 have the form of a date.
    return len(days) > 0 and has_only_dates(days) and not days.str.contains(_IMPLAUSIBLE_YEAR).all()


def get_present_texts(sample: pl.Series) -> pl.Series:
    """Return the cells of `sample` as trimmed text, without nulls and missing markers."""
    texts = sample.drop_nulls().cast(pl.String).str.strip_chars(cells.WHITESPACE)
    return texts.filter(~texts.str.contains(cells.MISSING_MARKER))


def compare_dates(source: Source, column: str, comparison: Comparison, value: str) -> nw.Expr:
    """Return `comparison(cell, value)` for each cell of `column`, or null if it is not a date.

    Cells are truncated to the precision of the ISO date `value`, so a day includes all its times.
    """
    trimmed = cells.to_trimmed_text(nw.col(column))
    day_text = trimmed.str.replace_all(TIME_SUFFIX, "")
    day_first, month_first = _parse_dates(_list_date_texts(source, day_text))
    advice = "To match cells as text instead, use = or != with the cell's own spelling."
    date_by_text = _choose_field_order(source, column, day_first, month_first, advice)
    target_date, target_time = date.fromisoformat(value[:10]), value[11:]

    def match_days(predicate: Callable[[date], bool]) -> nw.Expr:
        texts = [text for text, day in date_by_text.items() if predicate(day)]
        return cells.is_one_of(day_text, texts)

    is_date = match_days(lambda _: True)
    day_result = nw.when(is_date).then(match_days(lambda day: comparison(day, target_date)))
    if not target_time:
        return day_result
    time_result = comparison(_extract_time(trimmed).str.slice(0, len(target_time)), target_time)
    return nw.when(match_days(target_date.__eq__)).then(time_result).otherwise(day_result)


def build_sort_keys(source: Source, column: str) -> DateSortKeys:
    """Return the sort keys of `column`, or raise `InputError` if its order can't be determined.

    Whether the day or the month comes first may stay unknown, provided that both sort alike.
    """
    trimmed = cells.to_trimmed_text(nw.col(column))
    day_text = trimmed.str.replace_all(TIME_SUFFIX, "")
    texts = _list_date_texts(source, day_text)
    date_by_text, month_first = _parse_dates(texts)
    if _sort_by_date(date_by_text) != _sort_by_date(month_first):
        date_by_text = _choose_field_order(source, column, date_by_text, month_first, _SORT_ADVICE)
    if invalid_text := next((text for text in texts if text not in date_by_text), None):
        raise InputError(
            "invalid-date",
            f"The date {quote_value(invalid_text)} can't be parsed. Write dates like 2024-03-31. "
            f"{_SORT_ADVICE}",
            column=get_column_names(source).get(column),
            values=[invalid_text],
        )
    iso_by_text = {"": None} | {text: str(day) for text, day in date_by_text.items()}
    iso_day = day_text.replace_strict(iso_by_text, default=None, return_dtype=nw.String())
    return DateSortKeys(nw.concat_str(iso_day, _extract_time(trimmed).fill_null("")), iso_day)


def parse_timestamps(texts: list[str]) -> dict[str, tuple[date, float]]:
    """Return the day and the seconds since midnight of each of the trimmed `texts` that has them.

    A time alone is on `date.min`, and a month alone is its first day. The result is only for
    sorting: it is empty if the order depends on whether the day or the month comes first.
    """
    day_by_text = {text: _DAY_AND_TIME.sub(r"\g<day>", text) for text in texts}
    full_days = {day: _NAMED_MONTH.sub(r"1 \g<0>", day) for day in day_by_text.values()}
    day_first, month_first = _parse_dates(sorted(set(full_days.values())))
    is_tied = len(day_first) == len(month_first)
    if is_tied and _sort_by_date(day_first) != _sort_by_date(month_first):
        return {}
    date_by_day = max(day_first, month_first, key=len) or {"": date.min}
    return {
        text: (date_by_day[full_days[day]], _parse_seconds(text))
        for text, day in day_by_text.items()
        if text and full_days[day] in date_by_day
    }


def _parse_seconds(text: str) -> float:
    """Return the seconds since midnight of the time in `text`, or 0 if it has none."""
    if not (fields := _DAY_AND_TIME.match(text)):
        return 0
    hour = int(fields["hour"])
    if fields["half"]:
        hour = hour % 12 + 12 * (fields["half"].lower() == "p")
    return 3600 * hour + 60 * int(fields["minute"]) + float(fields["second"] or 0)


def _sort_by_date(date_by_text: _DateByText) -> list[str]:
    return sorted(date_by_text, key=date_by_text.__getitem__)


def _list_date_texts(source: Source, day_text: nw.Expr) -> list[str]:
    """Return the distinct values of `day_text` that may be dates, sorted."""
    distinct = source.frame.select(day=day_text).unique()
    candidates = distinct.filter(nw.col("day").str.contains(_THREE_FIELDS))
    return source.collect(candidates)["day"].sort().to_list()


def _extract_time(trimmed: nw.Expr) -> nw.Expr:
    """Return the time of day as text that starts hh:mm:ss, or null for a twelve-hour time."""
    time = trimmed.str.replace_all("^[^:]*[T ]", "").str.replace_all("[^0-9:].*$", "")
    padding = nw.when(time.str.contains("^[0-9]:")).then(nw.lit("0")).otherwise(nw.lit(""))
    padded_time = nw.concat_str(padding, time, nw.lit(":00"))
    time_or_null = nw.when(~trimmed.str.contains("(?i)[ap]m$")).then(padded_time)
    return nw.when(trimmed.str.contains(":")).then(time_or_null).otherwise(nw.lit("00:00:00"))


def _parse_dates(texts: list[str]) -> tuple[_DateByText, _DateByText]:
    """Parse `texts` assuming that the day comes first, and assuming that the month does.

    Each result omits the texts that are invalid under its assumption. The two differ only for
    all-numeric dates that end with the year. Those with dots never have the month first.
    """
    # Any separators are accepted here, by rewriting them to ones that `_DATE` allows.
    spaced = pl.Series(texts, dtype=pl.String).str.replace_all(_SEPARATORS, " ")
    normalised = spaced.str.replace(r"(\d{4}) (\d\d?) (\d\d?)$", "$1-$2-$3")
    day_first: _DateByText = {}
    month_first: _DateByText = {}
    for text, fields in zip(texts, normalised.str.extract_groups(f"{_DATE}$"), strict=True):
        year, month, day = (
            fields[name] or fields[f"iso_{name}"] or fields[f"us_{name}"]
            for name in ("year", "month", "day")
        )
        if not year or (fields["weekday"] and not _ENGLISH_WEEKDAY.fullmatch(fields["weekday"])):
            continue
        with suppress(ValueError):
            day_first[text] = _make_date(year, month, day)
        if fields["month"] and month.isdigit():
            if "." in text:
                continue
            day, month = month, day
        with suppress(ValueError):
            month_first[text] = _make_date(year, month, day)
    return day_first, month_first


def _make_date(year: str, month: str, day: str) -> date:
    """Convert the fields of `_DATE`, or raise `ValueError` if they are not a valid date."""
    year_number = int(year)
    if len(year) == 2:
        year_number += 1900 if year_number >= _CENTURY_PIVOT else 2000
    return date(year_number, _MONTH_NUMBERS.get(month.lower()) or int(month), int(day))


def _choose_field_order(
    source: Source, column: str, day_first: _DateByText, month_first: _DateByText, advice: str
) -> _DateByText:
    """Return the parse that accepts more texts, or raise `InputError` if they tie and differ."""
    if len(day_first) == len(month_first) and day_first != month_first:
        example = next(text for text in day_first if day_first[text] != month_first.get(text))
        raise InputError(
            "ambiguous-date",
            f"In dates such as {quote_value(example)}, either the day or the month could come "
            f"first. Write them like 2024-03-31. {advice}",
            column=get_column_names(source).get(column),
            values=[example],
        )
    return max(day_first, month_first, key=len)
