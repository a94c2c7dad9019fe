"""Reports on the sampling model: likelihoods and predictive distributions."""
