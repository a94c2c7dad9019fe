"""The predictive distribution at a known rate."""

from dataclasses import dataclass

from kofn.core import rounding, validation
from kofn.core.frozen import set_fields
from kofn.distributions.point import Point
from kofn.distributions.predictive import Predictive


@dataclass(frozen=True, eq=False, repr=False)
class Binomial(Predictive):
    """The successes in `n` trials at a known rate `p`.

    >>> round(Binomial(10, 0.5).pmf(5), 8)
    0.24609375
    """

    p: float

    def __post_init__(self) -> None:
        point = Point(self.p)
        set_fields(self, n=validation.check_count(self.n, "n"), p=point.p, _rate_distribution=point)

    def __str__(self) -> str:
        return f"Successes in {rounding.format_count(self.n)} trials at p = {self.p:.12g}"

    def __repr__(self) -> str:
        return f"Binomial({self.n}, {self.p})"
