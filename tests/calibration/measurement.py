"""The row type of the calibration tables."""

from math import inf
from typing import NamedTuple


class Measurement(NamedTuple):
    """A simulated `value` of `metric`, such as "coverage", and the range that it must be in."""

    name: str
    metric: str
    value: float
    minimum: float = 0
    maximum: float = inf

    @property
    def is_in_range(self) -> bool:
        return self.minimum <= self.value <= self.maximum
