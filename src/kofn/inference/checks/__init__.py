"""Statistical checks, one module for each kind.

A check is a function that returns diagnostics and raises nothing. `tally` and `compare` pass them
to `enforce_checks`. `kofn.core.ignore` lists the codes, and which of them are errors.
"""
