"""Which existing files `--out` replaces."""

import io
import sys
from pathlib import Path

import pytest

DATA = "arm,k,n\nA,48,50\nB,41,50\n"
COLUMNS = ["--successes", "k", "--trials", "n", "--by", "arm"]


@pytest.fixture(autouse=True)
def write_data(tmp_path):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text(DATA)


def test_expanded_glob_replaces_no_data_until_fix_is_applied(run_cli, get_errors):
    (error,) = get_errors("estimate", *COLUMNS, "--out", "a.csv", "b.csv")
    assert (error["code"], Path("a.csv").read_text()) == ("output-exists", DATA)
    (fix,) = error["fixes"]
    assert fix["options"] == {"overwrite": True}
    run_cli(*fix["arguments"])
    assert Path("a.csv").read_text().startswith("arm,k,n,observed,")
    run_cli("7/10", "--out", "a.csv")  # an earlier result needs no flag
    assert Path("a.csv").read_text().startswith("prior,")


def test_piped_file_is_not_replaced(get_errors, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(DATA.encode())))
    (error,) = get_errors("estimate", "-", *COLUMNS, "--out", "a.csv")
    assert (error["code"], Path("a.csv").read_text()) == ("output-exists", DATA)
    assert sys.stdin.read() == DATA


def test_every_refused_file_is_named_and_none_is_written(get_errors):
    errors = get_errors("7/10", "--out", "new.csv", "--out", "a.csv", "--out", "b.csv")
    assert [error["code"] for error in errors] == ["output-exists"] * 2
    assert not Path("new.csv").exists()


def test_overwrite_never_replaces_input(get_errors):
    (error,) = get_errors("estimate", "a.csv", *COLUMNS, "--out", "a.csv", "--overwrite")
    assert (error["code"], Path("a.csv").read_text()) == ("output-is-input", DATA)
