"""Reports on comparisons: their sentences, tables and figures."""

import json
import re

import numpy as np
import openpyxl
import pytest

import kofn
from kofn.rendering.chart import ChartGrid, Curve, Forest
from tests.rendering.figures.test_layout import assert_no_overlap_or_clipping
from tests.reports.axes import (
    compute_shaded_area,
    get_line_data,
)
from tests.support import get_diagnostic, get_fix_options

UNIFORM = kofn.Uniform()
KIDNEY_STONES = kofn.Counts(
    [81, 234, 192, 55],
    [87, 270, 263, 80],
    labels={"treatment": ["open", "keyhole"] * 2, "stone": ["small"] * 2 + ["large"] * 2},
    within="stone",
)
"""Kidney stones removed (Charig et al. 1986). Keyhole surgery wins only in the totals."""


@pytest.fixture
def run_compare(capture_cli):
    """Return a function that runs `kofn compare`, and returns its standard output."""

    def run_compare(arguments, expected_status=0):
        return capture_cli(f"compare {arguments}", expected_status).out

    return run_compare


def collapse_whitespace(text):
    return " ".join(text.split())


def compare_within_sex(k, n, **options):
    labels = {"sex": ["m", "m", "f", "f"], "arm": ["control", "new"] * 2}
    return kofn.compare(kofn.Counts(k, n, labels=labels, within="sex"), **options)


def get_contrast_chart(comparison):
    return ChartGrid.from_figure(comparison.report().build_figure()).charts[-1]


def test_report_starts_with_the_leader(run_compare):
    """The means are 285/4002, 201/4002 and 260/4002."""
    text = collapse_whitespace(
        run_compare("green=284/4000 control=200/4000 blue=259/4000 --percent")
    )
    assert text.startswith(
        "There is no clear winner yet: green leads (87% chance of being best). "
        "Its rate is about 7.12%, against 5.02% for control: "
        "2.10 points more (95% interval 1.06 to 3.15), a lift of 42%. The runner-up is blue"
    )
    assert "Choosing green risks an expected loss of 0.038 points" in text


def test_leading_baseline_is_compared_with_the_runner_up(run_compare):
    text = collapse_whitespace(
        run_compare("control=12000/100000 bad=6000/100000 close=9000/100000")
    )
    assert "for the runner-up, close: 0.0300 more" in text


def test_lower_is_better_reports_a_reduction(run_compare):
    text = collapse_whitespace(
        run_compare("placebo=200/1000 drug=100/1000 --lower-is-better --percent")
    )
    assert "drug is almost certainly better (>99.9% chance of having the lower rate)" in text
    assert "10.0 points less (95% interval 6.9 to 13.1), a relative reduction of 50%" in text


@pytest.mark.parametrize(
    "arguments",
    [
        "control=8502/44700 new=8279/45489",
        "control=12000000/100000000 bad=6000000/100000000 close=11999000/100000000 --above 0",
        "a=1/5 b=3/5 c=4/5 --above -5% --below 5% --certainty 0.9 --percent",
        "old=50/500 new=65/500 --above 10% --relative --certainty 0.95",
        "a=0/1000000000 b=3/1000000000",
        "a=0/0 b=0/0",
    ],
)
def test_terminal_output_fits_and_has_no_missing_values(run_compare, arguments):
    text = run_compare(arguments)
    assert max(map(len, text.splitlines())) <= 80
    assert not {"n/a", "nan", "None"} & set(text.split())


def test_long_names_stay_distinct(run_compare):
    names = [
        f"Greenhouse {'very ' * 5}{wing} wing, {'far ' * 5}tray 12" for wing in ("North", "South")
    ]
    text = run_compare(f"'{names[0]}=7/10' '{names[1]}=3/10'")
    sentences, table = text.split("\n\n")[:2]
    assert all(wing in part for wing in ("North", "South") for part in (sentences, table))
    assert max(map(len, text.splitlines())) <= 80


def test_verdicts_set_the_exit_status_and_appear_in_json(run_compare):
    trial = "placebo=1/6 active=14/24 --prior 'placebo=beta(11,32)' --require-pass --certainty"
    assert "active passes" in run_compare(f"{trial} 0.95")
    rows = json.loads(run_compare(f"{trial} 0.9999 --json", expected_status=1))
    assert [(row["observed"], row["verdict"]) for row in rows] == [
        (pytest.approx(1 / 6), None),
        (pytest.approx(14 / 24), "undecided"),
    ]


def test_strata_are_shown_beside_the_combined_comparison(tmp_path):
    result = kofn.compare(KIDNEY_STONES)
    text = collapse_whitespace(repr(result))
    assert text.startswith("There is no clear winner yet: open leads")
    assert "The plain totals, 0.826 for keyhole and 0.780 for open, don't compare" in text
    assert "small 234/270 81/87" in text
    assert len(result.table()) == 2
    result.save(tmp_path / "stones.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "stones.xlsx").worksheets[1]
    assert [row[:4] for row in sheet.values][2] == ("large", "keyhole", 55, 80)
    labels = [label.get_text() for label in result.plot().get_yticklabels()]
    assert labels == ["small", "large", "All combined"]


@pytest.mark.parametrize(("stratum_count", "n"), [(100, 30), (20, 1)])
def test_many_strata_and_pairs_are_not_listed(stratum_count, n):
    labels = {"arm": ["a", "b"] * stratum_count, "site": np.arange(stratum_count).repeat(2)}
    k = np.random.default_rng(0).binomial(n, 0.5, 2 * stratum_count)
    result = kofn.compare(kofn.Counts(k, n, labels=labels, within="site"))
    assert not result.report().extra_tables
    assert f"within each site ({stratum_count} in all)" in collapse_whitespace(repr(result))
    assert result.plot().get_title() == "Difference from a, within each site"


def test_strong_prior_is_not_reported_as_confounding():
    balanced = kofn.Counts([10, 40, 15, 45], 50, labels=KIDNEY_STONES.labels, within="stone")
    assert "plain totals" not in collapse_whitespace(
        repr(kofn.compare(balanced, prior="beta(100, 100)"))
    )


def test_lift_is_omitted_for_a_baseline_with_no_successes(run_compare):
    assert "lift of" not in collapse_whitespace(run_compare("old=0/50 new=5/50"))


@pytest.mark.parametrize("certainty", [None, 0.95])
def test_heterogeneous_strata_get_no_advice_to_collect_more_data(certainty):
    result = compare_within_sex([10_000, 11_000, 30_000, 36_000], 100_000, certainty=certainty)
    text = " ".join(str(result).split())
    assert "varies with sex" in text
    assert "new in m (>99.9%) and new in f (>99.9%)" in text
    assert "more data" not in text


def test_strata_decided_by_the_default_prior_are_noted():
    report = compare_within_sex([100, 110, 0, 3], [1000, 1000, 4, 90]).report()
    assert get_diagnostic(report, "stratum-prior-sensitivity").values == ("f",)


@pytest.mark.parametrize(
    "arms", ["control=1/10 a=150/1000", "control=0/30 a=3/30", "control=50/500 a=65/500"]
)
def test_rates_and_lift_are_stated_only_if_consistent_with_the_difference(run_cli, arms):
    text = run_cli(f"compare {arms}")
    difference = float(re.search(r"([\d.]+) more \(", text)[1])
    rates = re.search(r"about ([\d.]+), against ([\d.]+)", text)
    lift = re.search(r"a lift of (\d+)%", text)
    assert bool(rates) == bool(lift) == (arms == "control=50/500 a=65/500")
    if rates:
        assert float(rates[1]) - float(rates[2]) == pytest.approx(difference, abs=0.0015)


def test_leader_sentences_do_not_depend_on_the_baseline(run_cli):
    texts = (
        run_cli(f"compare a=30/100 b=10/100 --baseline {name}").split(" Choosing")[0]
        for name in "ab"
    )
    assert len(set(texts)) == 1


def test_report_starts_with_any_verdict(run_cli):
    text = run_cli("compare control=30/100 a=10/100 --below 0 --certainty 0.95")
    assert text.startswith("a passes.")
    assert "Choosing control" not in text
    comparison = kofn.compare(kofn.Counts([30, 10], 100), below=0, certainty=0.95)
    (note,) = comparison.report().diagnostics
    assert get_fix_options(note) == [{"lower_is_better": True}]
    assert note.fixes[0].description in text
    assert "10/100" in text


def test_lift_over_no_successes_is_drawn_as_a_difference():
    over_zero, over_three = (kofn.compare(kofn.Counts([k, 6], 50), relative=True) for k in (0, 3))
    assert get_contrast_chart(over_zero).title.startswith("Difference")
    assert get_contrast_chart(over_three).title.startswith("Lift")


def test_figure_states_that_lower_is_better():
    result = kofn.compare(kofn.Counts([30, 10], 100), lower_is_better=True)
    assert get_contrast_chart(result).subtitle == "lower is better"


def test_costly_arms_are_drawn_as_intervals():
    prior = kofn.Histogram([index / 150 for index in range(151)], [1, 2] * 75)
    chart = get_contrast_chart(kofn.compare(kofn.Counts([3, 6], 10), prior=prior))
    assert (len(chart.get_marks(Forest)), len(chart.get_marks(Curve))) == (1, 0)


def test_workbook_includes_strata_that_a_page_omits(tmp_path):
    labels = {"day": [day for day in range(70) for _ in "ab"], "arm": ["a", "b"] * 70}
    kofn.compare(kofn.Counts([20, 25] * 70, 100, labels=labels, within="day")).save(
        tmp_path / "a.xlsx"
    )
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").worksheets[1].max_row == 71


def test_difference_is_drawn_as_its_density():
    _, ax = kofn.compare([UNIFORM, UNIFORM], level=0.8).plot().axes
    x, y = get_line_data(ax, "B")
    assert y == pytest.approx(1 - abs(x), abs=0.01)  # two flat rates differ by a triangle
    assert compute_shaded_area(ax, "80% interval") == pytest.approx(0.8, abs=2e-3)


@pytest.mark.parametrize(
    "arms",
    [
        [UNIFORM.update(8502, 44700), UNIFORM.update(8279, 45489)],
        [
            UNIFORM.update(*counts)
            for counts in [(461, 1172), (27, 222), (63, 1363), (0, 1052), (0, 1)]
        ],
        [UNIFORM.update(3, 10**9), UNIFORM.update(9, 10**9)],
        [UNIFORM.update(10**8, 10**9), UNIFORM.update(9 * 10**8, 10**9)],
        ["jeffreys", "beta(0.01, 0.01)"],
        ["point(0.5)", "0.5*point(0.5) + 0.5*uniform"],
    ],
)
def test_figure_is_legible_and_includes_the_difference(arms):
    fig = kofn.compare(arms).plot()
    x_min, x_max = fig.axes[-1].get_xlim()
    assert x_min < kofn.prior(arms[1]).mean() - kofn.prior(arms[0]).mean() < x_max
    assert_no_overlap_or_clipping(fig)


def test_many_arms_are_drawn_as_intervals_in_aligned_rows():
    rate_ax, difference_ax = (
        kofn.compare([UNIFORM.update(k, 98) for k in range(40, 48)]).plot().axes
    )
    x, rows = get_line_data(rate_ax, "mean and 95% interval")
    assert x == pytest.approx(np.arange(41, 49) / 100)
    medians, difference_rows = get_line_data(difference_ax, "median and 95% interval")
    assert medians == pytest.approx(x[1:] - x[0], abs=1e-3)
    assert difference_rows.tolist() == rows[1:].tolist()


def test_lift_axis_is_in_percent():
    counts = kofn.Counts([50, 65], 500, labels={"arm": ["old", "new"]})
    _, lift_ax = kofn.compare(counts, above=0.1, relative=True).plot().axes
    assert lift_ax.xaxis.get_major_formatter()(0.5) == "50%"
