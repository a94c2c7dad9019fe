from tests.diagnostics.case import Call, Case, InputFile

COUNTS = {"successes": "k", "trials": "n"}
SEEDS = "lot,day,k,n\nA,3,40,50\nA,7,43,50\nA,14,45,50\nB,3,34,50\nB,7,36,50\nB,14,38,50\n"
COPIES = InputFile("arm,k,n\n" + "A,450,500\nB,435,500\n" * 2)
TRIALS = InputFile("trial,a,a_n,b,b_n\nT1,20,200,31,198\nT2,9,300,14,305\n")
ARM_COLUMNS = {"successes": ["a", "b"], "trials": ["a_n", "b_n"]}
ATTEMPTS = InputFile(
    "model,question,ok\n"
    + "".join(
        f"{model},{question},{int(attempt % 4 < question % 4)}\n"
        for model, attempt_count in [("baseline", 4), ("new", 8)]
        for question in range(40)
        for attempt in range(attempt_count)
    )
)

CASES = [
    Case("cumulative-counts", Call("tally", InputFile(SEEDS), **COUNTS, by="lot")),
    Case("cumulative-counts", Call("tally", InputFile(SEEDS), **COUNTS, by="lot", within="day")),
    Case(
        "unordered-time",
        Call("tally", InputFile(f"{SEEDS}B,,39,50\n"), **COUNTS, by="lot", cumulative="day"),
    ),
    Case("duplicate-rows", Call("tally", COPIES, **COUNTS, by="arm")),
    Case(
        "conflicting-options", Call("tally", InputFile("ok\n1\n0\n"), outcome="ok", distinct=True)
    ),
    Case("rows-as-arms", Call("tally", TRIALS, **ARM_COLUMNS), Call("compare")),
    Case(
        "unequal-attempts",
        Call("tally", ATTEMPTS, outcome="ok", by="model", unit="question", within="question"),
        Call("compare"),
    ),
]
