"""The command as a process: start-up, signals, streams and exit statuses."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from kofn.cli import main

KOFN = [sys.executable, "-m", "kofn"]
FAILING_GATE = ["0/10", "--above", "0.5", "--certainty", "0.95", "--require-pass"]

requires_posix_shell = pytest.mark.skipif(
    not Path("/dev/full").exists(), reason="needs sh and a device that is always full"
)


def run_python(*arguments, **environment):
    """Run Python with extra `environment` variables, and assert that it succeeds."""
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)


def run_redirected(redirection, *arguments):
    """Run `kofn` under a shell `redirection`, such as ">&-"."""
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *KOFN, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_help_groups_commands_by_job(run_cli):
    text = run_cli("--help").out
    assert text.index("binomial ") < text.index("Analyse a file") < text.index("shrink ")


def test_update_loads_no_heavy_library():
    script = "import sys, kofn.cli; kofn.cli.main(['7/10']); print(*sys.modules, file=sys.stderr)"
    modules = set(run_python("-c", script).stderr.decode().split())
    assert "numpy" in modules
    heavy_modules = {"scipy", "matplotlib", "polars", "narwhals", "rich", "starlette", "jinja2"}
    assert not modules & heavy_modules


def test_inherited_matplotlib_backend_is_ignored(tmp_path):
    run_python("-m", "kofn", "7/10", "--out", tmp_path / "x.png", MPLBACKEND="no-such-backend")
    assert (tmp_path / "x.png").exists()


def test_interrupt_during_numpy_import_exits_silently():
    script = """
import signal, sys
def interrupt_numpy_import(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(interrupt_numpy_import)
from kofn.cli import main
main()
"""
    process = subprocess.run([sys.executable, "-c", script, "7/10"], capture_output=True)
    assert (process.returncode, process.stderr) == (130, b"")


def test_internal_error_is_not_status_one(run_cli, monkeypatch):
    monkeypatch.setattr("kofn.cli.commands.update.build_update_report", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in run_cli("7/10", status=70).err


def test_text_is_escaped_for_narrow_encoding(monkeypatch):
    def capture_bytes(*arguments):
        stream = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
        monkeypatch.setattr(sys, "stdout", stream)
        assert main(arguments) == 0
        return stream.buffer.getvalue()

    assert "é" in capture_bytes("compare", "種=1/5", "é=2/5").decode("cp1252")
    assert capture_bytes("7/10").isascii()


def test_json_stays_valid_in_narrow_encoding():
    arguments = "-m", "kofn", "compare", "種😀=1/5", "é=2/5", "--json"
    output = run_python(*arguments, PYTHONIOENCODING="cp1252").stdout
    assert [row["arm"] for row in json.loads(output)] == ["種😀", "é"]


def test_broken_pipe_is_not_an_error():
    command = [*KOFN, "binomial", "100000", "0.5", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize(("arguments", "statuses"), [(FAILING_GATE, {1}), (["--help"], {0, 2})])
def test_broken_pipe_gives_status_one_only_for_verdict(arguments, statuses):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with os.fdopen(write_end, "w") as pipe:
        process = subprocess.run([*KOFN, *arguments], stdout=pipe, stderr=subprocess.PIPE)
    assert process.returncode in statuses
    assert process.stderr == b""


@requires_posix_shell
@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
@pytest.mark.parametrize("arguments", [["7/10"], ["7/10", "--json"], ["--help"]])
def test_unwritable_standard_output_is_one_line_and_status_two(redirection, arguments):
    process = run_redirected(redirection, *arguments)
    assert process.returncode == 2
    (line,) = process.stderr.splitlines()
    assert line.startswith("kofn: ")


@requires_posix_shell
@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"])
@pytest.mark.parametrize(
    ("arguments", "status"), [(["7/10", "--grid", "5"], 0), (["11/10"], 2), (FAILING_GATE, 1)]
)
def test_unwritable_standard_error_keeps_status(redirection, arguments, status):
    process = run_redirected(redirection, *arguments)
    assert process.returncode == status
    assert bool(process.stdout) == (status != 2)


def test_redirected_input_is_never_overwritten(tmp_path):
    path = tmp_path / "lots.csv"
    path.write_text("k,n\n1,2\n")
    command = [*KOFN, "estimate", "-", "--successes", "k", "--trials", "n", "--out", path]
    with path.open() as source:
        process = subprocess.run(command, stdin=source, capture_output=True)
    assert (process.returncode, path.read_text()) == (2, "k,n\n1,2\n")
