"""Summaries of the posteriors of one prior, for many pairs of counts.

Each row uses the cheapest method that keeps the documented accuracy: the result of an identical
row, a closed form, an interpolation table, or quadrature. Throughout, k is the successes, m the
failures and n the trials.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from kofn.core.errors import AccuracyError
from kofn.engine.batches.interpolation import BETA_FAMILY, PosteriorFamily, interpolate_summaries
from kofn.engine.posterior.batch import Batch
from kofn.engine.posterior.beta import compute_beta_moments, compute_beta_probability
from kofn.engine.posterior.measure import Measure
from kofn.engine.posterior.mesh import Extent
from kofn.engine.posterior.smooth import SmoothDensities
from kofn.engine.posterior.summary import (
    SummaryColumns,
    get_interval_column_names,
    get_summary_column_names,
    summarise_batch,
)
from kofn.engine.summary_options import SummaryOptions
from kofn.numerics.arrays import Floats, Ints, ignore_float_errors
from kofn.numerics.chunks import run_chunks_in_parallel
from kofn.numerics.repeats import find_distinct_counts, should_deduplicate
from kofn.numerics.special import log_beta_binomial, log_relative_likelihood

_BLOCK_ROWS = 1 << 20  # bounds the memory of temporary arrays
_CLOSED_FORM_CHUNK_ROWS = 1 << 15  # fits the CPU cache
_QUADRATURE_CHUNK_COST = 4096  # rows per chunk times the prior's cost; fits the CPU cache


def summarise_posteriors(
    prior: Measure,
    k: Floats | Ints,
    n: Floats | Ints,
    options: SummaryOptions,
    progress: Callable[[float], None] | None = None,
) -> SummaryColumns:
    """Summarise the posterior after `k[i]` successes in `n[i]` trials, for each row i.

    Args:
        prior: The prior of every row.
        k: The successes, shape (rows,). They may be fractional.
        n: The trials, shape (rows,).
        options: The statistics to compute.
        progress: Called with the fraction of the rows that is done.

    Returns:
        An array of shape (rows,) for each name in `get_summary_column_names(options)`.
    """
    names = get_summary_column_names(options)
    # The operating system maps one large allocation faster than several small ones.
    results = dict(zip(names, np.empty((len(names), len(k))), strict=True))
    for start in range(0, len(k), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        block_results = {name: column[block] for name, column in results.items()}

        def report_progress(block_fraction: float, start: int = start) -> None:
            if progress:
                progress((start + block_fraction * min(_BLOCK_ROWS, len(k) - start)) / len(k))

        if should_deduplicate(k[block], n[block]):
            successes, failures, distinct_index = find_distinct_counts(k[block], n[block])
            distinct_results = {name: np.empty(len(successes)) for name in results}
            _fill_summaries(prior, successes, failures, options, distinct_results, report_progress)
            _copy_to_rows(distinct_results, distinct_index, block_results)
        else:
            successes = k[block].astype(np.float64)
            failures = n[block] - successes
            _fill_summaries(prior, successes, failures, options, block_results, report_progress)
        report_progress(1.0)
    return results


def compute_log_evidence(prior: Measure, k: Floats, n: float) -> Floats:
    """Return the log prior predictive probability of each `k` in `n` trials; -inf if impossible."""
    log_evidence: Floats = np.zeros(len(k))
    shapes = prior.beta_shapes

    def fill_chunk(chunk: slice) -> None:
        successes, failures = k[chunk], n - k[chunk]
        if shapes:
            log_evidence[chunk] = log_beta_binomial(successes, failures, *np.array(shapes)[:, None])
        else:
            log_evidence[chunk] = Batch(
                prior, successes, failures, strict=False
            ).compute_log_evidence()

    if n:
        chunk_rows = _CLOSED_FORM_CHUNK_ROWS if shapes else _compute_quadrature_chunk_rows(prior)
        run_chunks_in_parallel(fill_chunk, len(k), chunk_rows)
    return np.minimum(log_evidence, 0.0)


def _compute_quadrature_chunk_rows(prior: Measure) -> int:
    return _QUADRATURE_CHUNK_COST // prior.estimate_cost()


def _copy_to_rows(
    distinct_results: SummaryColumns, distinct_index: Ints, results: SummaryColumns
) -> None:
    """Set row i of `results` to row `distinct_index[i]` of `distinct_results`.

    This runs on several threads because page faults in the new arrays take most of the time.
    """

    def copy_chunk(rows: slice) -> None:
        for name, values in distinct_results.items():
            indices: Ints = distinct_index[rows]
            output: Floats = results[name][rows]
            values.take(indices, out=output, mode="clip")

    run_chunks_in_parallel(copy_chunk, len(distinct_index), _BLOCK_ROWS // 4)


def _fill_summaries(
    prior: Measure,
    k: Floats,
    m: Floats,
    options: SummaryOptions,
    results: SummaryColumns,
    progress: Callable[[float], None],
) -> None:
    """Fill `results` by closed forms and interpolation where they apply, else by quadrature."""
    remaining_rows = np.arange(len(k))
    if shapes := prior.beta_shapes:
        _fill_beta_closed_forms(shapes, k, m, options, results)
        options = SummaryOptions(options.level, options.hdi)
        results = {name: results[name] for name in get_interval_column_names(options)}
        if not results:
            return
        remaining_rows = interpolate_summaries(
            BETA_FAMILY, shapes[0] + k, shapes[1] + m, options, results
        )
    elif not options.bounds and (family := _make_posterior_family(prior)):
        with suppress(AccuracyError):  # a table's corner can be more extreme than any row
            remaining_rows = interpolate_summaries(family, k + 1, m + 1, options, results)

    def integrate_chunk(chunk: slice) -> None:
        rows = remaining_rows[chunk]
        summaries = summarise_batch(Batch(prior, k[rows], m[rows]), options)
        for name, column in results.items():
            column[rows] = summaries[name]

    chunk_rows = _compute_quadrature_chunk_rows(prior)
    run_chunks_in_parallel(integrate_chunk, len(remaining_rows), chunk_rows, progress)


def _fill_beta_closed_forms(
    shapes: tuple[float, float],
    k: Floats,
    m: Floats,
    options: SummaryOptions,
    results: SummaryColumns,
) -> None:
    """Fill every column but the median and the interval, under the prior Beta(*`shapes`)."""
    prior_shapes = np.array(shapes)[:, None]

    def fill_chunk(rows: slice) -> None:
        a, b = shapes[0] + k[rows], shapes[1] + m[rows]
        mean, variance = compute_beta_moments(a, b)
        results["mean"][rows] = mean.p
        results["sd"][rows] = np.sqrt(variance)
        if options.bounds:
            ends: Floats = np.clip(options.bounds[:2], 0, 1)
            results["prob"][rows] = compute_beta_probability(a, b, *ends)
        if options.evidence:
            results["log_evidence"][rows] = log_beta_binomial(k[rows], m[rows], *prior_shapes)

    run_chunks_in_parallel(fill_chunk, len(k), _CLOSED_FORM_CHUNK_ROWS)


@ignore_float_errors
def _make_posterior_family(prior: Measure) -> PosteriorFamily | None:
    """Return the posteriors of `prior`, indexed by the shapes (k + 1, m + 1) of their likelihoods.

    Return None if `prior` has point masses or bounded pieces, since summaries are then not smooth.
    """
    pieces = prior.pieces
    if not pieces or len(prior.points) or pieces.lower.p.any() or pieces.upper.q.any():
        return None
    anchored = pieces.reanchor()
    piece_count = len(anchored.a)

    def make_densities(a: Floats, b: Floats) -> SmoothDensities:
        row, piece = np.divmod(np.arange(len(a) * piece_count), piece_count)
        k: Floats = a - 1
        m: Floats = b - 1
        k = np.maximum(k, 0)[row]
        m = np.maximum(m, 0)[row]
        product = anchored.take(piece).multiply_by_likelihood(k, m)
        return SmoothDensities(product.scale(log_relative_likelihood(k, m, product.anchor)), row)

    # A base width is 4 sds of the log odds, and dp = p·q·dx.
    peak_sds = anchored.anchor.p * anchored.anchor.q * Extent.from_pieces(anchored).base_width / 4
    return PosteriorFamily(
        make_densities,
        max_spread=1.0,  # which keeps a and b above 1, and so k and m positive
        peaks=anchored.anchor,
        peak_sds=peak_sds,
        piece_count=piece_count,
    )
