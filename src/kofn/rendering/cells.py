"""Rounding of a table's cells according to their column formats."""

from collections.abc import Mapping

from kofn.core import rounding
from kofn.core.column_formats import (
    ColumnFormat,
    EstimateFormat,
    FactorFormat,
    LabelFormat,
    NumberFormat,
    ObservedRateFormat,
    ProbabilityFormat,
    RateFormat,
    Row,
    SdLookup,
    Spread,
)


def format_cell(name: str, row: Row, formats: Mapping[str, ColumnFormat]) -> str:
    """Format the value of column `name` in `row`, by its entry in `formats` if it has one."""
    value, column_format = row[name], formats.get(name)
    if value is None or column_format is None:
        return rounding.format_value(value)
    match column_format:
        case RateFormat(spread):
            return rounding.format_rate(value, _get_sd(spread, row))
        case ObservedRateFormat():
            sd = rounding.get_observed_rate_sd(value, row.get("sd", 1))
            return rounding.format_rate(value, sd)
        case EstimateFormat(spread):
            return rounding.format_estimate(value, _get_sd(spread, row))
        case ProbabilityFormat(floor, exact, rate_column, thresholds):
            exact = exact or (rate_column is not None and row[rate_column] in (0, 1))
            return rounding.format_probability(
                value, exact=exact, floor=floor, thresholds=thresholds
            )
        case NumberFormat(digits):
            return rounding.format_number(value, digits)
        case FactorFormat():
            return rounding.format_factor(value)
        case LabelFormat():
            return str(value)
    return column_format(value, row)


def _get_sd(spread: Spread, row: Row) -> float:
    """Return the standard deviation that `spread` names, or estimate it from an interval."""
    if isinstance(spread, SdLookup):
        return spread.sd_by_key[row[spread.key_column]]
    if isinstance(spread, str):
        return float(row[spread])
    lower, upper = spread
    return float(row[upper] - row[lower]) / rounding.SDS_PER_INTERVAL
