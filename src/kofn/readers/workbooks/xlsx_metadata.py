"""The metadata of an xlsx file that calamine lacks: number formats, formulas and hidden rows.

It is read from the XML (ECMA-376, part 1, section 18). openpyxl's public API would need two passes
that are each slower than this one, since a cell gives either its formula or its value, and its
streaming mode gives no hidden rows.
"""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import IO
from xml.etree import ElementTree

from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils import column_index_from_string, range_boundaries

from kofn.readers.workbooks.archive import WORKBOOK_MEMBER, Archive
from kofn.readers.workbooks.sheet import MergedRange

type CellIndex = tuple[int, int]
"""A row index and a column index, both from 0."""

STYLES_MEMBER = "xl/styles.xml"
_RELATIONSHIPS_MEMBER = "xl/_rels/workbook.xml.rels"

_DIMENSION_BYTES = 4096  # a sheet declares its range before its cells
_DIMENSION_PATTERN = rb"""[<:]dimension ref=["']([A-Z]{1,3}\d+:[A-Z]{1,3}\d+)["']"""


@dataclass
class SheetMetadata:
    """The result of `scan_sheet`.

    Attributes:
        styled_numbers: For each number in one of the requested styles, its style and stored value.
        formula_cells: The cells that have a formula.
        missing_results: The formula cells that have no saved result.
        error_cells: The cells whose value is an error, such as #N/A.
        hidden_rows: Row indices.
        merged_ranges: The ranges of merged cells.
        cell_count: The number of cells that are not empty.
        area: The number of cells in the range from A1 to the last of those.
    """

    styled_numbers: dict[CellIndex, tuple[str, float]] = field(default_factory=dict)
    formula_cells: list[CellIndex] = field(default_factory=list)
    missing_results: list[CellIndex] = field(default_factory=list)
    error_cells: list[CellIndex] = field(default_factory=list)
    hidden_rows: set[int] = field(default_factory=set)
    merged_ranges: list[MergedRange] = field(default_factory=list)
    cell_count: int = 0
    area: int = 0


def read_sheet_members(archive: Archive) -> dict[str, str]:
    """Map each sheet's name to the name of its member in `archive`."""
    targets = {
        relationship.get("Id"): relationship.get("Target", "")
        for relationship in _parse_member(archive, _RELATIONSHIPS_MEMBER)
    }
    return {
        sheet.get("name", ""): posixpath.normpath(posixpath.join("/xl", targets[value])).lstrip("/")
        for sheet in _parse_member(archive, WORKBOOK_MEMBER).iterfind("{*}sheets/{*}sheet")
        for attribute, value in sheet.items()
        if attribute.endswith("}id") and value in targets
    }


def read_number_formats(archive: Archive) -> dict[str, str]:
    """Map each style, as a cell's attribute `s` gives it, to its number format, such as "0%"."""
    if STYLES_MEMBER not in archive:
        return {}
    styles = _parse_member(archive, STYLES_MEMBER)
    code_by_id = {str(format_id): code for format_id, code in BUILTIN_FORMATS.items()}
    for number_format in styles.iterfind("{*}numFmts/{*}numFmt"):
        code_by_id[number_format.get("numFmtId", "")] = number_format.get("formatCode", "")
    return {
        str(index): code_by_id.get(style.get("numFmtId", ""), "General")
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    }


def read_declared_area(archive: Archive, member: str) -> int:
    """Return the number of cells in the range that a sheet declares, or 0 if it declares none."""
    with archive.open_member(member) as stream:
        match = re.search(_DIMENSION_PATTERN, stream.read(_DIMENSION_BYTES))
    if match is None:
        return 0
    top, left, bottom, right = _parse_range(match[1].decode())
    return (bottom - top + 1) * (right - left + 1)


def scan_sheet(stream: IO[bytes], styles: Collection[str]) -> SheetMetadata:
    """Collect the metadata in a worksheet's XML, with the numbers that have one of `styles`."""
    metadata = SheetMetadata()
    row_index, height, width = -1, 0, 0
    for _, element in ElementTree.iterparse(stream):
        if element.tag.endswith("}row"):
            # Rows and cells may omit their references, and then follow the previous one.
            row_number = element.get("r")
            row_index = int(float(row_number)) - 1 if row_number else row_index + 1
            if element.get("hidden") in ("1", "true"):
                metadata.hidden_rows.add(row_index)
            if row_width := _scan_row(element, row_index, styles, metadata):
                height, width = max(height, row_index + 1), max(width, row_width)
            element.clear()
        elif element.tag.endswith("}mergeCell"):
            metadata.merged_ranges.append(_parse_range(element.get("ref", "")))
    metadata.area = height * width
    return metadata


def _scan_row(
    row: ElementTree.Element, row_index: int, styles: Collection[str], metadata: SheetMetadata
) -> int:
    """Add the cells of `row` to `metadata`, and return the row's width up to its last value."""
    namespace = row.tag.removesuffix("row")
    formula_tag, value_tag = f"{namespace}f", f"{namespace}v"
    width = 0
    for column_index, cell in _iterate_filled_cells(row):
        width = max(width, column_index + 1)
        metadata.cell_count += 1
        style, cell_type = cell.get("s", "0"), cell.get("t", "n")
        if cell.find(formula_tag) is not None:
            metadata.formula_cells.append((row_index, column_index))
            # A result that is empty text has no value either, but has a string type.
            if not cell.findtext(value_tag) and cell_type not in ("str", "inlineStr"):
                metadata.missing_results.append((row_index, column_index))
        if cell_type == "e" and cell.findtext(value_tag):
            metadata.error_cells.append((row_index, column_index))
        elif cell_type == "n" and style in styles and (text := cell.findtext(value_tag)):
            metadata.styled_numbers[row_index, column_index] = style, float(text)
    return width


def _iterate_filled_cells(row: ElementTree.Element) -> Iterator[tuple[int, ElementTree.Element]]:
    """Yield the column index and the element of each cell that has a value or a formula."""
    column_index = -1
    for cell in row:
        letters = cell.get("r", "").rstrip("0123456789")
        column_index = _to_column_index(letters) if letters else column_index + 1
        if len(cell):
            yield column_index, cell


@cache
def _to_column_index(letters: str) -> int:
    return int(column_index_from_string(letters.strip("$"))) - 1


def _parse_range(reference: str) -> MergedRange:
    """Parse a reference such as "A1:C2" into indices from 0."""
    left, top, right, bottom = range_boundaries(reference)
    return MergedRange(top - 1, left - 1, bottom - 1, right - 1)


def _parse_member(archive: Archive, name: str) -> ElementTree.Element:
    with archive.open_member(name) as stream:
        return ElementTree.parse(stream).getroot()
