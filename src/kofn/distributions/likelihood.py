"""The binomial likelihood, with the intervals and tests that need no prior."""

import math
from dataclasses import dataclass
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from kofn.core import rounding, validation
from kofn.core.errors import InputError
from kofn.core.frozen import set_fields
from kofn.core.intervals import Interval
from kofn.core.result import Result
from kofn.distributions.elementwise import apply_elementwise
from kofn.engine.summary_options import DEFAULT_LEVEL, SummaryOptions
from kofn.numerics.arrays import Floats
from kofn.numerics.rates import Rate
from kofn.numerics.special import log_binomial
from kofn.observation.binomial_intervals import INTERVAL_METHODS, IntervalMethod
from kofn.observation.binomial_test import Alternative, compute_p_value


@dataclass(frozen=True, repr=False)
class Likelihood(Result):
    """The probability of `k` successes in `n` trials, as a function of the rate.

    >>> likelihood = Likelihood(7, 10)
    >>> likelihood.mle, round(likelihood(0.5), 7)
    (0.7, 0.1171875)
    """

    k: int
    n: int

    def __post_init__(self) -> None:
        k, n = validation.check_counts(self.k, self.n)
        set_fields(self, k=k, n=n)

    @classmethod
    def _from_effective_counts(cls, k: float, n: float) -> Self:
        """Create the likelihood of validated counts, which a design effect may make fractional."""
        likelihood = object.__new__(cls)
        set_fields(likelihood, k=int(k) if k == int(k) else k, n=int(n) if n == int(n) else n)
        return likelihood

    @property
    def mle(self) -> float:
        """The maximum-likelihood estimate, k/n. It is NaN if n is 0."""
        return self.k / self.n if self.n else math.nan

    def __call__(self, p: ArrayLike) -> Any:
        """Return the likelihood at the rate `p`, binomial coefficient included."""
        return apply_elementwise(lambda rates: np.exp(self._compute_log(rates)), p, "p")

    def log(self, p: ArrayLike) -> Any:
        """Return the log likelihood at `p`, which stays finite where the likelihood underflows."""
        return apply_elementwise(self._compute_log, p, "p")

    def interval(
        self, level: float = DEFAULT_LEVEL, *, method: IntervalMethod = "likelihood"
    ) -> Interval:
        """Return a confidence interval. With no trials it is 0 to 1.

        Args:
            level: The confidence level.
            method: "likelihood" inverts the likelihood-ratio test, "wilson" the score test, and
                "clopper-pearson" two exact one-sided tests. "wald" is the estimate ± z standard
                errors, clipped to [0, 1], and has zero width at k = 0 or n.

        >>> [round(end, 6) for end in Likelihood(7, 10).interval()]
        [0.393461, 0.915441]
        >>> [round(end, 6) for end in Likelihood(7, 10).interval(method="wilson")]
        [0.396778, 0.892209]
        """
        validation.check_choice(method, INTERVAL_METHODS, "method")
        tail = 0.5 * (1 - validation.check_level(level))
        return INTERVAL_METHODS[method](self.k, self.n, tail) if self.n else Interval(0.0, 1.0)

    def p_value(self, null: float, *, alternative: Alternative = "two-sided") -> float:
        """Return the p-value of the exact binomial test of the rate `null`.

        The two-sided value is the probability of all counts that are no more probable than `k`.

        Raises `InputError` if `k` or `n` is a fractional, effective count.

        >>> round(Likelihood(7, 10).p_value(0.5), 9)
        0.34375
        """
        validation.check_choice(alternative, get_args(Alternative.__value__), "alternative")
        if not self._has_whole_counts():
            raise InputError(
                "fractional-count",
                f"The exact test needs whole counts, but {self} are effective counts. "
                "Use an interval, or the posterior's prob.",
                values=[self.k, self.n],
            )
        null = validation.check_probability(null, "null")
        return compute_p_value(self.k, self.n, null, alternative)

    def plot(self, ax: Axes | None = None, *, level: float = DEFAULT_LEVEL) -> Any:
        """Draw the likelihood, with its maximum marked and its interval shaded."""
        return self._draw(ax, SummaryOptions(validation.check_level(level)))

    def __str__(self) -> str:
        return f"{rounding.format_count(self.k)} of {rounding.format_count(self.n)}"

    def __repr__(self) -> str:
        return f"Likelihood({self.k}, {self.n})"

    def _has_whole_counts(self) -> bool:
        return isinstance(self.k, int) and isinstance(self.n, int)

    def _compute_log(self, rates: Floats) -> Floats:
        successes, failures = np.array([[self.k], [self.n - self.k]], dtype=np.float64)
        rate = Rate.from_probability(validation.check_probabilities(rates, "p"))
        return log_binomial(successes, failures, rate)
