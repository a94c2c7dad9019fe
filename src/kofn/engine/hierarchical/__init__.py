"""The hierarchical beta-binomial model: posteriors of its parameters, groups and a new group."""
