"""Writing prior text, by which a distribution is printed, compared and read back."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from kofn.core.frozen import set_fields
from kofn.core.result import Result
from kofn.core.text import shorten
from kofn.numerics.arrays import Floats

_MAX_ABBREVIATED_LENGTH = 300  # characters, about three lines of a terminal


@dataclass(frozen=True, eq=False, repr=False)
class PriorTextMixin(Result, ABC):
    """A result whose `str`, equality and hash are those of its prior text.

    If the text doesn't parse back, as for a `Density`, an instance equals only itself.
    """

    def __str__(self) -> str:
        return self._prior_text

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._abbreviate_text()}>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PriorTextMixin):
            return NotImplemented
        return self is other or (str(self) == str(other) and self._has_prior_text())

    def __hash__(self) -> int:
        return hash(str(self))

    @abstractmethod
    def _format_prior_text(self) -> str:
        """Return prior text that parses back to this distribution, unless it has a `Density`."""

    def _describe(self) -> str | None:
        """Return a phrase that legends use in place of the prior text, or None to use the text."""
        return None

    @cached_property
    def _prior_text(self) -> str:
        return self._format_prior_text()

    def _with_prior_text(self, text: str) -> Self:
        """Return a copy whose prior text is `text`, which must describe the same distribution."""
        clone = copy.copy(self)
        set_fields(clone, _prior_text=text)
        return clone

    def _has_prior_text(self) -> bool:
        """Return whether the text parses back. It doesn't if any part is a Python function."""
        return "density(" not in str(self)

    def _abbreviate_text(self, max_length: int = _MAX_ABBREVIATED_LENGTH) -> str:
        """Return the prior text, shortened to `max_length` characters for a message or a title."""
        return shorten(str(self), max_length)


def format_literal(value: float) -> str:
    """Return the shortest text that parses back to `value`."""
    return repr(float(value)).removesuffix(".0")


def format_list(values: Floats) -> str:
    """Format `values` as a list in prior text."""
    return f"[{', '.join(map(format_literal, values.tolist()))}]"


def format_call(family: str, *arguments: float) -> str:
    """Format a family with numeric arguments, as in "beta(2, 3)"."""
    return f"{family}({', '.join(map(format_literal, arguments))})"


def format_range_arguments(lower: float, upper: float) -> str:
    """Format the trailing arguments ", lower, upper", or return "" for the default of 0 to 1."""
    if (lower, upper) == (0, 1):
        return ""
    return f", {format_literal(lower)}, {format_literal(upper)}"


def format_truncation(distribution: PriorTextMixin | str, lower: float, upper: float) -> str:
    """Return the prior text of `distribution` truncated to [lower, upper]."""
    return f"truncate({distribution}{format_range_arguments(lower, upper)})"


def format_weighted_sum(weights: Iterable[float], texts: Iterable[str]) -> str:
    """Return the prior text of a weighted sum. A term that is itself a sum gets parentheses."""
    terms = (text if text[0].isalpha() else f"({text})" for text in texts)
    return " + ".join(
        f"{format_literal(weight)}*{term}" for weight, term in zip(weights, terms, strict=True)
    )
