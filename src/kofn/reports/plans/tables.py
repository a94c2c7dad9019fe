"""Rows, columns and formats that the reports on plans share."""

from collections.abc import Iterable
from functools import partial

from numpy.typing import ArrayLike

from kofn.core import validation
from kofn.core.column_formats import ColumnFormat, Row
from kofn.planning.schedule import compute_study_days
from kofn.planning.search import PowerTarget
from kofn.rendering.columns import Column

_MAX_RATES = 100  # rows of a report's main table that the user may ask for

SUCCESS_COLUMN = Column(
    "Chance of accepting",
    "prob_success",
    "How often a study like this would accept, at that true rate. On the wanted side of the "
    "threshold it is the power, and at the threshold the false-success rate.",
    unit="probability",
)


def collect_table_rates(
    null_rates: Iterable[float], target: PowerTarget | None, requested_rates: ArrayLike
) -> list[float]:
    """Return `null_rates`, the rate of any `target` and `requested_rates`, without duplicates."""
    requested = validation.check_numbers(requested_rates, "rates").ravel()
    if len(requested):
        requested = validation.check_rates(requested, "rates", max_count=_MAX_RATES)
    target_rates = [target.rate] if target else []
    return list(dict.fromkeys([*null_rates, *target_rates, *requested.tolist()]))


def make_duration_cells(trials: int, per_day: float | None) -> dict[str, int]:
    """Return the "days" cell of a row, or no cells without `per_day`."""
    return {} if per_day is None else {"days": compute_study_days(trials, per_day)}


def make_boundary_format(*, or_more: bool) -> ColumnFormat:
    """Create a format for boundary counts, as in "5 or more", or "5 or fewer" if not `or_more`."""
    return partial(_format_boundary_cell, or_more=or_more)


def _format_boundary_cell(count: int, _row: Row, *, or_more: bool) -> str:
    if count == 0:
        return "any count" if or_more else "0"
    return f"{count:,} or {'more' if or_more else 'fewer'}"
