"""Special functions, quadrature, root finding and interpolation: arrays in, arrays out.

Throughout, p is a rate, q = 1 − p, and log(p/q) is its log odds. Docstrings give an array's shape
by naming its axes, as in (node, panel). Arrays with no stated shape are parallel and are combined
elementwise. docs/numerics.md has the derivations and the error budget.
"""
