"""The summary columns that `SummaryOptions` requests, computed for every row of a batch."""

import numpy as np

from kofn.engine.posterior.batch import Batch
from kofn.engine.posterior.hdi import compute_hdi
from kofn.engine.posterior.rows import DistributionRows
from kofn.engine.summary_options import SummaryOptions
from kofn.numerics.arrays import Floats, Ints
from kofn.numerics.ragged import find_owner_starts
from kofn.numerics.rates import Rate

type SummaryColumns = dict[str, Floats]
"""Maps a column name to an array with one entry for each row."""

QUANTILE_NAMES = ("median", "lower", "upper")


def get_interval_column_names(options: SummaryOptions) -> list[str]:
    """Return the names of the columns for the median and the interval."""
    names = list(QUANTILE_NAMES) if options.level else []
    if options.hdi:
        names.append("pieces")
    return names


def get_summary_column_names(options: SummaryOptions) -> list[str]:
    """Return the names of all the summary columns, in order."""
    names = ["mean", "sd", *get_interval_column_names(options)]
    if options.bounds:
        names.append("prob")
    if options.evidence:
        names.append("log_evidence")
    return names


def summarise_batch(batch: Batch, options: SummaryOptions) -> SummaryColumns:
    """Compute the columns of `get_summary_column_names` for every row of `batch`.

    For an HDI, "lower" and "upper" are its outer ends, and "pieces" is its number of intervals.
    """
    row_count = len(batch.smooth_weight)
    columns = {"mean": batch.mean().p, "sd": batch.std()}
    columns |= {name: rate.p for name, rate in compute_summary_quantiles(batch, options).items()}
    if options.hdi:
        intervals, _ = compute_hdi(batch, options.level)
        first, last = find_outer_intervals(intervals.row, row_count)
        columns["lower"], columns["upper"] = intervals.lower[first], intervals.upper[last]
        columns["pieces"] = last - first + 1.0
    if options.bounds:
        lower, upper, *inclusion_flags = options.bounds
        bounds: Floats = np.full((2, row_count), [[lower], [upper]])
        columns["prob"] = batch.compute_probability(np.arange(row_count), *bounds, *inclusion_flags)
    if options.evidence:
        columns["log_evidence"] = batch.compute_log_evidence()
    return columns


def compute_summary_quantiles(batch: DistributionRows, options: SummaryOptions) -> dict[str, Rate]:
    """Return each row's median and, unless `options.hdi`, the ends of its equal-tailed interval.

    The result is empty if `options.level` is 0.
    """
    if not options.level:
        return {}
    names = QUANTILE_NAMES[:1] if options.hdi else QUANTILE_NAMES
    tail = 0.5 * (1 - options.level)
    levels = Rate(*np.array([[0.5, tail, 1 - tail], [0.5, 1 - tail, tail]]))
    flat_index: Ints = np.arange(len(batch.smooth_weight) * len(names))
    rows, level_index = np.divmod(flat_index, len(names))
    quantiles = batch.compute_quantile(rows, levels.take(level_index))
    return {
        name: quantiles.take(slice(index, None, len(names))) for index, name in enumerate(names)
    }


def find_outer_intervals(row: Ints, row_count: int) -> tuple[Ints, Ints]:
    """Return the indices of each row's first and last HDI interval, given each interval's `row`."""
    starts = find_owner_starts(row, row_count)
    return starts[:-1], starts[1:] - 1
