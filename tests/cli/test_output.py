"""The options that all commands share: how a report is shown, saved and turned into a status."""

import json
import sys
from datetime import date
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from PIL import Image

import kofn

SEEDS_PATH = Path(__file__).parents[2] / "examples" / "seeds.csv"
SEEDS = [str(SEEDS_PATH), "--successes", "germinated", "--trials", "sown"]
COUNT_COLUMNS = ["--successes", "up", "--trials", "sown"]
ESTIMATE = ["estimate", "lots.csv", *COUNT_COLUMNS]
VERDICTS_ABOVE = [*ESTIMATE, "--certainty", "0.95", "--above"]
FILE_SIGNATURES = {
    "png": b"\x89png",
    "svg": b"<svg",
    "pdf": b"%pdf",
    "html": b"<!doctype",
    "xlsx": b"pk",
}


@pytest.fixture(autouse=True)
def write_lots(tmp_path):
    (tmp_path / "lots.csv").write_text("lot,up,sown\nA,48,50\nB,41,50\n")


@pytest.mark.parametrize(
    "command",
    [
        ["7/10", "3/4", "--table", "--predict", "5"],
        ["prior", "jeffreys"],
        ["likelihood", "7/10"],
        ["binomial", "10", "0.5", "--simulate", "100"],
        ["estimate", *SEEDS, "--by", "seed", "--by", "extract"],
        ["shrink", *SEEDS],
        ["compare", "1/5", "3/5"],
        ["plan", "--width", "0.2"],
        ["plan", "40", "--above", "0.25", "--looks", "20", "--futility", "0.1"],
    ],
    ids=lambda command: command[0],
)
def test_every_command_writes_every_format(run_cli, command):
    suffixes = [*FILE_SIGNATURES, "csv", "parquet", "json"]
    output = run_cli(*command, "--json", *(f"--out=result.{suffix}" for suffix in suffixes)).out
    for suffix, signature in FILE_SIGNATURES.items():
        assert Path(f"result.{suffix}").read_bytes()[: len(signature)].lower() == signature
    assert Path("result.json").read_text(encoding="utf-8") == output
    assert "--out=result.html" in Path("result.html").read_text(encoding="utf-8")
    rows = json.loads(output)
    for frame in (pl.read_csv("result.csv"), pl.read_parquet("result.parquet")):
        assert (frame.columns, len(frame)) == (list(rows[0]), len(rows))


@pytest.mark.parametrize("command", ["estimate", "shrink", "compare"])
def test_input_file_is_never_overwritten(run_cli, command):
    original = Path("lots.csv").read_text()
    run_cli(command, "lots.csv", *COUNT_COLUMNS, "--out", "./lots.csv", status=2)
    assert Path("lots.csv").read_text() == original


@pytest.mark.parametrize(("threshold", "status"), [("0.5", 0), ("0.8", 1), ("0.999", 1)])
def test_require_pass_sets_status_and_still_writes(run_cli, threshold, status):
    arguments = *VERDICTS_ABOVE, threshold, "--require-pass", "--out", "out.csv"
    assert "Verdict" in run_cli(*arguments, status=status).out
    assert len(pl.read_csv("out.csv")) == 2


def test_require_pass_ignores_label_named_verdict(get_errors):
    Path("lots.csv").write_text("verdict,up,sown\npass,1,50\n")
    (error,) = get_errors(*ESTIMATE, "--require-pass", "--out", "out.csv")
    assert error["code"] == "missing-option"
    assert not Path("out.csv").exists()


def test_pass_needs_data_unless_prior_is_named(run_cli):
    Path("lots.csv").write_text("lot,up,sown\nA,0,35\n")
    run_cli(*VERDICTS_ABOVE, "0.001", "--require-pass", status=1)
    run_cli(*VERDICTS_ABOVE, "0.001", "--require-pass", "--prior", "uniform", status=0)


def test_percent_changes_display_but_not_data(get_text, get_rows):
    assert "96.0%" in get_text(*ESTIMATE, "--percent")
    assert get_rows(*ESTIMATE, "--percent")[0]["observed"] == 0.96


def test_title_and_slide_reach_every_format(run_cli):
    outputs = [f"--out=out.{suffix}" for suffix in ("html", "svg", "png", "md")]
    text = run_cli(*ESTIMATE, "--title", "Spring lots", "--slide", *outputs).out
    assert text.startswith("Spring lots\n")
    for suffix in ("html", "svg", "md"):
        assert "Spring lots" in Path(f"out.{suffix}").read_text(encoding="utf-8")
    with Image.open("out.png") as image:
        assert image.width / image.height == pytest.approx(16 / 9, rel=0.01)


@pytest.mark.parametrize("width", [None, "60"])
def test_piped_output_fits_80_columns_or_stated_width(run_cli, monkeypatch, width):
    monkeypatch.setattr(sys, "__stdout__", None)  # as in a pipe, there is no terminal to measure
    monkeypatch.delenv("COLUMNS")
    if width:
        monkeypatch.setenv("COLUMNS", width)
    for command in (
        [*VERDICTS_ABOVE, "0.8", "--prior", "uniform", "--prior", "jeffreys"],
        ["compare", "control=12000/100000", "bad=6000/100000", "close=9000/100000"],
        ["3/4", "30/40", "--prior", "uniform", "--prior", "beta(10,10)", "--above", "0.5"],
    ):
        text = run_cli(*command).out
        assert max(map(len, text.splitlines())) <= int(width or 80)
        assert "n/a" not in text


def test_arm_names_are_not_interpreted_as_markup(run_cli):
    text = run_cli("compare", "<b>$5 & [red]$=1/5", "\x1b[2J=3/5").out
    assert "<b>$5 & [red]$" in text
    assert "\x1b" not in text


def test_report_omits_directories_and_unused_cells(run_cli, tmp_path):
    directory = tmp_path / "secret-client"
    directory.mkdir()
    workbook = openpyxl.Workbook()
    workbook.active.append(["lot", "secret_column", "up", "sown"])
    workbook.active.append(["A", "secret remark", 48, 50])
    workbook.active.append(["B", "secret remark", 41, 50])
    workbook.create_sheet("Secret prices").append(["price"])
    workbook.save(directory / "lots.xlsx")
    paths = [directory / f"report.{suffix}" for suffix in ("html", "md", "tex")]
    outputs = (f"--out={path}" for path in paths)
    run_cli("estimate", str(directory / "lots.xlsx"), *COUNT_COLUMNS, *outputs)
    for path in paths:
        assert "secret" not in path.read_text(encoding="utf-8").lower()
    html = paths[0].read_text(encoding="utf-8")
    assert "kofn estimate lots.xlsx --successes up --trials sown --out=report.html" in html
    assert f"kofn {kofn.__version__}" in html
    assert str(date.today().year) in html


def test_note_spells_its_fix_for_each_interface(run_cli):
    Path("lots.csv").write_text("lot,up,sown\nA,5,50\nA,45,50\nB,10,50\nB,40,50\n")
    assert "--rows sum" in run_cli(*ESTIMATE, "--by", "lot", "--out", "out.html").err
    note = " ".join(kofn.tally("lots.csv", successes="up", trials="sown", by="lot").notes)
    assert 'rows="sum"' in note
    assert "--rows" not in note
    html = Path("out.html").read_text(encoding="utf-8")
    assert 'class="note"' in html
    assert not [term for term in ("--rows", "rows=", "X²", "design_effect") if term in html]


def test_polars_reads_infinite_bayes_factor(run_cli):
    output = run_cli("10000/10000", "--prior", "point(0.5)", "--prior", "uniform", "--json").out
    assert pl.read_json(output.encode())["bayes_factor"].to_list() == [1, sys.float_info.max]


def test_csv_labels_round_trip(tmp_path):
    labels = ["+N", "=x", "'+N", "-5", "it's", "Müller", "@home"]
    kofn.estimate(kofn.Counts(range(7), 9, labels={"+lot": labels})).save(tmp_path / "out.csv")
    counts = kofn.tally(tmp_path / "out.csv", successes="k", trials="n", by="+lot")
    assert (counts.labels["+lot"].tolist(), counts.k.tolist()) == (labels, list(range(7)))
