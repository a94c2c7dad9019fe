import polars as pl

from tests.diagnostics.case import Call, Case, InputFile
from tests.inference.datasets import (
    DAILY_COLUMNS,
    LOG_COLUMNS,
    RAMP,
    make_answer_log,
    simulate_attempts,
    simulate_events,
)


def make_file(frame):
    return InputFile(frame.write_csv())


def make_comparison_case(code, file, tally_options, **compare_options):
    return Case(code, Call("tally", file, **tally_options), Call("compare", **compare_options))


ARM_COLUMNS = {"successes": "k", "trials": "n", "by": "arm"}
ANSWER_COLUMNS = {"outcome": "right", "by": "model"}

TWO_ARMS = InputFile("arm,k,n\nblue,50,500\ngreen,65,500\n")
RARE_EVENTS = InputFile("arm,k,n\ncontrol,200,40000\nB,240,40000\nC,0,40\n")
OVERDISPERSED = InputFile("arm,species,k,n\na,x,10,50\nb,x,30,50\na,y,40,50\nb,y,20,50\n")
ANSWERS = make_file(make_answer_log(18, 3, 380, 99))
EVENTS = simulate_events()
RAMP_BY_SITE = pl.concat([RAMP.with_columns(site=pl.lit(site)) for site in ("north", "south")])
CROSSOVER = pl.DataFrame({"user": [*range(40)] * 2, "arm": ["a"] * 40 + ["b"] * 40}).with_columns(
    bought=pl.col("user") % 3 == 0, school=pl.col("user") // 5
)
ATTEMPTS_BY_COLUMN = (
    simulate_attempts(question_count=40)
    .with_columns(attempt=pl.int_range(pl.len()).over("question", "model"))
    .pivot("model", values="right")
    .drop("attempt")
)
SPECIES_LABELS = {"arm": ["control", "treated"] * 2, "species": ["oak", "oak", "ash", "ash"]}

CASES = [
    Case("repeated-subjects", Call("tally", make_file(EVENTS), **LOG_COLUMNS)),
    Case(
        "repeated-identifier",
        Call("tally", make_file(simulate_events(is_correlated=False)), **LOG_COLUMNS),
    ),
    Case("intervals-widened", Call("tally", OVERDISPERSED, **ARM_COLUMNS)),
    make_comparison_case("allocation-drift", make_file(RAMP), DAILY_COLUMNS),
    make_comparison_case(
        "allocation-drift", make_file(RAMP_BY_SITE), DAILY_COLUMNS | {"within": "site"}
    ),
    make_comparison_case("overdispersed-rows", OVERDISPERSED, ARM_COLUMNS),
    make_comparison_case("shared-units", make_file(CROSSOVER), LOG_COLUMNS | {"unit": "user"}),
    make_comparison_case(
        "shared-units", make_file(CROSSOVER), LOG_COLUMNS | {"unit": "user", "cluster": "school"}
    ),
    make_comparison_case("unused-pairing", ANSWERS, ANSWER_COLUMNS),
    make_comparison_case("cluster-not-paired", ANSWERS, ANSWER_COLUMNS | {"cluster": "question"}),
    make_comparison_case(
        "cluster-not-paired",
        make_file(ATTEMPTS_BY_COLUMN),
        {"outcome": ["old", "new"], "cluster": "question"},
    ),
    make_comparison_case("combined-arms", OVERDISPERSED, ARM_COLUMNS | {"by": ["species", "arm"]}),
    Case("combined-arms", Call("Counts", [5, 7, 6, 9], 12, labels=SPECIES_LABELS), Call("compare")),
    Case(
        "unknown-column", Call("Counts", [5, 7, 6, 9], 12, labels=SPECIES_LABELS, within="specis")
    ),
    make_comparison_case("default-prior-sensitivity", RARE_EVENTS, ARM_COLUMNS),
    make_comparison_case(
        "default-prior-sensitivity", RARE_EVENTS, ARM_COLUMNS, prior="control=beta(1,200)"
    ),
    make_comparison_case("default-baseline", TWO_ARMS, ARM_COLUMNS, above=0.01),
    make_comparison_case("unknown-arm", TWO_ARMS, ARM_COLUMNS, baseline="gren"),
    make_comparison_case("threshold-direction", TWO_ARMS, ARM_COLUMNS, below=0.01),
    make_comparison_case("out-of-range", TWO_ARMS, ARM_COLUMNS, above=5),
    make_comparison_case("out-of-range", TWO_ARMS, ARM_COLUMNS, above=-10, relative=True),
    Case("conflicting-options", Call("compare", ["beta(3, 7)", "beta(5, 5)"], prior="jeffreys")),
    Case("invalid-prior", Call("Counts", [7], [10]), Call("estimate", prior=[])),
]
