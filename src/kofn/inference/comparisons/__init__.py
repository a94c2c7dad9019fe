"""The parts of `compare`: arms, strata, priors, options and verdicts."""
