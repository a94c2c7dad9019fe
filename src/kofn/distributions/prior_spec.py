"""Conversion of any specification of a prior to a `Distribution`."""

from kofn.core.errors import InputError
from kofn.core.messages import quote_value
from kofn.distributions.base import Distribution
from kofn.distributions.prior_terms import MixtureClass
from kofn.distributions.prior_text import parse_prior
from kofn.distributions.scipy_priors import convert_scipy_distribution, is_continuous_scipy


def convert_prior_spec(spec: object, mixture_class: MixtureClass) -> Distribution:
    """Convert a distribution, prior text or a continuous scipy distribution.

    Args:
        spec: The value to convert.
        mixture_class: `Mixture`, for sums in prior text. It is an argument because `Mixture` calls
            this function on its components.
    """
    if isinstance(spec, Distribution):
        return spec
    if isinstance(spec, str):
        return parse_prior(spec, mixture_class)
    if is_continuous_scipy(spec):
        return convert_scipy_distribution(spec)
    raise InputError(
        "invalid-prior",
        f"{quote_value(spec)} is not a prior. Give prior text such as 'beta(2, 2)', a kofn "
        "distribution or a continuous scipy.stats one. For a function, use Density; for a table, "
        "Discrete.",
    )
