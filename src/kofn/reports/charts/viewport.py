"""Axis ranges and sample points that follow a distribution's probability mass."""

from collections.abc import Sequence

import numpy as np

from kofn.distributions.base import Distribution
from kofn.numerics.arrays import Floats, ignore_float_errors
from kofn.rendering.axis_ranges import MAX_ZOOM, merge_ranges, select_points_in_range
from kofn.rendering.chart import AxisRange, Curve, ReferenceLine

_HIDDEN_TAIL_MASS = 5e-4  # the probability that may lie outside the x range, on each side
# The factor by which the x range may widen to include a line or the prior.
_MAX_CONTEXT_FACTOR = 8.0
_MIN_FULL_RANGE_WIDTH = 0.4  # an x range at least this wide is replaced by [0, 1]
_MIN_RELATIVE_WIDTH = 1e-14  # width over upper end; floats can't resolve ticks on a narrower range
_MARGIN_FRACTION = 0.08  # of the width, added at each end
_SNAP_FRACTION = 0.2  # of the width; an end this near 0 or 1 is extended to it
_MAX_FULLY_SHOWN_POINTS = 30  # up to this many point masses, the x range includes all of them
_EVEN_SAMPLE_COUNT = 241  # evenly spaced rates per curve; enough to look smooth on a slide
_MAX_SAMPLES_PER_PANEL = 33  # enough for the peak within one quadrature panel
_MAX_PANEL_SAMPLES = 4000  # over all quadrature panels, which bounds the size of a figure
_MAX_SPIKE_WIDTH = 0.02  # as a fraction of the x range
_MIN_SPIKE_RATIO = 20.0  # a spike's height over that of the rest of its curve
# The y axis is clipped if a spike is over this many times the height of the rest of the chart.
_MIN_CLIPPED_RATIO = 8.0


def compute_mass_range(distribution: Distribution) -> AxisRange:
    """Return the range of nearly all the mass, or the support of a small discrete distribution."""
    batch = distribution._batch
    if not batch.smooth and len(batch.points) <= _MAX_FULLY_SHOWN_POINTS:
        return float(batch.points[0]), float(batch.points[-1])
    return distribution.interval(1 - 2 * _HIDDEN_TAIL_MASS)


def choose_rate_range(
    required_ranges: Sequence[AxisRange], lines: Sequence[ReferenceLine] = ()
) -> AxisRange:
    """Return an axis range in [0, 1] that covers `required_ranges` and any nearby `lines`.

    The range has a margin at each end. It is all of [0, 1] if it would be at least
    `_MIN_FULL_RANGE_WIDTH` wide, or too narrow for floats to resolve.
    """
    line_ranges = [(line.position, line.position) for line in lines]
    lower, upper = extend_range(merge_ranges(required_ranges), line_ranges, _MAX_CONTEXT_FACTOR)
    width = upper - lower
    if not _MIN_RELATIVE_WIDTH * upper < width < _MIN_FULL_RANGE_WIDTH:
        return 0.0, 1.0
    lower, upper = lower - _MARGIN_FRACTION * width, upper + _MARGIN_FRACTION * width
    snap_distance = _SNAP_FRACTION * width
    return 0.0 if lower < snap_distance else lower, 1.0 if 1 - upper < snap_distance else upper


def choose_update_range(
    prior: Distribution,
    scaled_likelihood: Distribution,
    posterior: Distribution,
    lines: Sequence[ReferenceLine],
) -> AxisRange:
    """Return an axis range for `posterior`, with the likelihood and prior unless far wider.

    A narrow prior that excludes the posterior may extend the range further, to show the conflict.
    """
    posterior_range, prior_range = compute_mass_range(posterior), compute_mass_range(prior)
    likelihood_range = compute_mass_range(scaled_likelihood)
    if posterior_range[0] == posterior_range[1]:
        return choose_rate_range([posterior_range, prior_range, likelihood_range], lines)
    lower, upper = prior.interval()
    centre = 0.5 * (posterior_range[0] + posterior_range[1])
    is_conflict = upper - lower < _MIN_FULL_RANGE_WIDTH and not lower <= centre <= upper
    ranges = [
        extend_range(posterior_range, [likelihood_range], MAX_ZOOM),
        extend_range(
            posterior_range, [prior_range], MAX_ZOOM if is_conflict else _MAX_CONTEXT_FACTOR
        ),
    ]
    return choose_rate_range(ranges, lines)


def extend_range(base: AxisRange, candidates: Sequence[AxisRange], max_factor: float) -> AxisRange:
    """Extend `base` over each of `candidates` that alone widens it by at most `max_factor`."""
    max_width = max_factor * (base[1] - base[0])
    unions = [merge_ranges([base, candidate]) for candidate in candidates]
    return merge_ranges([base, *(union for union in unions if union[1] - union[0] <= max_width)])


@ignore_float_errors
def choose_sample_rates(distribution: Distribution, x_range: AxisRange) -> Floats:
    """Return sorted rates at which to evaluate the density of `distribution` for a curve.

    They are spaced evenly, closely across each quadrature panel, and on both sides of each jump.
    Panels outside `x_range` are sampled too, since the chart may share a wider axis with others.
    """
    smooth = distribution._batch.smooth
    assert smooth
    _, left, right = smooth.panel_spans
    samples_per_panel = min(max(_MAX_PANEL_SAMPLES // len(left), 2), _MAX_SAMPLES_PER_PANEL)
    fractions: Floats = np.linspace(0, 1, samples_per_panel)
    logit_offsets: Floats = left + fractions[:, None] * (right - left)
    piece_ends: Floats = np.append(smooth.pieces.lower.p, smooth.pieces.upper.p)
    parts: list[Floats] = [
        np.linspace(*x_range, _EVEN_SAMPLE_COUNT),
        np.linspace(0, 1, _EVEN_SAMPLE_COUNT),
        smooth.anchor.shift_logit(logit_offsets.ravel()).p,
        piece_ends * (1 - 1e-15),
        piece_ends * (1 + 1e-15),
    ]
    rates: Floats = np.concatenate(parts)
    return np.unique(rates.clip(0, 1))


def choose_clipped_y_range(curves: Sequence[Curve], x_range: AxisRange) -> AxisRange | None:
    """Return a y range that clips a spike, such as an infinite density at 0, or None if none."""
    uniform_height = 1 / (x_range[1] - x_range[0])
    height = max(
        [uniform_height, *(_compute_height_without_spikes(curve, x_range) for curve in curves)]
    )
    if compute_peak_height(curves, x_range) > _MIN_CLIPPED_RATIO * height:
        return 0.0, 1.1 * height
    return None


def compute_peak_height(curves: Sequence[Curve], x_range: AxisRange) -> float:
    """Return the maximum of `curves` within `x_range`, or 0 if there is none."""
    heights = (select_points_in_range(curve, x_range)[1] for curve in curves)
    return max((float(y.max(initial=0)) for y in heights), default=0)


@ignore_float_errors
def _compute_height_without_spikes(curve: Curve, x_range: AxisRange) -> float:
    """Return the peak of `curve` or, if that is a spike, twice the height of the rest."""
    x: Floats = np.linspace(*x_range, _EVEN_SAMPLE_COUNT)[1:-1]
    y: Floats = np.interp(x, curve.x, curve.y, left=0, right=0)
    body_height = float(np.quantile(y, 1 - _MAX_SPIKE_WIDTH, method="lower"))
    peak_height = compute_peak_height([curve], x_range)
    return peak_height if peak_height <= _MIN_SPIKE_RATIO * body_height else 2 * body_height
