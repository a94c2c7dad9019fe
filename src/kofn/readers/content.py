"""A file's bytes, held in memory or on disk so that they can be read many times."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

type Content = bytes | Path

MAX_BYTES_IN_MEMORY = 16 * 2**20
"""Intermediate content, such as decompressed data, goes to a temporary file above this size."""

BLOCK_BYTES = 2**18
"""Bytes in a block of text: enough to amortise Python's overhead, yet within the CPU cache."""


class TemporaryStorage(ExitStack):
    """A context manager that owns temporary files and open streams until it exits."""

    def store_chunks(self, chunks: Iterable[bytes]) -> Content:
        """Concatenate `chunks`, in memory up to `MAX_BYTES_IN_MEMORY` and otherwise on disk."""
        chunks, buffer = iter(chunks), bytearray()
        for chunk in chunks:
            buffer += chunk
            if len(buffer) > MAX_BYTES_IN_MEMORY:
                path = self.make_path()
                with path.open("wb") as file:
                    file.write(buffer)
                    file.writelines(chunks)
                return path
        return bytes(buffer)

    def make_path(self) -> Path:
        """Return an unused path in a new temporary directory."""
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="kofn-")), "data")


def open_content(content: Content) -> IO[bytes]:
    """Open a binary stream at the start of `content`."""
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def read_prefix(content: Content, byte_count: int) -> bytes:
    """Return the first `byte_count` bytes of `content`."""
    with open_content(content) as stream:
        return stream.read(byte_count)


def get_byte_count(content: Content) -> int:
    """Return the size of `content`, without reading it."""
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def iterate_blocks(content: Content, offset: int = 0) -> Iterator[bytes]:
    """Yield `content` from byte `offset` on, in blocks of `BLOCK_BYTES` extended to a line end."""
    with open_content(content) as stream:
        stream.seek(offset)
        while block := stream.read(BLOCK_BYTES):
            yield block + stream.readline()


def iterate_chunks(stream: IO[Any] | io.BufferedIOBase) -> Iterator[bytes]:
    """Yield the rest of `stream` in chunks of `BLOCK_BYTES`. Text is encoded as UTF-8."""
    while chunk := stream.read(BLOCK_BYTES):
        yield chunk.encode() if isinstance(chunk, str) else chunk
