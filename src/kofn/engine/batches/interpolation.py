"""Chebyshev interpolation of posterior summaries, for batches of very many rows.

Each row has the shapes of a reference Beta(a, b) that is close to its posterior. Its coordinates
are μ = min(a, b)/(a + b) and the spread σ = √(1/a + 1/b). A rate is standardised by subtracting the
reference mean and dividing by μ(1 − μ)σ, which is about the reference sd. Standardised summaries
are very smooth in (μ, σ), so one small table of exact values serves a whole box of rows. A box is
split if its table's estimated error is too large.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kofn.engine.posterior import tails
from kofn.engine.posterior.beta import compute_beta_spread, make_beta_densities
from kofn.engine.posterior.hdi import find_densest_intervals
from kofn.engine.posterior.rows import DistributionRows
from kofn.engine.posterior.smooth import SmoothDensities
from kofn.engine.posterior.summary import (
    QUANTILE_NAMES,
    SummaryColumns,
    compute_summary_quantiles,
    find_outer_intervals,
)
from kofn.engine.summary_options import SummaryOptions
from kofn.numerics.arrays import Bools, Floats, Ints, ignore_float_errors
from kofn.numerics.chebyshev import ChebyshevSurface, make_lobatto_nodes
from kofn.numerics.chunks import run_chunks_in_parallel
from kofn.numerics.rates import Rate
from kofn.numerics.special import log_binomial_peak

_MEAN_AXIS, _SPREAD_AXIS = range(2)
_RATE_COLUMNS = ("mean", *QUANTILE_NAMES)

# The widest range of μ, in sds of a prior's peak inside the box. Nodes are then at most 2 sds
# apart.
_MAX_BOX_WIDTH = 14.0
_CHUNK_NODE_PIECES = 1728  # nodes times pieces per chunk; fits the CPU cache
_CHUNK_ROWS = 16384  # fits the CPU cache
_HALVING_ERROR_RATIO = 1e3  # the approximate factor by which bisecting a box reduces its error
# Trailing coefficients below this fraction of the tolerance are dropped.
_NEGLIGIBLE_FRACTION = 0.05


class TablePrecision(NamedTuple):
    """The resolution and tolerance of an interpolation table.

    Attributes:
        node_count: The number of nodes along each of the two axes.
        tolerance: The bound on the last coefficients, in posterior sds. They exceed the true error.
        max_spread_ratio: A box whose spreads differ by a larger factor is split untested.
        min_tail: The smallest tail probability of an interval. Further out, standardised quantiles
            are too large to interpolate within `tolerance`.
    """

    node_count: int
    tolerance: float
    max_spread_ratio: float = np.inf
    min_tail: float = 0.0

    @property
    def min_rows(self) -> int:
        """The fewest rows for which a table saves time, allowing for tables that are rejected."""
        return 3 * self.node_count**2


_NINE_DIGITS = TablePrecision(node_count=12, tolerance=2e-10, min_tail=tails.FAR_TAIL)


class PosteriorFamily(NamedTuple):
    """Posteriors indexed by reference shapes. Their densities must be smooth on (0, 1).

    Attributes:
        make_densities: Builds a posterior for each pair of reference shapes a and b.
        max_spread: The largest σ for which `make_densities` is valid.
        peaks: The peaks of the prior's pieces, each of which the nodes must resolve.
        peak_sds: The standard deviation of each peak, in p.
        piece_count: The number of pieces in each posterior.
        precision: The resolution and tolerance of the tables.
    """

    make_densities: Callable[[Floats, Floats], SmoothDensities]
    max_spread: float
    peaks: Rate = Rate.from_probability(())
    peak_sds: Floats = np.empty(0)
    piece_count: int = 1
    precision: TablePrecision = _NINE_DIGITS


BETA_FAMILY = PosteriorFamily(make_beta_densities, max_spread=2.0)
"""Beta(a, b) itself. Above this spread, one shape is so small that quantiles vary too fast."""


class _Box(NamedTuple):
    """The bounding box of some rows' coordinates.

    Attributes:
        rows: The indices of the rows in the batch.
        coordinates: Each row's μ and σ, shape (2, rows).
        is_mirrored: Whether a > b in these rows, so that μ is measured from 1.
        origin: The smallest μ and σ, shape (2, 1).
        size: The ranges of μ and σ, shape (2, 1).
        precision: The resolution and tolerance of the box's table.
    """

    rows: Ints
    coordinates: Floats
    is_mirrored: bool
    origin: Floats
    size: Floats
    precision: TablePrecision

    def bisect(self, axis: int) -> list[_Box]:
        """Return the boxes of the two halves along `axis`, omitting any with too few rows.

        The list is empty if all the rows have the same coordinate on `axis`.
        """
        is_upper = self.coordinates[axis] > self.origin[axis] + 0.5 * self.size[axis]
        if not is_upper.any():
            return []
        masks = is_upper, ~is_upper
        return [
            box
            for mask in masks
            for box in _make_boxes(
                self.rows, self.coordinates, mask, self.is_mirrored, self.precision
            )
        ]

    def compute_node_shapes(self) -> Floats:
        """Return a and b at the nodes, shape (2, node_count²), with σ varying fastest.

        For a ≤ b, the inverse of the coordinates is a = 1/((1 − μ)σ²) and b = 1/(μσ²).
        """
        unit_nodes = 0.5 * make_lobatto_nodes(self.precision.node_count) + 0.5
        mean, spread = self.origin + self.size * unit_nodes
        shapes: Floats = 1 / (np.array([1 - mean, mean])[:, :, None] * spread**2)
        return shapes[:: -1 if self.is_mirrored else 1].reshape(2, -1)


@ignore_float_errors
def interpolate_summaries(
    family: PosteriorFamily, a: Floats, b: Floats, options: SummaryOptions, results: SummaryColumns
) -> Ints:
    """Fill `results` for the rows that an accurate table covers.

    Args:
        family: The posteriors to summarise.
        a: Each row's first reference shape, shape (rows,).
        b: Each row's second reference shape.
        options: The interval and the threshold.
        results: The output columns, each of shape (rows,). Only these are computed.

    Returns:
        The indices of the rows that were not filled.
    """
    precision = family.precision
    rows = np.arange(len(a))
    if len(a) < precision.min_rows or 1 - options.level < 2 * precision.min_tail:
        return rows
    is_filled: Bools = np.zeros(len(a), dtype=np.bool_)
    mean: Floats = np.minimum(a, b) / (a + b)
    coordinates: Floats = np.array([mean, compute_beta_spread(a, b)])
    is_in_range = coordinates[_SPREAD_AXIS] <= family.max_spread
    boxes: list[_Box] = []
    for is_mirrored, is_on_side in ((False, a <= b), (True, a > b)):
        boxes += _make_boxes(rows, coordinates, is_on_side & is_in_range, is_mirrored, precision)
    while boxes := _split_wide_boxes(boxes, family):
        node_shapes = np.concatenate([box.compute_node_shapes() for box in boxes], axis=1)
        node_values = _compute_standardised_summaries(
            family, node_shapes, options, ["sd", *results]
        )
        smaller_boxes = []
        for box, values in zip(boxes, np.split(node_values, len(boxes), axis=1), strict=True):
            tolerance = precision.tolerance * min(values[0].min(), 1.0)  # row 0 is the sd
            grid_values = values[1:].reshape(-1, precision.node_count, precision.node_count)
            table = ChebyshevSurface(grid_values, negligible=tolerance * _NEGLIGIBLE_FRACTION)
            if (table.errors <= tolerance).all():
                _fill_from_table(table, box, results)
                is_filled[box.rows] = True
            else:
                smaller_boxes += _split_inaccurate_box(box, table.errors / tolerance)
        boxes = smaller_boxes
    return (~is_filled).nonzero()[0]


def _make_boxes(
    rows: Ints, coordinates: Floats, mask: Bools, is_mirrored: bool, precision: TablePrecision
) -> list[_Box]:
    """Return the bounding box of the rows in `mask`, or no box if they are too few for a table."""
    selected = mask.nonzero()[0]
    if len(selected) < precision.min_rows:
        return []
    coordinates = coordinates.take(selected, axis=1)
    origin = coordinates.min(axis=1, keepdims=True)
    size = coordinates.max(axis=1, keepdims=True) - origin
    return [_Box(rows[selected], coordinates, is_mirrored, origin, size, precision)]


def _split_wide_boxes(boxes: list[_Box], family: PosteriorFamily) -> list[_Box]:
    """Return `boxes`, bisected until they satisfy `_MAX_BOX_WIDTH` and `max_spread_ratio`.

    It empties the list `boxes`. Halves with too few rows for a table are dropped.
    """
    narrow_boxes = []
    max_relative_size = family.precision.max_spread_ratio - 1
    while boxes:
        box = boxes.pop()
        peak_means = family.peaks.q if box.is_mirrored else family.peaks.p
        peak_offsets: Floats = peak_means - box.origin[_MEAN_AXIS]
        width: Floats = box.size[_MEAN_AXIS]
        is_inside: Bools = (peak_offsets > 0) & (peak_offsets < width)
        if (is_inside & (width > _MAX_BOX_WIDTH * family.peak_sds)).any():
            boxes += box.bisect(_MEAN_AXIS)
        elif box.size[_SPREAD_AXIS] > max_relative_size * box.origin[_SPREAD_AXIS]:
            boxes += box.bisect(_SPREAD_AXIS)
        else:
            narrow_boxes.append(box)
    return narrow_boxes


def _split_inaccurate_box(box: _Box, error_ratios: Floats) -> list[_Box]:
    """Return the parts of `box` after bisecting each axis up to twice; none if it can't be split.

    `error_ratios`, shape (2,), is each axis's error divided by the tolerance. An axis is bisected
    twice if one bisection is not expected to be enough.
    """
    parts = [box]
    for axis, ratio in enumerate(np.nan_to_num(error_ratios, nan=np.inf)):
        for _ in range(int(ratio > 1) + int(ratio > _HALVING_ERROR_RATIO)):
            parts = [
                half
                for part in parts
                for half in (part.bisect(axis) if part.size[axis] else [part])
            ]
    return [part for part in parts if part is not box]


def _compute_standardised_summaries(
    family: PosteriorFamily, shapes: Floats, options: SummaryOptions, names: list[str]
) -> Floats:
    """Return exact standardised summaries, shape (names, nodes), at `shapes`, shape (2, nodes)."""
    values: Floats = np.empty((len(names), shapes.shape[1]))

    @ignore_float_errors
    def fill_chunk(chunk: slice) -> None:
        a, b = shapes[:, chunk]
        rows = np.arange(len(a))
        densities = family.make_densities(a, b)
        centre = Rate.from_odds(a, b)
        unit = centre.p * centre.q * compute_beta_spread(a, b)
        mean_offset, variance = densities.offset_and_variance
        rates = compute_summary_quantiles(DistributionRows(densities), options)
        columns: SummaryColumns = {}
        if options.hdi:
            level = Rate.from_probability(np.full(len(a), options.level))
            interval_rows, lower, upper = find_densest_intervals(densities, rows, level)
            first, last = find_outer_intervals(interval_rows, len(a))
            rates |= {"lower": lower.take(first), "upper": upper.take(last)}
            columns["pieces"] = last - first + 1.0
        columns |= {name: rate.subtract(centre) / unit for name, rate in rates.items()}
        columns["mean"] = (densities.anchor.subtract(centre) + mean_offset) / unit
        columns["sd"] = np.sqrt(variance) / unit
        if options.bounds:
            clipped_ends = (min(max(end, 0.0), 1.0) for end in options.bounds[:2])
            ends = (Rate.from_probability(np.full(len(a), end)) for end in clipped_ends)
            columns["prob"] = tails.compute_probability(densities, rows, *ends)
        if "log_evidence" in names:  # relative to a flat prior's evidence, 1/(n + 1)
            log_flat_evidence = -np.log(a + b - 1)
            log_evidence = densities.log_mass + log_binomial_peak(a - 1, b - 1)
            columns["log_evidence"] = log_evidence - log_flat_evidence
        values[:, chunk] = [columns[name] for name in names]

    run_chunks_in_parallel(fill_chunk, shapes.shape[1], _CHUNK_NODE_PIECES // family.piece_count)
    return values


def _fill_from_table(table: ChebyshevSurface, box: _Box, results: SummaryColumns) -> None:
    """Evaluate `table` at the rows of `box`, undo the standardisation, and store in `results`."""
    scale: Floats = 2 / np.where(box.size > 0, box.size, 1.0)  # maps the box onto [-1, 1]²

    def fill_chunk(chunk: slice) -> None:
        rows, coordinates = box.rows[chunk], box.coordinates[:, chunk]
        mean, spread = coordinates
        unit = mean * (1 - mean) * spread
        standardised = table(*(coordinates - box.origin) * scale - 1)
        for name, values in zip(results, standardised, strict=True):
            if name in _RATE_COLUMNS:
                values *= unit
                results[name][rows] = 1 - (mean - values) if box.is_mirrored else mean + values
            elif name == "sd":
                results[name][rows] = values * unit
            elif name == "prob":  # its accuracy is absolute, so small tails lose relative accuracy
                results[name][rows] = np.clip(values, 0, 1)
            elif name == "pieces":
                results[name][rows] = np.round(values)
            else:  # log_evidence; unit·σ = 1/(a + b), so this subtracts log(n + 1)
                results[name][rows] = values - np.log(1 / (unit * spread) - 1)

    run_chunks_in_parallel(fill_chunk, len(box.rows), _CHUNK_ROWS)
