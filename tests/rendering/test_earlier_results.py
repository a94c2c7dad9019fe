"""Which existing files `save` replaces."""

import shutil
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest

import kofn
from kofn.rendering.earlier_results import has_user_data
from tests.support import raises_code
from tests.test_results import REPORT_FACTORIES

RELEASED = Path(__file__).parents[1] / "released"
SUFFIXES = [".csv", ".xlsx", ".parquet", ".json"]
COUNTS = kofn.Counts([48, 35], 50, labels={"lot": ["A", "B"]})
ESTIMATES = kofn.estimate(COUNTS)
POSTERIOR = kofn.Beta(2, 2).update(3, 9)
RESULT_FACTORIES = REPORT_FACTORIES | {
    "distribution": lambda: POSTERIOR.distribution,
    "summary": lambda: POSTERIOR.distribution.summary(hdi=True, above=0.3),
    "odds": lambda: POSTERIOR.odds(above=0.3),
    "bayes table": POSTERIOR.table,
    "boundaries": lambda: kofn.Design(9, above=0.1).boundaries(),
    "two-arm boundaries": lambda: kofn.TwoArmDesign(9).boundaries(),
    "two-arm design": lambda: kofn.TwoArmDesign(9).report(0.1, 0.5),
    "labels named like results": lambda: kofn.estimate(
        kofn.Counts([1], 2, labels={"mean": ["é"], "=a,\nb": ["x"]})
    ),
    "long first row": lambda: kofn.estimate(kofn.Counts([1], 2, labels={"lot": ["\x01" * 20_000]})),
}


def write_data(path, columns):
    frame = pl.DataFrame({name: [1, 2] for name in columns})
    writer_name = "write_excel" if path.suffix == ".xlsx" else f"write_{path.suffix[1:]}"
    getattr(frame, writer_name)(path)


def assert_refused(path):
    content = path.read_bytes()
    with raises_code("output-exists", values=[str(path)], fixes=[{"overwrite": True}]):
        ESTIMATES.save(path)
    assert path.read_bytes() == content


@pytest.mark.parametrize("name", RESULT_FACTORIES)
def test_every_kind_of_result_is_recognised(name, tmp_path):
    result = RESULT_FACTORIES[name]()
    for suffix in SUFFIXES:
        result.save(path := tmp_path / f"[result]{suffix}")
        assert not has_user_data(path, suffix), suffix


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_released_result_is_replaced(version, suffix, tmp_path):
    path = shutil.copy(RELEASED / version / f"table{suffix}", tmp_path)
    ESTIMATES.save(path)
    assert kofn.tally(path, successes="k", trials="n").k.tolist() == [48, 35]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "header",
    [
        "k n",
        "lot k n rate mean",
        "arm k n observed mean sd lower upper",
        "site mean sd median mode lower upper",
        "k probability source",
        "item n width level",
        "component weight",
    ],
)
def test_data_with_column_names_of_results_is_refused(header, suffix, tmp_path):
    write_data(path := tmp_path / f"data{suffix}", header.split())
    assert_refused(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_result_with_appended_column_is_refused(suffix, tmp_path):
    write_data(path := tmp_path / f"result{suffix}", [*ESTIMATES.columns, "comment"])
    assert_refused(path)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".CSV"])
@pytest.mark.parametrize(
    "content", [b"\xff\x00PK", b"\n", b"[1]", b'[{"k": 1', b"{}", b"x" * 2**18], ids=len
)
def test_unreadable_file_is_refused(content, suffix, tmp_path):
    (path := tmp_path / f"data{suffix}").write_bytes(content)
    assert_refused(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_empty_file_is_replaced(suffix, tmp_path):
    (path := tmp_path / f"new{suffix}").touch()
    ESTIMATES.save(path)
    assert path.stat().st_size > 0


@pytest.mark.parametrize(
    ("name", "index", "state"),
    [
        ("raw", 2, "visible"),
        ("raw", 0, "visible"),
        ("raw", 2, "veryHidden"),
        ("2 raw", 1, "visible"),
        ("Notes", 1, "visible"),
    ],
)
def test_result_with_added_sheet_is_refused(name, index, state, tmp_path):
    ESTIMATES.save(path := tmp_path / "result.xlsx")
    workbook = openpyxl.load_workbook(path)
    workbook.save(path)  # now with shared strings, as Excel writes it
    assert not has_user_data(path, ".xlsx")
    if name in workbook:
        del workbook[name]
    sheet = workbook.create_sheet(name, index)
    sheet.append(["lot", "price"])
    sheet.sheet_state = state
    workbook.save(path)
    assert_refused(path)


def test_workbook_that_pandas_read_is_replaced_only_under_overwrite(tmp_path):
    path = tmp_path / "book.xlsx"
    pd.DataFrame({"lot": ["A"], "k": [7], "n": [10]}).to_excel(path, index=False)
    estimates = kofn.estimate(
        kofn.tally(pd.read_excel(path, engine="openpyxl"), successes="k", trials="n")
    )
    with raises_code("output-exists"):
        estimates.save(path)
    with pytest.raises(kofn.InputError, match="True or False"):
        estimates.save(path, overwrite="no")
    assert list(pd.read_excel(path, engine="openpyxl")) == ["lot", "k", "n"]
    estimates.save(path, overwrite=True)
    assert pd.read_excel(path, engine="openpyxl")["mean"].item() == pytest.approx(8 / 12)


@pytest.mark.parametrize("overwrite", [False, True])
def test_input_is_never_replaced(overwrite, tmp_path):
    write_data(data_path := tmp_path / "data.csv", ["k", "n"])
    ESTIMATES.save(result_path := tmp_path / "result.csv")
    for path in (data_path, result_path):
        estimates = kofn.estimate(kofn.tally(path, successes="k", trials="n"))
        for result in (estimates, estimates.report()):
            with raises_code("output-is-input", fixes=[]):
                result.save(path, overwrite=overwrite)


def test_refusal_precedes_report(tmp_path, monkeypatch):
    write_data(path := tmp_path / "data.csv", ["k", "n"])
    monkeypatch.setattr(kofn.Estimates, "report", pytest.fail)
    assert_refused(path)


def test_only_start_of_sheet_is_parsed(tmp_path):
    kofn.estimate(kofn.Counts([1] * 500, 2)).save(source := tmp_path / "whole.xlsx")
    path = tmp_path / "truncated.xlsx"
    with zipfile.ZipFile(source) as whole, zipfile.ZipFile(path, "w") as truncated:
        for name in whole.namelist():
            truncated.writestr(name, whole.read(name)[:50_000])
    assert not has_user_data(path, ".xlsx")
