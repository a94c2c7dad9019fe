"""Readers that turn a file or dataframe into a `Source`. The entry point is `open_source`."""
