"""Formatting of pandas periods, which Parquet and Arrow store as ordinals counted from 1970."""

import json
import re

import polars as pl

_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MINUTE_FORMAT = "%Y-%m-%d %H:%M"
_FIXED_LENGTH_UNITS = frozendict(
    {
        "D": ("days", "%Y-%m-%d"),
        "h": ("hours", _MINUTE_FORMAT),
        "min": ("minutes", _MINUTE_FORMAT),
        "s": ("seconds", f"{_MINUTE_FORMAT}:%S"),
    }
)
"""For each frequency unit, the keyword of `pl.duration` and the format that pandas prints."""

_LEGACY_UNIT_ALIASES = frozendict({"A": "Y", "H": "h", "T": "min", "S": "s"})


def is_period_dtype(dtype: pl.DataType) -> bool:
    """Return whether `dtype` is the Arrow extension type of pandas periods."""
    return isinstance(dtype, pl.BaseExtension) and dtype.ext_name() == "pandas.period"


def format_periods(periods: pl.Expr, dtype: pl.BaseExtension) -> pl.Expr:
    """Format `periods` as pandas does, for frequencies from years to seconds.

    For any other frequency the result is a binary column, a type that is not accepted as a label.
    """
    frequency, _, anchor = json.loads(dtype.ext_metadata() or "{}")["freq"].partition("-")
    unit = re.sub(r"^\d+", "", frequency)
    unit = _LEGACY_UNIT_ALIASES.get(unit, unit)
    ordinal, epoch = periods.ext.storage(), pl.datetime(1970, 1, 1)
    if unit == "Y":
        return (1970 + ordinal).cast(pl.String)
    if unit == "Q":
        return pl.format("{}Q{}", 1970 + ordinal // 4, ordinal % 4 + 1)
    if unit == "M":
        return pl.date(1970 + ordinal // 12, ordinal % 12 + 1, 1).dt.to_string("%Y-%m")
    if unit == "W":  # week 1 ends on the first `anchor` day on or after Sunday, 4 January 1970
        last_day = epoch + pl.duration(days=7 * ordinal - 4 + _WEEKDAYS.index(anchor or "SUN"))
        return pl.format("{}/{}", (last_day - pl.duration(days=6)).dt.date(), last_day.dt.date())
    if unit in _FIXED_LENGTH_UNITS:
        keyword, time_format = _FIXED_LENGTH_UNITS[unit]
        elapsed = pl.duration(**{keyword: ordinal})  # type: ignore[arg-type]
        return (epoch + elapsed).dt.to_string(time_format)
    return ordinal.cast(pl.String).cast(pl.Binary)
