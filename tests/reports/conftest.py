import shlex

import pytest
from matplotlib import pyplot

from kofn.cli import main


@pytest.fixture(autouse=True)
def _use_headless_backend():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture
def capture_cli(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command in `tmp_path`, checks its status and captures it."""
    monkeypatch.chdir(tmp_path)

    def capture_cli(command, expected_status=0):
        assert main(shlex.split(command)) == expected_status
        return capsys.readouterr()

    return capture_cli


@pytest.fixture
def run_cli(capture_cli):
    """Return a function that runs a command, and returns both its outputs as one line."""

    def run_cli(command):
        return " ".join(" ".join(capture_cli(command)).split())

    return run_cli
