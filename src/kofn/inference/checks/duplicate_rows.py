"""The check that a table of counts is not several copies of one table."""

import math

import numpy as np
lazy from scipy import special

from kofn.aggregation.options import to_option_value
from kofn.aggregation.row_copies import RowCopies, find_row_copies
from kofn.aggregation.rows.first_pass import CheckedRows
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.numerics.arrays import Floats

_MAX_PROBABILITY = 0.01  # two arms of 500 trials repeat by chance about twice in 1,000


def check_duplicate_rows(checked: CheckedRows) -> list[Diagnostic]:
    """Diagnose a table of counts that repeats whole, with a false-alarm rate under 1%."""
    options = checked.reader.options
    if options.distinct or checked.has_single_trials:
        return []
    copies = find_row_copies(checked)
    if copies is None or not is_duplicated(copies):
        return []
    message = (
        f"The table is {copies.copy_count:,} copies of the same rows, which is unlikely by chance. "
        f"Each trial would be counted {copies.copy_count:,} times."
    )
    dismissal = {"ignore": to_option_value([*options.ignore, "duplicate-rows"])}
    fixes = [Fix("Count every row, if each has different trials", "tally", dismissal)]
    if copies.has_ties:  # `distinct` would also drop the rows that are equal by chance
        message += " Remove the extra copies from the data."
    else:
        fixes.insert(0, Fix("Count identical rows once", "tally", {"distinct": True}))
    return [Diagnostic("duplicate-rows", message, fixes=fixes, values=[copies.copy_count])]


def is_duplicated(copies: RowCopies) -> bool:
    """Return whether independent binomial rows would repeat so with a probability under 1%.

    By the normal approximation, r counts with variance v are equal with probability
    (2πv)^((1 − r)/2)/√r. A cell's probability is bounded by the sum over all partitions of its rows
    into sets of r. Labels and trials may be equal by design, so they are no evidence.
    """
    size = copies.copy_count
    variance: Floats = copies.mean_k * (1 - copies.mean_k / copies.n.clip(min=1))
    spread: Floats = (2 * math.pi * variance).clip(min=math.ulp(0))
    log_spread: Floats = np.log(spread)
    log_equal: Floats = ((1 - size) / 2 * log_spread - math.log(size) / 2).clip(max=0)
    set_count: Floats = copies.row_count / size
    log_partitions: Floats = special.gammaln(copies.row_count + 1) - special.gammaln(set_count + 1)
    log_partitions -= set_count * math.lgamma(size + 1)
    log_probabilities: Floats = (log_partitions + set_count * log_equal).clip(max=0)
    return bool(log_probabilities.sum() < math.log(_MAX_PROBABILITY))
