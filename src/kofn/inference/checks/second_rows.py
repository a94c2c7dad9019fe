"""The check for logs in which a success is an extra row, as a click is after its impression."""

import math

import numpy as np

from kofn.aggregation.counts import Breakdown
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.messages import quote_value

_P_VALUE = 0.001
_MIN_ACCOMPANIED_FRACTION = 0.95  # of the successes; a log may lose a few impressions
_MIN_SINGLE_FAILURE_FRACTION = 0.5  # of the values without a success
_MIN_MODAL_FRACTION = 2 / 3  # of the values with a success, which have the same earlier steps


def check_second_rows(cells: Breakdown) -> list[Diagnostic]:
    """Diagnose a column whose values have one row if they fail, and a further row if they succeed.

    Independent successes would also fall on values that have no other row. The false-alarm rate is
    under 0.001, by the Chernoff bound on the number that avoid those.

    Args:
        cells: Single trials by arm and value, with all the rows of each value.
    """
    k, n = cells.k, cells.n
    failures, has_success = n - k, k > 0
    if has_success.all() or not has_success.any():
        return []
    success_count = float(k.sum())
    accompanied_fraction = float(k[failures > 0].sum()) / success_count
    modal_count = np.bincount(failures[has_success].astype(np.int64)).max()
    if (
        accompanied_fraction < _MIN_ACCOMPANIED_FRACTION
        or modal_count < _MIN_MODAL_FRACTION * has_success.sum()
        or (n[~has_success] == 1).mean() < _MIN_SINGLE_FAILURE_FRACTION
    ):
        return []
    repeated_fraction = float(n[n > 1].sum() / n.sum())
    divergence = _compute_divergence(accompanied_fraction, repeated_fraction)
    if (
        accompanied_fraction <= repeated_fraction
        or math.exp(-success_count * divergence) > _P_VALUE
    ):
        return []
    column = cells.column
    return [
        Diagnostic(
            "repeated-subjects",
            f"Each success is a further row for a value of {quote_value(column)} that also has a "
            "row counted as a failure, as a click follows its impression. Counting rows would "
            "understate the rate.",
            fixes=[
                Fix(
                    "Count each once, as a success if any of its rows is", "tally", {"unit": column}
                )
            ],
            column=column,
        )
    ]


def _compute_divergence(p: float, q: float) -> float:
    """Return the Kullback-Leibler divergence of Bernoulli(`p`) from Bernoulli(`q`)."""
    return sum(a * math.log(a / b) for a, b in ((p, q), (1 - p, 1 - q)) if a > 0)
