"""The values of any workbook, and the merged ranges of an Excel one, read by python-calamine."""

from typing import IO, Any

from python_calamine import CellError, SheetTypeEnum, SheetVisibleEnum, load_workbook

from kofn.readers.workbooks.sheet import (
    Cells,
    MergedRange,
    Sheet,
    check_cell_count,
    make_error_value,
)


class CalamineReader:
    """A reader of cell values in any workbook format, and of merged ranges if `loads_merges`.

    `visible_sheets` and `hidden_sheets` list the names of the worksheets.
    """

    def __init__(self, stream: IO[bytes], *, loads_merges: bool) -> None:
        self._workbook, self._loads_merges = load_workbook(stream), loads_merges
        self.visible_sheets: list[str] = []
        self.hidden_sheets: list[str] = []
        for sheet in self._workbook.sheets_metadata:
            if sheet.typ == SheetTypeEnum.WorkSheet:
                is_visible = sheet.visible == SheetVisibleEnum.Visible
                (self.visible_sheets if is_visible else self.hidden_sheets).append(sheet.name)

    def read_sheet(self, name: str) -> Sheet:
        """Read the sheet `name`, without number formats or hidden rows.

        Time and memory are proportional to its bounding range, empty cells included. Raises
        `InputError` if that range exceeds `MAX_CELLS`.
        """
        sheet = self._workbook.get_sheet_by_name(name, load_merged_cells=self._loads_merges)
        check_cell_count(sheet.height * sheet.width)
        top, left = sheet.start or (0, 0)
        rows: list[list[Any]] = sheet.to_python(preserve_errors=True)
        cells: Cells = {}
        for row_index, row in enumerate(rows, top):
            if CellError in map(type, row):
                row = [
                    make_error_value(value.value) if isinstance(value, CellError) else value
                    for value in row
                ]
            if "" not in row:
                cells[row_index] = dict(enumerate(row, left))
            elif values := {index: value for index, value in enumerate(row, left) if value != ""}:
                cells[row_index] = values
        corners = sheet.merged_cell_ranges if self._loads_merges else []
        return Sheet(cells, [MergedRange(*first, *last) for first, last in corners], set())
