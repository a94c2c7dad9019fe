"""`sample_size`: the number of trials at which the expected interval is narrow enough.

The expected width after n trials is Σ_k P(k) · width(k), where P is the prior predictive and
width(k) is that of the posterior's equal-tailed interval. Each summand is a *term*.
"""

import math
from bisect import bisect
from collections.abc import Callable
from functools import cache, partial

import numpy as np
lazy from scipy.special import xlogy

from kofn.core import validation
from kofn.core.errors import InputError
from kofn.core.intervals import get_equal_tailed_levels
from kofn.core.limits import get_work_limit
from kofn.core.messages import Option
from kofn.distributions.base import Distribution
from kofn.engine.batches.summaries import summarise_posteriors
from kofn.engine.posterior.measure import Measure
from kofn.engine.summary_options import DEFAULT_LEVEL, PROBABILITY_TOLERANCE, SummaryOptions
from kofn.numerics.arrays import TINY, Bools, Floats, Ints
from kofn.numerics.chunks import map_chunks
from kofn.numerics.quadrature import integrate, make_panels
from kofn.numerics.ragged import expand_ranges, sum_by_owner
from kofn.numerics.special import log_binomial_peak
from kofn.planning.limits import check_planning_prior

# The expected width.
_SUMMED_END_COUNTS = 1500  # counts summed at each end of 0 to n; the terms between are integrated
# The largest sampling error considered, in units of √n·arcsin √p. A larger one has a probability
# below exp(−25).
_MAX_ANGLE_DEVIATION = 5.0
_TERMS_PER_ENDPOINT = 400  # terms that the integral evaluates per bound of a prior's piece
_PANEL_OFFSETS = np.array([[-9.0], [0.0], [9.0]])  # in binomial sds around a prior's breakpoint
_TOLERANCE = 1e-8  # the relative tolerance of the integral over counts
_TERM_NOISE = 1e-6  # the relative error of a term, below which panels are not bisected
_POINTS_PER_BLOCK = 8  # `_compute_terms` uses one block of counts per this many point masses
_PIECES_PER_BLOCK = 4  # plus one block per this many pieces
_CHUNK_TERMS = 1 << 16  # counts times points; bounds the memory

# Weights in `estimate_width_cost`. Its *cost unit* is one piece of one posterior, about 2.5 µs.
_OVERLAPPING_PIECE_WEIGHT = 4  # for a piece that has a large fraction of a posterior's mass
_MIXED_POINT_WEIGHT = 1 / 32  # for a point mass, if there are also pieces
_DISCRETE_POINT_WEIGHT = 1 / 200  # for a point mass, if there are no pieces
_DISCRETE_COUNT_WEIGHT = 1 / 8  # for a count, if there are no pieces

# The search.
_SEARCH_COST = 2.5e-5  # seconds per cost unit, summed over the ten or so sizes of a search
# The largest size under a prior with point masses, near which terms are discontinuous and must be
# summed.
_MAX_TRIALS_WITH_POINTS = 200_000
_MAX_GROWTH = 30  # the largest factor by which one step extends the bracket
_GROWTH_MARGIN = 1.05  # multiplies the extrapolated size, so that it usually brackets the root
_SECANT_ITERATIONS = 8  # nearly always enough; after these, every other iteration bisects

# Extra sizes to try if the width can rise with n. Changing these budgets can change the result.
_SMALL_SIZES_WORK = 30_000  # cost units for trying consecutive sizes from 0
_SMALL_SIZE_BATCH_STARTS = (1, 16, 64)  # sizes at which a new batch starts, for an early exit
_RECHECK_WORK = 400_000  # cost units for sizes below the search's result; doubled with point masses
_ADJACENT_RECHECKS = 6  # the number of consecutive sizes tried immediately below the result
_ADJACENT_RECHECKS_WITH_POINTS = 40
# After those, the ratio of each offset from the result to the previous offset.
_RECHECK_GROWTH = 1.5


def sample_size(*, width: float, prior: object = "uniform", level: float = DEFAULT_LEVEL) -> int:
    """Return the fewest trials whose interval, averaged over `prior`, is no wider than `width`.

    The result is 0 if the prior's own interval is narrow enough. Under a prior with several peaks
    or point masses, the average width can rise with n. So all small sizes are tried, and then some
    of the sizes below the one that a search finds; a smaller size can be missed.

    Args:
        width: The largest acceptable expected width, from end to end.
        prior: A distribution or prior text.
        level: The probability of the equal-tailed interval.

    Raises:
        InputError: If an argument is invalid, or no size within the search's limits reaches
            `width`.

    >>> sample_size(width=0.1)
    235
    """
    return find_min_trials(width, check_planning_prior(prior), level)[0]


def find_min_trials(width: float, prior: Distribution, level: float) -> tuple[int, float]:
    """Return the result of `sample_size`, and the expected width at that size.

    It validates `width` and `level`, and raises `InputError` as `sample_size` does.
    """
    width = validation.check_level(width, "width")
    level = validation.check_level(level)
    measure = prior._measure
    is_monotonic = not len(measure.points) and measure.estimate_cost() <= 1
    small_size_count = 1
    if not is_monotonic:  # sizes below s have about s²/2 posteriors in all
        small_size_count += int(math.sqrt(2 * _SMALL_SIZES_WORK / measure.estimate_cost()))
    batch_starts = [start for start in _SMALL_SIZE_BATCH_STARTS if start < small_size_count]
    for sizes in np.split(np.arange(small_size_count), batch_starts):
        widths = _compute_expected_widths(measure, sizes, level)
        if len(passing := (widths <= width).nonzero()[0]):
            return int(sizes[passing[0]]), float(widths[passing[0]])
    compute_width = cache(partial(compute_expected_width, prior, level=level))
    failing_size = small_size_count - 1
    max_size = max(_find_max_affordable_size(measure), failing_size)
    n = _solve_for_size(compute_width, width, failing_size, max_size)
    if not is_monotonic:
        n = _recheck_smaller_sizes(
            lambda size: compute_width(size) <= width, n, small_size_count, measure
        )
    return n, compute_width(n)


def estimate_width_cost(measure: Measure, n: int) -> float:
    """Estimate the work in the expected width of `n` trials, in posteriors times pieces.

    Each count is evaluated with the pieces that cover its rate, and each part with the counts
    near it. An integral over the counts costs about as much as the longest sum.
    """
    point_count = len(measure.points)
    if not measure.pieces:
        point_cost = point_count * _DISCRETE_POINT_WEIGHT * 2 * _MAX_ANGLE_DEVIATION * math.sqrt(n)
        return n * _DISCRETE_COUNT_WEIGHT + point_cost
    term_count = min(n, _compute_max_summed_size(measure))
    mean_overlap = float(np.sum(measure.pieces.upper.p - measure.pieces.lower.p))
    part_count = measure.count_pieces() + point_count * _MIXED_POINT_WEIGHT
    counts_per_part = 2 * _MAX_ANGLE_DEVIATION * math.sqrt(n if point_count else term_count)
    return term_count * mean_overlap * _OVERLAPPING_PIECE_WEIGHT + part_count * counts_per_part


def compute_expected_width(prior: Distribution, n: int, level: float) -> float:
    """Return the expected width of the interval at `level` after `n` trials.

    For large `n`, only the counts near 0, `n` and point masses are summed. The terms between them
    are integrated as a smooth function of a real count.
    """
    measure, smooth = prior._measure, prior._batch.smooth
    if n <= _compute_max_summed_size(measure) or not smooth:
        return float(_compute_terms(measure, np.arange(n + 1.0), n, level).sum())
    start, stop = _find_summed_ranges(measure.points, n)
    summed_counts = expand_ranges(start, stop - start)[1].astype(np.float64)
    total = float(_compute_terms(measure, summed_counts, n, level).sum())
    # The prior's breakpoints, widened by binomial noise, show where the terms vary.
    centres: Floats = n * smooth.anchor.shift_logit(smooth.breakpoints[1]).p
    sds: Floats = np.sqrt(centres * (1 - centres / n))
    edge_rows: Floats = centres + _PANEL_OFFSETS * sds
    edge_groups: list[Floats] = [*edge_rows.round(), start - 0.5, stop - 0.5]
    edges: Floats = np.concatenate(edge_groups)
    edges = np.clip(edges, 0, n)
    owner, left, right = make_panels(np.zeros(len(edges), dtype=np.int64), edges)
    first_counts = left + 0.5
    started_ranges: Ints = start.searchsorted(first_counts, "right")
    is_unsummed: Bools = started_ranges == stop.searchsorted(first_counts, "right")
    if not is_unsummed.any():
        return total
    panels = integrate(
        lambda _, k: _compute_terms(measure, k.ravel(), n, level).reshape(1, *k.shape),
        owner[is_unsummed],
        left[is_unsummed],
        right[is_unsummed],
        tolerance=_TOLERANCE,
        noise=np.array([_TERM_NOISE]),
        floor=prior.std() / n,
    )
    return total + float(panels.integrals.sum())


def _find_max_affordable_size(measure: Measure) -> int:
    """Return the largest size that is within both the work limit and the limit on trials."""
    max_size, max_cost = _MAX_TRIALS_WITH_POINTS, get_work_limit(_SEARCH_COST)
    if not len(measure.points):  # the widths are then smooth, so a search tries fewer sizes
        max_size, max_cost = validation.MAX_TRIALS, 3 * max_cost
    sizes = range(max_size + 1)
    return bisect(sizes, max_cost, key=lambda n: round(estimate_width_cost(measure, n))) - 1


def _solve_for_size(
    compute_width: Callable[[int], float], width: float, failing: int, max_size: int
) -> int:
    """Return an n above `failing` with compute_width(n) ≤ `width` < compute_width(n − 1).

    Widths fall about as 1/√n, and faster at rare rates, so 1/width² is nearly linear in n. The
    bracket is extended by proportion, and then narrowed by the secant method.

    Raises:
        InputError: If the width at `max_size` is still above `width`.
    """

    def compute_relative_precision(n: int) -> float:
        return (width / max(compute_width(n), 1e-100)) ** 2  # the floor avoids division by 0

    passing = failing
    while compute_width(passing) > width:
        if passing == max_size:
            raise _make_width_error(width, compute_width(max_size), max_size)
        growth = min(_GROWTH_MARGIN / compute_relative_precision(passing), _MAX_GROWTH)
        failing, passing = passing, min(int((passing + 1) * growth) + 1, max_size)
    previous, current = failing, passing
    iteration = 0
    while passing - failing > 1:
        precision = compute_relative_precision(current)
        slope = (precision - compute_relative_precision(previous)) / (current - previous)
        estimate = (failing + passing) / 2
        if slope > 0 and (iteration < _SECANT_ITERATIONS or iteration % 2):
            estimate = current + (1 - precision) / slope
        previous, current = current, math.ceil(min(max(estimate, failing + 1), passing - 1))
        if compute_width(current) <= width:
            passing = current
        else:
            failing = current
        iteration += 1
    return passing


def _make_width_error(width: float, achieved_width: float, max_size: int) -> InputError:
    """Create the error for a `width` that the largest searched size does not reach."""
    is_work_limit = max_size < validation.MAX_TRIALS
    alternative = t", or use a {Option('prior')} of fewer parts" if is_work_limit else ""
    message = (
        t"The search ends at {max_size:,} trials under this prior, where the expected width is "
        t"{achieved_width:.3g}. Increase {Option('width')} from {width:g}{alternative}."
    )
    if is_work_limit:
        return InputError("work-limit", message, values=[max_size])
    return InputError("size-not-found", message, values=[max_size])


def _recheck_smaller_sizes(
    is_passing: Callable[[int], bool], n: int, min_size: int, measure: Measure
) -> int:
    """Return the smallest passing size found from `min_size` to `n`, within `_RECHECK_WORK`.

    The offsets that are tried restart from each smaller size that passes.
    """
    has_points = len(measure.points) > 0
    adjacent_count = _ADJACENT_RECHECKS_WITH_POINTS if has_points else _ADJACENT_RECHECKS
    max_exponent = math.log(max(n / 3 / adjacent_count, 1), _RECHECK_GROWTH)  # offsets end at n/3
    far_offsets: Floats = adjacent_count * _RECHECK_GROWTH ** np.arange(1, max_exponent)
    offsets = [*range(1, adjacent_count + 1), *far_offsets.astype(np.int64).tolist()]
    max_tries = _RECHECK_WORK * (2 if has_points else 1) / estimate_width_cost(measure, n)
    tried: set[int] = set()
    while len(tried) + 1 <= max_tries:
        candidates = [n - offset for offset in offsets if n - offset >= min_size]
        size = next((size for size in candidates if size not in tried), None)
        if size is None:
            break
        tried.add(size)
        if is_passing(size):
            n = size
    return n


def _compute_expected_widths(measure: Measure, sizes: Ints, level: float) -> Floats:
    """Return the expected width at each of the small `sizes`, from one batch of posteriors."""
    size_index, k = expand_ranges(0 * sizes, sizes + 1)
    n = sizes[size_index]
    is_possible: Bools = np.broadcast_to(measure.allows_counts(k, n - k), k.shape)
    counts: Floats = np.array([k, n], dtype=np.float64)
    successes, trials = counts[:, is_possible]
    terms = _compute_general_terms(measure, successes, trials, level)
    return sum_by_owner(size_index[is_possible], terms, len(sizes))


def _compute_max_summed_size(measure: Measure) -> int:
    """Return the largest n at which a sum over every count is faster than an integral."""
    endpoint_count = len(measure.compute_endpoint_measure().points) - 1
    return max(3 * _SUMMED_END_COUNTS, _TERMS_PER_ENDPOINT * endpoint_count)


def _find_summed_ranges(points: Floats, n: int) -> tuple[Ints, Ints]:
    """Return the starts and stops of disjoint, sorted count ranges near 0, `n` and `points`."""
    ends: Floats = n * _widen_rate_ranges(points, points, n)
    first, last = ends.round().astype(np.int64)
    start: Ints = np.append(first, [0, n + 1 - _SUMMED_END_COUNTS])
    stop: Ints = np.append(last + 1, [_SUMMED_END_COUNTS, n + 1])
    start.sort()
    stop.sort()
    previous_stop: Ints = np.append(0, stop[:-1])
    return np.maximum(start, previous_stop), stop


def _widen_rate_ranges(lower: Floats, upper: Floats, n: int) -> Floats:
    """Widen ranges of rates by the largest sampling error of `n` trials. Shape (2, ranges)."""
    margins: Floats = np.array([[-_MAX_ANGLE_DEVIATION], [_MAX_ANGLE_DEVIATION]])
    roots: Floats = np.sqrt([lower, upper])
    angles: Floats = np.arcsin(roots) + margins / math.sqrt(max(n, 1))
    angles = np.clip(angles, 0, np.pi / 2)
    sines: Floats = np.sin(angles)
    return sines * sines


def _compute_terms(measure: Measure, k: Floats, n: int, level: float) -> Floats:
    """Return P(k)·width(k) for each count in `k`, which may be fractional; 0 if P(k) is 0.

    Under a prior of many parts, counts are taken in blocks, each with only the parts near it.
    """
    useful_block_count = (
        len(measure.points) // _POINTS_PER_BLOCK + measure.count_pieces() // _PIECES_PER_BLOCK
    )
    block_count = min(useful_block_count, int(math.sqrt(n) / 2)) or 1
    proportions: Floats = k / max(n, 1)
    roots: Floats = np.sqrt(proportions)
    angles: Floats = np.arcsin(roots) / (np.pi / 2)  # from 0 to 1, with a constant sd
    block_index: Ints = np.minimum((angles * block_count).astype(np.int64), block_count - 1)
    terms: Floats = np.zeros(len(k))
    for block in np.unique(block_index):
        rows: Ints = (block_index == block).nonzero()[0]
        nearby = measure
        if block_count > 1:
            ends = proportions[rows].min(keepdims=True), proportions[rows].max(keepdims=True)
            nearby = measure.restrict(*_widen_rate_ranges(*ends, n).ravel())
        is_possible = nearby.allows_counts(k[rows], n - k[rows])
        rows = rows[np.broadcast_to(is_possible, rows.shape)]
        if len(rows):
            compute = _compute_general_terms if nearby.pieces else _compute_discrete_terms
            terms[rows] = compute(nearby, k[rows], np.full(len(rows), float(n)), level)
    return terms


def _compute_general_terms(measure: Measure, k: Floats, n: Floats, level: float) -> Floats:
    """Return the term of each possible pair of `k` and `n`, under any `measure`."""
    summary = summarise_posteriors(measure, k, n, SummaryOptions(level, evidence=True))
    return np.exp(summary["log_evidence"]) * (summary["upper"] - summary["lower"])


def _compute_discrete_terms(measure: Measure, k: Floats, n: Floats, level: float) -> Floats:
    """Return `_compute_general_terms` for point masses alone, where plain logs are accurate enough.

    It is several times faster, which matters because many sizes are rechecked under such priors.
    """
    points = measure.points
    p_and_q: list[Floats] = [points, 1 - points]
    rates: Floats = np.maximum(p_and_q, TINY)
    log_rates: Floats = np.log(rates)
    log_p: Floats = log_rates[0, :, None]
    log_q: Floats = log_rates[1, :, None]
    end_levels = get_equal_tailed_levels(level) * (1 - PROBABILITY_TOLERANCE)

    def compute_chunk(k: Floats, m: Floats) -> tuple[Floats]:
        trials: Floats = k + m
        trials = np.maximum(trials, 1)
        max_log_likelihood: Floats = xlogy(k, k / trials) + xlogy(m, m / trials)
        log_coefficient: Floats = log_binomial_peak(k, m) - max_log_likelihood
        log_likelihood: Floats = log_p * k + log_q * m
        log_joint: Floats = log_likelihood + measure.log_weights[:, None]
        joint: Floats = np.exp(log_joint + log_coefficient)
        cumulative: Floats = joint.cumsum(axis=0)  # shape (points, counts)
        evidence: Floats = cumulative[-1]
        lower, upper = (points[(cumulative < end * evidence).sum(axis=0)] for end in end_levels)
        return (evidence * (upper - lower),)

    return map_chunks(compute_chunk, _CHUNK_TERMS // len(points), k, n - k)[0]
