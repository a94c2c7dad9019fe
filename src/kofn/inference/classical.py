"""Classical intervals and the exact binomial test, as rows to set beside a posterior."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from kofn.core.diagnostics import Diagnostic
from kofn.distributions.likelihood import Likelihood
from kofn.engine.summary_options import Bounds, SummaryOptions
from kofn.inference.updates import Updates
from kofn.observation.binomial_intervals import INTERVAL_METHODS
from kofn.observation.binomial_test import Alternative

_DEFAULT_NULL = 0.5


class ExactTest(NamedTuple):
    """The exact binomial test's null rate, its side, and its significance level `alpha`."""

    null: float
    alternative: Alternative
    alpha: float

    @classmethod
    def from_options(cls, options: SummaryOptions, null: float | None) -> Self:
        """Choose the test that asks the question of `options`.

        Beside a verdict on one bound it is one-sided, at 1 − `certainty`. Otherwise it is
        two-sided, at 1 − `level`. `null` defaults to the threshold if that is one rate, else 0.5.
        """
        lower, upper, *_ = options.bounds or Bounds()
        if null is None:
            rates = {end for end in (lower, upper) if math.isfinite(end)}
            null = rates.pop() if len(rates) == 1 else _DEFAULT_NULL
        alternative: Alternative = "two-sided"
        confidence = options.level
        if options.certainty and math.isfinite(lower) != math.isfinite(upper):
            alternative = "greater" if math.isfinite(lower) else "less"
            confidence = options.certainty
        return cls(null, alternative, round(1 - confidence, 12))  # removes the subtraction's error

    @property
    def is_one_sided(self) -> bool:
        """Whether only one tail counts against the null."""
        return self.alternative != "two-sided"


def select_tested_samples(updates: Updates) -> list[Likelihood]:
    """Return each sample or, for a sequence, only the total: repeated tests would inflate alpha."""
    return updates.totals[-1:] if updates.sequential else updates.totals


def compute_classical_rows(
    sample: Likelihood, level: float, test: ExactTest
) -> list[dict[str, Any]]:
    """Return a row for each of `INTERVAL_METHODS`. The exact interval's also has the exact test."""
    p_value = sample.p_value(test.null, alternative=test.alternative)
    test_values = {"null": test.null, "p_value": p_value, "alternative": test.alternative}
    return [
        {"k": sample.k, "n": sample.n, "method": method, "estimate": sample.mle}
        | sample.interval(level, method=method)._asdict()
        | (test_values if method == "clopper-pearson" else {})
        for method in INTERVAL_METHODS
    ]


def diagnose_wald_intervals(samples: Sequence[Likelihood]) -> list[Diagnostic]:
    """Return a note if the Wald interval of any sample has zero width."""
    degenerate = [str(sample) for sample in samples if sample.n and sample.k in (0, sample.n)]
    if not degenerate:
        return []
    message = (
        "With no successes or no failures, the Wald interval has no width. Use one of the others."
    )
    return [Diagnostic("degenerate-wald-interval", message, values=degenerate)]
