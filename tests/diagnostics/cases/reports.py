from tests.diagnostics.case import Call, Case

CASES = [
    Case("looks-without-stops", Call("Design", 40, above=0.25, looks=[20])),
]
