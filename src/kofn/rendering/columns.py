"""Display columns. Data files ignore them, and keep a table's own names and values."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from kofn.core import rounding
from kofn.core.column_formats import ColumnFormat, Row
from kofn.rendering import cells
from kofn.rendering.units import Units

type UnitAwareText = str | Callable[[Units], str]
"""Text or, if it mentions a rate, a picklable function that formats it in the given units."""


@dataclass(frozen=True)
class Column:
    """One displayed column, made from one or more of a table's columns.

    Attributes:
        header: The text in the header row.
        source: The name of the table's column, or several names, such as an interval's ends.
        description: A sentence that defines the column in an HTML report.
        unit: A "rate" or a "difference" follows the report's `Units`. A "probability", and
            a "percent", which is any other fraction, are always formatted as percentages.
        pattern: A `str.format` pattern that combines the sources. By default, "to" joins them.
        thresholds: Values that rounding must not reach or cross.
        optional: Whether a terminal that is too narrow may omit the column.
        missing: The text for a row without a value. None defers to the table's column format.

    >>> from kofn.core.column_formats import SUMMARY_FORMATS
    >>> interval = Column("95% interval", ("lower", "upper"), unit="rate", thresholds=[0.8])
    >>> row = {"lower": 0.79996, "upper": 0.9, "sd": 0.03}
    >>> interval.format_cell(row, SUMMARY_FORMATS, Units(percent=True))
    '79.996% to 90.0%'
    """

    header: UnitAwareText
    source: str | tuple[str, ...]
    description: UnitAwareText = ""
    _: KW_ONLY
    unit: Literal["rate", "difference", "probability", "percent"] | None = None
    pattern: str = ""
    thresholds: Sequence[float] = ()
    optional: bool = False
    missing: str | None = "-"

    @property
    def sources(self) -> tuple[str, ...]:
        """`source` as a tuple of column names."""
        return (self.source,) if isinstance(self.source, str) else self.source

    def format_header(self, units: Units) -> str:
        """Return the header text, with the unit if the cells are in percentage points."""
        suffix = " (points)" if self.unit == "difference" and units.percent else ""
        return resolve_text(self.header, units) + suffix

    def format_cell(self, row: Row, formats: Mapping[str, ColumnFormat], units: Units) -> str:
        """Return this column's text for `row`, given the table's column `formats`."""
        if self.missing is not None and all(_is_missing(row[name]) for name in self.sources):
            return self.missing
        parts = [self._format_source(name, row, formats, units) for name in self.sources]
        return self.pattern.format(*parts) if self.pattern else " to ".join(parts)

    def _format_source(
        self, name: str, row: Row, formats: Mapping[str, ColumnFormat], units: Units
    ) -> str:
        """Format the value of the source column `name`, applying `unit` and `thresholds`."""
        value = row[name]
        text = cells.format_cell(name, row, formats)
        if not isinstance(value, int | float):
            return text
        if self.unit == "probability":
            is_exact = text in ("0", "1")
            return rounding.format_percent_probability(
                value, self.thresholds, exact=is_exact, decimals=1
            )
        text = rounding.separate_from_thresholds(text, value, self.thresholds)
        if self.unit == "percent" or (self.unit and units.percent):
            return rounding.scale_to_percent(text, "" if self.unit == "difference" else "%")
        return text


def resolve_text(text: UnitAwareText, units: Units) -> str:
    """Return `text` as a string in `units`."""
    return text if isinstance(text, str) else text(units)


def _is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))
