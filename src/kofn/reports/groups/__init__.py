"""Reports on tables of groups: `Estimates` and `Shrinkage`."""
