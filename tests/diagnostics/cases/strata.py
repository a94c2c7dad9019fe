from tests.diagnostics.case import Call, Case, InputFile


def make_case(code, rows, **compare_options):
    file = InputFile("arm,site,k,n\n" + "\n".join(rows))
    counts = Call("tally", file, successes="k", trials="n", by="arm", within="site")
    return Case(code, counts, Call("compare", **compare_options))


ONE_SITE = ["control,x,100,500", "new,x,160,500"]

CASES = [
    make_case("heterogeneous-strata", [*ONE_SITE, "control,y,150,500", "new,y,120,500"]),
    make_case("too-few-strata", ONE_SITE, strata_model="sampled"),
    make_case(
        "underdispersed-strata",
        [
            f"control,{site},{100 + 9 * site},500\nnew,{site},{110 + 9 * site},500"
            for site in range(4)
        ],
        strata_model="sampled",
    ),
]
