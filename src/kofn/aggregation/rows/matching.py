"""Comparison of cells with a value given in `where` or `success`."""

import operator
import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import narwhals as nw
import polars as pl

from kofn.aggregation import dates
from kofn.aggregation.options import MAX_MATCHED_VALUES, SimilarLabelPolicy
from kofn.aggregation.rows import summary_labels
from kofn.aggregation.rows.labels import compute_similarity_keys, normalise_labels
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.messages import quote_value, quote_values
from kofn.readers import cells
from kofn.readers.conditions import Condition
from kofn.readers.source import Source

COMPARISON_RULE = (
    "The two must both be numbers, percentages or dates, and a reading such as <10 must lie wholly "
    "on one side."
)

_SYNONYMS = (
    {"1", "true", "yes"},
    {"0", "false", "no"},
    # A letter never stands for a digit: chromosome Y is not chromosome 1.
    {"y", "true", "yes"},
    {"n", "false", "no"},
)
_INEQUALITIES: frozendict[str, dates.Comparison] = frozendict(
    {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
)
_ZERO_PADDED = "^0[0-9]"
_TOO_MANY_DIGITS = "[0-9]{16}"  # more than a float holds exactly
_CENSORED = "^[<>≤≥]"  # a reading such as <10, beyond an instrument's range
_SIMPLE_NUMBER_BY_DECIMAL_MARK = frozendict({".": r"^-?[0-9]+(\.[0-9]+)?$", ",": "^-?[0-9]+$"})
# A whole number, or ASCII without spaces that has a letter which no number has.
_SIMPLE_LABEL = "^([0-9]{1,15}|[!-~]*[A-DF-Za-df-z_][!-~]*)$"
_DECIMAL_MARK_SAMPLE_SIZE = 1000  # rows; enough for a column to show its convention


class Spellings(NamedTuple):
    """The distinct cells of a column that equal a value.

    Attributes:
        value: The value, as given.
        matches: The untrimmed text of each cell that equals it.
        variants: The trimmed text of those that may be a different label, as Aa may be from aa.
            It is empty unless the column also holds `value` exactly.
    """

    value: str
    matches: list[str]
    variants: set[str]

    def select_matches(self, policy: SimilarLabelPolicy) -> list[str]:
        """Return the `matches` that count as `value` under `policy`."""
        excluded = self.variants if policy == "keep" else ()
        return [text for text in self.matches if text.strip(cells.WHITESPACE) not in excluded]

    def list_ambiguous_variants(
        self, policy: SimilarLabelPolicy, given_values: Collection[str]
    ) -> list[str]:
        """Return the `variants` on which the user has yet to decide.

        No decision is needed for a variant in `given_values`, nor for a word such as "total".
        """
        patterns = summary_labels.TOTAL, summary_labels.MEAN
        if policy != "auto" or any(re.search(pattern, self.value) for pattern in patterns):
            return []
        return sorted(self.variants.difference(given_values))


def match_value(
    source: Source, column: str, value: str, *, allow_zero_padding: bool = False
) -> nw.Expr:
    """Return whether each cell equals `value`: as case-insensitive text, a number or a date.

    A cell such as 007 is a code, and equals the number 7 only with `allow_zero_padding`.
    """
    cell, parsed = nw.col(column), _parse_value(value)
    if not parsed.normalised_text:
        return cells.is_empty(cell, source.frame.collect_schema()[column])
    trimmed = cells.to_trimmed_text(cell)
    is_equal = cells.normalise_for_matching(cell).is_in(sorted(_list_equivalent_texts(value)))
    if dates.is_iso_date(value):
        is_equal |= dates.compare_dates(source, column, operator.eq, value)
    non_numeric = f"{_CENSORED}|{_TOO_MANY_DIGITS}"
    if not allow_zero_padding:
        non_numeric += f"|{_ZERO_PADDED}"
    if parsed.number is not None and not re.search(non_numeric, value):
        is_comparable = ~trimmed.str.contains(non_numeric) & _has_same_unit(trimmed, value)
        is_equal |= is_comparable & (cells.parse_measurement(trimmed, ".") == parsed.number)
    return is_equal.fill_null(False)


def find_spellings(source: Source, column: str, value: str) -> Spellings:
    """Find the distinct cells that equal `value`, so that each is parsed once and not per row.

    Zero-padded numbers match only if no other cell does.
    """
    cell = nw.col(column)
    matches = source.collect(
        source.frame.select(cell)
        .unique()
        .filter(match_value(source, column, value, allow_zero_padding=True))
        .select(text=cells.to_raw_text(cell), is_unpadded=match_value(source, column, value))
    )
    if matches["is_unpadded"].any():
        matches = matches.filter("is_unpadded")
    texts: list[str] = matches["text"].to_list()
    trimmed_texts = {text.strip(cells.WHITESPACE) for text in texts}
    return Spellings(value, texts, _find_variants(value, trimmed_texts))


def diagnose_variants(
    value: str, variants: list[str], column_name: str, fixes: Iterable[Fix]
) -> Diagnostic:
    """Return the error for a `value` whose column also holds the similar labels `variants`."""
    return Diagnostic(
        "similar-labels",
        f"Column {quote_value(column_name)} holds both {quote_value(value)} and "
        f"{quote_values(variants)}. They may be one value, or differ as AA and Aa or 3.1 and "
        "3.10 can.",
        fixes=fixes,
        column=column_name,
        values=[value, *variants],
    )


def prefilter_cells(source: Source, column: str, values: Collection[str]) -> Source:
    """Return a source that holds at least the distinct cells of `column` equal to any of `values`.

    Most cells are simple labels, which are ruled out here without the slow patterns. Dates need
    the whole column, which determines whether the day or the month comes first.
    """
    frame = source.frame.select(column)
    if not frame.implementation.is_polars() or frame.collect_schema()[column] != nw.String:
        return source
    if not any(map(dates.is_iso_date, values)):
        numbers = (_parse_value(value).number for value in values)
        integer_texts = (f"{abs(number):.0f}" for number in numbers if number is not None)
        texts = chain(integer_texts, *map(_list_equivalent_texts, values))
        stripped_texts = [text.strip("0") for text in texts]
        cell = cells.to_raw_text(nw.col(column))
        may_match = cell.str.to_lowercase().str.strip_chars("0").is_in(stripped_texts)
        frame = frame.filter(may_match | ~cell.str.contains(_SIMPLE_LABEL))
    return replace(source, frame=nw.from_native(source.collect(frame.unique()).lazy()))


def is_inequality(condition: Condition) -> bool:
    """Return whether `condition` applies one of < <= > >= to a number or an ISO date."""
    value = condition.value
    is_number = _parse_value(value).number is not None and not re.search(_CENSORED, value)
    return condition.operator in _INEQUALITIES and (is_number or dates.is_iso_date(value))


def evaluate_inequality(source: Source, column: str, condition: Condition) -> nw.Expr:
    """Return whether each cell meets `condition`, or null where that can't be determined.

    A censored cell such as <10 has a result only if every number that it allows has the same one.
    """
    comparison = _INEQUALITIES[condition.operator]
    if dates.is_iso_date(condition.value):
        return dates.compare_dates(source, column, comparison, condition.value)
    threshold = _parse_value(condition.value).number
    is_unitless = nw.lit("%" not in condition.value)
    if source.frame.collect_schema()[column].is_numeric():
        return nw.when(is_unitless).then(comparison(parse_numbers(source, column), threshold))

    # Nearly all cells are simple numbers, which skip the slower patterns.
    text, decimal_mark = cells.to_raw_text(nw.col(column)), _infer_decimal_mark(source, column)
    is_simple = text.str.contains(_SIMPLE_NUMBER_BY_DECIMAL_MARK[decimal_mark]) & is_unitless
    simple_result = comparison(nw.when(is_simple).then(text).cast(nw.Float64), threshold)

    other_text = nw.when(~is_simple).then(text).str.strip_chars(cells.WHITESPACE)
    number = cells.parse_measurement(other_text, decimal_mark)
    is_censored = other_text.str.contains(_CENSORED)
    # The result at the unbounded end of a censored cell's range.
    limit_result = other_text.str.contains("^[>≥]" if condition.operator[0] == ">" else "^[<≤]")
    is_determined = (comparison(number, threshold) == limit_result) | (
        (number == threshold) & other_text.str.contains("^[<>][^=]")
    )
    is_known = _has_same_unit(other_text, condition.value) & (~is_censored | is_determined)
    other_result = nw.when(is_censored).then(limit_result).otherwise(comparison(number, threshold))
    return nw.coalesce(simple_result, nw.when(is_known).then(other_result))


def parse_numbers(source: Source, column: str) -> nw.Expr:
    """Return the measurements in `column` as floats, with null where a cell holds no number."""
    cell, dtype = nw.col(column), source.frame.collect_schema()[column]
    if dtype == nw.Float32:  # cast directly to Float64, its 0.1 would exceed 0.1
        cell = cell.cast(nw.String)
    if dtype.is_numeric():
        return cell.cast(nw.Float64).fill_nan(None)
    return cells.parse_measurement(cells.to_trimmed_text(cell), _infer_decimal_mark(source, column))


def _find_variants(value: str, matches: set[str]) -> set[str]:
    """Return those of the trimmed `matches` of `value` that are visibly different, similar labels.

    Because numbers match by value, so do 3.1 and 3.10, which differ as version numbers. They count
    as similar, while "5." and "5" count as identical.
    """
    is_boolean = value.lower() in cells.TRUE_VALUES + cells.FALSE_VALUES
    if is_boolean or value not in matches or len(matches) == 1:
        return set()
    texts = pl.Series("text", [value, *matches])
    labels = normalise_labels(texts.to_frame(), ["text"])["text"].str.strip_suffix(".")
    keys = compute_similarity_keys(labels.str.replace(r"(\.[0-9]*[1-9])0+$", "$1"))
    return set(texts.filter((keys == keys[0]) & (labels != labels[0])))


def _list_equivalent_texts(value: str) -> set[str]:
    """Return the results of `normalise_for_matching` that mean `value`."""
    text = _parse_value(value).normalised_text
    texts = {text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))}
    return texts.union(*(synonyms for synonyms in _SYNONYMS if text in synonyms))


def _infer_decimal_mark(source: Source, column: str) -> str:
    """Return the mark that most of the first cells use where it can't separate thousands."""
    query = source.frame.head(_DECIMAL_MARK_SAMPLE_SIZE).select(
        cells.to_trimmed_text(nw.col(column))
    )
    texts = source.collect(query)[column]
    point_count, comma_count = (
        texts.str.contains(rf"[0-9][{mark}]([0-9]{{1,2}}|[0-9]{{4,}})\b|\b0[{mark}][0-9]").sum()
        for mark in ".,"
    )
    if point_count == comma_count:
        return source.decimal_marks[-1]
    return "," if comma_count > point_count else "."


def _has_same_unit(trimmed: nw.Expr, value: str) -> nw.Expr:
    """Return whether both are percentages or neither is, since 45% could mean 45 or 0.45."""
    return trimmed.str.ends_with("%") == value.endswith("%")


class _ParsedValue(NamedTuple):
    """An option's value, parsed by the same rules as a cell."""

    normalised_text: str
    number: float | None


@lru_cache(maxsize=MAX_MATCHED_VALUES)
def _parse_value(value: str) -> _ParsedValue:
    cell, frame = nw.col("value"), nw.from_dict({"value": [value]}, backend="polars")
    parsed = frame.select(
        cells.normalise_for_matching(cell), number=cells.parse_measurement(cell, ".")
    )
    return _ParsedValue(*parsed.row(0))
