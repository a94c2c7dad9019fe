"""Diagnostics, errors, validation, and `Result` and `Table` as data."""
