"""Tables with a column for each group or replicate."""

import json

import numpy as np
import polars as pl
import pytest

from kofn import compare, tally
from kofn.cli import main
from tests.support import raises_code

BENCH = "lot,Rep 1,Rep 2,Rep 3,Rep 4\nL1,45,47,44,46\nL2,36,38,35,39\n"
REPLICATE_OPTIONS = {"successes": ["Rep 1", "Rep 2", "Rep 3", "Rep 4"], "out_of": 50}


def test_command_line_accepts_the_same_options(tmp_path, capsys):
    (tmp_path / "bench.csv").write_text(BENCH)
    options = ["--successes", "Rep 1", "--successes", "Rep 2", "--out-of", "50", "--pool-columns"]
    main(["estimate", str(tmp_path / "bench.csv"), *options, "--where", "Rep 3>-1", "--json"])
    lots = json.loads(capsys.readouterr().out)
    assert [(lot["lot"], lot["k"], lot["n"]) for lot in lots] == [("L1", 92, 100), ("L2", 74, 100)]


def test_pool_columns_sums_the_replicates_of_each_row(tally_text, list_groups):
    options = REPLICATE_OPTIONS | {"pool_columns": True}
    with_total = tally_text(BENCH + "Total,81,85,79,85\n", **options)
    assert list_groups(with_total) == [("L1", 182, 200), ("L2", 148, 200)]
    with_repeated_label = tally_text(BENCH.replace("L2", "L1"), **options)
    assert list_groups(with_repeated_label) == [("L1", 2, 182, 200), ("L1", 3, 148, 200)]


def test_float_beside_a_text_column_is_not_read_as_thousands():
    with raises_code("fractional-count", column="a", values=["1.2340"]):
        tally({"a": [1.234], "b": ["1.234"]}, successes=["b", "a"], out_of=5000)


def test_pooled_columns_have_the_design_effect_of_the_same_rows(tally_text):
    wide = tally_text(
        "lot,a,b,c\nL1,5,45,25\n", successes=list("abc"), out_of=50, pool_columns=True
    )
    long = tally_text("lot,k,n\nL1,5,50\nL1,45,50\nL1,25,50\n", by="lot")
    assert wide.design_effect == long.design_effect > 1


def test_each_column_of_counts_is_a_group(tally_text, list_groups):
    text = "day,old,old n,new,new n\n1,,,2,20\n2,3,30,4,40\n3,5,50,6,60\n"
    arms = {"successes": ["old", "new"], "trials": ["old n", "new n"]}
    assert list_groups(tally_text(text, **arms, by="column")) == [("old", 8, 80), ("new", 12, 120)]
    assert list_groups(tally_text(text, **arms, where="day=2")) == [
        ("2", "old", 3, 30),
        ("2", "new", 4, 40),
    ]
    with raises_code("blank-count", row=3, column="Rep 3"):
        tally_text(BENCH.replace("35", ""), **REPLICATE_OPTIONS)


def test_columns_of_outcomes_are_matched_by_row(list_groups):
    old, new = [1] * 50 + [0] * 50, [1] * 58 + [0] * 42
    counts = tally({"old": old, "new": new}, outcome=["old", "new"])
    assert list_groups(counts) == [("old", 50, 100), ("new", 58, 100)]
    # All eight discordant rows favour the new arm. Unmatched, its probability would be 0.87.
    assert compare(counts).table()["prob_best"][1] > 0.99


def test_pooled_columns_of_outcomes_are_replicates():
    dishes = {name: [1] * k + [0] * (40 - k) for name, k in zip("abc", (40, 5, 20), strict=True)}
    pooled = tally(dishes, outcome=list("abc"), pool_columns=True)
    as_rows = tally({"k": [40, 5, 20]}, successes="k", out_of=40, overall=True)
    assert (pooled.k.tolist(), pooled.n.tolist()) == ([65], [120])
    assert pooled.design_effect == pytest.approx(as_rows.design_effect)
    assert pooled.design_effect[0] > 10
    assert tally(dishes, outcome=list("abc"), pool_columns=True, rows="sum").design_effect[0] == 1


def test_hundreds_of_columns_are_counted_up_to_the_limit():
    cells = np.random.default_rng(0).integers(0, 2, (300, 12))
    table = {f"q{index}": column for index, column in enumerate(cells)}
    selected, expected = list(table)[::2], cells[::2].sum(axis=1).tolist()
    assert tally(table, outcome=selected).k.tolist() == expected
    assert tally(table, successes=selected, out_of=1, overall=True).k.tolist() == expected
    with raises_code("size-limit", values=[1001, 1000]):
        tally(table, outcome=range(1, 1002))


def test_each_column_under_a_cutoff_has_its_own_decimal_mark(tally_text):
    counts = tally_text("a\tb\n1.5\t1,5\n1,250\t1,250\n", outcome=["a", "b"], success=">100")
    assert counts.k.tolist() == [1, 0]


@pytest.mark.parametrize("alike", ["auto", "keep"])
def test_each_column_of_outcomes_is_matched_in_its_own_type(alike):
    table = pl.DataFrame({"a": [1.125, 2.0, 1.125], "b": ["1.125", "2", "x"]})
    assert tally(table, outcome=["a", "b"], success="1.125", alike=alike).k.tolist() == [2, 1]
