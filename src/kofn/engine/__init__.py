"""Numerical kernels for posteriors. Each has a batch axis: one posterior is a batch of one."""
