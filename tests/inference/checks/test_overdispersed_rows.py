import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013

from kofn import Counts, compare, estimate, tally
from tests.inference.datasets import DAILY_COLUMNS, EXAMPLES
from tests.support import get_codes, get_diagnostic, get_fix_options, raises_code


def test_daily_counts_with_a_common_trend_equal_their_log():
    days = tally(EXAMPLES / "days.csv", successes="buyers", trials="visitors", by="page")
    log = tally(EXAMPLES / "visits.csv", outcome="bought", by="page")
    result = compare(days)
    assert result.prob_best == compare(log).prob_best
    assert get_diagnostic(result, "common-trend").column == "day"
    assert "intervals-widened" in set(get_codes(days)) - set(get_codes(result))


def test_posteriors_keep_their_design_effects_under_a_common_trend():
    days = tally(EXAMPLES / "days.csv", successes="buyers", trials="visitors", by="page")
    result = compare(estimate(days).posteriors)
    assert result.prob_best["new"] < 0.9
    assert set(days.diagnostics) <= set(result.diagnostics)


@pytest.mark.parametrize("days", [[1, 2, 3, 4], [1, 1, 2, 2]])
def test_overdispersion_without_a_common_trend_raises(days):
    dishes = {"day": days * 2, "arm": list("aaaabbbb"), "bought": [20, 60, 25, 55, 65, 25, 60, 30]}
    data = pl.DataFrame(dishes).with_columns(visitors=100)
    fixes = [{"within": "day"}, {"rows": "replicates"}, {"rows": "sum"}]
    with raises_code("overdispersed-rows", column="day", fixes=fixes):
        compare(tally(data, **DAILY_COLUMNS))
    assert compare(tally(data, rows="replicates", **DAILY_COLUMNS)).prob_best["b"] < 0.7


def test_binomial_rows_do_not_raise():
    rng = np.random.default_rng(0)
    labels = {"arm": list("aaaabbbb"), "dish": [1, 2, 3, 4] * 2}
    for successes in [[49, 48, 42, 42, 45, 45, 47, 47], *rng.binomial(50, 0.85, (40, 8))]:
        counts = tally(labels | {"up": successes}, successes="up", out_of=50, by="arm")
        assert len(compare(counts, prior="uniform").arms) == 2


def test_overdispersion_raises_only_if_a_column_could_name_strata():
    rows = {"arm": list("abab"), "up": [10, 30, 40, 20]}
    columns = {"successes": "up", "out_of": 50, "by": "arm"}
    with raises_code("overdispersed-rows", column="species"):
        compare(tally(rows | {"species": list("xxyy")}, **columns))
    expected = compare(tally(rows, rows="replicates", **columns)).prob_best
    assert compare(tally(rows, **columns)).prob_best == expected
    assert compare(tally(rows | {"dish": [1, 2, 3, 4]}, **columns)).prob_best == expected


COUNT_COLUMNS = {"successes": "k", "trials": "n", "by": "arm"}


def test_counts_by_balanced_platform_equal_their_sums(convert_frame):
    rows = {"x": ["web", "web", "ios", "ios"], "arm": list("abab"), "k": [180, 201, 985, 1090]}
    counts = tally(convert_frame(pl.DataFrame(rows).with_columns(n=5800)), **COUNT_COLUMNS)
    result = compare(counts)
    assert result.prob_best["b"] == approx(
        compare(Counts([1165, 1291], 11600)).prob_best["group 2"]
    )
    assert get_fix_options(get_diagnostic(result, "common-trend")) == [{"within": "x"}]


def test_counts_by_two_balanced_columns_are_summed():
    day, platform, arm = np.indices((7, 3, 2)).reshape(3, -1)
    rows = {
        "day": day,
        "x": platform,
        "arm": arm,
        "k": 50 + 40 * platform + 3 * (day % 3) + 5 * arm,
    }
    result = compare(tally(rows, successes="k", out_of=1000, by="arm"))
    assert get_fix_options(get_diagnostic(result, "common-trend")) == [{"within": ("x", "day")}]


def test_numbered_dishes_that_may_agree_by_chance_stay_widened():
    rows = {"x": [1, 2, 3] * 2, "arm": list("aaabbb"), "k": [15, 33, 25, 24, 36, 20], "n": [50] * 6}
    result = compare(tally(rows, **COUNT_COLUMNS))
    assert result.prob_best == compare(tally(rows, rows="replicates", **COUNT_COLUMNS)).prob_best
    assert get_diagnostic(result, "available-strata").column == "x"


def test_balanced_counts_raise_if_matching_would_narrow_the_difference_by_a_fifth():
    rows = {"x": list("ppqq"), "arm": list("abab"), "k": [50, 60, 900, 910], "n": [1000] * 4}
    with raises_code("overdispersed-rows", column="x"):
        compare(tally(rows, **COUNT_COLUMNS))
