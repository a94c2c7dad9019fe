"""Copied rows and files, unequal attempts, and rows that would be ranked as arms."""

import numpy as np
import pytest

from kofn import compare, estimate, tally
from kofn.inference.checks.arm_layout import require_arm_layout
from tests.support import get_codes, raises_code

COUNTS = {"successes": "k", "trials": "n"}
COPIES = {"arm": list("ABAB"), "k": [450, 435] * 2, "n": [500] * 4}
KEEP_COPIES = {"ignore": "duplicate-rows"}
KEEP_UNITS = {"ignore": "unequal-attempts"}
UNITS = {"outcome": "ok", "by": "arm", "unit": "id"}
TRIALS = {
    "trial": ["T1", "T2", "T3", "T4"],
    "ill_drug": [20, 9, 60, 41],
    "n_drug": [200, 300, 250, 400],
    "ill_dummy": [31, 14, 74, 52],
    "n_dummy": [198, 305, 248, 410],
}
ARM_COLUMNS = {"successes": ["ill_drug", "ill_dummy"], "trials": ["n_drug", "n_dummy"]}


def make_log(make_outcomes, *, is_paired, unit_count=60):
    """Return the rows that `make_outcomes(arm index, unit index)` lists, for two arms."""
    rows = [
        (arm, unit if is_paired else f"{arm}{unit}", int(outcome))
        for arm_index, arm in enumerate(["control", "new"])
        for unit in range(unit_count)
        for outcome in make_outcomes(arm_index, unit)
    ]
    return dict(zip(["arm", "id", "ok"], map(list, zip(*rows, strict=True)), strict=True))


def make_attempts(arm, unit):
    return [attempt % 4 < unit % 4 for attempt in range([4, 16][arm])]


def test_repeated_table_raises_and_distinct_counts_it_once(make_frame, list_groups):
    with raises_code("duplicate-rows", values=[2], fixes=[{"distinct": True}, KEEP_COPIES]):
        tally(make_frame(COPIES), **COUNTS, by="arm")
    counts = tally(make_frame(COPIES), **COUNTS, by="arm", distinct=True)
    assert list_groups(counts) == [("A", 450, 500), ("B", 435, 500)]


@pytest.mark.parametrize(
    "change", [{"dish": [1, 1, 2, 2]}, {"k": [9, 8] * 2, "n": [10] * 4}, {"k": [500, 0] * 2}]
)
def test_labelled_or_likely_ties_are_summed(change):
    table = COPIES | change
    assert tally(table, **COUNTS, by="arm").k.sum() == sum(table["k"])


def test_distinct_is_not_offered_if_it_would_drop_a_real_tie():
    table = {"k": [450, 450, 435, 441, 462] * 2, "n": [500] * 10}
    with raises_code("duplicate-rows", fixes=[KEEP_COPIES]):
        tally(table, **COUNTS, overall=True)


def test_long_repeated_table_raises():
    lots = np.tile(np.arange(20_000), 3)
    with raises_code("duplicate-rows", values=[3]):
        tally({"lot": lots, "k": 20 + lots % 11}, successes="k", out_of=50, overall=True)


def test_stacked_tables_with_the_same_rows_raise():
    table = {name: values[:2] for name, values in COPIES.items()}
    with raises_code("duplicate-rows"):
        tally([table, table], **COUNTS, by="arm")
    assert tally([table, table], **COUNTS, by="arm", distinct=True).k.tolist() == [450, 435]
    assert tally([table, table], **COUNTS, by="file").k.tolist() == [885, 885]


@pytest.mark.parametrize("method", ["copy", "hard link"])
def test_files_with_the_same_bytes_raise(tmp_path, method):
    original, duplicate = tmp_path / "a.csv", tmp_path / "b.csv"
    original.write_text("ok\n1\n0\n")
    original.copy(duplicate) if method == "copy" else duplicate.hardlink_to(original)
    with raises_code("duplicate-input", values=["a.csv", "b.csv"]):
        tally([original, duplicate], outcome="ok")


def test_files_that_differ_at_the_end_or_have_no_rows_are_stacked(tmp_path):
    prefix = "ok\n" + "1\n" * 150_000
    paths = [tmp_path / f"{name}.csv" for name in "abcd"]
    for path, text in zip(paths, [f"{prefix}0\n", f"{prefix}1\n", "ok\n", "ok\n"], strict=True):
        path.write_text(text)
    assert tally(paths, outcome="ok").k == 300_001


def test_unequal_attempts_raise_only_in_a_comparison(make_frame):
    log = make_frame(make_log(make_attempts, is_paired=True))
    counts = tally(log, **UNITS, within="id")
    with raises_code("unequal-attempts", values=[4, 16], fixes=[{"unit": None}, KEEP_UNITS]):
        compare(counts)
    assert "unequal-attempts" not in get_codes(estimate(counts))


@pytest.mark.parametrize(("is_paired", "option"), [(True, "within"), (False, "cluster")])
def test_fix_compares_single_attempts(is_paired, option):
    log, fix = make_log(make_attempts, is_paired=is_paired), {"unit": None, option: "id"}
    with raises_code("unequal-attempts", fixes=[fix, KEEP_UNITS]):
        compare(tally(log, **UNITS))
    assert compare(tally(log, **UNITS | fix)).prob_best["new"] == pytest.approx(0.5, abs=0.05)


def test_unequal_limits_on_retries_raise():
    def retry(arm, unit):
        return [attempt == unit % 12 for attempt in range(min(unit % 12 + 1, [2, 8][arm]))]

    with raises_code("unequal-attempts", values=[2, 8], fixes=[KEEP_UNITS]):
        compare(tally(make_log(retry, is_paired=True), **UNITS, within="id"))


@pytest.mark.parametrize(
    "make_outcomes",
    [
        pytest.param(
            lambda arm, unit: [0] * (1 + unit % 5 * (1 + arm)) + [1] * (unit % 3), id="more views"
        ),
        pytest.param(lambda arm, unit: [0] + [1] * (unit % 6 <= 2 * arm), id="second row"),
        pytest.param(lambda arm, unit: [0] * (1 + arm) + [1] * 2 * (unit < 5), id="extra step"),
        pytest.param(lambda arm, unit: [0] * (2 + arm) + [unit % 2], id="last step of a funnel"),
        pytest.param(lambda arm, unit: [unit % 2] * (2 + arm), id="outcome on every row"),
    ],
)
def test_event_logs_are_compared(make_outcomes):
    result = compare(tally(make_log(make_outcomes, is_paired=False), **UNITS))
    assert "unequal-attempts" not in get_codes(result)


def test_rows_of_paired_columns_are_strata_and_not_arms(make_frame):
    counts = tally(make_frame(TRIALS), **ARM_COLUMNS)
    assert len(estimate(counts)) == 8
    with raises_code("rows-as-arms", fixes=[{"within": "trial"}]):
        compare(counts)
    table = compare(tally(make_frame(TRIALS), **ARM_COLUMNS, within="trial")).table().to_polars()
    assert table.select("k", "n").rows() == [(130, 1150), (171, 1161)]


def test_one_row_of_paired_columns_is_compared():
    assert len(compare(tally(TRIALS, **ARM_COLUMNS, where="trial=T1")).prob_best) == 2


def test_unlabelled_rows_of_paired_columns_are_combined():
    table = {name: values for name, values in TRIALS.items() if name != "trial"}
    with raises_code("rows-as-arms", fixes=[{"by": "column"}]):
        require_arm_layout(tally(table, **ARM_COLUMNS))
