"""Aggregation of validated rows by group, and by unit, cluster and stratum if requested."""
