"""Builders of workbook files for tests."""

import io
import zipfile

import xlsxwriter

TABLE = [["lot", "k", "n"], ["007", 5, 10], [12, "1.200", 2000]]
EXPECTED_GROUPS = [("007", 5, 10), ("12", 1200, 2000)]


def make_xlsx(origin=(0, 0), edit=None, **rows_by_sheet):
    """Return an xlsx file with a sheet for each keyword.

    Args:
        origin: The row and column indices at which each table starts.
        edit: Called with the XlsxWriter workbook and its first sheet, before saving.
    """
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "yyyy-mm-dd"}) as workbook:
        for name, rows in rows_by_sheet.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows, origin[0]):
                sheet.write_row(row_index, origin[1], row)
        if edit:
            edit(workbook, workbook.worksheets()[0])
    return buffer.getvalue()


def rewrite_members(content, transform):
    """Return a copy of a zip file, with `transform` applied to the bytes of each member."""
    original, buffer = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in original.namelist():
            archive.writestr(name, transform(original.read(name)))
    return buffer.getvalue()
