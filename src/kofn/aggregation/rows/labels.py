"""Normalisation and comparison of the labels that identify groups."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from numpy.typing import NDArray

from kofn.core.diagnostics import Fix
from kofn.readers.cells import WHITESPACE
from kofn.readers.source import ROW

SIMILAR_LABEL_FIXES = (
    Fix("Treat them as spellings of one label", "tally", {"alike": "merge"}),
    Fix("Treat them as different labels", "tally", {"alike": "keep"}),
)

_TEXT_TYPES = pl.String, pl.Categorical, pl.Enum, pl.Null


def normalise_labels(frame: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Remove the invisible differences between labels in `columns`.

    Text is trimmed and converted to NFC, no-break spaces become spaces, and null becomes "".
    In float columns, NaN becomes null.
    """
    schema = frame.schema
    floats = pl.col([name for name in columns if schema[name].is_float()])
    texts = pl.col([name for name in columns if isinstance(schema[name], _TEXT_TYPES)])
    frame = frame.with_columns(
        floats.fill_nan(None), texts.cast(pl.String).fill_null("").str.strip_chars(WHITESPACE)
    )
    has_non_ascii = frame.select((texts.str.len_bytes() > texts.str.len_chars()).any())
    non_ascii_texts = pl.col([flag.name for flag in has_non_ascii if flag.item()])
    return frame.with_columns(
        non_ascii_texts.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)
    )


def is_blank_label(labels: pl.Series) -> pl.Series:
    """Return which of the normalised `labels` are missing."""
    return labels == "" if labels.dtype == pl.String else labels.is_null()


def compute_similarity_keys(labels: pl.Series) -> pl.Series:
    """Return keys that are equal for labels that differ only in case, width or full stops.

    This is the one definition of the similar labels that `alike` decides on. A decimal point is
    not a full stop.

    >>> compute_similarity_keys(pl.Series(["St. Mary", "st mary", "1.5"])).to_list()
    ['st mary', 'st mary', '1.5']
    """
    return labels.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\.(\D|$)", "$1")


def find_similar_labels(sums: pl.DataFrame, column: str) -> list[list[str]]:
    """Return the sets of similar labels in the normalised `column`, most frequent first."""
    if sums.schema[column] != pl.String:
        return []
    labels = sums[column].unique()
    keys = compute_similarity_keys(labels)
    if not keys.is_duplicated().any():
        return []
    similar = pl.DataFrame({column: labels, "key": keys}).filter(keys.is_duplicated())
    frequencies = sums.group_by(column).agg(pl.sum("rows"), pl.min(ROW)).join(similar, on=column)
    ranked = frequencies.sort(-pl.col("rows"), ROW, column)
    return ranked.group_by("key", maintain_order=True).agg(column)[column].to_list()


def to_label_arrays(groups: pl.DataFrame, names: Mapping[str, str]) -> dict[str, NDArray[Any]]:
    """Convert columns of `groups` to arrays, keyed by the user's names.

    Args:
        groups: A table with internal column names.
        names: The user's name for each column to convert. A repeated one gains "_2", "_3", ...
    """
    arrays: dict[str, NDArray[Any]] = {}
    for column, name in names.items():
        unique_name, occurrence = name, 1
        while unique_name in arrays:
            occurrence += 1
            unique_name = f"{name}_{occurrence}"
        arrays[unique_name] = _to_array(groups[column])
    return arrays


def _to_array(labels: pl.Series) -> NDArray[Any]:
    """Convert `labels` losslessly: nullable integers and zoned times become Python objects."""
    dtype = labels.dtype
    if isinstance(dtype, pl.Datetime) and (labels.dt.nanosecond() % 1000 == 0).all():
        labels = labels.dt.cast_time_unit("us")  # NumPy returns nanosecond times as integers
    has_time_zone = isinstance(dtype, pl.Datetime) and dtype.time_zone
    if has_time_zone or (dtype.is_integer() and (labels.has_nulls() or dtype == pl.Int128)):
        return pl.Series(labels.to_list(), dtype=pl.Object).to_numpy()
    return labels.to_numpy()
