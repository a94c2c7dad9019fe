"""`Table`: the result type for rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy import pandas as pd
lazy import polars as pl

from kofn.core.column_formats import ColumnFormat
from kofn.core.diagnostics import Diagnostic
from kofn.core.errors import InputError
from kofn.core.frozen import set_fields
from kofn.core.messages import quote_value, suggest_closest
from kofn.core.provenance import Provenance
from kofn.core.result import Excerpt, Result
from kofn.core.table_export import encode_json_chunks, to_polars_series, to_python_values

DEFAULT_EXCERPT_ROWS = 30  # about one screen


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Table(Result):
    """Immutable named columns of equal length. Arrays are shared, not copied.

    Args:
        columns: The values by column name, kept at full precision.
        formats: How columns are rounded for display.
        weight_column: A column of probabilities. If given, an excerpt of a long table shows the
            most probable rows instead of the first and last.
        diagnostics: Notes that belong to the table.
        files: The input files, which `save` never replaces.

    >>> from kofn.core.column_formats import make_rate_formats
    >>> table = Table(
    ...     {"lot": ["A", "B"], "n": [10, 4000], "mean": [2 / 3, 0.74988], "sd": [0.13, 0.0068]},
    ...     formats=make_rate_formats("mean", "sd"),
    ... )
    >>> table
    lot      n    mean      sd
    A       10   0.667   0.130
    B    4,000  0.7499  0.0068
    >>> table["n"].tolist()
    [10, 4000]
    """

    _columns: frozendict[str, NDArray[Any]]
    _formats: frozendict[str, ColumnFormat]
    _weight_column: str | None

    def __init__(
        self,
        columns: Mapping[str, ArrayLike],
        *,
        formats: Mapping[str, ColumnFormat] = frozendict(),
        weight_column: str | None = None,
        diagnostics: Iterable[Diagnostic] = (),
        files: Iterable[Path] = (),
    ) -> None:
        set_fields(
            self,
            _columns=_freeze_columns(columns),
            _formats=frozendict(formats),
            _weight_column=weight_column,
            _provenance=Provenance(tuple(dict.fromkeys(files)), tuple(dict.fromkeys(diagnostics))),
        )
        shapes = {name: values.shape for name, values in self._columns.items()}
        if set(shapes.values()) - {(len(self),)}:
            raise InputError(
                "shape-mismatch",
                f"Columns must be flat and of equal length, but have the shapes {shapes}.",
            )

    @property
    def columns(self) -> tuple[str, ...]:
        """The column names, in order."""
        return tuple(self._columns)

    def __len__(self) -> int:
        return next((values.size for values in self._columns.values()), 0)

    def __iter__(self) -> Iterator[str]:
        """Iterate over the column names, as a dataframe does."""
        return iter(self._columns)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if not isinstance(name, str) or name not in self._columns:
            raise InputError(
                "unknown-column",
                f"There is no column {quote_value(name)}.{suggest_closest(str(name), self)} "
                f"The columns are {', '.join(map(quote_value, self))}.",
                column=str(name),
            )
        return self._columns[name]

    def to_dicts(self) -> list[dict[str, Any]]:
        """Return a dictionary of plain Python values for each row.

        >>> Table({"k": [7], "mean": [0.5]}).to_dicts()
        [{'k': 7, 'mean': 0.5}]
        """
        return self._get_rows(slice(None))

    def to_polars(self) -> pl.DataFrame:
        """Convert to a Polars dataframe. Labels of a type that Polars lacks become text."""
        return pl.DataFrame({name: to_polars_series(self[name]) for name in self})

    def to_pandas(self) -> pd.DataFrame:
        """Convert to a pandas dataframe. This needs pandas, which kofn doesn't install."""
        return pd.DataFrame(dict(self._columns))

    def to_json(self) -> str:
        """Encode as an array of row objects. NaN is null, and infinity the largest float.

        >>> print(Table({"k": [7], "mode": [float("nan")]}).to_json(), end="")
        [
        {"k":7,"mode":null}
        ]
        """
        return b"".join(encode_json_chunks(self.to_polars())).decode()

    def excerpt(self, rows: int = DEFAULT_EXCERPT_ROWS) -> Excerpt:
        """Return at most `rows` rows as the rounded text that is displayed."""
        return self._build_excerpt(rows)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"_columns": _freeze_columns(state["_columns"])})

    @staticmethod
    def _from_rows(rows: Sequence[Mapping[str, Any]], **options: Any) -> Table:
        """Create a table from one or more rows with the same keys. `options` go to `Table`."""
        return Table({name: [row[name] for row in rows] for name in rows[0]}, **options)

    def _get_rows(self, indices: slice | NDArray[np.intp]) -> list[dict[str, Any]]:
        """Return the rows at `indices` as dictionaries of plain Python values."""
        columns = [to_python_values(values[indices]) for values in self._columns.values()]
        return [dict(zip(self, row, strict=True)) for row in zip(*columns, strict=True)]


def _freeze_columns(columns: Mapping[str, ArrayLike]) -> frozendict[str, NDArray[Any]]:
    return frozendict((name, _make_read_only_view(values)) for name, values in columns.items())


def _make_read_only_view(values: ArrayLike) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype.kind == "U":  # fixed-width text costs its longest value on every row
        array = np.asarray(values, dtype=object)
    view = array.view()
    view.flags.writeable = False
    return view
