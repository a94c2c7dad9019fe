import numpy as np
import polars as pl

from tests.diagnostics.case import Call, Case, InputFile
from tests.inference.datasets import INPUTS, LOG_COLUMNS, simulate_attempts


def make_file(columns):
    return InputFile(pl.DataFrame(columns).write_csv())


def make_comparison_case(code, file, **tally_options):
    return Case(code, Call("tally", file, **tally_options), Call("compare"))


def make_centre_log():
    arm, centre, trial = np.indices((2, 4, 50)).reshape(3, -1)
    return make_file({"x": centre, "arm": arm, "bought": trial < np.where(centre % 2, 45, 5)})


USERS = np.r_[0:100, 0:30]
SECOND_ROWS = make_file({"x": USERS, "arm": USERS % 2, "bought": np.arange(130) >= 100})
MULTICENTRE = InputFile((INPUTS / "multicentre.csv").read_text())
END_DATES = InputFile((INPUTS / "date_of_outcome.csv").read_text())
PLATFORMS = InputFile("x,arm,k,n\np,a,180,5800\np,b,201,5800\nq,a,985,5800\nq,b,1090,5800\n")
DISHES = InputFile("x,arm,k,n\n1,a,15,50\n2,a,33,50\n3,a,25,50\n1,b,24,50\n2,b,36,50\n3,b,20,50\n")
COUNT_COLUMNS = {"successes": "k", "trials": "n", "by": "arm"}

CASES = [
    Case("repeated-subjects", Call("tally", SECOND_ROWS, **LOG_COLUMNS)),
    Case(
        "repeated-subjects",
        Call("tally", make_file(simulate_attempts(question_count=60)), outcome="right", by="model"),
        Call("estimate"),
    ),
    Case(
        "blank-identifier",
        Call("tally", InputFile("plate,ok\nR1,1\n-,0\nR2,0\n"), outcome="ok", cluster="plate"),
    ),
    make_comparison_case("unused-strata", make_centre_log(), **LOG_COLUMNS),
    make_comparison_case("available-strata", MULTICENTRE, outcome="y", by="arm"),
    make_comparison_case("available-strata", DISHES, **COUNT_COLUMNS),
    make_comparison_case("common-trend", PLATFORMS, **COUNT_COLUMNS),
    make_comparison_case("allocation-drift", END_DATES, outcome="fate", success="pupa", by="diet"),
]
