"""The check that rows of counts are not running totals of the same trials."""

import math
from collections.abc import Sequence

import numpy as np
lazy from scipy import special

from kofn.aggregation.count_series import CountSeries, iterate_monotonic_series
from kofn.aggregation.options import to_option_value
from kofn.aggregation.rows.first_pass import CheckedRows
from kofn.aggregation.rows.reader import RowReader
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.messages import quote_value
from kofn.numerics.arrays import Bools, Floats, Ints

_MAX_PROBABILITY = 0.001
_MAX_CONSTANT_TRIALS_PROBABILITY = 0.05  # the same subjects are often scored on only a few days
# Between periods, on the log odds. Each model's likelihood is averaged over these.
_RATE_STANDARD_DEVIATIONS = (0.0, 0.0125, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8)
_MIN_COUNT_VARIANCE = 1 / (2 * math.pi)  # keeps the normal density of an integer at most 1
_MIN_GROWTH_BAYES_FACTOR = 3  # positive evidence on the scale of Kass and Raftery (1995)
_MAX_STEADY_RATIO = 2  # between the first trials and the mean early and late increments


def check_cumulative_counts(checked: CheckedRows) -> list[Diagnostic]:
    """Diagnose counts that are summed over a column of times along which they never fall.

    If the order of the rows is random, the false-alarm rate for each such column is under 0.1%,
    or under 5% with constant trials. It is under 2% for simulated traffic that grows by up to 20%
    a day for a week or more; a shorter or steeper ramp can't be told from running totals.
    `is_cumulative` has the rule.
    """
    reader, options = checked.reader, checked.reader.options
    if options.cumulative is not None or not options.names_groups or checked.has_single_trials:
        return []
    if (checked.counted_sums["rows"] <= 1).all():
        return []
    for series in iterate_monotonic_series(checked):
        if not is_cumulative(series.series_index, series.k, series.n):
            continue
        name = reader.column_names[series.time_column]
        message = (
            f"The counts never fall as {quote_value(name)} advances, which is unlikely by chance. "
            "If they are running totals, adding up the rows counts the same trials many times."
        )
        dismissal = {"ignore": to_option_value([*options.ignore, "cumulative-counts"])}
        fixes = [
            _make_cumulative_fix(reader, series),
            Fix("Add the rows up, if each has different trials", "tally", dismissal),
        ]
        return [Diagnostic("cumulative-counts", message, fixes=fixes, column=name)]
    return []


def is_cumulative(series_index: Ints, k: Floats, n: Floats) -> bool:
    """Return whether series that never fall are unlikely to be separate counts.

    The probability that a random order of each series never falls must be under 1/1,000, or 1/20
    if every series has constant trials and rising successes. Growing traffic also orders separate
    counts, so series with growing trials are exempt if a Bayes factor favours that explanation.
    Trials that rise steadily from zero are typical of running totals and rare in traffic, so they
    need a factor of 1,000 for purely binomial counts.

    Args:
        series_index: Each point's series, numbered from 0 and sorted.
        k: The successes, in chronological order within each series.
        n: The trials, likewise.
    """
    is_first: Bools = np.diff(series_index, prepend=-1) > 0
    k_step: Floats = np.where(is_first, k, np.diff(k, prepend=0))
    n_step: Floats = np.where(is_first, n, np.diff(n, prepend=0))
    # Of the m! orders of a series, those that only permute equal points never fall.
    tie_index = np.cumsum(is_first | (k_step > 0) | (n_step > 0))
    log_probability = _sum_log_factorials(tie_index) - _sum_log_factorials(series_index)
    if not n_step[~is_first].any():
        do_all_rise = np.bincount(series_index, k_step * ~is_first).all()
        limit = _MAX_CONSTANT_TRIALS_PROBABILITY if do_all_rise else _MAX_PROBABILITY
        return log_probability < math.log(limit) - 1e-9  # exactly 1/20 is not under the limit
    if log_probability >= math.log(_MAX_PROBABILITY):
        return False
    # Differencing has a unit Jacobian, so the two densities are of the same data.
    cumulative = _compute_log_likelihood(series_index, k_step, n_step, _RATE_STANDARD_DEVIATIONS)
    if _has_steady_increments(series_index, n_step):
        separate = _compute_log_likelihood(series_index, k, n, [0.0])
        return separate - cumulative < -math.log(_MAX_PROBABILITY)
    separate = _compute_log_likelihood(series_index, k, n, _RATE_STANDARD_DEVIATIONS)
    return separate - cumulative < math.log(_MIN_GROWTH_BAYES_FACTOR)


def _has_steady_increments(series_index: Ints, increments: Floats) -> bool:
    """Return whether the first, the early and the late `increments` have similar means."""
    position: Ints = np.arange(len(series_index)) - np.searchsorted(series_index, series_index)
    is_late: Bools = 2 * position >= np.bincount(series_index)[series_index]
    phases = position == 0, (position > 0) & ~is_late, is_late
    means = [float(increments[is_in_phase].mean()) for is_in_phase in phases if is_in_phase.any()]
    return max(means) <= _MAX_STEADY_RATIO * min(means)


def _sum_log_factorials(index: Ints) -> float:
    """Return the log of the product of the factorials of each value's frequency."""
    return float(special.gammaln(np.bincount(index) + 1).sum())


def _compute_log_likelihood(
    series_index: Ints, k: Floats, n: Floats, standard_deviations: Sequence[float]
) -> float:
    """Return the normal log likelihood of independent counts, with a rate for each series.

    The extra-binomial variance of a period is at least that of one of the mean size, since its
    successes may come late, from earlier trials.
    """
    total_k, total_n = np.bincount(series_index, k), np.bincount(series_index, n)
    rate: Floats = (total_k / np.maximum(total_n, 1))[series_index]
    mean_n: Floats = (total_n / np.bincount(series_index))[series_index]
    trial_variance: Floats = rate * (1 - rate)
    binomial_variance: Floats = n * trial_variance + _MIN_COUNT_VARIANCE
    slope: Floats = np.maximum(n, mean_n) * trial_variance  # of the mean, by the log odds
    squared_residual: Floats = (k - n * rate) ** 2
    log_likelihoods = []
    for standard_deviation in standard_deviations:
        variance: Floats = binomial_variance + (standard_deviation * slope) ** 2
        deviance: Floats = np.log(variance) + squared_residual / variance
        log_likelihoods.append(-deviance.sum() / 2)
    return float(special.logsumexp(log_likelihoods)) - math.log(len(log_likelihoods))


def _make_cumulative_fix(reader: RowReader, series: CountSeries) -> Fix:
    """Create the fix that keeps the last row of every series, and gives the time no other role."""
    names, time = reader.column_names, series.time_column
    options: dict[str, object] = {"cumulative": names[time]}
    within = [column for column in reader.within if column != time]
    if reader.cluster == time:
        options["cluster"] = None
    if series.has_early_end:  # the last time of a group would omit these series
        may_cluster = reader.cluster in (None, time) and reader.options.rows != "sum"
        if may_cluster and len(series.series_columns) == 1:
            options["cluster"] = names[series.series_columns[0]]
        else:
            within += series.series_columns
    if within != reader.within:
        options["within"] = to_option_value([names[column] for column in within]) or None
    has_keys = reader.options.by or within or options.get("cluster", reader.cluster)
    if not (has_keys or reader.options.overall):  # only the time made the rows combine
        options["overall"] = True
    return Fix(f"Count only the last {quote_value(names[time])} of each group", "tally", options)
