"""The distribution of a rate that is known exactly."""

from dataclasses import dataclass, field
from typing import Self, override

from kofn.core import validation
from kofn.core.frozen import set_fields
from kofn.distributions.base import Discrete
from kofn.distributions.serialization import format_call
from kofn.numerics.arrays import Floats


@dataclass(frozen=True, eq=False, repr=False)
class Point(Discrete):
    """A point mass at the rate `p`.

    >>> Point(0.5).update(7, 10).mean()
    0.5
    """

    points: Floats = field(init=False)
    weights: Floats = field(init=False)
    p: float

    def __post_init__(self) -> None:
        set_fields(self, p=validation.check_probability(self.p, "p"))
        super().__init__([self.p])

    @override
    def _format_prior_text(self) -> str:
        return format_call("point", self.p)

    @override
    def _condition(self, k: float, n: float) -> Self:
        return self

    @override
    def _restrict(self, lower: float, upper: float) -> Self:
        return self
