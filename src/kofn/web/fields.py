"""The page's form fields, whose values are all text: their defaults, and parsing them."""

from collections.abc import Callable, Mapping
from itertools import zip_longest
from typing import Self
from urllib.parse import parse_qsl

from kofn.core import parsing, validation
from kofn.core.errors import InputError
from kofn.web.diagnostics import attribute_errors_to_fields

MAX_FIELD_LENGTH = 2000
"""Characters. A hundred components fit, which take a third of a second to draw."""

TABLE_ROWS = range(1, 21)
"""The rows of a table prior. A longer table is easier to write as prior text."""

_DEFAULT_TABLE = frozendict(
    {"0.3": "1", "0.4": "1", "0.5": "2", "0.6": "2", "0.7": "1", "0.8": "1"}
)

DEFAULT_FIELDS = frozendict(
    k="7",
    n="10",
    prior="beta",
    a="1",
    b="1",
    **{f"p{row}": rate for row, rate in zip_longest(TABLE_ROWS, _DEFAULT_TABLE, fillvalue="")},
    **{
        f"w{row}": weight
        for row, weight in zip_longest(TABLE_ROWS, _DEFAULT_TABLE.values(), fillvalue="1")
    },
    centre="0.5",
    narrow="0.035",
    wide="1",
    weight="0.1",
    text="0.5*point(0.5) + 0.5*uniform",
    level="0.95",
    interval="equal",
    side="none",
    threshold="0.5",
    method="exact",
    grid="21",
    pin="",
    width="720",
    height="420",
)
"""A URL lists only the fields that differ from these. `pin` holds a query string of its own."""

PRESETS = frozendict(
    Seeds={"k": "7", "n": "10", "a": "10", "b": "10"},
    Restaurant={"k": "12", "n": "20", "prior": "table", "side": "above"},
    Coin={"k": "10", "n": "10", "prior": "mixture", "interval": "hdi", "grid": "0.01:0.99:0.01"},
)
"""The three classroom problems."""


class Fields:
    """The text of every field. Each method raises a `FieldError` that names its field.

    >>> Fields({"n": "1e9"}).parse_count("n"), Fields.from_query("n=20").parse_count("k")
    (1000000000, 7)
    """

    def __init__(self, overrides: Mapping[str, str]) -> None:
        self._texts = {**DEFAULT_FIELDS, **overrides}

    @classmethod
    def from_query(cls, query: str) -> Self:
        """Read the fields from a URL's query string."""
        return cls(dict(parse_qsl(query, keep_blank_values=True)))

    def get_pinned_fields(self) -> Self | None:
        """Return the fields of the pinned result, if there is one."""
        return self.from_query(self._texts["pin"]) if self._texts["pin"] else None

    def get_text(self, field: str) -> str:
        """Return the text of `field`, stripped. It may be empty."""
        text = self._texts[field]
        with attribute_errors_to_fields(field):
            if len(text) > MAX_FIELD_LENGTH:  # the page cuts longer text, so its length is unknown
                raise InputError(
                    "size-limit",
                    f"The explorer takes at most {MAX_FIELD_LENGTH:,} characters in a field. "
                    "Shorten this, or use kofn from Python.",
                )
        return text.strip()

    def get_required_text(self, field: str, label: str) -> str:
        """Return the text of `field`, which must not be empty. Messages call it `label`."""
        with attribute_errors_to_fields(field):
            if not (text := self.get_text(field)):
                message = f"{label} is empty. Type a value, such as {DEFAULT_FIELDS[field]}."
                raise InputError("missing-option", message)
        return text

    def get_choice(self, field: str, *choices: str) -> str:
        """Return the text of `field`, which must be one of `choices`."""
        with attribute_errors_to_fields(field):
            return validation.check_choice(self.get_text(field), choices, field)

    def parse_count(self, field: str) -> int:
        """Parse `field` as a whole number."""
        with attribute_errors_to_fields(field):
            return parsing.parse_count(self.get_required_text(field, field), field)

    def parse_number(self, field: str, label: str, check: Callable[[object, str], float]) -> float:
        """Parse `field` as a number that passes `check`. Messages call it `label`."""
        with attribute_errors_to_fields(field):
            return check(parsing.parse_number(self.get_required_text(field, label), label), label)
