"""Access to the XML members of a zipped workbook."""

import zipfile
from typing import IO

import polars as pl

from kofn.core.limits import check_work
from kofn.readers.content import BLOCK_BYTES

CONTENT_MEMBER = "content.xml"  # identifies ODS
WORKBOOK_MEMBER = "xl/workbook.xml"  # identifies xlsx

CALAMINE_SECONDS_PER_BYTE = 2.5e-8
"""calamine's read time per byte of XML.

The cost is estimated from bytes, since counting a sheet's cells is as slow as reading them.
"""

_OVERLAP_BYTES = 4096  # shared by consecutive blocks in `has_match`; longer than any match


class Archive:
    """A zip file whose member names, as in Excel, are case-insensitive."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._zip_file = zipfile.ZipFile(stream)
        self._members = {member.filename.lower(): member for member in self._zip_file.infolist()}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._members

    def open_member(self, name: str) -> IO[bytes]:
        """Open a stream of the decompressed bytes of the member `name`."""
        return self._zip_file.open(self._members[name.lower()])

    def get_size(self, name: str) -> int:
        """Return the decompressed size of the member `name`, in bytes."""
        return self._members[name.lower()].file_size

    def has_match(self, name: str, pattern: str) -> bool:
        """Return whether the member `name` exists and has a match of the Rust regex `pattern`.

        This is much faster than parsing the XML, so callers use it to decide whether to parse.
        """
        if name not in self:
            return False
        with self.open_member(name) as stream:
            overlap = b""
            while block := stream.read(BLOCK_BYTES):
                text = (overlap + block).decode(errors="ignore")
                if pl.Series([text]).str.contains(pattern).item():
                    return True
                overlap = block[-_OVERLAP_BYTES:]
        return False

    def check_read_time(self, name: str) -> None:
        """Raise `InputError` if calamine's estimated time for member `name` exceeds the budget."""
        check_work(
            "Reading a sheet",
            self.get_size(name),
            "bytes of XML",
            unit_cost=CALAMINE_SECONDS_PER_BYTE,
            advice="Save it as CSV, which may be of any size.",
        )
