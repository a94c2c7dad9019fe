"""The report on a `Comparison`."""
