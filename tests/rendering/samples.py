"""Sample charts with every type of mark, including edge cases."""

import numpy as np
from scipy import stats

from kofn.rendering.chart import Area, Chart, ChartGrid, Curve, Dots, Forest, Masses, ReferenceLine

MARKUP_LABEL = "<b>$5 & [red]$"
"""A label with characters that HTML, TeX and rich would interpret as markup."""


def make_posterior_chart(k, n, x_range=(0, 1)):
    """Return a chart of the prior, likelihood and posterior for `k` successes in `n` trials."""
    x = np.linspace(*x_range, 400)
    likelihood = stats.beta(k + 1, n - k + 1)
    posterior = stats.beta(k + 10, n - k + 10) if x_range == (0, 1) else likelihood
    interval_x = np.linspace(*posterior.interval(0.95), 200)
    marks = (
        Curve(x, stats.beta(10, 10).pdf(x), label="prior", style="prior"),
        Curve(x, likelihood.pdf(x), label="likelihood", style="likelihood"),
        Curve(x, posterior.pdf(x), label="posterior"),
        Area(interval_x, posterior.pdf(interval_x), label="95% interval"),
    )
    title = f"{k:,} of {n:,}"
    return Chart(marks, x_range=x_range, title=title, x_label="Rate p", y_label="Density")


def make_discrete_chart(point_count, *, bars=False):
    """Return a chart of a discrete prior, its likelihood and its posterior."""
    p = np.linspace(0.3, 0.8, point_count) if point_count < 10 else np.linspace(0, 1, point_count)
    prior, likelihood = stats.beta(4, 4).pdf(p), stats.binom.pmf(12, 20, p)
    weights_by_role = {"prior": prior, "likelihood": likelihood, "posterior": prior * likelihood}
    marks = tuple(
        Masses(p, weights / weights.sum(), label=role, style=role, bars=bars)
        for role, weights in weights_by_role.items()
    )
    return Chart(marks, title=f"{point_count:,} points", x_label="p", y_label="Probability")


def make_simulation_chart(n):
    """Return bars of the exact and the simulated distribution of successes in `n` trials."""
    k = np.arange(n + 1)
    draws = np.random.default_rng(1).binomial(n, 0.5, 10_000)
    frequencies = np.bincount(draws, minlength=n + 1) / len(draws)
    marks = (
        Masses(k, stats.binom.pmf(k, n, 0.5), label="exact", style="exact", bars=True),
        Masses(k, frequencies, label="simulated", style="simulated", bars=True),
    )
    return Chart(marks, x_label="Successes", y_label="Probability", integer_x_ticks=True)


def make_forest_chart(row_count, *, with_observed=False, name="lot"):
    """Return a forest plot with verdicts or, if `with_observed`, with observed rates."""
    rng = np.random.default_rng(2)
    n = rng.integers(20, 200, row_count)
    k = rng.binomial(n, rng.beta(16, 4, row_count))
    mean = (k + 16) / (n + 20)
    half_width = 2 * np.sqrt(mean * (1 - mean) / (n + 21))
    lower, upper = mean - half_width, mean + half_width
    verdicts = np.select([lower > 0.8, upper < 0.8], ["pass", "fail"], "undecided").astype(object)
    forest = Forest(
        mean,
        lower,
        upper,
        labels=(np.full(row_count, name, dtype=object), np.arange(row_count)),
        categories=None if with_observed else verdicts,
        observed=k / n if with_observed else None,
        label="mean and 95% interval",
    )
    return Chart((forest, ReferenceLine(0.8, label="threshold 0.8")), title="Lots", x_label="Rate")


def make_overlay_chart(curve_count):
    x = np.linspace(0, 1, 300)
    marks = tuple(
        Curve(x, stats.beta(1 + 3 * i, 1 + i).pdf(x), label=f"after {3 * i}/{4 * i}", style=i)
        for i in range(curve_count)
    )
    return Chart(marks, title="Posteriors", y_label="Density")


RATES = np.linspace(0, 1, 401)
SAMPLE_SIZES = np.arange(10, 60, 10)
CHARTS = {
    "posterior": make_posterior_chart(7, 10),
    "near zero": make_posterior_chart(3, 10**9, (0, 1.2e-8)),
    "near one": make_posterior_chart(999_999, 10**6, (0.999995, 1)),
    "narrow peak": make_posterior_chart(3 * 10**11, 10**12, (0.299999, 0.300001)),
    "unbounded density": Chart(
        (Curve(RATES, stats.beta(0.5, 0.5).pdf(RATES)),), y_range=(0, 4), y_label="Density"
    ),
    "stems": make_discrete_chart(6),
    "bars": make_discrete_chart(6, bars=True),
    "grid": make_discrete_chart(41),
    "fine grid": make_discrete_chart(100_000),
    "one point": Chart((Masses([0.5], [1]),), y_label="Probability"),
    "simulation": make_simulation_chart(10),
    "long simulation": make_simulation_chart(300),
    "curves and masses": Chart(
        (
            Curve(RATES, 0.5 * np.ones_like(RATES), label="prior", style="prior"),
            Curve(RATES, 0.6 * stats.beta(8, 4).pdf(RATES), label="posterior"),
            Masses([0, 0.5], [0.1, 0.4], label="prior", style="prior"),
            Masses([0, 0.5], [0, 0.4], label="posterior"),
        ),
        y_label="Density",
    ),
    "long labels": Chart(
        (
            Curve(RATES, RATES, label=MARKUP_LABEL),
            ReferenceLine(1, label="_x"),
            Dots([0.5], [0.5], label="W" * 300),
        ),
        title=f"{MARKUP_LABEL} " * 30,
        x_label=MARKUP_LABEL * 30,
        y_label=MARKUP_LABEL * 30,
    ),
    "boundaries": Chart(
        (
            Curve(SAMPLE_SIZES, [8, 11, 13, 16, 18], label="success", style="pass"),
            Curve(SAMPLE_SIZES, [np.nan, 4, 8, 12, 17], label="futility", style="fail"),
            Dots(SAMPLE_SIZES, [8, 11, 13, 16, 18], label="success", style="pass"),
            ReferenceLine(15, label="target", horizontal=True),
        ),
        integer_x_ticks=True,
        integer_y_ticks=True,
    ),
    "overlay": make_overlay_chart(6),
    "crowded overlay": make_overlay_chart(40),
    "small forest": make_forest_chart(3, name=MARKUP_LABEL * 9),
    "observed forest": make_forest_chart(25, with_observed=True),
    "dense forest": make_forest_chart(100_000),
    "dense observed forest": make_forest_chart(150, with_observed=True),
}
POSTERIOR_GRID = ChartGrid(
    tuple(make_posterior_chart(3 * n // 4, n) for n in (4, 8, 16, 32, 400, 4000)), share_x=True
)
MIXED_GRID = ChartGrid(
    tuple(
        CHARTS[name]
        for name in ("narrow peak", "curves and masses", "long labels", "small forest", "bars")
    )
)
