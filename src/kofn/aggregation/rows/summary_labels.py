"""Patterns for the labels of summary rows: totals, means and other statistics."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from kofn.readers.cells import WHITESPACE

_TOTAL_WORDS = (
    "((sub|grand)[ -]?)?(totals?|totale|totaal|totalt|gesamt|gesamtergebnis|insgesamt|summe)"
)
_HINT_WORDS = f"{_TOTAL_WORDS}|tot|sum|summary|all|any|both|persons|overall|combined|pooled"
_MEAN_WORDS = "mean|average|avg|mittelwert|moyenne|promedio"

TOTAL = rf"(?i)^[\s*]*({_TOTAL_WORDS}|sum|overall)[\s*:.]*(\(.*\)|(of|for|all) .*)?$"
"""A whole label that means a total, such as "Grand total:" but not "Total knee"."""

SUBTOTAL = rf"(?i)\s{_TOTAL_WORDS}$"
"""A label like "North Total", which Excel writes even under a single row."""

TOTAL_HINT = f"(?i)(^|[^a-z])({_HINT_WORDS})($|[^a-z])|合計|合计|总计|итого"
"""A label with a word that may mean a total, such as "All lots" or "All Saints"."""

MEAN = f"(?i)(^|[^a-z])({_MEAN_WORDS})($|[^a-z])"
"""A label with a word that may mean an average."""

STATISTIC = r"(?i)^(s\.?[de]\.?m?|std?\.? ?(dev|err)?|median|min|max|var|cv|(?-i:n)|%)\W*$"
"""A label such as SD or Median, which accompanies a mean."""

UNAMBIGUOUS_SUMMARY = f"{TOTAL}|^mean$"
"""A label that has no likely meaning but a total or a mean."""

ANY_SUMMARY = f"{TOTAL_HINT}|{MEAN}|{STATISTIC}"
"""A label that any pattern above matches."""


def matches_pattern(label: str, pattern: str) -> bool:
    """Return whether `label` matches `pattern`, whose inline flags Python's `re` rejects."""
    return bool(pl.Series([label]).str.contains(pattern).item())


def find_summary_label(row: Mapping[str, Any], columns: Iterable[str]) -> tuple[str, str] | None:
    """Return the first of `columns` whose cell matches `ANY_SUMMARY`, and the trimmed cell."""
    for column in columns:
        if isinstance(cell := row.get(column), str):
            label = cell.strip(WHITESPACE)
            if matches_pattern(label, ANY_SUMMARY):
                return column, label
    return None
