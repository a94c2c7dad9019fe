"""The duration of a study."""

import math

from kofn.core import validation


def compute_study_days(trials: int, per_day: float) -> int:
    """Return the days that `trials` take at `per_day` trials per day, rounded up and at least 1.

    Raises:
        InputError: If `per_day` is not positive, or the days would exceed `validation.MAX_TRIALS`.

    >>> compute_study_days(20, 0.5), compute_study_days(21, 10)
    (40, 3)
    """
    days = trials / validation.check_positive(per_day, "per_day")
    if days > validation.MAX_TRIALS:
        expected = f"at least {trials / validation.MAX_TRIALS:g}, for {trials:,} trials to end"
        raise validation.make_range_error("per_day", expected, per_day)
    return max(math.ceil(round(days, 9)), 1)  # float error must not add a day
