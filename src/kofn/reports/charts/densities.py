"""Charts of distributions of the rate."""

import copy
from collections.abc import Sequence

import numpy as np

from kofn.core import rounding
from kofn.distributions.base import Distribution, Posterior
from kofn.distributions.beta import Beta
from kofn.distributions.likelihood import Likelihood
from kofn.distributions.short_names import get_short_name
from kofn.engine.summary_options import Bounds, SummaryOptions
from kofn.numerics.arrays import Floats
from kofn.numerics.special import normalise_log_weights
from kofn.rendering.chart import (
    AxisRange,
    Chart,
    Curve,
    Forest,
    Mark,
    MarkStyle,
    Masses,
    ReferenceLine,
    UnitAwareLabel,
)
from kofn.reports.charts import viewport
from kofn.reports.charts.shading import make_probability_label, make_shading
from kofn.reports.intervals import format_interval_name
from kofn.reports.thresholds import format_inequality, get_finite_bounds

RATE_LABEL = "Rate p"
_MAX_TITLE_PRIOR_LENGTH = 14  # characters; a longer name of a prior goes in the subtitle


def build_distribution_chart(distribution: Distribution, options: SummaryOptions) -> Chart:
    """Build the update chart of a posterior, or the density chart of any other distribution."""
    if isinstance(distribution, Posterior):
        return build_update_chart(distribution, options)
    return build_density_chart(distribution, options)


def build_density_chart(distribution: Distribution, options: SummaryOptions) -> Chart:
    """Build a chart of `distribution` alone, with its threshold or credible region shaded."""
    lines = make_threshold_lines(options.bounds)
    x_range = viewport.choose_rate_range([viewport.compute_mass_range(distribution)], lines)
    x_range = _include_hdi_bounds(x_range, options)
    marks = _make_distribution_marks(distribution, x_range, "", "posterior")
    marks += _make_summary_marks(distribution, x_range, options)
    return copy.replace(add_density_axes(marks, x_range), title=get_short_name(distribution))


def build_update_chart(posterior: Posterior, options: SummaryOptions) -> Chart:
    """Build a chart of the prior, the likelihood scaled to a total of 1, and the posterior."""
    prior, likelihood = posterior.prior, posterior.likelihood
    scaled_likelihood = normalise_likelihood(likelihood)
    lines = make_threshold_lines(options.bounds)
    x_range = viewport.choose_update_range(prior, scaled_likelihood, posterior, lines)
    x_range = _include_hdi_bounds(x_range, options)
    marks = _make_distribution_marks(prior, x_range, "prior", "prior")
    label = "scaled likelihood"
    if posterior._batch.smooth:
        marks += _make_distribution_marks(scaled_likelihood, x_range, label, "likelihood")
    else:
        points = prior._batch.points
        weights: Floats = np.exp(normalise_log_weights(likelihood.log(points))[0])
        marks.append(_make_masses(points, weights, label, "likelihood"))
    marks += _make_distribution_marks(posterior, x_range, "posterior", "posterior")
    marks += _make_summary_marks(posterior, x_range, options)
    return add_title(add_density_axes(marks, x_range), str(likelihood), prior)


def build_density_overlay(
    distributions: Sequence[Distribution], labels: Sequence[str], options: SummaryOptions
) -> Chart:
    """Build one chart of several distributions.

    One region is shaded under each: the HDI if `options.hdi`, or else the threshold's range if
    there is one, or else the interval if there are exactly two distributions.
    """
    lines = make_threshold_lines(options.bounds)
    x_range = viewport.choose_rate_range(
        list(map(viewport.compute_mass_range, distributions)), lines
    )
    marks: list[Mark] = []
    for index, (distribution, label) in enumerate(zip(distributions, labels, strict=True)):
        marks += _make_distribution_marks(distribution, x_range, label, index)
    if options.bounds or options.hdi or len(distributions) == 2:
        bounds = None if options.hdi else options.bounds
        shading_options = options._replace(bounds=bounds)
        label = UnitAwareLabel.from_formatter(
            lambda units: (
                format_inequality(bounds, units) if bounds else format_interval_name(options)
            )
        )
        for index, distribution in enumerate(distributions):
            marks += make_shading(distribution, x_range, shading_options, label, index)
    return add_density_axes([*marks, *lines], x_range)


def build_forest_chart(
    row_names: Sequence[str],
    rows: Sequence[Sequence[float]],
    legend_label: str,
    lines: Sequence[ReferenceLine] = (),
) -> Chart:
    """Build a forest plot of rates. Each of `rows` is (estimate, lower end, upper end)."""
    point, lower, upper = np.transpose(rows)
    labels = np.array(row_names, dtype=object)
    forest = Forest(point, lower, upper, labels=(labels,), label=legend_label)
    x_range = viewport.choose_rate_range([(lower.min(), upper.max())], lines)
    return Chart((forest, *lines), x_label=RATE_LABEL, x_range=x_range, x_quantity="rate")


def add_density_axes(marks: Sequence[Mark], x_range: AxisRange) -> Chart:
    """Build a chart of `marks` against the rate, over `x_range`.

    If a narrow peak would dominate the y axis, it is clipped, and the y label states its height.
    """
    curves = [mark for mark in marks if isinstance(mark, Curve)]
    y_range = viewport.choose_clipped_y_range(curves, x_range)
    peak_height = viewport.compute_peak_height(curves, x_range)
    y_label = "Density" if curves else "Probability"
    if y_range and np.isfinite(peak_height):
        y_label += f" (peak {rounding.format_number(peak_height, 3)})"
    return Chart(
        tuple(marks),
        x_label=RATE_LABEL,
        y_label=y_label,
        x_range=x_range,
        y_range=y_range,
        x_quantity="rate",
    )


def add_title(chart: Chart, title: str, prior: Distribution) -> Chart:
    """Return `chart` with `title` and the name of `prior`, which becomes a subtitle if long."""
    prior_name = get_short_name(prior)
    if len(prior_name) <= _MAX_TITLE_PRIOR_LENGTH:
        return copy.replace(chart, title=f"{title}, prior {prior_name}")
    return copy.replace(chart, title=title, subtitle=f"prior: {prior_name}")


def make_threshold_lines(bounds: Bounds | None) -> list[ReferenceLine]:
    """Create a line at each finite end of `bounds`. They share one legend entry."""
    ends = get_finite_bounds(bounds)
    label = UnitAwareLabel.from_formatter(
        lambda units: f"threshold {' and '.join(map(units.format_exact, ends))}"
    )
    return [ReferenceLine(end, label=label) for end in ends]


def normalise_likelihood(likelihood: Likelihood) -> Beta:
    """Return the distribution whose density is proportional to `likelihood`."""
    return Beta(likelihood.k + 1, likelihood.n - likelihood.k + 1)


def _include_hdi_bounds(x_range: AxisRange, options: SummaryOptions) -> AxisRange:
    """Extend `x_range` to the bounds that an HDI is compared with, however distant they are."""
    ends = get_finite_bounds(options.bounds) if options.hdi else []
    hidden_ranges = [(end, end) for end in ends if not x_range[0] <= end <= x_range[1]]
    return viewport.choose_rate_range([x_range, *hidden_ranges]) if hidden_ranges else x_range


def _make_distribution_marks(
    distribution: Distribution, x_range: AxisRange, label: str, style: MarkStyle
) -> list[Mark]:
    """Create a curve for the continuous part, and stems or bars for the point masses."""
    batch = distribution._batch
    marks: list[Mark] = []
    if batch.smooth:
        x = viewport.choose_sample_rates(distribution, x_range)
        marks.append(Curve(x, distribution.pdf(x), label=label, style=style))
    if len(batch.points):
        marks.append(_make_masses(batch.points, batch.weights[0], label, style))
    return marks


def _make_masses(points: Floats, weights: Floats, label: str, style: MarkStyle) -> Masses:
    """Create bars, or a stem for a single point, whose bar could be mistaken for a range."""
    return Masses(points, weights, label=label, style=style, bars=len(points) > 1)


def _make_summary_marks(
    distribution: Distribution, x_range: AxisRange, options: SummaryOptions
) -> list[Mark]:
    """Mark the threshold if there is one, and otherwise the interval. An HDI is always shaded."""
    marks: list[Mark] = []
    if options.hdi or not options.bounds:
        region_options = options._replace(bounds=None)
        label = format_interval_name(options)
        marks += make_shading(distribution, x_range, region_options, label, "posterior")
    if not options.bounds:
        return marks
    label = make_probability_label(distribution, options, "p")
    ends = get_finite_bounds(options.bounds)
    shading = (
        [] if options.hdi else make_shading(distribution, x_range, options, label, "posterior")
    )
    if not shading:  # the label goes on the threshold lines instead
        return [*marks, *(ReferenceLine(end, label=label) for end in ends)]
    return [*shading, *map(ReferenceLine, ends)] if distribution._batch.smooth else shading
