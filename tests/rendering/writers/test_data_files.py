"""Tests of the formats that keep full precision: CSV, Parquet and Excel."""

import codecs
import csv
import math
from datetime import date

import numpy as np
import openpyxl
import polars as pl
import pytest
from python_calamine import CalamineWorkbook

from kofn.core.diagnostics import Diagnostic
from kofn.core.table import Table
from kofn.rendering.report import Fact, Report
from kofn.rendering.saving import save_report
from tests.support import raises_code

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(1)", " =1", "\tx", "-1\n=2"]
NON_FORMULAS = ["-5", "007", "+1.5", "-", "a=b", "種子", "{=1}", "<r>&</r>", "http://example.org"]
LABELS = FORMULAS + NON_FORMULAS
NUMBERS = [0.1 + 0.2, -1e-300, math.nan, math.inf] + [1 / 3] * (len(LABELS) - 4)
TABLE = Table({"=lot": LABELS, "mean": NUMBERS}, diagnostics=[Diagnostic("example", "=a note")])


def test_csv_escapes_only_formulas(tmp_path):
    TABLE.save(tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        labels, numbers = zip(*csv.reader(file), strict=True)
    assert list(labels) == [f"'{text}" for text in ["=lot", *FORMULAS]] + NON_FORMULAS
    assert numbers[1:5] == ("0.30000000000000004", "-1e-300", "", "inf")


@pytest.mark.parametrize(
    ("columns", "has_bom"), [({"a": ["b"]}, False), ({"é": [1]}, True), ({"a": ["é"]}, True)]
)
def test_csv_has_a_byte_order_mark_only_with_non_ascii_text(tmp_path, columns, has_bom):
    Table(columns).save(tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_bytes().startswith(codecs.BOM_UTF8) == has_bom


def test_parquet_round_trips(tmp_path):
    TABLE.save(tmp_path / "t.parquet")
    frame = pl.read_parquet(tmp_path / "t.parquet")
    assert frame["=lot"].to_list() == LABELS
    np.testing.assert_array_equal(frame["mean"], NUMBERS)


def test_xlsx_keeps_text_numbers_and_notes(tmp_path):
    extra_tables = {"Bayes: a/b": Table({"id": [2**62], "k": np.array([None])})}
    prior = "p" * 40_000
    report = Report(title="", table=TABLE, facts=[Fact("Prior", prior)], extra_tables=extra_tables)
    save_report(report, tmp_path / "t.xlsx")
    results_sheet, extra_sheet, notes_sheet = openpyxl.load_workbook(tmp_path / "t.xlsx")
    label_cells = [(cell.value, cell.data_type) for cell in results_sheet["A"]]
    assert label_cells == [(text, "s") for text in ["=lot", *LABELS]]
    assert [cell.value for cell in results_sheet["B"][1:5]] == [0.1 + 0.2, -1e-300, None, "inf"]
    assert extra_sheet["A2"].value == str(2**62)
    assert notes_sheet["B1"].value + notes_sheet["C1"].value == prior
    assert (notes_sheet["B2"].value, notes_sheet["B2"].data_type) == ("=a note", "s")


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
def test_xlsx_round_trips_each_type_and_special_characters(tmp_path):
    columns = {
        "text": [" a\r\n\tb ", "_x0041_ \x1b", "]]></t>&amp;"],
        "flag": [True, None, False],
        "count": [-(10**15) + 1, 0, None],
        "day": [None, date(2026, 3, 1), None],
    }
    Table(columns).save(path := tmp_path / "t.xlsx")
    rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
    expected = columns | {"day": ["", "2026-03-01", ""]}
    assert {name: cells for name, *cells in zip(*rows, strict=True)} == {
        name: ["" if cell is None else cell for cell in cells] for name, cells in expected.items()
    }
    with path.open("rb") as file:
        assert openpyxl.load_workbook(file, read_only=True).active.calculate_dimension() == "A1:D4"


@pytest.mark.parametrize(
    ("columns", "code", "values"),
    [
        ({"a": np.zeros(2**20)}, "size-limit", [2**20, 2**20 - 1]),
        ({"a": ["x" * 32_768]}, "size-limit", [32_768, 32_767]),
        ({"x" * 32_768: [1]}, "size-limit", [32_768, 32_767]),
        (dict.fromkeys("ab", np.zeros(10**6 + 1)), "work-limit", [2_000_002, 2_000_000]),
    ],
)
def test_xlsx_over_a_limit_raises_and_writes_nothing(tmp_path, columns, code, values):
    with raises_code(code, values=values):
        Table(columns).save(tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())
