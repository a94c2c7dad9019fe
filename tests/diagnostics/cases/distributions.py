from tests.diagnostics.case import Call, Case

CASES = [
    Case("elir-undefined", Call("prior", "uniform(0.2, 0.6)"), Call("effective_n", method="elir")),
    Case("empty-range", Call("prior", "beta(2, 3)"), Call("truncate", lower=0.6, upper=0.2)),
]
