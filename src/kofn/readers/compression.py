"""Decompression of gzip and zip files, with a limit on the decompressed size."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath

from kofn.core.errors import InputError
from kofn.core.limits import check_size
from kofn.core.messages import get_error_summary, quote_values
from kofn.readers.content import (
    Content,
    TemporaryStorage,
    get_byte_count,
    iterate_chunks,
    open_content,
    read_prefix,
)

ZIP_SIGNATURE = b"PK\x03\x04"
_GZIP_SIGNATURE = b"\x1f\x8b"

# Tables compress by 3 to 30 times. A file that exceeds both limits is a decompression bomb.
MAX_DECOMPRESSED_BYTES = 250 * 10**6
MAX_COMPRESSION_RATIO = 100

_WORKBOOK_MEMBERS = frozenset({"[Content_Types].xml", "content.xml"})
_TABLE_SUFFIXES = frozenset(
    {".csv", ".tsv", ".tab", ".txt", ".dat", ".json", ".jsonl", ".ndjson", ".parquet"}
    | {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
)
_HIDDEN_PREFIXES = (".", "~$", "__macosx")
_IGNORED_STEMS = ("readme", "license", "licence", "thumbs", "desktop")


def decompress_content(content: Content, storage: TemporaryStorage) -> Content:
    """Return the decompressed table of a gzip or zip file, or else `content` unchanged.

    A workbook stays zipped. Raises `InputError` if the file is corrupt or too large when
    decompressed, or if a zip file doesn't have exactly one table.
    """
    signature, compressed_size = read_prefix(content, 4), get_byte_count(content)
    try:
        with open_content(content) as stream:
            if signature.startswith(_GZIP_SIGNATURE):
                chunks = _iterate_gzip_chunks(gzip.GzipFile(fileobj=stream), compressed_size)
                content = storage.store_chunks(chunks)
            elif signature == ZIP_SIGNATURE:
                archive = zipfile.ZipFile(stream)
                if _WORKBOOK_MEMBERS.isdisjoint(archive.namelist()):
                    member = _find_table_member(archive)
                    _check_decompressed_size(member.file_size, compressed_size)
                    content = storage.store_chunks(iterate_chunks(archive.open(member)))
        if read_prefix(content, 4) == ZIP_SIGNATURE:  # a workbook, which its reader decompresses
            with open_content(content) as stream:
                total_size = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
                _check_decompressed_size(total_size, compressed_size)
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error, RuntimeError) as error:
        kind = "gzip file" if signature.startswith(_GZIP_SIGNATURE) else "zip file or workbook"
        raise InputError(
            "corrupt-file",
            f"The {kind} is corrupt or encrypted ({get_error_summary(error)}). "
            "Copy or save it again, with no password.",
        ) from None
    return content


def _find_table_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    """Return the only member with a table's suffix, or else the only one that isn't ignored.

    Hidden files and those in `_IGNORED_STEMS` are ignored. Raises `InputError` if there is no such
    member, or several.
    """
    paths = {member: PurePosixPath(member.filename.lower()) for member in archive.infolist()}
    files = [
        member
        for member, path in paths.items()
        if not member.is_dir()
        and not any(part.startswith(_HIDDEN_PREFIXES) for part in path.parts)
        and path.stem not in _IGNORED_STEMS
    ]
    tables = [member for member in files if paths[member].suffix in _TABLE_SUFFIXES] or files
    if not tables:
        raise InputError("empty-table", "The zip file holds no table.")
    if len(tables) > 1:
        names = [member.filename for member in tables]
        raise InputError(
            "ambiguous-archive",
            f"The zip file holds {len(names)} tables: {quote_values(names)}. "
            "Extract it, and name each file to be read.",
            values=names,
        )
    return tables[0]


def _iterate_gzip_chunks(stream: gzip.GzipFile, compressed_size: int) -> Iterator[bytes]:
    """Yield decompressed chunks, checking the size as it grows, since gzip doesn't declare it."""
    for chunk in iterate_chunks(stream):
        _check_decompressed_size(stream.tell(), compressed_size)
        yield chunk


def _check_decompressed_size(size: int, compressed_size: int) -> None:
    """Raise `InputError` if `size`, in bytes, exceeds both the absolute and the ratio limit."""
    check_size(
        "The decompressed file",
        size,
        max(MAX_DECOMPRESSED_BYTES, MAX_COMPRESSION_RATIO * compressed_size),
        "bytes or more",
        advice="If you trust the file, decompress it or save it as CSV.",
    )
