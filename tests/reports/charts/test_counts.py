"""Charts of predictive distributions."""

import numpy as np
import pytest
from scipy import stats

import kofn
from kofn.engine.summary_options import Bounds
from kofn.rendering.figures.figure import draw_figure
from kofn.reports.charts.counts import build_count_chart
from tests.reports.axes import get_bounding_boxes, get_legend_labels, get_x_ranges
from tests.support import raises_code


def test_simulated_bars_are_drawn_beside_exact_ones():
    ax = kofn.Binomial(10, 0.5).plot(simulate=10_000, rng=1)
    exact, simulated = (
        [box.height for box in get_bounding_boxes(ax, label)]
        for label in ("exact", "10,000 simulated")
    )
    assert exact == pytest.approx(stats.binom.pmf(range(11), 10, 0.5))
    assert simulated == pytest.approx(exact, abs=0.015)
    assert sum(simulated) == pytest.approx(1)


def test_threshold_on_counts_is_shaded():
    ax = draw_figure(build_count_chart(kofn.Binomial(10, 0.5), None, Bounds(7)))
    assert get_x_ranges(ax, f"P(k >= 7) = {176 / 1024:.3f}").tolist() == [[6.5, 10.5]]


def test_observed_count_is_marked_even_in_a_far_tail():
    assert get_legend_labels(kofn.Binomial(10, 0.5).plot(observed=7)) == [
        "observed 7: P(k >= 7) = 0.172"
    ]
    assert kofn.Binomial(1000, 0.5).plot(observed=100).get_xlim()[0] <= 100
    with raises_code("out-of-range", values=[11]):
        kofn.Binomial(10, 0.5).plot(observed=11)


def test_billion_trials_are_binned_with_the_width_in_the_label():
    ax = kofn.Beta(8, 4).predict(10**9).plot()
    bars = [path.get_extents() for path in ax.collections[0].get_paths()]
    rates = np.array([box.intervalx.mean() for box in bars]) / 1e9
    exact = stats.beta(8, 4).cdf(rates + 0.005) - stats.beta(8, 4).cdf(rates - 0.005)
    assert ax.get_xlabel() == "Successes k, in bins of 10,000,000"
    assert ax.get_ylabel() == "Probability per bin"
    assert [box.height for box in bars] == pytest.approx(exact, abs=1e-6)
    assert exact.sum() > 0.9999


@pytest.mark.parametrize("n", [200, 203, 507, 1000])
def test_last_bin_is_scaled_to_the_common_width(n):
    bars = [
        path.get_extents() for path in kofn.Uniform().predict(n).plot().collections[0].get_paths()
    ]
    width = bars[1].x0 - bars[0].x0
    assert [bar.height for bar in bars] == pytest.approx([width / (n + 1)] * len(bars))
    assert bars[-1].intervalx.mean() <= n
