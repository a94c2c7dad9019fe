"""Conversion of continuous `scipy.stats` distributions, without importing scipy."""

from contextlib import suppress
from typing import Any

import numpy as np

from kofn.core.errors import InputError
from kofn.distributions.base import Distribution
from kofn.distributions.beta import Beta
from kofn.distributions.density import Density
from kofn.distributions.linear import Uniform
from kofn.distributions.normal import TruncNormal
from kofn.numerics.arrays import Floats

# The quantiles at these levels become breakpoints, so that the fit samples where the mass is.
_BREAKPOINT_LEVELS = 1e-9, 0.01, 0.5, 0.99, 1 - 1e-9


def is_continuous_scipy(spec: object) -> bool:
    """Return whether `spec` has the interface of a continuous scipy distribution."""
    if not (hasattr(spec, "logpdf") and hasattr(spec, "support")):
        return False
    return not any("Discrete" in base.__name__ for base in type(spec).__mro__)


def convert_scipy_distribution(spec: Any) -> Distribution:
    """Return `spec` truncated to [0, 1].

    The result is in one of kofn's families where possible, since those have prior text and are
    exact at any size. Otherwise it is a `Density`.
    """
    lower, upper = _read_support(spec)
    family = _get_family_name(spec)
    if family == "beta" and (lower, upper) == (0, 1):
        shapes = dict(zip("ab", spec.args, strict=False)) | spec.kwds
        return Beta(shapes["a"], shapes["b"])
    if family == "norm":
        return TruncNormal(spec.mean(), spec.std())
    if family == "uniform":
        return Uniform(max(lower, 0), min(upper, 1))
    compute_quantile = spec.icdf if hasattr(spec, "icdf") else spec.ppf
    breakpoints = [lower, upper]
    for level in _BREAKPOINT_LEVELS:
        with suppress(ValueError, RuntimeError):  # scipy's root search can fail in a tail
            breakpoints.append(compute_quantile(level))
    finite_breakpoints: Floats = np.nan_to_num(breakpoints)
    density = Density(logpdf=spec.logpdf, breakpoints=finite_breakpoints.clip(0, 1))
    return density._with_prior_text(f"density({family})")


def _read_support(spec: Any) -> tuple[float, float]:
    """Return the ends of the support of `spec`, which may extend beyond [0, 1].

    Raises `InputError` if the support is undefined or doesn't overlap (0, 1).
    """
    try:
        lower, upper = map(float, spec.support())
    except TypeError, ValueError:
        lower = upper = np.nan
    if np.isnan(lower):
        raise InputError(
            "invalid-prior",
            "The scipy distribution's parameters are missing or invalid. "
            "Give one value for each, as in scipy.stats.gamma(2, scale=0.1).",
        )
    if lower >= 1 or upper <= 0:
        raise InputError(
            "no-prior-mass",
            f"The scipy distribution's support is {lower:g} to {upper:g}, so it has no mass "
            "between 0 and 1. Set its loc and scale to those of a rate.",
            values=[lower, upper],
        )
    return lower, upper


def _get_family_name(spec: Any) -> str:
    """Return scipy's name for the family of `spec`, or "scipy" if it is not a built-in one.

    The class identifies it, since a user's subclass can have any `name`.
    """
    family_class = type(getattr(spec, "dist", None))
    is_built_in = family_class.__module__.startswith("scipy.stats.")
    return family_class.__name__.removesuffix("_gen") if is_built_in else "scipy"
