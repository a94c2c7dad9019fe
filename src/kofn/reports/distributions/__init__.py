"""Reports on priors, and on posteriors from counts that were given directly."""
