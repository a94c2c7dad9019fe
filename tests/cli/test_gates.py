"""The exit status under `--require-pass` and `--require-no-fail`."""

from pathlib import Path

import pytest

from kofn.cli import app, main

GATES = ["--require-pass", "--require-no-fail"]
# Under a uniform prior, P(rate > 1/2) is 1 - 2**-21, 1/2 and 2**-21.
SAMPLE_BY_VERDICT = {"pass": "20/20", "undecided": "10/20", "fail": "0/20"}


@pytest.mark.parametrize(
    ("verdicts", "pass_status", "no_fail_status"),
    [
        (["pass"], 0, 0),
        (["undecided"], 1, 0),
        (["pass", "undecided"], 1, 0),
        (["pass", "fail"], 1, 1),
        (["fail", "undecided"], 1, 1),
    ],
)
def test_verdicts_set_status(run_cli, verdicts, pass_status, no_fail_status):
    samples = [SAMPLE_BY_VERDICT[verdict] for verdict in verdicts]
    command = [*samples, "--above", "0.5", "--certainty", "0.95"]
    run_cli(*command, "--require-pass", status=pass_status)
    run_cli(*command, "--require-no-fail", status=no_fail_status)
    run_cli(*command, *GATES, status=pass_status)


@pytest.mark.parametrize("gates", [GATES[:1], GATES[1:], GATES])
def test_gate_without_verdicts_is_refused(run_cli, get_errors, gates):
    (error,) = get_errors("7/10", *gates)
    assert error["code"] == "missing-option"
    run_cli(*error["fixes"][0]["arguments"])


@pytest.mark.parametrize("gate", GATES)
@pytest.mark.parametrize("treatment", ["new=2144/19607", "new=1300/10000"])
def test_gate_refuses_unequal_split_before_writing(run_cli, get_errors, gate, treatment):
    command = ["compare", "control=2125/20981", treatment, "--certainty", "0.95"]
    (error,) = get_errors(*command, gate, "--out", "report.md")
    assert error["code"] == "unequal-split"
    assert error["fixes"]
    assert not Path("report.md").exists()
    for fix in error["fixes"]:
        assert main(fix["arguments"]) in (0, 1)
    run_cli(*command)


def test_failure_before_command_runs_is_not_status_1(run_cli, monkeypatch):
    def raise_import_error(_arguments):
        raise ImportError("cyclopts")

    monkeypatch.setattr(app, "run_command", raise_import_error)
    assert "ImportError" in run_cli("7/10", status=70).err
