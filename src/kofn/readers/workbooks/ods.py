"""The reader of ODS workbooks.

calamine is fast, but for ODS it doesn't report merged ranges, error cells, number formats or hidden
rows. It also allocates every empty cell in a sheet's bounding range, which one distant cell can
make very large. odfdo has neither limitation, but is slower. `open_ods` chooses between them.
"""

import datetime
import re
from collections.abc import Iterator
from itertools import product
from typing import IO

lazy import odfdo

from kofn.core.limits import check_work, get_work_limit
from kofn.readers.source import UNCALCULATED
from kofn.readers.workbooks.archive import CONTENT_MEMBER, Archive
from kofn.readers.workbooks.calamine import CalamineReader
from kofn.readers.workbooks.sheet import (
    Cells,
    MergedRange,
    Sheet,
    check_cell_count,
    format_percentage,
    make_error_value,
)

SMALL_XML_BYTES = 10**6
"""A content.xml of up to this many bytes is always read by odfdo, which takes under a second."""

_ODFDO_SECONDS_PER_BYTE = 5e-7  # odfdo's read time per byte of content.xml
# Matches a row that is repeated 10,000 times or more, which is how ODS stores a run of empty rows.
_MANY_REPEATED_ROWS_PATTERN = r"""rows-repeated=["']\d{5}"""
_UNSUPPORTED_BY_CALAMINE_PATTERN = (
    r"""-spanned=|:visibility=|value-type=["'](percentage|time|error)"""
    r"|:formula=[^>]*(/>|></|>\s*<text:p>(#|Err:))"  # a formula with no result, or an error
)
_ERROR_PATTERN = r"#[A-Z/0]+[!?]?|Err:\d+"
_VALUE_ATTRIBUTES = tuple(
    f"office:{prefix}value" for prefix in ("", "string-", "date-", "time-", "boolean-")
)
_ROW_GROUP_TAGS = ("table:table-header-rows", "table:table-rows", "table:table-row-group")
_HIDDEN_STYLES_XPATH = (
    "//office:automatic-styles/style:style[style:table-properties/@table:display='false']"
)


def open_ods(archive: Archive, stream: IO[bytes]) -> CalamineReader | OdfdoReader:
    """Return a reader for the ODS file that `archive` and `stream` both contain.

    The result is an `OdfdoReader` if content.xml has at most `SMALL_XML_BYTES`, if it may use a
    feature that calamine doesn't report, or if it has a row repeated 10,000 times or more and odfdo
    can read it within the work budget. Otherwise it is a `CalamineReader`.

    Raises:
        InputError: If the chosen reader's estimated time exceeds the work budget.
    """
    archive.check_read_time(CONTENT_MEMBER)
    xml_size = archive.get_size(CONTENT_MEMBER)
    pattern = _UNSUPPORTED_BY_CALAMINE_PATTERN
    if xml_size <= get_work_limit(_ODFDO_SECONDS_PER_BYTE):
        # calamine reads repeated rows correctly but slowly. They select odfdo only within its work
        # limit, since a larger file would be rejected below.
        pattern += f"|{_MANY_REPEATED_ROWS_PATTERN}"
    if xml_size > SMALL_XML_BYTES and not archive.has_match(CONTENT_MEMBER, pattern):
        return CalamineReader(stream, loads_merges=False)
    check_work(
        "An ODS workbook with errors, merged cells, hidden rows, percentages or times",
        xml_size,
        "bytes of XML",
        unit_cost=_ODFDO_SECONDS_PER_BYTE,
        advice="Save it as xlsx or CSV.",
    )
    with archive.open_member(CONTENT_MEMBER) as member:
        return OdfdoReader(member.read())


class OdfdoReader:
    """An ODS reader that reports merged ranges, error cells, percentages and hidden rows.

    It parses `xml`, the bytes of content.xml, on construction. `visible_sheets` and `hidden_sheets`
    list the names of the sheets.
    """

    def __init__(self, xml: bytes) -> None:
        # `odfdo.Document` would load every member, images included, under its own size limits.
        container = odfdo.Container()
        container.set_part(CONTENT_MEMBER, xml)
        content = odfdo.XmlPart(CONTENT_MEMBER, container)
        (spreadsheet,) = content.get_elements("office:body/office:spreadsheet")
        self._tables = {
            table.get_attribute_string("table:name") or "": table
            for table in spreadsheet.get_elements("table:table")
        }
        hidden_styles = {
            style.get_attribute_string("style:name")
            for style in content.get_elements(_HIDDEN_STYLES_XPATH)
        }
        self.hidden_sheets = [
            name
            for name, table in self._tables.items()
            if table.get_attribute_string("table:style-name") in hidden_styles
        ]
        self.visible_sheets = [name for name in self._tables if name not in self.hidden_sheets]

    def read_sheet(self, name: str) -> Sheet:
        """Read the sheet `name`, expanding the repeated rows and cells that ODS stores once.

        Raises `InputError` if it has more than `MAX_CELLS` non-empty cells.
        """
        cells: Cells = {}
        merged_ranges, hidden_rows = [], set[int]()
        row_indices, cell_count = range(0), 0
        for row in _iterate_rows(self._tables[name]):
            row_indices = _make_next_range(row_indices, _read_repeat_or_span(row, "rows-repeated"))
            column_indices = range(0)
            for cell in row.get_elements("table:table-cell | table:covered-table-cell"):
                repeat_count = _read_repeat_or_span(cell, "columns-repeated")
                column_indices = _make_next_range(column_indices, repeat_count)
                if cell.tag != "table:table-cell" or (value := _read_cell_value(cell)) is None:
                    continue
                cell_count += len(row_indices) * len(column_indices)
                check_cell_count(cell_count)
                height, width = (
                    _read_repeat_or_span(cell, "rows-spanned"),
                    _read_repeat_or_span(cell, "columns-spanned"),
                )
                for top, left in product(row_indices, column_indices):
                    cells.setdefault(top, {})[left] = value
                    if height > 1 or width > 1:
                        bottom, right = top + height - 1, left + width - 1
                        merged_ranges.append(MergedRange(top, left, bottom, right))
            is_hidden = row.get_attribute_string("table:visibility") in ("collapse", "filter")
            if is_hidden and row_indices.start in cells:
                hidden_rows.update(row_indices)
        return Sheet(cells, merged_ranges, hidden_rows)


def _iterate_rows(parent: odfdo.Element) -> Iterator[odfdo.Element]:
    """Yield the rows of a table, including those in nested row groups."""
    for child in parent.get_elements("table:*"):
        if child.tag == "table:table-row":
            yield child
        elif child.tag in _ROW_GROUP_TAGS:
            yield from _iterate_rows(child)


def _make_next_range(previous: range, length: int) -> range:
    """Return the `length` indices that follow `previous`."""
    return range(previous.stop, previous.stop + length)


def _read_repeat_or_span(element: odfdo.Element, kind: str) -> int:
    """Return how many rows or columns `element` repeats over or spans, which defaults to 1.

    `kind` completes the attribute name `table:number-<kind>`, as "rows-repeated" does.
    """
    return int(element.get_attribute_string(f"table:number-{kind}") or 1)


def _read_cell_value(cell: odfdo.Element) -> object:
    """Return the value of `cell` as text, a float, a datetime or a bool, or None if it is empty.

    Some numbers are returned as text: one displayed as only the digits of its value ("12", "007"),
    a percentage ("5%") and a time. A formula gives `make_error_value` of its text if it failed, and
    `UNCALCULATED` if it has no saved result.
    """
    get_attribute = cell.get_attribute_string
    paragraphs = list(map(_extract_text, cell.get_elements("text:p")))
    displayed_text = "\n".join(paragraphs)
    if get_attribute("table:formula"):
        is_marked_error = get_attribute("calcext:value-type") == "error"  # by LibreOffice
        if is_marked_error or re.fullmatch(_ERROR_PATTERN, displayed_text):
            return make_error_value(displayed_text)
        if not paragraphs and all(get_attribute(name) is None for name in _VALUE_ATTRIBUTES):
            return UNCALCULATED
    match get_attribute("office:value-type"):
        case "float" | "currency":
            number = float(get_attribute("office:value") or "")
            is_same_integer = displayed_text.isdecimal() and int(displayed_text) == number
            return displayed_text if is_same_integer else number  # keeps the zeros of 007
        case "percentage":
            return format_percentage(float(get_attribute("office:value") or ""))
        case "date":
            return datetime.datetime.fromisoformat(get_attribute("office:date-value") or "")
        case "boolean":
            return (get_attribute("office:boolean-value") or "").lower() == "true"
        case "time":
            return displayed_text or get_attribute("office:time-value")
        case _:
            return displayed_text or get_attribute("office:string-value") or None


def _extract_text(element: odfdo.Element) -> str:
    """Return the displayed text of `element`. odfdo's `inner_text` writes links as Markdown."""
    if isinstance(element, odfdo.Spacer | odfdo.Tab | odfdo.LineBreak):
        return str(element)
    child_texts = (_extract_text(child) + (child.tail or "") for child in element.children)
    return element.text + "".join(child_texts)
