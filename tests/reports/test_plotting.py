"""`kofn.plot` and `kofn.overlay`."""

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.patches import Rectangle
from scipy import stats

import kofn
from kofn.engine.summary_options import SummaryOptions
from kofn.rendering.chart import Masses
from kofn.reports.charts.overlays import build_overlay
from tests.rendering.figures.test_layout import assert_no_overlap_or_clipping
from tests.reports.axes import get_legend_labels, get_line_data
from tests.support import raises_code

UNIFORM = kofn.Uniform()
COIN_PRIORS = [f"truncate(0.1*normal(0.5, {sd}) + 0.9*normal(0.5, 0.035))" for sd in (1, 0.1)]
LOTS = kofn.Counts([48, 38, 2], 50, labels={"lot": ["A", "B", "C"]})


def test_panels_share_an_axis_and_a_legend():
    sizes = (4, 8, 16, 32, 400, 4000)
    fig = kofn.plot([kofn.Beta(10, 10).update(3 * n // 4, n) for n in sizes])
    assert {ax.get_xlim() for ax in fig.axes} == {(0, 1)}
    assert len(fig.legends) == 1
    for ax, n in zip(fig.axes, sizes, strict=True):
        x, y = get_line_data(ax, "posterior")
        assert ax.get_title() == f"{3 * n // 4:,} of {n:,}, prior beta(10, 10)"
        assert np.trapezoid(x * y, x) == pytest.approx((0.75 * n + 10) / (n + 20), abs=1e-3)
    assert_no_overlap_or_clipping(fig)


def test_rare_rate_keeps_its_own_axis():
    common, rare = kofn.plot(UNIFORM.update(7, 10), UNIFORM.update(3, 10**9)).axes
    assert common.get_xlim() == (0, 1)
    assert rare.get_xlim()[1] < 1e-7


def test_long_priors_are_named_in_full():
    fig = kofn.plot([kofn.prior(text).update(10, 10) for text in COIN_PRIORS], hdi=True)
    for ax, text in zip(fig.axes, COIN_PRIORS, strict=True):
        assert ax.texts[0].get_text().replace("\n", " ") == f"prior: {text}"
    assert len(fig.legends) == 1
    assert_no_overlap_or_clipping(fig)


def test_long_prior_is_wrapped_between_its_terms():
    ax, _ = kofn.plot([kofn.prior(text).update(10, 10) for text in COIN_PRIORS]).axes
    assert "normal(0.5, 1)\n+ 0.9" in ax.texts[0].get_text()


def test_threshold_probabilities_stay_out_of_the_shared_legend():
    fig = kofn.plot(UNIFORM.update(1, 1), UNIFORM.update(0, 1), above=0.5)
    (shared_legend,) = fig.legends
    assert [text.get_text() for text in shared_legend.get_texts()] == [
        "prior",
        "scaled likelihood",
        "posterior",
    ]
    assert list(map(get_legend_labels, fig.axes)) == [
        ["P(p > 0.5) = 0.750"],
        ["P(p > 0.5) = 0.250"],
    ]
    assert_no_overlap_or_clipping(fig)


def test_overlay_legend_names_differences_and_title_names_the_rest():
    sequence_ax = kofn.overlay(UNIFORM, UNIFORM.update(3, 4), UNIFORM.update(3, 4).update(6, 8))
    assert get_legend_labels(sequence_ax) == ["prior", "after 3 of 4", "after 9 of 12"]
    assert "uniform" in sequence_ax.get_title()
    x, y = get_line_data(sequence_ax, "after 9 of 12")
    assert y == pytest.approx(stats.beta(10, 4).pdf(x))
    priors_ax = kofn.overlay(UNIFORM.update(3, 4), kofn.Beta(2, 5).update(3, 4))
    assert get_legend_labels(priors_ax) == [
        "posterior from uniform",
        "posterior from beta(2, 5)",
        "95% interval",
    ]
    assert priors_ax.get_title() == "After 3 of 4"


def test_two_shadings_with_one_label_are_adjacent_in_the_legend():
    legend = kofn.overlay(UNIFORM.update(1, 4), UNIFORM.update(3, 4)).get_legend()
    first, second = legend.findobj(Rectangle)
    assert first.get_x() + first.get_width() <= second.get_x()


def test_overlay_takes_likelihoods_or_predictions_but_not_mixed_kinds():
    x, y = get_line_data(kofn.overlay(kofn.Likelihood(3, 4), kofn.Likelihood(30, 40)), "30 of 40")
    assert y == pytest.approx(stats.binom.pmf(30, 40, x) / stats.binom.pmf(30, 40, 0.75))
    known, uniform = build_overlay(
        [kofn.Binomial(4, 0.5), UNIFORM.predict(4)], SummaryOptions()
    ).get_marks(Masses)
    assert (known.label, uniform.label) == ("p = 0.5", "uniform")
    assert [*known.y * 16, *uniform.y * 5] == pytest.approx([1, 4, 6, 4, 1, 1, 1, 1, 1, 1])
    with raises_code("invalid-type"):
        kofn.overlay(UNIFORM, kofn.Likelihood(3, 4))


@pytest.mark.parametrize(
    "draw",
    [
        UNIFORM.update(7, 10).plot,
        kofn.Likelihood(7, 10).plot,
        kofn.Binomial(10, 0.5).plot,
        kofn.estimate(LOTS).plot,
        lambda ax: kofn.overlay(*COIN_PRIORS, ax=ax),
    ],
)
def test_drawing_on_given_axes_changes_nothing_else(draw):
    fig, (target_ax, other_ax) = pyplot.subplots(1, 2)
    settings = dict(matplotlib.rcParams)
    assert draw(ax=target_ax) is target_ax
    assert target_ax.has_data()
    assert not other_ax.has_data()
    assert pyplot.get_fignums() == [fig.number]
    assert dict(matplotlib.rcParams) == settings


@pytest.mark.parametrize(
    ("draw", "name_option", "limit"), [(kofn.plot, "titles", 36), (kofn.overlay, "labels", 24)]
)
def test_item_and_name_counts_are_checked(draw, name_option, limit):
    with raises_code("out-of-range", values=[0]):
        draw()
    with raises_code("size-limit", values=[limit + 1, limit]):
        draw([UNIFORM] * (limit + 1))
    for names in (["only one"], "ab"):
        with raises_code("shape-mismatch", values=[2]):
            draw(UNIFORM, UNIFORM, **{name_option: names})
