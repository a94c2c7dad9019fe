"""Estimates, comparisons and shrinkage of groups, with their statistical checks."""
