"""Filtering and validation of rows, and their conversion to successes and trials."""
