from tests.diagnostics.case import Call, Case, InputFile
from tests.readers.workbooks.builders import make_xlsx

COUNTS = {"successes": "k", "trials": "n"}
SEEDS = InputFile("variety,germinated,sown\nA,7,10\nB,8,10\n")
SEED_COUNTS = {"successes": "germinated", "trials": "sown"}
RECORDS = InputFile('{"k": 7, "n": 10}\n', "records.jsonl")
ROWS = [["lot", "k", "n"], ["A", 7, 10], ["B", 8, 10], ["C", 9, 10], ["D", 6, 10]]


def write_error_cells(workbook, sheet):
    sheet.write_formula("B2", "=1/0", None, "#DIV/0!")
    sheet.write_formula("B3", "=NA()", None, "#N/A")


TWO_SHEETS = InputFile(make_xlsx(June=ROWS, August=ROWS[:-1]), "months.xlsx")
ERROR_CELLS = InputFile(make_xlsx(edit=write_error_cells, Lots=ROWS), "errors.xlsx")

CASES = [
    Case("unknown-column", Call("tally", SEEDS, successes="germ", trials="sowm")),
    Case("unknown-column", Call("tally", SEEDS, **SEED_COUNTS, by="varity", where="varity=A")),
    Case("ambiguous-column", Call("tally", InputFile("k,k,n\n1,2,9\n"), **COUNTS)),
    Case("missing-header", Call("tally", InputFile("A,5,10\nB,2,3\n"), successes=2, trials=3)),
    Case("missing-header", Call("tally", InputFile("result\nyes\nno\n"), outcome=1)),
    Case("inapplicable-option", Call("tally", RECORDS, **COUNTS, header=False)),
    Case("inapplicable-option", Call("tally", RECORDS, **COUNTS, sheet="June")),
    Case("unknown-sheet", Call("tally", TWO_SHEETS, **COUNTS, sheet=["June", "Agust"])),
    Case("duplicate-input", Call("tally", TWO_SHEETS, **COUNTS, sheet=["June", "1"])),
    Case("error-cell", Call("tally", ERROR_CELLS, **COUNTS, where="lot!=D")),
    Case("conflicting-options", Call("tally", TWO_SHEETS, **COUNTS, sheet="June", all_sheets=True)),
]
