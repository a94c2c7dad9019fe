"""Likelihoods of observed counts, with their tests and confidence intervals."""
