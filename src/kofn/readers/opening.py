"""The entry point of the readers: any supported data in, one `Source` out."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from kofn.core.errors import InputError, prefix_errors
from kofn.core.messages import get_error_summary, quote_value, quote_values
from kofn.readers.content import TemporaryStorage
from kofn.readers.duplicate_files import find_identical_files
from kofn.readers.files import check_no_sheet_is_named, get_source_paths, is_file, read_file
from kofn.readers.fork_safety import check_polars_is_usable
from kofn.readers.frames import read_frame
from kofn.readers.header import require_columns
from kofn.readers.options import TableRequest
from kofn.readers.source import Source
from kofn.readers.stacking import Part, describe_origin, stack_parts


@contextmanager
def open_source(data: Any, request: TableRequest) -> Iterator[Source]:
    """Yield the table in `data`: a file, a dataframe or a list of those, which are stacked.

    The source may refer to temporary files, so it can be queried only within the block.
    """
    check_polars_is_usable()
    items = data if isinstance(data, list | tuple) else [data]
    if not items:
        message = "data is an empty list. Give at least one file or dataframe."
        raise InputError("empty-table", message)
    with TemporaryStorage() as storage, _translate_read_errors():
        parts: list[Part] = []
        names = _make_item_names(items)
        for item, name in zip(items, names, strict=True):
            prefix = f"In {describe_origin(name, '')}: " if len(items) > 1 else ""
            item_request = request.copy_without_rename_fixes() if parts else request
            with prefix_errors(prefix), _translate_read_errors():
                tables = _read_item(item, item_request, storage)
            parts += [Part(name, sheet, source) for sheet, source in tables.items()]
        _check_files_differ(items, names, parts)
        yield stack_parts(parts, request)


def _read_item(item: Any, request: TableRequest, storage: TemporaryStorage) -> dict[str, Source]:
    """Read the tables of one file or dataframe, keyed by sheet name, and check their columns."""
    if not is_file(item):
        check_no_sheet_is_named(request)
        return {"": read_frame(item, request)}
    tables = read_file(item, request, storage)
    # `read_workbook` checks each sheet itself, so that its errors can name the sheet.
    if "" in tables:
        require_columns(tables[""].names, request)
    return tables


@contextmanager
def _translate_read_errors() -> Iterator[None]:
    """Convert the errors of Polars and of the operating system to `InputError`."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(
            "unreadable-file",
            f"The data can't be read: {get_error_summary(error)}. "
            "If it is in a file, check that the file is not truncated.",
        ) from error


def _get_item_paths(items: Sequence[object]) -> dict[int, Path]:
    """Return the path of each item that has one, by the item's index."""
    return {
        index: paths[0]
        for index, item in enumerate(items)
        if is_file(item) and (paths := get_source_paths(item))
    }


def _check_files_differ(
    items: Sequence[object], names: Sequence[str], parts: Sequence[Part]
) -> None:
    """Raise `InputError` if two items are files with the same bytes, unless they have no rows."""
    for indices in find_identical_files(_get_item_paths(items)):
        duplicates = [names[index] for index in indices]
        sources = (part.source for part in parts if part.file == duplicates[0])
        if any(len(source.collect(source.frame.head(1))) for source in sources):
            raise InputError(
                "duplicate-input",
                f"The files {quote_values(duplicates)} have the same bytes, so their rows would "
                "count more than once. Give only one of them.",
                values=duplicates,
            )


def _make_item_names(items: Sequence[object]) -> list[str]:
    """Return a name for each item, or raise `InputError` if two items are the same file.

    A file's name has as few parent directories as make the names distinct. Any other item is named
    by its number from 1, or by "" if it is the only one.
    """
    path_by_index = _get_item_paths(items)
    real_paths = set()
    for path in path_by_index.values():
        if (real_path := os.path.realpath(path)) in real_paths:
            raise InputError(
                "duplicate-input",
                f"{quote_value(path.name)} is given twice, so its rows would count twice.",
                values=[path.name],
            )
        real_paths.add(real_path)
    depth = 1
    while len({path.parts[-depth:] for path in path_by_index.values()}) < len(path_by_index):
        depth += 1
    names = [str(number) for number in range(1, len(items) + 1)] if len(items) > 1 else [""]
    for index, path in path_by_index.items():
        names[index] = "/".join(path.parts[-depth:])
    return names
