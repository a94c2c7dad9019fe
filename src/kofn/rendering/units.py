"""Formatting of rates as proportions or as percentages."""

from collections.abc import Iterable
from typing import NamedTuple

from kofn.core import rounding


class Units(NamedTuple):
    """The display units of rates and their differences. Both choices show the same digits.

    Rounding never reaches or crosses one of a method's `thresholds`.

    Attributes:
        percent: Whether rates are percentages and differences are percentage points.

    >>> Units().format_rate(0.0714, 0.008), Units(percent=True).format_rate(0.0714, 0.008)
    ('0.0714', '7.14%')
    >>> Units(percent=True).format_difference(0.021, 0.012), Units(percent=True).format_exact(0.07)
    ('2.1', '7%')
    """

    percent: bool = False

    def format_rate(self, value: float, sd: float, thresholds: Iterable[float] = ()) -> str:
        """Format a rate to the digits that `sd` supports."""
        text = rounding.format_rate(value, sd)
        return self._scale_text(rounding.separate_from_thresholds(text, value, thresholds), "%")

    def format_difference(self, value: float, sd: float, thresholds: Iterable[float] = ()) -> str:
        """Format a difference of rates, or an sd, without `difference_suffix`."""
        text = rounding.format_estimate(value, sd)
        return self._scale_text(rounding.separate_from_thresholds(text, value, thresholds), "")

    def format_exact(self, value: float) -> str:
        """Format a rate that the user gave, such as a threshold, with all its digits."""
        return self._scale_text(rounding.format_exact(value), "%")

    def format_exact_difference(self, value: float) -> str:
        """Format a difference that the user gave, without `difference_suffix`."""
        return self._scale_text(rounding.format_exact(value), "")

    @property
    def difference_suffix(self) -> str:
        """The unit that follows a difference in a sentence."""
        return " points" if self.percent else ""

    def _scale_text(self, text: str, percent_suffix: str) -> str:
        """Convert a formatted proportion to these units."""
        return rounding.scale_to_percent(text, percent_suffix) if self.percent else text


PROPORTIONS = Units()
