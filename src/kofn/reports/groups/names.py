"""The names of groups in tables, figures and sentences."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kofn.aggregation.counts import Counts, select_naming_labels
from kofn.core.text import join_with_and
from kofn.numerics.arrays import Ints
from kofn.rendering.excerpt import MAX_DOCUMENT_ROWS
from kofn.rendering.text import isolate_direction, shorten_names

_MAX_LIST_LENGTH = 500  # characters of names, which still leave the figure near the top of a page
_EXAMPLE_COUNT = 3  # names that are kept from a longer list


class GroupNames:
    """The groups' names for sentences, by index. A bare number gains its column's name: "lot 7"."""

    def __init__(self, counts: Counts) -> None:
        self._columns = select_name_columns(counts)
        groups = range(min(len(counts), MAX_DOCUMENT_ROWS))
        self._short_names = shorten_names(map(self._format_full_name, groups))

    def __getitem__(self, group: int) -> str:
        if group < len(self._short_names):
            return self._short_names[group]
        return self._format_full_name(group)

    def format_list(self, groups: Ints, max_count: int) -> str:
        """List the names at the indices `groups` or, past `max_count`, as "A, B, C and 70 more".

        Names that contain commas are separated by semicolons.
        """
        items = [self[group] for group in groups[:max_count]]
        if len(groups) > max_count or sum(map(len, items)) > _MAX_LIST_LENGTH:
            items = items[:_EXAMPLE_COUNT]
        has_commas = any("," in name for name in items)
        if len(items) < len(groups):
            items.append(f"{len(groups) - len(items):,} more")
        return "; ".join(items) if has_commas else join_with_and(items)

    def _format_full_name(self, group: int) -> str:
        name = ", ".join(format_label(column[group]) for column in self._columns.values())
        return f"{next(iter(self._columns))} {name}" if name.isdigit() else name


def select_name_columns(counts: Counts) -> dict[str, NDArray[Any]]:
    """Return the label columns that identify a group. Others are omitted, as they may be private.

    If no labels distinguish the groups, a column of numbers from 1 is added.
    """
    naming_labels = select_naming_labels(counts)
    columns = {
        name: _convert_dates(column)
        for name, column in counts.labels.items()
        if any(column is labels for labels in naming_labels)
    }
    if counts.key_columns:
        return columns
    text_columns = (map(str, labels[:MAX_DOCUMENT_ROWS]) for labels in naming_labels)
    names = list(zip(*text_columns, strict=True))
    if names and len(set(names)) == len(names):
        return columns
    first_column = dict(list(columns.items())[:1])
    return first_column | {"#" if first_column else "group": np.arange(1, len(counts) + 1)}


def format_label(label: object, _row: object = None) -> str:
    """Format one label, making None and "" visible. It also serves as a column format."""
    if label is None:
        return "-"
    return isolate_direction(str(label)) or "(blank)"


def _convert_dates(column: NDArray[Any]) -> NDArray[Any]:
    """Convert a `datetime64` column to Python datetimes, or dates if none has a time of day."""
    if column.dtype.kind != "M":
        return column
    days = column.astype("M8[D]")
    has_times = (column > days).any()
    return (column.astype("M8[us]") if has_times else days).astype(object)
