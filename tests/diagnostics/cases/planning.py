from tests.diagnostics.case import Call, Case

CASES = [
    Case("conflicting-options", Call("Design", 40, above=0.2, below=0.4)),
    Case(
        "conflicting-options", Call("Design", 40, above=0.2, looks=[9], futility=0.9, efficacy=0.1)
    ),
    Case("conflicting-options", Call("TwoArmDesign", 40, above=0, below=0.1)),
    Case("conflicting-options", Call("TwoArmDesign", 40, looks=[20])),
    Case("missing-option", Call("Design", 40, above=0.2, futility=0.1)),
    Case("missing-option", Call("TwoArmDesign", 40, relative=True)),
    Case(
        "missing-option", Call("TwoArmDesign.smallest", baseline_rate=0.2, rate=0.5, relative=True)
    ),
    Case(
        "missing-option", Call("TwoArmDesign.smallest", baseline_rate=0.6, rate=0.3, relative=True)
    ),
    Case("rate-misses-threshold", Call("Design.smallest", rate=0.1, above=0.25)),
    Case("rate-misses-threshold", Call("Design.smallest", rate=0.45, below=0.25)),
    Case("rate-misses-threshold", Call("TwoArmDesign.smallest", baseline_rate=0.5, rate=0.2)),
]
