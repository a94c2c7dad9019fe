"""A writer for each file format. `saving` maps suffixes to them."""
