"""Charts of distributions of the rate."""

import numpy as np
import pytest
from scipy import stats

import kofn
from kofn.engine.summary_options import Bounds, SummaryOptions
from kofn.rendering.chart import Chart
from kofn.rendering.figures import figure
from kofn.reports.dispatch import build_figure
from tests.reports.axes import (
    compute_shaded_area,
    get_bounding_boxes,
    get_legend_labels,
    get_line_data,
    get_x_ranges,
)

UNIFORM = kofn.Uniform()
HEAVY_TAILED_PRIOR = kofn.prior("truncate(0.1*normal(0.5,1) + 0.9*normal(0.5,0.035))")
RATES = np.arange(0.3, 0.85, 0.1)
WEIGHTS = np.array([1, 1, 2, 2, 1, 1]) / 8


@pytest.mark.parametrize(
    ("a", "b", "k", "n"),
    [
        (10, 10, 7, 10),
        (10, 10, 3000, 4000),
        (1, 1, 3, 10**9),
        (1, 1, 999_999, 10**6),
        (1, 1, 0, 0),
        (20, 200, 900, 1000),
        (0.01, 0.01, 3, 10),
    ],
)
def test_update_chart_draws_three_densities_over_the_posterior_mass(a, b, k, n):
    ax = kofn.Beta(a, b).update(k, n).plot(level=0.9)
    exact = stats.beta(a + k, b + n - k)
    curves = {
        "prior": stats.beta(a, b),
        "scaled likelihood": stats.beta(k + 1, n - k + 1),
        "posterior": exact,
    }
    for label, distribution in curves.items():
        x, y = get_line_data(ax, label)
        is_visible = y <= ax.get_ylim()[1]
        assert y[is_visible] == pytest.approx(distribution.pdf(x[is_visible]), rel=1e-6)
    assert get_legend_labels(ax) == [*curves, "90% interval"]
    assert compute_shaded_area(ax, "90% interval") == pytest.approx(0.9, abs=1e-3)
    assert get_x_ranges(ax, "90% interval")[0] == pytest.approx(exact.interval(0.9), rel=1e-7)
    assert np.diff(exact.cdf(ax.get_xlim())) > 0.999
    assert np.ptp(ax.get_xlim()) < 200 * exact.std()
    assert get_line_data(ax, "posterior")[1].max() < ax.get_ylim()[1]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Rate p", "Density")


def test_conflicting_prior_stays_in_the_x_range():
    x_min, x_max = (
        HEAVY_TAILED_PRIOR.on_grid(np.arange(1, 100) / 100).update(100, 100).plot().get_xlim()
    )
    assert x_min < 0.4
    assert x_max > 0.99


def test_threshold_is_shaded_and_labelled_with_its_probability():
    ax = kofn.Uniform().update(7, 10).plot(above=0.4, below=0.6)
    exact = np.diff(stats.beta(8, 4).cdf([0.4, 0.6]))[0]
    assert compute_shaded_area(ax, f"P(0.4 < p < 0.6) = {exact:.3f}") == pytest.approx(
        exact, abs=1e-4
    )
    first, second = ax.lines[-2:]
    assert (first.get_xdata()[0], second.get_xdata()[0]) == (0.4, 0.6)
    assert first.get_linestyle() == second.get_linestyle()


def test_bimodal_hdi_is_shaded_as_two_areas():
    ax = HEAVY_TAILED_PRIOR.update(10, 10).plot(hdi=True)
    assert get_x_ranges(ax, "95% HDI").ravel() == pytest.approx(
        [0.4604, 0.5881, 0.7553, 1], abs=1e-4
    )
    assert compute_shaded_area(ax, "95% HDI") == pytest.approx(0.95, abs=1e-3)


def test_hdi_is_shaded_beside_threshold_lines():
    ax = UNIFORM.update(52, 100).plot(hdi=True, at_least=0.45, at_most=0.55)
    assert compute_shaded_area(ax, "95% HDI") == pytest.approx(0.95, abs=1e-3)
    probability = np.diff(stats.beta.cdf([0.45, 0.55], 53, 49))[0]
    assert f"P(0.45 <= p <= 0.55) = {probability:.3f}" in get_legend_labels(ax)
    x_min, x_max = UNIFORM.update(500_000, 10**6).plot(hdi=True, above=0.45, below=0.55).get_xlim()
    assert x_min < 0.45 < 0.55 < x_max
    assert "95% HDI" in get_legend_labels(
        UNIFORM.on_grid(11).update(5, 10).plot(hdi=True, above=0.5)
    )


def test_narrow_peak_is_clipped_and_its_height_stated():
    ax = kofn.prior("0.5*beta(50000, 50000) + 0.5*uniform").plot()
    peak = 0.5 * stats.beta(50000, 50000).pdf(0.5) + 0.5
    assert ax.get_ylabel() == f"Density (peak {peak:.0f})"
    assert 0.5 < ax.get_ylim()[1] < 2
    assert compute_shaded_area(ax, "95% interval") > 0.9


@pytest.mark.parametrize("shape", [0.5, 0.01, 1e-4])
def test_infinite_density_is_clipped(shape):
    ax = kofn.Beta(shape, shape).plot()
    assert ax.get_xlim() == (0, 1)
    assert stats.beta(shape, shape).pdf(0.05) < ax.get_ylim()[1] < 10
    assert ax.get_ylabel() == "Density"


def test_empty_histogram_bin_has_vertical_edges():
    x, y = get_line_data(kofn.Histogram([0, 0.6, 0.8, 1], [3, 0, 1]).update(7, 10).plot(), "prior")
    heights = np.interp([0.6 - 1e-9, 0.6 + 1e-9, 0.8 - 1e-9, 0.8 + 1e-9], x, y)
    assert heights == pytest.approx([1.25, 0, 0, 1.25])


def test_discrete_distribution_is_drawn_as_probability_bars():
    ax = kofn.Discrete(RATES, WEIGHTS).update(12, 20).plot()
    likelihood = stats.binom.pmf(12, 20, RATES)
    bars = {"prior": WEIGHTS, "scaled likelihood": likelihood, "posterior": WEIGHTS * likelihood}
    for label, heights in bars.items():
        assert [box.height for box in get_bounding_boxes(ax, label)] == pytest.approx(
            heights / heights.sum()
        )
    assert ax.get_ylabel() == "Probability"
    assert get_x_ranges(ax, "95% interval").ravel() == pytest.approx([0.35, 0.85])


@pytest.mark.parametrize(
    ("threshold", "band"),
    [({"above": 0.6}, [0.65, 0.85]), ({"at_least": 0.6}, [0.55, 0.85]), ({"above": 0.9}, [])],
)
def test_band_covers_the_points_that_meet_the_threshold(threshold, band):
    ax = kofn.Discrete(RATES, WEIGHTS).plot(**threshold)
    ax.figure.draw_without_rendering()
    assert get_x_ranges(ax, get_legend_labels(ax)[-1]).ravel() == pytest.approx(band)


def test_discrete_hdi_skips_improbable_points():
    ax = kofn.Discrete([0.2, 0.3, 0.4], [49, 1, 50]).plot(hdi=True)
    assert get_x_ranges(ax, "95% HDI").ravel() == pytest.approx([0.15, 0.25, 0.35, 0.45])


def test_single_point_mass_is_a_stem():
    ax = kofn.Point(0.3).plot()
    assert not ax.collections
    assert ax.lines[-1].get_xydata().tolist() == [[0.3, 1]]


def test_point_mass_beside_a_curve_has_its_own_axis():
    density_ax, mass_ax = (
        kofn.prior("0.5*point(0.5) + 0.5*uniform").update(7, 10).plot().figure.axes
    )
    point_mass = stats.binom.pmf(7, 10, 0.5) / (stats.binom.pmf(7, 10, 0.5) + 1 / 11)
    x, y = get_line_data(density_ax, "posterior")
    assert get_line_data(mass_ax, "posterior")[1] == pytest.approx([point_mass])
    assert y == pytest.approx((1 - point_mass) * stats.beta(8, 4).pdf(x))
    assert get_legend_labels(density_ax)[:3] == ["prior", "scaled likelihood", "posterior"]


def test_fine_grid_shows_probabilities():
    ax = kofn.Uniform().on_grid(1000).update(3, 4).plot()
    x, y = get_line_data(ax, "posterior")
    assert y == pytest.approx(stats.beta(4, 2).pdf(x) / 999, rel=1e-4)
    assert ax.get_ylabel() == "Probability"


def test_titles_have_no_float_noise():
    histogram = kofn.Histogram(np.linspace(0, 1, 11), np.ones(10))
    assert histogram.plot().get_title() == "a histogram of 10 bins"
    assert kofn.Uniform(0, 0.1 + 0.2).plot().get_title() == "uniform(0, 0.3)"


def test_quick_svg_does_not_depend_on_earlier_renders():
    texts = [
        "beta(10, 10)",
        "discrete([0.3, 0.6], [1, 2])",
        "point(0.5) + uniform",
        str(HEAVY_TAILED_PRIOR),
    ]
    charts = [
        build_figure(kofn.prior(text).update(k, n), SummaryOptions(bounds=bounds))
        for text in texts
        for k, n, bounds in [(7, 10, None), (3, 10**9, Bounds(0.4))]
    ] + [Chart(())]
    sized_charts = [(chart, {"width": 400 + 50 * index}) for index, chart in enumerate(charts)]
    consecutive_svgs = [figure.render_quick_svg(chart, **size) for chart, size in sized_charts]
    for (chart, size), svg in zip(sized_charts, consecutive_svgs, strict=True):
        figure._REUSABLE_FIGURES.clear()
        assert figure.render_quick_svg(chart, **size) == svg


@pytest.mark.parametrize("is_smooth", [False, True])
def test_fragmented_hdi_is_merged_but_keeps_its_wide_gap(is_smooth):
    rates = np.linspace(0, 1, 6001)
    weights = np.where(abs(rates - 0.5) < 0.1, 0, np.random.default_rng(0).random(len(rates)))
    distribution = (
        kofn.Histogram(rates, weights[1:]) if is_smooth else kofn.Discrete(rates, weights)
    )
    lower, upper = get_x_ranges(
        figure.build_figure(build_figure(distribution, SummaryOptions(hdi=True))).axes[0], "95% HDI"
    ).T
    assert len(lower) < 400 < len(distribution.hdi().intervals)
    assert (lower[0], upper[-1]) == pytest.approx((0, 1), abs=0.002)
    assert not ((lower < 0.59) & (upper > 0.41)).any()
