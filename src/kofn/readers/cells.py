"""Narwhals expressions that classify and parse cells, in any dataframe engine.

The patterns use only the syntax that Rust, RE2 and Java share. A parameter named `trimmed` is the
result of `to_trimmed_text`.
"""

import re
from collections.abc import Sequence

import narwhals as nw
from narwhals.dtypes import DType

from kofn.core.digit_grouping import make_ambiguous_pattern, make_grouped_pattern

WHITESPACE = " \t\r\n\0\u00a0\u2009\u202f\u3000\u200b\ufeff"
"""The characters trimmed from a cell: those that typing, pasting and exports leave behind."""

TRUE_VALUES = ("1", "true", "yes", "y", "pass", "passed")
FALSE_VALUES = ("0", "false", "no", "n", "fail", "failed")

THREE_DECIMALS = r"\.\d{3}$"
"""The text 1.234 is the count 1234, so a number that matches this is written as 1.2340."""

MISSING_MARKER = (
    r"^([-–—?]*|\.|NA|#?N/A|n/a|n\.a\.|n\.d\.|NaN|nan|NULL|null|None|<NA>|\\N|\(not set\))$"
)
"""Matches the trimmed text that stands for a missing identifier. Nan and ND may be names."""

_BLANK = r"(?i)^(|na|n/a|#n/a|nan|null|<na>)$"  # nulls in R, Excel, pandas and databases
_PLACEHOLDER = r"^([-–—]+|\.|n\.?d\.?)$"
_DECIMAL = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-2]?[0-9]{1,2})?$"
_NEUTRAL_SEPARATORS = " \u00a0\u2009\u202f'’"  # thousands separators that are never decimal marks
_GROUPED_COUNT = (
    r"^\+?("
    rf"{make_grouped_pattern(',', allows_lakhs=True)}(\.0{{1,2}})?"
    rf"|{make_grouped_pattern('.')}(,0{{1,2}})?"
    rf"|{make_grouped_pattern(_NEUTRAL_SEPARATORS)}([.,]0{{1,2}})?"
    ")$"
)


def is_text(dtype: DType) -> bool:
    """Return whether `dtype` is a string or categorical type."""
    return isinstance(dtype, nw.String | nw.Categorical | nw.Enum)


def is_scalar(dtype: DType) -> bool:
    """Return whether values of `dtype` can be cast to text, unlike lists or raw bytes."""
    return not (dtype.is_nested() or isinstance(dtype, nw.Object | nw.Binary | nw.Duration))


def to_raw_text(cell: nw.Expr) -> nw.Expr:
    """Cast `cell` to text, with "" for null."""
    return cell.cast(nw.String).fill_null("")


def to_trimmed_text(cell: nw.Expr) -> nw.Expr:
    """Cast `cell` to text without surrounding `WHITESPACE`, with "" for null."""
    return to_raw_text(cell).str.strip_chars(WHITESPACE)


def pad_three_decimals(number_text: str) -> str:
    """Append a zero to `number_text` if it matches `THREE_DECIMALS`."""
    return re.sub(THREE_DECIMALS, r"\g<0>0", number_text)


def to_unambiguous_text(cell: nw.Expr, dtype: DType) -> nw.Expr:
    """Cast `cell` to text, appending a zero to a number that matches `THREE_DECIMALS`."""
    text = cell.cast(nw.String)
    if not dtype.is_numeric():
        return text
    padded = nw.concat_str(text, nw.lit("0"))
    return nw.when(text.str.contains(THREE_DECIMALS)).then(padded).otherwise(text)


def is_empty(cell: nw.Expr, dtype: DType) -> nw.Expr:
    """Test for null, NaN or whitespace. Unlike in `is_blank`, the text NA is a value."""
    if is_text(dtype):
        return to_trimmed_text(cell) == ""
    return (cell.fill_nan(None) if dtype.is_float() else cell).is_null()


def is_blank(trimmed: nw.Expr) -> nw.Expr:
    """Test for empty text or a spelling of null, such as NA."""
    return trimmed.str.contains(_BLANK)


def is_blank_count(trimmed: nw.Expr) -> nw.Expr:
    """Test for `is_blank` or a placeholder such as "-", which as an outcome may mean negative."""
    return trimmed.str.contains(f"{_BLANK}|{_PLACEHOLDER}")


def parse_count(trimmed: nw.Expr) -> nw.Expr:
    """Parse a float, or give null. A separator before three digits is a thousands separator."""
    digits = trimmed.str.replace_all(r"[.,]0{1,2}$|[^0-9]", "")
    is_grouped = trimmed.str.contains(_GROUPED_COUNT)
    return _parse_decimal(nw.when(is_grouped).then(digits).otherwise(trimmed))


def parse_measurement(trimmed: nw.Expr, decimal_mark: str) -> nw.Expr:
    """Parse a float, or give null, ignoring a currency symbol, a % and a leading < or >.

    Unlike a count, a measurement may be fractional, so `decimal_mark` decides what 1.250 means.
    """
    number = trimmed.str.replace_all(f"^[<>≤≥]=? *|^[$€£]|[{_NEUTRAL_SEPARATORS}]*[%€]$", "")
    separators = ".,".replace(decimal_mark, "") + _NEUTRAL_SEPARATORS
    grouped_pattern = f"^[+-]?{make_grouped_pattern(separators)}([{decimal_mark}][0-9]*)?$"
    is_grouped = number.str.contains(grouped_pattern)
    ungrouped = number.str.replace_all(f"[{separators}]", "")
    return _parse_decimal(nw.when(is_grouped).then(ungrouped).otherwise(number))


def is_ambiguous_number(trimmed: nw.Expr, decimal_marks: str) -> nw.Expr:
    """Test for text such as 12.000, which is a whole number both as 12 and as 12000."""
    return trimmed.str.contains(rf"^\+?{make_ambiguous_pattern(decimal_marks)}$")


def normalise_for_matching(cell: nw.Expr) -> nw.Expr:
    """Cast `cell` to the text by which values are compared: lower case, and 1.0 as 1."""
    text = to_trimmed_text(cell).str.to_lowercase().str.replace_all("\u00a0", " ", literal=True)
    integer_text = text.str.replace_all(r"([.,]0+)?e\+?0+$|[.,]0+$", "")
    return nw.when(integer_text.str.contains("^-?[0-9]+$")).then(integer_text).otherwise(text)


def is_one_of(value: nw.Expr, texts: Sequence[str]) -> nw.Expr:
    """Test whether `value`, which is never null, is in `texts`. SQL allows no empty list."""
    return value.is_in(texts) if texts else value.is_null()


def _parse_decimal(text: nw.Expr) -> nw.Expr:
    """Parse a float with either decimal mark and no thousands separators, or give null."""
    text = text.str.replace_all(",", ".", literal=True)
    return nw.when(text.str.contains(_DECIMAL)).then(text).cast(nw.Float64)
