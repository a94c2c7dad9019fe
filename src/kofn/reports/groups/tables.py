"""The display table of `Estimates` or `Shrinkage`."""

import copy
from functools import partial

import numpy as np

from kofn.core.table import Table
from kofn.inference.group_table import GroupTable
from kofn.inference.shrink import Shrinkage
from kofn.rendering.columns import Column
from kofn.rendering.display_table import DisplayTable
from kofn.reports import columns
from kofn.reports.groups.names import format_label, select_name_columns
from kofn.reports.thresholds import describe_rate_bounds, get_finite_bounds

_DESIGN_EFFECT_COLUMN = Column(
    "Counts divided by",
    "design_effect",
    "Trials that belong together, such as seeds in one dish, tell less than independent ones. The "
    "counts were divided by this (the design effect), which widens the interval.",
    optional=True,
)


def build_display_table(table: GroupTable) -> Table:
    """Build a table of each group's name, verdict, counts, estimate and interval."""
    name_columns, rows_per_group = select_name_columns(table._counts), table._rows_per_group
    labels = {  # under generated names, which can't collide with those of the results
        f"label {index}": column.repeat(rows_per_group)
        for index, column in enumerate(name_columns.values())
    }
    values = labels | dict(table._result_columns)
    pattern = ", ".join(["{}"] * len(labels))
    key_columns = [Column(", ".join(name_columns), tuple(labels), pattern=pattern, missing=None)]
    if rows_per_group > 1:
        prior_numbers = np.arange(1, rows_per_group + 1)
        values["prior"] = np.tile(prior_numbers, len(table._counts))
        key_columns.append(columns.PRIOR)
    formats = {
        name: column_format
        for name, column_format in table._formats.items()
        if name in table._result_columns
    }
    formats |= dict.fromkeys(labels, format_label)
    return DisplayTable(Table(values, formats=formats), *key_columns, *_make_result_columns(table))


def _make_result_columns(table: GroupTable) -> list[Column]:
    """Create the display columns that follow the group's name and its prior."""
    options, results = table._summary_options, table._result_columns
    source = "what the other groups suggest" if isinstance(table, Shrinkage) else "the prior"
    has_pieces = "pieces" in results and bool((results["pieces"] > 1).any())
    result_columns = [
        *columns.make_verdict_columns(options),
        columns.COUNT,
        copy.replace(columns.OBSERVED, thresholds=get_finite_bounds(options.bounds)),
        columns.make_mean_column("Estimate", options, f", from the counts and {source}"),
        *columns.make_interval_columns(options, has_pieces=has_pieces),
    ]
    if options.bounds:
        describe_threshold = partial(describe_rate_bounds, options.bounds)
        result_columns.append(columns.make_threshold_column(options, "rate", describe_threshold))
    if "design_effect" in results:
        result_columns.append(_DESIGN_EFFECT_COLUMN)
    return result_columns
