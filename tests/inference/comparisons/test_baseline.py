"""The baseline of a verdict never depends on the order of a file's or frame's rows."""

import numpy as np
import polars as pl
import pytest

from kofn import Counts, compare, estimate, tally
from kofn.cli import main
from tests.inference.datasets import DAILY_COLUMNS, RAMP
from tests.support import get_codes, raises_code

COLUMNS = {"successes": "k", "trials": "n", "by": "arm"}


def make_rows(names):
    return {"arm": names, "k": [50, 90, 70][: len(names)], "n": [500] * len(names)}


def get_verdicts(result):
    return {row["arm"]: row["verdict"] for row in result.table().to_dicts()}


def test_verdict_on_frame_needs_a_baseline_in_every_engine(make_frame):
    counts = tally(make_frame(make_rows(["main", "candidate"])), **COLUMNS)
    fixes = [{"baseline": "candidate"}, {"baseline": "main"}]
    for arms in (counts, estimate(counts), estimate(counts).posteriors):
        with raises_code("missing-baseline", fixes=fixes, values=["candidate", "main"]):
            compare(arms, certainty=0.95)
        result = compare(arms, certainty=0.95, baseline="main")
        assert get_verdicts(result) == {"main": None, "candidate": "pass"}


def test_posteriors_under_several_priors_need_a_baseline():
    estimates = estimate(tally(make_rows(["a", "b"]), **COLUMNS), prior=["uniform", "jeffreys"])
    with raises_code("missing-baseline"):
        compare(estimates.posteriors, certainty=0.95)


@pytest.mark.parametrize("names", [["A", "B"], ["old", "new"], ["Control", "control", "new"]])
def test_conventional_or_ambiguous_names_are_not_guessed(names):
    with raises_code("missing-baseline"):
        compare(tally(make_rows(names), alike="keep", **COLUMNS), certainty=0.95)


def test_named_control_gives_the_same_verdicts_in_any_row_order():
    frame = pl.DataFrame(make_rows(["new", "Placebo", "other"]))
    for seed in range(4):
        counts = tally(frame.sample(fraction=1, shuffle=True, seed=seed), **COLUMNS)
        verdicts = get_verdicts(compare(counts, certainty=0.99))
        assert verdicts == {"Placebo": None, "new": "fail", "other": "undecided"}


def test_hand_built_arms_keep_their_order():
    counts = Counts([50, 90], 500, labels={"arm": ["main", "candidate"]})
    result = compare(counts, certainty=0.95)
    assert (result.baseline, get_codes(result)) == ("main", ["default-baseline"])


def test_missing_baseline_is_reported_with_other_failed_checks():
    ramp = RAMP.with_columns(pl.col(DAILY_COLUMNS["by"]) + " page")
    with raises_code("missing-baseline") as caught:
        compare(tally(ramp, **DAILY_COLUMNS), certainty=0.95)
    assert get_codes(caught.value) == ["missing-baseline", "allocation-drift"]


def test_gate_does_not_pass_a_worse_candidate_that_is_listed_first(tmp_path, capsys):
    questions = np.arange(300).repeat(4)
    for name, solved_count in (("candidate", 189), ("main", 210)):
        frame = pl.DataFrame({"question": questions, "passed": questions < solved_count})
        frame.write_csv(tmp_path / f"{name}.csv")
    command = ["compare", str(tmp_path / "candidate.csv"), str(tmp_path / "main.csv")]
    command += ["--outcome", "passed", "--by", "file", "--within", "question"]
    command += ["--above", "-1%", "--certainty", ".95", "--require-pass"]
    assert main(command) == 2
    assert "--baseline main.csv" in capsys.readouterr().err
    assert main([*command, "--baseline", "main.csv"]) == 1
    assert "candidate.csv fails" in capsys.readouterr().out
