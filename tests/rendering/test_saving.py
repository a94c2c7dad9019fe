import copy
import errno
import os
import signal
import subprocess
import sys

import pytest

from kofn.core.table import Table
from kofn.rendering.report import Report
from kofn.rendering.saving import SUFFIXES, check_destination, save_report
from tests.rendering.samples import CHARTS
from tests.support import raises_code

TABLE = Table({"lot": ["A"], "mean": [0.5]})
PREFIX_BY_SUFFIX = {
    ".png": b"\x89PNG",
    ".svg": b"<svg",
    ".pdf": b"%PDF",
    ".html": b"<!doctype",
    ".md": b"| \\*",
    ".tex": b"\\begin{table}",
    ".csv": b"*,^a$\n",
    ".xlsx": b"PK",
    ".parquet": b"PAR1",
    ".json": b"[",
}


class TableWithFigure(Table):
    def report(self):
        return Report(title="Lots", table=self, build_figure=lambda: CHARTS["one point"])


@pytest.fixture
def input_file(tmp_path):
    """An input file, beside a directory and a symbolic and a hard link to the file."""
    path = tmp_path / "in.csv"
    path.touch()
    (tmp_path / "directory.csv").mkdir()
    (tmp_path / "symlink.csv").symlink_to(path)
    (tmp_path / "hardlink.csv").hardlink_to(path)
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_is_written_with_default_permissions(tmp_path, suffix):
    path, reference_path = tmp_path / f"[t]{suffix.upper()}", tmp_path / "reference"
    TableWithFigure({"*": ["x"], "^a$": [0.5]}).save(path)
    reference_path.touch()
    assert path.read_bytes().startswith(PREFIX_BY_SUFFIX[suffix])
    assert path.stat().st_mode == reference_path.stat().st_mode


def test_data_formats_build_no_figure_or_sentences(tmp_path):
    report = Report(title="", table=TABLE, build_figure=pytest.fail, build_sentences=pytest.fail)
    for suffix in (".csv", ".xlsx", ".parquet", ".json"):
        save_report(report, tmp_path / f"t{suffix}")
    with raises_code("no-figure"):
        save_report(copy.replace(report, build_figure=None), tmp_path / "t.png")


def test_failed_write_keeps_the_existing_file(tmp_path):
    def raise_disk_full(_units):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "t.html"
    path.write_text("old")
    with raises_code("unwritable-file", values=[str(path), "ENOSPC"]):
        save_report(Report(title="", table=TABLE, build_sentences=raise_disk_full), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "errno_name"),
    [
        ("missing/t.csv", "ENOENT"),
        ("in.csv/t.csv", "ENOENT"),
        ("directory.csv", "EISDIR"),
        ("x" * 300 + ".csv", "ENAMETOOLONG"),
        ("a\0.csv", "EINVAL"),
    ],
)
def test_unwritable_destination_raises(tmp_path, input_file, name, errno_name):
    with raises_code("unwritable-file", values=[str(tmp_path / name), errno_name]):
        check_destination(tmp_path / name, inputs=[input_file])


@pytest.mark.parametrize(
    ("name", "values"), [("t.txt", [".txt", ".tex"]), ("t", [""]), ("t.xls", [".xls", ".xlsx"])]
)
def test_unknown_suffix_raises_with_the_closest_match(tmp_path, name, values):
    with raises_code("unknown-output-format", values=values):
        check_destination(tmp_path / name)


@pytest.mark.parametrize("name", ["directory.csv/../in.csv", "symlink.csv", "hardlink.csv"])
def test_destination_that_is_an_input_raises(tmp_path, input_file, name):
    with raises_code("output-is-input", values=[str(tmp_path / name)]):
        check_destination(tmp_path / name, inputs=[input_file])


def test_input_given_relative_to_the_home_directory_is_protected(tmp_path, input_file, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with raises_code("output-is-input"):
        check_destination(input_file, inputs=["~/in.csv"])


def test_temporary_file_is_a_sibling_with_the_mode_of_the_existing_file(tmp_path):
    """On Windows, only a file created in the directory itself inherits its permissions."""
    modes = []

    def record_file_modes(_units):
        modes.extend(file.stat().st_mode for file in tmp_path.iterdir())
        return []

    path = tmp_path / "t.html"
    path.touch(mode=0o600)
    save_report(Report(title="", table=TABLE, build_sentences=record_file_modes), path)
    assert modes == [path.stat().st_mode] * 2


@pytest.mark.skipif(os.name == "nt", reason="Windows terminates a process without a signal")
def test_sigterm_during_a_save_removes_temporary_files_and_terminates(tmp_path):
    script = """
import signal, sys
from kofn.core.table import Table
from kofn.rendering.report import Report
from kofn.rendering.saving import save_report
send_sigterm = lambda _: signal.raise_signal(signal.SIGTERM)
save_report(Report(title="", table=Table({"k": [1]}), build_details=send_sigterm), sys.argv[1])
"""
    command = [sys.executable, "-c", script, tmp_path / "t.xlsx"]
    process = subprocess.run(command, env=os.environ | {"TMPDIR": str(tmp_path)}, check=False)
    assert process.returncode == -signal.SIGTERM
    assert not list(tmp_path.iterdir())
