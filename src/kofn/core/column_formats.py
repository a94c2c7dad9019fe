"""What a table's columns measure, as data. `rendering.cells` turns that into rounded text."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

type Row = Mapping[str, Any]


@dataclass(frozen=True)
class SdLookup:
    """Standard deviations that are not a column, keyed by the value in `key_column`."""

    key_column: str
    sd_by_key: frozendict[Any, float]


type Spread = str | tuple[str, str] | SdLookup
"""The source of a row's uncertainty: its sd column, its interval's two columns, or a lookup."""


@dataclass(frozen=True)
class RateFormat:
    """A rate, shown to the digits that its `spread` supports."""

    spread: Spread = "sd"


@dataclass(frozen=True)
class ObservedRateFormat:
    """The exact ratio k/n, which keeps three digits however uncertain the true rate is."""


@dataclass(frozen=True)
class EstimateFormat:
    """A difference, ratio or sd, shown to the digits that its `spread` supports."""

    spread: Spread = "sd"


@dataclass(frozen=True)
class ProbabilityFormat:
    """A probability.

    Attributes:
        floor: The least value that the method can tell from 0. Less is shown as a bound.
        exact: Whether 0 and 1 mean impossible and certain, as opposed to rounded tails.
        exact_at_ends_of: A column of true rates. Rows in which it is 0 or 1 are `exact`.
        thresholds: Values that rounding must not reach or cross.
    """

    floor: float = 1e-300
    exact: bool = False
    exact_at_ends_of: str | None = None
    thresholds: tuple[float, ...] = ()


@dataclass(frozen=True)
class NumberFormat:
    """Any number, shown to `digits` significant digits."""

    digits: int


@dataclass(frozen=True)
class FactorFormat:
    """Odds or a Bayes factor, which can pass the range of floats."""


@dataclass(frozen=True)
class LabelFormat:
    """A label, shown as it is, so that the year 2024 gains no comma."""


type ColumnFormat = (
    RateFormat
    | ObservedRateFormat
    | EstimateFormat
    | ProbabilityFormat
    | NumberFormat
    | FactorFormat
    | LabelFormat
    | Callable[[Any, Row], str]
)
"""Only report builders use the last: a picklable function of the value and its row."""


def make_rate_formats(*columns: str, spread: Spread = "sd") -> dict[str, ColumnFormat]:
    """Map each of `columns` to a `RateFormat`."""
    return dict.fromkeys(columns, RateFormat(spread))


def make_estimate_formats(*columns: str, spread: Spread = "sd") -> dict[str, ColumnFormat]:
    """Map each of `columns` to an `EstimateFormat`."""
    return dict.fromkeys(columns, EstimateFormat(spread))


def make_probability_formats(
    *columns: str, floor: float = 1e-300, exact: bool = False, thresholds: Iterable[float] = ()
) -> dict[str, ColumnFormat]:
    """Map each of `columns` to a `ProbabilityFormat`."""
    return dict.fromkeys(columns, ProbabilityFormat(floor, exact, thresholds=tuple(thresholds)))


def make_number_formats(*columns: str, digits: int) -> dict[str, ColumnFormat]:
    """Map each of `columns` to a `NumberFormat`."""
    return dict.fromkeys(columns, NumberFormat(digits))


def make_factor_formats(*columns: str) -> dict[str, ColumnFormat]:
    """Map each of `columns` to a `FactorFormat`."""
    return dict.fromkeys(columns, FactorFormat())


def make_label_formats(*columns: str) -> dict[str, ColumnFormat]:
    """Map each of `columns` to a `LabelFormat`."""
    return dict.fromkeys(columns, LabelFormat())


SUMMARY_FORMATS: frozendict[str, ColumnFormat] = frozendict(
    **make_rate_formats("mle", "mean", "median", "mode", "lower", "upper"),
    observed=ObservedRateFormat(),
    **make_estimate_formats("sd"),
    **make_probability_formats("prob", "conflict"),
    **make_number_formats("log_evidence", "design_effect", digits=4),
    **make_factor_formats("bayes_factor"),
)
"""The formats of the columns that summarise a distribution, in every table."""
