"""The reader of paths and streams. It picks the format by the first bytes, not by the name."""

import copy
import inspect
import os
import sys
import zlib
from pathlib import Path
from typing import IO, Any

import polars as pl

from kofn.core.diagnostics import Fix
from kofn.core.errors import InputError
from kofn.core.messages import Option, get_error_summary, quote_value, suggest_closest
from kofn.core.provenance import STANDARD_INPUT
from kofn.readers.compression import ZIP_SIGNATURE, decompress_content
from kofn.readers.content import BLOCK_BYTES, Content, TemporaryStorage, iterate_chunks, read_prefix
from kofn.readers.delimited import read_delimited
from kofn.readers.encoding import convert_to_utf8
from kofn.readers.frames import read_frame
from kofn.readers.json_records import is_json, read_records
from kofn.readers.options import TableRequest
from kofn.readers.source import Source
lazy from kofn.readers.workbooks.tables import read_workbook

type File = str | os.PathLike[str] | IO[Any]

_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_PARQUET_SIGNATURE = b"PAR1"


def is_file(data: object) -> bool:
    """Return whether `data` is a path or a stream. A dataframe may have a column named `read`."""
    return isinstance(data, str | os.PathLike) or inspect.isroutine(getattr(data, "read", None))


def get_source_paths(data: object) -> tuple[Path, ...]:
    """Return the absolute path of each path or named stream in `data`, which may be a list.

    "-" gives `STANDARD_INPUT`. Other items, such as dataframes, are omitted.
    """
    if isinstance(data, list | tuple):
        return tuple(path for item in data for path in get_source_paths(item))
    if isinstance(data, str) and data == "-":
        return (STANDARD_INPUT,)
    if isinstance(data, str | os.PathLike):
        return (_to_absolute_path(data),)
    name = getattr(data, "name", None) if is_file(data) else None
    return (Path(name).absolute(),) if isinstance(name, str | Path) else ()


def read_file(file: File, request: TableRequest, storage: TemporaryStorage) -> dict[str, Source]:
    """Read a workbook's tables, keyed by sheet name, or another file's one table, keyed by ""."""
    content = _load_content(file, storage)
    signature = read_prefix(content, 4)
    if signature in (ZIP_SIGNATURE, _XLS_SIGNATURE):
        return read_workbook(content, request, storage)
    check_no_sheet_is_named(request)
    if signature == _PARQUET_SIGNATURE:
        return {"": read_frame(pl.scan_parquet(content, glob=False), request)}
    text, encoding_notes = convert_to_utf8(content, request.encoding, storage)
    try:
        source = (read_records if is_json(text) else read_delimited)(text, request, storage)
    except InputError as error:  # a wrong guess of the encoding may be the cause
        raise InputError.from_diagnostics([*error.diagnostics, *encoding_notes]) from None
    return {"": copy.replace(source, diagnostics=(*encoding_notes, *source.diagnostics))}


def check_no_sheet_is_named(request: TableRequest) -> None:
    """Raise `InputError` if `request.sheet` is set, for data that is not a workbook."""
    if request.sheet:
        raise InputError(
            "inapplicable-option",
            t"{Option('sheet')} applies only to Excel and ODS workbooks, and this is not one.",
            fixes=[Fix("Read its one table", "tally", {"sheet": None})],
        )


def _to_absolute_path(file: str | os.PathLike[str]) -> Path:
    """Expand ~ as a shell does: only for a known user, so that ~lots.csv is a file name."""
    return Path(os.path.expanduser(os.fsdecode(file))).absolute()  # noqa: PTH111


def _load_content(file: File, storage: TemporaryStorage) -> Content:
    """Return the decompressed content of a path, a stream or "-" for standard input.

    Errors in opening or reading it become `InputError`.
    """
    try:
        if isinstance(file, str | os.PathLike) and file != "-":
            content = _load_path(file, storage)
        elif file == "-" and sys.stdin is None:
            message = "Standard input is closed. Pipe the data in, or name a file."
            raise InputError("unreadable-file", message)
        else:
            stream = getattr(sys.stdin, "buffer", sys.stdin) if isinstance(file, str) else file
            content = storage.store_chunks(iterate_chunks(stream))
        return decompress_content(content, storage)
    except UnicodeError:
        raise InputError(
            "undecodable-text",
            'The stream is not in the encoding that it was opened with. Open it with mode "rb".',
        ) from None
    except InputError:
        raise
    except (OSError, ValueError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or get_error_summary(error)
        name = quote_value(getattr(file, "name", file))
        raise InputError("unreadable-file", f"Can't read {name}: {reason}.") from None


def _load_path(file: str | os.PathLike[str], storage: TemporaryStorage) -> Content:
    """Return the content of a small file or a pipe, or the absolute path of a large file.

    A pipe's content may be stored in a temporary file. Raises `InputError` if `file` is missing or
    is a directory.
    """
    path, name = _to_absolute_path(file), os.fsdecode(file)
    if path.is_dir():
        message = f"{name!r} is a directory. Give the path of each file."
        raise InputError("unreadable-file", message, values=[name])
    # `Path.exists` is false on any error, such as an over-long name, which would hide the cause.
    try:
        stream = path.open("rb")
    except FileNotFoundError:
        sibling_names = [sibling.name for sibling in path.parent.glob("*")]
        hint = suggest_closest(path.name, sibling_names) or " Check the path."
        message = f"There is no file {name!r}.{hint}"
        raise InputError("file-not-found", message, values=[name]) from None
    with stream:
        is_small = path.stat().st_size <= BLOCK_BYTES  # true of a pipe, which can be read only once
        return storage.store_chunks(iterate_chunks(stream)) if is_small else path
