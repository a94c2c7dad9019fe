"""Limits on the size of an input, and the one budget for the work that it causes."""

from kofn.core.errors import InputError
from kofn.core.messages import Text

WORK_BUDGET = 10.0
"""Estimated seconds for one computation. Estimates come from counts, never from a clock, so the
same input is accepted on every machine."""


def get_work_limit(unit_cost: float) -> int:
    """Return how many units of work fit in `WORK_BUDGET`, at `unit_cost` seconds each."""
    return round(WORK_BUDGET / unit_cost)


def check_work(task: Text, amount: float, unit: str, *, unit_cost: float, advice: Text) -> None:
    """Raise `InputError` if a computation would exceed `WORK_BUDGET`.

    Args:
        task: The subject of the message, such as "Contrast quantiles".
        amount: The number of units of work.
        unit: Their plural name, such as "density pieces".
        unit_cost: Estimated seconds for each.
        advice: A sentence that names the parameters to reduce.
    """
    if amount > (limit := get_work_limit(unit_cost)):
        raise InputError(
            "work-limit",
            t"{task} would need {amount:,.0f} {unit}; the limit is {limit:,}. {advice}",
            values=[amount, limit],
        )


def check_size(subject: Text, size: int, limit: int, unit: str, *, advice: Text) -> None:
    """Raise `InputError` if `size` is above a fixed `limit`.

    >>> check_size("The mixture", 1200, 1000, "components", advice="Use fewer.")
    Traceback (most recent call last):
    kofn.core.errors.InputError: The mixture has 1,200 components; the limit is 1,000. Use fewer.
    """
    if size > limit:
        raise InputError(
            "size-limit",
            t"{subject} has {size:,} {unit}; the limit is {limit:,}. {advice}",
            values=[size, limit],
        )
