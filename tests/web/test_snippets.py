"""The Python and the command, when run, give the page's numbers, and a figure."""

import csv
import shutil
import subprocess
from urllib.parse import urlencode

import pytest
from matplotlib import pyplot

import kofn
from kofn.cli import main
from kofn.web import snippets
from kofn.web.fields import PRESETS, Fields
from kofn.web.state import parse_page_state

NUMBER_COLUMNS = ("k", "n", "mean", "sd", "lower", "upper", "prob", "log_evidence", "conflict")
TWO_COIN_PRIORS = PRESETS["Coin"] | {"wide": "0.1", "pin": urlencode(PRESETS["Coin"])}
CASES = [
    PRESETS["Coin"] | {"method": "grid", "grid": "1 % : 99% : 1%", "weight": "0.7"},
    {"k": "1 200", "n": "1e12", "level": "99.9%", "side": "at_most", "threshold": "1.2e-9"},
    {"method": "grid", "grid": "1 000", "side": "at_least", "threshold": "0"},
    {"prior": "text", "text": "2 × Beta(quantiles={0.5: 0.3,\n0.9: 0.5}) + LogitNormal(−1, 2)"},
    {"prior": "text", "text": "-0*uniform + grid(jeffreys, 11)"},
    PRESETS["Restaurant"] | {"interval": "hdi", "pin": urlencode(PRESETS["Coin"])},
    {"k": "3", "pin": "k=7"},
    TWO_COIN_PRIORS,
]
requires_shell = pytest.mark.skipif(not shutil.which("sh"), reason="needs sh to undo the quoting")


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pyplot, "show", lambda: pyplot.close("all"))
    pyplot.switch_backend("agg")


def select_numbers(rows):
    return [{name: float(row[name]) for name in NUMBER_COLUMNS if name in row} for row in rows]


def get_page_numbers(state):
    return select_numbers(
        posterior._summarise(state.summary_options) for posterior in state.posteriors.values()
    )


def split_with_shell(line):
    script = f"""kofn() {{ printf '%s\\n' "$@"; }}; {line}"""
    return subprocess.check_output(["sh", "-c", script], text=True).splitlines()


@pytest.mark.parametrize("fields", CASES)
def test_python_snippet_reproduces_page(fields, tmp_path):
    state, printed = parse_page_state(Fields(fields)), []
    exec(snippets.build_python_snippet(state), {"print": lambda *values: printed.extend(values)})
    assert (tmp_path / "kofn-figure.png").exists()
    tables = [value for value in printed if isinstance(value, kofn.Table) and "mean" in value]
    assert select_numbers(table.to_dicts()[0] for table in tables) == get_page_numbers(state)


@requires_shell
@pytest.mark.parametrize("fields", CASES)
def test_command_snippet_reproduces_page(fields, tmp_path):
    state, rows = parse_page_state(Fields(fields)), []
    for line in snippets.build_command_snippet(state).splitlines():
        arguments = split_with_shell(line)
        assert main(arguments) == 0
        if arguments[-1].endswith(".csv"):
            rows += csv.DictReader(
                (tmp_path / arguments[-1]).read_text(encoding="utf-8").splitlines()
            )
    assert (tmp_path / "kofn-figure.png").exists()
    assert select_numbers(rows) == get_page_numbers(state)[::-1]


@requires_shell
def test_snippets_print_bayes_factor_and_split_hdi(capsys):
    state = parse_page_state(Fields(TWO_COIN_PRIORS))
    exec(snippets.build_python_snippet(state), {})
    from_python = capsys.readouterr().out
    main(split_with_shell(snippets.build_command_snippet(state)))
    for text in (from_python, capsys.readouterr().out):
        # After 10 of 10 the conflict is twice the evidence: 0.00295809 / 0.00938527.
        assert all(number in text for number in ("0.315", "0.588", "0.75"))
