"""Charts of distributions, likelihoods and counts, which any report may use."""
