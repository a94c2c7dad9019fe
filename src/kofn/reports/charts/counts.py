"""Bar charts of predictive distributions of the number of successes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from kofn.core import rounding
from kofn.core.text import pluralise
from kofn.distributions.binomial import Binomial
from kofn.distributions.predictive import Predictive
from kofn.distributions.short_names import get_short_name
from kofn.engine.summary_options import Bounds, SummaryOptions
from kofn.numerics.arrays import Floats, Ints
from kofn.rendering.chart import Chart, Mark, Masses, ReferenceLine, UnitAwareLabel
from kofn.reports.charts.shading import make_probability_label, make_threshold_bands

_MAX_BARS = 120  # in one chart; more are too narrow to distinguish, so counts are binned
_MAX_FULLY_SHOWN_TRIALS = 50  # up to this n, the unlikely counts are drawn too
_HIDDEN_TAIL_MASS = 1e-6  # the probability that a chart for a larger n omits on each side
_MAX_TITLE_LENGTH = 60  # characters, which fill one line of a single chart


def format_predictive_title(predictive: Predictive) -> str:
    """Return a title that names the number of trials, and the rate or its distribution."""
    prefix = _format_trial_count_title(predictive.n)
    if isinstance(predictive, Binomial):
        return UnitAwareLabel.from_formatter(
            lambda units: f"{prefix} at p = {units.format_exact(predictive.p)}"
        )
    return f"{prefix} under {get_short_name(predictive._rate_distribution)}"


def build_count_chart(
    predictive: Predictive,
    draws: Ints | None = None,
    bounds: Bounds | None = None,
    observed: int | None = None,
) -> Chart:
    """Build a chart of the probability of each count.

    Above `_MAX_FULLY_SHOWN_TRIALS` trials, the tails beyond `_HIDDEN_TAIL_MASS` are omitted. If
    more than `_MAX_BARS` counts remain, each bar is a bin of several.

    Args:
        predictive: The distribution of the count.
        draws: Simulated counts, whose relative frequencies are drawn beside the probabilities.
        bounds: A range of counts to shade.
        observed: A count to mark, with the smaller of its two tail probabilities.
    """
    bins = _Bins.from_predictives([predictive], observed)
    masses = bins.compute_masses(predictive)
    label = "" if draws is None else "exact"
    marks: list[Mark] = [Masses(bins.centres, masses, label=label, style="exact", bars=True)]
    if draws is not None:
        frequencies = np.histogram(draws, bins.edges - 0.5)[0] * bins.scales / len(draws)
        label = f"{rounding.format_count(len(draws))} simulated"
        marks.append(Masses(bins.centres, frequencies, label=label, style="simulated", bars=True))
    if bounds:
        label = make_probability_label(predictive, SummaryOptions(bounds=bounds), "k")
        marks.append(make_threshold_bands(bins.centres, bounds, label))
    if observed is not None:
        tails = Bounds(lower=observed), Bounds(upper=observed)
        smaller_tail = min(tails, key=predictive._compute_probability)
        label = make_probability_label(predictive, SummaryOptions(bounds=smaller_tail), "k")
        marks.append(ReferenceLine(observed, label=f"observed {observed:,}: {label}"))
    if len(title := format_predictive_title(predictive)) <= _MAX_TITLE_LENGTH:
        return bins.build_chart(marks, title)
    subtitle = f"rate: {get_short_name(predictive._rate_distribution)}"
    return bins.build_chart(marks, _format_trial_count_title(predictive.n), subtitle)


def build_count_overlay(predictives: Sequence[Predictive], labels: Sequence[str]) -> Chart:
    """Build one chart of several predictions, with their bars side by side."""
    bins = _Bins.from_predictives(predictives)
    marks = [
        Masses(bins.centres, bins.compute_masses(predictive), label=label, style=index, bars=True)
        for index, (predictive, label) in enumerate(zip(predictives, labels, strict=True))
    ]
    has_same_trial_count = len({predictive.n for predictive in predictives}) == 1
    title = _format_trial_count_title(predictives[0].n) if has_same_trial_count else "Successes"
    return bins.build_chart(marks, title)


@dataclass(frozen=True, eq=False)
class _Bins:
    """Bins of consecutive counts.

    Attributes:
        width: The number of counts in each bin but the last.
        edges: The first count of each bin, then one past the last count.
        centres: The x position of each bar.
        scales: `width` over each bin's own width, which makes the last bar's height comparable.
    """

    width: int
    edges: Floats
    centres: Floats
    scales: Floats

    @classmethod
    def from_predictives(
        cls, predictives: Sequence[Predictive], observed: int | None = None
    ) -> Self:
        """Create bins that cover the likely counts of `predictives`, and `observed`."""
        n = max(predictive.n for predictive in predictives)
        required_counts = [0, n]
        if n > _MAX_FULLY_SHOWN_TRIALS:
            level = 1 - 2 * _HIDDEN_TAIL_MASS
            required_counts = [int(end) for item in predictives for end in item.interval(level)]
            if observed is not None:
                required_counts.append(observed)
        first, last = min(required_counts), max(required_counts)
        width = _round_up_width((last - first + 1) / _MAX_BARS)
        edges: Floats = np.arange(first - first % width, last + width + 1, width, dtype=np.float64)
        # The last bin ends at n, and absorbs a remainder of up to half a bin.
        edges = edges[edges <= n + 1 + (width - 1) // 2]
        centres: Floats = edges[:-1] + 0.5 * (width - 1)
        if edges[-1] > n - width // 2:
            edges[-1] = n + 1
        scales: Floats = width / np.diff(edges)
        return cls(width, edges, centres, scales)

    def compute_masses(self, predictive: Predictive) -> Floats:
        """Return the probability of each bin, multiplied by `scales`."""
        if self.width == 1:
            return np.asarray(predictive.pmf(self.edges[:-1]))
        cumulative: Floats = predictive.cdf(self.edges - 1)
        differences: Floats = np.diff(cumulative)
        masses: Floats = np.maximum(differences, 0.0)
        return masses * self.scales

    def build_chart(self, marks: Sequence[Mark], title: str, subtitle: str = "") -> Chart:
        """Build a chart of `marks` whose axis labels state the bin width, if it is above 1."""
        is_binned = self.width > 1
        return Chart(
            tuple(marks),
            title=title,
            subtitle=subtitle,
            x_label=f"Successes k, in bins of {self.width:,}" if is_binned else "Successes k",
            y_label="Probability per bin" if is_binned else "Probability",
            integer_x_ticks=True,
        )


def _format_trial_count_title(n: int) -> str:
    return f"Successes in {pluralise(n, 'trial')}"


def _round_up_width(min_width: float) -> int:
    """Return the first of 1, 2, 5, 10, 20, ... that is at least `min_width`."""
    unit = 10 ** (len(str(int(min_width))) - 1)
    return int(next(unit * step for step in (1, 2, 5, 10) if unit * step >= min_width))
