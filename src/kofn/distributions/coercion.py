"""`prior`, the public conversion to a `Distribution`."""

from kofn.distributions.base import Distribution
from kofn.distributions.mixture import Mixture
from kofn.distributions.prior_spec import convert_prior_spec


def prior(spec: object) -> Distribution:
    """Return a `Distribution` for prior text or a continuous `scipy.stats` distribution.

    A scipy distribution is truncated to [0, 1]. A `Distribution` is returned unchanged, and any
    other `spec` raises `InputError`.

    >>> prior("0.8*Beta(12, 18) + 0.2*uniform")
    <Mixture: 0.8*beta(12, 18) + 0.2*uniform>
    """
    return convert_prior_spec(spec, Mixture)
