"""Posteriors of one rate under any prior: integrals, tails, quantiles, modes and HDIs.

The data are k successes and m failures. A point on the rate axis has one of these coordinates:

    rate      p, usually as a `Rate` with its complement q = 1 − p
    log odds  log(p/q)
    step      log odds, minus those of a piece's anchor
    offset    p, minus that of an anchor
    position  log odds, minus those of a row's anchor; named x

An anchor is a reference rate, usually a peak. Densities are with respect to the log odds, unless
they are called rate densities. "Slope" and "curvature" are the first derivative and the negated
second derivative of a log density by the log odds, so the curvature is positive at a peak.

docs/numerics.md has the derivations and the error budget.
"""
