"""Priors given as Python functions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, override

import numpy as np
from numpy.typing import ArrayLike

from kofn.core import validation
from kofn.core.errors import InputError
from kofn.core.frozen import set_fields
from kofn.core.messages import Option, quote_value
from kofn.distributions.base import Distribution
from kofn.engine.posterior.batch import Batch
from kofn.engine.posterior.measure import Measure
from kofn.numerics.arrays import Floats, ignore_float_errors
lazy from kofn.engine.posterior.fit import fit_pieces

_MAX_BREAKPOINTS = 10_000
_MIN_DENSITY = 1e-300  # a smaller density is close to underflow, and is treated as 0
# A negative density within this fraction of the maximum density is rounding error, and is treated
# as 0.
_NEGATIVE_TOLERANCE = 1e-14
# Lower rates are excluded from that maximum, since the density may be infinite at 0.
_MIN_RATE_FOR_MAXIMUM = 0.01


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Density(Distribution):
    """Any density on [0, 1], given as a function. It need not be normalised.

    The function is sampled during construction and is not kept. A `Density` has no prior text.

    Args:
        pdf: The density, as a function of an array of rates or of one float.
        logpdf: Its log, to give instead where the density would underflow.
        breakpoints: The rates of any features narrower than an sd of 1e-5. Wider jumps, corners
            and peaks are found without them.

    >>> round(Density(lambda p: p * (1 - p)).update(7, 10).mean(), 9)  # Beta(9, 5)
    0.642857143
    """

    _fitted_batch: Batch
    _function_name: str

    def __init__(
        self,
        pdf: Callable[[Any], Any] | None = None,
        *,
        logpdf: Callable[[Any], Any] | None = None,
        breakpoints: ArrayLike = (),
    ) -> None:
        function = logpdf if pdf is None else pdf
        if not callable(function) or (pdf is not None and logpdf is not None):
            raise InputError(
                "invalid-prior",
                t"Density needs exactly one function, {Option('pdf')} or {Option('logpdf')}, "
                t"as in Density(lambda p: p**2).",
            )
        breakpoints = validation.check_numbers(breakpoints, "breakpoints").ravel()
        if len(breakpoints):
            validation.check_rates(breakpoints, "breakpoints", max_count=_MAX_BREAKPOINTS)
        pieces = fit_pieces(_CheckedLogDensity(function, is_log=pdf is None), breakpoints)
        function_name = getattr(function, "__name__", "").strip("<>") or "function"
        set_fields(self, _fitted_batch=Batch(Measure(pieces)), _function_name=function_name)

    def __replace__(self, /, **changes: Any) -> Self:
        if changes:
            raise TypeError("A Density keeps none of its arguments to replace. Create a new one.")
        return self

    @cached_property
    @override
    def _batch(self) -> Batch:
        return self._fitted_batch

    @cached_property
    @override
    def _measure(self) -> Measure:
        return self._batch.to_measure()

    @override
    def _format_prior_text(self) -> str:
        return f"density({self._function_name})"


class _CheckedLogDensity:
    """A user's density, or log density if `is_log`, as a validated log density of arrays."""

    def __init__(self, function: Callable[[Any], Any], *, is_log: bool) -> None:
        self._function = function
        self._is_log = is_log
        self._max_value = 0.0  # over all calls so far

    @ignore_float_errors
    def __call__(self, rates: Floats) -> Floats:
        """Return the log density, or raise `InputError` if it is NaN, infinite or negative."""
        values = self._evaluate_array(rates)
        faults = {"NaN": np.isnan(values), "infinite": values == np.inf}
        if not self._is_log:
            batch_max = values[rates > _MIN_RATE_FOR_MAXIMUM].max(initial=0.0)
            self._max_value = max(self._max_value, batch_max)
            faults["negative"] = values < -_NEGATIVE_TOLERANCE * self._max_value
        for fault, is_faulty in faults.items():
            if is_faulty.any():
                rate = float(rates[is_faulty.argmax()])
                raise InputError(
                    "invalid-prior",
                    f"The prior's density is {fault} at p = {rate:.6g}. "
                    "It must be finite, 0 or more, and integrable between 0 and 1.",
                    values=[fault, rate],
                )
        if self._is_log:
            return values
        densities: Floats = np.where(values > _MIN_DENSITY, values, 0.0)
        return np.log(densities)

    def _evaluate_array(self, rates: Floats) -> Floats:
        """Call the function on the array `rates`, or on each rate if that call fails.

        A result of the wrong shape counts as a failure.
        """
        try:
            values = validation.check_numbers(self._function(rates.copy()), "The density")
            if values.shape == rates.shape:
                return values
        except TypeError, ValueError, AttributeError:
            pass
        scalars = [self._evaluate_scalar(rate) for rate in rates.tolist()]
        values = validation.check_numbers(scalars, "The density")
        if values.shape != rates.shape:
            message = "The prior's function must return one number for each rate."
            raise InputError("invalid-prior", message)
        return values

    def _evaluate_scalar(self, rate: float) -> Any:
        """Call the function on `rate`, and convert its numeric and type errors to `InputError`."""
        try:
            return self._function(rate)
        except (ArithmeticError, TypeError, ValueError) as error:
            raise InputError(
                "invalid-prior",
                f"The prior's function raised {quote_value(error)} at p = {rate:.6g}. "
                "It must return a number for every rate between 0 and 1.",
                values=[type(error).__name__, rate],
            ) from error
