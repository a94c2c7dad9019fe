"""Relative weights of points, histogram bins and mixture components."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from kofn.core import validation
from kofn.core.errors import InputError
from kofn.core.messages import Option
from kofn.numerics.arrays import EPSILON, Floats, ignore_float_errors

_MIN_LOG_WEIGHT = -700.0  # near the log of the smallest float that has full precision


@ignore_float_errors
def normalise_weights(weights: ArrayLike | None, count: int, unit: str) -> tuple[Floats, Floats]:
    """Validate relative weights, and return them scaled to sum to 1, with their logs.

    Args:
        weights: One for each item, or None for equal weights.
        count: The number of items.
        unit: The items' plural name, for the error if the lengths differ.

    Returns:
        The weights and their logs, each of shape (count,).
    """
    values = np.ones(count) if weights is None else validation.check_sequence(weights, "weights")
    if len(values) != count:
        raise InputError(
            "shape-mismatch",
            t"There are {count:,} {unit}, but {Option('weights')} has {len(values):,} values. "
            t"Give one weight for each.",
            values=[count, len(values)],
        )
    if values.min() < 0:
        raise validation.make_range_error("Each weight", "0 or more", float(values.min()))
    if values.max() == 0:
        raise InputError("no-prior-mass", "All weights are 0. At least one must be positive.")
    scale = 2.0 ** (math.frexp(values.max())[1] - 1)  # divides exactly, and prevents overflow
    total = math.fsum((values / scale).tolist())
    # Weights that already sum to 1 are kept as they are, so that prior text round-trips.
    if abs(total * scale - 1) <= 4 * EPSILON:
        return values, np.log(values)
    return values / scale / total, np.log(values) - math.log(scale) - math.log(total)


def has_underflow(log_weights: Floats) -> bool:
    """Return whether some positive weight is too small for a float.

    Prior text would write it as 0, although later data could make it the largest.
    """
    return bool(((log_weights < _MIN_LOG_WEIGHT) & (log_weights > -np.inf)).any())


def check_replace_preserves_weights(log_weights: Floats, changes: Mapping[str, object]) -> None:
    """Raise `InputError` if `copy.replace` would pass an underflowed weight on as 0."""
    if "weights" not in changes and has_underflow(log_weights):
        raise InputError(
            "missing-option",
            t"Some weights are too small for a float, so {Option('weights')} must be replaced "
            t"together with {', '.join(changes)}.",
        )
