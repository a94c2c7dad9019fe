"""`Workbook`: one interface to the readers of each workbook format."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from kofn.core.errors import InputError
from kofn.core.messages import get_error_summary
from kofn.readers.compression import ZIP_SIGNATURE
from kofn.readers.content import Content, TemporaryStorage, open_content, read_prefix
from kofn.readers.workbooks import ods
from kofn.readers.workbooks.archive import CONTENT_MEMBER, WORKBOOK_MEMBER, Archive
from kofn.readers.workbooks.calamine import CalamineReader
from kofn.readers.workbooks.sheet import USED_RANGE_ADVICE, Sheet
lazy from kofn.readers.workbooks.xlsx import XlsxReader


class Workbook:
    """An open workbook, with the names of its `visible_sheets` and `hidden_sheets`."""

    def __init__(self, content: Content, storage: TemporaryStorage) -> None:
        with _translate_library_errors():
            self._reader = _open_reader(content, storage)
        self.visible_sheets = self._reader.visible_sheets
        self.hidden_sheets = self._reader.hidden_sheets

    def read_sheet(self, name: str) -> Sheet:
        """Read the sheet `name`, or raise `InputError` if it is corrupt or too large."""
        with _translate_library_errors():
            return self._reader.read_sheet(name)


def _open_reader(content: Content, storage: TemporaryStorage) -> CalamineReader | ods.OdfdoReader:
    """Return the reader for the format of `content`. Its streams close with `storage`."""

    def open_stream() -> IO[bytes]:
        return storage.enter_context(open_content(content))

    if read_prefix(content, 4) == ZIP_SIGNATURE:
        archive = Archive(open_stream())
        if CONTENT_MEMBER in archive:
            return ods.open_ods(archive, open_stream())
        if WORKBOOK_MEMBER in archive:
            return XlsxReader(archive, open_stream)
    return CalamineReader(open_stream(), loads_merges=True)  # xls or xlsb


@contextmanager
def _translate_library_errors() -> Iterator[None]:
    """Convert to `InputError` the many kinds of exception that a corrupt file causes."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            "corrupt-file",
            f"The file can't be read as a workbook ({get_error_summary(error)}). It may be "
            f"corrupt, encrypted or another kind of document. {USED_RANGE_ADVICE} Otherwise save "
            "the table again, as xlsx or CSV.",
        ) from error
