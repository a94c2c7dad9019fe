from tests.diagnostics.case import Call, Case, InputFile

CASES = [
    Case("output-exists", Call("Beta", 2, 3), Call("save", InputFile("lot,k,n\nA,7,10\n"))),
]
