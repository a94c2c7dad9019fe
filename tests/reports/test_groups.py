"""Reports on `Estimates` and `Shrinkage`."""

import re

import numpy as np
import pytest
from scipy import stats

import kofn
from kofn.rendering.chart import Forest
from kofn.rendering.display_table import format_row
from kofn.rendering.terminal.screen import Terminal
from kofn.rendering.text import get_cell_width
from kofn.rendering.units import Units
from tests.reports.axes import (
    get_line_data,
)

VERDICT_OPTIONS = {"above": 0.8, "certainty": 0.95}


def make_lots(k, n=50, names="ABCDEFGH", **options):
    return kofn.Counts(k, n, labels={"lot": list(names[: len(k)])}, **options)


def join_sentences(result):
    return " ".join(result.report().build_sentences(Units()))


def render_terminal(result, width=80):
    return Terminal(width).render_report(result.report())


def test_sentences_list_and_explain_each_verdict():
    result = kofn.estimate(make_lots([48, 30, 41, 49]), **VERDICT_OPTIONS)
    assert result.report().build_sentences(Units(percent=True)) == [
        "Of 4 groups, 2 pass, 1 fails and 1 needs more data.",
        "Pass: A and D. Each one's true rate is above 80%, with at least 95% certainty.",
        "Fail: B. Its true rate is at most 80%, with at least 95% certainty.",
        "Need more data: C. The data can't yet say whether the rate is above 80%, so test more.",
    ]


def test_verdicts_are_counted_for_each_prior():
    text = join_sentences(
        kofn.estimate(
            make_lots([48, 30, 41, 49]), prior=["uniform", "beta(8,8)"], **VERDICT_OPTIONS
        )
    )
    assert "prior 1, uniform, 2 pass, 1 fails and 1 needs more data." in text
    assert "prior 2, beta(8, 8), none passes, 1 fails and 3 need more data." in text
    assert "Fail: B." in text
    assert "Depend on the prior: A and D." in text


def test_verdict_whose_interval_crosses_the_threshold_is_explained():
    assert 0.025 < stats.beta(36, 16).sf(0.8) < 0.05
    assert "crosses the threshold for B, yet" in join_sentences(
        kofn.estimate(make_lots([49, 35]), **VERDICT_OPTIONS)
    )
    assert (
        "tip cross"
        in kofn.estimate(make_lots([49, 35]), **VERDICT_OPTIONS).report().build_figure().subtitle
    )
    assert "crosses" not in join_sentences(
        kofn.estimate(make_lots([49, 20, 41]), **VERDICT_OPTIONS)
    )


def test_undecided_group_whose_interval_clears_the_threshold_is_explained():
    assert 0.975 < stats.beta(47, 5).sf(0.8) < 0.999
    text = join_sentences(kofn.estimate(make_lots([46, 41]), above=0.8, certainty=0.999))
    assert "all on one side of the threshold for A, yet" in text


def test_design_effect_shift_is_explained_beside_the_observed_rate():
    result = kofn.estimate(kofn.Counts([49], 5600, design_effect=[28]))
    assert "0.0136, differs from the observed 0.00875 (49 of 5,600)" in join_sentences(
        result
    )  # 2.75/202
    assert "about 200 independent" in join_sentences(result)
    assert re.search(r"49/5,600 +0\.00875 +0\.0136", render_terminal(result))
    assert "differs" not in join_sentences(
        kofn.estimate(kofn.Counts([490], 5600, design_effect=[1.2]))
    )


def test_shift_is_not_attributed_to_a_small_design_effect():
    result = kofn.estimate(kofn.Counts([193], 200, design_effect=[1.06]))
    assert "independent" not in join_sentences(result)


def test_equal_groups_are_not_described_as_a_range():
    text = join_sentences(kofn.estimate(make_lots([40, 40], names=[1, 2])))
    assert text == "The estimated rate is about 0.788 in each of the 2 groups."  # 41/52
    text = join_sentences(kofn.estimate(make_lots([50, 50], names=[1, 2])))
    assert text.startswith("The observed rate is 1 in each of the 2 groups.")


def get_numbers(sentence):
    return [float(text.replace(",", "")) for text in re.findall(r"\d[\d,]*(?:\.\d+)?", sentence)]


@pytest.mark.parametrize(
    ("k", "n", "design_effect"),
    [(11, 4198, 70), (4187, 4198, 70), (0, 50, 1), (50, 50, 1), (1, 4198, 1)],
)
def test_observed_rate_and_bound_lead_where_the_default_prior_pulls_far(k, n, design_effect):
    posterior = stats.beta(1 + k / design_effect, 1 + (n - k) / design_effect)
    bound = posterior.ppf(0.975 if k < n / 2 else 0.025)
    report = kofn.estimate(kofn.Counts([k], n, design_effect=[design_effect])).report()
    headline, explanation = report.build_sentences(Units())
    assert get_numbers(headline) == pytest.approx([k / n, k, n, bound, 95], rel=0.01)
    assert get_numbers(explanation)[0] == pytest.approx(posterior.mean(), rel=0.03)
    assert "uniform prior" in explanation
    (forest,) = report.build_figure().get_marks(Forest)
    assert forest.observed == pytest.approx([k / n])


def test_observed_rates_lead_among_groups_if_the_default_prior_pulls_any_far():
    counts = make_lots([0, 30, 11], [1000, 3000, 4198], design_effect=[1, 1, 70])
    headline, explanation = kofn.estimate(counts).report().build_sentences(Units())
    assert get_numbers(headline) == [3, 0, 0.01]
    assert explanation.startswith("For C, with an observed 0.00262 (11 of 4,198)")
    assert explanation.endswith("also pulls the estimate for A.")
    assert explanation in join_sentences(kofn.estimate(counts, below=0.02, certainty=0.95))


@pytest.mark.parametrize(
    ("k", "prior"), [(3, None), (0, "beta(2, 98)"), (0, ["uniform", "jeffreys"])]
)
def test_estimate_leads_without_a_large_pull_by_the_default_prior(k, prior):
    options = {"prior": prior} if prior else {}
    text = join_sentences(kofn.estimate(kofn.Counts([k], 50), **options))
    assert "true rate is about" in text
    assert "pulls" not in text


def test_range_excludes_groups_without_trials():
    text = join_sentences(kofn.estimate(make_lots([0, 8, 9], [0, 10, 10], names=[1, 2, 3])))
    assert "2 groups with trials run from 0.750 (lot 2) to 0.833 (lot 3)" in text


def test_rounded_probability_does_not_reach_the_certainty():
    result = kofn.estimate(kofn.Counts([297], 297), above=0.99, certainty=0.95)
    assert f"{1 - 0.99**298:.5f}" == "0.94996"
    assert "0.94996" in repr(result)
    assert render_terminal(result).count("94.996%") == 2


def test_rounded_rate_does_not_reach_the_threshold():
    result = kofn.estimate(kofn.Counts([7999], 9999), above=0.8)
    assert "observed rate is 0.79998" in join_sentences(result)
    assert re.search(r"0\.79998 +0\.7999 ", render_terminal(result))


def test_impossible_threshold_has_a_probability_of_exactly_zero():
    result = kofn.estimate(kofn.Counts([1], 2), prior="uniform(0.2, 0.6)", above=0.7)
    assert format_row(result, 0)["prob"] == "0"


@pytest.mark.parametrize("width", [50, 60, 80])
def test_terminal_output_fits_and_keeps_long_names_distinct(width):
    wings = "North", "South", "East"
    names = [f"Greenhouse {wing} of the old experimental site, tray 12" for wing in wings]
    counts = make_lots([480_000, 3, 41], [500_000, 50, 50], [*names], design_effect=[2, 2, 2])
    for result in (
        kofn.estimate(counts, **VERDICT_OPTIONS),
        kofn.shrink(counts, **VERDICT_OPTIONS),
    ):
        lines = render_terminal(result, width).splitlines()
        assert max(map(get_cell_width, lines)) <= width
        rows = [line for line in lines if re.search(r"  (pass|fail|undecided)\b", line)]
        assert len({row.split("  ")[0] for row in rows}) == 3


def test_right_to_left_name_is_isolated_from_its_numbers():
    text = render_terminal(kofn.estimate(make_lots([48, 30], names=["שלום", "B"])))
    assert text.count("שלום") == text.count("\u200eשלום\u200e") == 2


def test_long_list_of_names_is_truncated_and_counted():
    counts = kofn.Counts(np.full(20_000, 49), 50)
    assert "group 1, group 2, group 3 and 19,997 more" in join_sentences(
        kofn.estimate(counts, **VERDICT_OPTIONS)
    )


def test_rows_with_equal_labels_are_numbered():
    counts = kofn.Counts([48, 30], 50, labels={"lot": ["A", "A"], "buyer": ["Acme", "Acme"]})
    text = render_terminal(kofn.estimate(counts, **VERDICT_OPTIONS))
    assert "Pass: A, 1." in text
    assert "Acme" not in text


def test_shrinkage_draws_the_population_and_prints_its_prior_text():
    result = kofn.shrink(make_lots([3, 3, 28, 99, 162], [3, 5, 80, 120, 200]), spread=0.5)
    (forest,) = result.report().build_figure().get_marks(Forest)
    assert np.trapezoid(forest.population.y, forest.population.x) == pytest.approx(1, abs=0.01)
    text = render_terminal(result)
    assert kofn.prior(text.rpartition("population ")[2]) == result.population
    assert f"spread       {result.spread.median():.2g} in log odds" in text
    assert "for A, from an observed 1 (3 of 3)" in join_sentences(result)


def test_dates_match_between_sentences_and_table():
    days = np.array(["2024-03-01", "2024-03-02"], dtype="datetime64[ns]")
    text = render_terminal(kofn.estimate(kofn.Counts([48, 30], 50, labels={"day": days})))
    assert "(2024-03-01)" in text
    assert "\n2024-03-01  48/50" in text


def test_prior_conflicts_are_not_checked_in_large_tables():
    priors = [kofn.Beta(100 + index, 1) for index in range(20)]
    assert "contradict" in join_sentences(kofn.estimate(kofn.Counts([0] * 2, 50), prior=priors))
    assert "contradict" not in join_sentences(
        kofn.estimate(kofn.Counts([0] * 200, 50), prior=priors)
    )


def test_forest_shows_means_by_verdict_and_observed_rates():
    lots = make_lots([48, 38, 2])
    ax = kofn.estimate(lots, above=0.8, certainty=0.95).plot()
    means = [get_line_data(ax, f"{verdict} (1)")[0][0] for verdict in ("pass", "undecided", "fail")]
    assert means == pytest.approx(np.array([49, 39, 3]) / 52)
    assert get_line_data(kofn.shrink(lots).plot(), "observed")[0] == pytest.approx(
        [0.96, 0.76, 0.04]
    )
