"""Reports on sequences of updates, classical methods and competing priors."""

import pytest
from scipy import stats

import kofn
from kofn.engine.summary_options import SummaryOptions
from kofn.inference.updates import Updates
from kofn.rendering.chart import ChartGrid, Curve, Forest, ReferenceLine
from kofn.reports.distributions.classical import build_classical_report
from kofn.reports.distributions.prior_comparison import build_prior_comparison_report
from kofn.reports.distributions.report import build_update_report
from kofn.reports.distributions.tables import UpdateReportOptions
from tests.support import get_diagnostic

UNIFORM = kofn.Uniform()


def build_toss_charts(toss_count):
    """Return the charts for a sequence of alternating failures and successes."""
    tosses = [(step % 2, 1) for step in range(toss_count)]
    updates = Updates.from_samples(tosses, [UNIFORM], sequential=True)
    report = build_update_report(updates, SummaryOptions(), UpdateReportOptions())
    return ChartGrid.from_figure(report.build_figure()).charts


def test_sequence_of_8_steps_is_overlaid_with_its_prior():
    assert len(build_toss_charts(8)[0].get_marks(Curve)) == 1 + 8


def test_sequence_of_9_steps_has_a_panel_for_each_step():
    assert [chart.title for chart in build_toss_charts(9)] == [
        f"{n // 2} of {n}" for n in range(1, 10)
    ]


def test_sequence_of_40_steps_is_drawn_as_a_trajectory():
    mean, lower, _ = build_toss_charts(40)[0].get_marks(Curve)
    assert mean.y == pytest.approx([(n // 2 + 1) / (n + 2) for n in range(41)])
    assert lower.y[-1] == pytest.approx(stats.beta.ppf(0.025, 21, 21))


def test_classical_figure_has_a_row_for_each_method_and_a_line_at_the_null():
    updates, options = Updates.from_samples([(7, 10)], [UNIFORM]), SummaryOptions()
    bayesian = build_update_report(updates, options, UpdateReportOptions())
    chart = build_classical_report(bayesian, updates, options, 0.5).build_figure()
    (forest,), (null_line,) = chart.get_marks(Forest), chart.get_marks(ReferenceLine)
    assert forest.lower[1:] == pytest.approx([0.415974, 0.396778, 0.347547, 0.393461], abs=5e-7)
    assert (null_line.position, null_line.label) == (0.5, "null 0.5, p-value = 0.344")


def build_classical(sample, null=None, certainty=None, **threshold):
    options = SummaryOptions.from_keywords(0.95, False, threshold, certainty)
    updates = Updates.from_samples([sample], [UNIFORM])
    return build_update_report(updates, options, UpdateReportOptions(classical=True, null=null))


@pytest.mark.parametrize(
    ("sample", "options", "null", "alternative"),
    [
        ((58, 58), {"above": 0.95, "certainty": 0.95}, 0.95, "greater"),
        ((58, 58), {"at_least": 0.95, "certainty": 0.95, "null": 0.9}, 0.9, "greater"),
        ((2, 300), {"at_most": 0.02, "certainty": 0.9}, 0.02, "less"),
        ((58, 58), {"above": 0.95}, 0.95, "two-sided"),
        ((7, 10), {"above": 0.4, "below": 0.6, "certainty": 0.95}, 0.5, "two-sided"),
    ],
)
def test_exact_test_has_the_side_of_the_verdict(sample, options, null, alternative):
    report = build_classical(sample, **options)
    (row,) = (row for row in report.table.to_dicts() if row["p_value"] is not None)
    expected = stats.binomtest(*sample, null, alternative=alternative).pvalue
    assert (row["p_value"], row["alternative"]) == (pytest.approx(expected), alternative)
    side = "two" if alternative == "two-sided" else "one"
    assert f"exact {side}-sided p-value" in " ".join(report.build_sentences(report.units))


@pytest.mark.parametrize(
    ("certainty", "expected"),
    [(0.95, "is not significant at the 5% level"), (0.9, "is significant at the 10% level")],
)
def test_one_sided_test_has_the_level_of_the_verdict(certainty, expected):
    report = build_classical((58, 58), above=0.95, certainty=certainty)  # 0.95^58 = 0.051
    assert expected in " ".join(report.build_sentences(report.units))
    assert "one-sided p-value = 0.051" in report.build_figure().get_marks(ReferenceLine)[0].label


def test_note_on_a_zero_width_wald_interval_lists_only_the_affected_sample():
    updates = Updates.from_samples([(7, 10), (0, 4)], [UNIFORM])
    report = build_update_report(updates, SummaryOptions(), UpdateReportOptions(classical=True))
    assert get_diagnostic(report, "degenerate-wald-interval").values == ("0 of 4",)


def test_prior_comparison_names_the_favoured_prior():
    posteriors = {"now": UNIFORM.update(20, 60), "pinned": kofn.Point(0.5).update(20, 60)}
    report = build_prior_comparison_report(posteriors, SummaryOptions())
    assert [
        highlight.estimates["Bayes factor"] for highlight in report.build_highlights(report.units)
    ] == [
        "4.509 for now",
        "",
    ]
    assert "favour the current prior" in report.build_sentences(report.units)[-1]
