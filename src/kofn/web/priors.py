"""Conversion of the page's four kinds of prior to prior text."""

from decimal import Decimal

from kofn.core import validation
from kofn.core.errors import InputError
from kofn.core.limits import check_size
from kofn.distributions.prior_syntax import normalise_prior_text
from kofn.distributions.prior_text import find_grid_sizes
from kofn.distributions.serialization import format_literal
from kofn.web.fields import TABLE_ROWS, Fields

MAX_GRID_POINTS = 10_001
"""Allows steps of 0.0001, which is finer than a screen, and still redraws as a slider moves."""

_MAX_GRIDS = 5
"""Grids in prior text. Each one that is nested in another doubles the work."""

_FIELDS_BY_KIND = frozendict(
    beta=("prior", "a", "b"),
    table=("prior", *(f"{column}{row}" for row in TABLE_ROWS for column in "pw")),
    mixture=("prior", "centre", "narrow", "wide", "weight"),
    text=("text", "prior"),
)


def build_prior_text(fields: Fields) -> str:
    """Return the selected prior, in characters that are safe between double quotes in a shell.

    >>> build_prior_text(Fields({"prior": "mixture", "weight": "30%"}))
    'truncate(0.3*normal(0.5, 1) + 0.7*normal(0.5, 0.035))'
    """
    match fields.get_choice("prior", *_FIELDS_BY_KIND):
        case "beta":
            return _build_beta_text(fields)
        case "table":
            return _build_table_text(fields)
        case "mixture":
            return _build_mixture_text(fields)
        case _:
            return _get_typed_text(fields)


def get_prior_fields(fields: Fields) -> tuple[str, ...]:
    """Return the names of the fields that define the selected prior, the main one first."""
    return _FIELDS_BY_KIND[fields.get_choice("prior", *_FIELDS_BY_KIND)]


def check_grid_size(point_count: float) -> None:
    """Raise `InputError` if a grid has too many points for the page to stay responsive."""
    advice = "Use fewer, or use the command line or Python."
    check_size("The grid", round(point_count), MAX_GRID_POINTS, "points", advice=advice)


def _build_beta_text(fields: Fields) -> str:
    a, b = (fields.parse_number(shape, shape, validation.check_positive) for shape in "ab")
    return f"beta({format_literal(a)}, {format_literal(b)})"


def _build_table_text(fields: Fields) -> str:
    rows = [row for row in TABLE_ROWS if fields.get_text(f"p{row}")]
    if not rows:
        raise InputError("invalid-prior", "The table is empty. Add a rate, such as 0.5.")
    rates = (fields.parse_number(f"p{row}", "A rate", validation.check_probability) for row in rows)
    weights = (fields.parse_number(f"w{row}", "A weight", _check_weight) for row in rows)
    rate_list, weight_list = (", ".join(map(format_literal, values)) for values in (rates, weights))
    return f"discrete([{rate_list}], [{weight_list}])"


def _check_weight(value: object, name: str) -> float:
    weight = validation.check_number(value, name)
    if weight < 0:
        raise validation.make_range_error(name, "0 or more", weight)
    return weight + 0.0


def _build_mixture_text(fields: Fields) -> str:
    centre, narrow_sd, wide_sd, wide_weight = (
        format_literal(fields.parse_number(field, label, check))
        for field, label, check in (
            ("centre", "The centre", validation.check_probability),
            ("narrow", "The narrow sd", validation.check_positive),
            ("wide", "The wide sd", validation.check_positive),
            ("weight", "The wide part's weight", validation.check_probability),
        )
    )
    # In floats, 1 - 0.7 is 0.30000000000000004.
    narrow_weight = format_literal(float(1 - Decimal(wide_weight)))
    return (
        f"truncate({wide_weight}*normal({centre}, {wide_sd}) + "
        f"{narrow_weight}*normal({centre}, {narrow_sd}))"
    )


def _get_typed_text(fields: Fields) -> str:
    """Return the typed prior text, normalised, if its grids are within the page's limits."""
    text = normalise_prior_text(fields.get_required_text("text", "The prior"))
    check_size("The prior", text.count("grid"), _MAX_GRIDS, "grids", advice="Use fewer.")
    check_grid_size(sum(find_grid_sizes(text)))
    return text
