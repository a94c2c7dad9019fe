import json

import pytest

from kofn.cli import main


@pytest.fixture
def run_cli(capsys, tmp_path, monkeypatch):
    """Run `kofn` in an empty directory, assert its exit `status`, and return its output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def run_cli(*arguments, status=0):
        actual_status, output = main(arguments), capsys.readouterr()
        assert actual_status == status, output.err
        return output

    return run_cli


@pytest.fixture
def get_text(run_cli):
    """Return a command's standard output, with each run of whitespace as one space."""
    return lambda *arguments: " ".join(run_cli(*arguments).out.split())


@pytest.fixture
def get_rows(run_cli):
    """Return the rows that a command prints under `--json`."""
    return lambda *arguments: json.loads(run_cli(*arguments, "--json").out)


@pytest.fixture
def get_errors(run_cli):
    """Return the diagnostics that a refused command prints under `--json`."""
    return lambda *arguments: json.loads(run_cli(*arguments, "--json", status=2).out)["diagnostics"]
