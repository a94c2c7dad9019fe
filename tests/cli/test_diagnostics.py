"""How the command line refuses input: codes, flags, JSON and corrected commands."""

import json
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
SEEDS = str(EXAMPLES / "seeds.csv")


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["11/10"], "successes-exceed-trials"),
        (["-1/10"], "out-of-range"),
        (["2.5/10"], "fractional-count"),
        (["nan/10"], "invalid-number"),
        (["1/1e13"], "out-of-range"),
        (["7"], "invalid-counts-text"),
        (["1,000"], "invalid-counts-text"),
        (["update", "TFTT"], "invalid-tosses"),
        (["estimat"], "unknown-command"),
        (["update"], "invalid-arguments"),
        (["7/10", "--level", "95"], "out-of-range"),
        (["7/10", "--level", "high"], "invalid-number"),
        (["7/10", "--prior", "betta(1,1)"], "unknown-family"),
        (["7/10", "--prior", "point(0)"], "impossible-data"),
        (["7/10", "--grid", "1e9"], "out-of-range"),
        (["7/10", "--grid", "0:1:0"], "invalid-range"),
        (["7/10", "--out", "a.docx"], "unknown-output-format"),
        (["7/10", "--out", "nowhere/a.png"], "unwritable-file"),
        (["7/10", "--above", "0.1", "--at-least", "0.2"], "conflicting-options"),
        (["7/10", "--certainty", "0.9"], "missing-option"),
        (["7/10", "--predict", "10", "--at-least", "7"], "out-of-range"),
        (["14/100", "--odds"], "missing-option"),
        (["binomial", "10", "0.5", "--simulate", "1e11"], "size-limit"),
        (["binomial", "10", "0.5", "--above", "50%"], "fractional-count"),
        (["estimate", "missing.csv", "--outcome", "x"], "file-not-found"),
        (["estimate", SEEDS], "missing-option"),
        (["estimate", SEEDS, "--rows", "all"], "invalid-choice"),
        (["estimate", SEEDS, "--ignore", "unknown-column"], "invalid-choice"),
        (["compare", "7/10"], "too-few-groups"),
        (["compare", "a=1/2", "a=1/3"], "duplicate-arms"),
        (["compare", "1/2", "1/3", "--baseline", "C"], "unknown-arm"),
        (["compare", "1/2", "1/3", "--by", "x"], "conflicting-options"),
        (["update", "lots.csv", "--by", "lot"], "wrong-command"),
        (["plan", "--width", "0.1", "--require-pass"], "unknown-option"),
        (["plan"], "missing-option"),
        (["plan", "--width", "0.1", "--above", "0.2"], "conflicting-options"),
    ],
)
def test_invalid_input_is_refused_with_code(run_cli, arguments, code):
    text_output = run_cli(*arguments, status=2)
    json_output = run_cli(*arguments, "--json", status=2)
    (diagnostic,) = json.loads(json_output.out)["diagnostics"]
    assert list(diagnostic) == ["code", "message", "fixes"]
    assert diagnostic["code"] == code
    assert f"kofn: {diagnostic['message']}" in text_output.err
    assert json_output.err.replace(" --json", "") == text_output.err
    assert (text_output.out, list(Path().iterdir())) == ("", [])


@pytest.mark.parametrize(
    ("arguments", "flags"),
    [
        (["7/10", "--at-least", "2"], ["--at-least"]),
        (["7/10", "--above", "0.1", "--at-least", "0.2"], ["--above", "--at-least"]),
        (["7/10", "--certainty", "0.9"], ["--certainty", "--above 0.8"]),
        (["plan", "--baseline-rate", "2", "--rate", "0.5"], ["--baseline-rate"]),
        (["estimate", SEEDS], ["--successes", "--out-of"]),
    ],
)
def test_message_spells_options_as_flags(get_errors, arguments, flags):
    (diagnostic,) = get_errors(*arguments)
    assert all(flag in diagnostic["message"] for flag in flags)
    assert "_" not in diagnostic["message"]


def test_message_keeps_user_text_that_resembles_option(get_errors):
    (diagnostic,) = get_errors("estimate", SEEDS, "--outcome", "at_least=3")
    assert "'at_least=3'" in diagnostic["message"]


@pytest.mark.parametrize(
    ("arguments", "suggestion"),
    [
        (["7/10", "--levl", "0.9"], "--level?"),
        (["estimate", "-", "--sucesses", "k"], "--successes?"),
        (["plan", "--baseline", "0.1"], "--baseline-n?"),
        (["7/10", "--pool-size", "25"], None),
        (["7/10", "--odds-ratio"], None),
        (["compare", "1/2", "1/3", "--odds-ratio"], None),
        (["estimate", SEEDS, "--pool-size", "25"], None),
    ],
)
def test_unknown_option_gets_only_close_suggestions(get_errors, arguments, suggestion):
    (diagnostic,) = get_errors(*arguments)
    assert diagnostic["code"] == "unknown-option"
    assert suggestion in diagnostic["message"] if suggestion else "?" not in diagnostic["message"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["estimate", "7/10", "--above", "0.5"], ["update", "7/10", "--above", "0.5"]),
        (["update", SEEDS, "--out-of", "99", "--successes", "germinated"], None),
        (["7/10", "--predict", "10", "--at-least=7"], ["update", "7/10", "--predict", "10"]),
        (["7/10", "--title", "--hdi", "--require-pass"], ["update", "7/10", "--title", "--hdi"]),
        (["compare", "1/2", "--by", "x", "1/3", "--no-header"], ["compare", "1/2", "1/3"]),
        (["plan", "--rates", "0.1", "0.2", "--width", "0.2"], ["plan", "--width", "0.2"]),
        (["plan", "40", "--width", "0.2"], ["plan", "--width", "0.2"]),
    ],
)
def test_fix_arguments_are_whole_corrected_command(run_cli, get_errors, arguments, expected):
    (fix,) = get_errors(*arguments)[0]["fixes"]
    assert list(fix) == ["description", "options", "arguments"]
    assert fix["arguments"] == [*(expected or ["estimate", *arguments[1:]]), "--json"]
    assert json.loads(run_cli(*fix["arguments"]).out)


def test_ignore_dismisses_check_and_report_says_so(run_cli, get_errors):
    events = str(EXAMPLES / "events.csv")
    arguments = "compare", events, "--outcome", "bought", "--by", "page", "--unit", "user_id"
    assert [error["code"] for error in get_errors(*arguments)] == ["allocation-drift"]
    output = run_cli(*arguments, "--ignore", "allocation-drift", "--out", "report.html")
    assert "allocation-drift" in output.err
    assert "The check allocation-drift" in Path("report.html").read_text(encoding="utf-8")


def test_ignore_applies_to_typed_arms(run_cli, get_errors):
    arguments = "compare", "old=3/10000", "new=0/20"
    (error,) = get_errors(*arguments)
    assert error["code"] in run_cli(*arguments, "--ignore", error["code"]).err
