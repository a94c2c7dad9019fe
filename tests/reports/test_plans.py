"""Reports on one-arm and two-arm designs."""

import json
import re

import numpy as np
import pytest
from scipy import stats

import kofn
from kofn.core.parsing import parse_looks
from tests.reports.axes import (
    get_line_data,
)
from tests.support import get_diagnostic, raises_code

LOOKS = "40 --above 0.25 --looks 20 --futility 0.1 --efficacy 0.9"


@pytest.fixture
def run_plan(capture_cli):
    """Return a function that runs `kofn plan`, and returns its JSON, or its outputs as one line."""

    def run_plan(arguments, expected_status=0):
        stdout, stderr = capture_cli(f"plan {arguments}", expected_status)
        if "--json" in arguments:
            return json.loads(stdout)
        assert max(map(len, stdout.splitlines()), default=0) <= 80
        return " ".join((stdout + stderr).split())

    return run_plan


def get_advice_arguments(diagnostic):
    """Return the options that the advice of `diagnostic` names, as command-line text."""
    flags = []

    def record_option(option):
        flags.append(option.to_flag())
        return ""

    diagnostic.advice.render(record_option)
    return " ".join(flags)


@pytest.mark.parametrize(
    ("arguments", "expected_start"),
    [
        ("--above 0.99 --rate 1", "Test 298, and accept if none fails."),
        ("--below 0.01 --rate 0", "Test 298, and accept if none fails."),
        ("--above 0.25 --rate 0.45", "Test 31, and accept if 12 or more succeed."),
        ("31 --below 0.75", "Test 31, and accept if 19 or fewer fail."),
        ("5 --above 0.001", "A study of 5 tests nothing"),
        (f"{LOOKS} --interim 5/20", "After 5 of 20, stop for futility:"),
        (f"{LOOKS} --interim 6/20", "After 6 of 20, continue to the end:"),
        (f"{LOOKS} --interim 10/20", "After 10 of 20, stop for efficacy, and accept:"),
        (f"{LOOKS} --interim 0/10", "After 0 of 10, continue to the next look, at 20:"),
        (f"{LOOKS} --interim 14/40", "After 14 of 40, the study is complete: don't accept."),
        ("--baseline-rate 20% --rate 50%", "Test 31 in each arm, 62 in all."),
        ("24 --baseline-n 6 --baseline-rate 0.25", "Test 24 in the new arm and 6 in the baseline"),
    ],
)
def test_report_starts_with_the_rule_or_the_decision(run_plan, arguments, expected_start):
    assert run_plan(arguments).startswith(expected_start)


def test_futility_and_efficacy_stops_are_reported_separately(run_plan):
    text = run_plan(LOOKS)
    assert "Stop for futility if 5 or fewer of the first 20 succeed." in text
    assert "for efficacy, and accept, if 10 or more of the first 20 succeed." in text
    (row,) = run_plan(f"{LOOKS} --interim 5/20 --json")
    assert row["decision"] == "stop for futility"
    assert row["prob_futility"] == pytest.approx(stats.binom.cdf(5, 20, 0.25))
    assert row["prob_efficacy"] == pytest.approx(stats.binom.sf(9, 20, 0.25))


def test_futility_boundary_matches_lee_and_liu(run_plan):
    study = "36 --above 0.2 --certainty 0.9 --prior beta(0.2,0.8) --futility 0.001 --looks"
    text = run_plan(f"{study} 10:35")
    assert "none of the first 10 succeeds" in text
    assert "1 of 17, 2 of 21, 3 of 24, 4 of 27, 5 of 29, 6 of 31, 7 of 33, 8 of 34" in text
    assert run_plan(f"{study} 10:35:10") == run_plan(f"{study} 10,20 30")


def test_default_design_omits_assurance_and_stopping(run_plan):
    text = run_plan("--above 0.1 --rate 0.11")
    assert not any(term in text.lower() for term in ("assurance", "stop", "average"))
    note = get_diagnostic(kofn.Design.smallest(rate=0.11, above=0.1).report(), "one-arm-plan")
    assert note.message in text
    assert "--baseline-rate 0.1" in text
    assert "(the assurance)" in run_plan("40 --above 0.25 --prior beta(12,18)")
    columns = ["n", "success", "rate", "prob_success", "prob_early_stop", "expected_n"]
    assert list(run_plan("--above 0.1 --rate 0.11 --json")[0]) == columns


def test_duration_counts_the_trials_of_both_arms(run_plan):
    arguments = "--baseline-rate 10% --rate 11% --per-day 5,000"
    assert "At 5,000 a day, that takes 5 days." in run_plan(arguments)
    null, alternative = run_plan(f"{arguments} --percent --json")
    assert (null["rate"], alternative["rate"], alternative["days"]) == (0.1, 0.11, 5)
    assert [null["prob_success"], alternative["prob_success"]] == pytest.approx(
        [0.05, 0.8], abs=1e-3
    )
    assert run_plan("10 --baseline-rate 0.2 --per-day 0.5 --json")[0]["days"] == 40


def test_report_raises_on_a_duration_past_the_limit():
    with raises_code("out-of-range", values=[1e-300]):
        kofn.Design(40, above=0.25).report(per_day=1e-300)


def test_report_raises_on_interim_that_is_not_a_pair():
    with raises_code("invalid-type"):
        kofn.Design(40, above=0.25).report(interim=7)


@pytest.mark.parametrize(
    ("rule", "claim"),
    [
        ("--below 0", "is below the baseline's."),
        ("--above 2%", "is more than 2 points above the baseline's."),
        ("--above -10%", "is no worse than 10 points below the baseline's."),
        ("--below 5% --relative", "is no worse than 5% above the baseline's."),
        ("--below -5% --relative", "is more than 5% below the baseline's."),
    ],
)
def test_two_arm_rule_states_its_margin(run_plan, rule, claim):
    assert claim in run_plan(f"500 --baseline-rate 30% {rule} --percent")


def test_given_size_reports_a_rate_with_default_power(run_plan):
    assert 0.8 <= run_plan("11620 --baseline-rate 10% --json")[1]["prob_success"] < 0.85


def test_drift_table_includes_the_maximum_false_success_rate():
    design = kofn.TwoArmDesign(100, baseline_n=50, baseline_prior="0.8*beta(40, 120) + 0.2*uniform")
    rates = np.arange(10, 90)[:, None] / 100
    critical_counts = [101 if count is None else count for count in design.boundaries()["success"]]
    success_terms = stats.binom.pmf(range(51), 50, rates) * stats.binom.sf(
        np.subtract(critical_counts, 1), 100, rates
    )
    drift = design.report(0.25).extra_tables["If the baseline has drifted"]
    assert drift["prob_success"].max() == pytest.approx(success_terms.sum(axis=1).max())


def test_two_arm_figure_draws_power_against_the_true_rate():
    design = kofn.TwoArmDesign(24, baseline_n=6, baseline_prior="beta(10, 30)")
    rates, powers = get_line_data(design.plot().axes[0], "chance of accepting")
    critical_counts = design.boundaries()["success"].astype(int)
    success_terms = stats.binom.sf(critical_counts - 1, 24, rates[:, None])
    assert powers == pytest.approx(success_terms @ stats.binom.pmf(range(7), 6, 0.25), abs=1e-12)


def test_one_arm_figure_draws_power_against_the_true_rate():
    (ax,) = kofn.Design(40, above=0.25).plot().axes
    x, y = get_line_data(ax, "accepts")
    assert y == pytest.approx(stats.binom.sf(14, 40, x), abs=1e-9)


def test_two_arm_advice_does_not_keep_the_threshold_as_a_margin(run_plan):
    report = kofn.Design.smallest(rate=0.01, below=0.05).report()
    arguments = get_advice_arguments(get_diagnostic(report, "one-arm-plan"))
    assert arguments == "--baseline-rate 0.05 --rate 0.01 --below 0"
    assert run_plan(arguments).startswith("Test 214 in each arm, 428 in all.")
    with_margin = run_plan("--baseline-rate 0.05 --rate 0.01 --below 0.05")
    assert "worse by a margin of 0.05." in with_margin.partition("Compare")[0]


@pytest.mark.parametrize(
    ("options", "expected_start"),
    [
        ("--below 0.01 --n 298 --interim 1/10", "After 1 of 10, stop for futility: no further"),
        ("--n 40 --above 0.25 --interim 15/20", "After 15 of 20, stop for efficacy, and accept"),
        (
            "--n 40 --above 0.25 --looks 20,30 --futility 0.1 --interim 1/25",
            "After 1 of 25, stop for futility: with these counts, an earlier look",
        ),
    ],
)
def test_decided_study_is_told_to_stop(run_cli, options, expected_start):
    assert run_cli(f"plan {options}").startswith(expected_start)


def test_markdown_includes_the_size_and_duration(run_cli, tmp_path):
    run_cli("plan --baseline-rate 10% --n 500 --per-day 100 --out plan.md")
    assert re.search("500 in each arm.* 10 days", (tmp_path / "plan.md").read_text())


def test_informative_baseline_prior_adds_a_drift_table(run_cli):
    design = kofn.TwoArmDesign(24, baseline_n=6, baseline_prior="beta(11, 32)")
    drift = design.report(0.25, [0.6]).extra_tables["If the baseline has drifted"]
    assert drift["rate"].tolist() == drift["baseline_rate"].tolist()
    assert drift["prob_success"][0] < 0.02 < 0.2 < drift["prob_success"][-1]
    assert "drifted" not in run_cli("plan --baseline-rate 25% --n 24")


def test_final_analysis_command_runs_as_printed(run_cli):
    design = kofn.TwoArmDesign(24, baseline_n=6, baseline_prior="0.8*beta(11,32) + 0.2*uniform")
    command = str(design).partition("kofn ")[2].replace("\\\n", "")
    assert "\n" not in command
    assert run_cli(command.replace("K/6", "1/6").replace("K/24", "20/24")).startswith("new passes")
    assert "--split baseline=1 --split new=4" in " ".join(command.split())


def test_command_of_equal_arms_states_an_equal_split():
    assert "--split equal" in str(kofn.TwoArmDesign(30))


@pytest.mark.parametrize(
    ("arguments", "named_option"),
    [
        ("--baseline-rate 0.1 --rate 0.2 --looks 20", "looks"),
        ("40 --baseline-rate 0.1 --interim 3/20", "interim"),
        ("40 --above 0.1 --baseline-n 20", "--baseline-rate"),
        ("--baseline-rate 0.1 --rate 0.2 --baseline-n 20", "--allocation"),
        ("--baseline-rate 0.1", "--rate"),
        ("40 --above 0.1 --looks 35:10", "FIRST:LAST"),
        ("40 --above 0.1 --power 0.9", "--n"),
        ("--width 5% --rate 0.3", '--prior "beta(mean=0.3, n=20)"'),
        ("--baseline-rate 10% --rate 8% --lower-is-better", "--below 0"),
    ],
)
def test_plan_exits_on_invalid_command_line_options(run_plan, arguments, named_option):
    assert named_option in run_plan(arguments, expected_status=2)


@pytest.mark.parametrize(
    ("arguments", "make_plan", "code", "values"),
    [
        ("--rate 0.1", lambda: kofn.Design.smallest(rate=0.1), "missing-option", []),
        (
            "40 --above 0.1 --looks 1:1e11",
            lambda: kofn.Design(40, above=0.1, looks=parse_looks(["1:1e11"], 40)),
            "size-limit",
            [1001, 1000],
        ),
        (
            "40 --above 0.1 --interim 3/50",
            lambda: kofn.Design(40, above=0.1).report(interim=(3, 50)),
            "out-of-range",
            [50, 40],
        ),
        (
            "40 --above 0.1 --futility 0.1",
            lambda: kofn.Design(40, above=0.1, futility=0.1),
            "missing-option",
            [],
        ),
        (
            "--baseline-rate 10% --rate 12% --above 10%",
            lambda: kofn.TwoArmDesign.smallest(baseline_rate=0.1, rate=0.12, above=0.1),
            "rate-misses-threshold",
            [0.12, 0.2],
        ),
        ("40 --above 0", lambda: kofn.Design(40, above=0), "out-of-range", [0]),
    ],
)
def test_invalid_design_raises_in_python_and_exits_in_the_shell(
    run_plan, arguments, make_plan, code, values
):
    with raises_code(code, values=values):
        make_plan()
    assert run_plan(arguments, expected_status=2)
