"""Alignment of pandas Series that are passed as separate columns."""

import sys
from typing import Any

from kofn.core.errors import InputError


def align_by_index(columns: list[Any]) -> list[Any]:
    """Return `columns`, with each pandas Series reordered to the index of the first Series.

    Raises `InputError` if an index that differs from the first has other or repeated values.
    """
    series_type = getattr(sys.modules.get("pandas"), "Series", ())  # pandas is never imported
    index: Any = next((column.index for column in columns if isinstance(column, series_type)), None)

    def align_column(column: Any) -> Any:
        if not isinstance(column, series_type) or column.index.equals(index):
            return column
        has_same_labels = len(column) == len(index) and column.index.isin(index).all()
        if not (column.index.is_unique and has_same_labels):
            raise InputError(
                "index-mismatch",
                "pandas Series are paired by their index, but these have different or repeated "
                "index values. Give them one index, or pair them by position with .to_numpy().",
            )
        return column.reindex(index)

    return [align_column(column) for column in columns]
