"""Reports, charts and display tables as plain data, and their renderers. No statistics.

The renderers are in `terminal`, `figures` and `writers`. `saving` selects a writer by file suffix.
"""
