"""Charts of likelihoods."""

from collections.abc import Sequence

import numpy as np

from kofn.core.text import format_level
from kofn.distributions.likelihood import Likelihood
from kofn.engine.summary_options import SummaryOptions
from kofn.numerics.arrays import Floats
from kofn.rendering.chart import Area, AxisRange, Chart, Curve, Mark, ReferenceLine, UnitAwareLabel
from kofn.reports.charts import viewport
from kofn.reports.charts.densities import RATE_LABEL, make_threshold_lines, normalise_likelihood


def build_likelihood_chart(likelihood: Likelihood, level: float) -> Chart:
    """Build a chart of `likelihood`, with its maximum and its likelihood-ratio interval."""
    x_range = _choose_x_range([likelihood])
    lower, upper = likelihood.interval(level)
    x: Floats = np.union1d(_choose_sample_rates(likelihood, x_range), [lower, upper])
    y = likelihood(x)
    is_inside = (x >= lower) & (x <= upper)
    marks: list[Mark] = [
        Curve(x, y),
        Area(x[is_inside], y[is_inside], label=f"{format_level(level)} interval"),
    ]
    if likelihood.n:
        label = UnitAwareLabel.from_formatter(
            lambda units: f"MLE {units.format_rate(likelihood.mle, np.nan)}"
        )
        marks.append(ReferenceLine(likelihood.mle, label=label))
    return Chart(
        tuple(marks),
        title=str(likelihood),
        x_label=RATE_LABEL,
        y_label="Likelihood",
        x_range=x_range,
        x_quantity="rate",
    )


def build_likelihood_overlay(
    likelihoods: Sequence[Likelihood], labels: Sequence[str], options: SummaryOptions
) -> Chart:
    """Build one chart of `likelihoods`, each scaled to a maximum of 1, with threshold lines.

    Unscaled, the curves of larger samples would be lower.
    """
    lines = make_threshold_lines(options.bounds)
    x_range = _choose_x_range(likelihoods, lines)
    curves = []
    for index, (likelihood, label) in enumerate(zip(likelihoods, labels, strict=True)):
        x = _choose_sample_rates(likelihood, x_range)
        log_y = likelihood.log(x)
        curves.append(Curve(x, np.exp(log_y - log_y.max()), label=label, style=index))
    return Chart(
        (*curves, *lines),
        title="Likelihoods",
        x_label=RATE_LABEL,
        y_label="Relative likelihood",
        x_range=x_range,
        x_quantity="rate",
    )


def _choose_x_range(
    likelihoods: Sequence[Likelihood], lines: Sequence[ReferenceLine] = ()
) -> AxisRange:
    """Return an axis range that covers all `likelihoods` and any nearby `lines`."""
    ranges = [viewport.compute_mass_range(normalise_likelihood(item)) for item in likelihoods]
    return viewport.choose_rate_range(ranges, lines)


def _choose_sample_rates(likelihood: Likelihood, x_range: AxisRange) -> Floats:
    """Return sorted rates at which to evaluate `likelihood`, including its maximum."""
    rates = viewport.choose_sample_rates(normalise_likelihood(likelihood), x_range)
    return np.union1d(rates, [likelihood.mle] if likelihood.n else [])
