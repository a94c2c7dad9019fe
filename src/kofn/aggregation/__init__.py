"""Options, row checks and sums: from a `Source` to the counts of each group. No statistics.

`rows.check_rows` filters and validates the rows, and `groups.sum_groups` then aggregates them.
The modules beside those two packages hold what both use.
"""
