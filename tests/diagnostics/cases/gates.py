from tests.diagnostics.case import Call, Case, InputFile

COLUMNS = {"successes": "k", "trials": "n", "by": "arm"}


def make_case(code, rows, **options):
    file = InputFile("\n".join(["arm,k,n", *rows, ""]))
    return Case(code, Call("tally", file, **COLUMNS), Call("compare", **options))


BROKEN_SPLIT = ["control,2125,20981", "new,2144,19607"]
PLANNED_SPLIT = ["control,1800,18050", "new,210,1950"]

CASES = [
    make_case("missing-baseline", ["blue,50,500", "green,65,500"], certainty=0.95),
    make_case("unequal-split", BROKEN_SPLIT, certainty=0.95),
    make_case("unequal-split", PLANNED_SPLIT),
    make_case("split-mismatch", PLANNED_SPLIT, split="equal"),
    make_case("split-mismatch", BROKEN_SPLIT, split=["control=2", "new=1"]),
    make_case("conflicting-options", PLANNED_SPLIT, strata_model="sampled"),
    Case("conflicting-options", Call("compare", ["beta(2, 3)", "beta(3, 2)"], split="equal")),
]
