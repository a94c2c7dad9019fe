"""Streaming of the first rows of an .xlsx file.

openpyxl and calamine load all of a workbook's strings before they give a row.
"""

import posixpath
from collections.abc import Iterator
from itertools import islice
from xml.etree import ElementTree
from zipfile import ZipFile


class WorkbookPreview:
    """The sheets of an open workbook. A malformed one raises whatever its parser does.

    Attributes:
        sheet_names: The names of all sheets, hidden ones included, in order.
    """

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        target_by_id = {
            relationship.attrib["Id"]: relationship.attrib["Target"]
            for relationship in self._iterate_elements("_rels/workbook.xml.rels", "Relationship")
        }
        self._part_by_sheet_name = {
            sheet.attrib["name"]: target_by_id[value]
            for sheet in self._iterate_elements("workbook.xml", "sheet")
            for attribute, value in sheet.items()
            if attribute.endswith("}id")
        }
        self.sheet_names = list(self._part_by_sheet_name)
        self._strings: list[str] = []
        self._unread_strings = map(_join_text, self._iterate_elements("sharedStrings.xml", "si"))

    def iterate_rows(self, sheet_name: str) -> Iterator[list[str]]:
        """Yield the texts of the filled cells of each row that has any."""
        for row in self._iterate_elements(self._part_by_sheet_name[sheet_name], "row"):
            if texts := [text for cell in row if (text := self._read_cell(cell))]:
                yield texts

    def _read_cell(self, cell: ElementTree.Element) -> str:
        value = cell.findtext("{*}v")
        if value is None or cell.get("t") != "s":
            return value or _join_text(cell)
        missing_count = max(int(value) + 1 - len(self._strings), 0)
        self._strings += islice(self._unread_strings, missing_count)
        return self._strings[int(value)]

    def _iterate_elements(self, part: str, tag: str) -> Iterator[ElementTree.Element]:
        """Yield each element named `tag` in `part`, a path that is absolute or relative to xl/."""
        with self._archive.open(posixpath.join("/xl", part).lstrip("/")) as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag.rpartition("}")[2] == tag:
                    yield element
                    element.clear()


def _join_text(element: ElementTree.Element) -> str:
    return "".join(run.text or "" for run in element.iterfind(".//{*}t"))
