from tests.diagnostics.case import Call, Case, InputFile

LOTS = InputFile("lot,k,n\nA,7,10\nB,8,10\n")
COUNTS = {"successes": "k", "trials": "n"}
LOG = InputFile("user,ok\na,1\na,0\nb,0\nc,1\n")

CASES = [
    Case("conflicting-options", Call("tally", LOTS, **COUNTS, by="lot", overall=True)),
    Case("conflicting-options", Call("tally", LOG, outcome="ok", unit="user", cluster="user")),
    Case("missing-option", Call("tally", LOTS, **COUNTS, pool_columns=True)),
]
