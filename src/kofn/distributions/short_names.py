"""Short names of distributions, for messages and legends."""

import re
from typing import Protocol

from kofn.core import rounding
from kofn.core.text import shorten
from kofn.distributions.serialization import PriorTextMixin

_MAX_NAME_LENGTH = 90  # characters, which fill two lines of a panel's subtitle
_MAX_TEXT_LENGTH = 5000  # characters, more than any legend can show
# A number with 11 or more decimals, which is taken to be computed and not typed.
_LONG_DECIMAL = re.compile(r"\b[0-9]+\.[0-9]{11,}(e-[0-9]+)?")


class HasTotalCounts(Protocol):
    """A posterior, with the successes and trials summed over its chain of updates."""

    @property
    def _total_k(self) -> float: ...

    @property
    def _total_n(self) -> float: ...


def get_short_name(distribution: PriorTextMixin) -> str:
    """Return a description for a table, grid or non-Beta posterior, or else the prior text.

    A histogram is also described. Prior text is rounded, and shortened to `_MAX_NAME_LENGTH`.

    >>> import kofn
    >>> get_short_name(kofn.Discrete([0.3, 0.6, 0.7])), get_short_name(kofn.Uniform().on_grid(1000))
    ('a table of 3 rates', 'uniform on a grid of 1,000')
    """
    return distribution._describe() or format_rounded_prior_text(distribution, _MAX_NAME_LENGTH)


def format_rounded_prior_text(
    distribution: PriorTextMixin, max_length: int = _MAX_TEXT_LENGTH
) -> str:
    """Return the prior text for display: long decimals rounded, and at most `max_length` long.

    >>> import kofn
    >>> format_rounded_prior_text(kofn.Beta(0.1 + 0.2, 10 / 3))
    'beta(0.3, 3.33333)'
    """
    text = _LONG_DECIMAL.sub(_round_decimal, distribution._abbreviate_text(_MAX_TEXT_LENGTH))
    return shorten(text, max_length)


def describe_total_counts(posterior: HasTotalCounts) -> str:
    """Format all the data since the initial prior, as in "7 of 10"."""
    k, n = posterior._total_k, posterior._total_n
    return f"{rounding.format_count(k)} of {rounding.format_count(n)}"


def _round_decimal(match: re.Match[str]) -> str:
    return rounding.format_value(float(match[0])).replace(",", "")
