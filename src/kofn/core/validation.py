"""Validation of arguments. Public functions check once, here; private ones only compute.

A `check_` function raises `InputError` for an invalid value. Its `name` is the parameter's
name or, for a value that is not a parameter, a description such as "The density".
"""

import math
from collections.abc import Collection
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kofn.core.errors import InputError, prefix_errors
from kofn.core.limits import check_size
from kofn.core.messages import Option, Text, quote_value, quote_values, suggest_closest

MAX_TRIALS = 10**12
"""The largest count for which the documented accuracy is tested."""

MAX_DRAWS = 10**8

_NUMBER_TYPES = float, int, np.integer, Real, Decimal  # `Real` is slow to test, so it comes late

type Seed = int | np.random.Generator | None


def make_type_error(name: str, expected: Text, value: object) -> InputError:
    """Create the error for a `value` that is not the `expected` kind of object."""
    message = t"{Option(name)} must be {expected}, not {quote_value(value)}."
    return InputError("invalid-type", message)


def make_range_error(name: str, expected: Text, value: float, advice: Text = "") -> InputError:
    """Create the error for a number outside the `expected` range. `advice` starts with a space."""
    message = t"{Option(name)} must be {expected}, not {value:.15g}.{advice}"
    return InputError("out-of-range", message, values=[value])


def check_choice(value: object, choices: Collection[str], name: str) -> str:
    """Return `value` if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(
            "invalid-choice",
            t"{Option(name)} must be one of {quote_values(list(choices))}, not "
            t"{quote_value(value)}.{suggest_closest(str(value), choices)}",
        )
    return value


def check_number(value: object, name: str) -> float:
    """Return `value` as a float if it is one finite number."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, _NUMBER_TYPES):
        raise make_type_error(name, "a single number", value)
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise make_type_error(name, "a finite number", value)
    return number


def check_numbers(values: ArrayLike, name: str) -> NDArray[np.float64]:
    """Return `values` as a float array of any shape. Masked entries become NaN, which passes."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "USc":
            raise TypeError
        if hasattr(values, "filled"):  # a masked array
            masked = np.ma.asarray(values, dtype=np.float64)
            return np.asarray(masked.filled(np.nan))
        return array.astype(np.float64, copy=False)
    except TypeError, ValueError, OverflowError:
        raise make_type_error(name, "numeric", values) from None


def check_positive(value: object, name: str) -> float:
    """Return `value` as a float if it is finite and above 0."""
    number = check_number(value, name)
    if number <= 0:
        raise make_range_error(name, "above 0", number)
    return number


def check_probability(value: object, name: str) -> float:
    """Return `value` as a float if it is in [0, 1]."""
    number = check_number(value, name)
    if not 0 <= number <= 1:
        advice = f" For {number:g}%, write {number / 100:g}." if 1 < number <= 100 else ""
        raise make_range_error(name, "from 0 to 1", number, advice)
    return number + 0.0  # turns -0.0 into 0.0


def check_probabilities(values: NDArray[np.float64], name: str) -> NDArray[np.float64]:
    """Return the non-empty array `values` if all of it is in [0, 1]."""
    for extreme in (values.min(), values.max()):
        check_probability(extreme, name)
    return values


def check_sequence(values: ArrayLike, name: str) -> NDArray[np.float64]:
    """Return a float copy of `values` if they are a flat, non-empty sequence of finite numbers."""
    array = check_numbers(values, name)
    if array.ndim != 1 or not array.size or not np.isfinite(array).all():
        raise make_type_error(name, "a list of finite numbers", values)
    return array + 0.0


def check_rates(values: ArrayLike, name: str, *, max_count: int) -> NDArray[np.float64]:
    """Return a float copy of `values` if they are 1 to `max_count` numbers in [0, 1]."""
    array = check_sequence(values, name)
    check_size(t"The list of {name}", len(array), max_count, "values", advice="Use fewer.")
    return check_probabilities(array, f"Each of the {name}")


def check_level(value: object, name: str = "level") -> float:
    """Return `value` as a float if it is in the open interval (0, 1)."""
    number = check_probability(value, name)
    if number in (0, 1):
        raise make_range_error(name, "above 0 and below 1", number)
    return number


def check_certainty(value: object) -> float:
    """Return `value` as a float if it is in (0.5, 1), so that pass and fail exclude each other."""
    certainty = check_level(value, "certainty")
    if certainty <= 0.5:
        raise make_range_error("certainty", "above 0.5, such as 0.95", certainty)
    return certainty


def check_effective_count(value: object, name: str) -> float:
    """Return `value` as a float if it is in [0, `MAX_TRIALS`]. It may be fractional."""
    count = check_number(value, name)
    if not 0 <= count <= MAX_TRIALS:
        raise make_range_error(name, "a count from 0 to 1e12", count)
    return count + 0.0


def check_count(value: object, name: str) -> int:
    """Return `value` as an int if it is a whole number in [0, `MAX_TRIALS`], such as 3 or 3.0."""
    count = check_effective_count(value, name)
    if not count.is_integer():
        raise InputError(
            "fractional-count",
            t"{Option(name)} must be a whole number, not {count:.15g}. "
            t"Give a count, not a rate or a percentage.",
            values=[count],
        )
    return int(count)


def check_draw_shape(size: object, name: str, max_count: int = MAX_DRAWS) -> tuple[int, ...]:
    """Return `size`, a count or a tuple of counts, as a shape of up to `max_count` draws."""
    lengths = size if isinstance(size, tuple) else (size,)
    shape = tuple(check_count(length, name) for length in lengths)
    advice = t"Reduce {Option(name)}."
    check_size("The simulation", math.prod(shape), max_count, "draws", advice=advice)
    return shape


def make_generator(rng: Seed) -> np.random.Generator:
    """Return a NumPy generator for a seed, a generator or None."""
    try:
        return np.random.default_rng(rng)
    except TypeError, ValueError:
        expected = "a whole number from 0 up or a NumPy generator"
        raise make_type_error("The seed", expected, rng) from None


def check_count_order(k: float, n: float) -> None:
    """Raise `InputError` if the successes `k` exceed the trials `n`."""
    if k > n:
        raise InputError(
            "successes-exceed-trials",
            f"{k:.15g} successes can't come from {n:.15g} trials. "
            "Give the successes first, then the number of trials.",
            values=[k, n],
        )


def check_counts(k: object, n: object) -> tuple[int, int]:
    """Return the successes `k` and trials `n` if both are counts and `k` is at most `n`."""
    successes, trials = check_count(k, "k"), check_count(n, "n")
    check_count_order(successes, trials)
    return successes, trials


def check_count_arrays(k: ArrayLike, n: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return copies of many successes `k` and trials `n`. A scalar `n` is broadcast."""
    successes, trials = np.atleast_1d(_to_numeric_array(k, "k")), _to_numeric_array(n, "n")
    if successes.ndim != 1 or trials.shape not in ((), successes.shape):
        raise InputError(
            "shape-mismatch",
            "k and n must be flat sequences of equal length, "
            f"but have the shapes {successes.shape} and {trials.shape}.",
        )
    trials = np.broadcast_to(trials, successes.shape)
    is_valid = (successes >= 0) & (successes <= trials) & (trials <= MAX_TRIALS)
    for column in (successes, trials):
        if column.dtype.kind == "f":
            is_valid &= column == np.floor(column)
    if not is_valid.all():
        index = int(is_valid.argmin())
        with prefix_errors(f"At index {index}: "):
            check_counts(successes[index], trials[index])
    counts = np.empty((2, len(successes)), dtype=np.int64)
    counts[0], counts[1] = successes, trials
    return counts[0], counts[1]


def _to_numeric_array(values: ArrayLike, name: str) -> NDArray[Any]:
    """Return an integer array unchanged, which avoids a copy, and anything else as floats."""
    if type(values) is np.ndarray and values.dtype.kind in "iu":
        return values
    return check_numbers(values, name)
