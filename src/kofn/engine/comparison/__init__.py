"""Comparisons of independent rates: the probability of being best, differences and ratios."""
