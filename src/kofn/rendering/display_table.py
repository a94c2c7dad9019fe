"""Tables with display columns, and the selection and rounding of the rows that are shown."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from kofn.core.column_formats import ColumnFormat
from kofn.core.frozen import set_fields
from kofn.core.table import DEFAULT_EXCERPT_ROWS, Table
from kofn.rendering.cells import format_cell
from kofn.rendering.columns import Column, resolve_text
from kofn.rendering.excerpt import ColumnHeader, Excerpt
from kofn.rendering.units import PROPORTIONS, Units

_MAX_UNWEIGHTED_ROWS = 101  # so that a grid in steps of 0.01 is shown whole
_MIN_VISIBLE_WEIGHT = 5e-5  # a lighter row is left out of a long excerpt


@dataclass(frozen=True, eq=False, repr=False, init=False)
class DisplayTable(Table):
    """`table`, displayed as `display_columns`. Data files still get all its own columns.

    `formats` are added to the table's, and replace those with the same name.
    """

    _display_columns: tuple[Column, ...]

    def __init__(
        self,
        table: Table,
        *display_columns: Column,
        formats: Mapping[str, ColumnFormat] = frozendict(),
    ) -> None:
        super().__init__(
            table._columns,
            formats={**table._formats, **formats},
            weight_column=table._weight_column,
            diagnostics=table.diagnostics,
            files=table._provenance.files,
        )
        set_fields(self, _display_columns=display_columns)


def build_excerpt(
    table: Table, max_rows: int = DEFAULT_EXCERPT_ROWS, units: Units = PROPORTIONS
) -> Excerpt:
    """Select at most `max_rows` rows of `table`, and round them for display in `units`."""
    indices = _select_row_indices(table, max_rows)
    rows = table._get_rows(indices)
    columns = table._display_columns if isinstance(table, DisplayTable) else ()
    columns = columns or tuple(Column(name, name, missing=None) for name in table)
    return Excerpt(
        headers=[
            ColumnHeader(
                column.format_header(units),
                is_text=any(_is_text(row[name]) for row in rows for name in column.sources),
                description=resolve_text(column.description, units),
                optional=column.optional,
            )
            for column in columns
        ],
        rows=[
            [column.format_cell(row, table._formats, units) for column in columns] for row in rows
        ],
        total_row_count=len(table),
        weight=float(table[table._weight_column][indices].sum()) if table._weight_column else None,
    )


def format_row(table: Table, index: int) -> dict[str, str]:
    """Return the row at `index`, with each value rounded by its column's format."""
    (row,) = table._get_rows(slice(index, index + 1))
    return {name: format_cell(name, row, table._formats) for name in table}


def _select_row_indices(table: Table, max_rows: int) -> NDArray[np.intp]:
    """Select the heaviest rows of a long weighted table, and otherwise the first and last."""
    if table._weight_column and len(table) > min(max_rows, _MAX_UNWEIGHTED_ROWS):
        weights = table[table._weight_column]
        heaviest: NDArray[np.intp] = np.argsort(-weights, kind="stable")[:max_rows]
        max_weight: float = weights.max()
        min_weight = min(_MIN_VISIBLE_WEIGHT, max_weight / 100)
        is_visible: NDArray[np.bool_] = weights[heaviest] >= min_weight
        visible: NDArray[np.intp] = heaviest[is_visible]
        return np.sort(visible)
    row_count = min(len(table), max_rows)
    tail_count = row_count // 2
    indices: NDArray[np.intp] = np.r_[
        : row_count - tail_count, len(table) - tail_count : len(table)
    ]
    return indices


def _is_text(value: object) -> bool:
    return not isinstance(value, int | float | Decimal | None)
